"""Turns the rounds of an unrolled loop or comprehension back into a loop, if they are alike."""

from __future__ import annotations

import ast
import itertools
from collections import Counter
from typing import Any

from ... import ir
from ...ir.source import Round, Span
from ...language import operators as ops
from ...language.datatypes import BOOL, I32
from .constants import spelt
from .counters import Count, best_plan
from .matching import Hole, Match, widen
from .rounds import mentioned, moved_to, rounds_of

MAX_TABLES = 2
"""The most operands that a loop looks up in a list. With more, its rounds read better apart."""


def roll_loops(function: ir.Function, constants: ir.Constants) -> None:
    for statement in ir.statements(function.body):
        ir.rewrite(statement.args, _as_component)
    function.body[:] = _Rolling(function, constants).block(function.body, 0)


def _as_component(expr: ir.Expr) -> ir.Expr:
    """A position that is an operand can differ between rounds."""
    if isinstance(expr, ir.Member) and len(expr.positions) == 1:
        if expr.args[0].type.shape or expr.args[0].type.is_array:
            return ir.Component(expr.args[0], ir.integer(expr.positions[0]))
    return expr


def _mentions(block: ir.Block) -> Counter[ir.Var]:
    return Counter(var for each in ir.statements(block) for var in mentioned(each))


def _leaves_loop(block: ir.Block) -> bool:
    return any(
        isinstance(each, (ir.Break, ir.Continue))
        or (isinstance(each, ir.If) and any(map(_leaves_loop, each.blocks)))
        for each in block
    )


