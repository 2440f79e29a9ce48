"""Leaves out the loads of fields and components that nothing goes on to use.

`a[j].pos` loads a whole element and then takes a part of it. A GPU drops the rest, so that is no
race with a thread that writes `a[j].vel`.
"""

from __future__ import annotations

from collections import defaultdict

from .. import ir
from ..language.datatypes import StructType
from ..language.primitive import host_value


def without_unread_parts(entry: ir.Entry) -> ir.Entry:
    if not entry.parted and not any(isinstance(each.item, StructType) for each in entry.arrays):
        return entry
    statements = ir.reached(entry)
    sources: defaultdict[ir.Expr, list[ir.Expr]] = defaultdict(list)
    pending: list[tuple[ir.Expr, int | None]] = []
    """What is used, and which component of it if only one is."""
    for statement in statements:
        for node in ir.nodes(statement):
            if isinstance(node, ir.Call) and not node.function.python:
                for param, arg in zip(node.function.params, node.args, strict=True):
                    sources[param].append(arg)
            elif isinstance(node, ir.Assign):
                sources[node.var].append(node.args[0])
            elif not isinstance(node, ir.Member | ir.Construct | ir.Bitcast):
                pending += ((arg, None) for arg in node.args)
    used = set()
    for expr, part in pending:
        if (expr, part) in used:
            continue
        used.add((expr, part))
        if isinstance(expr, ir.Member) and expr.args[0].type.shape:
            pending += ((expr.args[0], k) for k in expr.positions)
        elif (
            isinstance(expr, ir.Construct)
            and part is not None
            and expr.type.shape == (len(expr.args),)
        ):
            pending.append((expr.args[part], None))
        elif isinstance(expr, ir.Member | ir.Construct | ir.Bitcast):
            pending += ((arg, None) for arg in expr.args)
        pending += ((source, part) for source in sources[expr])
    read = {expr for expr, _ in used}

    def change(expr: ir.Expr) -> ir.Expr:
        unread = isinstance(expr, ir.Load) and expr.array.item and expr not in read
        return ir.Const(host_value(0, expr.type), expr.type) if unread else expr

    for statement in statements:
        ir.rewrite(statement.args, change)
    return entry
