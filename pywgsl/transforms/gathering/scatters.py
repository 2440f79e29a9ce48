"""Finds the updates of a launch whose iteration can be told from their element."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from ... import ir
from ...analysis import polynomials as poly
from ...analysis.owners import contended
from ...analysis.polynomials import Polynomial
from ...analysis.ranges import ANY, Facts, find_ranges
from ...language import operators as ops
from ...language.datatypes import I32
from ...language.intrinsics import MAX
from ..code import assigned_in, weight, with_callees
from .bounds import ONE, Bounds, Range
from .slices import HEAVIEST, Slices, Unfit

MOST_UPDATES, MOST_GATHERS = 32, 8
NEAR = 32
"""Indices that start further from each other share no gather, whose threads would lie between."""

Path = tuple[tuple[ir.Block, ir.Stmt], ...]
"""The way to a statement: each block from the outermost, with its statement that leads on."""


class Subscript(NamedTuple):
    """An index that is `solved + sign * offset + shift`, with either variable or none."""

    solved: ir.Var | None
    offset: ir.Var | None
    sign: int
    shift: Polynomial
    reach: Range
    """The values that it takes."""
    check: ir.Index | None
    length: Polynomial
    """That of the array's axis."""
    is_never_negative: bool


class Scatter(NamedTuple):
    update: ir.Update
    subscripts: list[Subscript]
    summed: list[ir.Var]
    """The loop's axes that are in no index."""
    counters: list[ir.Var]
    """Those of the loops around the update."""
    steps: ir.Block
    """What the update needs of an iteration, without its loops."""