class _Rolling:
    def __init__(self, function: ir.Function, constants: ir.Constants) -> None:
        self.constants = constants
        self.mentions, self.counts = _mentions(function.body), ir.assignments(function.body)
        self.starts: set[ir.Stmt] = set()
        self.seen = set(function.params)
        """The variables of the statements so far."""

    def block(self, block: ir.Block, depth: int) -> ir.Block:
        """Inner loops come first. The statements have `depth` rounds in common."""

        def round_of(statement: ir.Stmt) -> Any:
            return next(iter(rounds_of(statement)[depth:]), None)

        done: ir.Block = []
        for loop, run in itertools.groupby(block, lambda x: round_of(x) and id(round_of(x).loop)):
            if loop:
                before = set(self.seen)
                rounds = [
                    (x, self.block(list(y), depth + 1)) for x, y in itertools.groupby(run, round_of)
                ]
                starts = self.taken_starts(rounds[0])
                before.update(var for each in starts for var in mentioned(each))
                done += starts
                done += self.rolled(rounds, before) or [x for _, each in rounds for x in each]
                continue
            for statement in run:
                self.seen.update(mentioned(statement))
                for inner in statement.blocks:
                    inner[:] = self.block(inner, 0)
                done.append(statement)
        return done

    def taken_starts(self, first: tuple[Round, ir.Block]) -> ir.Block:
        """An inner loop's first values, such as `total = 0`, if later rounds go on from them."""
        current, block = first
        mentions = _mentions(block)
        taken = [
            each
            for position, each in enumerate(block)
            if each in self.starts
            and isinstance(each, ir.Assign)
            and isinstance(each.args[0], ir.Const)
            and mentions[each.var] < self.mentions[each.var]
            and each.var not in _mentions(block[:position])
        ]
        block[:] = (each for each in block if each not in taken)
        return [moved_to(current.loop.rounds, each, each) for each in taken]

    def rolled(self, rounds: list[tuple[Round, ir.Block]], before: set[ir.Var]) -> ir.Block | None:
        blocks = [block for _, block in rounds]
        if len(rounds) < 2 or any(map(_leaves_loop, blocks)):
            return None
        everything = [each for block in blocks for each in block]
        assigned = {x.var for x in ir.statements(everything) if hasattr(x, "var")}
        mentions = _mentions(everything)
        stable = mentions.keys() - assigned
        local = [
            {x for x, count in _mentions(block).items() if count == self.mentions[x]} & assigned
            for block in blocks
        ]
        best = max(reversed(range(len(blocks))), key=lambda k: len(ir.expressions(blocks[k])))
        model = _model(blocks[best], stable)
        for others in ([], blocks):  # the longest round as it is, and else with what all have
            for other in others:
                widen(model, other)
            matches = [Match(x, stable, self.counts, own=local[best]) for x in local]
            matches[0].unset = assigned.difference(before, *local)
            if model and all(x.block(model, y) for x, y in zip(matches, blocks, strict=True)):
                break
        else:
            return None
        result = self.loop([each for each, _ in rounds], model, matches)
        if result:
            self.mentions += _mentions(result)
            self.mentions -= mentions
            self.counts += ir.assignments(result)
            self.counts -= ir.assignments(everything)
        return result

    def loop(self, rounds: list[Round], model: ir.Block, matches: list[Match]) -> ir.Block | None:
        holes = [x for x in ir.expressions(model) if isinstance(x, Hole)]
        columns = {hole: [each.found.get(hole) for each in matches] for hole in holes}
        used = {var.name for var in _mentions(model)}
        plan = best_plan(rounds, columns, used)
        is_tiny = len(rounds) * len(ir.statements(model)) < 3
        if len(plan.tables) > (0 if is_tiny else MAX_TABLES):
            return None
        for statement in ir.statements(model):
            ir.rewrite(statement.args, lambda x: ir.copied(plan.formulas.get(x) or x))
        _restore_comments(model, matches[0].comments)
        body = [*(ir.Assign(*each).at(model[0].span) for each in plan.tables), *model]
        for counter in reversed(plan.counters):
            body = [self.counting(counter, rounds[0].loop, body)]
        first = matches[0].found.items()
        starts = [
            ir.Assign(x, y) for x, y in first if isinstance(x, ir.Var) and x not in matches[0].own
        ]
        self.starts.update(starts)
        return [*(moved_to(rounds[0].loop.rounds, each, body[0]) for each in starts), *body]

    def counting(self, counter: Count, span: Span, body: ir.Block) -> ir.For:
        var, values = counter
        calls = (each for each in ast.walk(span.node.iter) if isinstance(each, ast.Call))
        limits = [arg for call in calls for arg in call.args]
        stop = spelt(ir.integer(values.stop), limits, span, self.constants)
        test = ir.Op(ops.LESS, [var, stop], BOOL)
        if values.step < 0:
            test = ir.Op(ops.GREATER_EQUAL, [var, ir.integer(values[-1])], BOOL)
        following = ir.Op(ops.ADD, [var, ir.integer(values.step)], I32)
        loop = ir.For(var, ir.integer(values.start), test, following, body)
        loop.is_short, loop.span = True, span._replace(node=span.node.iter)
        return loop


def _model(block: ir.Block, stable: set[ir.Var]) -> ir.Block:
    """A copy without comments, and with a hole for each operand that may differ."""

    def holed(expr: ir.Expr) -> ir.Expr:
        is_whole = getattr(expr.type, "fields", None)
        return (
            Hole(expr) if isinstance(expr, ir.Const) or (expr in stable and not is_whole) else expr
        )

    model: ir.Block = []
    for statement in (each for each in block if not isinstance(each, ir.Comment)):
        model.append(twin := object.__new__(type(statement)))
        twin.__dict__ = vars(statement) | {"args": list(map(ir.copied, statement.args))}
        twin.blocks = tuple(_model(inner, stable) for inner in statement.blocks)
        ir.rewrite(twin.args, holed)
    return model


def _restore_comments(body: ir.Block, comments: dict[ir.Stmt, ir.Block]) -> None:
    for block in ir.blocks(body):
        block[:] = [x for each in block for x in (*comments.get(each, ()), each)]
