"""Device memory as a whole: how much is in use, and buffers that belong to other wgpu code."""

from __future__ import annotations

import math
from typing import Any

from . import strides as views
from .array import DeviceArray, storable
from .selection import current_device, wrapped


def memory_stats() -> dict[str, int]:
    """The current device's bytes in arrays, in the pool and at most, and the buffers ever made."""
    device = current_device()
    with device._locked():
        pool = device._pool
        pool.collect()
        return {
            "used_bytes": pool.used_bytes,
            "cached_bytes": pool.kept_bytes,
            "peak_bytes": pool.peak_bytes,
            "buffers_created": pool.created,
        }


def empty_cache() -> None:
    """Wait for the current device, and give its pooled and staging buffers back to the driver."""
    current_device()._release_memory()


def from_buffer(buffer: Any, shape: Any, dtype: Any = float, offset: int = 0) -> DeviceArray:
    """An array over a `wgpu.GPUBuffer` with STORAGE usage, from `offset` bytes on, without a copy.

    Work on it is submitted at once, so other wgpu code sees it in order. Reading and assigning
    from the host also need COPY_SRC and COPY_DST.
    """
    import wgpu

    if not isinstance(buffer, wgpu.GPUBuffer):
        raise TypeError(f"from_buffer takes a wgpu.GPUBuffer, not {type(buffer).__name__}")
    shape, dtype = views.as_shape(shape), storable(dtype)
    end = offset + math.prod(shape) * dtype.itemsize
    if min(offset, *shape, 0) < 0 or end > buffer.size // 4 * 4 or buffer.size < 4:
        raise ValueError(
            f"{shape} of {dtype} from byte {offset} do not lie within the whole words of a "
            f"buffer of {buffer.size} bytes"
        )
    if not buffer.usage & wgpu.BufferUsage.STORAGE:
        raise ValueError("the buffer needs the usage STORAGE")
    memory = wrapped(buffer._device)._adopt(buffer, (shape, dtype))
    return DeviceArray(memory, shape, views.dense(shape, dtype.itemsize), offset, dtype)