class Scatters:
    def __init__(self, launch: ir.Launch, bounds: Bounds, slices: Slices) -> None:
        self.entry, self.bounds, self.slices, self.made = launch.entry, bounds, slices, slices.made
        self.count, self.axes = bounds.of_host(launch.args[0]), list[ir.Var]()

    @functools.cached_property
    def facts(self) -> Facts:
        return find_ranges(self.entry)

    def groups(self) -> list[list[Scatter]]:
        """Each can be one gather. Those that may fill their array come first."""
        targets = set(filter(self.slices.only_collects, self.entry.arrays))
        if not targets or not self._find_axes():
            return []
        found: defaultdict[Any, list[Scatter]] = defaultdict(list)
        for path in self._updates(self.entry.body, ()):
            update: Any = path[-1][1]
            with contextlib.suppress(Unfit):
                if update.array in targets:
                    scatter = self._scatter(update, path)
                    found[update.array, *map(self._role, scatter.subscripts)].append(scatter)
        atomic = contended(self.entry) if found else ()
        groups = [x for x in found.values() if self._gains(x, x[0].update.array in atomic)]
        groups = [each for each in groups if len(each) <= MOST_UPDATES][:MOST_GATHERS]
        return sorted(groups, key=lambda group: bool(group[0].summed))

    def _gains(self, group: list[Scatter], is_atomic: bool) -> bool:
        if is_atomic:  # where each thread adds to one element, tuning combines the atomics
            shifts = {tuple(poly.frozen(x.shift) for x in each.subscripts) for each in group}
            return len(shifts) > 1 or any(each.counters for each in group)
        # A thread that walks along a row of its own is far from its neighbours in memory.
        solved = (x.solved for x in group[0].subscripts if x.solved in group[0].counters)
        return not all(self.bounds.counting[each].is_short for each in solved)

    def _find_axes(self) -> bool:
        """The front end takes the thread's number apart from the last axis to the first."""
        bounds, whole, inner = self.bounds, self.entry.index, ONE
        halves = {
            (value.primitive, value.args[0]): var
            for var, value in self.made.items()
            if getattr(value, "primitive", None) in (ops.QUOTIENT, ops.REMAINDER)
        }
        while rest := halves.get((ops.QUOTIENT, whole)):
            if not bounds.is_shared(length := bounds.value(self.made[rest].args[1])):
                return False
            length = bounds.apply(MAX, length, {})  # type: ignore[arg-type]
            self.axes.insert(0, halves.get((ops.REMAINDER, whole)) or ir.Var("axis", I32))  # type: ignore[arg-type]
            bounds.count(self.axes[0], {}, length)
            whole, inner = rest, poly.product(inner, length)  # type: ignore[assignment]
        if self.count is None:
            return False
        if self.axes:
            self.count = bounds.apply(ops.FLOOR_DIV, self.count, bounds.apply(MAX, inner, ONE))
        self.axes.insert(0, whole)
        bounds.count(whole, {}, self.count)
        return True

    def _updates(self, block: ir.Block, path: Path) -> Iterator[Path]:
        """On the way, this notes the value of each integer."""
        bounds = self.bounds
        for statement in block:
            here = *path, (block, statement)
            if type(statement) is ir.Assign and statement.var in self.made:
                bounds.known.setdefault(statement.var, bounds.value(statement.args[0]))
            elif type(statement) is ir.For:
                start, stop, step = map(bounds.value, statement.args)
                if step == ONE and bounds.is_shared(start, stop):
                    bounds.count(statement.var, start, stop)  # type: ignore[arg-type]
            elif type(statement) is ir.Update:
                yield here
            for inner in statement.blocks:
                yield from self._updates(inner, here)

    def _scatter(self, update: ir.Update, path: Path) -> Scatter:
        loops: list[Any] = [x for _, x in path[:-1] if type(x) is not ir.If]
        if update.part or any(getattr(x, "var", None) not in self.bounds.counting for x in loops):
            raise Unfit
        # A gather would go through all the rounds of a loop that a test skips.
        tested = itertools.dropwhile(lambda x: type(x) is not ir.If, (x for _, x in path))
        if not all(self.bounds.counting[x.var].is_short for x in tested if type(x) is ir.For):
            raise Unfit
        subscripts = list(map(self._subscript, self._indices(update.args[0])))
        used = [x for each in subscripts for x in each[:2] if x]
        counters, steps = [each.var for each in loops], self._steps(path)
        if not used or len(set(used)) < len(used) or not {*self.axes, *counters} >= set(used):
            raise Unfit
        if weight(steps) > HEAVIEST or len(subscripts) != len(update.array.shape):
            raise Unfit
        return Scatter(update, subscripts, [x for x in self.axes if x not in used], counters, steps)

    def _indices(self, position: ir.Expr) -> list[ir.Expr]:
        if type(made := self.made.get(position)) is ir.Position:
            return [*self._indices(made.args[0]), *made.args[1:]]
        if not ir.is_zero(position):
            raise Unfit
        return []

    def _subscript(self, given: ir.Expr) -> Subscript:
        index = made if type(made := self.made.get(given)) is ir.Index else None
        value = self.bounds.value(index.args[0] if index else given)
        length = self.bounds.value(index.args[1]) if index else {}
        if value is None or length is None or (index and index.args[1] in self.slices.counts):
            raise Unfit
        signs = {x: value.get(frozenset([(x, 1)])) for x in self.bounds.counting}
        own: list[Any] = [var for var, sign in signs.items() if sign]  # the axes come first
        shift = {k: x for k, x in value.items() if k not in [frozenset([(v, 1)]) for v in own]}
        solved, offset = (own + [None] * 2)[:2]
        sign = signs.get(offset) or 1
        if len(own) > 2 or signs.get(solved, 1) != 1 or abs(sign) != 1 or offset in self.axes:
            raise Unfit
        if not self.bounds.is_shared(shift) or (solved and not index):
            raise Unfit
        least = self.facts.get(index, [ANY])[0][0] if index else 0
        start, stop = self.bounds.counting.get(solved) or (poly.number(0), ONE)
        if offset:
            first, end = self.bounds.counting[offset]
            low, high = (first, poly.add(end, ONE, -1))[::sign]
            start, stop = poly.add(start, low, sign), poly.add(stop, high, sign)
        reach = Range(poly.add(start, shift), poly.add(stop, shift))
        return Subscript(solved, offset, sign, shift, reach, index, length, least >= 0)

    def _role(self, subscript: Subscript) -> Hashable:
        if subscript.solved is None:
            return poly.frozen(subscript.shift)
        start = dict(subscript.reach.start)
        near = round(start.pop(frozenset(), 0) / (2 * NEAR))
        return subscript.solved in self.axes and subscript.solved, poly.frozen(start), near

    def _steps(self, path: Path) -> ir.Block:
        steps: ir.Block = [update := path[-1][1]]
        wanted: set[ir.Expr] = set(ir.variables(update.args[2:]))
        for (block, statement), around in zip(path[::-1], [*path[-2::-1], None], strict=True):
            before = block[: block.index(statement)]
            steps = self.slices.needed(before, wanted, self.axes, early=True) + steps
            outer = around and around[1]
            if type(outer) is ir.If:
                arms = (steps if arm is block else [] for arm in outer.blocks)
                steps = [ir.If(outer.args[0], *arms).at(outer.span)]  # type: ignore[arg-type]
                wanted.update(ir.variables(outer.args))
            elif outer:
                self.slices.refuse_carried(outer, wanted)
        given = {ir.ZERO, *self.entry.params, *self.axes, *(getattr(x, "var", 0) for _, x in path)}
        has_builtins = any(getattr(x, "builtin", "") for x in with_callees(steps))
        if has_builtins or not wanted <= given | assigned_in(steps):
            raise Unfit
        return steps
