"""How a tuned entry point is launched, and the uniforms that the host works out for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import ir
from ...language import intrinsics
from ...language import operators as ops
from ...language.datatypes import I32, I32_MAX
from ...runtime.shader import COUNT, Source
from ...stdlib import tuning
from ..code import LOOPS, assigned_in, everything_in, op, placed, with_callees
from ..reductions import local_id_of

_ENDING = ir.Store, ir.Atomic, ir.Raise, ir.Print, ir.Loop


class Schedule:
    def __init__(self, entry: ir.Entry) -> None:
        self.entry, self.local_id = entry, local_id_of(entry)
        self.threads = COUNT
        """How many to launch."""
        self.sources: dict[ir.Expr, Source] = {
            var: Source(None, (position,)) for position, var in enumerate(entry.params, 1)
        }

    def formula(self, function: Callable[..., int], *args: Any) -> Source:
        """`args` are ints, literals, uniforms and formulas."""
        return Source(function, tuple(self.sources.get(x) or getattr(x, "value", x) for x in args))

    def uniform(self, name: str, formula: Source) -> ir.Var:
        self.entry.params.append(var := ir.Var(name, I32, named=True))
        var.bounds, self.sources[var] = (0, I32_MAX), formula
        return var

    def derived(self, name: str, function: Callable[..., int], *args: Any) -> ir.Var:
        return self.uniform(name, self.formula(function, *args))

    def note(self, text: str) -> None:
        self.entry.tunings = (*self.entry.tunings, text)


def as_function(entry: ir.Entry, index: ir.Var, body: ir.Block) -> ir.Function:
    return ir.Function("iteration", [index], body, span=entry.span, is_iteration=True)


def keep_threads(schedule: Schedule) -> None:
    """Make every thread reach the entry point's end, after several turns if each is short."""
    entry = schedule.entry
    index, count, body = entry.index, entry.count, entry.body
    assert count
    nodes = with_callees(body)
    is_long = any(isinstance(x, LOOPS) and not x.is_short for x in nodes)
    if any(type(x) is ir.Return for x in ir.statements(body)) or ir.Raise in map(type, nodes):
        index = ir.Var(index.name, I32)
        body = [ir.Eval(ir.Call(as_function(entry, entry.index, body), [index]))]
    entry.count = None
    if is_long:
        entry.index, entry.body = index, [ir.If(op(ops.LESS, index, count), body, [])]
    else:
        schedule.threads = schedule.formula(tuning.fewer_threads, schedule.threads, entry.size)
        stride, entry.index = schedule.uniform("stride", schedule.threads), ir.Var("thread", I32)
        entry.index.bounds, index.name, stride.bounds = (0, 2**26), "turn", (1, 2**26)
        entry.body = [ir.For(index, entry.index, count, stride, body)]
        schedule.note("Launch `stride` threads. Each takes several turns.")
    placed(entry.body, entry.loop)


def sink_guard(entry: ir.Entry) -> None:
    """End the spare threads only after the loops that all threads go through alike.

    A driver can then tell that they are alike, and load an element once for a whole subgroup.
    """
    if entry.grouped or not entry.count:
        return
    length, differing = 0, {entry.index}
    for position, statement in enumerate(entry.body, 1):
        own, nodes = ir.statements([statement]), with_callees([statement])
        if any(type(x) in _ENDING for x in nodes) or ir.Return in map(type, own):
            break
        # A spare thread may read what another has written meanwhile, so no loop may depend on that.
        loops = [each for each in nodes if type(each) is ir.For]
        if loops[1:] or (loops and loops[0] is not statement):
            break
        if loops and not differing.isdisjoint(ir.variables(statement.args)):
            break
        length = position if loops else length
        if not differing.isdisjoint(everything_in([statement])):
            differing |= assigned_in([statement])
    if length:
        thread, last = ir.Var("thread", I32), op(ops.SUBTRACT, entry.count, 1)
        guard = ir.If(op(ops.GREATER_EQUAL, thread, entry.count), [ir.Return()], [])
        entry.body.insert(length, guard)
        entry.body.insert(0, ir.Assign(entry.index, op(intrinsics.MIN, thread, last)))
        thread.bounds, entry.index, entry.count = (0, I32_MAX), thread, None
        entry.size = min(entry.size, 128)  # which spreads long threads more evenly
        placed(entry.body, entry.loop)
