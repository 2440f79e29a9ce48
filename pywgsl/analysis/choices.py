"""Finds the few values among which host code chooses a `Const`."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from .. import ir
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import BOOL, I32, Type
from ..language.primitive import host_value
from .ranges import find_ranges

MAX_CHOICES = 64
Values = list[Any] | None
"""None if there are too many."""


def definitions(function: ir.Function) -> dict[ir.Expr, list[ir.Stmt]]:
    """The statements that give each variable a value."""
    found: defaultdict[ir.Expr, list[ir.Stmt]] = defaultdict(list)
    for statement in ir.statements(function.body):
        if isinstance(statement, (ir.Assign, ir.For, ir.Alloc)):
            found[statement.var].append(statement)
    return dict(found)


def _union(parts: Iterable[Values]) -> Values:
    values: dict[str, Any] = {}  # by text, so that 0.0 and -0.0 differ, and vectors do not
    for part in parts:
        if part is None:
            return None
        values |= {repr(each): each for each in part}
    return list(values.values()) if len(values) <= MAX_CHOICES else None


def choices_of(host: ir.Function, variant: ir.Variant) -> list[tuple[Any, ...]] | None:
    """Every list of constants that the call may have, and perhaps some that it never has."""
    constants, finder = variant.args[: variant.constants], _Finder(host, find_ranges(host), {})
    firsts = [next(k for k, x in enumerate(constants) if ir.same(x, each)) for each in constants]
    options = {k: finder.operand(variant, k) for k in dict.fromkeys(firsts)}
    known = [each for each in options.values() if each is not None]
    if len(known) < len(options) or math.prod(map(len, known)) > MAX_CHOICES:
        return None
    rows = (dict(zip(options, row, strict=True)) for row in itertools.product(*known))
    return [tuple(row[k] for k in firsts) for row in rows]


class _Finder:
    def __init__(self, function: ir.Function, facts: Any, given: Mapping[Any, Values]) -> None:
        self.facts, self.definitions = facts, definitions(function)
        self.known: dict[Any, Values] = {(var, None): values for var, values in given.items()}

    def operand(self, node: Any, position: int) -> Values:
        """Its own values, within the bounds that the tests around the node give it."""
        values = self.values(expr := node.args[position])
        if expr.type is not I32 or node not in self.facts:
            return values
        low, high = self.facts[node][position]
        if values is None:
            return list(range(low, high + 1)) if high - low < MAX_CHOICES else None
        return [x for x in values if low <= x <= high or abs(x) >= 2**31]

    def values(self, expr: ir.Expr, field: int | None = None) -> Values:
        if (key := (expr, field)) not in self.known:
            self.known[key] = None  # for what depends on itself
            self.known[key] = self._values(expr, field)
        found = self.known[key]
        return [False, True] if found is None and expr.type is BOOL else found

    def _values(self, expr: ir.Expr, field: int | None) -> Values:
        if isinstance(expr, ir.Var):
            sources = self.definitions.get(expr)
            return _union(self._assigned(each, field) for each in sources) if sources else None
        if isinstance(expr, ir.Call) and not (function := expr.function).python:
            given = {var: self.values(x) for var, x in zip(function.params, expr.args, strict=True)}
            inner = _Finder(function, self.facts, given)
            returns = (x for x in ir.statements(function.body) if isinstance(x, ir.Return))
            return _union(inner.values(each.args[0], field) for each in returns)
        if field is not None:
            return self.values(expr.args[field]) if isinstance(expr, ir.Construct) else None
        if isinstance(expr, ir.Const):
            return [expr.value]
        if isinstance(expr, ir.Member) and not expr.args[0].type.scalar:
            return self.values(expr.args[0], expr.positions[0])
        if isinstance(expr, ir.Pick):
            return _union(map(self.values, expr.args[1:]))
        if isinstance(expr, ir.Convert):
            return self._computed(lambda x: x, [self.values(expr.args[0])], expr.type)
        return self._of_operation(expr) if isinstance(expr, ir.Op) else None

    def _assigned(self, statement: ir.Stmt, field: int | None) -> Values:
        if not isinstance(statement, ir.For):
            return self.values(statement.args[0], field)
        start, stop, step = (self.operand(statement, k) for k in range(3))
        if start is None or stop is None or step is None or 0 in step:
            return None
        ranges = itertools.starmap(range, itertools.product(start, stop, step))
        return _union(list(each[: MAX_CHOICES + 1]) for each in ranges)

    def _of_operation(self, expr: ir.Op) -> Values:
        primitive, args = expr.primitive, [self.operand(expr, k) for k in range(len(expr.args))]
        if primitive is intrinsics.SELECT:
            return _union(args[:2])
        if primitive.name == "gcd" and args.count(None) == 1:
            wholes = [abs(x) for x in args[0] or args[1] or ()]
            if all(0 < x <= 4096 for x in wholes):
                return _union([k for k in range(1, x + 1) if not x % k] for x in wholes)
        if primitive is ops.FLOOR_MOD and args[0] is None and args[1] and min(args[1]) > 0:
            return _union([list(range(min(max(args[1]), MAX_CHOICES + 1)))])
        if None in args and expr.type is I32 and primitive.name in ("min", "max", "clamp"):
            lows, highs = zip(*self.facts.get(expr, [(0, MAX_CHOICES)]), strict=True)
            low, high = (primitive.evaluate(ends, I32) for ends in (lows, highs))
            return list(range(low, high + 1)) if high - low < MAX_CHOICES else None
        return self._computed(lambda *x: primitive.evaluate(x, expr.type), args, expr.type)

    @staticmethod
    def _computed(function: Any, args: list[Values], result: Type) -> Values:
        known = [each for each in args if each is not None]
        if len(known) < len(args) or math.prod(map(len, known)) > MAX_CHOICES**2:
            return None
        found = []
        for row in itertools.product(*known):
            with contextlib.suppress(ArithmeticError, ValueError):  # as host code would raise
                found.append(host_value(function(*row), result))
        return _union([found])
