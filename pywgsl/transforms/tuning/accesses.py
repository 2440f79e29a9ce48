"""Gives each load from storage, and each position in storage, a statement of its own."""

from __future__ import annotations

from typing import Any

from ... import ir
from ...language import operators as ops
from ..code import is_stored


def name_accesses(block: ir.Block) -> None:
    done: ir.Block = []

    def set_aside(expr: ir.Expr, name: str, statement: ir.Stmt) -> ir.Var:
        done.append(ir.Assign(var := ir.Var(name, expr.type), expr).at(statement.span))
        return var

    def visit(node: Any, statement: ir.Stmt) -> None:
        # The right side of `and` and `or` may not be wanted.
        lazy = getattr(node, "primitive", None) in (ops.AND, ops.OR)
        for position, arg in enumerate(node.args[: 1 if lazy else None]):
            visit(arg, statement)
            if type(arg) is ir.Load and is_stored(arg) and type(node) is not ir.Assign:
                node.args[position] = set_aside(arg, f"{arg.array.name}_value", statement)
        if is_stored(node) and node.args[0].args:
            node.args[0] = set_aside(node.args[0], f"{node.array.name}_index", statement)

    for statement in block:
        visit(statement, statement)
        for inner in statement.blocks:
            name_accesses(inner)
        done.append(statement)
    block[:] = done
