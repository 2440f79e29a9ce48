"""Turns a parallel loop into an entry point, and a launch that passes what it reads."""

from __future__ import annotations

import ast
import contextlib
import functools
import itertools
import math
from collections.abc import Container, Iterable, Iterator
from typing import Any

import numpy as np

from .. import ir
from ..errors import CompileError
from ..ir.source import Span, assigned_names
from ..language import intrinsics
from ..language.datatypes import I32
from ..stdlib import reductions
from . import host_arrays, names, reducing
from .arithmetic import apply, multiply, unravel
from .assignments import bind_name
from .builder import Builder, NeedsRunTime
from .conversions import operand
from .debugging import announce
from .evaluator import Evaluator
from .exits import Exits, run_round
from .gpu_forms import local_id, zero_shared
from .indexing import descend
from .iteration import count as counted
from .settings import described_by, settings_of, summary_of
from .source import code_of
from .values import ArrayRef, Grid, HostArray, Value, is_long_table, is_static, parts_of, with_parts


class _Boundary:
    """Makes a parameter for each host variable that a loop reads, and binds each array."""

    def __init__(self, b: Builder, before: ir.Slot) -> None:
        self.b, self.before = b, before
        self.read: dict[str, Span | None] = {}
        """Where each of the host's names is first read."""
        self.shared: set[ir.Array] = set()
        self.numbers: dict[ir.Var, ir.Var] = {}
        self.arrays: dict[ir.Var, ir.Array] = {}
        self.start = b.slot()

    def crossed(self, value: Value) -> Value:
        """A value of the host as the device sees it."""
        if isinstance(value, HostArray):
            return self.array(value)
        if isinstance(value, ArrayRef):
            self.shared.add(value.array)
        if isinstance(value, ir.Var):
            if value not in self.numbers:
                param = self.numbers[value] = ir.Var(value.name, value.type, value.named)
                param.literal = value.literal
                self.b.classes.also(param, [value])
            return self.numbers[value]
        parts = None if is_long_table(value) else parts_of(value)
        return with_parts(value, list(map(self.crossed, parts.values()))) if parts else value

    def array(self, array: HostArray) -> Value:
        b = self.b
        if array.handle in b.rows:
            whole, indices = self.crossed(b.rows[array.handle])
            folding, b.folding = b.folding, False
            with b.inside(self.start.blocks[0], nested=False):
                row = descend(b, whole, indices)
            b.folding = folding
            return row
        if array.handle not in self.arrays:
            memory = ir.Memory(array.name, "storage", array.item)
            shape = self.crossed(array.shape)
            self.arrays[array.handle] = ir.Array(array.name, memory, array.item, shape)
        return ArrayRef(self.arrays[array.handle])

    def field(self, ref: ArrayRef, name: str) -> Value:
        """The view of a field of an array that has crossed."""
        handle = next((x for x, array in self.arrays.items() if array is ref.array), None)
        if handle is None or ref.depth:
            raise self.b.error(
                f"`{ref.name}` has no views of fields", f"Write `{ref.name}[i].{name}`."
            )
        with self.b.inside(self.before.blocks[0], nested=False):
            outside = host_arrays.field(
                self.b, host_arrays.measured(self.b, ref.name, handle), name
            )
        return self.crossed(outside)

    def names(self, outside: names.Names) -> names.Names:
        """Each crosses only if it is read."""

        def crossing(name: str) -> Value:
            self.read[name] = self.b.span
            return self.crossed(names.read(self.b, name, outside[name]))

        late = {name: functools.partial(crossing, name) for name in outside}
        return {name: names.Definition(names.UNKNOWN, self.start, late=late[name]) for name in late}


