"""The launches of one block, and how far one of them may move down."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ... import ir
from ...analysis.access import entry_access
from ...analysis.flow import is_array
from .loops import Nest
from .shapes import PLAIN_VIEWS, Shapes


def only_describes(statement: ir.Stmt) -> bool:
    """Whether it takes a view or a length, and so touches no element."""
    value = statement.args[0] if type(statement) is ir.Assign else None
    return type(value) is ir.Extent or getattr(value, "method", "") in PLAIN_VIEWS


class Order:
    def __init__(self, block: ir.Block, shapes: Shapes) -> None:
        self.block, self.shapes = block, shapes
        self.places = {statement: k for k, statement in enumerate(block)}
        self.nests = {x: Nest(x, shapes) for x in block if isinstance(x, ir.Launch)}
        self.gone: set[ir.Stmt] = set()
        self._written: dict[ir.Stmt, list[Any]] = {}

    def remove(self, nest: Nest) -> None:
        self.gone.add(self.nests.pop(nest.launch).launch)

    def between(self, first: Nest, second: Nest) -> list[ir.Stmt]:
        inside = self.block[self.places[first.launch] + 1 : self.places[second.launch]]
        return [each for each in inside if each not in self.gone]

    def may_read_later(self, first: Nest, second: Nest, arrays: Iterable[Any]) -> bool:
        """Whether these arrays and the first's numbers are still the same at the second."""
        between = self.between(first, second)
        written = (x for each in between for x in self.written_by(each))
        return not self.shapes.overlap(arrays, written) and (
            ir.assignments(between).keys().isdisjoint(first.given.values())
        )

    def written_by(self, outer: ir.Stmt) -> list[Any]:
        if outer in self.nests:
            return self.nests[outer].written
        if outer not in self._written:
            found = self._written[outer] = []
            for statement in ir.statements([outer]):
                value: Any = next(iter(statement.args), None)
                arrays = []
                if isinstance(statement, ir.Launch):
                    written = entry_access(statement.entry).written
                    pairs = zip(statement.entry.arrays, statement.arrays, strict=True)
                    arrays = [handle for array, handle in pairs if array in written]
                elif isinstance(statement, ir.Write):
                    arrays = [value]
                elif isinstance(value, ir.Variant):
                    arrays = list(filter(is_array, value.args))
                    arrays += self.shapes.outside  # it may reach arrays that are not passed
                elif isinstance(value, ir.View) and value.writes:
                    arrays = value.args[:1]
                found += arrays
        return self._written[outer]

    def touched_by(self, outer: ir.Stmt) -> list[Any]:
        if nest := self.nests.get(outer):  # type: ignore[call-overload]
            return [nest.given[each] for each in nest.arrays]
        acting = (each for each in ir.statements([outer]) if not only_describes(each))
        return [x for each in acting for x in ir.variables(each.args) if is_array(x)]

    def finish(self, host: ir.Function) -> None:
        for nest in self.nests.values():
            nest.finish(host)
            for statement in nest.before:
                statement.span = nest.launch.span
        self.block[:] = [
            new
            for each in self.block
            if each not in self.gone
            for new in (*getattr(self.nests.get(each), "before", ()), each)  # type: ignore[call-overload]
        ]
