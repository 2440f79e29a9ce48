"""Finds the smallest block that needs each variable, and its first and last use there."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Container
from typing import Any

from .. import ir
from ..language.datatypes import ArrayType, RecordType


def _stretches(body: ir.Block, wanted: Container[Any]) -> dict[Any, tuple[ir.Stmt, ir.Stmt]]:
    Trail = list[tuple[int, ir.Stmt]]
    paths: dict[Any, tuple[Trail, Trail]] = {}

    def visit(block: ir.Block, around: Trail) -> None:
        for statement in block:
            path = [*around, (id(block), statement)]
            nodes = ir.nodes(statement)
            arrays = [node.array.memory for node in nodes if getattr(node, "array", None)]
            for each in (*nodes, *arrays, getattr(statement, "var", None)):
                if each in wanted:
                    first, depth = paths.get(each, (path,))[0], 1
                    while depth < min(len(first), len(path)) and first[depth][0] == path[depth][0]:
                        depth += 1
                    paths[each] = first[:depth], path[:depth]
            for inner in statement.blocks:
                visit(inner, path)

    visit(body, [])
    return {each: (first[-1][1], last[-1][1]) for each, (first, last) in paths.items()}


def declarations(body: ir.Block, wanted: Container[Any]) -> dict[ir.Stmt, list[Any]]:
    """For each statement, the variables and arrays that it is the first of their block to use."""
    found = defaultdict(list)
    for each, (first, _) in _stretches(body, wanted).items():
        found[first].append(each)
    return found


def last_uses(function: ir.Function) -> dict[ir.Stmt, list[ir.Var]]:
    """For each statement of host code, the variables for arrays that are not needed after it."""
    arrays = {
        var
        for var in ir.assignments(function.body)
        if isinstance(var.type, (ArrayType, RecordType))
    }
    found = defaultdict(list)
    for var, (_, last) in _stretches(function.body, arrays).items():
        found[last].append(var)
    return found


def own_arrays(bodies: Collection[ir.Block]) -> set[ir.Memory]:
    """The `local` arrays that only one of these functions uses, which can then declare them."""
    users = Counter(
        x for body in bodies for x in {node.array.memory for node in ir.accesses([body])}
    )
    cleared = (x for body in bodies for x in ir.statements(body) if isinstance(x, ir.Zero))
    return {each.array.memory for each in cleared if users[each.array.memory] == 1}
