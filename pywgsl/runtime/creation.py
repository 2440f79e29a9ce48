"""The functions that make device arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..language.parallel import threads
from ..language.types import Array
from ..language.vectors import vec4u
from .array import DeviceArray, allocate, storable, upload
from .commands import Clear
from .device import Device
from .host_arrays import check_fits
from .kernel import kernel
from .selection import current_device
from .strides import as_shape
from .tensors import host_array


def asarray(x: Any, dtype: Any = None) -> DeviceArray:
    """`x` on the current device: a NumPy array, a tensor, nested lists, or a DeviceArray.

    Arrays keep their dtype. Python's own floats and ints become f32 and i32.
    """
    device = current_device()
    if (
        isinstance(x, DeviceArray)
        and x.device is device
        and (dtype is None or storable(dtype) == x.dtype)
    ):
        return x
    array = host_array(x)
    if array is None:
        if dtype is None:
            found = np.asarray(x).dtype
            dtype = {"f": float, "i": int}.get(found.kind, found)
        array = np.asarray(x, storable(dtype))
    wanted = storable(array.dtype if dtype is None else dtype)
    if wanted.names and not array.dtype.names:
        raise TypeError("upload the scalars, then group them with `.view(...)`")
    if array.dtype.kind in "iu" and wanted.kind in "iu":
        check_fits(array, wanted, "x")
    return upload(device, array, wanted)


def empty(shape: Any, dtype: Any = float) -> DeviceArray:
    """A new array on the current device, whose contents are unspecified."""
    return allocate(current_device(), as_shape(shape), storable(dtype))


def zeros(shape: Any, dtype: Any = float) -> DeviceArray:
    """A new array of zeros on the current device."""
    return _cleared(empty(shape, dtype))


def full(shape: Any, value: Any, dtype: Any = None) -> DeviceArray:
    """A new array on the current device, with `value` in every element."""
    if dtype is None:
        dtype = getattr(value, "dtype", type(value))
    return _filled(empty(shape, dtype), value)


def empty_like(x: Any, dtype: Any = None) -> DeviceArray:
    """`empty` with the shape and dtype of `x`, and on its device if it has one of ours."""
    if isinstance(x, DeviceArray):
        return _like(x.device, x, dtype)
    array = host_array(x)
    if array is None:
        raise TypeError(f"an array is needed to take the shape from, not {type(x).__name__}")
    return _like(current_device(), array, dtype)


def _like(device: Device, x: Any, dtype: Any) -> DeviceArray:
    return allocate(device, x.shape, storable(x.dtype if dtype is None else dtype))


def zeros_like(x: Any, dtype: Any = None) -> DeviceArray:
    """`zeros` with the shape and dtype of `x`."""
    return _cleared(empty_like(x, dtype))


def full_like(x: Any, value: Any, dtype: Any = None) -> DeviceArray:
    """`full` with the shape and dtype of `x`."""
    return _filled(empty_like(x, dtype), value)


@kernel
def fill(pattern: vec4u, target: Array[vec4u]) -> None:
    for i in threads(len(target)):
        target[i] = pattern


def _cleared(array: DeviceArray) -> DeviceArray:
    if size := array._words()[1]:
        array.device._queue(Clear(array._memory.buffer, size), [array._memory])
    return array


def _filled(array: DeviceArray, value: Any) -> DeviceArray:
    size = array.dtype.itemsize
    if 16 % size or np.ndim(value):
        array[...] = value
        return array
    pattern = vec4u(np.full(16 // size, value, array.dtype).view(np.uint32))
    # Buffers are padded well past the next multiple of 16 bytes.
    blocks = DeviceArray(array._memory, (-(-array.nbytes // 16),), (16,), 0, vec4u.dtype)
    piece = 2**22
    for start in range(0, len(blocks), piece):
        fill(pattern, blocks[start : start + piece])
    return array