def parallel_loop(e: Evaluator, node: ast.For, grid: Grid) -> None:
    b, frame, scope = e.b, e.frame, e.scope
    b.span = Span(scope.code, node.iter)
    if b.grid:
        raise b.error(
            "a parallel loop cannot stand inside another",
            "Give one loop several counts, as in `for y, x in threads(h, w):`, or use `range`.",
        )
    if node.orelse:
        raise b.error("a parallel loop cannot have an `else`", "Put that code after the loop.")
    if b.folding:
        raise NeedsRunTime
    targets = getattr(node.target, "elts", ())
    for target, extent in zip(targets[::-1], grid.extents[::-1], strict=False):
        if isinstance(target, ast.Name) and isinstance(extent, ir.Var):
            if not extent.named and not extent.is_size and "." not in extent.name:
                extent.name = f"{target.id}_count"

    def on_break() -> Any:
        raise b.error(
            "`break` would leave the parallel loop, which all threads run at once",
            "To end this thread, write `continue`.",
        )

    outside = scope.names
    own = assigned_names([node.target]) | {"_"}
    sealed = {name: x for name, x in outside.items() if name not in own and names.may_be_set(x)}
    chain = [scope]
    while chain[-1].parent:
        chain.append(chain[-1].parent)
    saved = [each.names for each in chain]
    state = frame.sealed, frame.reduced, frame.launching
    try:
        with launching(e, grid) as (boundary, point):
            for each in chain:
                each.names = boundary.names(each.names)
            for name, definition in scope.names.items() if b.debugging else ():
                with contextlib.suppress(CompileError):  # it has no value on some path
                    announce(b, name, names.read(b, name, definition))
            boundary.read.clear()
            e.assign(node.target, point if grid.yields_tuples else point[0])
            frame.sealed, frame.reduced, frame.launching = sealed, {}, True
            run_round(e, node.body, Exits(on_break, ir.Return))
            _refuse_scans(b, frame.reduced, boundary.read)
            totals = reducing.settle_types(e, outside, b.block)
    finally:
        frame.sealed, frame.reduced, frame.launching = state
        for each, before in zip(chain, saved, strict=True):
            each.names = dict(before)
    b.span, frame.reachable = Span(scope.code, node.iter), True
    for name in assigned_names([node]) - sealed.keys():
        scope.names[name] = names.ended(b, name)
    results = {
        name: b.classes.note(b.bind(total, name), "NumPy's") for name, (_, total) in totals.items()
    }
    for name, (start, total) in totals.items():
        is_neutral = is_static(start) and np.all(
            np.asarray(start) == reductions.neutral(total.primitive, total.type.scalar)
        )
        bind_name(
            e,
            name,
            results[name] if is_neutral else apply(b, total.primitive, start, results[name]),
        )


def _refuse_scans(b: Builder, reduced: Iterable[str], read: dict[str, Span | None]) -> None:
    for name in read.keys() & reduced:
        b.span = read[name]
        raise b.error(
            f"`{name}` is reduced in this loop, so it has no value until the loop ends",
            "Read it after the loop. A running total is a scan: see `workgroup_scan`.",
        )


@contextlib.contextmanager
def launching(e: Evaluator, grid: Grid) -> Iterator[tuple[_Boundary, tuple[Value, ...]]]:
    """Within the block, code goes into a new entry point. It gives the thread's point."""
    b = e.b
    extents = [apply(b, intrinsics.MAX, extent, 0) for extent in grid.extents]
    count = operand(b, multiply(b, *extents), I32)
    if isinstance(count, ir.Var) and count is not grid.extents[0]:
        count.name = "workgroup_count" if grid.grouped else "thread_count"
    index = ir.Var("group" if grid.grouped else "thread", I32)
    code, function = e.scope.code, e.scope.function
    in_kernel = e.within is not None and code.node is code_of(e.within[0]).node
    shown = described_by(function) if in_kernel else code
    entry = ir.Entry(
        e.array_function or (function.__name__ if in_kernel else code.name),
        array_function=e.array_function,
        comment=summary_of(function) if in_kernel else "",
        span=Span(shown, shown.node),
        settings=settings_of(*e.within) if e.within and in_kernel else (),
        constants=e.constants,
        loop=b.span,
        index=index,
        count=count,
        size=math.prod(grid.size),
        grouped=grid.grouped,
        tunable=not grid.grouped,
    )
    before = b.slot()
    b.grid, b.inputs, b.parted = grid, {}, {}
    try:
        with b.inside(entry.body):
            boundary = b.boundary = _Boundary(b, before)
            entry.count = boundary.crossed(count)
            point = unravel(b, index, (*grid.extents[:1], *boundary.crossed(grid.extents[1:])))
            axes = itertools.zip_longest(point, boundary.crossed(grid.ranges))
            point = tuple(k if axis is None else counted(b, axis).item(k) for k, axis in axes)
            identity = (*point, local_id(b)) if grid.grouped else point
            b.emit(ir.Identify([operand(b, each, I32) for each in identity], grid.grouped))
            start = b.slot()
            yield boundary, point
            with b.inside(start.blocks[0], nested=False):
                _start_workgroup(b, boundary.shared)
    finally:
        b.grid = b.boundary = None
    entry.parted = list(b.parted)
    entry.params, entry.arrays = list(boundary.numbers.values()), list(boundary.arrays.values())
    names.settle(entry)
    b.emit(ir.Launch(entry, [count, *boundary.numbers, *boundary.arrays])).at(entry.loop)


def _start_workgroup(b: Builder, used: Container[ir.Array]) -> None:
    """Zero the shared arrays that host code made."""
    outer, wanted = b.span, [each for each in b.prologue_shared if each[0] in used]
    for array, zero, span in wanted:
        b.span = span
        b.need_workgroup("a `shared` array")
        if zero:
            zero_shared(b, array)
    if any(zero for _, zero, _ in wanted):
        b.emit(ir.Eval(ir.Barrier()))
    b.span = outer
