"""Finds which of host code's arrays may have gaps, and which may be in the same memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from .. import ir
from ..language.datatypes import ArrayType, RecordType

_KEEP_ORDER = "reshape", "view", "held_like", "matching", "packed", "apart", "unshared"
"""These leave an array in C order, at the start of its memory, if it was so."""


class Origin(NamedTuple):
    """What an array may be."""

    memories: frozenset[Any] = frozenset()
    """Anything that tells apart the memories in which it may lie."""
    strided: bool = False
    """False if it is always in C order, at the start of its memory."""

    def __or__(self, other: Origin) -> Origin:
        return Origin(self.memories | other.memories, self.strided or other.strided)


class Origins:
    """It takes no account of the order of statements."""

    def __init__(
        self, host: ir.Function, params: Mapping[ir.Var, Origin], calls_give_views: bool = True
    ) -> None:
        self._calls_give_views = calls_give_views
        self._known: defaultdict[Any, Origin] = defaultdict(Origin, params)
        self._everything = frozenset().union(*(each.memories for each in params.values()))
        statements, before = ir.statements(host.body), None
        while before != self._known:
            before = dict(self._known)
            for each in statements:
                if isinstance(each, ir.Alloc):
                    self._known[each.var] |= Origin(frozenset([each]))
                elif isinstance(each, ir.Assign):
                    self._known[each.var] |= self.of(each.args[0])
                elif isinstance(each, ir.Store):
                    self._known[each.array.memory] |= self.of(each.args[1])

    def of(self, expr: ir.Expr) -> Origin:
        if not isinstance(expr.type, (ArrayType, RecordType)):
            return Origin()
        if isinstance(expr, (ir.Var, ir.Load)):
            return self._known[expr.array.memory if isinstance(expr, ir.Load) else expr]
        own = frozenset([expr])
        if isinstance(expr, ir.View):
            memories, strided = self.of(expr.args[0])
            if expr.is_new:
                return Origin(own, strided and expr.pattern != (False,))
            stays = expr.method in _KEEP_ORDER or (expr.method, expr.pattern) == ("index", (...,))
            return Origin(memories | own if expr.may_copy else memories, strided or not stays)
        found = Origin()
        if isinstance(expr, (ir.Call, ir.Variant)):  # which may also return what it captures
            found = Origin(own | self._everything, self._calls_give_views)
        for arg in expr.args:
            found |= self.of(arg)
        return found
