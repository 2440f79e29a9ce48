"""Reductions. Their gradients are rules, since a fold's order is left open."""

from __future__ import annotations

import builtins
import math
from typing import Any

import numpy as np

from ..language.derivatives import custom_vjp
from ..language.intrinsics import bitcast, select
from ..language.library import at_compile_time
from ..language.types import Const, i32, u32, u64
from ..language.vectors import vec2u, vec3u
from ..stdlib import reductions as combiners
from ..stdlib.numeric import float_order
from ._axes import ascending, axes_of, axis_of
from ._cumulative import products_of_others
from ._dtypes import check_kind, floating, iinfo, kind_of, real_type, total_type, widened
from ._elementwise import conj, equal, imag, isnan, real, sqrt, square, where
from ._function import Array, Axes, DType, Operand, program
from ._programs.folds import count_of, folded, with_dims
from ._programs.maps import converted
from ._scalars import cast, is_nan, keys_of, precedes


def _axes(x: Any, axis: Any) -> tuple[int, ...]:
    return ascending(axes_of(axis, x.ndim))


def _combined(
    x: Any, axes: Any, keepdims: bool, dtype: Any, work: Any, how: Any, start: Any
) -> Any:
    """Each element is cast to `dtype`, and the total is kept in the type `work`."""
    term = lambda value, _: cast(cast(value, dtype), work)
    return folded(x, axes, keepdims, dtype, term, how, cast(start, work), lambda t: cast(t, dtype))


def _like(gradient: Any, x: Any) -> Any:
    return real(gradient) if kind_of(x.dtype) != kind_of(gradient.dtype) else gradient


def _sum_backward(g: Any, y: Any, x: Any, axes: Any, keepdims: bool, dtype: Any) -> Any:
    spread = None if g is None else with_dims(_like(g, x), axes, keepdims).broadcast_to(x.shape)
    return spread, None, None, None


@custom_vjp(_sum_backward)
def summed(x: Any, axes: Any, keepdims: bool, dtype: Any) -> Any:
    return _combined(x, axes, keepdims, dtype, widened(dtype), combiners.add, False)


def _product_backward(g: Any, y: Any, x: Any, axes: Any, keepdims: bool, dtype: Any) -> Any:
    slopes = conj(products_of_others(x, axes))
    return None if g is None else _like(with_dims(g, axes, keepdims) * slopes, x), None, None, None


@custom_vjp(_product_backward)
def _product(x: Any, axes: Any, keepdims: bool, dtype: Any) -> Any:
    return _combined(x, axes, keepdims, dtype, widened(dtype), combiners.multiply, True)


@program
def sum(
    x: Array, /, *, axis: Axes = None, dtype: DType = None, keepdims: Const[bool] = False
) -> Any:
    """The sum over these axes, or over all. f16 is summed in f32."""
    return summed(x, _axes(x, axis), keepdims, total_type(x, dtype))


@program
def prod(
    x: Array, /, *, axis: Axes = None, dtype: DType = None, keepdims: Const[bool] = False
) -> Any:
    """The product over these axes, or over all."""
    return _product(x, _axes(x, axis), keepdims, total_type(x, dtype))


def _mean(x: Any, axes: Any, keepdims: bool) -> Any:
    return summed(x, axes, keepdims, widened(floating(x.dtype))) / float(count_of(x, axes))


@program
def mean(x: Array, /, *, axis: Axes = None, keepdims: Const[bool] = False) -> Any:
    """The arithmetic mean."""
    return converted(_mean(x, _axes(x, axis), keepdims), floating(x.dtype))


def _variance(x: Any, axes: Any, correction: Any, keepdims: bool) -> Any:
    gaps = x - _mean(x, axes, True)
    squares = square(real(gaps)) + square(imag(gaps)) if kind_of(x.dtype) == "c" else square(gaps)
    degrees = builtins.max(count_of(x, axes) - float(correction), 0.0)
    return summed(squares, axes, keepdims, float) / degrees


@program
def var(
    x: Array, /, *, axis: Axes = None, correction: Operand = 0.0, keepdims: Const[bool] = False
) -> Any:
    """The variance: the squares about the mean, divided by their count less `correction`."""
    variance = _variance(x, _axes(x, axis), correction, keepdims)
    return converted(variance, real_type(floating(x.dtype)))


@program
def std(
    x: Array, /, *, axis: Axes = None, correction: Operand = 0.0, keepdims: Const[bool] = False
) -> Any:
    """The square root of `var`."""
    variance = _variance(x, _axes(x, axis), correction, keepdims)
    return converted(sqrt(variance), real_type(floating(x.dtype)))


