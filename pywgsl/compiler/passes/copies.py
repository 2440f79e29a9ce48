"""Replaces a copy of a variable with the variable, for as long as that has not changed."""

from __future__ import annotations

from collections import Counter
from typing import Any, cast

from .. import ir
from .effects import assignments


def propagate_copies(function: ir.Function) -> None:
    counts = assignments(function.body)
    versions: Counter[ir.Var] = Counter()
    copies: dict[ir.Expr, tuple[ir.Var, int]] = {}
    fields: dict[ir.Expr, tuple[Any, int]] = {}

    def original(expr: ir.Expr) -> ir.Expr:
        if expr in fields:
            field, version = fields[expr]
            if versions[field.args[0]] == version:
                return ir.Form("member", field.args, field.type, field.detail)
        known = copies.get(expr)
        return known[0] if known and versions[known[0]] == known[1] else expr

    def visit(block: ir.Block) -> None:
        made = []
        for statement in block:
            if isinstance(statement, ir.Loop | ir.For):
                versions.update(assignments(statement.blocks[0]))
            elif isinstance(statement, ir.Parallel):
                fields.clear()  # a struct cannot be a uniform
            ir.rewrite(statement.args, original)
            for inner in statement.blocks:
                visit(inner)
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
                # The author's name outlives the copy. A shape only takes one from the prologue.
                nameable = source.bounds is None or (
                    block is function.body and source in function.params
                )
                if source.builtin and isinstance(function.body[-1], ir.Parallel):
                    nameable = "." not in var.name
                if var.named and var.name != "_" and not source.named and nameable:
                    source.name, source.named = var.name, True
        for var in made:
            copies.pop(var, None)
            fields.pop(var, None)

    visit(function.body)


def _stays_in_its_whole(var: ir.Var, source: ir.Expr) -> bool:
    """A part of a helper's result or of a vector needs no variable, unless the author named it."""
    if not (isinstance(source, ir.Form) and source.kind == "member"):
        return False
    if isinstance(source.args[0].type, ir.Struct):
        return not var.named or "." in var.name
    return isinstance(source.args[0], ir.Var) and var.named and "." in var.name


def _name_of_whole(name: str, field: ir.Form) -> str:
    """From that of a part, such as `taps.0.index`."""
    paths, steps = getattr(field.args[0].type, "paths", ()), name.split(".")
    depth = len(paths[int(field.detail)]) if paths else 1
    return ".".join(steps[: max(len(steps) - depth, 1)])
