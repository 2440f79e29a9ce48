"""The sort: a stable order of rows of u32 keys, by a radix sort of 8 bits a pass.

Each pass counts the digits of each tile, scans the counts, and moves the keys. A tile is put in
order in shared memory first, so that neighbouring threads write neighbouring elements.
"""

from __future__ import annotations

from typing import Any

from ...bulk.creation import empty
from ...jit.kernel import kernel
from ...language.intrinsics import bitcast, count_one_bits
from ...language.library import shared_barrier
from ...language.parallel import (
    atomic_add,
    atomic_xor,
    local_id,
    shared,
    threads,
    unroll,
    workgroups,
)
from ...language.types import Array2D, Array3D, Const, i32, u32
from ...stdlib.numeric import cdiv
from ...stdlib.reductions import add
from .scans import SIZE, scan, scan_threads

DIGITS = 256
TEAM = 32
"""So many threads rank their keys together, each with one bit of a word."""
TEAMS = SIZE // TEAM
MOST = 15
"""Keys a thread: with a word for each digit they fill the 16 KiB that every device has."""
COUNTED = 256
"""In rows up to this long, each key counts those that go before it."""


def digit_of(key: u32, shift: int) -> int:
    return int(key >> u32(shift) & DIGITS - 1)


def count_digits(keys: Any, shift: int, each: int) -> Any:
    rows, length = keys.shape
    counts = empty((rows, DIGITS, cdiv(length, SIZE * each)), i32)
    own = shared(i32, DIGITS)
    for row, tile in workgroups(rows, counts.shape[2]):
        places = [(tile * each + k) * SIZE + local_id() for k in range(each)]
        loaded = [keys[row, min(place, length - 1)] for place in places]
        for place, key in zip(places, loaded, strict=True):
            if place < length:
                atomic_add(own, digit_of(key, shift), 1)
        shared_barrier()
        counts[row, local_id(), tile] = own[local_id()]
    return counts


def move_keys(
    keys: Any, order: Any, shift: int, ends: Array3D[i32], each: int, to_keys: Any, to_order: Any
) -> None:
    """`ends` is where each digit of each tile ends in the result."""
    rows, length = keys.shape
    # First each team's counts and bits for each digit. Later the tile, and each digit's offset.
    room = shared(u32, 2 * TEAMS * DIGITS)
    offsets = len(room) - DIGITS
    for row, tile in workgroups(rows, ends.shape[2]):
        thread, top = local_id(), tile * each * SIZE
        counts, bit = (TEAMS + thread // TEAM) * DIGITS, u32(1) << u32(thread % TEAM)
        places = [top + (thread // TEAM * each + k) * TEAM + thread % TEAM for k in range(each)]
        # Past the end are keys that sort last.
        own = [keys[row, min(x, length - 1)] | (u32(0) - u32(x >= length)) for x in places]
        ranks: tuple[Any, ...] = ()
        for key in own:
            word = counts + digit_of(key, shift)
            atomic_xor(room, word - TEAMS * DIGITS, bit)
            shared_barrier()
            peers, before = room[word - TEAMS * DIGITS], room[word]
            shared_barrier()
            atomic_xor(room, word - TEAMS * DIGITS, bit)
            if peers & bit - 1 == 0:
                room[word] = before + count_one_bits(peers)
            ranks += (before + count_one_bits(peers & bit - 1),)
        shared_barrier()

        # Each thread works out where one digit starts in the tile, for each team.
        sizes = [room[(TEAMS + team) * DIGITS + thread] for team in range(TEAMS)]
        start, _ = scan_threads(sum(sizes), add, u32(0), room)
        for team in unroll(range(TEAMS)):
            room[(TEAMS + team) * DIGITS + thread] = start + sum(sizes[:team])
        shared_barrier()
        slots = [
            int(x + room[counts + digit_of(y, shift)]) for x, y in zip(ranks, own, strict=True)
        ]
        shared_barrier()
        end = min(int(start + sum(sizes)), length - top)
        room[offsets + thread] = bitcast(ends[row, thread, tile] - end, u32)
        for slot, key in zip(slots, own, strict=True):
            room[slot] = key
        shared_barrier()

        spread = [k * SIZE + thread for k in range(each)]
        ordered = [room[slot] for slot in spread]
        targets = [
            slot + bitcast(room[offsets + digit_of(key, shift)], i32)
            for slot, key in zip(spread, ordered, strict=True)
        ]
        carried = [order[row, min(x, length - 1)] if shift > 0 else x for x in places]
        shared_barrier()
        for slot, index in zip(slots, carried, strict=True):
            room[slot] = u32(index)
        shared_barrier()
        for slot, key, target in zip(spread, ordered, targets, strict=True):
            if slot < length - top:
                to_order[row, target] = int(room[slot])
                if len(to_keys) > 0:
                    to_keys[row, target] = key


@kernel
def radix_sort(keys: Array2D[u32], out: Array2D[i32], passes: int, each: Const[int]) -> None:
    """`keys` is overwritten."""
    rows = len(keys)
    spare_keys, spare = empty(keys.shape, u32), empty(keys.shape, i32)
    order, to_order = (out, spare) if passes % 2 == 0 else (spare, out)
    for number in range(passes):
        counts = count_digits(keys, 8 * number, each)
        ends = empty(counts.shape, i32)
        flat = rows, DIGITS * counts.shape[2]
        scan(counts.reshape(flat), ends.reshape(flat), u32, add, u32(0))
        to_keys = spare_keys[: rows * (number < passes - 1)]
        move_keys(keys, order, 8 * number, ends, each, to_keys, to_order)
        keys, spare_keys, order, to_order = spare_keys, keys, to_order, order


def sorted_order(keys: Any, passes: int) -> Any:
    """For contiguous keys, of which only so many low bytes differ. They are overwritten."""
    out, length = empty(keys.shape, i32), keys.shape[1]
    if length <= COUNTED:
        for row, k in threads(keys.shape):
            key, rank = keys[row, k], 0
            for other in range(length):
                rank += (keys[row, other] < key) | ((keys[row, other] == key) & (other < k))
            out[row, rank] = k
    else:
        radix_sort(keys, out, passes, MOST if length > 4 * SIZE else 4)
    return out
