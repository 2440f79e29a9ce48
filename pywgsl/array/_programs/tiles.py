"""The matrix product: tiles in shared memory, and a block of sums in each thread's registers.

A tile holds vectors of four rows, or of four columns, that lie a quarter of the tile apart. So
neighbouring threads read and write neighbouring elements, whichever way a matrix lies.
"""

from __future__ import annotations

from typing import Any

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
SMALL, LARGE = 1, 2
"""Tiles of 64 and of 128 rows and columns. Two of each matrix fill 16 KiB."""


def _vector_at(x: Any, batch: Any, first: int, gap: int, k: int, stop: int, kind: Any) -> Any:
    """Past the depth a matrix is zero."""
    step, vector = max(min(k, stop - 1), 0), vec4f if kind is f32 else vec4u
    lines = [max(min(first + c * gap, x.shape[-1] - 1), 0) for c in range(4)]
    values = vector(*[cast(x[(*batch, step, line)], kind) for line in lines])
    return select(vector(0), values, k < stop)


def packed(x: Any, kind: Any) -> Any:
    """As the vectors of large tiles. On an H100 that gains more than the copy costs."""
    *batches, depth, width = x.shape
    quads, steps = 16 * LARGE, 16 // LARGE
    blocks = cdiv(depth, steps), cdiv(width, 4 * quads)
    out = empty((*batches, blocks[0] * steps, blocks[1] * quads), vec4f if kind is f32 else vec4u)
    for *batch, down, across, q, k in threads((*batches, *blocks, quads, steps)):
        step = down * steps + k
        vector = _vector_at(x, batch, 4 * quads * across + q, quads, step, depth, kind)
        out[(*batch, step, across * quads + q)] = vector
    return out


def _places(quads: int, steps: int, by_depth: bool) -> list[tuple[int, int]]:
    """The step in depth and the vector, for each that this thread brings to a tile."""
    slots = [first + local_id() for first in range(0, steps * quads, DOWN * ACROSS)]
    return [divmod(x, quads) if not by_depth else (x % steps, x // steps) for x in slots]


@kernel
def tiled_matmul(a: Any, b: Any, out: Any, scale: Const[int]) -> None:
    """Both matrices have the depth as their last axis but one, and are `packed` for large tiles.

    `out` has one product for each part of the depth, along its first axis.
    """
    parts, *batches, rows, columns = out.shape
    quads, steps, depth = 16 * scale, 16 // scale, a.shape[-2]
    vector, is_packed = vec4f if out.dtype is f32 else vec4u, a.dtype in (vec4f, vec4u)
    share = cdiv(cdiv(depth, parts), 2 * steps) * 2 * steps
    by_depth = [not is_packed and abs(x.strides[-2]) < abs(x.strides[-1]) for x in (a, b)]
    # There are two of each, so that one is filled while the other is still read.
    left = shared(vector, (2 * steps, quads), zero=False)
    right = shared(vector, (2 * steps, quads), zero=False)
    grid = parts, *batches, cdiv(rows, 4 * quads), cdiv(columns, 4 * quads)
    for part, *batch, i, j in workgroups(grid, size=DOWN * ACROSS):
        stop, lane = min(part * share + share, depth), local_id()
        # 32 neighbours cover 4 by 8 places, so they read fewer different vectors from the tiles.
        y, x = lane // 64 * 4 + lane // 16 % 2 * 2 + lane % 2, lane // 32 % 2 * 8 + lane // 2 % 8
        places = [_places(quads, steps, each) for each in by_depth]
        # Threads that go along the depth then store to different banks.
        mixed = lambda k, q: q if is_packed else max(q ^ k % 8, 0)
        fetch = lambda start: [
            [
                matrix[(*batch, max(min(start + k, stop - 1), 0), tile * quads + q)]
                if is_packed
                else _vector_at(
                    matrix, batch, 4 * quads * tile + q, quads, start + k, stop, out.dtype
                )
                for k, q in own
            ]
            for matrix, tile, own in zip((a, b), (i, j), places, strict=True)
        ]
        sums, fetched = [[vector(0)] * scale] * (8 * scale), fetch(part * share)
        for start in range(part * share, stop, steps):
            half = start & steps
            for tile, own, values in zip((left, right), places, fetched, strict=True):
                for (k, q), value in zip(own, values, strict=True):
                    tile[half + k, mixed(k, q)] = value
            shared_barrier()
            # The next tiles are on their way while these are multiplied.
            fetched = fetch(start + steps)
            for k in unroll(range(steps)):
                factors = [
                    f for r in range(2 * scale) for f in left[half + k, mixed(k, y) + DOWN * r]
                ]
                terms = [right[half + k, mixed(k, x) + ACROSS * c] for c in range(scale)]
                sums = [
                    [total + factor * term for total, term in zip(line, terms, strict=True)]
                    for line, factor in zip(sums, factors, strict=True)
                ]
        for r, line in enumerate(sums):
            row = 4 * quads * i + y + DOWN * (r // 4) + quads * (r % 4)
            if row < rows:
                for c in unroll(range(4 * scale)):
                    column = 4 * quads * j + x + ACROSS * (c // 4) + quads * (c % 4)
                    if column < columns:
                        out[(part, *batch, row, column)] = line[c // 4][c % 4]
