"""Kernels that gather slices. They move bits, and check every index."""

from typing import Any, TypeVar

from pywgsl import (
    Array,
    Array2D,
    Array3D,
    Const,
    atomic_add,
    barrier,
    cdiv,
    f32,
    kernel,
    local_id,
    shared,
    threads,
    u32,
    unroll,
    vec2i,
    workgroups,
)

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
def select_slices(
    source: Array3D[T], index: Array[Position], out: Array3D[T], length: int, start: int
) -> None:
    """Each thread moves one element of a slice, which is as wide a vector as the slice allows.

    `source` holds the slices from `start` on, of `length` in all.
    """
    for outer, k, inner in threads(out.shape):
        position = checked_position(index[k], length) - start
        if 0 <= position < source.shape[1]:
            out[outer, k, inner] = source[outer, position, inner]


@kernel
def add_slices(
    total: Array3D[f32], index: Array[Position], grad: Array3D[T], length: int, start: int
) -> None:
    """The gradient of `select_slices`."""
    for outer, k, inner in threads(grad.shape):
        position = checked_position(index[k], length) - start
        if 0 <= position < total.shape[1]:
            atomic_add(total, (outer, position, inner), grad[outer, k, inner])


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
def select_staged(
    source: Array2D[u32],
    index: Array[Position],
    out: Array2D[u32],
    room: Const[int],
    size: Const[int],
) -> None:
    """For much of a long row: a workgroup copies it to shared memory, and picks from there."""
    height, length = source.shape
    assert 0 < length <= room
    stage = shared(u32, room, zero=False)
    for row in workgroups(height, size=size):
        slots = [k * size + local_id() for k in range(room // size)]
        loaded = [source[row, min(slot, length - 1)] for slot in slots]
        for slot, value in zip(slots, loaded, strict=True):
            stage[slot] = value
        barrier()
        for first in range(local_id(), len(index), 4 * size):
            places = [min(first + k * size, max(len(index) - 1, 0)) for k in range(4)]
            positions = [index[place] for place in places]
            for place, position in zip(places, positions, strict=True):
                out[row, place] = stage[checked_position(position, length)]


@kernel
def check_positions(index: Array[Position], length: int) -> None:
    for k in threads(len(index)):
        checked_position(index[k], length)
