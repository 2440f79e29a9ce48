"""Finds out whether f16 elements have to be loaded with the exact bits of their NaNs.

That takes twice the instructions, and arithmetic would lose those bits anyway.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import ir
from ..language import operators as ops
from ..language.datatypes import F16
from ..language.intrinsics import SELECT

_ARITHMETIC = (ops.ADD, ops.SUBTRACT, ops.MULTIPLY, ops.DIVIDE)
_MOVES = ir.Member, ir.Construct, ir.Component, ir.Pick


def halves_are_copied(functions: Sequence[ir.Function]) -> bool:
    """Whether a loaded f16 can reach anything but arithmetic."""
    if not any(x.array.element is F16 for x in ir.accesses(each.body for each in functions)):
        return False
    users: dict[Any, list[Any]] = {}
    """Where the value of an expression, a variable or a function goes."""
    pending: list[Any] = []
    for function in functions:
        for statement in ir.statements(function.body):
            for node in ir.nodes(statement):
                if isinstance(node, ir.Load) and node.array.element == F16:
                    pending.append(node)
                if isinstance(node, ir.Call) and not node.function.wgsl:
                    users.setdefault(node.function, []).append(node)
                    targets: list[Any] = node.function.params
                elif isinstance(node, (ir.Assign, ir.Return)):
                    targets = [getattr(node, "var", function)]
                else:
                    targets = [node] * len(node.args)
                for arg, target in zip(node.args, targets, strict=False):
                    users.setdefault(arg, []).append(target)
    seen = set(pending)
    while pending:
        for user in users.get(pending.pop(), ()):
            primitive = getattr(user, "primitive", None)
            if primitive in _ARITHMETIC or user in seen:
                continue
            is_call = isinstance(user, ir.Call) and not user.function.wgsl
            moves = primitive is SELECT or isinstance(user, _MOVES)
            if not (moves or is_call or isinstance(user, (ir.Var, ir.Function))):
                return True
            seen.add(user)
            pending.append(user)
    return False
