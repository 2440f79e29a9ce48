"""The integers that all threads of a launch share, as polynomials in variables of the host."""

from __future__ import annotations

import functools
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from ... import ir
from ...analysis import polynomials as poly
from ...analysis.polynomials import Polynomial
from ...language import operators as ops
from ...language.datatypes import I32
from ...language.intrinsics import MAX, MIN
from ...language.primitive import Primitive
from ..code import Compile, op

ONE = poly.number(1)

_UNNAMED = "count"


class Range(NamedTuple):
    start: Polynomial
    stop: Polynomial

    @property
    def length(self) -> Polynomial:
        """It may be negative."""
        return poly.add(self.stop, self.start, -1)

    @property
    def is_short(self) -> bool:
        return (length := poly.constant(self.length)) is not None and length <= 16


class Bounds:
    def __init__(self, launch: ir.Launch, on_device: Container[ir.Expr], compile: Compile) -> None:
        self._compile, self._on_device = compile, on_device
        self._atoms: dict[Any, ir.Var] = {}
        self._statements: ir.Block = []
        self._variables = list(launch.args)
        """In an order that is the same in every process."""
        self.known: dict[ir.Expr, Polynomial | None] = {
            param: self.of_host(value)
            for param, value in zip(launch.entry.params, launch.args[1:], strict=False)
        }
        """For the entry point's variables. Those that count stand for themselves."""
        self.counting: dict[ir.Expr, Range] = {}

    def of_host(self, value: Any) -> Polynomial | None:
        if value.type is not I32 or value.args or value in self._on_device:
            return None
        return poly.number(value.value) if type(value) is ir.Const else poly.atom(value)

    def count(self, var: ir.Var, start: Polynomial, stop: Polynomial) -> None:
        self.known[var], self.counting[var] = poly.atom(var), Range(start, stop)

    def is_shared(self, *values: Polynomial | None) -> bool:
        terms = (term for each in values for term in each or ())
        return None not in values and not any(x in self.counting for t in terms for x, _ in t)

    def value(self, expr: Any) -> Polynomial | None:
        if type(expr) is not ir.Op or expr.type is not I32:
            return self.of_host(expr) if type(expr) is ir.Const else self.known.get(expr)
        args: list[Any] = list(map(self.value, expr.args))
        if None in args or max(map(len, args), default=0) > 8:
            return None
        if expr.primitive in (ops.ADD, ops.SUBTRACT, ops.NEGATE):
            left, right = [poly.number(0), *args][-2:]
            return poly.add(left, right, 1 if expr.primitive is ops.ADD else -1)
        if expr.primitive is ops.MULTIPLY:
            return poly.product(*args)
        if expr.primitive is ops.RANGE_ITEM:
            return poly.add(args[0], poly.product(*args[1:]))
        divides = expr.primitive is ops.FLOOR_DIV and (poly.constant(args[1]) or 0) > 0
        if (divides or expr.primitive in (MIN, MAX)) and self.is_shared(*args):
            return self.apply(expr.primitive, *args)
        return None

    def apply(self, how: Any, *args: Polynomial) -> Polynomial:
        """A primitive or a library function, on the host."""
        if how in (MIN, MAX) and (gap := poly.constant(poly.add(args[0], args[1], -1))) is not None:
            return args[(gap < 0) == (how is MAX)]
        if (key := (how, *map(poly.frozen, args))) not in self._atoms:
            given = list(map(self.on_host, args))
            if isinstance(how, Primitive):
                value = op(how, *given)
            else:
                value = ir.Call(self._compile(how, *[I32] * len(args)), given)
            self._atoms[key] = self._bound(value)
        return poly.atom(self._atoms[key])

    def extreme(self, which: Any, values: Iterable[Polynomial]) -> Polynomial:
        return functools.reduce(functools.partial(self.apply, which), values)

    def on_host(self, value: Polynomial) -> ir.Expr:
        """A variable or a literal."""
        total = None
        for term, coefficient in value.items():
            factors = [ir.integer(coefficient)] * (coefficient != 1 or not term)
            factors += [x for x, power in sorted(term, key=self._age) for _ in range(power)]
            part = functools.reduce(lambda a, b: self._bound(op(ops.MULTIPLY, a, b)), factors)
            total = part if total is None else self._bound(op(ops.ADD, total, part))
        return total or ir.integer(0)

    def suggest(self, var: Any, name: str) -> None:
        """A variable that was made here is named for its first use, and its uniforms after it."""
        if var.name == _UNNAMED and not var.named:
            var.name = name

    def _bound(self, value: ir.Expr) -> Any:
        self._statements.append(ir.Assign(var := ir.Var(_UNNAMED, I32), value))
        self._variables.append(var)
        return var

    def _age(self, factor: tuple[Any, int]) -> int:
        return self._variables.index(factor[0])

    def take_statements(self) -> ir.Block:
        """What the host has to do before it can use the variables made so far."""
        taken, self._statements = self._statements, []
        return taken
