"""Linear layers, and what they share with convolutions: weights in tiles, and split sums.

`finish(sum, *operands)` gives an element of the result. Each operand is from one of `extras`: an
array with one element for each channel, or one of the result's size.
"""

from __future__ import annotations

import math
from typing import Any

from ... import (
    ascontiguousarray,
    bitcast,
    cdiv,
    empty,
    f16,
    f32,
    pieces,
    threads,
    unpack2x16float,
    vec2u,
    vec4f,
    vec4u,
)
from ...array._programs.tiles import Side, multiply, plain_side

BUSY = 660
"""So many workgroups keep a large GPU busy."""
SHALLOWEST = 128
"""The least depth that is worth a workgroup."""


def parts_for(tiles: int, depth: int) -> int:
    """Into how many the depth is cut, where there are too few tiles."""
    return max(min(BUSY // max(tiles, 1), depth // SHALLOWEST), 1)


def _widened(words: Any, dtype: Any) -> vec4f:
    if dtype == f16:
        return vec4f(unpack2x16float(words.x), unpack2x16float(words.y))
    high = words & 0xFFFF0000
    return bitcast(vec4u(words.x << 16, high.x, words.y << 16, high.y), vec4f)


def weights_side(weight: Any, lines: Any, group_of: Any) -> Side:
    """`weight` is (groups, channels, depth), or as `_layers.tiled` lays that out."""
    if weight.ndim == 3:
        side = plain_side(
            weight.transpose(0, 2, 1), lines, f32, abs(weight.strides[2]) < abs(weight.strides[1])
        )
        return Side(
            lines, lambda batch, *at: side.locate((group_of(batch),), *at), side.load, side.by_depth
        )
    vectors = weight.view(vec4f if weight.dtype == f32 else vec2u)
    held = lambda place, k: vectors[place[0], place[1], k, place[2], 0]
    load = held if weight.dtype == f32 else lambda place, k: _widened(held(place, k), weight.dtype)
    return Side(lines, lambda batch, tile, q: (group_of(batch), tile, q), load, is_padded=True)


def finishing(finish: Any, extras: Any, shape: Any) -> Any:
    """From a sum and its point in `shape`, whose second axis has the channels, to the result."""
    arrays = [x if x.ndim == 1 else ascontiguousarray(x).reshape(shape) for x in extras]
    return lambda total, point: finish(
        total, *[x[point[1] if x.ndim == 1 else point] for x in arrays]
    )


def added_up(sums: Any, finished: Any) -> Any:
    """With one part, the product has finished it. The loop stays, so that it is compiled anyway."""
    parts, first, *rest = sums.shape
    out = empty((first if parts > 1 else 0, *rest))
    for point in threads(out.shape):
        total = 0.0
        for part in range(parts):
            total += sums[(part, *point)]
        out[point] = finished(total, point)
    return out if parts > 1 else sums.reshape(first, *rest)


def linear(x: Any, weight: Any, shape: Any, tile: Any, finish: Any, *extras: Any) -> Any:
    """`x` is (rows, depth), and the result has `shape`, whose last axis has the channels."""
    (rows, depth), columns, (tall, wide) = x.shape, shape[-1], tile
    assert rows * columns == math.prod(shape)
    parts = parts_for(cdiv(rows, tall) * cdiv(columns, wide), depth)
    sums, finished = empty((parts, rows, columns)), finishing(finish, extras, (rows, columns))
    left, done = plain_side(ascontiguousarray(x).T, tall, f32, True), 0
    for (piece,) in pieces((weight, ".c")):
        first, count = done, min(piece.shape[1] * (1 if weight.ndim == 3 else wide), columns - done)

        def store(part: int, _: Any, row: int, column: int, total: float) -> None:
            sums[part, row, column] = total if parts > 1 else finished(total, (row, column))

        right = weights_side(piece, wide, lambda _: 0)
        multiply(left, right, (parts, rows, count), depth, vec4f, lambda k: first + k, store)
        done += count
    return added_up(sums, finished).reshape(shape)
