"""Kernels that gather slices. They move bits, and check every index."""

from typing import Any, NamedTuple, TypeVar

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


class Staging(NamedTuple):
    """How a workgroup goes through rows that it copies to shared memory."""

    room: int
    """The words that hold a row."""
    size: int
    """Its threads."""
    each: int
    """The elements that a thread makes of each row."""


def places_in(part: int, how: Staging) -> list[int]:
    return [(part * how.each + k) * how.size + local_id() for k in range(how.each)]


def fetched(row: Array[Any], how: Staging) -> list[Any]:
    """This thread's part of a row, with all its loads in flight together."""
    return [row[min(k + local_id(), len(row) - 1)] for k in range(0, how.room, how.size)]


def fill(stage: Array[Any], loaded: list[Any], how: Staging) -> None:
    barrier()
    for slot, value in enumerate(loaded):
        stage[slot * how.size + local_id()] = value
    barrier()


@kernel
def select_staged(
    source: Array2D[u32], index: Array[Position], out: Array2D[u32], rows: int, how: Const[Staging]
) -> None:
    """For much of a long row: a workgroup picks from shared memory, and reads its indices once."""
    (height, length), count = source.shape, len(index)
    assert 0 < length <= how.room and count > 0 and rows > 0
    stage, parts = shared(u32, how.room, zero=False), cdiv(count, how.each * how.size)
    for band, part in workgroups(cdiv(height, rows), parts, size=how.size):
        places, stop = places_in(part, how), min((band + 1) * rows, height)
        given: list[Any] = [index[min(place, count - 1)] for place in places]
        positions = [clamp(int(position), 0, length - 1) for position in given]
        loaded = fetched(source[band * rows], how)
        for row in range(band * rows, stop):
            fill(stage, loaded, how)
            # The next row loads while this one is read.
            if row + 1 < stop:
                loaded = fetched(source[row + 1], how)
            for place, position in zip(places, positions, strict=True):
                if place < count:
                    out[row, place] = stage[position]
        # A thread that raises leaves, so this has to follow the last barrier.
        if band == 0:
            for k in range(places[0], min(places[-1] + 1, count), how.size):
                checked_position(index[k], length)


@kernel
def check_positions(index: Array[Position], length: int) -> None:
    for k in threads(len(index)):
        checked_position(index[k], length)
