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
from ..code import Compile, bind, named, op, operand, placed
from ..reductions import local_id_of
from .rereads import Read, reread_rows


def form_teams(program: ir.Program, compile: Compile) -> None:
    for block in ir.blocks(program.host.body):
        block[:] = [
            new
            for each in block
            for new in (_in_teams(each, compile) if _has_folds(each) else [each])
        ]


def _in_teams(launch: Any, compile: Compile) -> ir.Block:
    """The host's statements. If rows are read again, they choose whether to keep them."""
    general = _Teams(launch, compile)
    if not (rows := reread_rows(general.loops)):
        return placed(general.before + general.launched(), launch.span)
    twin = ir.clone(launch, {x: x for x in launch.args if type(x) is ir.Var})
    twin.entry.name += "_in_registers"
    keeping, before = _Teams(twin, compile), general.before
    keeping.keep(reread_rows(keeping.loops), general)
    tests = [ir.Call(compile(teams.may_keep, I32, I32, I32), general.sizes)]
    for first, *others in rows:
        for other in others:
            counts = (general.on_host(x.loop.args[1]) for x in (first, other))
            arrays = [general.given[x.position.array] for x in (first, other)]
            tests += op(ops.EQUAL, *counts), ir.View("is_same", (ir.View.OPERAND,), arrays, BOOL)  # type: ignore[arg-type]
    fits = bind(before, "fits", functools.reduce(functools.partial(op, ops.BIT_AND), tests))  # type: ignore[arg-type]
    return placed([*before, ir.If(fits, keeping.launched(), general.launched())], launch.span)


def _has_folds(statement: Any) -> bool:
    return isinstance(statement, ir.Launch) and bool(spread_loops(statement.entry.body))


def spread_loops(body: ir.Block) -> list[ir.For]:
    return [each for each in body if isinstance(each, ir.For) and each.is_spread]


def after_folds(body: ir.Block) -> int:
    """The position of the first statement that comes after all of them."""
    return max((body.index(x) + 1 for x in spread_loops(body) if x.combine), default=0)


def _total_of(fold: ir.For) -> ir.Var:
    return fold.blocks[0][-1].var  # type: ignore[attr-defined]


def _if(test: ir.Expr, then: ir.Block, orelse: ir.Block | None = None) -> ir.Block:
    block: ir.Block = []
    if test.args:
        (test := bind(block, "test", test)).named = False
    return [*block, ir.If(test, then, orelse or [])]


def _unrolled(turn: ir.Var, body: ir.Block) -> ir.For:
    loop = ir.For(turn, ir.integer(0), ir.integer(teams.KEPT), ir.integer(1), body)
    loop.is_unrolled = True
    return loop


