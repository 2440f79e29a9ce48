"""Drops arithmetic that does nothing, and puts together what was only taken apart."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import ir
from ...language import operators as ops
from ...language.datatypes import F32, I32, I32_MAX
from ...language.intrinsics import SELECT


def fold_expressions(body: ir.Block) -> None:
    for statement in ir.statements(body):
        ir.rewrite(statement.args, _folded)


def _literal(expr: ir.Expr) -> Any:
    """A number that the author did not name."""
    is_plain = isinstance(expr, ir.Const) and not expr.spelling and not expr.type.shape
    return expr.value if is_plain else None  # type: ignore[attr-defined]


def _is(expr: ir.Expr, primitive: Any) -> bool:
    return isinstance(expr, ir.Op) and expr.primitive is primitive


def _folded(expr: ir.Expr) -> ir.Expr:
    args = expr.args
    if isinstance(expr, ir.Component) and isinstance(args[1], ir.Const):
        if len(args[0].type.shape) == 1:
            return ir.Member(args[0], args[1].value)
    if isinstance(expr, ir.Construct) and args and (whole := _whole_of(args)):
        return whole if whole.type is expr.type else expr
    if isinstance(expr, ir.Pick) and (whole := _whole_of(args[1:])):
        return ir.Component(whole, args[0]) if whole.type.shape or whole.type.is_array else expr
    if not isinstance(expr, ir.Op):
        return expr
    kept = _kept(expr)
    # WGSL gives an expression of literals another type, and refuses some.
    return kept if kept and kept.type is expr.type and ir.variables([kept]) else expr


def _whole_of(parts: list[ir.Expr]) -> ir.Expr | None:
    """The value whose parts these are, all and in order."""
    if not parts[0].args:
        return None
    whole = parts[0].args[0]
    count = len(getattr(whole.type, "fields", ())) or next(iter(whole.type.shape), 0)
    for k, part in enumerate(parts):
        is_member = isinstance(part, ir.Member) and part.positions == (k,)
        is_item = isinstance(part, ir.Component) and _literal(part.args[1]) == k
        if not (is_member or is_item) or not _is_same_place(part.args[0], whole):
            return None
    return whole if count == len(parts) else None


def _is_same_place(a: ir.Expr, b: ir.Expr) -> bool:
    has_composite = any(isinstance(x, ir.Const) and x.type.shape for x in ir.subexpressions([a]))
    return not has_composite and ir.same(a, b)


def _kept(expr: ir.Op) -> ir.Expr | None:
    primitive, args = expr.primitive, expr.args
    if primitive is SELECT and _literal(args[2]) is not None:
        return args[bool(_literal(args[2]))]
    if primitive is ops.MULTIPLY and 1 in (values := list(map(_literal, args))):
        return args[1 - values.index(1)]
    if primitive not in (ops.ADD, ops.SUBTRACT):
        return None
    left, right = args
    # WGSL lets a driver ignore the sign of a zero, and so drop a sum with one.
    if _is_plain_zero(right) or (primitive is ops.ADD and _is_plain_zero(left)):
        return left if _is_plain_zero(right) else right
    if primitive is ops.ADD and _is(right, ops.NEGATE) and expr.type.scalar is F32:
        return ir.Op(ops.SUBTRACT, [left, right.args[0]], expr.type)
    if primitive is ops.ADD and expr.type is I32:
        return _undivided(left, right) or _one_offset(left, right)
    return None


def _is_plain_zero(expr: ir.Expr) -> bool:
    return isinstance(expr, ir.Const) and not expr.spelling and not np.any(np.asarray(expr.value))


def _undivided(product: ir.Expr, rest: ir.Expr) -> ir.Expr | None:
    """`s / 4 * 4 + s % 4` is `s`."""
    if _is(rest, ops.REMAINDER) and _is(product, ops.MULTIPLY):
        (quotient, factor), (whole, divisor) = product.args, rest.args
        if _is(quotient, ops.QUOTIENT) and isinstance(divisor, ir.Const) and divisor.value:
            if all(map(_is_same_place, (*quotient.args, factor), (whole, divisor, divisor))):
                return whole
    return None


def _one_offset(left: ir.Expr, right: ir.Expr) -> ir.Expr | None:
    if _is(left, ops.ADD) and None not in (terms := (_literal(left.args[1]), _literal(right))):
        if abs(total := sum(terms)) <= I32_MAX:
            return ir.Op(ops.ADD, [left.args[0], ir.integer(total)], I32) if total else left.args[0]
    return None
