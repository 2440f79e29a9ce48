"""Runs the passes of `transforms.fusion` in order."""

from __future__ import annotations

from .. import ir
from ..analysis.effects import Effects
from ..transforms.copies import propagate_copies
from ..transforms.dead_code import remove_unused
from ..transforms.fusion import fuse_loops
from ..transforms.fusion.teams import form_teams
from . import passes


def fuse_program(program: ir.Program) -> None:
    passes.run(program, fuse_loops, program, passes.from_library)
    functions = ir.functions(program.host)
    passes.run_on(program, functions, propagate_copies)
    passes.run(program, remove_unused, functions, Effects())
    passes.run(program, form_teams, program, passes.from_library)
