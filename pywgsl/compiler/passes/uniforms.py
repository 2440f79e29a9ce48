"""Finds what the device reads of the prologue, and makes each such value a 32-bit scalar."""

from __future__ import annotations

from collections.abc import Sequence

from ...language import operators as ops
from ...language.types import BOOL, I32, Type
from .. import ir


def find_uniforms(
    main: ir.Function, loop: ir.Parallel, helpers: Sequence[ir.Function]
) -> list[ir.Var]:
    blocks: list[ir.Block] = [[loop], *(helper.body for helper in helpers)]
    read = {expr for block in blocks for expr in ir.expressions(block)}
    prologue = main.body[:-1]
    assigned = (each.var for each in ir.statements(prologue) if isinstance(each, ir.Assign))
    uniforms: list[ir.Var] = []
    rebuilt: dict[ir.Expr, ir.Expr] = {}

    def scalars(value: ir.Expr, name: str) -> ir.Expr:
        """Send `value` as scalars, and give the expression that puts it together again."""
        if shape := value.type.shape:
            part = Type(value.type.scalar, shape[1:])
            labels = "0123" if part.shape else "xyzw"
            parts = (ir.Form("component", [value, ir.integer(k)], part) for k in range(shape[0]))
            sent = [
                scalars(each, f"{name}_{label}") for each, label in zip(parts, labels, strict=False)
            ]
            return ir.Form("construct", sent, value.type)
        uniforms.append(var := ir.Var(name, I32 if value.type == BOOL else value.type))
        prologue.append(ir.Assign(var, value))
        return ir.Op(ops.NOT_EQUAL, [var, ir.integer(0)], BOOL) if value.type == BOOL else var

    start: ir.Block = []
    for var in dict.fromkeys((*main.params, *assigned)):
        if var in read and (var.type.shape or var.type == BOOL):
            rebuilt[var] = local = ir.Var(var.name, var.type, named=True)
            start.append(ir.Assign(local, scalars(var, var.name)))
        elif var in read:
            uniforms.append(var)
    for statement in ir.statements(loop.blocks[0]):
        ir.rewrite(statement.args, lambda expr: rebuilt.get(expr, expr))
    loop.blocks[0][:0] = start
    main.body[:] = [*prologue, loop]
    return uniforms
