"""The statements that one sum of a launch needs, and whether they may run at another time."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable
from typing import Any

from ... import ir
from ...analysis.effects import Effects
from ...language import operators as ops
from ...language.datatypes import F32
from ..code import JUMPS, LOOPS, with_callees

HEAVIEST = 80
"""The most `weight` to repeat in place of one atomic."""


class Unfit(Exception):
    """The sum has to stay where it is."""


class Slices:
    def __init__(self, launch: ir.Launch, memory_of: Callable[[Any], Hashable]) -> None:
        body = launch.entry.body
        self.counts, self._nodes = ir.assignments(body), with_callees(body)
        self._effects = Effects()
        self._memories = dict(zip(launch.entry.arrays, map(memory_of, launch.arrays), strict=True))
        self.places = {statement: k for k, statement in enumerate(ir.statements(body))}
        assignments = (x for x in self.places if type(x) is ir.Assign and self.counts[x.var] == 1)
        self.made: dict[ir.Expr, Any] = {each.var: each.args[0] for each in assignments}
        """The value of each variable that is assigned once."""
        self.has_jumps = any(isinstance(each, JUMPS) for each in self.places)
        self.has_jumps |= ir.Raise in map(type, self._nodes)
        self._changes: dict[Hashable, int] = {}
        """For each memory, the first place that may come after a write to it."""
        for statement, place in self.places.items():
            for node in () if type(statement) is ir.If else with_callees([statement]):
                if type(node) in (ir.Store, ir.Update, ir.Atomic):
                    self._changes.setdefault(self._memory(node.array), place)

    def _memory(self, array: ir.Array) -> Hashable:
        return self._memories.get(array, array.memory)

    def only_collects(self, array: ir.Array) -> bool:
        """Whether it is a gradient, and nothing in the launch can tell when its sums arrive."""
        if not array.collects or array.precise or array not in self._memories:
            return False
        if getattr(array.element, "scalar", None) is not F32 or len(array.element.shape) > 1:
            return False
        accesses = (x for x in self._nodes if getattr(x, "array", None))
        own = [x for x in accesses if self._memory(x.array) == self._memory(array)]
        unused = {x.args[0] for x in self._nodes if type(x) is ir.Eval}
        sums: set[Any] = {x for x in own if getattr(x, "kind", "") == "add" and x in unused}
        for update in (x for x in own if type(x) is ir.Update and x.primitive is ops.ADD):
            sums |= {update, *map(self.made.get, update.plain)}
        return all(type(x) in (ir.Position, ir.Inside) or x in sums for x in own)

    def needed(
        self, block: ir.Block, wanted: set[ir.Expr], given: Container[ir.Expr], early: bool
    ) -> ir.Block:
        """The statements for the `wanted` variables, to which it adds those that they read.

        They are to run before the launch if `early`, and else at any time in it.
        """
        kept: ir.Block = []
        for statement in reversed(block):
            if not any(x in wanted and x not in given for x in ir.assignments([statement])):
                continue
            if type(statement) is ir.If:
                then, orelse = (self.needed(x, wanted, given, early) for x in statement.blocks)
                test = statement.args[0]
                kept.append(ir.If(test, then, orelse, statement.expression).at(statement.span))
            elif self._can_move(statement, self.places[statement] if early else len(self.places)):
                kept.append(statement)
            else:
                raise Unfit
            wanted.update(ir.variables(statement.args))
        return kept[::-1]

    def _can_move(self, statement: ir.Stmt, place: int) -> bool:
        """Whether it only computes, from memory that does not change up to `place`."""
        nodes = with_callees([statement])
        if any(isinstance(x, (*LOOPS, ir.Update)) for x in nodes):
            return False
        loaded = (x.array for x in nodes if type(x) is ir.Load and x.array.memory.space != "table")
        return not self._effects.statement_acts(statement) and all(
            x in self._memories and place < self._changes.get(self._memory(x), place + 1)
            for x in loaded
        )

    def refuse_carried(self, loop: ir.Stmt, wanted: set[ir.Expr]) -> None:
        """A variable that is assigned in the loop and outside it may go from round to round."""
        inside: dict[Any, int] = ir.assignments([loop])
        if any(0 < count < self.counts[var] for var, count in inside.items() if var in wanted):
            raise Unfit
