"""Finds out whether f16 elements have to be loaded with the exact bits of their NaNs.

That takes twice the instructions, and arithmetic would lose those bits anyway.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...language import operators as ops
from ...language.types import F16
from .. import ir
from .expressions import SELECT

_ARITHMETIC = (ops.ADD, ops.SUBTRACT, ops.MULTIPLY, ops.DIVIDE)
_MOVES = ("member", "construct", "component", "pick")


def halves_are_copied(code: Mapping[ir.Function, ir.Block]) -> bool:
    """Whether a loaded f16 can reach anything but arithmetic."""
    users: dict[Any, list[Any]] = {}
    """Where the value of an expression, a variable or a function goes."""
    pending: list[Any] = []
    for function, block in code.items():
        for statement in ir.statements(block):
            for node in ir.nodes(statement):
                if isinstance(node, ir.Load) and node.array.element == F16:
                    pending.append(node)
                if isinstance(node, ir.Call) and not node.function.wgsl:
                    users.setdefault(node.function, []).append(node)
                    targets: list[Any] = node.function.params
                elif isinstance(node, ir.Assign | ir.Return):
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
            moves = primitive is SELECT or getattr(user, "kind", "") in _MOVES
            if not (moves or is_call or isinstance(user, ir.Var | ir.Function)):
                return True
            seen.add(user)
            pending.append(user)
    return False
