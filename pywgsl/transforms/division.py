"""Divides without signs where none can occur, which takes a GPU fewer instructions.

The conversions would only clutter a shader that people read, so this is for devices alone.
"""

from __future__ import annotations

from .. import ir
from ..language import operators as ops
from ..language.datatypes import I32, U32


def divide_unsigned(block: ir.Block) -> None:
    for statement in ir.statements(block):
        ir.rewrite(statement.args, _unsigned)


def _unsigned(expr: ir.Expr) -> ir.Expr:
    if isinstance(expr, ir.Op) and expr.primitive in (ops.QUOTIENT, ops.REMAINDER):
        if expr.type == I32:
            result = ir.Op(expr.primitive, list(map(ir.unsigned, expr.args)), U32)
            return ir.Convert(result, I32)
    return expr
