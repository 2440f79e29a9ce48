"""Runs the passes of `transforms.tuning` in order."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from .. import ir
from ..analysis.commuting import combinable_memories
from ..analysis.effects import Effects
from ..analysis.ranges import find_ranges
from ..ir.target import Layout, Target
from ..stdlib.tuning import LANES
from ..transforms.code import has_loops
from ..transforms.dead_code import remove_unused
from ..transforms.lowering import drop_needless_bounds, settle_signs
from ..transforms.reporting import drop_faults
from ..transforms.tuning import atomics, hoisting, lanes, unrolling
from ..transforms.tuning.accesses import name_accesses
from ..transforms.tuning.registers import keep_in_registers
from ..transforms.tuning.schedule import Schedule, keep_threads, sink_guard
from ..transforms.tuning.values import number_values
from . import passes


def tune(schedule: Schedule, layouts: Sequence[Layout], target: Target) -> set[ir.Memory]:
    """Rewrite a `threads` loop for speed. Gives the memories in whose words threads never meet."""
    entry, placed = schedule.entry, dict(zip(schedule.entry.arrays, layouts, strict=True))
    axes, functions = lanes.axes_of(entry), ir.functions(entry)
    blocks, uniforms = [each.body for each in functions], list(entry.params)
    helper = functools.cache(passes.laid_out_from_library)

    def tidy(functions: list[ir.Function]) -> None:
        if not functions:
            return
        passes.run_on(entry, functions, hoisting.hoist_invariants, changing)
        passes.run_on(entry, functions, number_values, uniforms)
        passes.run(entry, remove_unused, ir.functions(entry), Effects())
        passes.run_on(entry, functions, atomics.merge_atomics, combinable)
        passes.run_on(entry, [each.body for each in functions], keep_in_registers, combinable)

    passes.simplify(entry, functions)
    facts = find_ranges(entry)
    passes.run_on(entry, blocks, drop_needless_bounds, facts)
    passes.run_on(entry, blocks, settle_signs, facts)
    passes.run_on(entry, blocks, drop_faults)
    passes.simplify(entry, functions)
    functions = ir.functions(entry)
    blocks = [each.body for each in functions]
    changing = {x.array.memory for x in ir.accesses(blocks) if isinstance(x, ir.Atomic)}
    combinable = combinable_memories(entry)
    rooms = {x: y.room for x, y in placed.items() if y.room and x.memory in combinable}
    rooms = rooms if entry.count else {}
    # The loops that call a reduction's iterations are the compiler's own.
    own = [each for each in functions[: -1 if entry.grouped else None] if has_loops(each)]
    is_light = lanes.is_light(entry)
    own += [entry] * (is_light and entry not in own)
    passes.run_on(entry, [each.body for each in own], name_accesses)
    passes.run_on(entry, own, unrolling.write_out_loops)
    if combinable:
        passes.run(entry, atomics.mark_converging, entry)
    tidy(own)
    whole = {array for array, layout in placed.items() if not layout.ragged}
    private, chosen = {each.memory for each in rooms}, None
    if is_light:
        chosen = passes.run(entry, lanes.choose_lanes, entry, axes, whole, private)
    passes.run_on(entry, own, unrolling.repeat_rounds, LANES if chosen else 1, helper)
    if chosen:
        passes.run(entry, lanes.interleave, schedule, chosen, helper)
    if rooms and not entry.grouped:
        passes.run(entry, keep_threads, schedule)
    elif not chosen:
        passes.run(entry, sink_guard, entry)
    tidy([each for each in own if has_loops(each)])
    if combinable and target.subgroups:
        passes.run(entry, atomics.combine_in_subgroups, entry, combinable)
    if rooms:
        passes.run(entry, atomics.privatise, schedule, rooms, helper)
    return set(chosen.vectors.arrays if chosen and chosen.vectors else ())
