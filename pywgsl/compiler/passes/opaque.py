"""Hides integers from optimisers that get them wrong, by adding a uniform that is always zero."""

from __future__ import annotations

from collections.abc import Sequence

from ...language import intrinsics
from ...language import operators as ops
from ...language.primitive import PRIMITIVES
from ...language.types import I32
from .. import ir
from ..arguments import Target

_EXTREMES = (intrinsics.MIN, intrinsics.MAX, PRIMITIVES[intrinsics.clamp])


def hide_from_driver(main: ir.Function, blocks: Sequence[ir.Block], target: Target) -> None:
    statements = [each for block in blocks for each in ir.statements(block)]
    has_loop = any(isinstance(each, ir.Loop | ir.For) for each in statements)
    zero = ir.Var("zero", I32)
    main.body.insert(0, ir.Assign(zero, ir.integer(0)))

    def hidden(value: ir.Expr) -> ir.Expr:
        opaque = zero if value.type.scalar == "i32" else ir.unsigned(zero)
        return ir.Op(ops.ADD, [value, opaque], value.type)

    for expr in ir.subexpressions(arg for each in statements for arg in each.args):
        if not isinstance(expr, ir.Op) or expr.args[0].type.scalar not in ("i32", "u32"):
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
