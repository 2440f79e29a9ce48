"""`break` and `continue`, whose meaning each kind of loop supplies."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field

from .. import ir
from . import names
from .evaluator import Evaluator, rule
from .statements import run


@dataclass
class Exits:
    """What `break` and `continue` become in a loop, and the names at each one."""

    on_break: Callable[[], list[ir.Stmt]]
    on_continue: Callable[[], ir.Stmt]
    breaks: list[names.Names] = field(default_factory=list)
    continues: list[names.Names] = field(default_factory=list)


@rule(ast.Break)
def _break(e: Evaluator, node: ast.Break) -> None:
    exits = e.frame.loops[-1]
    e.b.block += (each.at(e.b.span) for each in exits.on_break())
    exits.breaks.append(e.scope.names)
    e.frame.reachable = False


@rule(ast.Continue)
def _continue(e: Evaluator, node: ast.Continue) -> None:
    exits = e.frame.loops[-1]
    e.b.block.append(exits.on_continue().at(e.b.span))
    exits.continues.append(e.scope.names)
    e.frame.reachable = False


def run_round(e: Evaluator, body: list[ast.stmt], exits: Exits) -> list[names.Names]:
    """Run a loop's body once. Returns the names on each path that reaches the next round."""
    e.frame.loops.append(exits)
    run(e, body)
    e.frame.loops.pop()
    onward, exits.continues = exits.continues, []
    return [*onward, e.scope.names] if e.frame.reachable else onward
