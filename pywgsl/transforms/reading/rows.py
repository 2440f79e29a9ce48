"""Gathers the variables that were the items of a list, such as `sums.2.1`, into one `array`."""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter, defaultdict
from typing import Any

from ... import ir
from ...analysis.effects import Effects
from ...analysis.scopes import declarations
from ...language import operators as ops
from ...language.datatypes import I32, row_of
from .rounds import Rounds, escaping, homes, moved_to, rounds_of

Place = tuple[int, ...]
_CHEAP = ops.ADD, ops.SUBTRACT, ops.MULTIPLY


def item(whole: ir.Expr, place: Place) -> ir.Expr:
    return functools.reduce(lambda row, k: ir.Component(row, ir.integer(k)), place, whole)


def _lists(body: ir.Block) -> dict[Any, dict[Place, ir.Var]]:
    """A value that each round leaves for later counts as an item too."""
    counts, home, left = ir.assignments(body), homes(body), escaping(body)
    found: defaultdict[Any, dict[Place, ir.Var]] = defaultdict(dict)
    seen: Counter[Any] = Counter()
    for var in counts:
        steps = var.name.split(".")
        name = ".".join(each for each in steps if not each.isdecimal())
        place, loop = tuple(int(each) for each in steps if each.isdecimal()), None
        if not place and var in left and counts[var] == 1:
            place, loop = tuple(each.number for each in left[var]), left[var][0].loop.node
        if place and name:
            seen[key := (name, var.type, home[var], loop, len(place)), place] += 1
            found[(*key, seen[key, place])][place] = var
    types = Counter(name for name, _ in {key[:2] for key in found})
    return {key: items for key, items in found.items() if len(items) > 1 and types[key[0]] == 1}


def gather_rows(function: ir.Function) -> None:
    body = function.body
    counts = ir.assignments(body)
    values = {x.var: x.args[0] for x in ir.statements(body) if isinstance(x, ir.Assign)}
    places: dict[ir.Expr, tuple[ir.Var, Place]] = {}
    formulas: dict[ir.Expr, ir.Expr] = {}
    made = {}
    for (name, type, home, *_), items in _lists(body).items():
        shape = [max(axis) + 1 for axis in zip(*items, strict=True)]
        if math.prod(shape) > len(items):
            # The others were copies, such as `first + 0`. A loop over all needs them alike.
            if all(counts[x] == 1 and _is_cheap(values[x], counts) for x in items.values()):
                formulas |= {var: values[var] for var in items.values()}
                continue
            if math.prod(shape) > 2 * len(items):
                continue
        whole = ir.Var(name, functools.reduce(row_of, shape[::-1], type), named=True)
        places |= {var: (whole, place) for place, var in items.items()}
        made[whole] = home

    def changed(expr: ir.Expr) -> ir.Expr:
        if expr in formulas:
            ir.rewrite(result := [ir.copied(formulas[expr])], changed)
            return result[0]
        return item(*places[expr]) if expr in places else expr

    ir.remove(body, lambda each: isinstance(each, ir.Assign) and each.var in formulas)
    for block in ir.blocks(body):
        for position, each in enumerate(block):
            ir.rewrite(each.args, changed)
            if isinstance(each, ir.Assign) and each.var in places:
                put = ir.Put(places[each.var][0], changed(each.var), each.args[0])
                block[position] = put.at(each.span)
    declared = declarations(body, made)
    for block in ir.blocks(body):
        for statement in block[:]:
            for whole in declared.get(statement, ()):
                _declare(whole, made[whole], block, block.index(statement))
        _drop_second_zeros(block)


def _declare(whole: ir.Var, home: Rounds, block: ir.Block, position: int) -> None:
    """Before the loop that first uses it, and not among that loop's rounds."""

    def loop_at(position: int) -> Any:
        return next((id(each.loop) for each in rounds_of(block[position])[len(home) :]), None)

    while position and loop_at(position) and loop_at(position - 1) == loop_at(position):
        position -= 1
    zeros = ir.Assign(whole, ir.Construct([], whole.type))
    block.insert(position, moved_to(home, zeros, block[position]))


def _is_cheap(expr: ir.Expr, counts: Counter[ir.Var]) -> bool:
    """Whether it is a little arithmetic on integers that never change."""
    nodes = ir.subexpressions([expr])
    return len(nodes) <= 5 and all(
        x.type is I32
        and (
            isinstance(x, ir.Const)
            or (isinstance(x, ir.Var) and counts[x] <= 1)
            or (isinstance(x, ir.Op) and x.primitive in _CHEAP)
        )
        for x in nodes
    )


def _is_fresh(statement: ir.Stmt) -> bool:
    value = statement.args[0] if isinstance(statement, ir.Assign) else None
    return isinstance(value, ir.Construct) and not value.args and value.type.is_array


def _place(put: ir.Stmt) -> Place | None:
    place, expr = [], put.args[0]
    while isinstance(expr, ir.Component):
        expr, position = expr.args
        if not isinstance(position, ir.Const):
            return None
        place.append(position.value)
    return tuple(place[::-1])


def _drop_second_zeros(block: ir.Block) -> None:
    written: dict[ir.Var, set[Place | None]] = {}
    for statement in block[:]:
        if _is_fresh(statement):
            written[statement.var] = set()  # type: ignore[attr-defined]
        elif isinstance(statement, ir.Put) and statement.var in written:
            place, value = _place(statement), statement.args[1]
            if ir.is_zero(value) and place not in written[statement.var]:
                block.remove(statement)
            written[statement.var].add(place)
        elif statement.blocks:
            written.clear()


def list_items(function: ir.Function, effects: Effects) -> None:
    """An `array` that no loop fills, and whose items come one after another, is one expression."""
    counts = ir.assignments(function.body)
    for block in ir.blocks(function.body):
        for start in filter(_is_fresh, block[:]):
            _list_items(block, start, counts, effects)


def _list_items(block: ir.Block, start: Any, counts: Counter[ir.Var], effects: Effects) -> None:
    whole, puts, size, type = start.var, dict[Any, ir.Stmt](), 1, start.var.type
    shape: list[int] = []
    for each in block[block.index(start) + 1 :]:
        if isinstance(each, ir.Put) and each.var is whole:
            while len(shape) < len(place := _place(each) or ()):
                shape.append(len(type.fields))
                size, type = size * shape[-1], type.part
            if not place or place in puts:
                return
            puts[place], value = each, each.args[1]
        elif isinstance(each, ir.Assign) and counts[each.var] == 1:
            value = each.args[0]
        elif isinstance(each, ir.Comment) or _is_fresh(each):
            continue
        else:
            return
        if effects.acts(value) or whole in ir.variables([value]):
            return
        if puts and len(puts) == size:
            break
    else:
        return
    values = (puts[place].args[1] for place in itertools.product(*map(range, shape)))

    def built(type: Any, depth: int) -> ir.Expr:
        if depth == len(shape):
            return next(values)
        return ir.Construct([built(type.part, depth + 1) for _ in type.fields], type)

    listed = ir.Assign(whole, built(whole.type, 0))
    block[block.index(each)] = moved_to(rounds_of(start), listed, each)
    block[:] = (x for x in block if x is not start and x not in puts.values())
