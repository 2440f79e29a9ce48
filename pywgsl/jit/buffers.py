"""Lets a plan's temporaries share a few buffers, whatever their sizes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import NamedTuple

SLACK = 1.5
"""The buffers may have so many times the bytes that are ever needed at once."""


class Life(NamedTuple):
    """Of a temporary: its bytes, and the first and the last step that it is there for."""

    size: int
    first: int
    last: int


def owners(lives: Mapping[int, Life]) -> dict[int, int] | None:
    """For each temporary, the one whose buffer it uses. None if that would take too much."""
    tenants: dict[int, list[Life]] = {}
    found: dict[int, int] = {}
    for place, life in sorted(lives.items(), key=lambda pair: -pair[1].size):
        free = (
            owner
            for owner, others in reversed(tenants.items())  # the smallest first
            if all(x.last < life.first or life.last < x.first for x in others)
        )
        tenants.setdefault(found.setdefault(place, next(free, place)), []).append(life)
    changes = sorted(
        x for each in lives.values() for x in ((each.first, each.size), (each.last + 1, -each.size))
    )
    needed = max(itertools.accumulate(size for _, size in changes), default=0)
    return found if sum(lives[owner].size for owner in tenants) <= SLACK * needed else None
