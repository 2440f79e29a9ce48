"""Works out what differs between the rounds of a loop from its counter, or from two counters."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import ir
from ...ir.source import Round
from ...language import operators as ops
from ...language.datatypes import I32, I32_MAX, U32
from .matching import Hole, is_same

Column = list[Any]
"""The operand that each round has in one place, or None where any will do."""


class Count(NamedTuple):
    var: ir.Var
    values: range


class Plan(NamedTuple):
    counters: list[Count]
    """Of nested loops, the outermost first."""
    formulas: dict[ir.Expr, ir.Expr]
    """What to put for each hole."""
    tables: list[tuple[ir.Var, ir.Expr]]
    """What a round starts by looking up, since it is no sum of multiples of the counters."""


def best_plan(rounds: Sequence[Round], columns: dict[Hole, Column], used: set[str]) -> Plan:
    best = None
    for counters in _ways_to_count(rounds, used):
        plan = _plan(counters, rounds, columns)
        if not best or len(plan.tables) < len(best.tables):
            best = plan
        if not best.tables:
            break
    assert best
    return best


def _targets(rounds: Sequence[Round]) -> list[str]:
    names = ast.walk(rounds[0].loop.node.target)
    return [each.id.strip("_") for each in names if isinstance(each, ast.Name)] or [""]


def _ways_to_count(rounds: Sequence[Round], used: set[str]) -> Iterator[list[Count]]:
    """The author's own numbers if they go up or down by one, and else a row or a grid of rounds."""
    length, targets = len(rounds), _targets(rounds)
    free = [*(name for name in "kjmn" if name not in used), "turn", "inner_turn"]
    name, values = free[0], range(length)
    items: list[Any] = [each.item for each in rounds]
    if None not in items and abs(items[0]) < I32_MAX // 2:
        if (steps := {b - a for a, b in itertools.pairwise(items)}) in ({1}, {-1}):
            name, step = targets[0] or name, steps.pop()
            values = range(items[0], items[-1] + step, step)
    yield [Count(ir.Var(name, I32, True), values)]
    for width in (each for each in range(2, length) if length % each == 0):
        sizes = zip(free, (length // width, width), strict=False)
        yield [Count(ir.Var(x, I32, True), range(size)) for x, size in sizes]


def _plan(counters: list[Count], rounds: Sequence[Round], columns: dict[Hole, Column]) -> Plan:
    points = np.array([(1, *each) for each in itertools.product(*(x.values for x in counters))])
    plan, listed = Plan(counters, {}, []), list[tuple[Column, ir.Var]]()
    for hole, column in columns.items():
        formula = hole.own if all(is_same(x, hole.own) for x in column if x) else None
        formula = formula or _linear(hole.type, column, counters, points)
        column = [each or hole.own for each in column]
        for other, var in () if formula else listed:
            if var.type is hole.type and all(map(is_same, other, column)):
                formula = var
        if not formula:
            formula = ir.Var(_table_name(column, rounds), hole.type, True)
            listed.append((column, formula))
            plan.tables.append((formula, _looked_up(column, counters, points)))
        plan.formulas[hole] = formula
    return plan


def _linear(type: Any, column: Column, counters: list[Count], points: Any) -> ir.Expr | None:
    if type not in (I32, U32) or not all(isinstance(x, ir.Const) for x in column if x):
        return None
    known, values = points[[bool(x) for x in column]], np.array([x.value for x in column if x])
    factors = np.rint(np.linalg.lstsq(known, values.astype(float))[0]).astype(np.int64)
    if (known @ factors != values).any() or (abs(points) @ abs(factors)).max() >= I32_MAX:
        return None
    start, *steps = factors.tolist()
    terms: list[Any] = [
        (step, each.var) for step, each in zip(steps, counters, strict=True) if step
    ]
    terms += [(start, None)] * bool(start or not terms)
    total: ir.Expr | None = None
    for factor, var in sorted(terms, key=lambda term: term[0] < 0):
        term: ir.Expr = ir.integer(abs(factor) if total else factor)
        if var:
            is_one = factor == 1 or (total and factor == -1)
            term = var if is_one else ir.Op(ops.MULTIPLY, [var, term], I32)
        total = (
            ir.Op(ops.ADD if factor > 0 else ops.SUBTRACT, [total, term], I32) if total else term
        )
    assert total
    return total if type is I32 else ir.unsigned(total)


def _looked_up(column: Column, counters: list[Count], points: Any) -> ir.Expr:
    def formula(numbers: Any) -> Any:
        return _linear(I32, list(map(ir.integer, numbers)), counters, points)

    if all(isinstance(x, ir.Const) and x.type is I32 and x.value > 0 for x in column):
        powers = [int(x.value).bit_length() - 1 for x in column]
        if [2**x for x in powers] == [x.value for x in column] and (power := formula(powers)):
            return ir.Op(ops.SHIFT_LEFT, [ir.integer(1), ir.unsigned(power)], I32)
    return ir.Pick(formula(range(len(column))), column)


def _table_name(column: Column, rounds: Sequence[Round]) -> str:
    target = _targets(rounds)[-1]
    if [getattr(each, "value", each) for each in column] == [each.item for each in rounds]:
        return target or "item"
    if rounds[0].item is None and target:
        return target
    names = {each.name.split(".")[0] for each in column if isinstance(each, ir.Var)}
    return names.pop() if len(names) == 1 else "step" if column[0].type is I32 else "item"
