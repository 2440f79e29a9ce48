"""Writes the launch that has a thread for each element to which some scatters add."""

from __future__ import annotations

import copy
import functools
from typing import Any

from ... import ir
from ...analysis import polynomials as poly
from ...analysis.polynomials import Polynomial
from ...language import operators as ops
from ...language.datatypes import BOOL, I32
from ...language.intrinsics import MAX, MIN
from ...language.primitive import host_value
from ...stdlib.numeric import cdiv
from ...stdlib.tuning import piece_length
from ..code import assigned_in, named, op, placed, shared_by_copies
from .bounds import ONE, Bounds, Range
from .scatters import NEAR, Scatter, Subscript


class Gather:
    """Where axes of the loop are summed, an element has several threads, each with a piece."""

    def __init__(
        self, launch: ir.Launch, group: list[Scatter], bounds: Bounds, is_zeros: bool
    ) -> None:
        # A fault is shown at the index that is most likely to pass the end.
        model = max(group, key=lambda x: [y.shift.get(frozenset(), 0) for y in x.subscripts])
        self.bounds, old = bounds, launch.entry
        own: list[Any] = [*old.params, *old.arrays]
        self.given = dict(zip(own, launch.args[1:], strict=True))
        """The host's value for each parameter and array."""
        self.array, self.subscripts = model.update.array, model.subscripts
        self.summed, rank = model.summed, len(model.subscripts)
        self.ranges = [self._range([x.subscripts[k] for x in group]) for k in range(rank)]
        pairs = list(zip(self.subscripts, self.ranges, strict=True))
        from_zero = all(x.solved and not y.start for x, y in pairs)
        self.fills = is_zeros and from_zero and not self.summed
        """Whether it stores every element, so that they need not be zeroed first."""
        if self.fills:
            self.ranges = [Range({}, bounds.apply(MAX, y.stop, x.length)) for x, y in pairs]
        self.total, self.is_reached = named("total", self.array.element), named("reached", BOOL)
        self.point: list[Any] = []
        entry = copy.copy(old)
        entry.name, entry.index, entry.parted = f"{old.name}_{self.array.name}", named("thread"), []
        count, entry.body = self._body(entry.index, group)
        entry.count = self.uniform(count, "thread_count")
        placed(entry.body, model.update.span)
        used = {x.array for x in ir.accesses(each.body for each in ir.functions(entry))}
        entry.params = [each for each in self.given if type(each) is ir.Var]
        entry.arrays = [each for each in old.arrays if each in used]
        args = (self.given[each] for each in (*entry.params, *entry.arrays))
        self.launch = ir.Launch(ir.clone(entry), [self.given.get(entry.count, entry.count), *args])

    def uniform(self, value: Polynomial, name: str) -> ir.Expr:
        if type(found := self.bounds.on_host(value)) is ir.Const:
            return found
        self.bounds.suggest(found, name)
        own = next((x for x, y in self.given.items() if y is found), None) or ir.Var(name, I32)
        self.given[own] = found
        return own

    def _limits(self, var: ir.Var) -> tuple[ir.Expr, ir.Expr]:
        start, stop = self.bounds.counting[var]
        return self.uniform(start, f"{var.name}_start"), self.uniform(stop, f"{var.name}_stop")

    def _range(self, subscripts: list[Subscript]) -> Range:
        """The indices that get a thread. Those beyond the array do too, as they may be faults."""
        bounds, (starts, stops) = self.bounds, zip(*(x.reach for x in subscripts), strict=True)
        start = bounds.extreme(MIN, starts)
        if subscripts[0].solved and all(each.is_never_negative for each in subscripts):
            is_near = (least := poly.constant(start)) is not None and least <= NEAR
            start = {} if is_near else bounds.apply(MAX, start, {})
        return Range(start, bounds.extreme(MAX, stops))

    def _body(self, thread: ir.Var, group: list[Scatter]) -> tuple[Polynomial, ir.Block]:
        """With the count of threads."""
        bounds, grid, moves = self.bounds, dict[ir.Var, Polynomial](), list[ir.Stmt]()
        for subscript, span in zip(self.subscripts, self.ranges, strict=True):
            index = self.uniform(span.start, "first")
            if subscript.solved:
                own = named(f"{self.array.name}_{subscript.solved.name}")
                grid[counter := ir.Var("place", I32) if span.start else own] = bounds.apply(
                    MAX, span.length, {}
                )
                moves += [ir.Assign(own, op(ops.ADD, counter, index))] * (counter is not own)
                index = own
            self.point.append(index)
        sums = [x for scatter in group for x in self._sum(scatter)]
        if self.summed:
            lengths = {each: bounds.counting[each].stop for each in self.summed}
            whole, elements = (functools.reduce(poly.product, x.values()) for x in (lengths, grid))
            rounds = functools.reduce(poly.add, map(self._rounds, group))
            length = bounds.apply(piece_length, whole, elements, rounds)
            grid = {(piece := named("piece")): bounds.apply(cdiv, whole, length)} | grid
            sums = self._piece(piece, self.uniform(length, "piece_length"), whole, lengths, sums)
        zero = ir.Const(host_value(0.0, self.total.type), self.total.type)
        return functools.reduce(poly.product, grid.values()), [
            *self._unravel(thread, grid),
            *moves,
            ir.Identify(list(self.point), grouped=False),
            ir.Assign(self.total, zero),
            ir.Assign(self.is_reached, ir.Const(False, BOOL)),
            *sums,
            *self._result(),
        ]

    def _rounds(self, scatter: Scatter) -> Polynomial:
        """How often one thread may run its steps, for one iteration of the summed axes."""
        solved = [each.solved for each in scatter.subscripts]
        ranges = (self.bounds.counting[x] for x in scatter.counters if x not in solved)
        lengths = (self.bounds.apply(MAX, each.length, ONE) for each in ranges)
        return functools.reduce(poly.product, lengths, ONE)

    def _unravel(self, flat: ir.Var, lengths: dict[ir.Var, Polynomial]) -> ir.Block:
        block, (first, *others) = list[ir.Stmt](), lengths
        for axis in reversed(others):
            length = self.uniform(lengths[axis], f"{axis.name}_count")
            block.append(ir.Assign(axis, op(ops.REMAINDER, flat, length)))
            rest = first if axis is others[0] else ir.Var("rest", I32)
            block.append(ir.Assign(rest, op(ops.QUOTIENT, flat, length)))
            flat = rest
        return block or [ir.Assign(first, flat)]

    def _piece(
        self, piece: ir.Var, length: ir.Expr, whole: Polynomial, lengths: Any, sums: ir.Block
    ) -> ir.Block:
        block: ir.Block = []
        start = _bind(block, op(ops.MULTIPLY, piece, length), "start")
        left = _bind(block, op(ops.SUBTRACT, self.uniform(whole, "term_count"), start))
        stop = _bind(block, op(ops.ADD, start, _bind(block, op(MIN, left, length))), "stop")
        turn = named("turn")
        rounds = [*self._unravel(turn, lengths), *sums]
        return [*block, ir.For(turn, start, stop, ir.integer(1), rounds)]

    def _sum(self, scatter: Scatter) -> ir.Block:
        """What one update adds to the thread's element."""
        axes, block = list(enumerate(scatter.subscripts)), scatter.steps
        for var in reversed(scatter.counters):
            if all(var not in each[:2] for each in scatter.subscripts):
                block = [ir.For(var, *self._limits(var), ir.integer(1), block)]
        for axis, subscript in reversed(axes):
            block = self._solve(axis, subscript, block) if subscript.solved else block
        made = shared_by_copies(block, assigned_in(block))
        block = ir.clone(block, made | {x: x for x in self.summed})
        for inner in ir.blocks(block):
            if type(update := next(reversed(inner), None)) is ir.Update:
                value = ir.Op(ops.ADD, [self.total, update.args[2]], self.total.type)
                inner[-1:] = (
                    ir.Assign(self.total, value).at(update.span),
                    ir.Assign(self.is_reached, ir.Const(True, BOOL)),
                )
        return block

    def _solve(self, axis: int, subscript: Subscript, inner: ir.Block) -> ir.Block:
        """Run `inner` for each value of the subscript's variables that gives the thread's index."""
        solved, offset, sign, shift, *_ = subscript
        assert solved
        block, rest = list[ir.Stmt](), self.point[axis]
        if shift:
            rest = _bind(block, op(ops.SUBTRACT, rest, self.uniform(shift, "shift")))
        start, stop = self._limits(solved)
        if not offset:
            if subscript.reach != self.ranges[axis]:
                inner = _within(solved, start, stop, inner)
            return [*block, ir.Assign(solved, rest), *inner]
        first, end = self._limits(offset)
        if self.bounds.counting[offset].is_short:  # which keeps its bounds, to be unrolled
            inner = _within(solved, start, stop, inner)
        else:
            pairs = ((rest, stop), (rest, start)) if sign > 0 else ((start, rest), (stop, rest))
            low, high = (_bind(block, op(ops.SUBTRACT, *pair)) for pair in pairs)
            if sign > 0:
                low, high = (_bind(block, op(ops.ADD, each, 1)) for each in (low, high))
            first, end = _bind(block, op(MAX, first, low)), _bind(block, op(MIN, end, high))
        value = ir.Assign(solved, op(ops.SUBTRACT if sign > 0 else ops.ADD, rest, offset))
        return [*block, ir.For(offset, first, end, ir.integer(1), [value, *inner])]

    def _result(self) -> ir.Block:
        """An index that is out of range stays a fault, if an iteration had it."""
        block, array, indices = list[ir.Stmt](), self.array, []
        for subscript, own in zip(self.subscripts, self.point, strict=True):
            if index := copy.copy(subscript.check):
                index.args = [own, index.args[1]]
            indices.append(_bind(block, index, "index") if index else own)
        position = _bind(block, ir.Position(array, 0, ir.integer(0), indices), "position")
        if not self.fills:
            old = _bind(block, ir.Load(array, position), "old")
            new = _bind(block, ir.Op(ops.ADD, [old, self.total], old.type), "new")
            block.append(update := ir.Update(array, ops.ADD, [position, new, self.total]))
            update.plain = [old, new]
            return [ir.If(self.is_reached, block, [])]
        tests: ir.Block = []
        pairs = zip(self.point, self.subscripts, strict=True)
        inside = [_bind(tests, op(ops.LESS, x, y.check.args[1])) for x, y in pairs]  # type: ignore[union-attr]
        wanted = functools.reduce(lambda a, b: _bind(tests, op(ops.AND, a, b)), inside)
        wanted = _bind(tests, op(ops.OR, wanted, self.is_reached))
        return [*tests, ir.If(wanted, [*block, ir.Store(array, position, self.total)], [])]


def _bind(block: ir.Block, value: ir.Expr, name: str = "value") -> ir.Var:
    block.append(ir.Assign(var := ir.Var(name, value.type), value))
    return var


def _within(var: ir.Var, start: ir.Expr, stop: ir.Expr, inner: ir.Block) -> ir.Block:
    block: ir.Block = []
    tests = _bind(block, op(ops.LESS_EQUAL, start, var)), _bind(block, op(ops.LESS, var, stop))
    inside = _bind(block, op(ops.AND, *tests), "inside")
    return [*block, ir.If(inside, inner, [])]
