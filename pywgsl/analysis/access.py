"""Finds out which of a program's array arguments it may read, and which it may write."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from .. import ir


class Access(NamedTuple):
    read: set[Any]
    written: set[Any]


def entry_access(entry: ir.Entry) -> Access:
    """Of the arrays that it names."""
    nodes = ir.accesses(each.body for each in ir.functions(entry))
    return Access(
        {node.array for node in nodes if isinstance(node, ir.Load | ir.Atomic)},
        {node.array for node in nodes if isinstance(node, ir.Store | ir.Atomic)},
    )


def program_access(program: ir.Program, entries: Mapping[ir.Launch, Access]) -> Access:
    """Of the host's variables. A view or a copy of one stands for it too."""
    sources: defaultdict[Any, list[Any]] = defaultdict(list)
    for function in ir.functions(program.host):
        for statement in ir.statements(function.body):
            sources[
                getattr(statement, "var", function if isinstance(statement, ir.Return) else None)
            ] += statement.args
            for expr in ir.subexpressions(statement.args):
                if isinstance(expr, ir.Call):
                    sources[expr].append(expr.function)
                    for param, arg in zip(expr.function.params, expr.args, strict=True):
                        sources[param].append(arg)
                else:
                    sources[expr] += expr.args
    found = Access(set(), set())
    for launch, access in entries.items():
        for arrays, reached in zip(access, found, strict=True):
            pairs = zip(launch.entry.arrays, launch.arrays, strict=True)
            pending: list[Any] = [arg for array, arg in pairs if array in arrays]
            while pending:
                if (each := pending.pop()) not in reached:
                    reached.add(each)
                    pending += (
                        x
                        for x in sources[each]
                        if not getattr(getattr(x, "type", None), "scalar", None)
                    )
    return found
