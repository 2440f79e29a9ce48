"""The gradient of `index_select`: each slice gets the sum of those that were taken from it."""

from typing import Any, TypeVar

from pywgsl import (
    Array,
    Array2D,
    Array3D,
    Const,
    atomic_add,
    cdiv,
    f32,
    i32,
    kernel,
    shared,
    threads,
    vec2u,
    vec4i,
    workgroups,
)

from .._vectors import widened, zero
from .kernels import Position, Staging, checked_position, fetched, fill, places_in

In = TypeVar("In")
Out = TypeVar("Out")


@kernel
def add_slices(
    total: Array3D[f32], index: Array[Position], grad: Array3D[In], length: int, start: int
) -> None:
    """By atomics alone. `total` holds the slices from `start` on, of `length` in all."""
    rows, count, width = grad.shape
    bands = cdiv(count, 4)
    assert count > 0
    for outer, band, inner in threads(rows, bands, width):
        slots = [band + k * bands for k in range(4)]
        positions = [index[min(slot, count - 1)] for slot in slots]
        values = [grad[outer, min(slot, count - 1), inner] for slot in slots]
        for slot, position, value in zip(slots, positions, values, strict=True):
            place = checked_position(position, length) - start
            if slot < count and 0 <= place < total.shape[1]:
                atomic_add(total, (outer, place, inner), value)


@kernel
def invert_index(
    index: Array[Position], counts: Array[i32], takers: Array2D[Out], others: Array[i32]
) -> None:
    """Note for each slice the first few that took it, counting from 1, and list the others.

    All start as zeros. The last of `counts` is for `others`.
    """
    length, room = takers.shape
    for k in threads(len(index)):
        position = checked_position(index[k], length)
        rank = atomic_add(counts, position, 1)
        if rank < room:
            takers[position, rank] = k + 1
        else:
            others[atomic_add(counts, length, 1)] = k


def share_of(grad: Array2D[Any], taker: int, inner: int) -> Any:
    return widened(grad[taker - 1, inner]) if taker > 0 else zero(grad.dtype)


@kernel
def gather_slices(grad: Array3D[In], takers: Array[vec4i], total: Array3D[Out]) -> None:
    """Add up what each slice's first takers got, without atomics."""
    for outer, position, inner in threads(total.shape):
        terms = [share_of(grad[outer], taker, inner) for taker in takers[position]]
        total[outer, position, inner] = sum(terms)


@kernel
def gather_staged(
    grad: Array2D[In], takers: Array[vec2u], total: Array2D[f32], rows: int, how: Const[Staging]
) -> None:
    """The same for slices of one element, from a row in shared memory. A taker has 16 bits."""
    height, length = total.shape
    assert 0 < grad.shape[1] <= how.room and length > 0 and rows > 0
    stage, parts = shared(f32, how.room, zero=False), cdiv(length, how.each * how.size)
    for band, part in workgroups(cdiv(height, rows), parts, size=how.size):
        places, stop = places_in(part, how), min((band + 1) * rows, height)
        packed = [takers[min(place, length - 1)] for place in places]
        loaded = fetched(grad[band * rows], how)
        for row in range(band * rows, stop):
            fill(stage, loaded, how)
            if row + 1 < stop:
                loaded = fetched(grad[row + 1], how)
            for place, words in zip(places, packed, strict=True):
                listed = [int(word >> shift & 0xFFFF) for word in words for shift in (0, 16)]
                if place < length:
                    total[row, place] = sum(stage[k - 1] if k > 0 else 0.0 for k in listed)


@kernel
def add_others(
    grad: Array3D[In],
    index: Array[Position],
    counts: Array[i32],
    others: Array[i32],
    total: Array3D[f32],
) -> None:
    """Only the device knows how many there are, so a fixed number of threads share them."""
    rows, length, width = total.shape
    workers = min(grad.size, 2**18)
    assert width > 0 and workers > 0
    for worker in threads(workers):
        count = max(counts[length], 0)
        for task in range(worker, rows * count * width, workers):
            whole, inner = divmod(task, width)
            outer, other = divmod(whole, max(count, 1))
            k = max(others[other], 0)
            position = checked_position(index[k], length)
            atomic_add(total, (outer, position, inner), grad[outer, k, inner])
