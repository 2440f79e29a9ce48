"""Kernels that gather slices. They move bits, and check every index."""

from typing import Any, TypeVar

from pywgsl import (
    Array,
    Array2D,
    Array3D,
    ArrayND,
    Const,
    barrier,
    cdiv,
    clamp,
    i64,
    kernel,
    local_id,
    shared,
    threads,
    u8,
    u32,
    unroll,
    workgroups,
)

T = TypeVar("T")
Position = TypeVar("Position")
"""An i32 or an i64."""


def checked_position(position: Any, length: int) -> int:
    index = int(position)
    if isinstance(position, i64) and i64(index) != position:
        raise IndexError(f"an index beyond 32 bits is out of range for an axis of length {length}")
    if index < 0 or index >= length:
        raise IndexError(f"index {index} is out of range for an axis of length {length}")
    return index


@kernel
def select_slices(
    source: Array3D[T],
    index: Array[Position],
    out: Array3D[T],
    length: int,
    start: int,
    chunk: int,
    together: Const[int],
) -> None:
    """A thread moves one element, as wide a vector as they allow, of each of `together` slices.

    `source` holds the slices from `start` on, of `length` in all. The threads finish `chunk`
    elements of every slice before the next, so that a slice that is taken again is still in cache.
    """
    rows, count, width = out.shape
    held, bands = source.shape[1], cdiv(count, together)
    assert count > 0 and held > 0 and chunk > 0
    for outer, part, band, lane in threads(rows, cdiv(width, chunk), bands, chunk):
        slots, inner = [band + k * bands for k in range(together)], part * chunk + lane
        positions = [index[min(slot, count - 1)] for slot in slots]
        places = [checked_position(position, length) - start for position in positions]
        if inner < width:
            values = [source[outer, clamp(place, 0, held - 1), inner] for place in places]
            for slot, place, value in zip(slots, places, values, strict=True):
                if slot < count and 0 <= place < held:
                    out[outer, slot, inner] = value


@kernel
def select_strided(
    source: ArrayND[T], index: Array[Position], out: ArrayND[T], axis: Const[int]
) -> None:
    """For a source with gaps, whose axes cannot be merged."""
    for point in threads(out.shape):
        position = checked_position(index[point[axis]], source.shape[axis])
        out[point] = source[(*point[:axis], position, *point[axis + 1 :])]


@kernel
def select_bytes(
    source: Array3D[u8], index: Array[Position], out: Array[u32], unit: Const[int]
) -> None:
    """For slices that are no whole words: a thread fills one word of `out`, in `unit` bytes."""
    rows, length, width = source.shape
    count = len(index)
    assert rows > 0 and count > 0 and width > 0
    for word in threads(len(out)):
        whole, inner = divmod(4 * word, width)
        outer, k = divmod(whole, count)
        bits = u32(0)
        for first in unroll(range(0, 4, unit)):
            # The last word may reach past the end.
            taken = source[min(outer, rows - 1), checked_position(index[k], length)]
            for byte in unroll(range(unit)):
                bits |= u32(taken[inner + byte]) << 8 * (first + byte)
            inner += unit
            if inner == width:
                inner, k = 0, k + 1
                if k == count:
                    k, outer = 0, outer + 1
        out[word] = bits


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


def fill_stage(stage: Array[Any], row: Array[Any], size: Any) -> None:
    """Copy a row to shared memory, with all its loads in flight together."""
    slots = [k * size + local_id() for k in range(len(stage) // size)]
    loaded = [row[max(min(slot, len(row) - 1), 0)] for slot in slots]
    for slot, value in zip(slots, loaded, strict=True):
        stage[slot] = value
    barrier()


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
        fill_stage(stage, source[row], size)
        for first in range(local_id(), len(index), 4 * size):
            places = [first + k * size for k in range(4)]
            positions = [index[min(place, max(len(index) - 1, 0))] for place in places]
            for place, position in zip(places, positions, strict=True):
                if place < len(index):
                    out[row, place] = stage[checked_position(position, length)]


@kernel
def check_positions(index: Array[Position], length: int) -> None:
    for k in threads(len(index)):
        checked_position(index[k], length)
