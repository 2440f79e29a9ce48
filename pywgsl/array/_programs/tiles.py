"""The matrix product: tiles in shared memory, and a block of sums in each thread's registers."""

from __future__ import annotations

from typing import Any

from ...jit.kernel import kernel
from ...language.intrinsics import select
from ...language.parallel import barrier, local_id, shared, unroll, workgroups
from ...language.types import Const, f32
from ...language.vectors import vec4f, vec4u
from ...stdlib.numeric import cdiv
from .._scalars import cast

DEPTH = 8
ACROSS = 16
"""The threads side by side in a workgroup."""


def _places(quads: int, size: int, by_depth: bool) -> list[tuple[int, int]]:
    """The steps in depth and the vectors that this thread brings to a tile."""
    slots = [first + local_id() for first in range(0, DEPTH * quads, size)]
    return [
        (select(x // quads, x % DEPTH, by_depth), select(x % quads, x // DEPTH, by_depth))
        for x in slots
    ]


def _fetch(
    x: Any, batch: Any, first: int, gap: int, k: int, stop: int, is_left: bool, kind: Any
) -> Any:
    """Four rows or columns that lie `gap` apart. Past the depth a matrix is zero."""
    last, step = x.shape[-2 if is_left else -1] - 1, max(min(k, stop - 1), 0)
    lines = [max(min(first + c * gap, last), 0) for c in range(4)]
    values = [x[(*batch, line, step) if is_left else (*batch, step, line)] for line in lines]
    vector = vec4f if kind is f32 else vec4u
    return select(vector(0), vector(*[cast(value, kind) for value in values]), k < stop)


@kernel
def tiled_matmul(a: Any, b: Any, out: Any, tile: Const[tuple[int, int, int]]) -> None:
    """`out` has one product for each part of the depth, along its first axis.

    `tile` has the rows of threads in a workgroup, and each one's vectors down and across.
    """
    parts, *batches, rows, columns = out.shape
    down, tall, wide = tile
    size, height, width = down * ACROSS, down * tall, ACROSS * wide
    vector = vec4f if out.dtype is f32 else vec4u
    share = cdiv(cdiv(a.shape[-1], parts), DEPTH) * DEPTH
    a_by_depth = abs(a.strides[-1]) < abs(a.strides[-2])
    b_by_depth = abs(b.strides[-2]) < abs(b.strides[-1])
    left = shared(vector, (DEPTH, height + 1), zero=False)
    right = shared(vector, (DEPTH, width + 1), zero=False)
    grid = parts, *batches, cdiv(rows, 4 * height), cdiv(columns, 4 * width)
    for part, *batch, i, j in workgroups(grid, size=size):
        top, side, stop = 4 * height * i, 4 * width * j, min(part * share + share, a.shape[-1])
        y, x = divmod(local_id(), ACROSS)
        to_left, to_right = _places(height, size, a_by_depth), _places(width, size, b_by_depth)

        def fetch(start: int) -> tuple[list[Any], list[Any]]:
            return (
                [
                    _fetch(a, batch, top + q, height, start + k, stop, True, out.dtype)
                    for k, q in to_left
                ],
                [
                    _fetch(b, batch, side + q, width, start + k, stop, False, out.dtype)
                    for k, q in to_right
                ],
            )

        sums = [[vector(0)] * wide] * (4 * tall)
        from_a, from_b = fetch(part * share)
        for start in range(part * share, stop, DEPTH):
            for place, value in zip(to_left, from_a, strict=True):
                left[place] = value
            for place, value in zip(to_right, from_b, strict=True):
                right[place] = value
            barrier()
            # The next tiles are on their way while these are multiplied.
            from_a, from_b = fetch(start + DEPTH)
            for k in unroll(range(DEPTH)):
                factors = [each for r in range(tall) for each in left[k, y + down * r]]
                terms = [right[k, x + ACROSS * c] for c in range(wide)]
                sums = [
                    [sums[r][c] + factors[r] * terms[c] for c in range(wide)]
                    for r in range(4 * tall)
                ]
            barrier()
        for r in unroll(range(4 * tall)):
            row = top + y + down * (r // 4) + height * (r % 4)
            if row < rows:
                for c in unroll(range(4 * wide)):
                    column = side + x + ACROSS * (c // 4) + width * (c % 4)
                    if column < columns:
                        out[(part, *batch, row, column)] = sums[r][c // 4][c % 4]
