"""Reductions: a parallel loop's updates of a name from outside it."""

from __future__ import annotations

import ast
import math
from typing import Any

import numpy as np

from .. import ir
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import C64, F32
from ..language.primitive import PRIMITIVES, Primitive
from . import names
from .arithmetic import BINARY, promoted
from .conversions import common_type, constant, numeric_type
from .evaluator import Evaluator
from .values import Value

OPERATORS: dict[type, Primitive] = {
    each: BINARY[each] for each in (ast.Add, ast.Sub, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)
}
_EXTREMES: dict[Any, Primitive] = {min: intrinsics.MIN, max: intrinsics.MAX}
_EXTREMES |= {each: PRIMITIVES[each] for each in (np.minimum, np.maximum)}


def took_extreme(e: Evaluator, node: ast.Assign) -> bool:
    """Accumulate, if this is `best = max(best, ...)` or its like."""
    target, call = node.targets[0], node.value
    if not (
        isinstance(target, ast.Name) and target.id in e.frame.sealed and len(node.targets) == 1
    ):
        return False
    if (
        not isinstance(call, ast.Call)
        or call.keywords
        or not isinstance(call.func, (ast.Name, ast.Attribute))
    ):
        return False
    others = [each for each in call.args if getattr(each, "id", None) != target.id]
    callee = e.visit(call.func)
    if len(others) in (0, len(call.args)) or not any(callee is each for each in _EXTREMES):
        return False
    for each in others:
        accumulate(e, target, _EXTREMES[callee], e.visit(each))
    return True


def _combiner(primitive: Primitive) -> Primitive:
    """What joins two threads' results."""
    return ops.ADD if primitive is ops.SUBTRACT else primitive


def accumulate(e: Evaluator, target: ast.Name, primitive: Primitive, value: Value) -> None:
    b, name = e.b, target.id
    found = numeric_type(b, value, f"reducing into `{name}`")
    sites = e.frame.reduced.setdefault(name, [])
    if sites and _combiner(sites[0][0].primitive) is not _combiner(primitive):
        raise b.error(
            f"`{name}` is reduced with both `{sites[0][0].primitive.name}` and `{primitive.name}`",
            "Threads run in any order, so a loop can combine a name in only one way.",
        )
    held = value if isinstance(value, ir.Var) else ir.Const(value, found)
    sites.append((b.emit(ir.Accumulate(list(e.frame.reduced).index(name), primitive, held)), value))


def settle_types(
    e: Evaluator, outside: names.Names, body: ir.Block
) -> dict[str, tuple[Value, ir.Total]]:
    """Bring all that a loop adds to a name to one type. Gives each name's start and total."""
    b, totals, kept = e.b, {}, set(ir.statements(body))
    for number, (name, sites) in enumerate(e.frame.reduced.items()):
        sites = [each for each in sites if each[0] in kept]  # not those of a first try
        b.span, primitive = sites[0][0].span, _combiner(sites[0][0].primitive)
        start = names.read(b, name, outside[name])
        type = common_type(b, [start, *(value for _, value in sites)], f"reducing into `{name}`")
        if primitive.on_integers and type.scalar not in (F32, C64):
            primitive = primitive.on_integers
        type = promoted(b, primitive, type)
        for statement, value in sites:
            if statement.primitive is not ops.SUBTRACT:
                statement.primitive = primitive
            if not isinstance(value, ir.Var):
                statement.args[0] = constant(b, value, type)
                continue
            if type is C64 and value.type is not C64:
                real = value if value.type is F32 else ir.Convert(value, F32)
                value = ir.Op(ops.COMPLEX, [real, ir.Const(0.0, F32)], C64)
            if value.type.scalar is not type.scalar:
                value = ir.Convert(value, type.scalar.shaped(value.type.shape))
            if value.type is not type:
                value = ir.Construct([ir.copied(value) for _ in range(math.prod(type.shape))], type)
            statement.args[0] = value
        totals[name] = start, ir.Total(number, name, primitive, type)
    return totals
