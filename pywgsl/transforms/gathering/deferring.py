"""Spares a `workgroups` loop the atomics with which it adds to the gradient of its own row.

The gradient of a norm goes through a row, waits for the workgroup, and goes through it again. Both
sums can be left to the later loop.
"""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from typing import Any, NamedTuple

from ... import ir
from ...analysis.effects import Effects
from ...language import operators as ops
from ..code import assigned_in, shared_by_copies, weight
from .slices import HEAVIEST, Slices, Unfit


class _Sum(NamedTuple):
    loop: ir.For
    statement: ir.Stmt


def defer_sums(entry: ir.Entry, slices: Slices) -> None:
    for block in ir.blocks(entry.body):
        last: dict[Hashable, _Sum] = {}
        for loop in (each for each in reversed(block) if type(each) is ir.For):
            for statement in [each for each in loop.blocks[0] if _is_sum(each, slices)]:
                atomic: Any = statement.args[0]
                place = (_key(x, loop, slices) for x in (atomic.args[0], *loop.args))
                later = last.setdefault((atomic.array, *place), own := _Sum(loop, statement))
                if later.loop is not loop:
                    with contextlib.suppress(Unfit):
                        _defer(own, later, block, slices)


def store_single_sum(entry: ir.Entry, zeros: ir.Array, slices: Slices) -> None:
    """Where each thread adds just once to its own columns of the workgroup's row, it can store."""
    accesses = ir.accesses(each.body for each in ir.functions(entry))
    if sum(type(x) is ir.Atomic and x.array is zeros for x in accesses) != 1:
        return
    for loop in (each for each in entry.body if type(each) is ir.For):
        (start, _, step), body = loop.args, loop.blocks[0]
        is_shared_out = getattr(start, "builtin", "") == "local_invocation_index"
        is_shared_out &= getattr(step, "value", 0) == entry.size
        for k, statement in enumerate(body if is_shared_out else ()):
            if _is_sum(statement, slices) and (atomic := statement.args[0]).array is zeros:  # type: ignore[attr-defined]
                position = slices.made.get(atomic.args[0])
                checks = map(slices.made.get, position.args[1:] if position else ())
                indices = {each.args[0] for each in checks if type(each) is ir.Index}
                if type(position) is ir.Position and {entry.index, loop.var} <= indices:
                    body[k] = ir.Store(zeros, *atomic.args).at(statement.span)


def _is_sum(statement: ir.Stmt, slices: Slices) -> bool:
    value = statement.args[0] if type(statement) is ir.Eval else None
    return type(value) is ir.Atomic and not value.part and slices.only_collects(value.array)


def _key(expr: Any, loop: ir.For, slices: Slices) -> Any:
    """It is equal for the same integer in the same round of two loops."""
    made = slices.made.get(expr, expr)
    if type(made) is ir.Const:
        return made.type, repr(made.value)
    if type(made) in (ir.Index, ir.Position, ir.Op) and not Effects().acts(made):
        details = (getattr(made, name, None) for name in ("primitive", "array", "axis"))
        return type(made), *details, *(_key(arg, loop, slices) for arg in made.args)
    if expr is loop.var:
        return "counter"
    return object() if slices.counts[expr] > 1 or expr in assigned_in([loop]) else expr


def _defer(own: _Sum, later: _Sum, block: ir.Block, slices: Slices) -> None:
    body, value = own.loop.blocks[0], own.statement.args[0].args[1]
    wanted: set[ir.Expr] = set(ir.variables([value]))
    steps = slices.needed(body[: body.index(own.statement)], wanted, (), early=False)
    slices.refuse_carried(own.loop, wanted)
    changing = assigned_in(block[block.index(own.loop) : block.index(later.loop) + 1])
    if weight(steps) > HEAVIEST or changing & wanted - {own.loop.var, *assigned_in(steps)}:
        raise Unfit
    atomic, total = later.statement.args[0], ir.Var("total", value.type)
    steps.append(ir.Assign(total, value).at(own.statement.span))
    made = shared_by_copies(steps, assigned_in(steps)) | {own.loop.var: later.loop.var}
    steps = ir.clone(steps, made)
    both = ir.Op(ops.ADD, [made[total], atomic.args[1]], value.type)
    steps.append(ir.Assign(total, both).at(own.statement.span))
    atomic.args[1], at = total, later.loop.blocks[0].index(later.statement)
    later.loop.blocks[0][at:at] = steps
    body.remove(own.statement)
