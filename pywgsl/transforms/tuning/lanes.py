"""Gives each thread four iterations, its *lanes*, and interleaves their statements.

The loads of all four are then under way at once, which it takes to keep memory busy, and what the
four have in common is done once. A thread that has fewer left runs those one after the other.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from typing import Any, NamedTuple

from ... import ir
from ...analysis.effects import Effects
from ...language import operators as ops
from ...language.datatypes import I32
from ...runtime.shader import COUNT
from ...stdlib import tuning
from ...stdlib.tuning import LANES
from ..code import (
    LOOPS,
    Compile,
    assigned_in,
    everything_in,
    has_loops,
    is_stored,
    named,
    op,
    placed,
    plus,
    shared_by_copies,
    weight,
    with_callees,
)
from ..inlining import without_returns
from ..jumps import remove_regions
from .hoisting import hoist_guarded_loads
from .schedule import Schedule, as_function
from .vectors import Vectors

HEAVY, HEAVIEST = 100, 300
"""A body of more `weight` has enough to do while it waits for memory. The second is for lanes that
have accesses in common."""
NARROW = 32
"""In rows shorter than this, neighbouring threads would no longer be neighbours in memory."""
WIDE = 4
"""A thread that stores so many words already moves enough."""


def axes_of(entry: ir.Entry) -> list[ir.Expr]:
    """The lengths of the loop's last axis and of the one before it, unless that is its first.

    Until signs are settled, a `QUOTIENT` of the thread's number is only there to take it apart.
    """
    whole, found = entry.index, []
    for each in entry.body:
        value: Any = each.args[0] if type(each) is ir.Assign else None
        if getattr(value, "primitive", None) is ops.QUOTIENT and value.args[0] is whole:
            whole = each.var  # type: ignore[attr-defined]
            found.append(value.args[1])
    return found[:2]


class Lanes(NamedTuple):
    """An entry point's body, made ready to be interleaved."""

    single: ir.Function
    """One iteration, as it was."""
    vectors: Vectors | None
    """If the lanes are neighbours."""
    axes: list[ir.Expr]
    """If they are the same column of neighbouring rows. Otherwise they lie a workgroup apart."""


def is_light(entry: ir.Entry) -> bool:
    """Whether it may get lanes, for all that can be told before its loops are unrolled."""
    has_count = entry.count and getattr(entry.count, "value", LANES) >= LANES
    return bool(has_count) and not entry.grouped and weight(entry.body) <= HEAVIEST


def choose_lanes(
    entry: ir.Entry, axes: list[ir.Expr], whole: Container[ir.Array], private: Container[ir.Memory]
) -> Lanes | None:
    """`whole` arrays have room for their last vector, and `private` memories will be copied."""
    if weight(entry.body) > HEAVIEST or not _may_interleave(entry):
        return None
    kept = shared_by_copies(entry.body, {entry.index, *assigned_in(entry.body)})
    single = as_function(entry, *ir.clone((entry.index, entry.body), dict(kept)))
    made = kept | {entry.index: entry.index}
    fast = ir.Function("", body=without_returns(ir.clone(entry.body, dict(made)), []))
    remove_regions(fast.body)
    if any(isinstance(each, ir.Break) for each in ir.statements(fast.body)):
        return None
    hoist_guarded_loads(fast)
    vectors = Vectors.of(fast, entry, whole, private, flat_only=bool(axes))
    if vectors or not axes or not _gains_by_rows(ir.clone(fast.body, made), entry.index, axes):
        if has_loops(fast) or weight(fast.body) > HEAVY:
            return None
        axes = []
    entry.body = fast.body
    return Lanes(single, vectors, axes)