@at_compile_time
def _ends(dtype: Any) -> tuple[Any, Any]:
    return (False, True) if kind_of(dtype) == "b" else (iinfo(dtype).min, iinfo(dtype).max)


def _refuse_nothing(name: str, x: Any, axes: Any) -> None:
    if count_of(x, axes) == 0:
        raise ValueError(f"`{name}` has no value over the empty axes {axes} of the shape {x.shape}")


def _extreme_backward(g: Any, y: Any, x: Any, axes: Any, keepdims: bool, is_max: bool) -> Any:
    wins = equal(x, with_dims(y, axes, keepdims)) | isnan(x)
    share = with_dims(g, axes, keepdims) / summed(wins, axes, True, float)
    return where(wins, share, 0.0), None, None, None


@custom_vjp(_extreme_backward)
def _extreme(x: Any, axes: Any, keepdims: bool, is_max: bool) -> Any:
    check_kind("max" if is_max else "min", x.dtype, "biuf")
    _refuse_nothing("max" if is_max else "min", x, axes)
    return extreme_of(x, axes, keepdims, is_max)


def extreme_of(x: Any, axes: Any, keepdims: bool, is_max: bool) -> Any:
    """Of no elements it is anything."""
    kind, how = kind_of(x.dtype), combiners.greatest if is_max else combiners.least
    if kind == "f":  # as integers, which takes a third of the instructions
        nan, start = _ends(i32)[is_max], _ends(i32)[not is_max]
        term = lambda value, _: select(float_order(value), nan, math.isnan(value))
        return folded(x, axes, keepdims, x.dtype, term, how, start, _ordered_float)
    if kind == "b":
        how = combiners.either if is_max else combiners.every
    start = ~u64(0) if x.dtype == u64 and not is_max else _ends(x.dtype)[not is_max]
    return _combined(x, axes, keepdims, x.dtype, x.dtype, how, start)


def _ordered_float(key: int) -> float:
    return bitcast(key ^ (key >> 31 & 0x7FFFFFFF), float)


@program
def max(x: Array, /, *, axis: Axes = None, keepdims: Const[bool] = False) -> Any:
    """The greatest element. A NaN wins, and equals share the gradient."""
    return _extreme(x, _axes(x, axis), keepdims, True)


@program
def min(x: Array, /, *, axis: Axes = None, keepdims: Const[bool] = False) -> Any:
    """The least element. A NaN wins, and equals share the gradient."""
    return _extreme(x, _axes(x, axis), keepdims, False)


def best_keys(a: Any, b: Any) -> Any:
    return select(a, b, precedes(a, b))


def _keyed(value: Any, k: int, is_max: bool) -> Any:
    """The greatest of these is the first NaN, or else the first winner."""
    keys = [u32(0xFFFFFFFF) if is_nan(value) else x if is_max else ~x for x in keys_of(value)]
    return (vec2u if len(keys) == 1 else vec3u)(*keys, ~u32(k))


@custom_vjp(lambda g, y, x, axis, keepdims, is_max: (None,) * 4)
def _winner(x: Any, axis: Any, keepdims: bool, is_max: bool) -> Any:
    axes = _axes(x, axis if axis is None else axis_of(axis, x.ndim))
    _refuse_nothing("argmax" if is_max else "argmin", x, axes)
    start = vec3u(0) if x.itemsize == 8 else vec2u(0)
    term = lambda value, k: _keyed(value, k, is_max)
    return folded(x, axes, keepdims, i32, term, best_keys, start, lambda best: int(~best[-1]))


@program
def argmax(x: Array, /, *, axis: Axes = None, keepdims: Const[bool] = False) -> Any:
    """The index of the first greatest element, or of the first NaN."""
    return _winner(x, axis, keepdims, True)


@program
def argmin(x: Array, /, *, axis: Axes = None, keepdims: Const[bool] = False) -> Any:
    """The index of the first least element, or of the first NaN."""
    return _winner(x, axis, keepdims, False)


@program
def all(x: Array, /, *, axis: Axes = None, keepdims: Const[bool] = False) -> Any:
    """Whether no element is zero."""
    return _combined(x, _axes(x, axis), keepdims, bool, bool, combiners.every, True)


@program
def any(x: Array, /, *, axis: Axes = None, keepdims: Const[bool] = False) -> Any:
    """Whether some element is not zero."""
    return _combined(x, _axes(x, axis), keepdims, bool, bool, combiners.either, False)


@program
def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: Const[bool] = False) -> Any:
    """How many elements are not zero."""
    return summed(converted(x, np.bool_), _axes(x, axis), keepdims, i32)
