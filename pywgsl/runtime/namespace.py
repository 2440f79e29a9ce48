"""How arrays reach their operators and methods, which `pywgsl.array` defines in the language.

That library is built on all the rest, so it is imported by name when it is first needed.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
OPERATORS = [f"__{side}{name}__" for name in ARITHMETIC for side in ("", "r", "i")]
OPERATORS += [f"__{name}__" for name in ("neg", "pos", "abs", "invert", "lt", "le", "gt", "ge")]
METHODS = "sum prod mean var std min max argmin argmax any all astype copy fill".split()  # noqa: SIM905


@functools.cache
def array_function(name: str) -> Callable[..., Any]:
    """What the operator or method of this name calls, with the array first."""
    return importlib.import_module("pywgsl.array._methods").TABLE[name]


def instead_of(method: str) -> str:
    """What does the work of a method that NumPy's arrays have and these lack, if anything does."""
    if method in ("flatten", "ravel"):
        return "pywgsl.array.reshape(x, (-1,))"
    name = {"cumsum": "cumulative_sum", "cumprod": "cumulative_prod"}.get(method, method)
    if method.startswith("_") or not callable(getattr(np.ndarray, method, None)):
        return ""
    return f"pywgsl.array.{name}" if name in importlib.import_module("pywgsl.array").__all__ else ""


class Selection(NamedTuple):
    """An index with arrays in it, as a view and then a gather."""

    basic: tuple[Any, ...]
    """The index that gives the view."""
    arrays: tuple[Any, ...]
    axes: tuple[int, ...]
    """The view's axes that the arrays index. A mask has one for each of its own."""
    position: int
    """Where the axes of the arrays stand in the result, by NumPy's rule."""


def selection(parts: Sequence[Any], covered: Sequence[int | None], rank: int) -> Selection:
    """`covered` is the number of axes that each array indexes, and None for any other part."""
    taken = sum(
        count if count is not None else part is not None and part is not ...
        for part, count in zip(parts, covered, strict=True)
    )
    basic, arrays, axes, axis = list[Any](), list[Any](), list[int](), 0
    places = {}
    """For the parts that are arrays or ints, the axis of the view at which they stand."""
    for k, (part, count) in enumerate(zip(parts, covered, strict=True)):
        is_kept = part is None or part is ... or isinstance(part, slice)
        if not is_kept:
            places[k] = axis
        if count is None:
            basic.append(part)
            axis += rank - taken if part is ... else is_kept
        else:  # a mask with no axes makes one
            basic += [slice(None)] * count or [None]
            arrays.append(part)
            axes += range(axis, axis := axis + max(count, 1))
    adjacent = max(places) - min(places) < len(places)
    return Selection(tuple(basic), tuple(arrays), tuple(axes), min(places.values()) * adjacent)
