"""The functions that make device arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..jit.host_arrays import check_fits
from ..jit.kernel import kernel
from ..language.elements import is_record_class
from ..language.parallel import threads
from ..language.types import Array
from ..language.vectors import vec4u
from ..runtime import strides as views
from ..runtime.array import DeviceArray, allocate, cleared, storable, upload
from ..runtime.commands import calling
from ..runtime.device import Driver
from ..runtime.gpu import adapter
from ..runtime.gpu.adapter import wgpu
from ..runtime.selection import current_driver, wrapped
from ..runtime.strides import as_shape
from ..runtime.tensors import host_array, untraced
from ..stdlib import arrays
from ..stdlib.numeric import SUBSTITUTES
from .copying import as_item, copy_into
from .splitting import pieces


def asarray(x: Any, dtype: Any = None) -> DeviceArray:
    """`x` on the current device: a NumPy array, a tensor, nested lists, or a DeviceArray.

    Arrays keep their dtype. Python's own numbers become f32, i32 and complex64.
    """
    device = current_driver()
    if isinstance(x, DeviceArray):
        wanted = x.dtype if dtype is None else storable(dtype)
        if x.device is device and wanted == x.dtype:
            return x
        if bool(wanted.names) == bool(x.dtype.names):
            copy_into(result := allocate(device, x.shape, wanted), x, exact=True)
            return result
    array = host_array(x)
    if array is None:
        dtype = _inferred(x) if dtype is None else dtype
        array = np.asarray(_as_items(x, storable(dtype)), storable(dtype))
    wanted = storable(array.dtype if dtype is None else dtype)
    if wanted.names and not array.dtype.names:
        raise TypeError("upload the scalars, then group them with `.view(...)`")
    if array.dtype.kind in "iu" and wanted.kind in "iu":
        check_fits(array, wanted, "x")
    return untraced(upload)(device, array, wanted)


def _inferred(x: Any) -> Any:
    first = x[0] if isinstance(x, list) and x else x
    if is_record_class(type(first)) and not _is_grid(x):
        raise TypeError(f"records need their class: `asarray(items, {type(first).__name__})`")
    found = np.asarray(x).dtype
    return {"f": float, "i": int, "c": complex}.get(found.kind, found)


def _is_grid(x: Any) -> bool:
    try:
        return not np.asarray(x).dtype.hasobject
    except ValueError:  # its rows differ in length
        return False


def _as_items(x: Any, dtype: np.dtype[Any]) -> Any:
    """Nested lists with each record as NumPy takes it."""
    if not dtype.names or not (isinstance(x, list) or is_record_class(type(x))):
        return x
    return [_as_items(each, dtype) for each in x] if isinstance(x, list) else as_item(x, dtype)


def empty(shape: Any, dtype: Any = float) -> DeviceArray:
    """A new array on the current device, whose contents are unspecified."""
    return allocate(current_driver(), as_shape(shape), dtype)


def zeros(shape: Any, dtype: Any = float) -> DeviceArray:
    """A new array of zeros on the current device."""
    return cleared(empty(shape, dtype))


def full(shape: Any, value: Any, dtype: Any = None) -> DeviceArray:
    """A new array on the current device, with `value` in every element."""
    if dtype is None:
        dtype = getattr(value, "dtype", type(value))
    return _filled(empty(shape, dtype), value)


def empty_like(x: Any, dtype: Any = None) -> DeviceArray:
    """`empty` with the shape and dtype of `x`, and on its device if it has one of ours."""
    if isinstance(x, DeviceArray):
        return _like(x._memory.device, x, dtype)
    array = host_array(x)
    if array is None:
        raise TypeError(f"an array is needed to take the shape from, not {type(x).__name__}")
    return _like(current_driver(), array, dtype)


def _like(device: Driver, x: Any, dtype: Any) -> DeviceArray:
    return allocate(device, x.shape, storable(x.dtype) if dtype is None else dtype)


def zeros_like(x: Any, dtype: Any = None) -> DeviceArray:
    """`zeros` with the shape and dtype of `x`."""
    return cleared(empty_like(x, dtype))


def full_like(x: Any, value: Any, dtype: Any = None) -> DeviceArray:
    """`full` with the shape and dtype of `x`."""
    return _filled(empty_like(x, dtype), value)


@kernel
def fill(pattern: vec4u, target: Array[vec4u]) -> None:
    for i in threads(len(target)):
        target[i] = pattern


def _filled(array: DeviceArray, value: Any) -> DeviceArray:
    size = array.dtype.itemsize
    if 16 % size or is_record_class(type(value)) or np.ndim(value):
        array[...] = value
        return array
    pattern = vec4u(np.full(16 // size, value, array.dtype).view(np.uint32))
    # Buffers are padded well past the next multiple of 16 bytes.
    blocks = DeviceArray(array._memory, (-(-array.nbytes // 16),), (16,), 0, vec4u.dtype)
    with calling("full", (value, array)):
        for (piece,) in pieces((blocks, "i")):
            fill(pattern, piece)
    return array


def from_buffer(buffer: Any, shape: Any, dtype: Any = float, offset: int = 0) -> DeviceArray:
    """An array over a `wgpu.GPUBuffer` with STORAGE usage, from `offset` bytes on, without a copy.

    Work on it is submitted at once, so other wgpu code sees it in order. Reading and assigning
    from the host also need COPY_SRC and COPY_DST.
    """
    if not isinstance(buffer, wgpu().GPUBuffer):
        raise TypeError(f"from_buffer takes a wgpu.GPUBuffer, not {type(buffer).__name__}")
    shape, dtype = views.as_shape(shape), storable(dtype)
    end = offset + math.prod(shape) * dtype.itemsize
    if min(offset, *shape, 0) < 0 or end > buffer.size // 4 * 4 or buffer.size < 4:
        raise ValueError(
            f"{shape} of {dtype} from byte {offset} do not lie within the whole words of a "
            f"buffer of {buffer.size} bytes"
        )
    if not buffer.usage & wgpu().BufferUsage.STORAGE:
        raise ValueError("the buffer needs the usage STORAGE")
    memory = wrapped(adapter.owner_of(buffer)).adopt(buffer, (shape, dtype))
    return DeviceArray(memory, shape, views.dense(shape, dtype.itemsize), offset, dtype)


def ascontiguousarray(x: Any) -> DeviceArray:
    """`x` as a device array in C order. A view that is not is copied on its device."""
    if not isinstance(x, DeviceArray):
        return asarray(x)
    if x.contiguous:
        return x
    copy_into(result := empty_like(x), x)
    return result


SUBSTITUTES.update(
    {
        each: getattr(arrays, each.__name__)
        for each in (empty, zeros, full, empty_like, zeros_like, full_like, ascontiguousarray)
    }
)
