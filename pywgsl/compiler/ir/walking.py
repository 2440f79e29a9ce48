"""Ways to go through a tree, and to change it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from .tree import (
    Block,
    Break,
    Call,
    Comment,
    Continue,
    Expr,
    Function,
    If,
    Leave,
    Return,
    Stmt,
    Var,
)


def statements(block: Iterable[Stmt]) -> list[Stmt]:
    """Every statement in a block, nested ones too, in source order."""
    found: list[Stmt] = []
    for statement in block:
        found.append(statement)
        for inner in statement.blocks:
            found += statements(inner)
    return found


def remove(block: Block, unwanted: Callable[[Stmt], bool]) -> None:
    """Take statements out of a block, and out of those nested in it."""
    block[:] = (each for each in block if not unwanted(each))
    for statement in block:
        for inner in statement.blocks:
            remove(inner, unwanted)


def subexpressions(roots: Iterable[Expr]) -> list[Expr]:
    """The roots and everything below them."""
    found = list(roots)
    for expr in found:
        found += expr.args
    return found


def expressions(block: Iterable[Stmt]) -> list[Expr]:
    """Every expression in a block."""
    return subexpressions(arg for statement in statements(block) for arg in statement.args)


def nodes(statement: Stmt) -> list[Any]:
    """A statement and the expressions that it evaluates itself."""
    return [statement, *subexpressions(statement.args)]


def rewrite(args: list[Expr], change: Callable[[Expr], Expr]) -> None:
    """Replace each expression in and below `args` with `change` of it, operands first."""
    for position, expr in enumerate(args):
        if expr.args:
            rewrite(expr.args, change)
        args[position] = change(expr)


def functions(root: Function, body: Block | None = None) -> list[Function]:
    """`root` and every function that it (or this part of it) calls, callees first."""
    found: dict[Function, None] = {}

    def visit(function: Function, block: Block) -> None:
        for statement in statements(block):
            for expr in subexpressions(statement.args):
                if isinstance(expr, Call) and expr.function not in found:
                    visit(expr.function, expr.function.body)
        found[function] = None

    visit(root, root.body if body is None else body)
    return list(found)


def ends_in_jump(block: Block) -> bool:
    """Whether the block's shape shows that it never runs to its end."""
    last = next((each for each in reversed(block) if not isinstance(each, Comment)), None)
    if isinstance(last, If):
        return all(map(ends_in_jump, last.blocks))
    return isinstance(last, Break | Continue | Return | Leave)


def same(a: Expr, b: Expr) -> bool:
    """Whether two expressions are the same computation."""
    if isinstance(a, Var) or type(a) is not type(b) or len(a.args) != len(b.args):
        return a is b
    fields = ({key: value for key, value in vars(each).items() if key != "args"} for each in (a, b))
    return next(fields) == next(fields) and all(map(same, a.args, b.args))
