"""Runs the compiler's stages in order.

A kernel becomes a `Program` once for each kind of arguments. Each entry point of that becomes a
`Shader` once for each layout of its arrays and each target.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from .. import ir
from ..analysis.effects import Effects
from ..analysis.halves import halves_are_copied
from ..analysis.ranges import find_ranges
from ..analysis.signs import signless_powers
from ..analysis.uniformity import check_uniformity
from ..backends.wgsl.module import Module, write_modules
from ..frontend.arguments import Signature
from ..frontend.gpu_forms import byte_size
from ..frontend.program import Derived, Evaluated, evaluate_kernel
from ..frontend.source import code_of
from ..ir.source import Span
from ..ir.target import Layout, Target
from ..runtime.limits import Need, beyond_defaults, needs
from ..runtime.shader import Shader, Source
from ..simulator.launch import simulate
from ..simulator.translate import Translation
from ..simulator.unread import without_unread_parts
from ..transforms import memory
from ..transforms.aggregates import group_aggregates
from ..transforms.checks import insert_checks
from ..transforms.copies import propagate_copies
from ..transforms.dead_code import remove_unused
from ..transforms.division import divide_unsigned
from ..transforms.expressions import rebuild_expressions
from ..transforms.gathering import gather_gradients
from ..transforms.inlining import inline_helpers
from ..transforms.jumps import remove_regions
from ..transforms.layout import lay_out, place_elements
from ..transforms.lowering import Library, Lowering, Shortcuts, drop_needless_bounds
from ..transforms.opaque import hide_from_driver
from ..transforms.parameters import equate_sizes, number_entries, settle_parameters
from ..transforms.pruning import prune_program
from ..transforms.reductions import split_reductions
from ..transforms.reporting import Reporting, drop_faults, drop_identity
from ..transforms.residence import keep_on_device
from ..transforms.sharing import share_expressions
from ..transforms.tables import place_tables
from ..transforms.tuning.schedule import Schedule
from ..transforms.uniforms import find_uniforms
from ..transforms.updates import settle_updates
from . import passes
from .crashes import owning_crashes
from .fuser import fuse_program
from .reader import make_readable, prepare_for_reading
from .tuner import tune


def compile_program(
    function: FunctionType, signature: Signature, plain: bool, derived: Derived | None
) -> Evaluated:
    code = code_of(function)
    with passes.collector_paused(), owning_crashes(Span(code, code.node)):
        evaluated = evaluate_kernel(function, signature, plain, derived)
        program, host = evaluated.program, evaluated.program.host
        if evaluated.has_derivatives:  # a call that has a rule can go if its results are unused
            passes.run(program, inline_helpers, program, True)
            passes.run(program, prune_program, program)
        passes.run(program, inline_helpers, program)
        passes.run_on(program, [each.body for each in ir.everything(program)], remove_regions)
        functions = ir.functions(host)
        passes.run_on(program, functions, propagate_copies)
        passes.run(program, remove_unused, functions, Effects())
        if evaluated.has_array_functions:
            fuse_program(program)
        if evaluated.has_derivatives:
            passes.run(program, gather_gradients, program, passes.from_library)
        passes.run(program, split_reductions, program, passes.from_library)
        passes.run(program, keep_on_device, program, passes.from_library)
        functions = ir.functions(host)
        passes.run_on(program, functions, place_elements)
        passes.run_on(program, functions, rebuild_expressions, Effects())
        passes.run(program, equate_sizes, host)
        facts = find_ranges(host)
        passes.run_on(program, [each.body for each in functions], drop_needless_bounds, facts)
        passes.simplify(program, functions)
        passes.run(program, settle_parameters, program, facts)
        number_entries(program)
        passes.end_stage(program)
        return evaluated


def _lower(root: ir.Function, library: Library, checked: bool, memories: Shortcuts) -> None:
    """Take an entry point, or a library function that it needs, down to what WGSL has."""
    functions = ir.functions(root)
    blocks = [each.body for each in functions]
    if checked:
        passes.run_on(root, blocks, insert_checks, library)
    passes.simplify(root, functions)
    facts = find_ranges(root)
    passes.run_on(root, blocks, drop_needless_bounds, facts)
    if not checked:
        passes.run_on(root, blocks, drop_faults)
    signless = signless_powers(blocks)
    lowering = Lowering(library, facts, memories, halves_are_copied(functions), signless)
    passes.run_on(root, blocks, lowering.block)
    passes.simplify(root, functions)


def _polish(entry: ir.Entry, target: Target) -> None:
    """What serves the reader, and then what only one driver needs."""
    functions = ir.functions(entry)
    blocks = [each.body for each in functions]
    has_barriers = check_uniformity(entry)
    if target.for_reading:
        make_readable(entry, has_barriers)
        blocks = [each.body for each in ir.functions(entry)]
    elif not target.checked:
        # On an H100, passing arrays made sampling up to 8% slower.
        if not has_barriers and not target.nvidia:
            if passes.run(entry, group_aggregates, entry.body, functions[:-1]):
                passes.run_on(entry, functions, rebuild_expressions, Effects())
        passes.run_on(entry, blocks, share_expressions)
    if target.clamp_indices:
        passes.run_on(entry, blocks, memory.clamp_indices)
    if not target.standard:
        passes.run_on(entry, blocks, divide_unsigned)
    if target.llvmpipe or target.nvidia:
        passes.run(entry, hide_from_driver, blocks, target)


def shared_bytes(memories: Iterable[ir.Memory]) -> int:
    sizes = (x.length * byte_size(x.element) for x in memories if x.space == "workgroup")
    return sum(size + -size % 16 for size in sizes)


class Lowered(NamedTuple):
    """What the passes leave of an entry point, and what they found out."""

    module: Module
    own: list[ir.Memory]
    """For each of its arrays."""
    sources: list[Source]
    """For each uniform."""
    threads: Source
    reporting: Reporting
    needs: list[Need]
    stops: list[ir.Breakpoint]
    translation: Translation | None


def lower_entry(original: ir.Entry, layouts: Sequence[Layout], target: Target) -> Lowered:
    def compile_helper(python: FunctionType, *arguments: Any) -> ir.Function:
        function = passes.laid_out_from_library(python, *arguments)
        _lower(function, library, False, memories)
        return function

    with passes.collector_paused(), owning_crashes(original.loop or original.span):
        entry, library = ir.clone(original), Library(compile_helper)
        contended = {x for x, layout in zip(entry.arrays, layouts, strict=True) if layout.contended}
        passes.run(entry, settle_updates, entry, contended)
        if target.for_reading:
            prepare_for_reading(entry, layouts)
        passes.run(entry, lay_out, entry, layouts)
        translation = (
            Translation(without_unread_parts(ir.clone(entry))) if target.simulated else None
        )
        tables = passes.run(entry, place_tables, entry)
        blocks = [each.body for each in ir.functions(entry)]
        stops = [
            x for block in blocks for x in ir.statements(block) if isinstance(x, ir.Breakpoint)
        ]
        if not target.checked:
            passes.run(entry, drop_identity, blocks)
        reporting = Reporting(library, target)
        entry.params += reporting.kernel_id, ir.ZERO
        schedule = Schedule(entry)
        owned = {x.memory for x, layout in zip(entry.arrays, layouts, strict=True) if layout.owned}
        read = memory.read_memories(blocks)
        if target.tuned and entry.tunable and not target.checked:
            owned |= tune(schedule, layouts, target)
            blocks = [each.body for each in ir.functions(entry)]
        float_atomics = memory.fit_for_float_atomics(blocks) if target.float_atomics else set()
        halves = set()
        if target.halves:
            halves = memory.fit_for_halves(blocks, halves_are_copied(ir.functions(entry)))
        memories = Shortcuts(float_atomics, halves, owned)
        _lower(entry, library, target.checked, memories)
        passes.run(entry, reporting.rewrite, entry.body, ir.functions(entry)[:-1])
        blocks = [each.body for each in ir.functions(entry)]
        used = passes.run(entry, memory.declare_memory, blocks, float_atomics)
        for each in entry.arrays:  # tuning may load a vector just to store one of its components
            each.memory.read &= each.memory in read
        _polish(entry, target)
        wholes = [schedule.sources[each] for each in entry.params]
        ways = passes.run(entry, find_uniforms, entry).values()
        passes.end_stage(entry)
        sources = [wholes[k]._replace(args=(*wholes[k].args, *parts)) for k, *parts in ways]

        own = [each.memory for each in entry.arrays]
        channels = reporting.log.memory, reporting.report.memory
        storage = [each for each in dict.fromkeys((*own, tables, *channels)) if each in used]
        others = [each for each in used if each.space != "storage"]
        needed = needs(entry.size, shared_bytes(others), len(storage))
        module = Module(entry, storage + others, beyond_defaults(needed), target)
        return Lowered(
            module, own, sources, schedule.threads, reporting, needed, stops, translation
        )


def compile_shader(
    original: ir.Entry, layouts: Sequence[Layout], target: Target, portable: Callable[..., Shader]
) -> Shader:
    module, own, sources, threads, reporting, needed, stops, translation = lower_entry(
        original, layouts, target
    )
    entry, storage = module.main, [each for each in module.memories if each.space == "storage"]
    with passes.collector_paused(), owning_crashes(original.loop or original.span):
        written = write_modules([module])
    return Shader(
        name=entry.name,
        wgsl=written.wgsl,
        entry_point=written.entry_points[0],
        uniforms=written.bindings[0].fields if sources else (),
        immediate=not sources or written.bindings[0].access == "immediate",
        sources=sources,
        threads=threads,
        storage=written.bindings[bool(sources) :],
        arrays=[(own.index(each), each.read) for each in storage if each in own],
        tables=b"".join(written.tables.values()),
        prints=reporting.log.memory in storage,
        reports=reporting.report.memory in storage,
        decoder=reporting.messages,
        workgroup_size=entry.size,
        grouped=entry.grouped,
        needs=needed,
        uses_subgroups=module.uses_subgroups,
        breakpoints=[each.span.location() for each in stops if each.span],
        handwritten=[each.span.location() for each in module.helpers if each.wgsl and each.span],
        portable=portable,
        simulate=functools.partial(simulate, translation) if translation else None,
    )
