"""Compaction: the elements at which a mask is true, side by side and in order."""

from __future__ import annotations

from typing import Any

from ...bulk.creation import empty
from ...language.library import fold
from ...language.parallel import barrier, local_id, shared, threads, workgroups
from ...language.types import i32, u32
from ...stdlib.numeric import cdiv
from ...stdlib.reductions import add
from .scans import SIZE, scan, scan_threads

EACH = 8
TILE = SIZE * EACH


def compacted(mask: Any, dtype: Any, element: Any) -> Any:
    """`element(k)` for each k at which a mask of one axis is true. The host waits for the count."""
    length = len(mask)
    is_set = lambda k: mask[min(k, length - 1)] & (k < length)
    counts = empty(cdiv(length, TILE), i32)
    for tile in threads(len(counts)):
        counts[tile] = fold(TILE, lambda k: int(is_set(tile * TILE + k)), add, 0)
    ends = empty(len(counts), i32)
    scan(counts, ends, u32, add, u32(0))
    out = empty(ends[-1] if length else 0, dtype)
    chosen, room = shared(i32, TILE, zero=False), shared(i32, SIZE, zero=False)
    for tile in workgroups(len(counts)):
        first = tile * TILE + local_id() * EACH
        flags = [is_set(first + k) for k in range(EACH)]
        slot, count = scan_threads(sum(flags), add, 0, room)
        for k, flag in enumerate(flags):
            if flag:
                chosen[slot] = first + k
                slot += 1
        barrier()
        for k in range(local_id(), count, SIZE):
            out[ends[tile] - count + k] = element(chosen[k])
    return out


def positions_in(mask: Any) -> Any:
    return compacted(mask, i32, lambda k: k)
