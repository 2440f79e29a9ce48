"""Tells variables of one name apart by a word, where the writer would add a number."""

from __future__ import annotations

from collections import Counter

from ... import ir
from ...analysis.effects import Effects
from ..expressions import rebuild_expressions
from .reassigning import hidden


def inline_items(function: ir.Function, effects: Effects) -> None:
    """The items of a list that is no `array` have no name of the author's, so they may be moved."""
    for var in ir.assignments(function.body):
        var.named &= not any(step.isdecimal() for step in var.name.split("."))
    rebuild_expressions(function, effects)


def name_variables(function: ir.Function) -> None:
    counts = ir.assignments(function.body)
    params = [] if isinstance(function, ir.Entry) else function.params
    stems = {var: _stem(var) for var in (*params, *counts)}
    users = Counter(stems.values())
    for var, stem in stems.items():
        var.name = stem if stem and users[stem] == 1 else var.name
    reads = Counter(ir.expressions(function.body))
    for param in params:
        if reads[param] == 1 and any(x.name == param.name and counts[x] > 1 for x in counts):
            param.name += "_in"  # WGSL cannot assign a parameter
    for var, earlier in hidden(function.body, params).items():
        if len(earlier) == 1 and not var.name[-1:].isdecimal():
            is_new = var.named and var.type is earlier.pop().type
            var.name = f"{'new' if is_new else 'other'}_{var.name}"


def _stem(var: ir.Var) -> str:
    return ".".join(step for step in var.name.split(".") if not step.isdecimal())
