"""Running sums and products, and differences."""

from __future__ import annotations

import math
from typing import Any

from ..bulk.creation import ascontiguousarray, empty
from ..language.derivatives import custom_vjp
from ..language.parallel import unroll
from ..language.types import ArrayND, Const
from ..stdlib.reductions import add, multiply
from ._axes import axis_of, between, moved, replaced, require
from ._dtypes import kind_of, result_type, total_type, widened
from ._elementwise import conj, not_equal, subtract
from ._function import Array, Axes, DType, Operand, composite, program
from ._manipulation import concat, copied, flip
from ._programs.maps import converted, generated
from ._programs.scans import scan
from ._scalars import cast


def _scanned(x: Any, axis: int, initial: bool, dtype: Any, combine: Any, start: bool) -> Any:
    out, work = empty(replaced(x.shape, axis, x.shape[axis] + initial), dtype), widened(dtype)
    target = moved(out, axis, -1)
    if initial:
        target[..., :1] = cast(start, dtype)
    scan(
        moved(x, axis, -1), target[..., 1:] if initial else target, work, combine, cast(start, work)
    )
    return out


def _sums_backward(g: Any, y: Any, x: Any, axis: int, initial: bool, dtype: Any) -> Any:
    later = flip(between(g, axis, 1, None) if initial else g, axis=axis)
    return flip(_sums(later, axis, False, g.dtype), axis=axis), None, None, None


@custom_vjp(_sums_backward)
def _sums(x: Any, axis: int, initial: bool, dtype: Any) -> Any:
    return _scanned(x, axis, initial, dtype, add, False)


def _products_backward(g: Any, y: Any, x: Any, axis: int, initial: bool, dtype: Any) -> Any:
    """`later[k]` is `g[k] + x[k + 1] * later[k + 1]`, found by doubling. Nothing is divided."""
    work, zero = widened(dtype), cast(False, widened(dtype))
    later = converted(copied(between(g, axis, 1, None) if initial else g), work)
    length, step = x.shape[axis], 1

    def ahead(values: Any, gap: int) -> Any:
        return generated(
            x.shape,
            work,
            lambda p: values[replaced(p, axis, p[axis] + gap)] if p[axis] + gap < length else zero,
        )

    factors = conj(ahead(converted(x, work), 1))
    while step < length:
        later, factors = later + factors * ahead(later, step), factors * ahead(factors, step)
        step *= 2
    return later * conj(between(_products(x, axis, True, work), axis, None, -1)), None, None, None


@custom_vjp(_products_backward)
def _products(x: Any, axis: int, initial: bool, dtype: Any) -> Any:
    return _scanned(x, axis, initial, dtype, multiply, True)


def products_of_others(x: Any, axes: tuple[int, ...]) -> Any:
    """For each element, the product of all the others along these axes."""
    last = tuple(range(x.ndim - len(axes), x.ndim))
    turned, rank, work = moved(x, axes, last), x.ndim - len(axes), widened(x.dtype)
    rows = ascontiguousarray(turned).reshape((*turned.shape[:rank], math.prod(turned.shape[rank:])))
    before = _products(rows, rank, True, work)[..., :-1]
    after = _products(rows[..., ::-1], rank, True, work)[..., :-1][..., ::-1]
    return moved((before * after).reshape(turned.shape), last, axes)


def _cumulative(how: Any, x: Any, axis: Any, dtype: Any, initial: bool) -> Any:
    require(axis is not None or x.ndim <= 1, "an array of several axes needs an `axis`")
    source, own = x if x.ndim else x[None], total_type(x, dtype)
    is_wider = kind_of(own) == kind_of(x.dtype) or (
        kind_of(x.dtype) in "biu" and kind_of(own) in "iu"
    )
    along = axis_of(0 if axis is None else axis, source.ndim)
    return how(source if is_wider else converted(source, own), along, initial, own)


@program
def cumulative_sum(
    x: Array, /, *, axis: Axes = None, dtype: DType = None, include_initial: Const[bool] = False
) -> Any:
    """The running sum along an axis. With `include_initial` it starts with a zero."""
    return _cumulative(_sums, x, axis, dtype, include_initial)


@program
def cumulative_prod(
    x: Array, /, *, axis: Axes = None, dtype: DType = None, include_initial: Const[bool] = False
) -> Any:
    """The running product along an axis. With `include_initial` it starts with a one."""
    return _cumulative(_products, x, axis, dtype, include_initial)


@program
def _as_edge(value: Operand, x: Array, axis: Axes) -> Any:
    if isinstance(value, ArrayND) and value.ndim:
        return value
    number = value[()] if isinstance(value, ArrayND) else value
    own = result_type(x, value)
    return generated(replaced(x.shape, axis, 1), own, lambda _: cast(number, own))


@composite
def diff(
    x: Array,
    /,
    *,
    axis: Axes = -1,
    n: Const[int] = 1,
    prepend: Operand = None,
    append: Operand = None,
) -> Any:
    """The differences of neighbours, taken `n` times."""
    require(n >= 0, f"the order of a difference cannot be {n}")
    along = axis_of(axis, x.ndim)
    if n > 0 and not (prepend is None and append is None):
        edges = [each for each in (prepend, x, append) if each is not None]
        x = concat([_as_edge(each, x, along) for each in edges], axis=along)
    minus = not_equal if kind_of(x.dtype) == "b" else subtract
    for _ in unroll(range(n)):
        x = minus(between(x, along, 1, None), between(x, along, None, -1))
    return x
