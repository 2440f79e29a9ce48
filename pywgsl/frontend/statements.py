"""Runs a block of statements, and those that branch, return or raise."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence

from .. import ir
from . import names, text
from .arithmetic import logical_not
from .evaluator import Evaluator, rule
from .scopes import freeze
from .values import Value

_text_of = functools.lru_cache(maxsize=1024)(ast.unparse)


class Raised(Exception):
    """Host code called a helper that never returns, so the rest of its statement is not reached."""


def run(e: Evaluator, statements: Sequence[ast.stmt]) -> None:
    block, frame = e.b.block, e.frame
    for statement in statements:
        if not frame.reachable:
            return
        start, frame.block = len(block), block
        try:
            e.visit(statement)
        except Raised:
            return
        comments = e.scope.code.comments_on(statement)
        emitted = any(not isinstance(each, ir.Slot) for each in block[start:])
        if comments and emitted and statement not in frame.commented:
            frame.commented.add(statement)
            span = e.span(statement)
            block[start:start] = (ir.Comment(text).at(span) for text in comments)


def rejoin(e: Evaluator, paths: Sequence[names.Names]) -> None:
    e.frame.reachable = bool(paths)
    if paths:
        e.scope.names = names.join(e.b, paths)


def branch(
    e: Evaluator, test: Value, then: Callable[[], None], orelse: Callable[[], None], at: ast.AST
) -> None:
    if not isinstance(test, ir.Var):
        return then() if test else orelse()
    b, before, paths = e.b, e.scope.names, []
    statement = b.emit(ir.If(test, [], [])).at(e.span(at))
    for block, action in zip(statement.blocks, (then, orelse), strict=True):
        e.scope.names, e.frame.reachable = dict(before), True
        with b.inside(block):
            action()
        if e.frame.reachable:
            paths.append(e.scope.names)
    rejoin(e, paths)


@rule(ast.Pass)
def _pass(e: Evaluator, node: ast.Pass) -> None:
    pass


@rule(ast.Expr)
def _expression(e: Evaluator, node: ast.Expr) -> None:
    e.frame.bare_call = node.value
    e.visit(node.value)


@rule(ast.If)
def _if(e: Evaluator, node: ast.If) -> None:
    test = e.test(node.test)
    branch(e, test, lambda: run(e, node.body), lambda: run(e, node.orelse), node.test)


@rule(ast.Return)
def _return(e: Evaluator, node: ast.Return) -> None:
    b, frame = e.b, e.frame
    if frame.launching:
        raise b.error(
            "`return` would leave the parallel loop, which all threads run at once",
            "To end this thread, write `continue`.",
        )
    value = e.visit(node.value) if node.value else None
    frame.returns.append((freeze(b, value), b.slot()))
    frame.reachable = False


@rule(ast.Raise)
def _raise(e: Evaluator, node: ast.Raise) -> None:
    b, raised = e.b, node.exc
    call = raised if isinstance(raised, ast.Call) else None
    error = raised and e.visit(call.func if call else raised)
    simple = not node.cause and not (call and (call.keywords or len(call.args) > 1))
    if not (simple and isinstance(error, type) and issubclass(error, BaseException)):
        raise b.error("this form of `raise` cannot be used", 'Write `raise SomeError("text")`.')
    given = e.visit(call.args[0]) if call and call.args else ""
    statement = e.frame.last_raise = b.emit(ir.Raise(error, *text.message(b, given)))
    statement.bare = isinstance(given, ir.Var) and not given.type.shape
    e.frame.reachable = False


@rule(ast.Assert)
def _assert(e: Evaluator, node: ast.Assert) -> None:
    b = e.b
    failed = logical_not(b, e.test(node.test))
    if failed is False:
        return
    block = b.emit(ir.If(failed, [], [])).blocks[0] if failed is not True else b.block
    before = e.scope.names
    e.scope.names = dict(before)
    with b.inside(block):
        given = e.visit(node.msg) if node.msg else _text_of(node.test)
        statement = ir.Raise(AssertionError, *text.message(b, given), fault=bool(b.grid))
        b.emit(statement)
    e.scope.names = before
    if failed is True and not b.grid:
        e.frame.last_raise, e.frame.reachable = statement, False
