"""Runs `match`. A pattern gives its test, and adds what it captures to a dict."""

from __future__ import annotations

import ast
import itertools
from typing import Any

from ..language.datatypes import BOOL
from .assignments import bind_name
from .comparisons import combine, compare
from .conversions import rely_on_type
from .evaluator import Evaluator, rule
from .statements import branch, run
from .values import Value, type_of


@rule(ast.Match)
def _match(e: Evaluator, node: ast.Match) -> None:
    b = e.b
    subject = b.copy(e.visit(node.subject))

    def from_case(position: int) -> None:
        if position == len(node.cases):
            return
        case, captures = node.cases[position], dict[str, Value]()
        test = e.visit(case.pattern, subject, captures)

        def capture() -> None:
            for name in list(captures):
                bind_name(e, name, captures.pop(name))

        if case.guard and test is not False:
            if captures and test is not True:
                raise b.error("a case cannot both compare and capture before its `if`")
            capture()
            test = e.choose(test, lambda: e.test(case.guard), lambda: False)  # type: ignore[arg-type]

        def then() -> None:
            capture()
            run(e, case.body)

        branch(e, test, then, lambda: from_case(position + 1), case.pattern)

    from_case(0)


@rule(ast.MatchValue)
def _value(e: Evaluator, node: ast.MatchValue, subject: Value, captures: dict[str, Value]) -> Value:
    return compare(e.b, ast.Eq(), subject, e.visit(node.value))


@rule(ast.MatchSingleton)
def _singleton(e: Evaluator, node: ast.MatchSingleton, subject: Value, captures: Any) -> Value:
    alike = type_of(subject) == type_of(node.value)
    if node.value is not None:
        rely_on_type(e.b, subject, lambda type: type is BOOL)
    return alike and compare(e.b, ast.Is(), subject, node.value)


@rule(ast.MatchAs)
def _capture(e: Evaluator, node: ast.MatchAs, subject: Value, captures: dict[str, Value]) -> Value:
    if node.name:
        captures[node.name] = subject
    return e.visit(node.pattern, subject, captures) if node.pattern else True


@rule(ast.MatchOr)
def _alternatives(
    e: Evaluator, node: ast.MatchOr, subject: Value, captures: dict[str, Value]
) -> Value:
    inner: dict[str, Value] = {}
    tests = [e.visit(each, subject, inner) for each in node.patterns]
    if inner:
        raise e.b.error("alternatives cannot capture names", "Write a case for each.")
    return combine(e.b, tests, True)


@rule(ast.MatchSequence)
def _sequence(e: Evaluator, node: ast.MatchSequence, subject: Value, captures: Any) -> Value:
    for star in (each for each in node.patterns if isinstance(each, ast.MatchStar)):
        e.visit(star)
    if not isinstance(subject, (tuple, list, range)) or len(subject) != len(node.patterns):
        return False
    pairs = zip(node.patterns, subject, itertools.repeat(captures))
    return combine(e.b, itertools.starmap(e.visit, pairs), False)
