"""Gives a tuple of numbers that code indexes at run time one `const`, under its own name."""

from __future__ import annotations

from typing import Any

from ... import ir
from ...language.datatypes import F32, I32, U32, row_of


def name_lookups(body: ir.Block) -> None:
    for statement in ir.statements(body):
        ir.rewrite(statement.args, _looked_up)


def _values(pick: ir.Expr) -> Any:
    items: list[Any] = pick.args[1:]
    is_table = isinstance(pick, ir.Pick) and pick.type in (I32, U32, F32)
    is_table = is_table and all(isinstance(x, ir.Const) for x in items)
    return tuple(x.value for x in items) if is_table else None


def _looked_up(expr: ir.Expr) -> ir.Expr:
    if not isinstance(expr, ir.Pick):
        return expr
    position, *items = expr.args
    row = row_of(expr.type, len(items))
    if values := _values(expr):
        if not expr.spelling or any(step.isdecimal() for step in expr.spelling.split(".")):
            return expr
        return ir.Component(ir.Named(expr.spelling, values, row), position)

    # For `K[i][j]` the front end picks from each column, unless all of that is the same.
    columns: list[Any] = [x for x in items if not isinstance(x, ir.Const)]
    if not columns or not all(map(_values, columns)):
        return expr
    name, first = columns[0].spelling.rpartition(".")[0], columns[0].args
    if not name or not all(
        x.spelling == f"{name}.{k}" and len(x.args) == len(first) and ir.same(x.args[0], first[0])
        for k, x in enumerate(items)
        if isinstance(x, ir.Pick)
    ):
        return expr
    height = len(first) - 1
    rows = zip(
        *((x.value,) * height if isinstance(x, ir.Const) else _values(x) for x in items),
        strict=True,
    )
    table = ir.Named(name, tuple(rows), row_of(row, height))
    return ir.Component(ir.Component(table, first[0]), position)
