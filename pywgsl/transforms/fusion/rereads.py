"""Finds the rows that several loops of a team read, as the three of a softmax do.

A large array of long rows leaves the caches before it is read again, so `teams` keeps them in
registers if they fit.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ... import ir
from ..code import assigned_in, weight

MOST_ROWS, HEAVIEST = 2, 150
"""Each loop is written out for all its rounds, so together they may only have so much `weight`."""


class Read(NamedTuple):
    loop: ir.For
    load: ir.Assign
    position: ir.Position


def reread_rows(loops: Sequence[ir.For]) -> list[list[Read]]:
    """The reads of each. They are the same elements if their arrays turn out to be one."""
    if sum(weight(each.blocks[0]) for each in loops) > HEAVIEST:
        return []
    found: defaultdict[Any, list[Read]] = defaultdict(list)
    for loop in loops:
        inside, made = assigned_in(loop.blocks[0]), dict[Any, Any]()
        for statement in (each for each in loop.blocks[0] if type(each) is ir.Assign):
            value = made[statement.var] = statement.args[0]
            at = made.get(value.args[0]) if type(value) is ir.Load and not value.part else None
            if type(at) is ir.Position and loop.var in at.args and inside.isdisjoint(at.args):
                indices = (None if x is loop.var else getattr(x, "value", x) for x in at.args)
                array = at.array
                if array.memory.space == "storage" and not array.element.inner:
                    found[array.name, array.element, *indices].append(Read(loop, statement, at))
    return [reads for reads in found.values() if len({x.loop for x in reads}) > 1][:MOST_ROWS]
