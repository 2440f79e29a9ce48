"""Removes the stores, arrays and whole launches on which nothing depends.

A derivative repeats all of a function's work at first, and needs little of it.
"""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import Any

from .. import ir
from ..analysis.flow import Flow, is_array


def prune_program(program: ir.Program) -> None:
    flow = Flow(program.host.body)
    if not any(isinstance(x, ir.Variant) for x in ir.expressions(program.host.body)):
        written = any(flow.needs[flow.contents(x)] for x in program.host.params if is_array(x))
        for statement in ir.statements(program.host.body):
            view = next(iter(statement.args), None)
            if isinstance(view, ir.View) and view.method == "snapshot":
                # Two arguments may be one array.
                if not (written or flow.needs[flow.contents(view.args[0])]):
                    statement.args = view.args
        flow = Flow(program.host.body)
    arguments = (flow.contents(each) for each in program.host.params if is_array(each))
    keep(program.host.body, flow.needed_by([*flow.acting, *arguments]))


def prune(block: ir.Block, roots: Iterable[Any], around: Flow | None = None) -> set[Any]:
    """Keep only what `roots` need, and give that."""
    keep(block, needed := Flow(block, around).needed_by(roots))
    return needed


def keep(block: ir.Block, needed: Container[Any]) -> None:
    kept: ir.Block = []
    for statement in block:
        if statement in needed or isinstance(statement, ir.Comment):
            kept.append(statement)
            for inner in statement.blocks:
                keep(inner, needed)
            if isinstance(statement, (ir.Loop, ir.For)):
                statement.cells = [each for each in statement.cells if each in needed]
            if isinstance(statement, ir.Launch):
                _keep_in_launch(statement, needed)
        elif (statement,) in needed:  # of a helper, only the barrier is still needed
            restores = any(type(x) is ir.Barrier and x.restores for x in statement.args)
            kept.append(ir.Eval(ir.Barrier(restores=restores)).at(statement.span))
    block[:] = kept


def _keep_in_launch(launch: ir.Launch, needed: Container[Any]) -> None:
    entry = launch.entry
    keep(entry.body, needed)
    pairs = zip([*entry.params, *entry.arrays], launch.args[1:], strict=True)
    launch.args[1:] = [given for own, given in pairs if own in needed]
    entry.params = [each for each in entry.params if each in needed]
    entry.arrays = [each for each in entry.arrays if each in needed]
