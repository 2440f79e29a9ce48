"""The matrix product: tiles in shared memory, and a block of sums in each thread's registers.

A tile holds vectors of four rows, or of four columns, that lie a quarter of the tile apart. So
neighbouring threads read and write neighbouring elements, whichever way a matrix lies.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ...bulk.creation import empty
from ...jit.kernel import kernel
from ...language.intrinsics import select
from ...language.library import shared_barrier
from ...language.parallel import local_id, shared, threads, unroll, workgroups
from ...language.types import Const, f32
from ...language.vectors import vec4f, vec4u
from ...stdlib.numeric import cdiv
from .._scalars import cast

DOWN, ACROSS = 8, 16
"""The threads of a workgroup."""
SMALL, LARGE = 64, 128
"""The rows and columns of a tile."""
DEEP = 16
"""The most steps in depth that a tile has."""


class Side(NamedTuple):
    """One of the two matrices. Its lines are the rows, or the columns, of the product."""

    lines: int
    """Of a tile: 64 or 128, or 32 rows beside 64 columns."""
    locate: Any
    """From the batch, a tile's number and a vector's in that, to what `load` needs of them."""
    load: Any
    """From that place and a depth to the vector."""
    by_depth: Any = None
    """Whether neighbours in depth may be neighbours in memory, if that can be so."""
    is_padded: bool = False
    """Whether it has zeros up to a multiple of `DEEP` in depth."""


def lines_of(lines: int, tile: int, q: int, count: int) -> list[int]:
    """Those of a vector. The last of `count` stands in for any after it."""
    return [max(min(lines * tile + q + c * (lines // 4), count - 1), 0) for c in range(4)]


def plain_side(x: Any, lines: int, kind: Any, by_depth: Any) -> Side:
    """`x` has its depth as the last axis but one."""
    vector = vec4f if kind is f32 else vec4u
    locate = lambda batch, tile, q: (batch, lines_of(lines, tile, q, x.shape[-1]))
    load = lambda place, k: vector(*[cast(x[(*place[0], k, line)], kind) for line in place[1]])
    return Side(lines, locate, load, by_depth)


def packed(x: Any, kind: Any) -> Any:
    """As the vectors of large tiles. On an H100 that gains more than the copy costs."""
    *batches, depth, width = x.shape
    quads, vector = LARGE // 4, vec4f if kind is f32 else vec4u
    blocks = cdiv(width, LARGE), cdiv(depth, DEEP) * 2
    out, side = (
        empty((*batches, blocks[0], blocks[1] * 8, quads), vector),
        plain_side(x, LARGE, kind, None),
    )
    for *batch, across, down, q, k in threads((*batches, *blocks, quads, 8)):
        step = down * 8 + k
        value = side.load(side.locate(batch, across, q), max(min(step, depth - 1), 0))
        out[(*batch, across, step, q)] = select(vector(0), value, step < depth)
    return out


def _slots(side: Side, steps: int) -> list[tuple[int, int]]:
    """The step in depth and the vector, for each that this thread brings to a tile."""
    quads = side.lines // 4
    slots = [first + local_id() for first in range(0, steps * quads, DOWN * ACROSS)]
    return [divmod(x, quads) if not side.by_depth else (x % steps, x // steps) for x in slots]


def multiply(
    left: Side, right: Side, shape: Any, depth: int, vector: Any, place: Any, store: Any
) -> None:
    """`shape` has the parts into which the depth is cut, the batches, the rows and the columns.

    Each sum goes to `store(part, batch, row, place(column), sum)`.
    """
    (parts, *batches, rows, columns), sides = shape, (left, right)
    # Two tiles of each side fill 16 KiB at most. One is filled while the other is still read.
    steps = DEEP if left.lines + right.lines <= 128 else DEEP // 2
    tall, wide = left.lines // 4, right.lines // 4
    lefts, rights = (
        shared(vector, (2 * steps, tall), zero=False),
        shared(vector, (2 * steps, wide), zero=False),
    )
    share = cdiv(cdiv(depth, parts), 2 * steps) * 2 * steps
    grid = parts, *batches, cdiv(rows, left.lines), cdiv(columns, right.lines)
    for part, *batch, i, j in workgroups(grid, size=DOWN * ACROSS):
        stop, lane = min(part * share + share, depth), local_id()
        # A subgroup covers two rows, with neighbours taking turns. On an H100 that gains 5%.
        y, x = lane // 32 * 2 + lane % 2, lane // 2 % ACROSS
        slots = [_slots(side, steps) for side in sides]
        places = [
            [(k, side.locate(batch, tile, q)) for k, q in own]
            for side, tile, own in zip(sides, (i, j), slots, strict=True)
        ]
        # Threads that go along the depth then store to different banks.
        mixed = lambda side, k, q: q if side.by_depth is None else max(q ^ k % 8, 0)
        last = max(depth - 1, 0)
        fetch = lambda start: [
            [
                side.load(at, min(start, last // steps * steps) + k)
                if side.is_padded
                else select(vector(0), side.load(at, min(start + k, last)), start + k < depth)
                for k, at in own
            ]
            for side, own in zip(sides, places, strict=True)
        ]
        sums, fetched = [[vector(0)] * (wide // ACROSS)] * (4 * tall // DOWN), fetch(part * share)
        for start in range(part * share, stop, steps):
            half = start & steps
            for side, tile, own, values in zip(sides, (lefts, rights), slots, fetched, strict=True):
                for (k, q), value in zip(own, values, strict=True):
                    tile[half + k, mixed(side, k, q)] = value
            shared_barrier()
            # The next tiles are on their way while these are multiplied.
            fetched = fetch(start + steps)
            for k in unroll(range(steps)):
                factors = [
                    f for q in range(0, tall, DOWN) for f in lefts[half + k, mixed(left, k, y) + q]
                ]
                terms = [rights[half + k, mixed(right, k, x) + q] for q in range(0, wide, ACROSS)]
                sums = [
                    [total + factor * term for total, term in zip(line, terms, strict=True)]
                    for line, factor in zip(sums, factors, strict=True)
                ]
        own_columns = [
            right.lines * j + x + ACROSS * (c // 4) + wide * (c % 4) for c in range(wide // 4)
        ]
        targets = [(column < columns, place(column)) for column in own_columns]
        for r, line in enumerate(sums):
            row = left.lines * i + y + DOWN * (r // 4) + tall * (r % 4)
            if row < rows:
                for c, (exists, at) in enumerate(targets):
                    if exists:
                        store(part, batch, row, at, line[c // 4][c % 4])


@kernel
def tiled_matmul(a: Any, b: Any, out: Any, depth: int, lines: Const[int]) -> None:
    """Both matrices are `packed`, or have the depth as their last axis but one.

    `out` has one product for each part of the depth, along its first axis.
    """

    def side(x: Any) -> Side:
        if x.dtype not in (vec4f, vec4u):
            return plain_side(x, lines, out.dtype, abs(x.strides[-2]) < abs(x.strides[-1]))
        load = lambda place, k: x[(*place[0], place[1], k, place[2])]
        return Side(LARGE, lambda *place: place, load, is_padded=True)

    def store(part: int, batch: Any, row: int, column: int, value: Any) -> None:
        out[(part, *batch, row, column)] = value

    vector = vec4f if out.dtype is f32 else vec4u
    multiply(side(a), side(b), out.shape, depth, vector, lambda column: column, store)
