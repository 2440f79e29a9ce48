"""Moves statements that only compute or load to before the loop or branch that holds them.

They may then run where they did not. That is harmless: WGSL defines every operation, and a load
from outside a storage array. A call with a loop stays, since it might not end.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container
from typing import Any

from ... import ir
from ...analysis.effects import Effects
from ...language import operators as ops
from ..code import LOOPS, assigned_in, is_stored, with_callees, written_by

_SELDOM = ops.EQUAL, ops.NOT_EQUAL


def hoist_invariants(function: ir.Function, changing: Container[ir.Memory]) -> None:
    """Other threads' atomics are `changing` some memories, for which a loop may be waiting."""
    counts, effects = ir.assignments(function.body), Effects()

    def before(loop: ir.Stmt) -> ir.Block:
        if not isinstance(loop, LOOPS):
            return []
        written = written_by(with_callees([loop]))
        return _movable(loop, counts, effects, lambda x: x in written or x in changing)

    _hoist(function.body, before)


def hoist_guarded_loads(function: ir.Function) -> None:
    """For a branch that tests the bounds of indices, which nearly all threads pass."""
    counts, effects = ir.assignments(function.body), Effects()
    data: set[ir.Expr] = set()
    """The variables that tell of more than bounds."""

    def is_data(exprs: list[ir.Expr]) -> bool:
        return any(
            x in data or effects.reads(x) or getattr(x, "primitive", None) in _SELDOM
            for x in ir.subexpressions(exprs)
        )

    def survey(block: ir.Block, guarded: bool) -> None:
        for statement in block:
            tells = guarded or is_data(statement.args)
            if isinstance(statement, ir.Assign) and tells:
                data.add(statement.var)
            for inner in statement.blocks:
                survey(inner, tells and not isinstance(statement, LOOPS))

    def before(branch: ir.Stmt) -> ir.Block:
        if not isinstance(branch, ir.If) or is_data(branch.args):
            return []
        written = written_by(with_callees([branch]))
        direct = {each for arm in branch.blocks for each in arm}
        found = _movable(branch, counts, effects, written.__contains__, direct)
        needed: set[ir.Expr] = set()
        for statement in reversed(found):
            if statement.var in needed or is_stored(statement.args[0]):
                needed.update((statement.var, *ir.variables(statement.args)))
        return [each for each in found if each.var in needed]

    survey(function.body, False)
    _hoist(function.body, before)


def _hoist(block: ir.Block, before: Callable[[ir.Stmt], ir.Block]) -> None:
    done: ir.Block = []
    for statement in block:
        for inner in statement.blocks:
            _hoist(inner, before)
        if moved := before(statement):
            for inner in statement.blocks:
                ir.remove(inner, set(moved).__contains__)
        done += *moved, statement
    block[:] = done


def _movable(
    outer: ir.Stmt,
    counts: Counter[ir.Var],
    effects: Effects,
    is_written: Callable[[ir.Memory], bool],
    among: Container[ir.Stmt] | None = None,
) -> list[Any]:
    inside, found = assigned_in([outer]), []
    for statement in ir.statements([outer]):
        if type(statement) is not ir.Assign or counts[statement.var] > 1:
            continue
        if (among is not None and statement not in among) or effects.acts(statement.args[0]):
            continue
        if not inside.isdisjoint(ir.subexpressions(statement.args)):
            continue
        nodes = with_callees([statement])
        if any(isinstance(x, LOOPS) or (type(x) is ir.Call and x.function.wgsl) for x in nodes):
            continue
        if all(
            is_stored(x) and not is_written(x.array.memory) for x in nodes if type(x) is ir.Load
        ):
            inside.remove(statement.var)
            found.append(statement)
    return found
