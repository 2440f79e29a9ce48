"""Compaction: the elements at which a mask is true, side by side and in order.

As in a scan, one launch counts each chunk, and in the next a workgroup adds up the earlier counts.
"""

from __future__ import annotations

from typing import Any

from ...bulk.creation import empty
from ...language.intrinsics import count_one_bits
from ...language.library import shared_barrier
from ...language.parallel import local_id, shared, unroll, workgroups
from ...language.types import i32
from ...stdlib.collectives import reduce_workgroup
from ...stdlib.numeric import cdiv
from ...stdlib.reductions import BUSY, add
from .scans import SIZE, scan_threads

EACH = 8
TILE = SIZE * EACH


def _flags(mask: Any, first: int) -> int:
    """A bit for each of so many elements. Where all exist, a driver loads their words just once."""
    if first + EACH <= len(mask):
        return sum(int(mask[first + k]) << k for k in range(EACH))
    bits = 0
    for k in range(first, len(mask)):
        bits |= int(mask[k]) << k - first
    return bits


def compacted(mask: Any, dtype: Any, element: Any) -> Any:
    """`element(k)` for each k at which a mask of one axis is true. The host waits for the count."""
    tiles = min(max(cdiv(cdiv(len(mask), TILE), BUSY), 1), 512)
    counts, total = empty(cdiv(len(mask), tiles * TILE), i32), 0
    for chunk in workgroups(len(counts)):
        own = 0
        for tile in range(chunk * tiles, chunk * tiles + tiles):
            own += count_one_bits(_flags(mask, tile * TILE + local_id() * EACH))
        total += own
        own = reduce_workgroup(own, add)
        if local_id() == 0:
            counts[chunk] = own

    out = empty(total, dtype)
    chosen, room = shared(i32, TILE, zero=False), shared(i32, SIZE, zero=False)
    for chunk in workgroups(len(counts)):
        start = 0
        for earlier in range(local_id(), chunk, SIZE):
            start += counts[earlier]
        start = reduce_workgroup(start, add)
        for tile in range(chunk * tiles, chunk * tiles + tiles):
            first = tile * TILE + local_id() * EACH
            bits = _flags(mask, first)
            slot, count = scan_threads(count_one_bits(bits), add, 0, room)
            for k in unroll(range(EACH)):
                if bits >> k & 1:
                    chosen[slot] = first + k
                    slot += 1
            shared_barrier()
            for top in range(local_id(), count, 4 * SIZE):
                # Several loads are under way at once.
                slots = [top + k * SIZE for k in range(4)]
                values = [element(chosen[min(slot, count - 1)]) for slot in slots]
                for slot, value in zip(slots, values, strict=True):
                    if slot < count:
                        out[start + slot] = value
            start += count
    return out


def positions_in(mask: Any) -> Any:
    return compacted(mask, i32, lambda k: k)
