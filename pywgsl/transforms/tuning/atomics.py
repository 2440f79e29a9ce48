"""Combines atomics before they reach storage, where those on one element run one at a time.

This is for memories that `analysis.commuting` finds: nobody can tell in which order, or in what
groups, their atomics took place.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Container
from typing import Any

from ... import ir
from ...language import operators as ops
from ...language import subgroups
from ...language.datatypes import BOOL, F32, I32, U32
from ...language.primitive import PRIMITIVES, host_value
from ...stdlib import reductions, tuning
from ..code import Compile, everything_in, named, op, placed, with_callees
from .schedule import Schedule

_JUMPS = ir.Return, ir.Break, ir.Continue
_FEW = 16
"""Runs of fewer threads with one position would seldom fill a subgroup."""


def _among_active(function: Any) -> Any:
    return dataclasses.replace(PRIMITIVES[function], collective="active")


_ALL, _FIRST = map(_among_active, (subgroups.subgroup_all, subgroups.subgroup_broadcast_first))
_IN_SUBGROUP = {
    kind: _among_active(getattr(subgroups, f"subgroup_{'sum' if kind == 'add' else kind}"))
    for kind in tuning.COMMUTING
}


def _primitive(atomic: Any) -> Any:
    return tuning.primitive_for(atomic.kind, atomic.type)


def combined(atomic: Any, a: ir.Expr, b: ir.Expr) -> ir.Expr:
    """What one such atomic has to be given, to do what two do with these."""
    return op(_primitive(atomic), a, b)


def neutral(atomic: Any) -> ir.Const:
    value = reductions.neutral(_primitive(atomic), atomic.type)
    return ir.Const(host_value(value, atomic.type), atomic.type)


def is_neutral(atomic: Any, value: ir.Expr) -> ir.Expr:
    """By its bits, since a driver may take a NaN for equal to anything."""
    pair = value, neutral(atomic)
    return op(ops.EQUAL, *(ir.Bitcast(x, U32) if x.type is F32 else x for x in pair))


def _atomic_of(statement: ir.Stmt, memories: Container[ir.Memory]) -> Any:
    value: Any = statement.args[0] if type(statement) is ir.Eval else None
    return value if type(value) is ir.Atomic and value.array.memory in memories else None


def merge_atomics(function: ir.Function, combinable: Container[ir.Memory]) -> None:
    """Those of one thread on one element, where the later is sure to follow the earlier."""
    counts = ir.assignments(function.body)
    for block in ir.blocks(function.body):
        earlier: dict[Any, int] = {}
        for position, statement in enumerate(block):
            if not (atomic := _atomic_of(statement, combinable)):
                jumps = any(isinstance(each, _JUMPS) for each in ir.statements([statement]))
                if jumps or ir.Raise in map(type, with_callees([statement])):
                    earlier.clear()
            elif counts[place := atomic.args[0]] <= 1:
                key = atomic.array.memory, getattr(place, "value", place)
                if key in earlier:
                    old, part = (
                        block[earlier[key]],
                        ir.Var(f"{atomic.array.name}_part", atomic.type),
                    )
                    block[earlier[key]] = ir.Assign(part, old.args[0].args[1]).at(old.span)
                    atomic.args[1] = combined(atomic, part, atomic.args[1])
                earlier[key] = position


def mark_converging(entry: ir.Entry) -> None:
    """Note each atomic whose position is likely to be the same in neighbouring threads."""
    functions = ir.functions(entry)
    indices = {entry.index, *(x for each in functions if each.is_iteration for x in each.params)}
    differing: set[ir.Expr] = {*indices}

    def differs(expr: Any) -> bool:
        if getattr(expr, "primitive", None) is ops.QUOTIENT and expr.args[0] in indices:
            return differs(expr.args[1]) or getattr(expr.args[1], "value", _FEW) < _FEW
        return expr in differing or type(expr) is ir.Atomic or any(map(differs, expr.args))

    nodes, known = [node for each in functions[::-1] for node in everything_in(each.body)], 0
    while known < (known := len(differing)):
        for node in nodes:
            given = node.function.params if type(node) is ir.Call else []
            given = [node.var] if type(node) in (ir.Assign, ir.For) else given
            differing.update(x for x, y in zip(given, node.args, strict=False) if differs(y))
    for node in nodes:
        if type(node) is ir.Atomic and not differs(node.args[0]):
            node.converges = True


def combine_in_subgroups(entry: ir.Entry, combinable: Container[ir.Memory]) -> None:
    """Where all the active lanes turn out to have one position, the first acts for them."""
    lane = ir.Var("lane", I32)
    lane.builtin = "subgroup_invocation_id"

    def expanded(statement: ir.Stmt) -> ir.Block:
        atomic = _atomic_of(statement, combinable)
        if not atomic or not atomic.converges or (atomic.type is F32 and atomic.kind != "add"):
            return [statement]
        position, value = named("position", atomic.args[0].type), named("value", atomic.type)
        first, leader = ir.Var("first", position.type), ir.Var("leader", I32)
        agree, acts = named("agree", BOOL), named("acts", BOOL)
        together: ir.Block = [
            ir.Assign(value, op(_IN_SUBGROUP[atomic.kind], value)),
            ir.Assign(leader, op(_FIRST, lane)),
            ir.Assign(acts, op(ops.EQUAL, lane, leader)),
        ]
        given, atomic.args = atomic.args, [position, value]
        steps = [
            *map(ir.Assign, atomic.args, given),
            ir.Assign(first, op(_FIRST, position)),
            ir.Assign(agree, op(_ALL, op(ops.EQUAL, position, first))),
            ir.Assign(acts, ir.Const(True, BOOL)),
            ir.If(agree, together, []),
            ir.If(acts, [statement], []),
        ]
        return placed(steps, statement.span)

    for block in [x for each in ir.functions(entry) for x in ir.blocks(each.body)]:
        block[:] = [new for statement in block for new in expanded(statement)]


def privatise(schedule: Schedule, rooms: dict[ir.Array, int], compile: Compile) -> None:
    """Each workgroup updates its own copy of a small array, and adds that to the array at its end.

    If there is room, each element has several copies, which neighbouring threads take in turn.
    """
    entry, thread = schedule.entry, schedule.local_id
    nodes = [node for each in ir.functions(entry) for node in everything_in(each.body)]
    start: ir.Block = []
    end: ir.Block = []
    for array, room in rooms.items():
        atomics = [x for x in nodes if type(x) is ir.Atomic and x.array.memory is array.memory]
        if not atomics:  # they were in a branch that cannot run
            continue
        model, name = atomics[0], array.name
        kind, element, target = model.kind, model.type, model.array
        memory = ir.Memory(f"{name}_copies", "workgroup", element, room)
        copies = ir.Array(memory.name, memory, element, (room,), raw=True)
        words = schedule.derived(f"{name}_words", tuning.words_in, *array.shape)
        width = schedule.derived(f"{name}_copy_count", tuning.copy_count, room, *array.shape)
        offset = array.offset or ir.integer(0)
        for atomic in atomics:
            position = atomic.args[0]
            position = op(ops.SUBTRACT, position, offset) if array.offset else position
            copy = op(ops.BIT_AND, thread, op(ops.SUBTRACT, width, 1))
            atomic.array, atomic.args[0] = (
                copies,
                op(ops.ADD, op(ops.MULTIPLY, position, width), copy),
            )
        nothing = neutral(model)
        clear = compile(tuning.clear_copies, copies, I32, I32, element, entry.size)
        start.append(ir.Eval(ir.Call(clear, [thread, op(ops.MULTIPLY, words, width), nothing])))
        flat = ir.Array(name, target.memory, element, (2**31 - 1,), raw=True)
        types, how = (I32, I32, I32, I32, element), tuning.functions_for(kind, element)
        add = compile(tuning.flush_copies, copies, flat, *types, entry.size, *how)
        end.append(ir.Eval(ir.Call(add, [thread, words, width, offset, nothing])))
        schedule.note(f"Each workgroup sums up its atomics on `{name}`, of at most {room} words.")
    waits = [ir.Barrier(), ir.Barrier()]
    for each in waits:
        each.orders_storage = False
    entry.body[:] = *start, ir.Eval(waits[0]), *entry.body, ir.Eval(waits[1]), *end
    placed(entry.body, entry.loop)
