"""How the rounds of a `fold` are shared out: to a *team* of threads in a workgroup for each row.

A few long rows are also *split* among several teams each. These leave partial results, which a
second launch of the same shader folds. The order depends only on shapes and strides, so a result
has the same bits every time.
"""

from __future__ import annotations

from typing import Any

from ..language.intrinsics import count_trailing_zeros
from ..language.library import shared_barrier
from ..language.parallel import local_id, shared
from .numeric import cdiv
from .reductions import BUSY

SIZE = 256
ROUNDS = 8
"""A thread should have so many terms, to be worth its share of the team's work."""
UNSPLIT, LONGEST = 64, 512
"""With up to the first number of terms a thread, one launch is quicker than two. The second bounds
the rounding error."""
ABREAST = 32
"""Where rows are neighbours in memory, a workgroup takes at least so many."""
KEPT, CACHED = 32, 2**20
"""A thread can keep so many terms in registers. That pays if there are so many terms in all."""


def power_above(n: int, most: int) -> int:
    power = 1
    while power < min(n, most):
        power *= 2
    return power


def rows_abreast(length: int, stride: int, along: int) -> int:
    """How many rows of an array lie closer to each other than the terms of one do."""
    return length if 0 < abs(stride) < abs(along) else 1


def team_for(rows: int, terms: int, abreast: int) -> int:
    team = power_above(cdiv(terms, ROUNDS), SIZE // power_above(abreast, ABREAST))
    if abreast >= ABREAST:  # then one thread a row is as good, if there are enough
        team = min(team, power_above(max(BUSY * SIZE // max(rows, 1), terms // UNSPLIT), SIZE))
    return team


def may_keep(rows: int, terms: int, abreast: int) -> bool:
    return abreast == 1 and ROUNDS * KEPT < terms <= SIZE * KEPT and rows >= CACHED // terms


def keeping_team(terms: int) -> int:
    return power_above(cdiv(terms, KEPT), SIZE)


def splits_for(rows: int, terms: int, team: int) -> int:
    rounds, groups = cdiv(terms, team), max(cdiv(rows, SIZE // team), 1)
    wanted = min(BUSY // groups, rounds // (2 * ROUNDS)) if rounds > UNSPLIT else 1
    return max(wanted, cdiv(rounds, LONGEST), 1)


def gap_for(team: int, abreast: int) -> int:
    """How far apart the threads of a team are."""
    return SIZE // team if abreast > 1 else 1


def groups_for(rows: int, team: int, parts: int) -> int:
    return cdiv(rows, SIZE // team) * parts


def team_total(value: Any, team: int, gap: int, lane: int, combine: Any) -> Any:
    partial = shared(type(value), SIZE, zero=False)
    if team > 1:
        thread = local_id()
        partial[thread] = value
        levels = count_trailing_zeros(team)
        for level in range(levels):
            half = team >> (level + 1)
            shared_barrier()
            if lane < half:
                partial[thread] = combine(partial[thread], partial[thread + half * gap])
        shared_barrier()
        value = partial[max(thread - lane * gap, 0)]
        shared_barrier()
    return value
