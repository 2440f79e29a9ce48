"""Computes an expression that is written several times once, under a name.

Drivers do that anyway, so this is for the reader, and it leaves short expressions where they are.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from .. import ir
from ..language import operators as ops
from ..language.datatypes import BOOL, I32, RecordType

Place = tuple[tuple[int, int], ...]
"""From the function's body inward: each block's id, and the position in it."""


class _Use(NamedTuple):
    place: Place
    args: list[ir.Expr]
    position: int
    name: str
    """What its surroundings suggest to call it."""


def share_expressions(body: ir.Block) -> None:
    survey = _Survey(body)
    added: defaultdict[tuple[int, int], ir.Block] = defaultdict(list)
    dropped: set[int] = set()
    # A whole comes before its parts, so a part is only named if it is also used elsewhere.
    for number in sorted(survey.uses, reverse=True):
        uses = [use for use in survey.uses[number] if id(use.args) not in dropped]
        if len(uses) < 2:
            continue
        expr, place = uses[0].args[uses[0].position], _common([use.place for use in uses])
        if not _is_worth_a_name(expr, survey.sizes[number], len(uses)):
            continue
        if not all(_precedes(survey.defined.get(x), place) for x in ir.subexpressions([expr])):
            continue
        var = ir.Var(uses[0].name or _name(expr), expr.type, named=True)
        for use in uses[1:]:
            dropped.update(id(x.args) for x in ir.subexpressions([use.args[use.position]]))
        for use in uses:
            use.args[use.position] = var
        assignment = ir.Assign(var, expr).at(survey.blocks[place[-1][0]][place[-1][1]].span)
        added[place[-1]].insert(0, assignment)
        survey.move(expr, place)
    for (block, position), statements in sorted(added.items(), key=lambda item: -item[0][1]):
        survey.blocks[block][position:position] = statements


class _Survey:
    """Gives equal numbers to expressions that have equal values wherever they stand."""

    def __init__(self, body: ir.Block) -> None:
        self.counts = ir.assignments(body)
        self.numbers: dict[Any, int] = {}
        self.sizes: Counter[int] = Counter()
        """How many operations each has."""
        self.uses: defaultdict[int, list[_Use]] = defaultdict(list)
        self.found: dict[int, tuple[int, int]] = {}
        """By the id of an expression: its number, and which of its uses it is."""
        self.defined: dict[ir.Expr, Place] = {}
        self.blocks: dict[int, ir.Block] = {}
        self.block(body, ())

    def block(self, block: ir.Block, around: Place) -> None:
        self.blocks[id(block)] = block
        for position, statement in enumerate(block):
            place = (*around, (id(block), position))
            if isinstance(statement, (ir.Assign, ir.Put)):
                self.defined[statement.var] = place
            elif isinstance(statement, ir.For):
                self.defined[statement.var] = (*place, (id(statement.blocks[0]), -1))
            for k in range(len(statement.args)):
                self.number(statement.args, k, place, _suggestion(statement, k, ""))
            for inner in statement.blocks:
                self.block(inner, place)

    def number(self, args: list[ir.Expr], position: int, place: Place, name: str) -> int | None:
        expr = args[position]
        if isinstance(expr, ir.Var):
            key: Any = expr if self.counts[expr] <= 1 else None
            return key and self.numbers.setdefault(key, len(self.numbers))
        if isinstance(expr, ir.Const):
            return self.numbers.setdefault((expr.type, repr(expr.value)), len(self.numbers))
        operands = [
            self.number(expr.args, k, place, _suggestion(expr, k, name))
            for k in range(len(expr.args))
        ]
        if None in operands or not isinstance(expr, (ir.Op, *ir.PLAIN)):
            return None
        if isinstance(expr, ir.Op) and expr.primitive.collective:
            return None
        what = (
            expr.primitive
            if isinstance(expr, ir.Op)
            else (type(expr), getattr(expr, "positions", ()))
        )
        number = self.numbers.setdefault((what, expr.type, *operands), len(self.numbers))
        own = not isinstance(expr, (ir.Member, ir.Component, ir.Convert))
        self.sizes[number] = own + sum(self.sizes[each] for each in operands if each is not None)
        self.found[id(expr)] = number, len(self.uses[number])
        self.uses[number].append(_Use(place, args, position, name))
        return number

    def move(self, expr: ir.Expr, place: Place) -> None:
        for part in ir.subexpressions(expr.args):
            if id(part) in self.found:
                number, which = self.found[id(part)]
                self.uses[number][which] = self.uses[number][which]._replace(place=place)


def _is_worth_a_name(expr: ir.Expr, size: int, uses: int) -> bool:
    if isinstance(expr.type, RecordType):
        return size > 0
    return size >= (2 if expr.type == I32 or uses > 2 else 3)


def _suggestion(user: Any, position: int, own: str) -> str:
    """A name for an operand of a statement or expression, which itself would be called `own`."""
    if isinstance(user, ir.Call) and position < len(user.function.params):
        return user.function.params[position].name
    if getattr(user, "array", None) and not position:
        return f"{user.array.name}_index"
    if isinstance(user, ir.Assign) and user.var.named:
        return user.var.name
    if getattr(user, "primitive", None) in (ops.ADD, ops.MULTIPLY):
        *stem, last = own.split("_")
        if last in ("index", "start", "offset"):
            return "_".join([*stem, "offset"])
    return ""


def _name(expr: ir.Expr) -> str:
    return "condition" if expr.type == BOOL else "offset" if expr.type == I32 else "term"


def _common(places: list[Place]) -> Place:
    """The first statement that holds one of these, in the innermost block that holds them all."""
    common: list[tuple[int, int]] = []
    for steps in zip(*places, strict=False):
        if len({block for block, _ in steps}) > 1:
            break
        common.append(min(steps))
        if len(set(steps)) > 1:
            break
    return tuple(common)


def _precedes(definition: Place | None, place: Place) -> bool:
    if definition is None:
        return True
    *around, (block, position) = definition
    depth = len(around)
    return len(place) > depth and place[depth][0] == block and position < place[depth][1]
