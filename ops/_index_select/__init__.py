"""`index_select`: its arguments, and the choice of kernel."""

import functools
import math
import operator
from typing import Any

import numpy as np

from pywgsl import DeviceArray, ascontiguousarray, empty, planned, u32, vec2i, vec2u, vec4u

from .._arrays import Operand, floats, operand, run
from .kernels import check_positions, select_columns, select_slices, select_staged


@planned
def index_select(input: Any, dim: int, index: Any) -> Any:
    """The slices of `input` at the positions `index` along `dim`.

    A position that is negative or too large raises IndexError: at once if `index` is on the host,
    and at the next wait if it is on the device.
    """
    source, positions, dim = floats(input, "input"), operand(index, "index"), operator.index(dim)
    shape = source.shape or (1,)
    if not -len(shape) <= dim < len(shape):
        raise IndexError(f"dim {dim} is out of range for an input with {source.ndim} axes")
    if positions.dtype.kind != "i" or positions.dtype.itemsize not in (4, 8):
        raise RuntimeError(f"`index` must be int32 or int64, not {positions.dtype}")
    if positions.ndim > 1:
        raise IndexError(f"`index` must have at most one axis, not the shape {positions.shape}")
    if not source.ndim and positions.size != 1:
        raise RuntimeError(f"a 0-d input takes exactly one index, not {positions.size}")
    select = functools.partial(_select, dim % len(shape))
    return run(select, (input, index), source, _checked(positions, shape[dim]))


def _checked(index: Operand, length: int) -> Operand:
    if isinstance(index, DeviceArray):
        return index
    if index.size and not 0 <= index.min() <= index.max() < length:
        bad = index[(index < 0) | (index >= length)].flat[0]
        raise IndexError(f"index {bad} is out of range for an axis of length {length}")
    return index.astype(np.int32)


def _select(dim: int, input: DeviceArray, index: DeviceArray) -> DeviceArray:
    shape, count = input.shape or (1,), index.size
    outer, length, inner = math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :])
    index = index.reshape(count)
    if index.dtype.itemsize == 8:
        index = index.view(vec2i)
    out = empty((*shape[:dim], count, *shape[dim + 1 :]) if input.ndim else (), input.dtype)
    if not outer * inner:
        check_positions(index, length)
        return out
    word = vec4u if inner % 4 == 0 else vec2u if inner % 2 == 0 else u32
    source = ascontiguousarray(input).reshape(outer, length, inner).view(word)
    target = out.reshape(outer, count, inner).view(word)
    room, limits = 1 << (length - 1).bit_length(), out.device.limits
    fits = 1024 <= room <= limits["max-compute-workgroup-storage-size"] // 4
    if inner == 1 and fits and outer >= 64 and length // 2 <= count <= 64 * length:
        size = min(room // 8, 1 << limits["max-compute-invocations-per-workgroup"].bit_length() - 1)
        select_staged(source[..., 0], index, target[..., 0], room, size)
    elif source.shape[2] == 1 and outer >= 4:
        select_columns(source[..., 0], index, target[..., 0], rows=4)
    else:
        select_slices(source, index, target)
    return out