def _gains_by_rows(body: ir.Block, index: ir.Var, axes: list[ir.Expr]) -> bool:
    """Whether lanes in one column have accesses in common, and go through any loops together."""
    column, *rows, _ = _name_point(body, index, axes)
    by_lane, by_column = _varying(body, {index, *rows}), _varying(body, {column})
    statements = ir.statements(body)
    loops = [each for each in statements if isinstance(each, ir.For)]
    if getattr(axes[0], "value", NARROW) < NARROW or any(each.var in by_lane for each in loops):
        return False
    loaded = {x.var for x in statements if type(x) is ir.Assign and is_stored(x.args[0])}
    by_data = _varying(body, set(loaded))
    reads = (x for x in everything_in(loops or body) if is_stored(x) and type(x) is not ir.Store)
    places = {(x.array.memory, x.args[0]) for x in reads if x.args[0] not in by_data}
    is_stencil = max(Counter(x for x, at in places if at in by_lane).values(), default=0) > 2
    return (is_stencil and not loops) or any(x in by_column - by_lane for _, x in places)


def _may_interleave(entry: ir.Entry) -> bool:
    own, nodes = everything_in(entry.body), with_callees(entry.body)
    if any(type(x) in (ir.Raise, ir.Print, ir.Zero, ir.Loop, ir.Break, ir.Continue) for x in nodes):
        return False
    if any(isinstance(x, LOOPS) for x in nodes[len(own) :]):
        return False
    stores = [x for x in nodes if type(x) is ir.Store]
    words = sum(x.array.element.nbytes for x in stores) / 4
    return any(map(is_stored, nodes)) and all(map(is_stored, stores)) and words < WIDE


def _name_point(body: ir.Block, index: ir.Var, axes: list[ir.Expr]) -> list[ir.Var]:
    """Put variables where the body divides its index by the loop's axes."""
    point = [named(name) for name in ("column", "rows_before", "row", "plane")]
    stands_for: dict[ir.Expr, int] = {index: 0, point[1]: 1}

    def change(expr: Any) -> ir.Expr:
        if getattr(expr, "primitive", None) in (ops.QUOTIENT, ops.REMAINDER):
            axis = stands_for.get(expr.args[0], 2)
            if axis < len(axes) and ir.same(expr.args[1], axes[axis]):
                return point[2 * axis + (expr.primitive is ops.QUOTIENT)]
        return expr

    counts = ir.assignments(body)
    for statement in ir.statements(body):
        ir.rewrite(statement.args, change)
        if type(statement) is ir.Assign and statement.args[0] is point[1]:
            stands_for |= {statement.var: 1} if counts[statement.var] == 1 else {}
    return point


def _varying(body: ir.Block, found: set[ir.Expr]) -> set[ir.Expr]:
    """The variables that differ between lanes, given the first of those."""
    effects = Effects()

    def visit(block: ir.Block, diverged: bool) -> None:
        for each in block:
            differs = diverged or not found.isdisjoint(ir.subexpressions(each.args))
            if isinstance(each, (ir.Assign, ir.For)) and (differs or effects.statement_acts(each)):
                found.add(each.var)
            for inner in each.blocks:
                visit(inner, differs)

    known = 0
    while known < (known := len(found)):
        visit(body, False)
    return found


