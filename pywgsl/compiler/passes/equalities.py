"""Hides tests of integer equality from llvmpipe's loop analysis.

In Mesa 22.3, `while s < 3 { s += 1; if s == 0 { break; } }` runs once, or without end.
It only happens if both sides are constants or counters, so one side gets a uniform zero added.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...language import operators as ops
from ...language.types import I32, U32
from .. import ir


def hide_equalities(main: ir.Function, blocks: Sequence[ir.Block]) -> None:
    statements = [each for block in blocks for each in ir.statements(block)]
    if not any(isinstance(each, ir.Loop | ir.For) for each in statements):
        return
    zero = ir.Var("zero", I32)
    main.body.insert(0, ir.Assign(zero, ir.integer(0)))
    for expr in ir.subexpressions(arg for each in statements for arg in each.args):
        if isinstance(expr, ir.Op) and expr.primitive in (ops.EQUAL, ops.NOT_EQUAL):
            if (type := expr.args[1].type) in (I32, U32):
                opaque = zero if type == I32 else ir.unsigned(zero)
                expr.args[1] = ir.Op(ops.ADD, [expr.args[1], opaque], type)
