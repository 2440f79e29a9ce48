"""Runs the compiler's stages in order."""

from __future__ import annotations

import functools
from types import FunctionType

from ..errors import CompileError
from ..language.types import F16
from . import ir
from .arguments import Signature, Target
from .assembly import DeviceCode, assemble
from .frontend.kernel import Program, evaluate_kernel
from .passes import memory
from .passes.aggregates import group_aggregates
from .passes.checks import insert_checks
from .passes.copies import propagate_copies
from .passes.dead_code import remove_dead_code, remove_parameters
from .passes.division import divide_unsigned
from .passes.effects import Effects
from .passes.expressions import rebuild_expressions
from .passes.halves import halves_are_copied
from .passes.jumps import remove_regions
from .passes.lowering import Library, Lowering, drop_needless_bounds
from .passes.opaque import hide_from_driver
from .passes.ranges import find_ranges
from .passes.reporting import Reporting, drop_faults, drop_identity
from .passes.sharing import share_expressions
from .passes.uniformity import check_uniformity
from .passes.uniforms import find_uniforms
from .shader import Shader
from .source import Code, Span
from .wgsl.header import settings_of


def compile_kernel(
    code: Code, function: FunctionType, signature: Signature, target: Target
) -> Shader:
    @functools.cache
    def retargeted(other: Target) -> Shader:
        if other != target and not shader.still_valid():
            raise RuntimeError(f"a global that `{shader.name}` reads has changed since it ran")
        return shader if other == target else compile_kernel(code, function, signature, other)

    try:
        program = evaluate_kernel(code, function, signature)
        settings = [] if "mapped" in function.__dict__ else settings_of(code, signature)
        shader = assemble(program, _run_passes(program, target), target, settings, retargeted)
        if target.simulated:
            shader.program = evaluate_kernel(code, function, signature, bool(shader.breakpoints))
        return shader
    except RecursionError:
        raise CompileError(
            "an expression or a chain of calls is nested too deeply to compile",
            "Split it into several statements.",
            (Span(code, code.node).location(),),
        ) from None


def _simplify(root: ir.Function, functions: list[ir.Function]) -> None:
    """`functions` come callees first, and only they call each other."""
    effects, unused = Effects(), dict[ir.Function, list[bool]]()
    for function in functions:
        remove_parameters(function, unused)
        propagate_copies(function)
        read = remove_dead_code(function, effects)
        rebuild_expressions(function, effects)
        wholes = {param.path[0] for param in function.params if param.path and param in read}
        read |= {param for param in function.params if param.path and param.path[0] in wholes}
        if function is not root and not function.wgsl and not read.issuperset(function.params):
            unused[function] = [param not in read for param in function.params]
            function.params = [param for param in function.params if param in read]


def _device_code(root: ir.Function) -> dict[ir.Function, ir.Block]:
    """What runs on the device of `root` and the functions that it calls, callees first."""
    last = root.body[-1] if root.body else None
    body = last.blocks[0] if isinstance(last, ir.Parallel) else root.body
    return {each: each.body for each in ir.functions(root, body)} | {root: body}


def _lower(
    root: ir.Function, library: Library, target: Target, float_atomics: set[ir.Memory]
) -> None:
    """Take the kernel, or a library function that it needs, down to what WGSL has."""
    functions = ir.functions(root)
    for function in functions:
        remove_regions(function.body)
    device = _device_code(root)
    if target.checked:
        for block in device.values():
            insert_checks(block, library)
    _simplify(root, functions)
    facts = find_ranges(root)
    for function in functions:
        drop_needless_bounds(function.body, facts)
    has_halves = any(x.array.element == F16 for x in memory.accesses(list(device.values())))
    lowering = Lowering(library, facts, float_atomics, has_halves and halves_are_copied(device))
    for block in device.values():
        if not target.checked:
            drop_faults(block)
        lowering.block(block)
    _simplify(root, functions)


def _run_passes(program: Program, target: Target) -> DeviceCode:
    def library_function(python: FunctionType, *arguments: object) -> ir.Function:
        function = program.library(python, *arguments)
        _lower(function, library, target._replace(checked=False), float_atomics)
        return function

    main, library = program.main, Library(library_function)
    blocks = list(_device_code(main).values())
    writes = (node for node in memory.accesses(blocks) if isinstance(node, ir.Store | ir.Atomic))
    written = {node.array for node in writes}
    float_atomics = memory.fit_for_float_atomics(blocks) if target.float_atomics else set()
    stops = [x for block in blocks for x in ir.statements(block) if isinstance(x, ir.Breakpoint)]
    if not target.checked:
        drop_identity(blocks)
    _lower(main, library, target, float_atomics)

    loop = main.body[-1]
    assert isinstance(loop, ir.Parallel)
    body = loop.blocks[0]
    reporting = Reporting(library, target)
    reporting.rewrite(body, ir.functions(main, body)[:-1])
    helpers = ir.functions(main, body)[:-1]
    main.params.append(reporting.kernel_id)
    blocks = list(_device_code(main).values())
    used = memory.declare_memory(blocks, float_atomics)
    cooperates = check_uniformity(loop, helpers)
    # On an H100, passing arrays made sampling up to 8% slower.
    if not cooperates and not target.nvidia and group_aggregates(body, helpers):
        for function in (*helpers, main):
            rebuild_expressions(function, Effects())
    if not target.checked:
        for block in blocks:
            share_expressions(block)
    _adapt(main, blocks, target)
    uniforms = find_uniforms(main, loop, helpers)

    breakpoints = [each.span.location() for each in stops if each.span]
    return DeviceCode(loop, helpers, uniforms, used, reporting, written, breakpoints)


def _adapt(main: ir.Function, blocks: list[ir.Block], target: Target) -> None:
    """What only one driver needs."""
    if target.clamp_indices:
        for block in blocks:
            memory.clamp_indices(block)
    if not target.standard:
        for block in blocks:
            divide_unsigned(block)
    if target.llvmpipe or target.nvidia:
        hide_from_driver(main, blocks, target)
