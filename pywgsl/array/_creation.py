"""The functions that make arrays, or convert them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..bulk import creation
from ..bulk.copying import copy_into
from ..language.types import ArrayND, Const, i64
from ..runtime.array import DeviceArray
from ..runtime.selection import current_device
from ..stdlib.arrays import apply
from ..stdlib.numeric import cdiv
from ._axes import as_shape, index_with, require
from ._dtypes import F32, dtype_for, floating, kind_of, result_type, widened
from ._function import (
    Array,
    ArrayFunction,
    Arrays,
    Device,
    DType,
    Operand,
    composite,
    on_device,
    program,
)
from ._manipulation import broadcast_arrays, stack
from ._programs.maps import generated, number_as
from ._scalars import cast


@composite
def empty(shape: Any, *, dtype: DType = None, device: Device = None) -> Any:
    """An array whose elements are unspecified."""
    return creation.empty(shape, dtype_for(dtype, float))


@composite
def zeros(shape: Any, *, dtype: DType = None, device: Device = None) -> Any:
    """An array of zeros."""
    return creation.zeros(shape, dtype_for(dtype, float))


@program
def full(shape: Any, fill_value: Operand, *, dtype: DType = None, device: Device = None) -> Any:
    """An array with one value in every element."""
    own = dtype_for(dtype, result_type(fill_value))
    if isinstance(fill_value, ArrayND):
        return apply(lambda x: cast(x, own), own, None, fill_value.broadcast_to(as_shape(shape)))
    value = number_as(fill_value, own)
    return generated(as_shape(shape), own, lambda _: value)


@composite
def ones(shape: Any, *, dtype: DType = None, device: Device = None) -> Any:
    """An array of ones."""
    return full(shape, True, dtype=dtype_for(dtype, float))


@composite
def empty_like(x: Array, /, *, dtype: DType = None, device: Device = None) -> Any:
    """`empty` with the shape and dtype of `x`."""
    return empty(x.shape, dtype=dtype_for(dtype, x.dtype))


@composite
def zeros_like(x: Array, /, *, dtype: DType = None, device: Device = None) -> Any:
    """`zeros` with the shape and dtype of `x`."""
    return zeros(x.shape, dtype=dtype_for(dtype, x.dtype))


@composite
def ones_like(x: Array, /, *, dtype: DType = None, device: Device = None) -> Any:
    """`ones` with the shape and dtype of `x`."""
    return ones(x.shape, dtype=dtype_for(dtype, x.dtype))


@composite
def full_like(
    x: Array, /, fill_value: Operand, *, dtype: DType = None, device: Device = None
) -> Any:
    """`full` with the shape and dtype of `x`."""
    return full(x.shape, fill_value, dtype=dtype_for(dtype, x.dtype))


@program
def arange(
    start: Operand,
    /,
    stop: Operand = None,
    step: Operand = 1,
    *,
    dtype: DType = None,
    device: Device = None,
) -> Any:
    """Evenly spaced values, from `start` up to but without `stop`."""
    first, end = (0, _number(start)) if stop is None else (_number(start), _number(stop))
    gap = _number(step)
    own = dtype_for(dtype, result_type(first, end, gap))
    if gap == 0:
        raise ZeroDivisionError("the step of `arange` cannot be zero")
    if kind_of(result_type(first, end, gap)) == "f":
        count, work = math.ceil((end - first) / gap), F32
    else:
        count, work = int(cdiv(i64(end) - first, gap)), widened(result_type(first, end, gap, own))
    origin, stride = cast(first, work), cast(gap, work)
    return generated((max(count, 0),), own, lambda p: cast(origin + cast(p[0], work) * stride, own))


def _number(value: Any) -> Any:
    return value[()] if isinstance(value, ArrayND) else value


@program
def linspace(
    start: Operand,
    stop: Operand,
    /,
    num: int,
    *,
    dtype: DType = None,
    device: Device = None,
    endpoint: Const[bool] = True,
) -> Any:
    """`num` evenly spaced values. The ends are exact."""
    work = floating(result_type(_number(start), _number(stop)))
    first, last, own = cast(_number(start), work), cast(_number(stop), work), dtype_for(dtype, work)
    steps = max(num - endpoint, 1)
    gap = (last - first) / steps

    def value(k: int) -> Any:
        found = first + k * gap if 2 * k <= steps else last - (steps - k) * gap
        return cast(np.floor(found) if kind_of(own) in "iu" else found, own)

    return generated((num,), own, lambda point: value(point[0]))


@program
def eye(
    n_rows: int,
    n_cols: Operand = None,
    /,
    *,
    k: int = 0,
    dtype: DType = None,
    device: Device = None,
) -> Any:
    """Ones on the diagonal that lies `k` above the main one, and else zeros."""
    own, shape = dtype_for(dtype, float), (n_rows, n_rows if n_cols is None else n_cols)
    return generated(shape, own, lambda point: cast(point[1] - point[0] == k, own))


def _triangle(x: Any, is_kept: Any) -> Any:
    require(x.ndim >= 2, "a triangle needs at least two axes")
    zero = cast(False, x.dtype)
    return generated(x.shape, x.dtype, lambda p: x[p] if is_kept(p[-1] - p[-2]) else zero)


@program
def tril(x: Array, /, *, k: int = 0) -> Any:
    """Zeros above the diagonal `k` of the last two axes."""
    return _triangle(x, lambda diagonal: diagonal <= k)


@program
def triu(x: Array, /, *, k: int = 0) -> Any:
    """Zeros below the diagonal `k` of the last two axes."""
    return _triangle(x, lambda diagonal: diagonal >= k)


@composite
def meshgrid(*arrays: Arrays, indexing: Const[str] = "xy") -> tuple[Any, ...]:
    """Views that repeat each vector along the axes of the others."""
    require(indexing in ("xy", "ij"), f"`indexing` must be 'xy' or 'ij', not {indexing!r}")
    require(all(x.ndim == 1 for x in arrays), "`meshgrid` takes arrays of one axis")
    rank = len(arrays)
    axes = (1, 0, *range(2, rank)) if indexing == "xy" and rank > 1 else tuple(range(rank))
    others = [tuple(k for k in range(rank) if k != axis) for axis in axes]
    return broadcast_arrays(
        *[x[index_with(None, new, rank)] for x, new in zip(arrays, others, strict=True)]
    )


@program
def _converted(x: Array, dtype: DType) -> Any:
    own = dtype_for(dtype)
    return apply(lambda value: cast(value, own), own, None, x)


def _from_values(obj: Any, dtype: Any) -> Any:
    """In a kernel: a number, or lists of numbers to a depth of two, or a list of arrays."""
    if not isinstance(obj, tuple | list):
        return full((), obj, dtype=dtype)
    if any(isinstance(each, ArrayND) for each in obj):
        return astype(stack(obj), dtype_for(dtype, result_type(*obj)), copy=False)
    is_nested = any(isinstance(each, tuple | list) for each in obj)
    flat = [x for row in obj for x in row] if is_nested else obj
    shape = (len(obj), len(obj[0])) if is_nested else (len(obj),)
    require(not is_nested or all(len(row) == shape[-1] for row in obj), "the lists are ragged")
    own = dtype_for(dtype, result_type(*flat) if flat else float)
    values = tuple(number_as(each, own) for each in flat) or (cast(False, own),)
    return generated((len(flat),), own, lambda point: values[point[0]]).reshape(shape)


def _asarray(obj: Any, /, *, dtype: DType = None, device: Device = None, copy: Any = None) -> Any:
    """`obj` as a device array. A float64 or complex128 array loses half of its bits."""
    if not isinstance(obj, ArrayND):
        return _from_values(obj, dtype)
    own = dtype_for(dtype, obj.dtype)
    require(copy is not False or own == obj.dtype, "another dtype takes a copy")
    return _converted(obj, own) if copy or own != obj.dtype else obj


class _AsArray(ArrayFunction):
    """Outside a kernel it takes host arrays and other devices' too."""

    def _evaluate(self, args: Any, keywords: dict[str, Any]) -> Any:
        (obj,), dtype, copy = args, keywords.get("dtype"), keywords.get("copy")
        dtype = None if dtype is None else dtype_for(dtype)
        if type(obj) is tuple and DeviceArray in map(type, obj):
            obj, copy = stack(obj), copy and None
        is_here = type(obj) is DeviceArray and obj.device is current_device()
        if is_here and (dtype is None or dtype == obj.dtype) and not copy:
            return obj
        if copy is False:
            raise ValueError("this cannot become such a device array without a copy")
        if type(obj) is not DeviceArray:
            return on_device(obj, dtype)
        result = creation.empty(obj.shape, obj.dtype if dtype is None else dtype)
        copy_into(result, obj)
        return result


_asarray.__name__ = _asarray.__qualname__ = "asarray"
asarray = _AsArray(_asarray, False)  # type: ignore[arg-type]


@composite
def astype(x: Array, dtype: DType, /, *, copy: Const[bool] = True, device: Device = None) -> Any:
    """`x` with another dtype. Integers wrap, and floats are cut off toward zero."""
    return asarray(x, dtype=dtype_for(dtype), device=current_device(), copy=copy or None)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Any:
    """A device array from anything that has `__dlpack__`. Another library's is copied."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"a {type(x).__name__} has no `__dlpack__`")
    if copy is False and type(x) is not DeviceArray:
        raise BufferError("another library's array has to be copied to reach the device")
    return asarray(x, device=device, copy=copy)
