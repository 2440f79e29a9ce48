"""Turns the sums that a backward launch scatters into launches that gather them.

Reverse mode makes `d_x[i + k] += ...` of each load of `x[i + k]`, and that needs an atomic. A
*gather* has a thread for each element of `d_x` in its place, which works out the iterations that
add to that element. It repeats what each of those computes, so this only pays for short ones.

1. `slices` finds the statements that a sum needs, and whether they may move.
2. `bounds` keeps the numbers that the host can work out, as polynomials.
3. `scatters` finds the updates whose iteration follows from their element.
4. `gathers` writes the new launches. They run before what is left of the old one.

A `workgroups` loop stays one launch. There `deferring` joins the sums to one element.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from ... import ir
from ...analysis.flow import Flow, from_outside
from ...analysis.residence import device_values
from ..code import Compile, placed, with_callees
from .bounds import Bounds
from .deferring import defer_sums, store_single_sum
from .gathers import Gather
from .scatters import Scatters
from .slices import Slices

_EFFECTS = {ir.Store, ir.Update, ir.Atomic, ir.Accumulate, ir.Print, ir.Breakpoint}


def gather_gradients(program: ir.Program, compile: Compile) -> None:
    host = program.host
    memory_of, on_device = _memories(host), device_values(host)
    for block in ir.blocks(host.body):
        for launch in [each for each in block if type(each) is ir.Launch]:
            if not any(array.collects for array in launch.entry.arrays):
                continue
            launch.entry = ir.clone(launch.entry)
            if (slices := Slices(launch, memory_of)).has_jumps:
                continue
            if launch.entry.grouped:
                defer_sums(launch.entry, slices)
                before, arrays = block[: block.index(launch)], launch.entry.arrays
                for array, handle in zip(arrays, launch.arrays, strict=True):
                    if launch.arrays.count(handle) == 1 and _untouched_zeros(handle, before):
                        store_single_sum(launch.entry, array, slices)
            else:
                _gather(launch, block, Bounds(launch, on_device, compile), slices)


def _gather(launch: ir.Launch, block: ir.Block, bounds: Bounds, slices: Slices) -> None:
    for group in Scatters(launch, bounds, slices).groups():
        at = block.index(launch)
        handle = launch.arrays[launch.entry.arrays.index(group[0].update.array)]
        zeros = _untouched_zeros(handle, block[:at])
        gather = Gather(launch, group, bounds, is_zeros=bool(zeros))
        if gather.fills:
            _leave_unset(zeros)
        block[at:at] = placed([*bounds.take_statements(), gather.launch], launch.span)
        _remove([each.update for each in group], launch, block)


def _memories(host: ir.Function) -> Callable[[Any], Hashable]:
    """Gives what is equal for any arrays that may overlap, as all that come from outside may."""
    flow = Flow(host.body)
    outside = set(map(flow.contents, from_outside(host)))
    return lambda array: None if flow.contents(array) in outside else flow.contents(array)


def _untouched_zeros(handle: ir.Expr, before: ir.Block) -> ir.Stmt | None:
    """The statement that made this array of zeros, if nothing else has had it since."""
    for statement in reversed(before):
        if getattr(statement, "var", None) is handle:
            value = next(iter(statement.args), None)
            is_zeros = getattr(statement, "zeroed", getattr(value, "method", "") == "zeroed")
            return statement if is_zeros else None
        for each in ir.statements([statement]):
            is_length = type(each) is ir.Assign and type(each.args[0]) is ir.Extent
            if not is_length and handle in (*ir.variables(each.args), getattr(each, "var", None)):
                return None
    return None


def _leave_unset(zeros: Any) -> None:
    if type(zeros) is ir.Alloc:
        zeros.zeroed = False
    else:
        zeros.args[0].method = "unset"


def _remove(updates: list[ir.Update], launch: ir.Launch, block: ir.Block) -> None:
    plain = {var for each in updates for var in each.plain}
    ir.remove(launch.entry.body, lambda x: x in updates or getattr(x, "var", None) in plain)
    if _EFFECTS.isdisjoint(map(type, with_callees(launch.entry.body))):
        block.remove(launch)
