"""Puts a `Shader` together from the finished IR."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import NamedTuple

from ..errors import Location
from . import ir
from .arguments import Target
from .frontend.gpu_forms import byte_size
from .frontend.kernel import Program
from .host import compile_prologue
from .limits import beyond_defaults, needs
from .passes.reporting import Reporting
from .shader import Binding, Shader
from .wgsl.module import Module, write_module
from .wgsl.statements import array_type


class DeviceCode(NamedTuple):
    """What the passes leave, and what they found out."""

    loop: ir.Parallel
    helpers: list[ir.Function]
    uniforms: list[ir.Var]
    memories: list[ir.Memory]
    reporting: Reporting
    written: set[ir.Array]
    breakpoints: list[Location]


def assemble(
    program: Program,
    code: DeviceCode,
    target: Target,
    settings: list[str],
    retargeted: Callable[[Target], Shader],
) -> Shader:
    main, (loop, helpers, uniforms, _, reporting, *_) = program.main, code
    owners: dict[ir.Memory, int | None] = {}
    for position, array in enumerate(program.arrays):
        owners.setdefault(array.memory, position)
    arrays = list(owners)
    owners |= dict.fromkeys((reporting.log.memory, reporting.report.memory))
    storage = [each for each in owners if each in code.memories]
    others = [each for each in code.memories if each.space != "storage"]
    shared = [each.length * byte_size(each.element) for each in others if each.space == "workgroup"]
    needed = needs(loop.size, sum(-(-size // 16) * 16 for size in shared), len(storage))
    module = Module(
        main,
        loop,
        helpers,
        uniforms,
        storage + others,
        settings,
        beyond_defaults(needed),
        target,
    )
    wgsl, names = write_module(module)
    prologue = main.body[:-1]
    formats = {"f32": "f", "i32": "i", "u32": "I"}
    return Shader(
        name=main.name,
        wgsl=wgsl,
        entry_point=names[main],
        bindings=[
            Binding(
                names.get(each, each.name), owners[each], array_type(each), each.read, each.written
            )
            for each in (arrays if target.simulated else storage)
        ],
        written=[array in code.written for array in program.arrays],
        uniforms=[(names[var].partition(".")[2], str(var.type)) for var in uniforms],
        uniform_layout=struct.Struct("<" + "".join(formats[var.type.scalar] for var in uniforms)),
        prologue=compile_prologue(main, uniforms),
        prologue_prints=any(
            isinstance(each, ir.Print)
            for block in (prologue, *(x.body for x in ir.functions(main, prologue)[:-1]))
            for each in ir.statements(block)
        ),
        workgroup_size=loop.size,
        grouped=loop.grouped,
        needs=needed,
        uses_subgroups=module.uses_subgroups,
        messages=reporting.messages,
        reports=reporting.report.memory in code.memories,
        breakpoints=code.breakpoints,
        handwritten=[each.span.location() for each in helpers if each.wgsl and each.span],
        still_valid=program.still_valid,
        target=target,
        retargeted=retargeted,
    )
