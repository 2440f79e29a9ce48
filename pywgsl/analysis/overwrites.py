"""Finds out which of the host's arrays each statement may change.

It follows pairs of variables that may share memory, so two that a loop swaps stay apart.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from .. import ir
from .access import entry_access
from .flow import is_array

Sharing = dict[Any, frozenset[Any]]
"""For each variable, those that may be in its memory, and itself."""


def overwrites(body: ir.Block) -> defaultdict[ir.Stmt, set[Any]]:
    """For each statement, the variables whose elements it, or one in it, may write.

    Parameters and the results of calls are taken to have memory of their own.
    """
    found: defaultdict[ir.Stmt, set[Any]] = defaultdict(set)
    targets: dict[ir.Stmt, list[ir.Expr]] = {x: _written(x) for x in ir.statements(body)}

    def visit(block: ir.Block, sharing: Sharing) -> Sharing:
        for statement in block:
            if isinstance(statement, (ir.Assign, ir.Alloc)) and is_array(statement.var):
                sharing = _assigned(sharing, statement.var, _source(statement))
            elif isinstance(statement, ir.If):
                sharing = _either(*(visit(arm, sharing) for arm in statement.blocks))
            elif statement.blocks:
                before = None
                while sharing != before:
                    before, sharing = sharing, _either(sharing, visit(statement.blocks[0], sharing))
            found[statement].update(*(sharing.get(x, {x}) for x in targets[statement]))
            found[statement].update(*(found[x] for inner in statement.blocks for x in inner))
        return sharing

    visit(body, {})
    return found


def _written(statement: ir.Stmt) -> list[ir.Expr]:
    if isinstance(statement, ir.Launch):
        written = entry_access(statement.entry).written
        pairs = zip(statement.entry.arrays, statement.arrays, strict=True)
        return [given for own, given in pairs if own in written]
    if isinstance(statement, ir.Eval) and getattr(statement.args[0], "writes", False):
        return statement.args[0].args[:1]
    return statement.args[:1] if isinstance(statement, ir.Write) else []


def _source(statement: ir.Stmt) -> ir.Expr | None:
    value = statement.args[0] if isinstance(statement, ir.Assign) else None
    if isinstance(value, ir.View) and not value.is_new:
        return value.args[0]
    return value if isinstance(value, ir.Var) else None


def _assigned(sharing: Sharing, var: ir.Var, source: ir.Expr | None) -> Sharing:
    group = frozenset({var, *(sharing.get(source, {source}) if source else ())})
    after = sharing | {x: sharing[x] - {var} for x in sharing.get(var, ())}
    return after | {x: after.get(x, frozenset({x})) | {var} for x in group} | {var: group}


def _either(first: Sharing, second: Sharing) -> Sharing:
    return first | {var: group | first.get(var, group) for var, group in second.items()}
