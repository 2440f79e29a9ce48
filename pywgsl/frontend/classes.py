"""Which of Python's and NumPy's classes a run-time number would have in CPython.

A variable has one type, but its Python may hold an int on one path and a float on another, and `~`
means one thing for Python's bool and another for NumPy's. So the front end notes where values come
from. When it has finished, it makes sure that every answer which it gave holds on every path.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .. import ir
from ..errors import CompileError
from ..language.datatypes import F32, LADDER
from .values import Value, type_of


class Kind(NamedTuple):
    rank: int
    """From 0 for a bool, over the integers of each size and a float, to 4 for a complex."""
    numpy: bool


def rank_of(value: Value) -> int:
    return LADDER.get(getattr(type_of(value), "scalar", F32), 3)


class Classes:
    def __init__(self) -> None:
        self.made: dict[ir.Var, ir.Expr] = {}
        """What gave each variable its value, which tells its classes unless `_notes` does."""
        self._notes: dict[ir.Var, tuple[str, Sequence[Value]]] = {}
        self._answers: list[tuple[Value, Callable[[Kind], bool], CompileError]] = []

    def note(self, value: Value, rule: str, sources: Sequence[Value] = ()) -> Value:
        """`value` is "one of" its sources, has the "widest" of their classes, or is of "its own"
        type and NumPy's if any of them is. Without sources, it is "Python's" or "NumPy's".
        """
        if isinstance(value, ir.Var):
            self._notes[value] = rule, sources
        return value

    def also(self, var: ir.Var, sources: Sequence[Value]) -> None:
        """More values that `var` may be one of."""
        self._notes[var] = "one of", [*self._notes.get(var, ("", ()))[1], *sources]

    def _origin(self, var: ir.Var) -> tuple[str, Sequence[Value]]:
        expr = self.made.get(var)
        if var in self._notes or expr is None:
            return self._notes.get(var, ("Python's", ()))
        if isinstance(expr, (ir.Load, ir.Atomic)):
            return "NumPy's", ()
        return ("one of", [expr]) if isinstance(expr, ir.Var) else ("its own", expr.args)

    def of(self, value: Value) -> set[Kind]:
        """Empty for a helper's parameter, until something is passed to it."""
        kinds: dict[ir.Var, set[Kind]] = {}
        users: defaultdict[ir.Var, list[ir.Var]] = defaultdict(list)

        def known(each: Value) -> set[Kind]:
            if isinstance(each, ir.Var):
                return kinds[each]
            return {Kind(rank_of(each), isinstance(each, np.generic))}

        pending = [value] if isinstance(value, ir.Var) else []
        for var in pending:
            if var not in kinds:
                kinds[var] = set()
                for source in self._origin(var)[1]:
                    if isinstance(source, ir.Var):
                        users[source].append(var)
                        pending.append(source)
        while pending:
            rule, sources = self._origin(var := pending.pop())
            found = _combined(rule, rank_of(var), list(map(known, sources)))
            if found != kinds[var]:
                kinds[var] = found
                pending += users[var]
        return known(value)

    def rely(self, value: Value, holds: Callable[[Kind], bool], error: CompileError) -> None:
        """An answer was given that is only right for the kinds of which `holds` is true."""
        self._answers.append((value, holds, error))

    def verify(self) -> None:
        for value, holds, error in self._answers:
            if not all(map(holds, self.of(value))):
                raise error


def _combined(rule: str, own: int, sources: list[set[Kind]]) -> set[Kind]:
    if rule == "one of":
        return set().union(*sources)
    found = {Kind(min(own, 1) if rule == "widest" else own, rule == "NumPy's")}
    for kinds in sources:
        ranked = kinds if rule == "widest" else {each._replace(rank=own) for each in kinds}
        found = {Kind(max(a.rank, b.rank), a.numpy or b.numpy) for a in found for b in ranked}
    return found
