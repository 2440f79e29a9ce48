"""Compares the rounds of an unrolled loop with one of them, the model.

A round matches if it is the model with other literals, other variables of its own, and perhaps
other operands from outside. The front end has dropped each `+ 0`, `* 1` and copy, so a round may
lack those.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Container
from typing import Any

from ... import ir
from ...language import operators as ops
from ...language.datatypes import F32, I32, U32

_NEUTRAL = {ops.ADD: 0, ops.SUBTRACT: 0, ops.MULTIPLY: 1}
MAX_STEPS = 20_000
"""For one round, since a match that fails may try many ways to put those back."""


class Hole(ir.Expr):
    """Where the model has a literal, or a variable from outside its loop."""

    def __init__(self, own: ir.Expr) -> None:
        self.own, self.type, self.args = own, own.type, []


@dataclasses.dataclass
class Match:
    """What one round has in place of the model's holes and variables."""

    local: Container[ir.Var]
    """The variables that only this round has."""
    stable: Container[ir.Var]
    """Those that no round assigns."""
    counts: Counter[ir.Var]
    found: dict[Any, Any] = dataclasses.field(default_factory=dict)
    """For a hole, its value. For the model's own variable, this round's. For a variable that goes
    from round to round, in the first, the value that it has to start with."""
    lacking: dict[ir.Expr, ir.Expr] = dataclasses.field(default_factory=dict)
    """The value of each variable of the model for which this round has no statement."""
    comments: dict[ir.Stmt, ir.Block] = dataclasses.field(default_factory=dict)
    own: Container[ir.Var] = ()
    """The variables that only the model has."""
    unset: set[ir.Var] = dataclasses.field(default_factory=set)
    """In the first round: those that go from round to round, and have had no value yet."""
    steps: int = 0

    def block(self, model: ir.Block, block: ir.Block) -> bool:
        waiting, comments = block[::-1], []
        for statement in model:
            while waiting and isinstance(waiting[-1], ir.Comment):
                comments.append(waiting.pop())
            if waiting and self.attempt(self.statement, statement, waiting[-1]):
                waiting.pop()
                self.comments[statement], comments = comments, []
            elif not self.can_lack(statement):
                return False
        return all(isinstance(each, ir.Comment) for each in waiting)

    def attempt(self, compare: Any, *args: Any) -> bool:
        known = len(self.found)
        if compare(*args):
            return True
        while len(self.found) > known:
            self.found.popitem()
        return False

    def can_lack(self, statement: ir.Stmt) -> bool:
        if not isinstance(statement, ir.Assign) or statement.var not in self.own:
            return False
        if self.counts[statement.var] > 1 or not self.is_steady(statement.args[0]):
            return False
        self.lacking[statement.var] = statement.args[0]
        return True

    def is_steady(self, expr: ir.Expr) -> bool:
        """Whether it only computes, and gives the same anywhere in the round."""
        return all(
            self.counts[x] <= 1
            if isinstance(x, ir.Var)
            else isinstance(x, (Hole, *ir.PLAIN))
            or (isinstance(x, ir.Op) and not x.primitive.collective)
            for x in ir.subexpressions([expr])
        )

    def statement(self, model: Any, other: Any) -> bool:
        if not _alike(model, other, "var"):
            return False
        if isinstance(model, (ir.Loop, ir.For)):
            self.unset.clear()
        if isinstance(model, ir.For) and not self.variable(model.var, other.var):
            return False
        if not all(map(self.expression, model.args, other.args)):
            return False
        if isinstance(model, (ir.Assign, ir.Put)) and not self.variable(model.var, other.var):
            return False
        self.unset.discard(getattr(model, "var", None))
        return all(map(self.block, model.blocks, other.blocks))

    def variable(self, model: ir.Var, other: ir.Expr) -> bool:
        if model not in self.own:
            return model is other
        if model not in self.found and (other not in self.local or (other,) in self.found):
            return False
        self.found[other,] = model
        return self.found.setdefault(model, other) is other

    def expression(self, model: ir.Expr, other: ir.Expr) -> bool:
        self.steps += 1
        if model.type is not other.type or self.steps > MAX_STEPS:
            return False
        if model in self.lacking:
            return self.expression(self.lacking[model], other)
        is_fixed = isinstance(other, ir.Const) or other in self.stable
        if isinstance(model, Hole) or (model in self.unset and is_fixed):
            return is_fixed and is_same(self.found.setdefault(model, other), other)
        if isinstance(model, ir.Var):
            return self.variable(model, other)
        if _alike(model, other) and self.attempt(self.operands, model.args, other.args):
            return True
        return isinstance(model, ir.Op) and self.without_neutral(model, other)

    def operands(self, model: list[ir.Expr], others: list[ir.Expr]) -> bool:
        return all(map(self.expression, model, others))

    def without_neutral(self, model: ir.Op, other: ir.Expr) -> bool:
        primitive, type = model.primitive, model.type
        is_exact = type in (I32, U32) or (type is F32 and primitive is ops.MULTIPLY)
        if primitive not in _NEUTRAL or not is_exact:
            return False
        neutral = ir.Const(float(1) if type is F32 else _NEUTRAL[primitive], type)
        ways = [[other, neutral], [neutral, other]][: 1 if primitive is ops.SUBTRACT else 2]
        if primitive is ops.MULTIPLY and type is not F32 and ir.is_zero(other):
            for factor, rest in (model.args, model.args[::-1]):
                if (
                    _is_literal(factor)
                    and self.is_steady(rest)
                    and self.attempt(self.expression, factor, other)
                ):
                    return True
        ways = [way for way in ways if not _is_outside(model.args[way.index(neutral)])]
        return any(self.attempt(self.operands, model.args, way) for way in ways)


