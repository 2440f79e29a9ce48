"""Operators, methods and fancy indices on the arrays of host code, which call `pywgsl.array`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import ir
from ..language.datatypes import BOOL
from ..language.elements import class_of, dtype_of, element_of, type_named_by
from ..language.library import ArrayKind, NumberKind
from ..runtime.namespace import array_function, selection
from . import host_arrays
from .builder import Builder
from .evaluator import Evaluator
from .values import AnyArray, HostArray, Tree, Value, map_leaves, parts_of, type_of, with_parts


def call_method(e: Evaluator, name: str, *args: Value) -> Value:
    return e.call(array_function(name), args, {})


def operate(e: Evaluator, name: str, reflected: str, left: Value, right: Value) -> Value:
    """A binary operator, by its methods' names; None unless an operand is a whole array."""
    if isinstance(left, HostArray) and (isinstance(right, HostArray) or type_of(right)):
        return call_method(e, f"__{name}__", left, right)
    if isinstance(right, HostArray) and type_of(left):
        return call_method(e, f"__{reflected}__", right, left)
    return None


class Selected(NamedTuple):
    """The elements that arrays pick from a view: the arguments of the functions that reach them."""

    view: HostArray
    arrays: tuple[HostArray, ...]
    axes: tuple[int, ...]
    position: int


def selected(e: Evaluator, array: Value, index: Value) -> Selected | None:
    """What `array[index]` means, if the index has arrays or lists."""
    parts = index if isinstance(index, tuple) else (index,)
    if not isinstance(array, HostArray) or not any(isinstance(x, (HostArray, list)) for x in parts):
        return None
    parts = tuple(call_method(e, "asarray", x) if isinstance(x, list) else x for x in parts)
    covered = [
        (len(x.shape) if x.item is BOOL else 1) if isinstance(x, HostArray) else None for x in parts
    ]
    basic, *rest = selection(parts, covered, len(array.shape))
    is_whole = all(each == slice(None) for each in basic) and len(basic) <= len(array.shape)
    return Selected(array if is_whole else host_arrays.sliced(e.b, array, basic), *rest)  # type: ignore[arg-type]


def call_now(b: Builder, function: Any, args: Sequence[Value], keywords: dict[str, Value]) -> Value:
    """A function that is marked `at_compile_time`."""

    def kind(value: Value) -> Any:
        if isinstance(value, AnyArray):
            return ArrayKind(len(value.shape), dtype_of(value.item))
        if isinstance(value, ir.Var):
            return NumberKind(dtype_of(value.type))
        if named := type_named_by(value):
            return dtype_of(named)
        parts = None if isinstance(value, Tree) else parts_of(value)
        return with_parts(value, list(map(kind, parts.values()))) if parts else value

    def known(leaf: Any, _: str) -> Value:
        element = element_of(leaf) if isinstance(leaf, np.dtype) else None
        return class_of(element) if element else leaf

    try:
        result = function(*map(kind, args), **{key: kind(x) for key, x in keywords.items()})
    except (TypeError, ValueError, IndexError, OverflowError) as reason:
        error = b.error(str(reason))
        error.reason = reason
        raise error from None
    return map_leaves(result, "", known)
