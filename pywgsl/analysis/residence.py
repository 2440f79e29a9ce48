"""Finds the numbers of host code that come from the device, and so had better stay there."""

from __future__ import annotations

from collections import defaultdict

from .. import ir
from ..language.datatypes import ArrayType

_PURE = ir.Assign, ir.If, ir.For, ir.Loop, ir.Break, ir.Continue, ir.Return, ir.Comment


def can_move(expr: ir.Expr) -> bool:
    """Whether the device could compute it in the host's place."""
    if isinstance(expr, ir.Call):
        return all(isinstance(each, _PURE) for each in ir.reached(expr.function))
    return not isinstance(expr, (ir.View, ir.Extent, ir.Variant)) and not isinstance(
        expr.type, ArrayType
    )


def device_values(host: ir.Function) -> set[ir.Expr]:
    users: defaultdict[ir.Expr, list[ir.Assign]] = defaultdict(list)
    pending = []
    for statement in ir.statements(host.body):
        if isinstance(statement, ir.Assign):
            pending += [statement] * isinstance(statement.args[0], (ir.Read, ir.Total))
            for var in ir.variables(statement.args):
                users[var].append(statement)
    found: set[ir.Expr] = set()
    for statement in pending:
        if statement.var not in found and can_move(statement.args[0]):
            found.add(statement.var)
            pending += users[statement.var]
    return found
