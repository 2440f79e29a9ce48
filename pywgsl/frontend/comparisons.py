"""`==`, `<`, `is` and `in`, between numbers, vectors, tuples and compile-time objects."""

from __future__ import annotations

import ast
import dataclasses
import enum
import functools
from collections.abc import Iterable
from types import FunctionType

import numpy as np

from .. import ir
from ..language import operators as ops
from ..language.datatypes import BOOL, F32
from ..language.elements import type_named_by
from .arithmetic import apply, component, logical_not
from .builder import Builder
from .conversions import numeric_type, rely_on_type, truth
from .values import (
    AnyArray,
    Range,
    Tree,
    Value,
    describe,
    field_names,
    is_generated,
    is_static,
    parts_of,
    type_of,
)

_ORDERS = {
    ast.Lt: ops.LESS,
    ast.LtE: ops.LESS_EQUAL,
    ast.Gt: ops.GREATER,
    ast.GtE: ops.GREATER_EQUAL,
}
_IMMUTABLE = (str, bytes, type(None), enum.Enum, type, FunctionType, np.dtype, range, frozenset)


def compare(b: Builder, operator: ast.cmpop, left: Value, right: Value) -> Value:
    if primitive := _ORDERS.get(type(operator)):
        if (
            type(left) is type(right)
            and isinstance(left, (str, tuple))
            and is_static((left, right))
        ):
            try:
                return primitive.host(left, right)
            except TypeError as error:
                raise b.error(str(error)) from None
        return apply(b, primitive, left, right)
    if isinstance(operator, ast.NotEq) and all(_is_scalar(each) for each in (left, right)):
        return apply(b, ops.NOT_EQUAL, left, right)
    if isinstance(operator, (ast.Eq, ast.NotEq)):
        holds = _equal(b, left, right)
    elif isinstance(operator, (ast.Is, ast.IsNot)):
        holds = _identical(b, left, right)
    else:
        holds = _contains(b, right, left)
    return (
        logical_not(b, holds) if isinstance(operator, (ast.NotEq, ast.IsNot, ast.NotIn)) else holds
    )


def _is_scalar(value: Value) -> bool:
    found = type_of(value)
    return found is not None and not found.shape


def combine(b: Builder, tests: Iterable[Value], decisive: bool) -> Value:
    """`any` of some tests that are already made if `decisive` is True, else `all`."""
    tests = [truth(b, test) for test in tests]
    if any(test is decisive for test in tests):
        return decisive
    unknown = [test for test in tests if isinstance(test, ir.Var)]
    join = functools.partial(apply, b, ops.OR if decisive else ops.AND)
    return functools.reduce(join, unknown) if unknown else not decisive


def _compares_fields(cls: type) -> bool:
    """Whether this is a dataclass with the `==` that `dataclasses` writes."""
    return field_names(cls) is not None and is_generated(cls.__eq__)


def _equal(b: Builder, left: Value, right: Value) -> Value:
    if isinstance(left, AnyArray) or isinstance(right, AnyArray):
        numeric_type(b, left if isinstance(left, AnyArray) else right, "`==`")
    first, second = type_of(left), type_of(right)
    if first and second and not first.shape and not second.shape:
        return apply(b, ops.EQUAL, left, right)
    if (first and first.shape) or (second and second.shape):
        if not first or not second or first.shape != second.shape:
            raise b.error(f"`==` cannot compare {describe(left)} with {describe(right)}")
        left, right = ([component(b, v, k) for k in range(first.shape[0])] for v in (left, right))
    if type(left) is type(right) and _compares_fields(type(left)):
        names = [field.name for field in dataclasses.fields(left) if field.compare]
        left, right = ([getattr(each, name) for name in names] for each in (left, right))
    if any(isinstance(left, kind) and isinstance(right, kind) for kind in (tuple, list)):
        pairs = zip(left, right, strict=False)
        return len(left) == len(right) and combine(b, (_equal(b, *pair) for pair in pairs), False)
    for each in (left, right):
        if not (type_of(each) or isinstance(each, (tuple, list, *_IMMUTABLE))):
            raise b.error(f"{describe(each)} cannot be compared here", "Compare its fields.")
    if type_named_by(left):
        return _same_class(b, left, right)
    return is_static((left, right)) and bool(left == right)


def _same_class(b: Builder, left: Value, right: Value) -> bool:
    """Either may be what `type()` gave for a number, which then has to be of that type."""
    pair = type_named_by(left), type_named_by(right)
    for value in b.typed.get(b.span and b.span.code, ()):
        if value.type in pair:
            other = pair[pair[0] is value.type]
            rely_on_type(b, value, lambda type: type is other)  # noqa: B023
    return pair[0] is pair[1]


def _identical(b: Builder, left: Value, right: Value) -> Value:
    if left is None or right is None:
        return left is right
    if type_of(left) == type_of(right) == BOOL:
        return apply(b, ops.EQUAL, left, right)
    if type_named_by(left):
        return _same_class(b, left, right)
    for each in (left, right):
        by_value = type_of(each) or parts_of(each) is not None or isinstance(each, (str, Tree))
        if by_value and not isinstance(each, enum.Enum):
            raise b.error(f"`is` has no fixed meaning for {describe(each)}", "Compare with `==`.")
    return left is right


def _contains(b: Builder, container: Value, item: Value) -> Value:
    if isinstance(container, str) and isinstance(item, str):
        return item in container
    if isinstance(container, frozenset):
        container = sorted(container, key=repr)
    if isinstance(container, (tuple, list)):
        return combine(b, (_equal(b, item, each) for each in container), True)
    if isinstance(container, (range, Range)) and numeric_type(b, item, "`in`") != F32:
        start, stop, step = container.start, container.stop, container.step
        if isinstance(step, int):
            low, high = (ops.LESS_EQUAL, ops.LESS) if step > 0 else (ops.GREATER_EQUAL, ops.GREATER)
            tests = [apply(b, low, start, item), apply(b, high, item, stop)]
            if abs(step) > 1:
                phases = (apply(b, ops.FLOOR_MOD, each, abs(step)) for each in (item, start))
                tests.append(apply(b, ops.EQUAL, *phases))
            return combine(b, tests, False)
    raise b.error(
        f"`in` cannot look for {describe(item)} in {describe(container)}",
        "Compare in a loop, or write the bounds out, as in `low <= x < high`.",
    )
