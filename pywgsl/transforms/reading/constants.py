"""Finds the literals that the author wrote as globals, `Const` parameters or formulas of those."""

from __future__ import annotations

import ast
import math
import operator
from types import ModuleType
from typing import Any

import numpy as np

from ... import ir
from ...ir.source import Span
from ...language import operators as ops
from ...language.datatypes import F32, I32, I32_MAX, U32, Type

_OPERATORS = {
    ast.Add: (ops.ADD, operator.add),
    ast.Sub: (ops.SUBTRACT, operator.sub),
    ast.Mult: (ops.MULTIPLY, operator.mul),
    ast.Div: (ops.DIVIDE, operator.truediv),
    ast.FloorDiv: (ops.QUOTIENT, operator.floordiv),
}
_UNKNOWN = "", None


def spell_constants(entry: ir.Entry) -> None:
    """Each statement still has one operation, so its operands are among those of its syntax."""
    for statement in ir.reached(entry):
        if span := statement.span:
            operands = _operands(span.node)
            ir.rewrite(statement.args, lambda x: spelt(x, operands, span, entry.constants))  # noqa: B023


def spelt(expr: ir.Expr, nodes: list[ast.expr], span: Span, known: ir.Constants) -> ir.Expr:
    """`expr`, with a spelling if it is a literal whose value one of the `nodes` has."""
    if not isinstance(expr, ir.Const) or expr.type not in (I32, U32, F32):
        return expr
    for node in nodes:
        found = _formula(node, expr.type, span, known)
        if found and any(isinstance(x, ir.Named) for x in ir.subexpressions([found[0]])):
            with np.errstate(over="ignore"):
                value = np.float32(found[1]) if expr.type is F32 else found[1]
                if value == (np.float32(expr.value) if expr.type is F32 else expr.value):
                    expr = ir.Const(expr.value, expr.type)
                    expr.spelling = found[0]
                    return expr
    return expr


def _operands(node: Any) -> list[ast.expr]:
    if isinstance(node, (ast.stmt, ast.expr)) and not hasattr(node, "body"):
        found = [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
        return [x for each in found for x in getattr(each, "elts", [each])]
    return [node.body, node.orelse] if isinstance(node, ast.IfExp) else []


def _named(node: ast.expr, span: Span, known: ir.Constants) -> tuple[str, Any]:
    if isinstance(node, ast.Name):
        if node.id in span.code.locals or (span.code.file, node.id) not in known:
            return node.id.upper(), known.get((None, node.id))
        return node.id, known[span.code.file, node.id]
    if isinstance(node, ast.Attribute):
        name, whole = _named(node.value, span, known)
        if isinstance(whole, ModuleType):
            return node.attr.upper(), vars(whole).get(node.attr)
        if isinstance(whole, tuple) and node.attr in getattr(whole, "_fields", ()):
            return f"{name}_{node.attr}".upper(), getattr(whole, node.attr)
    return _UNKNOWN


def _formula(
    node: ast.expr, type: Type, span: Span, known: ir.Constants, is_whole: bool = True
) -> tuple[ir.Expr, Any] | None:
    """WGSL works out a formula of constants as Python does, in 64 bits, unless they have a type."""
    if isinstance(node, ast.BinOp) and node.op.__class__ in _OPERATORS and type is not U32:
        left, right = (_formula(x, type, span, known, False) for x in (node.left, node.right))
        primitive, function = _OPERATORS[node.op.__class__]
        if not (left and right) or primitive is (ops.QUOTIENT if type is F32 else ops.DIVIDE):
            return None
        if primitive in (ops.QUOTIENT, ops.DIVIDE) and not (left[1] >= 0 and right[1] > 0):
            return None
        value = function(left[1], right[1])
        return (ir.Op(primitive, [left[0], right[0]], type), value) if _fits(value, type) else None
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and type is not U32:
        inner = _formula(node.operand, type, span, known, False)
        return inner and (ir.Op(ops.NEGATE, [inner[0]], type), -inner[1])
    name, value = ("", node.value) if isinstance(node, ast.Constant) else _named(node, span, known)
    if value.__class__ not in (int, float) or not _fits(value, type):
        return None
    if not name:
        is_exact = type is not F32 or float(str(np.float32(value))) == value
        return (ir.Const(value, type), value) if is_exact else None
    own = I32 if isinstance(value, int) and abs(value) <= I32_MAX else type
    named = ir.Named(name, float(value) if own is F32 else value, own)
    if own is not type and not is_whole:
        return None
    return (named if own is type else ir.Convert(named, type)), value


def _fits(value: Any, type: Type) -> bool:
    if type is F32:
        return abs(value) < 1e38 and math.isfinite(value)
    return isinstance(value, int) and type.scalar.limits[0] < value <= type.scalar.limits[1]


def write_out_spellings(body: ir.Block) -> None:
    """Nothing may look for literals after this."""
    for statement in ir.statements(body):
        ir.rewrite(
            statement.args,
            lambda x: ir.copied(x.spelling) if isinstance(x, ir.Const) and x.spelling else x,
        )
