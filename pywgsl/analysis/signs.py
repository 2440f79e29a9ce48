"""Finds floats that cannot be below zero, though they may be NaN."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from .. import ir
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import F32
from ..language.primitive import PRIMITIVES
from ..stdlib import numeric

_NEVER = {intrinsics.ABS, *(PRIMITIVES[each] for each in (np.sqrt, np.exp))}
_IF_ALL = {ops.ADD, ops.MULTIPLY, ops.POWER, intrinsics.MIN, PRIMITIVES[np.minimum]}
_IF_ANY = {intrinsics.MAX, PRIMITIVES[np.maximum]}
_BOUNDED = {intrinsics.CLAMP, PRIMITIVES[numeric.clip]}
DEPTH = 8


def signless_powers(bodies: Iterable[ir.Block]) -> set[ir.Expr]:
    """The powers whose base is never negative."""
    statements = [each for body in bodies for each in ir.statements(body)]
    powers = [
        x
        for x in ir.subexpressions(arg for each in statements for arg in each.args)
        if type(x) is ir.Op and x.primitive is ops.POWER
    ]
    values: defaultdict[ir.Expr, list[ir.Expr]] = defaultdict(list)
    for each in statements if powers else ():
        if isinstance(each, ir.Assign):
            values[each.var].append(each.args[0])

    def signless(expr: ir.Expr, depth: int) -> bool:
        if expr.type.scalar is not F32 or depth > DEPTH:
            return False
        if isinstance(expr, ir.Const):
            return bool((np.asarray(expr.value) >= 0).all())
        if isinstance(expr, ir.Var):
            return len(values[expr]) == 1 and signless(values[expr][0], depth + 1)
        known = (signless(arg, depth + 1) for arg in expr.args)
        if not isinstance(expr, ir.Op):
            return isinstance(expr, (ir.Member, ir.Construct)) and all(known)
        if expr.primitive in _BOUNDED:
            return all(list(known)[1:])
        return (
            expr.primitive in _NEVER
            or (expr.primitive in _IF_ALL and all(known))
            or (expr.primitive in _IF_ANY and any(known))
        )

    return {each for each in powers if signless(each.args[0], 0)}
