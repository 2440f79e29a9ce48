"""Rebuilds the author's expressions from the front end's one operation per statement.

A temporary that is read once moves to its reader, if nothing that it reads changes on the way.
A branch that only picks a value becomes `&&`, `||` or `select`.
"""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

from .. import ir
from ..analysis.effects import Effects
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import BOOL, F32
from ..language.intrinsics import SELECT
from ..language.operators import OPPOSITES

MAX_SIZE = 40
"""Nodes in an expression that may still move into another. It bounds both nesting and lines."""
_CHEAP = (
    ops.ADD,
    ops.SUBTRACT,
    ops.MULTIPLY,
    ops.NEGATE,
    ops.NOT,
    intrinsics.ABS,
    intrinsics.MIN,
    intrinsics.MAX,
    intrinsics.CLAMP,
)
_MEMORY = object()


class _Movable(NamedTuple):
    statement: ir.Assign
    versions: list[tuple[object, int]]


def negation(test: ir.Expr) -> ir.Expr:
    if isinstance(test, ir.Op):
        if test.primitive is ops.NOT:
            return test.args[0]
        if test.primitive in OPPOSITES and test.args[0].type.scalar != F32:
            return ir.Op(OPPOSITES[test.primitive], test.args, BOOL)
    return ir.Op(ops.NOT, [test], BOOL)


def rebuild_expressions(function: ir.Function, effects: Effects) -> None:
    writes: Counter[Any] = ir.assignments(function.body)
    reads = Counter(expr for expr in ir.expressions(function.body) if isinstance(expr, ir.Var))
    versions: Counter[object] = Counter()

    def visit(block: ir.Block) -> None:
        movable: dict[ir.Expr, _Movable] = {}
        moved: set[ir.Stmt] = set()
        defaults: dict[ir.Stmt, ir.Block] = {}

        def substitute(expr: ir.Expr) -> ir.Expr:
            found = movable.get(expr)
            if found is None or any(versions[key] != then for key, then in found.versions):
                return expr
            moved.add(found.statement)
            return found.statement.args[0]

        for position, statement in enumerate(block):
            if isinstance(statement, ir.If) and statement.expression:
                # Its arms have to be rebuilt first, and they may change what its test reads.
                ir.rewrite(statement.args, substitute)
                for arm in statement.blocks:
                    visit(arm)
                if (assignment := _as_assignment(statement, effects)) is None:
                    defaults[statement] = _take_default(statement)
                    continue
                writes[assignment.var] -= 1
                statement = block[position] = assignment
            # The bounds of a `for` are read again in each round, and uniforms need names.
            once = statement.args[: {ir.For: 1, ir.Launch: 0}.get(type(statement))]
            if isinstance(statement, ir.Assign) and (source := movable.get(once[0])):
                statement.span = source.statement.span  # a copy is no line of the author's
            ir.rewrite(once, substitute)
            statement.args[: len(once)] = once
            for inner in statement.blocks:
                visit(inner)
            if effects.statement_acts(statement):
                versions[_MEMORY] += 1
            if isinstance(statement, (ir.Alloc, ir.Put)):
                versions[statement.var] += 1
            if not isinstance(statement, ir.Assign):
                continue
            previous = block[position - 1] if position else None
            if isinstance(previous, ir.Assign) and is_temporary(previous.var):
                if statement.args[0] is previous.var:  # even one with an effect can move this far
                    statement.args, statement.span = previous.args, previous.span
                    moved.add(previous)
            versions[statement.var] += 1
            if is_temporary(statement.var) and not effects.acts(statement.args[0]):
                nodes = ir.subexpressions(statement.args)
                if len(nodes) <= MAX_SIZE:
                    keys = [_MEMORY if effects.reads(node) else node for node in nodes]
                    stamps = [
                        (key, versions[key]) for key in keys if key is _MEMORY or writes[key] > 1
                    ]
                    movable[statement.var] = _Movable(statement, stamps)
        block[:] = [
            each for kept in block if kept not in moved for each in (*defaults.get(kept, ()), kept)
        ]

    def is_temporary(var: ir.Var) -> bool:
        return not var.named and writes[var] == 1 and reads[var] == 1

    visit(function.body)


def _as_assignment(branch: ir.If, effects: Effects) -> ir.Assign | None:
    then, orelse = (arm[0] if len(arm) == 1 else None for arm in branch.blocks)
    if not (
        isinstance(then, ir.Assign) and isinstance(orelse, ir.Assign) and then.var is orelse.var
    ):
        return None
    test, if_true, if_false = branch.args[0], then.args[0], orelse.args[0]
    if effects.acts(if_true) or effects.acts(if_false):
        return None
    known = [each.value if isinstance(each, ir.Const) else None for each in (if_true, if_false)]
    value: ir.Expr
    if then.var.type == BOOL and known[0] is True and known[1] is False:
        value = test
    elif then.var.type == BOOL and known[1] is False:
        value = ir.Op(ops.AND, [test, if_true], BOOL)
    elif then.var.type == BOOL and known[0] is True:
        value = ir.Op(ops.OR, [test, if_false], BOOL)
    elif len(then.var.type.shape) < 2 and all(
        map(_is_harmless, ir.subexpressions([if_true, if_false]))
    ):
        value = ir.Op(SELECT, [if_false, if_true, test], then.var.type)
    else:
        return None
    return ir.Assign(then.var, value).at(branch.span)


def _take_default(branch: ir.If) -> ir.Block:
    """Empty an arm that only assigns a literal, and give that to stand before the branch."""
    branch.expression = False
    for arm, other in (branch.blocks[::-1], branch.blocks):
        if (
            len(arm) == 1
            and isinstance(only := arm[0], ir.Assign)
            and isinstance(only.args[0], ir.Const)
        ):
            if only.var not in ir.subexpressions(branch.args) + ir.expressions(other):
                if other and isinstance(other[-1], ir.Assign) and other[-1].var is only.var:
                    return [arm.pop()]
    return []


def _is_harmless(expr: ir.Expr) -> bool:
    """Whether it is cheap, and safe to evaluate on the path that did not ask for it."""
    if isinstance(expr, ir.Op):
        return expr.primitive in _CHEAP
    return isinstance(expr, (ir.Var, ir.Const, ir.Member, ir.Convert, ir.Construct, ir.Bitcast))
