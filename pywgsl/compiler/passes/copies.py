"""Replaces a copy of a variable with the variable, for as long as that has not changed."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, cast

from .. import ir
from .effects import assignments


def propagate_copies(function: ir.Function) -> None:
    counts = assignments(function.body)
    versions: Counter[ir.Var] = Counter()
    copies: dict[ir.Expr, tuple[ir.Var, int]] = {}
    fields: dict[ir.Expr, ir.Form] = {}

    def original(expr: ir.Expr) -> ir.Expr:
        if field := fields.get(expr):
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
            if _is_field(source) and (not var.named or "." in var.name):
                # A tuple that a helper returned stays one struct, under the tuple's name.
                fields[var], whole = source, source.args[0]
                made.append(var)
                if var.named and not whole.named:
                    whole.name, whole.named = (
                        re.sub(r"(\.\d+)?(\.[^.\d][^.]*)?$", "", var.name, count=1),
                        True,
                    )
            elif isinstance(source, ir.Var):
                copies[var] = source, versions[source]
                made.append(var)
                # The author's name outlives the copy. A shape only takes one from the prologue.
                nameable = source.bounds is None or (
                    block is function.body and source in function.params
                )
                if var.named and var.name != "_" and not source.named and nameable:
                    source.name, source.named = var.name, True
        for var in made:
            copies.pop(var, None)
            fields.pop(var, None)

    visit(function.body)


def _is_field(expr: ir.Expr) -> bool:
    return (
        isinstance(expr, ir.Form)
        and expr.kind == "member"
        and isinstance(expr.args[0].type, ir.Struct)
    )
