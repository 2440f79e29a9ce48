"""Replaces a copy of a variable with the variable, for as long as that has not changed."""

from __future__ import annotations

from collections import Counter
from typing import Any, cast

from .. import ir
from ..language.datatypes import RecordType


def propagate_copies(function: ir.Function) -> None:
    counts = ir.assignments(function.body)
    versions: Counter[ir.Var] = Counter()
    copies: dict[ir.Expr, tuple[ir.Var, int]] = {}
    fields: dict[ir.Expr, tuple[Any, int]] = {}

    def original(expr: ir.Expr) -> ir.Expr:
        if expr in fields:
            field, version = fields[expr]
            if versions[field.args[0]] == version:
                return ir.copied(field)
        return copied(expr)

    def copied(expr: ir.Expr) -> ir.Expr:
        known = copies.get(expr)
        return known[0] if known and versions[known[0]] == known[1] else expr

    def visit(block: ir.Block) -> None:
        made = []
        for statement in block:
            if isinstance(statement, (ir.Loop, ir.For)):
                versions.update(ir.assignments(statement.blocks[0]))
            # A record cannot be a uniform, so its field stays in a variable.
            ir.rewrite(statement.args, copied if isinstance(statement, ir.Launch) else original)
            for inner in statement.blocks:
                visit(inner)
            if isinstance(statement, ir.Alloc):
                versions[statement.var] += 1
            if not isinstance(statement, ir.Assign):
                continue
            var, source = statement.var, cast(Any, statement.args[0])
            versions[var] += 1
            if counts[var] != 1:
                continue
            if _stays_in_its_whole(var, source):
                whole = source.args[0]
                fields[var] = source, versions[whole]
                made.append(var)
                if var.named and not whole.named:
                    whole.name, whole.named = _name_of_whole(var.name, source), True
            elif isinstance(source, ir.Var):
                copies[var] = source, versions[source]
                made.append(var)
                hand_name_on(var, source, function, block is function.body and source in counts)
        for var in made:
            copies.pop(var, None)
            fields.pop(var, None)

    visit(function.body)


def hand_name_on(copy: ir.Var, source: ir.Var, function: ir.Function, is_measured: bool) -> None:
    """The author's name outlives a copy. A size only takes one where the host measured it."""
    nameable = not source.is_size or is_measured
    if source.builtin:
        nameable = isinstance(function, ir.Entry) and "." not in copy.name
    if copy.named and copy.name != "_" and not source.named and nameable:
        source.name, source.named = copy.name, True


def _stays_in_its_whole(var: ir.Var, source: ir.Expr) -> bool:
    """A part of a helper's result or of a vector needs no variable, unless the author named it."""
    if not isinstance(source, ir.Member):
        return False
    if not isinstance(source.args[0], ir.Var):
        return False
    if isinstance(source.args[0].type, RecordType):
        return not var.named or "." in var.name
    return var.named and "." in var.name


def _name_of_whole(name: str, field: ir.Member) -> str:
    """From that of a part, such as `taps.0.index`."""
    paths, steps = getattr(field.args[0].type, "paths", ()), name.split(".")
    depth = len(paths[field.positions[0]]) if paths else 1
    return ".".join(steps[: max(len(steps) - depth, 1)])
