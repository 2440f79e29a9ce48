"""Hides integers from optimisers that get them wrong, by adding a uniform that is always zero."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ir
from ..ir.target import Target
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import I32, U32

_EXTREMES = (intrinsics.MIN, intrinsics.MAX, intrinsics.CLAMP)


def hide_from_driver(blocks: Sequence[ir.Block], target: Target) -> None:
    statements = [each for block in blocks for each in ir.statements(block)]
    has_loop = any(isinstance(each, (ir.Loop, ir.For)) for each in statements)

    def hidden(value: ir.Expr) -> ir.Expr:
        zero = ir.Convert(ir.ZERO, I32) if value.type.scalar is I32 else ir.ZERO
        return ir.Op(ops.ADD, [value, zero], value.type)

    for expr in ir.subexpressions(arg for each in statements for arg in each.args):
        if not isinstance(expr, ir.Op) or expr.args[0].type.scalar not in (I32, U32):
            continue
        # In Mesa 22.3, `while s < 3 { s += 1; if s == 0 { break; } }` runs once, or without end.
        if target.llvmpipe and has_loop and expr.primitive in (ops.EQUAL, ops.NOT_EQUAL):
            expr.args[1] = hidden(expr.args[1])
        # On an H100, `max(max(a, -b), c)` loses the minus, however it is spelt.
        if target.nvidia and expr.primitive in _EXTREMES:
            expr.args = [arg if _is_no_negation(arg) else hidden(arg) for arg in expr.args]


def _is_no_negation(expr: ir.Expr) -> bool:
    if isinstance(expr, ir.Op):
        if expr.primitive is ops.SUBTRACT and expr.args[0].is_size:
            return isinstance(expr.args[1], ir.Const)
        return expr.primitive in _EXTREMES
    return isinstance(expr, ir.Const) or (isinstance(expr, ir.Var) and expr.bounds is not None)
