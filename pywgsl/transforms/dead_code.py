"""Removes the statements and parameters on which nothing depends."""

from __future__ import annotations

import itertools
from collections import defaultdict

from .. import ir
from ..analysis.effects import Effects

_KEPT = (ir.Loop, ir.Break, ir.Continue, ir.Return, ir.Identify)


def _remove_dead_code(function: ir.Function, effects: Effects) -> set[ir.Expr]:
    """Returns the variables that are still read."""
    parents: dict[ir.Stmt, ir.Stmt | None] = {}
    writers: defaultdict[ir.Expr, list[ir.Stmt]] = defaultdict(list)
    work: list[ir.Stmt] = []

    def survey(block: ir.Block, parent: ir.Stmt | None) -> None:
        for statement in block:
            parents[statement] = parent
            if (
                isinstance(statement, ir.Assign) and statement.args[0] is not statement.var
            ) or isinstance(statement, ir.Alloc):
                writers[statement.var].append(statement)
            if isinstance(statement, _KEPT) or effects.statement_acts(statement):
                work.append(statement)
            for inner in statement.blocks:
                survey(inner, statement)

    _drop_last_jump(function.body, ir.Return)
    survey(function.body, None)
    live: set[ir.Stmt] = set()
    read: set[ir.Expr] = set()
    while work:
        statement = work.pop()
        if statement not in live:
            live.add(statement)
            if parent := parents[statement]:
                work.append(parent)
            for expr in ir.subexpressions(statement.args):
                if isinstance(expr, ir.Var) and expr not in read:
                    read.add(expr)
                    work += writers[expr]

    def sweep(block: ir.Block) -> None:
        kept: ir.Block = []
        comments: ir.Block = []
        for statement in block:
            if isinstance(statement, ir.Comment):
                same_place = comments and comments[-1].span == statement.span
                comments = [*comments, statement] if same_place else [statement]
            elif statement in live:
                if comments and _describes(comments[0], statement):
                    kept += comments
                comments = []
                if isinstance(statement, ir.Assign) and statement.var not in read:
                    statement = ir.Eval(*statement.args).at(statement.span)
                kept.append(statement)
                for inner in statement.blocks:
                    sweep(inner)
                if isinstance(statement, (ir.Loop, ir.For)):
                    _drop_last_jump(statement.blocks[0], ir.Continue)
        block[:] = kept

    sweep(function.body)
    _drop_last_jump(function.body, ir.Return)
    return read


def _drop_last_jump(block: ir.Block, kind: type[ir.Stmt]) -> None:
    if block and isinstance(block[-1], kind) and not block[-1].args:
        block.pop()


def _describes(comment: ir.Stmt, statement: ir.Stmt) -> bool:
    """False if the statement under the comment is gone, and this is a later one."""
    if not comment.span or not statement.span or comment.span.code is not statement.span.code:
        return True
    return bool(statement.span.node.lineno <= comment.span.node.end_lineno)


def remove_unused(functions: list[ir.Function], effects: Effects) -> None:
    """`functions` come callees first. The last keeps its parameters."""
    kept: dict[ir.Function, list[bool]] = {}
    for function in functions:
        for expr in ir.expressions(function.body) if kept else ():
            if isinstance(expr, ir.Call) and expr.function in kept:
                expr.args = list(itertools.compress(expr.args, kept[expr.function]))
        read = _remove_dead_code(function, effects)
        wholes = {param.path[0] for param in function.params if param.path and param in read}
        read |= {param for param in function.params if param.path and param.path[0] in wholes}
        if (
            function is not functions[-1]
            and not function.wgsl
            and not read.issuperset(function.params)
        ):
            kept[function] = [param in read for param in function.params]
            function.params = [param for param in function.params if param in read]
