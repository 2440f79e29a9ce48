"""Makes a loop that accumulates leave one partial result for each workgroup.

The loop's body becomes a function, which each thread calls for several iterations.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Container
from typing import Any

from .. import ir
from ..analysis.residence import device_values
from ..language import operators as ops
from ..language.datatypes import BOOL, F32, I32, array_of
from ..language.primitive import host_value
from ..stdlib import reductions
from .code import Compile

SHORT, TOGETHER = 60, 4
"""A body of so many statements runs so many times a turn. On an H100, a sum gains a quarter."""


def split_reductions(program: ir.Program, compile: Compile) -> None:
    on_device = functools.cache(functools.partial(device_values, program.host))
    for block in ir.blocks(program.host.body):
        done: ir.Block = []
        for position, statement in enumerate(block):
            if isinstance(statement, ir.Launch):
                after = itertools.takewhile(
                    lambda x: not isinstance(x, ir.Launch), block[position + 1 :]
                )
                totals = {
                    x.number: x for each in after for x in each.args if isinstance(x, ir.Total)
                }
                _drop_unused(statement.entry, totals)
                if totals:
                    done += _split(statement, totals, statement.args[0] in on_device(), compile)
            done.append(statement)
        block[:] = done


def _drop_unused(entry: ir.Entry, totals: Container[int]) -> None:
    ir.remove(entry.body, lambda x: isinstance(x, ir.Accumulate) and x.number not in totals)


def neutral(total: ir.Total, type: Any) -> ir.Const:
    value = host_value(reductions.neutral(total.primitive, type.scalar), type.scalar)
    return ir.Const(host_value(value, type), type)


def _split(
    launch: ir.Launch, totals: dict[int, ir.Total], indirect: bool, compile: Compile
) -> ir.Block:
    """Gives the statements that go before the launch."""
    entry, count = launch.entry, launch.entry.count
    assert count
    unit, rows = (
        1 if entry.grouped else entry.size,
        sum(math.prod(x.type.inner) for x in totals.values()),
    )
    element = F32 if all(each.type.scalar in (F32, BOOL) for each in totals.values()) else I32
    groups, handle = ir.Var("workgroup_count", I32), ir.Var("partials", array_of(element, 2))
    own_groups, room = ir.Var(groups.name, I32), ir.integer(reductions.MOST) if indirect else groups
    shape = rows, reductions.MOST if indirect else own_groups
    partials = ir.Array("partials", ir.Memory("partials", "storage", element), element, shape)
    before = [
        ir.Assign(groups, ir.Call(compile(reductions.workgroups_for, I32, unit), launch.args[:1])),
        ir.Alloc(handle, [ir.integer(rows), room], zeroed=False),
    ]
    launch.args = [groups, *launch.args[1 : 1 + len(entry.params)], groups, *launch.arrays, handle]
    entry.params.append(own_groups)
    entry.arrays.append(partials)

    group, (step, sums) = ir.Var("group", I32), _iteration(entry, totals, compile)
    entry.index, entry.count, grouped, entry.grouped, entry.body = (
        group,
        own_groups,
        entry.grouped,
        True,
        [],
    )
    for number, array in sums.items():
        entry.body.append(ir.Zero(array))
        if reductions.neutral(totals[number].primitive, array.element.scalar):
            entry.body.append(
                ir.Store(array, ir.integer(0), neutral(totals[number], array.element))
            )
    first, stride, rounds = (ir.Var(name, I32) for name in ("first", "stride", "rounds"))
    start = ir.Op(ops.MULTIPLY, [group, ir.integer(unit)], I32)
    entry.body += [
        ir.Assign(
            first, group if grouped else ir.Op(ops.ADD, [start, local_id_of(entry, step)], I32)
        ),
        ir.Assign(
            stride,
            own_groups if grouped else ir.Op(ops.MULTIPLY, [own_groups, ir.integer(unit)], I32),
        ),
        ir.Assign(
            rounds, ir.Call(compile(reductions.rounds_from, I32, I32, I32), [first, count, stride])
        ),
        *_loops(step, first, stride, rounds, grouped),
    ]
    row = 0
    for number, total in totals.items():
        total.args, combine = (
            [handle, ir.integer(row), groups],
            reductions.COMBINERS[total.primitive],
        )
        leave = compile(
            reductions.leave_partial, partials, I32, I32, total.type.scalar, combine, within=entry
        )
        for node in (x for each in ir.functions(leave) for x in ir.expressions(each.body)):
            if isinstance(node, ir.Barrier):
                node.orders_storage = False
        own = ir.Load(sums[number], ir.integer(0))
        for value in [own] if total.type.paired else ir.scalars_of(own):
            entry.body.append(ir.Eval(ir.Call(leave, [ir.integer(row), group, value])))
            row += 1 + total.type.paired
    for statement in (*before, *ir.statements(entry.body)):
        statement.span, statement.trusted = entry.loop, True
    return before


def _loops(
    step: ir.Function, first: ir.Var, stride: ir.Var, rounds: ir.Var, grouped: bool
) -> ir.Block:
    """Call `step` for each round. A short one runs several times a turn, so that loads overlap."""

    def loop(start: ir.Expr, stop: ir.Expr, width: int) -> ir.For:
        k, body = ir.Var("k", I32), list[ir.Stmt]()
        for ahead in range(width):
            number = ir.Op(ops.ADD, [k, ir.integer(ahead)], I32) if ahead else k
            index = ir.Op(ops.ADD, [first, ir.Op(ops.MULTIPLY, [number, stride], I32)], I32)
            body += ir.Eval(ir.Call(step, [index])), *[ir.Eval(ir.Barrier())] * grouped
        return ir.For(k, start, stop, ir.integer(width), body)

    reached = ir.reached(step)
    if grouped or len(reached) > SHORT or any(isinstance(x, (ir.For, ir.Loop)) for x in reached):
        return [loop(ir.integer(0), rounds, 1)]
    whole = ir.Var("whole", I32)
    return [
        ir.Assign(whole, ir.Op(ops.BIT_AND, [rounds, ir.integer(-TOGETHER)], I32)),
        loop(ir.integer(0), whole, TOGETHER),
        loop(whole, rounds, 1),
    ]


def local_id_of(*functions: ir.Function) -> ir.Var:
    """The variable for `local_id()` that these functions use, or a new one."""
    reached = (
        x for root in functions for each in ir.functions(root) for x in ir.expressions(each.body)
    )
    found = next(
        (x for x in reached if getattr(x, "builtin", "") == "local_invocation_index"), None
    )
    if not isinstance(found, ir.Var):
        found = ir.Var("local_id", I32)
        found.builtin, found.bounds = "local_invocation_index", (0, functions[0].size - 1)  # type: ignore[attr-defined]
    return found


def _iteration(
    entry: ir.Entry, totals: dict[int, ir.Total], compile: Compile
) -> tuple[ir.Function, dict[int, ir.Array]]:
    """The loop's body as a function, and the thread's own variable for each total."""
    sums = {}
    for number, total in totals.items():
        memory = ir.Memory(total.name, "local", total.type, 1, scalar=True)
        sums[number] = ir.Array(total.name, memory, total.type, (1,))

    def expanded(statement: ir.Stmt) -> ir.Block:
        if not isinstance(statement, ir.Accumulate):
            return [statement]
        array, primitive = sums[statement.number], statement.primitive
        type = array.element
        old, value, new = (ir.Var(name, type) for name in ("old", "value", "new"))
        combined: ir.Expr = ir.Op(primitive, [old, value], type)
        if primitive is not ops.SUBTRACT and (
            len(type.shape) == 2 or (type.shape and primitive.body)
        ):
            combined = ir.Call(compile(reductions.COMBINERS[primitive], type, type), [old, value])
        steps = [
            ir.Assign(value, statement.args[0]),
            ir.Assign(old, ir.Load(array, ir.integer(0))),
            ir.Assign(new, combined),
            ir.Store(array, ir.integer(0), new),
        ]
        return [each.at(statement.span) for each in steps]

    for block in ir.blocks(entry.body):
        block[:] = [new for statement in block for new in expanded(statement)]
    step = ir.Function("iteration", [entry.index], entry.body, span=entry.span, is_iteration=True)
    return step, sums
