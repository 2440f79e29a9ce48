"""Finds the memories that an entry point only updates by one kind of atomic, with unused results.

No thread can tell in what order those happen, so they may be combined on their way.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from .. import ir
from ..language.datatypes import F32, I32, U32
from ..stdlib.tuning import COMMUTING


def combinable_memories(entry: ir.Entry) -> set[ir.Memory]:
    """Arrays that overlap already share their memory, and unused results are dropped."""
    statements = ir.reached(entry)
    unused = {each.args[0] for each in statements if type(each) is ir.Eval}
    uses: defaultdict[ir.Memory, set[Any]] = defaultdict(set)
    for node in ir.accesses(each.body for each in ir.functions(entry)):
        fits = node in unused and type(node) is ir.Atomic and node.kind in COMMUTING
        fits = fits and node.array.element in (I32, U32, F32) and not node.array.precise
        uses[node.array.memory].add(fits and (node.kind, node.array.element))
    return {
        x for x, kinds in uses.items() if x.space == "storage" and len(kinds) == 1 and all(kinds)
    }
