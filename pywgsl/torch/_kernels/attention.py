"""Attention that never stores its scores. A thread keeps one query, and its sums, in registers."""

from __future__ import annotations

import math
from typing import Any

from ... import cdiv, empty, local_id, select, shared, unroll, vec4f, workgroups
from ...language.library import shared_barrier

THREADS = 128
KEYS = 4
"""So many keys share one rescaling of the sums."""
WIDEST = 192
"""The most elements of a query and a value together."""
LOWEST = -3.4028234663852886e38


def _quad(row: Any, first: Any, width: Any) -> vec4f:
    return vec4f(
        *[select(0.0, row[min(first + c, width - 1)], first + c < width) for c in range(4)]
    )


def attention(q: Any, k: Any, v: Any, mask: Any, is_causal: Any, scale: float, widths: Any) -> Any:
    """All are (batch, heads, tokens, width), and `widths` are those of a query and of a value.

    The heads of one token lie side by side in the result, as the next layer wants them.
    """
    (batch, heads, rows, _), length, share = q.shape, k.shape[2], q.shape[1] // max(k.shape[1], 1)
    deep, wide = cdiv(widths[0], 4), cdiv(widths[1], 4)
    block = min(1024 // (deep + wide) // KEYS * KEYS, 16)
    keys, values = (
        shared(vec4f, (block, deep), zero=False),
        shared(vec4f, (block, wide), zero=False),
    )
    out = empty((batch, rows, heads, widths[1]))
    extra = None if mask is None else mask.broadcast_to((batch, heads, rows, length))
    for n, head, tile in workgroups((batch, heads, cdiv(rows, THREADS)), size=THREADS):
        row, own = max(min(tile * THREADS + local_id(), rows - 1), 0), head // max(share, 1)
        query = [_quad(q[n, head, row], 4 * c, widths[0]) * scale for c in range(deep)]
        sums, top, total = [vec4f(0.0)] * wide, LOWEST, 0.0
        stop = min(length, (tile + 1) * THREADS) if is_causal else length
        for start in range(0, stop, block):
            shared_barrier()
            for stage, source, width in unroll(((keys, k, widths[0]), (values, v, widths[1]))):
                for slot in range(local_id(), block * cdiv(width, 4), THREADS):
                    j, c = divmod(slot, cdiv(width, 4))
                    stage[j, c] = _quad(
                        source[n, own, max(min(start + j, length - 1), 0)], 4 * c, width
                    )
            shared_barrier()
            for first in range(0, min(block, stop - start), KEYS):
                scores: Any = []
                counted: Any = []
                for j in unroll(range(KEYS)):
                    terms: Any = sum(part * keys[first + j, c] for c, part in enumerate(query))
                    score = sum(terms)
                    key = start + first + j
                    counts = (key < length) & (key <= row if is_causal else True)
                    if extra is not None:
                        bias = extra[n, head, row, max(min(key, length - 1), 0)]
                        if isinstance(bias, bool):
                            counts &= bias
                        else:
                            counts &= not (math.isinf(bias) and bias < 0)
                            score += bias
                    scores, counted = [*scores, select(LOWEST, score, counts)], [*counted, counts]
                highest = max(top, *scores)
                fade = math.exp(top - highest)
                weights = [
                    select(0.0, math.exp(x - highest), y)
                    for x, y in zip(scores, counted, strict=True)
                ]
                top, total, sums = highest, total * fade + sum(weights), [x * fade for x in sums]
                for j, weight in unroll(enumerate(weights)):
                    sums = [x + weight * values[first + j, c] for c, x in enumerate(sums)]
        if tile * THREADS + local_id() < rows:
            factor = 0.0 if total == 0 else 1 / total  # as PyTorch has it, if all are masked
            for c in unroll(range(widths[1])):
                out[n, row, head, c] = sums[c // 4][c % 4] * factor
    return out.transpose(0, 2, 1, 3)
