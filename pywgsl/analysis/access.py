"""Finds out which of a program's array arguments it may read, and which it may write."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from .. import ir
from ..language.datatypes import ArrayType


class Access(NamedTuple):
    read: set[Any]
    written: set[Any]
    updated: set[Any]
    atomic: set[Any]


def entry_access(entry: ir.Function) -> Access:
    """Of the arrays that it names."""
    nodes = ir.accesses(each.body for each in ir.functions(entry))
    return Access(
        {node.array for node in nodes if isinstance(node, (ir.Load, ir.Atomic))},
        {node.array for node in nodes if isinstance(node, (ir.Store, ir.Update, ir.Atomic))},
        {node.array for node in nodes if isinstance(node, ir.Update)},
        {node.array for node in nodes if isinstance(node, ir.Atomic)},
    )


def program_access(program: ir.Program, entries: Mapping[ir.Launch, Access]) -> Access:
    """Of the host's variables. A view or a copy of one stands for it too."""
    sources: defaultdict[ir.Expr, list[ir.Expr]] = defaultdict(list)
    for statement in ir.statements(program.host.body):
        if isinstance(statement, ir.Assign) and isinstance(statement.var.type, ArrayType):
            source = statement.args[0]
            while isinstance(source, ir.View) and not source.is_new:
                source = source.args[0]
            sources[statement.var].append(source)
    found = Access(set(), set(), set(), set())
    if any(getattr(each, "is_new", False) for each in ir.expressions(program.host.body)):
        found.read.update(program.host.params)  # a derivative's copies are not followed
    for launch, access in entries.items():
        for arrays, reached in zip(access, found, strict=True):
            pairs = zip(launch.entry.arrays, launch.arrays, strict=True)
            pending: list[Any] = [arg for array, arg in pairs if array in arrays]
            while pending:
                if (each := pending.pop()) not in reached:
                    reached.add(each)
                    pending += sources[each]
    return found
