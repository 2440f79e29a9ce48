"""The derivative of one expression on numbers, in both directions."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from ... import ir
from ...language import intrinsics
from ...language import operators as ops
from ...language.datatypes import C64, Type
from ...stdlib import gradients, slopes
from .code import Code, zero


class Term(NamedTuple):
    """A part of a variable's cotangent."""

    value: ir.Expr
    masked: bool
    """Whether it may be zero because a branch was not taken."""
    position: int | None = None
    """The component or row that it is for, if not for the whole."""


def fitted(code: Code, value: ir.Expr, type: Type) -> ir.Expr:
    """Undo or repeat the broadcasting of a scalar."""
    if value.type is type:
        return value
    if not type.shape:
        return code.use(gradients.summed, value)
    return code.bind(ir.Construct([value] * (math.prod(type.shape) if type.shape[1:] else 1), type))


def guarded(code: Code, cotangent: ir.Expr, value: ir.Expr, by_component: bool = False) -> ir.Var:
    """`value`, but not NaN where the cotangent that it comes from is zero."""
    if not by_component or cotangent.type.shape != value.type.shape:
        if cotangent.type.shape:
            cotangent = code.use(gradients.magnitude, cotangent)
    helper = gradients.rows_if_used if value.type.shape[1:] else gradients.if_used
    return code.helper(helper, cotangent, code.variable(value))


def part_of(code: Code, whole: ir.Expr, position: int) -> ir.Var:
    if whole.type.shape[1:]:
        return code.bind(ir.Component(whole, ir.integer(position)))
    return code.bind(ir.Member(whole, position))


def pulled(
    code: Code, expr: Any, result: ir.Var, term: Term, active: Container[Any]
) -> Iterator[tuple[ir.Expr, Term]]:
    """What each active operand gets of the result's cotangent."""
    g, masked, args = term.value, term.masked, expr.args
    if isinstance(expr, (ir.Var, ir.Convert)):
        yield (args or [expr])[0], term
    elif isinstance(expr, ir.Op):
        for k, arg in enumerate(args):
            if arg in active and (found := _slope(code, expr, result, k, term)):
                yield arg, found
    elif isinstance(expr, ir.Member):
        for k, position in enumerate(expr.positions):
            yield args[0], Term(part_of(code, g, k) if expr.type.shape else g, masked, position)
    elif isinstance(expr, ir.Component) and isinstance(args[1], ir.Const):
        yield args[0], Term(g, masked, args[1].value)
    elif isinstance(expr, ir.Component):
        for k in range(args[0].type.shape[0]):
            yield args[0], Term(code.use(gradients.if_equal, g, args[1], ir.integer(k)), True, k)
    elif isinstance(expr, ir.Pick):
        for k, arg in enumerate(args[1:]):
            if arg in active:
                yield arg, Term(code.use(gradients.if_equal, g, args[0], ir.integer(k)), True)
    elif isinstance(expr, ir.Construct):
        parts = _taken_apart(code, g, args)
        yield from ((arg, Term(x, masked)) for arg, x in zip(args, parts, strict=True))
    else:
        raise AssertionError(f"{type(expr).__name__} is active")


def _taken_apart(code: Code, whole: ir.Expr, args: list[ir.Expr]) -> Iterator[ir.Expr]:
    shape, start = whole.type.shape, 0
    if len(args) == 1:
        yield fitted(code, whole, args[0].type)
    elif shape[1:]:
        rows = [part_of(code, whole, k) for k in range(shape[0])]
        by_row = len(args) == len(rows)
        yield from rows if by_row else (part_of(code, x, k) for x in rows for k in range(shape[1]))
    else:
        for arg in args:
            size = math.prod(arg.type.shape)
            yield code.bind(ir.Member(whole, *range(start, start := start + size)))


def _slope(code: Code, op: ir.Op, result: ir.Var, k: int, term: Term) -> Term | None:
    primitive, g, wanted = op.primitive, term.value, op.args[k].type
    elementwise = primitive in slopes.ELEMENTWISE
    rule = (slopes.ELEMENTWISE if elementwise else slopes.OTHERS)[primitive][k]
    if rule is None:
        return None
    scales = primitive in (ops.MULTIPLY, ops.DIVIDE) and isinstance(op.args[1 - k], ir.Const)
    finite = primitive in slopes.FINITE or (scales and (primitive is ops.MULTIPLY or not k))
    if primitive is ops.MULTIPLY and len(g.type.shape) == 1 + len(wanted.shape) and not term.masked:
        if not wanted.shape and op.args[1 - k].type is g.type:
            return Term(code.bind(ir.Op(intrinsics.DOT, [g, op.args[1 - k]], wanted)), False)
    turns = elementwise and g.type is C64 and primitive not in slopes.FINITE
    given = code.use(gradients.conjugated, g) if turns else g
    value = code.use(rule, given, result, *op.args, collective=bool(primitive.collective))
    value = code.use(gradients.conjugated, value) if turns else value
    if term.masked and not finite:
        value = guarded(code, g, value, elementwise)
    return Term(fitted(code, value, wanted), term.masked or primitive in slopes.CHOICES)


def pushed(code: Code, expr: Any, result: ir.Var, tangents: list[Any], transposed: Any) -> ir.Expr:
    """The result's tangent. An operand that has none has None in `tangents`."""
    if not any(tangents):
        return zero(expr.type)
    if isinstance(expr, ir.Op) and expr.primitive is not intrinsics.SELECT:
        rule = slopes.ELEMENTWISE.get(expr.primitive) or slopes.OTHERS[expr.primitive]
        parts = []
        for slope, tangent in zip(rule, tangents, strict=False):
            if slope and tangent and expr.primitive in slopes.ELEMENTWISE:
                parts.append(fitted(code, code.use(slope, tangent, result, *expr.args), expr.type))
            elif slope and tangent:
                together = bool(expr.primitive.collective)
                function, args = code.function(
                    slope, result, result, *expr.args, collective=together
                )
                parts += transposed(code, function, args[1:], [tangent])
        return code.sum(parts) or zero(expr.type)
    new = ir.copied(expr)
    floats = (x.type.scalar is expr.type.scalar for x in expr.args)
    new.args = [
        (tangent or zero(arg.type)) if is_float else arg
        for arg, tangent, is_float in zip(expr.args, tangents, floats, strict=True)
    ]
    return new