class _Teams:
    def __init__(self, launch: ir.Launch, compile: Compile) -> None:
        self.launch, self.entry, self.compile = launch, launch.entry, compile
        self.given: dict[Any, Any] = dict(
            zip([*self.entry.params, *self.entry.arrays], launch.args[1:], strict=True)
        )
        self.loops = spread_loops(self.entry.body)
        self.folds = [each for each in self.loops if each.combine]
        self.own: dict[str, Any] = {}
        """The new parameters and the thread's place, by name."""
        self.kept: list[tuple[ir.Array, list[Read]]] = []
        self.before: ir.Block = []
        lengths = (self.on_host(each.args[1]) for each in self.loops)
        terms = functools.reduce(lambda a, b: bind(self.before, "terms", op(MAX, a, b)), lengths)
        self.sizes = launch.args[0], terms, self.rows_abreast(self.before)
        """The rows, the terms of each, and how many rows lie abreast."""

    def on_host(self, number: ir.Expr) -> ir.Expr:
        return self.given.get(number, number)

    def keep(self, rows: list[list[Read]], general: _Teams) -> None:
        self.sizes = general.sizes
        for reads in rows:
            name, element = f"{reads[0].position.array.name}_row", reads[0].load.var.type
            memory = ir.Memory(name, "local", element, teams.KEPT)
            self.kept.append((ir.Array(name, memory, element, (teams.KEPT,), raw=True), reads))

    def call(self, block: ir.Block, name: str, function: Callable[..., int], *args: Any) -> ir.Var:
        return bind(block, name, ir.Call(self.compile(function, *[I32] * len(args)), args))

    def launched(self) -> ir.Block:
        rows, terms, _ = self.sizes
        if not self.kept:
            return self.launched_in_phases()
        block, one = list[ir.Stmt](), ir.integer(1)
        team = self.call(block, "team", teams.keeping_team, terms)
        groups = self.call(block, "workgroup_count", teams.groups_for, rows, team, one)
        self.own = {"gap": one, "parts": one}
        return [*block, self.launch_with(rows=rows, team=team, workgroup_count=groups)]

    def launched_in_phases(self) -> ir.Block:
        before, each_phase = list[ir.Stmt](), list[ir.Stmt]()
        (rows, terms, abreast), last = self.sizes, ir.integer(len(self.folds))
        team = self.call(before, "team", teams.team_for, rows, terms, abreast)
        parts = splits = self.call(before, "splits", teams.splits_for, rows, terms, team)
        is_split, phase = bind(before, "is_split", op(ops.GREATER, splits, 1)), named("phase")
        first = bind(before, "first", op(SELECT, last, 0, is_split))

        if self.loops == self.folds:  # the last phase then needs one team for each row
            gathers = bind(each_phase, "gathers", op(ops.EQUAL, phase, last))
            gathers = bind(each_phase, "gathers", op(ops.BIT_AND, gathers, is_split))
            terms, abreast, parts = (
                bind(each_phase, name, op(SELECT, usual, other, gathers))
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
        room = bind(before, "room", op(ops.MULTIPLY, op(ops.MULTIPLY, rows, splits), words))
        room = bind(before, "room", op(SELECT, 1, room, is_split))
        before.append(ir.Alloc(handle := ir.Var("partials", array_of(I32, 1)), [room], False))
        memory = ir.Memory("partials", "storage", I32)
        self.partials = ir.Array("partials", memory, I32, (I32_MAX,), raw=True)
        self.words = itertools.count()
        self.given[self.partials] = handle
        self.entry.arrays.append(self.partials)

        numbers = {"rows": rows, "team": team, "gap": gap, "splits": splits, "parts": parts}
        each_phase.append(self.launch_with(**numbers, phase=phase, workgroup_count=groups))
        stop = ir.integer(len(self.folds) + 1)
        before.append(ir.For(phase, first, stop, ir.integer(1), each_phase))
        before[-1].trusted = True
        return before

    def launch_with(self, **numbers: ir.Expr) -> ir.Launch:
        """Each number becomes a parameter."""
        entry = self.entry
        for name, value in numbers.items():
            entry.params.append(self.own.setdefault(name, named(name)))
            self.given[self.own[name]] = value
        given = map(self.given.__getitem__, (*entry.params, *entry.arrays))
        self.launch.args = [numbers["workgroup_count"], *given]
        self.rewrite_entry()
        return self.launch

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
                    found = bind(block, "abreast", op(MAX, found, own))
        return found

    def rewrite_entry(self) -> None:
        """Its body becomes a function, whose loops the tuning passes take for the author's."""
        entry, own, body = self.entry, self.own, list[ir.Stmt]()
        row, group, old = entry.index, named("group"), entry.body
        entry.index, entry.count = group, own["workgroup_count"]
        entry.grouped, entry.size, entry.body = True, teams.SIZE, []
        thread, team, gap = local_id_of(entry), own["team"], own["gap"]
        lane = bind(body, "lane", op(ops.REMAINDER, op(ops.QUOTIENT, thread, gap), team))
        seat = op(ops.MULTIPLY, op(ops.QUOTIENT, thread, op(ops.MULTIPLY, gap, team)), gap)
        seat = op(ops.ADD, seat, op(ops.REMAINDER, thread, gap))
        given = named("group")
        across = bind(body, "across", op(ops.QUOTIENT, own["workgroup_count"], own["parts"]))
        top = op(ops.MULTIPLY, op(ops.REMAINDER, given, across), op(ops.QUOTIENT, teams.SIZE, team))
        wanted = bind(body, "row", op(ops.ADD, top, seat))
        part = bind(body, "part", op(ops.QUOTIENT, given, across))
        own |= {"lane": lane, "part": part, "row": row}
        own["first"] = bind(body, "first", op(ops.ADD, op(ops.MULTIPLY, part, team), lane))
        own["stride"] = bind(body, "stride", op(ops.MULTIPLY, own["parts"], team))
        own["has_row"] = bind(body, "has_row", op(ops.LESS, wanted, own["rows"]))
        body.append(ir.Comment("A team past the last row repeats it, and stores nothing."))
        body.append(ir.Assign(row, op(MAX, op(MIN, wanted, op(ops.SUBTRACT, own["rows"], 1)), 0)))

        body += (ir.Zero(each) for each, _ in self.kept)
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
        *block, own = self.rounds(loop.var, first, loop.args[1], stride, loop.blocks[0])
        if not self.kept:
            return [*block, own]
        turn, (_, rounds, _) = own.var, own.args  # type: ignore[attr-defined]
        for row, reads in self.kept:
            block += self.loaded(row, reads[0]) if reads[0].loop is loop else []
            for read in (each for each in reads if each.loop is loop):
                read.load.args = [ir.Load(row, turn)]
        return [*block, _unrolled(turn, _if(op(ops.LESS, turn, rounds), own.blocks[0]))]

    def loaded(self, row: ir.Array, read: Read) -> ir.Block:
        """No load waits for a test, so all are under way at once."""
        turn, at, body = named("turn"), ir.copied(read.position), list[ir.Stmt]()
        wanted = op(ops.ADD, self.own["first"], op(ops.MULTIPLY, turn, self.own["stride"]))
        k = bind(body, "k", op(MAX, op(MIN, wanted, op(ops.SUBTRACT, read.loop.args[1], 1)), 0))
        at.args = [k if each is read.loop.var else each for each in at.args]
        value = bind(body, "value", ir.Load(read.position.array, bind(body, "index", at)))
        return [_unrolled(turn, [*body, ir.Store(row, turn, value)])]

    def rounds(self, k: ir.Var, first: Any, stop: Any, stride: Any, body: ir.Block) -> ir.Block:
        """A loop that counts in steps of 1, since only such a one is unrolled."""
        block, turn = list[ir.Stmt](), named("turn")
        rounds = self.call(block, "rounds", reductions.rounds_from, first, stop, stride)
        start = ir.Assign(k, op(ops.ADD, first, op(ops.MULTIPLY, turn, stride)))
        return [*block, ir.For(turn, ir.integer(0), rounds, ir.integer(1), [start, *body])]

    def team_total(self, type: Any, combine: Any) -> ir.Function:
        return self.compile(teams.team_total, type, I32, I32, I32, combine, within=self.entry)

    def fold(self, loop: Any, totals: Callable[..., ir.Function]) -> ir.Block:
        """In its own phase it leaves a partial result, and in later ones it folds those."""
        own, total, number = self.own, _total_of(loop), self.folds.index(loop)
        args = [total, own["team"], own["gap"], own["lane"]]
        of_team = ir.Assign(total, ir.Call(totals(total.type, loop.combine), args))
        if self.kept:
            return [*self.shared_out(loop), of_team]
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
        value = bind(gathering, "partial", value)
        combine = self.compile(loop.combine, total.type, total.type)
        gathering.append(ir.Assign(total, ir.Call(combine, [total, value])))
        gather = self.rounds(split, own["lane"], own["splits"], own["team"], gathering)
        is_done = [op(ops.GREATER, own[name], k) for name, k in (("splits", 1), ("phase", number))]
        block = _if(ir.Op(ops.BIT_AND, is_done, BOOL), gather, self.shared_out(loop))

        block.append(of_team)
        stores: ir.Block = [
            ir.Store(self.partials, place(word, own["part"]), ir.to_word(scalar, I32))
            for word, scalar in zip(words, ir.scalars_of(total), strict=True)
        ]
        is_first = op(ops.BIT_AND, own["has_row"], op(ops.EQUAL, own["lane"], operand(0)))
        return block + _if(
            op(ops.EQUAL, own["phase"], number), [*_if(is_first, stores), ir.Return()]
        )