def interleave(schedule: Schedule, lanes: Lanes, compile: Compile) -> None:
    entry, size = schedule.entry, schedule.entry.size
    index, count, thread = entry.index, entry.count, ir.Var("thread", I32)
    assert count
    first, left, point = named("first"), named("left"), _name_point(entry.body, index, lanes.axes)
    varying = _varying(entry.body, {index, *point[1:3]})
    kept = shared_by_copies(entry.body, varying)
    copies = [dict(kept) for _ in range(LANES)]
    start: ir.Block
    step: Any
    if lanes.axes:
        step, (column, rows_before, row, plane) = lanes.axes[0], point
        top, above = named("top"), named("above")
        start, height = _rows(schedule, lanes.axes, thread, column, top, above, plane)
        start += [
            ir.Assign(first, op(ops.ADD, op(ops.MULTIPLY, above, step), column)),
            ir.Assign(left, op(ops.SUBTRACT, height, top)),
        ]
        own = [(index, first, step), (rows_before, above, 1), (row, top, 1)]
        schedule.note(f"Each thread does one column of {LANES} rows.")
    else:
        step = 1 if lanes.vectors else size
        begin = op(ops.MULTIPLY, thread, LANES)
        if step > 1:
            begin = plus(thread, (LANES - 1) * size, op(ops.QUOTIENT, thread, size))
        rest = op(ops.SUBTRACT, count, first)
        rest = plus(op(ops.QUOTIENT, plus(rest, -1), step), 1) if step > 1 else rest
        start, own = [ir.Assign(first, begin), ir.Assign(left, rest)], [(index, first, step)]
        schedule.threads = schedule.formula(tuning.threads_apart, COUNT, step)
        schedule.note(f"Each thread does {LANES} iterations, which lie {step} apart.")
    fast: ir.Block = [
        ir.Assign(ir.clone(var, made), plus(base, lane, gap))
        for var, base, gap in own
        for lane, made in enumerate(copies)
    ]
    fast += _interleaved(entry.body, varying, copies, lanes.vectors, thread, compile)
    lane = ir.Var("lane", I32)
    call = ir.Call(
        lanes.single, [op(ops.ADD, first, lane if step == 1 else op(ops.MULTIPLY, lane, step))]
    )
    slow = ir.For(lane, ir.integer(0), left, ir.integer(1), [ir.Eval(call)])
    slow.is_short = True
    entry.body = [*start, ir.If(op(ops.GREATER_EQUAL, left, LANES), fast, [slow])]
    thread.bounds = index.bounds
    entry.index, entry.count = thread, schedule.uniform("thread_count", schedule.threads)
    placed(entry.body, entry.loop)
    if lanes.vectors:
        lanes.vectors.finish(entry, compile)


def _rows(
    schedule: Schedule, axes: list[ir.Expr], thread: ir.Var, *point: ir.Var
) -> tuple[ir.Block, ir.Expr]:
    """Statements that find the thread's column, top row, rows above it and plane; the height."""
    (column, top, above, plane), width, tile = point, axes[0], named("tile")
    height = axes[1] if axes[1:] else schedule.derived("height", tuning.rows_in, COUNT, width)
    schedule.threads = schedule.formula(tuning.threads_in_rows, COUNT, height)
    start: ir.Block = [
        ir.Assign(column, op(ops.REMAINDER, thread, width)),
        ir.Assign(tile, op(ops.QUOTIENT, thread, width)),
    ]
    if not axes[1:]:
        return [
            *start,
            ir.Assign(top, op(ops.MULTIPLY, tile, LANES)),
            ir.Assign(above, top),
        ], height
    tiles = schedule.derived("tiles", tuning.threads_apart, height, 1)
    start += [
        ir.Assign(plane, op(ops.QUOTIENT, tile, tiles)),
        ir.Assign(top, op(ops.MULTIPLY, op(ops.REMAINDER, tile, tiles), LANES)),
        ir.Assign(above, op(ops.ADD, op(ops.MULTIPLY, plane, height), top)),
    ]
    return start, height


def _interleaved(
    block: ir.Block,
    varying: set[ir.Expr],
    copies: list[dict[Any, Any]],
    vectors: Vectors | None,
    thread: ir.Var,
    compile: Compile,
) -> ir.Block:
    done: ir.Block = []
    for statement in block:
        is_common = varying.isdisjoint(ir.subexpressions(statement.args))
        if statement.blocks and is_common:
            for inner in statement.blocks:
                inner[:] = _interleaved(inner, varying, copies, vectors, thread, compile)
            done.append(statement)
        elif type(statement) is ir.Comment or (
            type(statement) is ir.Assign and statement.var not in varying
        ):
            done.append(statement)
        else:
            own = [ir.clone(statement, made) for made in copies]
            done += vectors.joined(own, thread, compile) if vectors else own
    return done
