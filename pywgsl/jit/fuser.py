"""Runs the passes of `transforms.fusion` in order."""

from __future__ import annotations

from .. import ir
from ..analysis.access import entry_access, program_access
from ..analysis.effects import Effects
from ..errors import CompileError
from ..transforms.copies import propagate_copies
from ..transforms.dead_code import remove_unused
from ..transforms.fusion import fuse_loops
from ..transforms.fusion.teams import form_teams
from . import passes


def _refuse_lost_work(program: ir.Program) -> None:
    """`y = 2 * x` is Python's way to rename, and leaves the caller's `y` as it was."""
    host, launches = program.host, ir.launches(program)
    if host.result or not host.span or not all(x.entry.array_function for x in launches):
        return
    nodes = (x for each in ir.reached(host) for x in ir.nodes(each))
    if any(isinstance(x, (ir.Print, ir.Write, ir.Variant, ir.Read)) for x in nodes):
        return
    written = program_access(program, {x: entry_access(x.entry) for x in launches}).written
    if launches and written.isdisjoint(host.params) and not host.span.code.in_library:
        raise CompileError(
            f"`{host.name}` computes arrays, but neither returns nor stores them",
            "Write `return y`, or `y[...] = ` to change an argument.",
            (host.span.location(),),
        )


def fuse_program(program: ir.Program) -> None:
    _refuse_lost_work(program)
    passes.run(program, fuse_loops, program, passes.from_library)
    functions = ir.functions(program.host)
    passes.run_on(program, functions, propagate_copies)
    passes.run(program, remove_unused, functions, Effects())
    passes.run(program, form_teams, program, passes.from_library)
