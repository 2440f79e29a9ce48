"""Makes `sum` or `math.prod` of a generator a running total, which each round updates."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from typing import Any

from ... import ir
from ...language import operators as ops
from ...language.datatypes import F32, I32
from .rounds import moved_to, rounds_of

MIN_TERMS = 4
"""Fewer read better as one expression."""
_KINDS = {ops.ADD: ("total", 0), ops.MULTIPLY: ("product", 1)}


def name_totals(body: ir.Block) -> None:
    """Each statement still has one operation, and each step of a sum follows its term's round."""
    reads, counts = Counter(ir.expressions(body)), ir.assignments(body)
    for block in ir.blocks(body):
        chains = defaultdict[Any, list[Any]](list)
        for before, step in itertools.pairwise(block):
            if _is_step(step) and len(rounds_of(before)) > len(rounds := rounds_of(step)):
                key = step.span.node, rounds, step.args[0].primitive  # type: ignore
                chains[key].append((step, before))
        for chain in chains.values():
            steps = [step for step, _ in chain]
            if len(steps) + 1 >= MIN_TERMS and all(
                y.args[0].args[0] is x.var and reads[x.var] == counts[x.var] == 1
                for x, y in itertools.pairwise(steps)
            ):
                _gather(block, chain)


def _is_step(statement: ir.Stmt) -> bool:
    value = statement.args[0] if isinstance(statement, ir.Assign) and statement.span else None
    if not isinstance(value, ir.Op) or value.primitive not in _KINDS:
        return False
    return value.type in (F32, I32) and all(each.type is value.type for each in value.args)


def _gather(block: ir.Block, chain: list[Any]) -> None:
    (first, before), last = chain[0], chain[-1][0].var
    operation, depth = first.args[0], len(rounds_of(first))
    name, neutral = _KINDS[operation.primitive]
    name, loop = last.name if last.named else name, rounds_of(before)[depth].loop
    earlier = [
        each
        for each in block[: block.index(first)]
        if any(x.loop is loop for x in rounds_of(each)[depth : depth + 1])
        and rounds_of(each) != rounds_of(before)
    ]
    if earlier and getattr(earlier[-1], "var", None) is operation.args[0]:  # the first term
        start = ir.Const(float(neutral) if last.type is F32 else neutral, last.type)
        value = ir.Op(operation.primitive, [start, *operation.args[:1]], last.type)
        step = ir.Assign(ir.Var(name, last.type), value).at(first.span)
        block.insert(block.index(earlier[-1]) + 1, step)
        operation.args[0], chain = step.var, [(step, earlier[-1]), *chain]
    for step, term in chain:
        step.var.name, step.var.named = name, True
        moved_to(rounds_of(term), step, step)
