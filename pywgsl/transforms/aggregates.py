"""Gives helpers their tuples and records back, as WGSL's arrays and structs.

Until here each number in one is a parameter or field of its own, which every analysis prefers.
A struct is only as uniform as its least uniform field, so this is not for kernels with barriers.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .. import ir
from ..language.datatypes import Path, RecordType, row_of


class _Shape(NamedTuple):
    """A type, and how a flat list of values fills it. A single value has no `parts`."""

    type: Any
    parts: tuple[_Shape, ...] = ()

    def built(self, values: Iterator[ir.Expr]) -> ir.Expr:
        if not self.parts:
            return next(values)
        parts = [part.built(values) for part in self.parts]
        whole = parts[0].args[0] if isinstance(parts[0], ir.Member) else None
        if whole and whole.type is self.type:  # it was only taken apart to be put together again
            if all(ir.same(part, _member(whole, k)) for k, part in enumerate(parts)):
                return whole
        return ir.Construct(parts, self.type)

    def routes(self) -> list[tuple[int, ...]]:
        """The way to each value."""
        listed = [(k, *rest) for k, part in enumerate(self.parts) for rest in part.routes()]
        return listed or [()]


def _member(whole: ir.Expr, *route: int) -> ir.Expr:
    for position in route:
        whole = ir.Member(whole, position)
    return whole


def _place(key: str) -> str:
    words = "first", "second", "third", "fourth", "fifth", "sixth"
    return words[int(key)] if key.isdigit() and int(key) < len(words) else f"item_{key}"


class _Grouping:
    def __init__(self) -> None:
        self.structs: dict[Any, RecordType] = {}
        self.parameters: dict[ir.Function, list[_Shape]] = {}
        self.results: dict[RecordType, _Shape] = {}
        self.routes: dict[RecordType, list[tuple[int, ...]]] = {}

    def shape(self, leaves: Sequence[tuple[Path, Any]], title: str, depth: int = 0) -> _Shape:
        if len(leaves) == 1:
            return _Shape(leaves[0][1])
        groups = itertools.groupby(leaves, key=lambda leaf: leaf[0][depth])
        named = {step: self.shape(list(group), title, depth + 1) for step, group in groups}
        if len(named) == 1:
            return named.popitem()[1]
        record, types = next(iter(named))[0], [part.type for part in named.values()]
        keys = [key for _, key in named]
        is_array = not record and len(set(types)) == 1 and keys == list(map(str, range(len(keys))))
        if is_array:
            return _Shape(row_of(types[0], len(types)), (*named.values(),))
        labels = (key if record else _place(key) for key in keys)
        fields = list(zip(labels, types, strict=True))
        struct = RecordType(record or title, fields)
        return _Shape(self.structs.setdefault((struct.name, *fields), struct), (*named.values(),))

    def signature(self, helper: ir.Function) -> dict[ir.Expr, tuple[ir.Var, tuple[int, ...]]]:
        """Change a helper's parameters and result. Gives where each old parameter now is."""
        moved: dict[ir.Expr, tuple[ir.Var, tuple[int, ...]]] = {}
        shapes, params = [], []
        for _, group in itertools.groupby(helper.params, key=lambda var: var.path[:1] or var):
            members = list(group)
            name = members[0].path[0][1] if len(members) > 1 else ""
            shapes.append(self.shape([(var.path, var.type) for var in members], name.title()))
            params.append(ir.Var(name, shapes[-1].type, named=True) if name else members[0])
            if name:
                routes = shapes[-1].routes()
                moved |= {x: (params[-1], route) for x, route in zip(members, routes, strict=True)}
        helper.params, self.parameters[helper] = params, shapes
        if isinstance(old := helper.result, RecordType) and old.paths:
            leaves = [(path, type) for path, (_, type) in zip(old.paths, old.fields, strict=True)]
            self.results[old] = self.shape(leaves, old.name)
            helper.result, self.routes[old] = self.results[old].type, self.results[old].routes()
        return moved

    def rewrite(self, block: ir.Block, moved: dict[ir.Expr, Any]) -> None:
        old_types: dict[ir.Expr, RecordType] = {}

        def retyped(expr: ir.Expr) -> None:
            if expr.type in self.results:
                old_types[expr], expr.type = expr.type, self.results[expr.type].type

        def change(expr: ir.Expr) -> ir.Expr:
            if expr in moved:
                return _member(moved[expr][0], *moved[expr][1])
            if isinstance(expr, ir.Call) and expr.function in self.parameters:
                args = iter(expr.args)
                expr.args = [shape.built(args) for shape in self.parameters[expr.function]]
            elif isinstance(expr, ir.Member) and expr.args[0] in old_types:
                routes = self.routes[old_types[expr.args[0]]]
                return _member(expr.args[0], *routes[expr.positions[0]])
            elif isinstance(expr, ir.Construct) and expr.args and expr.type in self.results:
                return self.results[expr.type].built(iter(expr.args))
            retyped(expr)
            return expr

        for statement in ir.statements(block):
            ir.rewrite(statement.args, change)
            if isinstance(statement, ir.Assign):
                retyped(statement.var)


def group_aggregates(body: ir.Block, helpers: Sequence[ir.Function]) -> bool:
    """`helpers` come callees first. Says whether anything changed."""
    grouping, changed = _Grouping(), False
    for helper in helpers:
        moved = grouping.signature(helper)
        changed = changed or bool(moved or grouping.results)
        if changed:
            grouping.rewrite(helper.body, moved)
    if changed:
        grouping.rewrite(body, {})
    return changed
