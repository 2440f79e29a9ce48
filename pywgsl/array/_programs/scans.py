"""The scan: running totals along the last axis.

A long row is cut into chunks. One launch totals each chunk. In the next, a workgroup combines the
totals before its own chunk, and goes through that tile by tile. So none waits for another.
"""

from __future__ import annotations

import math
from typing import Any

from ...bulk.creation import empty
from ...language.intrinsics import select
from ...language.library import fold, shared_barrier
from ...language.parallel import local_id, shared, threads, workgroups
from ...stdlib.collectives import reduce_workgroup
from ...stdlib.numeric import cdiv
from ...stdlib.reductions import BUSY
from .._scalars import cast

SIZE = 256
SHORT, MANY, LONGEST = 32, 4096, 16384
"""A thread takes a whole row if it is short, or if many that are not too long lie side by side."""


def scan_threads(value: Any, combine: Any, start: Any, room: Any) -> tuple[Any, Any]:
    """The total of the threads before this one, and that of all. `room` is a shared array."""
    thread = local_id()
    for gap in (1, 4, 16, 64):
        room[thread] = value
        shared_barrier()
        for back in (gap, 2 * gap, 3 * gap):
            value = combine(select(start, room[max(thread - back, 0)], thread >= back), value)
        shared_barrier()
    room[thread] = value
    shared_barrier()
    before, total = room[max(thread - 1, 0)] if thread > 0 else start, room[SIZE - 1]
    shared_barrier()
    return before, total


def _padded(position: int) -> int:
    # Threads that each read several neighbours then use different banks.
    return position + (position >> 5)


def scan(source: Any, target: Any, work: Any, combine: Any, start: Any) -> None:
    """The totals are kept in the type `work`."""
    *rows, length = source.shape
    count = math.prod(rows)
    are_abreast = len(rows) > 0 and abs(source.strides[-2]) < abs(source.strides[-1])
    if length <= SHORT or (are_abreast and count >= MANY and length <= LONGEST):
        if rows:
            for row in threads(rows):
                total = start
                for k in range(length):
                    total = combine(total, cast(source[(*row, k)], work))
                    target[(*row, k)] = cast(total, target.dtype)
            return
    if length > 0:
        _scan_in_chunks(source, target, work, combine, start)


def _scan_in_chunks(source: Any, target: Any, work: Any, combine: Any, start: Any) -> None:
    *rows, length = source.shape
    each = 32 // work.itemsize
    tiles = cdiv(cdiv(length, SIZE * each), max(BUSY // max(math.prod(rows), 1), 1))
    size = min(max(tiles, 1), 512) * SIZE * each
    chunks = cdiv(length, size)
    totals = empty((*rows, chunks - 1), work)
    for *row, chunk in threads(totals.shape):
        totals[(*row, chunk)] = fold(
            size,
            lambda k: cast(source[(*row, chunk * size + k)], work),
            combine,
            start,
        )
    tile = shared(work, _padded(SIZE * each), zero=False)
    room = shared(work, SIZE, zero=False)
    for *row, chunk in workgroups((*rows, chunks)):
        thread, carry = local_id(), start
        for earlier in range(thread, chunk, SIZE):
            carry = combine(carry, totals[(*row, earlier)])
        carry = reduce_workgroup(carry, combine)
        spread = [k * SIZE + thread for k in range(each)]
        together = [_padded(thread * each + k) for k in range(each)]
        for first in range(
            chunk * size, min(length - chunk * size, size) + chunk * size, SIZE * each
        ):
            loaded = [source[(*row, min(first + slot, length - 1))] for slot in spread]
            for slot, value in zip(spread, loaded, strict=True):
                tile[_padded(slot)] = cast(value, work)
            shared_barrier()
            running: tuple[Any, ...] = (tile[together[0]],)
            for slot in together[1:]:
                running += (combine(running[-1], tile[slot]),)
            before, total = scan_threads(running[-1], combine, start, room)
            before, carry = combine(carry, before), combine(carry, total)
            for slot, value in zip(together, running, strict=True):
                tile[slot] = combine(before, value)
            shared_barrier()
            for slot in spread:
                if first + slot < length:
                    target[(*row, first + slot)] = cast(tile[_padded(slot)], target.dtype)
            shared_barrier()
