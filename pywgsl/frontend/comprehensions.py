"""Unrolls list comprehensions and generator expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from .. import ir
from ..ir.source import Span
from .evaluator import Evaluator, rule
from .iteration import in_rounds, unrolled
from .scopes import Scope
from .values import Stream, Value


@rule(ast.ListComp)
def _list(e: Evaluator, node: ast.ListComp) -> Value:
    return list(_generator(e, node).items)


@rule(ast.GeneratorExp)
def _generator(e: Evaluator, node: ast.GeneratorExp | ast.ListComp) -> Stream:
    b, outer = e.b, e.scope
    targets = [each.target for each in node.generators]
    bound = {x.id for target in targets for x in ast.walk(target) if isinstance(x, ast.Name)}
    scope = Scope(outer.code, outer.function, bound, outer)

    def within(action: Callable[..., Value], *args: Any) -> Value:
        around, e.scope = e.scope, scope
        try:
            return action(*args)
        finally:
            e.scope = around

    def keeps(condition: ast.expr) -> bool:
        if isinstance(holds := within(e.test, condition), ir.Var):
            b.span = Span(scope.code, condition)
            raise b.error(
                "the condition of a comprehension must be known at compile time",
                "Move it into the item, as in `v if test else 0`, or write a `for` loop.",
            )
        return bool(holds)

    def generate(level: int, items: Iterator[Value]) -> Iterator[Value]:
        clause = node.generators[level]
        for item in in_rounds(b, Span(scope.code, clause, b.rounds), items):
            within(e.assign, clause.target, item, False)
            if not all(map(keeps, clause.ifs)):
                continue
            if level + 1 == len(node.generators):
                yield b.copy(within(e.visit, node.elt))
            else:
                inner = within(e.visit, node.generators[level + 1].iter)
                yield from generate(level + 1, unrolled(b, inner, "a comprehension"))

    def results(made: Iterator[Value]) -> Iterator[Value]:
        """What is done with a result is no part of the round that made it."""
        inside = None
        while True:
            around, b.rounds = b.rounds, inside or b.rounds
            try:
                result = next(made, made)
            finally:
                inside, b.rounds = b.rounds, around
            if result is made:
                return
            yield result

    first = unrolled(b, e.visit(node.generators[0].iter), "a comprehension")
    return Stream(results(generate(0, first)))
