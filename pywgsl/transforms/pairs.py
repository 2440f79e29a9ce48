"""Lowers operations on the numbers of two words: i64, u64 and complex."""

from __future__ import annotations

from collections.abc import Callable

from .. import ir
from ..language import operators as ops
from ..language.datatypes import BOOL, C64, F32, U32, Type
from ..stdlib import longs


def lower_pair(expr: ir.Op | ir.Convert, call: Callable[..., ir.Expr]) -> ir.Expr:
    """`call` makes a call of a library function. What is left is the same on the two words."""
    if isinstance(expr, ir.Convert):
        return _converted(expr.args[0], expr.type, call)
    primitive, args = expr.primitive, expr.args
    if primitive is ops.COMPLEX:
        return ir.Bitcast(ir.Construct(args, C64.held), C64)
    if primitive in (ops.REAL, ops.IMAG):
        return ir.Member(ir.Bitcast(args[0], C64.held), primitive is ops.IMAG)
    for plain, mixed in ops.MIXED.items():
        if primitive is mixed:
            return ir.Op(plain, [call(longs.excess64, *args), ir.Const(0.0, F32)], BOOL)
    body = primitive.pair_bodies.get(args[0].type) or primitive.body
    return call(body, *args) if body else expr


def _converted(value: ir.Expr, to: Type, call: Callable[..., ir.Expr]) -> ir.Expr:
    source = value.type
    if to is F32:
        return call(longs.long_to_float, value)
    if source is F32:
        return call(longs.float_to_long, value, to=to)
    if not source.paired:
        return call(longs.widen, ir.Convert(value, U32) if source is BOOL else value, to=to)
    if to.paired:
        return ir.Bitcast(value, to)
    low = ir.Member(ir.Bitcast(value, source.held), 0)
    return low if to is U32 else ir.Convert(low, to)
