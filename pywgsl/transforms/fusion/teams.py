"""Makes a loop with folds give a team of threads to each of its iterations, its *rows*.

`stdlib.teams` has the rules. One shader serves every shape. If rows are split, it is launched once
for each fold, and then once more: those are its *phases*.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

from ... import ir
from ...language import operators as ops
from ...language.datatypes import BOOL, I32, I32_MAX, array_of
from ...language.intrinsics import MAX, MIN, SELECT
from ...stdlib import reductions, teams
from ..reductions import Compile, local_id_of
from ..tuning.code import named, op, operand, placed


def form_teams(program: ir.Program, compile: Compile) -> None:
    for block in ir.blocks(program.host.body):
        block[:] = [
            new
            for each in block
            for new in (_Teams(each, compile).run() if _has_folds(each) else [each])
        ]


def _has_folds(statement: Any) -> bool:
    return isinstance(statement, ir.Launch) and bool(spread_loops(statement.entry.body))


def spread_loops(body: ir.Block) -> list[ir.For]:
    return [each for each in body if isinstance(each, ir.For) and each.is_spread]


def after_folds(body: ir.Block) -> int:
    """The position of the first statement that comes after all of them."""
    return max((body.index(x) + 1 for x in spread_loops(body) if x.combine), default=0)


def _total_of(fold: ir.For) -> ir.Var:
    return fold.blocks[0][-1].var  # type: ignore[attr-defined]


def _bind(block: ir.Block, name: str, value: ir.Expr) -> ir.Var:
    block.append(statement := ir.Assign(var := named(name, value.type), value))
    statement.trusted = True
    return var


def _if(test: ir.Expr, then: ir.Block, orelse: ir.Block | None = None) -> ir.Block:
    block: ir.Block = []
    if test.args:
        (test := _bind(block, "test", test)).named = False
    return [*block, ir.If(test, then, orelse or [])]


class _Teams:
    def __init__(self, launch: ir.Launch, compile: Compile) -> None:
        self.launch, self.entry, self.compile = launch, launch.entry, compile
        self.given: dict[Any, Any] = dict(
            zip([*self.entry.params, *self.entry.arrays], launch.args[1:], strict=True)
        )
        self.loops = spread_loops(self.entry.body)
        self.folds = [each for each in self.loops if each.combine]
        self.own: dict[str, ir.Var] = {}
        """The new parameters and the thread's place, by name."""

    def call(self, block: ir.Block, name: str, function: Callable[..., int], *args: Any) -> ir.Var:
        return _bind(block, name, ir.Call(self.compile(function, *[I32] * len(args)), args))

    def run(self) -> ir.Block:
        """Gives the host's statements."""
        entry, before, each_phase = self.entry, list[ir.Stmt](), list[ir.Stmt]()
        rows, last = self.launch.args[0], ir.integer(len(self.folds))
        lengths = (self.given.get(x.args[1], x.args[1]) for x in self.loops)
        terms = functools.reduce(lambda a, b: _bind(before, "terms", op(MAX, a, b)), lengths)
        abreast = self.rows_abreast(before)
        team = self.call(before, "team", teams.team_for, rows, terms, abreast)
        parts = splits = self.call(before, "splits", teams.splits_for, rows, terms, team)
        is_split, phase = _bind(before, "is_split", op(ops.GREATER, splits, 1)), named("phase")
        first = _bind(before, "first", op(SELECT, last, 0, is_split))

        if self.loops == self.folds:  # the last phase then needs one team for each row
            gathers = _bind(each_phase, "gathers", op(ops.EQUAL, phase, last))
            gathers = _bind(each_phase, "gathers", op(ops.BIT_AND, gathers, is_split))
            terms, abreast, parts = (
                _bind(each_phase, name, op(SELECT, usual, other, gathers))
                for name, usual, other in (
                    ("terms", terms, splits),
                    ("abreast", abreast, 1),
                    ("parts", splits, 1),
                )
            )
            team = self.call(each_phase, "team", teams.team_for, rows, terms, abreast)
        gap = self.call(each_phase, "gap", teams.gap_for, team, abreast)
        groups = self.call(each_phase, "workgroup_count", teams.groups_for, rows, team, parts)

        words = sum(len(ir.scalars_of(_total_of(each))) for each in self.folds)
        room = _bind(before, "room", op(ops.MULTIPLY, op(ops.MULTIPLY, rows, splits), words))
        room = _bind(before, "room", op(SELECT, 1, room, is_split))
        before.append(ir.Alloc(handle := ir.Var("partials", array_of(I32, 1)), [room], False))
        memory = ir.Memory("partials", "storage", I32)
        self.partials = ir.Array("partials", memory, I32, (I32_MAX,), raw=True)
        self.words = itertools.count()

        numbers = {"rows": rows, "team": team, "gap": gap, "splits": splits, "parts": parts}
        numbers |= {"phase": phase, "workgroup_count": groups}
        self.own = {name: named(name) for name in numbers}
        self.given |= {self.own[name]: value for name, value in numbers.items()}
        self.given[self.partials] = handle
        entry.params += self.own.values()
        entry.arrays.append(self.partials)
        self.launch.args = [groups, *map(self.given.__getitem__, (*entry.params, *entry.arrays))]
        self.rewrite_entry()

        stop = ir.integer(len(self.folds) + 1)
        before.append(ir.For(phase, first, stop, ir.integer(1), [*each_phase, self.launch]))
        before[-1].trusted = True
        return placed(before, self.launch.span)

    def rows_abreast(self, block: ir.Block) -> ir.Expr:
        """The most of any array that the first fold reads, by its strides."""
        found: ir.Expr = ir.integer(1)
        varying: set[ir.Expr] = {self.folds[0].var}
        for statement in ir.statements(self.folds[0].blocks[0]):
            if type(statement) is not ir.Assign:
                continue
            if not varying.isdisjoint(ir.variables(statement.args)):
                varying.add(statement.var)
            if type(at := statement.args[0]) is ir.Position and at.array in self.given:
                indices, array = list(enumerate(at.args[1:], at.axis)), self.given[at.array]
                along = [axis for axis, index in indices if index in varying]
                across = [k for k, x in indices if x not in varying and type(x) is ir.Var]
                if along and across:
                    facts = [ir.Extent(array, across[-1])]
                    facts += (ir.View("stride", (x[-1],), [array], I32) for x in (across, along))  # type: ignore[misc]
                    own = self.call(block, "abreast", teams.rows_abreast, *facts)
                    found = _bind(block, "abreast", op(MAX, found, own))
        return found

    def rewrite_entry(self) -> None:
        """Its body becomes a function, whose loops the tuning passes take for the author's."""
        entry, own, body = self.entry, self.own, list[ir.Stmt]()
        row, group, old = entry.index, named("group"), entry.body
        entry.index, entry.count = group, own["workgroup_count"]
        entry.grouped, entry.size, entry.body = True, teams.SIZE, []
        thread, team, gap = local_id_of(entry), own["team"], own["gap"]
        lane = _bind(body, "lane", op(ops.REMAINDER, op(ops.QUOTIENT, thread, gap), team))
        seat = op(ops.MULTIPLY, op(ops.QUOTIENT, thread, op(ops.MULTIPLY, gap, team)), gap)
        seat = op(ops.ADD, seat, op(ops.REMAINDER, thread, gap))
        given = named("group")
        across = _bind(body, "across", op(ops.QUOTIENT, own["workgroup_count"], own["parts"]))
        top = op(ops.MULTIPLY, op(ops.REMAINDER, given, across), op(ops.QUOTIENT, teams.SIZE, team))
        wanted = _bind(body, "row", op(ops.ADD, top, seat))
        part = _bind(body, "part", op(ops.QUOTIENT, given, across))
        own |= {"lane": lane, "part": part, "row": row}
        own["first"] = _bind(body, "first", op(ops.ADD, op(ops.MULTIPLY, part, team), lane))
        own["stride"] = _bind(body, "stride", op(ops.MULTIPLY, own["parts"], team))
        own["has_row"] = _bind(body, "has_row", op(ops.LESS, wanted, own["rows"]))
        body.append(ir.Comment("A team past the last row repeats it, and stores nothing."))
        body.append(ir.Assign(row, op(MAX, op(MIN, wanted, op(ops.SUBTRACT, own["rows"], 1)), 0)))

        end, totals = after_folds(old), functools.cache(self.team_total)
        for statement in old[:end]:
            body += self.fold(statement, totals) if statement in self.folds else [statement]
        tail: ir.Block = []
        for statement in old[end:]:
            if statement in self.loops:
                tail += self.shared_out(statement)
            elif type(statement) is ir.Store and self.loops != self.folds:
                tail += _if(op(ops.EQUAL, own["first"], 0), [statement])
            else:
                tail.append(statement)
        stores: ir.Expr = own["has_row"]
        if self.loops == self.folds:
            stores = op(ops.BIT_AND, stores, op(ops.EQUAL, lane, 0))
        body += _if(stores, tail)
        function = ir.Function("team_work", [given], placed(body, entry.loop), span=entry.span)
        entry.body = placed([ir.Eval(ir.Call(function, [group]))], entry.loop)
        for each in ir.functions(entry):
            for statement in ir.statements(each.body):
                ir.rewrite(statement.args, lambda x: thread if getattr(x, "builtin", "") else x)

    def shared_out(self, loop: Any) -> ir.Block:
        first, stride = self.own["first"], self.own["stride"]
        return self.rounds(loop.var, first, loop.args[1], stride, loop.blocks[0])

    def rounds(self, k: ir.Var, first: Any, stop: Any, stride: Any, body: ir.Block) -> ir.Block:
        """A loop that counts in steps of 1, since only such a one is unrolled."""
        block, turn = list[ir.Stmt](), named("turn")
        rounds = self.call(block, "rounds", reductions.rounds_from, first, stop, stride)
        start = ir.Assign(k, op(ops.ADD, first, op(ops.MULTIPLY, turn, stride)))
        return [*block, ir.For(turn, ir.integer(0), rounds, ir.integer(1), [start, *body])]

    def team_total(self, type: Any, combine: Any) -> ir.Function:
        function = self.compile(teams.team_total, type, I32, I32, I32, combine, within=self.entry)
        for node in ir.expressions(function.body):
            if isinstance(node, ir.Barrier):
                node.orders_storage = False
        return function

    def fold(self, loop: Any, totals: Callable[..., ir.Function]) -> ir.Block:
        """In its own phase it leaves a partial result, and in later ones it folds those."""
        own, total, number = self.own, _total_of(loop), self.folds.index(loop)
        words = [next(self.words) for _ in ir.scalars_of(total)]

        def place(word: int, split: ir.Expr) -> ir.Expr:
            plane = op(ops.ADD, op(ops.MULTIPLY, own["rows"], word), own["row"])
            return op(
                ops.ADD, op(ops.MULTIPLY, plane if word else own["row"], own["splits"]), split
            )

        split, remaining, gathering = named("split"), iter(words), list[ir.Stmt]()
        value = ir.from_scalars(
            total.type,
            lambda type: ir.from_word(ir.Load(self.partials, place(next(remaining), split)), type),
        )
        value = _bind(gathering, "partial", value)
        combine = self.compile(loop.combine, total.type, total.type)
        gathering.append(ir.Assign(total, ir.Call(combine, [total, value])))
        gather = self.rounds(split, own["lane"], own["splits"], own["team"], gathering)
        is_done = [op(ops.GREATER, own[name], k) for name, k in (("splits", 1), ("phase", number))]
        block = _if(ir.Op(ops.BIT_AND, is_done, BOOL), gather, self.shared_out(loop))

        args = [total, own["team"], own["gap"], own["lane"]]
        block.append(ir.Assign(total, ir.Call(totals(total.type, loop.combine), args)))
        stores: ir.Block = [
            ir.Store(self.partials, place(word, own["part"]), ir.to_word(scalar, I32))
            for word, scalar in zip(words, ir.scalars_of(total), strict=True)
        ]
        is_first = op(ops.BIT_AND, own["has_row"], op(ops.EQUAL, own["lane"], operand(0)))
        return block + _if(
            op(ops.EQUAL, own["phase"], number), [*_if(is_first, stores), ir.Return()]
        )
