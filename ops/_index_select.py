"""`index_select`: the slices of an array at some positions along one axis."""

import functools
import math
import operator
from typing import Any, TypeVar

import numpy as np

from pywgsl import (
    Array,
    Array2D,
    Array3D,
    Const,
    DeviceArray,
    ascontiguousarray,
    cdiv,
    empty,
    kernel,
    threads,
    u32,
    unroll,
    vec2i,
    vec2u,
    vec4u,
)

from ._arrays import Operand, floats, operand, run

T = TypeVar("T")
Position = TypeVar("Position")
"""An i32, or the two words of an int64 as a vec2i."""


def checked_position(position: Any, length: int) -> int:
    low, high = position if isinstance(position, vec2i) else (position, 0)
    if high != 0 and not (high == -1 and low < 0):
        raise IndexError(f"an index beyond 32 bits is out of range for an axis of length {length}")
    if low < 0 or low >= length:
        raise IndexError(f"index {low} is out of range for an axis of length {length}")
    return int(low)


@kernel
def select_slices(source: Array3D[T], index: Array[Position], out: Array3D[T]) -> None:
    """Each thread moves one element of a slice, which is as wide a vector as the slice allows."""
    for outer, k, inner in threads(out.shape):
        out[outer, k, inner] = source[outer, checked_position(index[k], source.shape[1]), inner]


@kernel
def select_columns(
    source: Array2D[T], index: Array[Position], out: Array2D[T], rows: Const[int]
) -> None:
    """For slices of one element: a thread reads its index once, and uses it for several rows."""
    height, width = out.shape
    assert height > 0
    bands = cdiv(height, rows)
    for band, k in threads(bands, width):
        column = checked_position(index[k], source.shape[1])
        values = [source[min(band * rows + r, height - 1), column] for r in range(rows)]
        for r in unroll(range(rows)):
            if band * rows + r < height:
                out[band * rows + r, k] = values[r]


@kernel
def check_positions(index: Array[Position], length: int) -> None:
    for k in threads(len(index)):
        checked_position(index[k], length)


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
    if source.shape[2] == 1 and outer >= ROWS:
        select_columns(source[..., 0], index, target[..., 0], ROWS)
    else:
        select_slices(source, index, target)
    return out


ROWS = 4
