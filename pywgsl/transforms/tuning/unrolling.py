"""Unrolls loops. Drivers do not: wgpu puts a counter of its own into each, which hides its length.

A short loop of a known length is written out. Of any other innermost loop, a round becomes several,
so that their loads overlap and the counting is spread over them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import ir
from ...analysis.scopes import declarations
from ...language import operators as ops
from ...language.datatypes import BOOL, I32
from ...stdlib import tuning
from ..code import (
    LOOPS,
    Compile,
    assigned_in,
    named,
    op,
    placed,
    plus,
    shared_by_copies,
    weight,
    with_callees,
)
from ..jumps import remove_regions

MOST_ROUNDS, WRITTEN_OUT = 32, 400
"""A loop is written out if it has at most so many rounds, and so much `weight` in all."""
MOST_COPIES, REPEATED = 4, 200
"""The same for the copies in one round of any other loop."""


def write_out_loops(function: ir.Function) -> None:
    def written_out(loop: Any, copy: Callable[..., ir.Block]) -> ir.Block:
        if not isinstance(loop, ir.For) or not all(isinstance(x, ir.Const) for x in loop.args):
            return [loop]
        rounds = range(*(each.value for each in loop.args))  # type: ignore[attr-defined]
        size = len(rounds) * (1 + weight(loop.blocks[0]))
        if (len(rounds) > MOST_ROUNDS or size > WRITTEN_OUT) and not loop.is_unrolled:
            return [loop]
        whole = ir.Region()
        for value in rounds:
            whole.blocks[0].extend(copy(ir.integer(value), lambda: [ir.Leave(whole)]))
        return [whole] if rounds else [loop]

    _replace_loops(function, written_out)


def repeat_rounds(function: ir.Function, lanes: int, compile: Compile) -> None:
    """Each copy will be run for so many `lanes`."""

    def repeated(loop: Any, copy: Callable[..., ir.Block]) -> ir.Block:
        body = loop.blocks[0]
        room = min(REPEATED // (max(weight(body), 1) * lanes), MOST_COPIES)
        if room < 2 or any(isinstance(each, LOOPS) for each in with_callees(body)):
            return [loop]
        count = 1 << room.bit_length() - 1
        if isinstance(loop, ir.Loop):
            return [ir.Loop([each for _ in range(count) for each in copy()])]
        start, stop, step = loop.args
        if not isinstance(step, ir.Const) or not 0 < step.value < 2**16:
            return [loop]
        first, whole, broke = named(loop.var.name), named("whole"), named("broke", BOOL)
        begin, stride = ir.Var("start", I32), ir.integer(count * step.value)

        def leave() -> ir.Block:
            return [ir.Assign(broke, ir.Const(True, BOOL)), ir.Break()]

        copies = [x for k in range(count) for x in copy(plus(first, k, step), leave)]
        end = ir.Call(compile(tuning.whole_rounds, I32, I32, I32), [begin, ir.copied(stop), stride])
        loop.args[0] = whole
        main = (
            ir.Assign(begin, start),
            ir.Assign(whole, end),
            ir.For(first, begin, whole, stride, copies),
        )
        if broke not in assigned_in(copies):
            return [*main, loop]
        return [
            ir.Assign(broke, ir.Const(False, BOOL)),
            *main,
            ir.If(op(ops.NOT, broke), [loop], []),
        ]

    _replace_loops(function, repeated)


def _replace_loops(function: ir.Function, replacement: Callable[..., ir.Block]) -> None:
    """Inner loops go first. `replacement` gets a loop, and a function that copies its body."""
    loops = [each for each in ir.statements(function.body) if isinstance(each, LOOPS)]
    declared = declarations(function.body, ir.assignments(function.body)) if loops else {}
    outliving = {
        loop: ir.assignments(loop.blocks[0]).keys()
        - {var for each in ir.statements(loop.blocks[0]) for var in declared.get(each, ())}
        for loop in loops
    }

    def copier(loop: Any) -> Callable[..., ir.Block]:
        kept = shared_by_copies(loop.blocks[0], assigned_in([loop]) - outliving[loop])

        def copy(counter: ir.Expr | None = None, leave: Any = None) -> ir.Block:
            body = ir.clone(loop.blocks[0], made := dict(kept))
            if counter is None:
                return body
            one = ir.Region()
            _redirect(body, {ir.Break: leave, ir.Continue: lambda: [ir.Leave(one)]})
            if own := made.get(loop.var):
                own.named = True  # or WGSL would compute with it, and refuse what overflows
                one.blocks[0].append(ir.Assign(own, counter))
            one.blocks[0].extend(body)
            return [one]

        return copy

    def visit(block: ir.Block) -> None:
        done: ir.Block = []
        for statement in block:
            for inner in statement.blocks:
                visit(inner)
            new = replacement(statement, copier(statement)) if statement in outliving else []
            if new and new != [statement]:
                remove_regions(new)
                done += placed(new, statement.span)
            else:
                done.append(statement)
        block[:] = done

    visit(function.body)


def _redirect(block: ir.Block, jumps: dict[type, Callable[[], ir.Block]]) -> None:
    """Replace the jumps that belong to the loop whose body this is."""
    for statement in block:
        for inner in () if isinstance(statement, LOOPS) else statement.blocks:
            _redirect(inner, jumps)
    block[:] = [
        x for each in block for x in (jumps[type(each)]() if type(each) in jumps else [each])
    ]
