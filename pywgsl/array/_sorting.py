"""Sorting, and searching in what is sorted."""

from __future__ import annotations

import math
from typing import Any

from ..bulk.creation import ascontiguousarray
from ..language.derivatives import custom_vjp
from ..language.library import unravel
from ..language.types import ArrayND, Const, i32, u32
from ..stdlib.arrays import apply
from ._axes import axis_of, moved, replaced, require
from ._cumulative import cumulative_sum
from ._dtypes import check_kind, exact_type, iinfo, kind_of
from ._function import Array, Axes, Operand, program
from ._indexing import take
from ._programs.maps import converted, flattened, generated
from ._programs.radix import sorted_order
from ._scalars import cast, keys_of, precedes
from ._statistics import min as least


@custom_vjp(lambda g, y, x, axis, descending: (None,) * 3)
def _order(x: Any, axis: int, descending: bool) -> Any:
    source = moved(x, axis, -1)
    *lengths, length = source.shape
    shape = math.prod(lengths), length
    is_narrow = x.itemsize < 4 and kind_of(x.dtype) != "f"
    passes = x.itemsize if is_narrow else 4
    bias = iinfo(x.dtype).min if is_narrow and kind_of(x.dtype) == "i" else 0

    def key(row: int, k: int, word: int) -> Any:
        value = source[(*unravel(row, lengths), k)]
        found = u32(value - bias) if is_narrow else keys_of(value)[word]
        return found ^ (1 << 8 * passes) - 1 if descending else found

    order = sorted_order(generated(shape, u32, lambda p: key(p[0], p[1], -1)), passes)
    if x.itemsize == 8:
        low = order
        high = sorted_order(generated(shape, u32, lambda p: key(p[0], low[p], 0)), passes)
        order = generated(shape, i32, lambda p: low[p[0], high[p]])
    return moved(order.reshape(source.shape), -1, axis)


@program
def argsort(
    x: Array, /, *, axis: Axes = -1, descending: Const[bool] = False, stable: Const[bool] = True
) -> Any:
    """The indices that sort along an axis. Equals always keep their order, and NaN is greatest."""
    return ascontiguousarray(_order(x, axis_of(axis, x.ndim), descending))


@program
def sort(
    x: Array, /, *, axis: Axes = -1, descending: Const[bool] = False, stable: Const[bool] = True
) -> Any:
    """A sorted copy. NaN is greatest."""
    along = axis_of(axis, x.ndim)
    order = _order(x, along, descending)
    return generated(x.shape, x.dtype, lambda point: x[replaced(point, along, order[point])])


def insertion_point(values: Any, value: Any, is_right: bool, dtype: Any) -> int:
    wanted, low, high = keys_of(cast(value, dtype)), 0, len(values)
    while low < high:
        middle = low + (high - low) // 2
        own = keys_of(cast(values[middle], dtype))
        if not precedes(wanted, own) if is_right else precedes(own, wanted):
            low = middle + 1
        else:
            high = middle
    return low


@custom_vjp(lambda g, y, values, wanted, is_right: (None,) * 3)
def _insertion_points(values: Any, wanted: Any, is_right: bool) -> Any:
    common = exact_type(values, wanted)
    return apply(lambda x: insertion_point(values, x, is_right, common), i32, None, wanted)


@program
def searchsorted(
    x1: Array, x2: Operand, /, *, side: Const[str] = "left", sorter: Operand = None
) -> Any:
    """Where each element of `x2` would go in the sorted `x1`, before or after its equals."""
    require(side in ("left", "right"), f"`side` must be 'left' or 'right', not {side!r}")
    require(x1.ndim == 1, "`searchsorted` looks in an array of one axis")
    return _insertion_points(x1 if sorter is None else take(x1, sorter), x2, side == "right")


@program
def repeat(x: Array, repeats: Operand, /, *, axis: Axes = None) -> Any:
    """Each slice along an axis so many times. An array of counts makes the host wait."""
    source = flattened(x) if axis is None else x
    along = 0 if axis is None else axis_of(axis, x.ndim)
    length = source.shape[along]
    if isinstance(repeats, ArrayND):
        check_kind("repeat", repeats.dtype, "iu")
        counts = converted(repeats.broadcast_to((length,)), i32)
        ends = cumulative_sum(counts, include_initial=True)
        fewest, total = int(least(counts)) if length else 0, ends[-1]
    else:
        fewest, total = repeats, length * repeats
    if fewest < 0:
        raise ValueError(f"nothing can be repeated {fewest} times")

    def origin(k: int) -> int:
        if isinstance(repeats, ArrayND):
            return insertion_point(ends, k, True, i32) - 1
        return k // max(repeats, 1)

    shape = replaced(source.shape, along, total)
    return generated(shape, x.dtype, lambda p: source[replaced(p, along, origin(p[along]))])