def widen(model: ir.Block, block: ir.Block) -> None:
    """Give the model each `+ 0` and `* 1` that it lacks, where another round has a literal."""
    others = [each for each in block if not isinstance(each, ir.Comment)]
    for statement, other in zip(model, others, strict=True) if len(model) == len(others) else ():
        if _alike(statement, other, "var"):
            statement.args[:] = map(_widened, statement.args, other.args)
            for inner in zip(statement.blocks, other.blocks, strict=True):
                widen(*inner)


def _widened(model: ir.Expr, other: Any) -> ir.Expr:
    if _alike(model, other):
        model.args[:] = map(_widened, model.args, other.args)
    elif (position := _beside_literal(model)) is not None:
        model.args[position] = _widened(model.args[position], other)
    elif (position := _beside_literal(other)) is not None and model.type is other.type:
        if not _is_literal(model):
            args: list[ir.Expr] = [Hole(other.args[1 - position])] * 2
            args[position] = _widened(model, other.args[position])
            return ir.Op(other.primitive, args, other.type)
    return model


def _beside_literal(expr: ir.Expr) -> int | None:
    """Which operand of a sum or a product stands beside a literal."""
    if isinstance(expr, ir.Op) and expr.primitive in _NEUTRAL:
        for position in (1, 0):
            if isinstance(expr.args[position], ir.Const) or _is_literal(expr.args[position]):
                return 1 - position
    return None


def _is_literal(expr: ir.Expr) -> bool:
    return isinstance(expr, Hole) and isinstance(expr.own, ir.Const)


def _is_outside(expr: ir.Expr) -> bool:
    return isinstance(expr, Hole) and isinstance(expr.own, ir.Var)


def is_same(a: ir.Expr, b: ir.Expr) -> bool:
    """Of two literals or variables. It tells 0.0 from -0.0."""
    if isinstance(a, ir.Const) and isinstance(b, ir.Const):
        return repr(a.value) == repr(b.value)
    return a is b


def _alike(a: Any, b: Any, *apart: str) -> bool:
    if type(a) is not type(b) or len(a.args) != len(b.args):
        return False
    ignored = dict.fromkeys((*apart, "trusted", "cells"))
    return ir.details(a) | ignored == ir.details(b) | ignored
