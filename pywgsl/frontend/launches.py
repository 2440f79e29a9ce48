"""Turns a parallel loop into an entry point, and a launch that passes what it reads."""

from __future__ import annotations

import ast
import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

from .. import ir
from ..errors import CompileError
from ..ir.source import Span, assigned_names
from ..language import intrinsics
from ..language.datatypes import I32
from . import names
from .arithmetic import apply, multiply, unravel
from .builder import Builder
from .conversions import operand
from .debugging import announce
from .evaluator import Evaluator
from .exits import Exits, run_round
from .gpu_forms import local_id, zero_shared
from .indexing import descend
from .values import ArrayRef, Grid, HostArray, Value, is_long_table, parts_of, with_parts


class _Boundary:
    """Makes a parameter for each host variable that a loop reads, and binds each array."""

    def __init__(self, b: Builder, entry: ir.Entry) -> None:
        self.b, self.entry = b, entry
        self.numbers: dict[ir.Var, ir.Var] = {}
        self.arrays: dict[ir.Var, ir.Array] = {}
        self.start = b.slot()

    def crossed(self, value: Value) -> Value:
        """A value of the host as the device sees it."""
        if isinstance(value, HostArray):
            return self.array(value)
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

    def names(self, outside: names.Names) -> names.Names:
        """Each crosses only if it is read."""

        def crossing(name: str) -> Value:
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
    if b.block is not e.host.body or not frame.is_kernel or node.orelse:
        raise b.error(
            "the parallel loop must stand in the kernel itself, outside loops and run-time "
            "branches, with no `else`",
            "To repeat it, call the kernel in a loop. To skip it, `return` from the prologue.",
        )
    targets = getattr(node.target, "elts", ())
    for target, extent in zip(targets[::-1], grid.extents[::-1], strict=False):
        if isinstance(target, ast.Name) and isinstance(extent, ir.Var):
            if not extent.named and not extent.is_size:
                extent.name = f"{target.id}_count"

    def on_break() -> Any:
        raise b.error(
            "`break` would leave the parallel loop, which all threads run at once",
            "To end this thread, write `continue`.",
        )

    outside = scope.names
    with launching(e, grid) as (boundary, point):
        scope.names = boundary.names(outside)
        for name, definition in scope.names.items() if b.debugging else ():
            with contextlib.suppress(CompileError):  # it has no value on some path
                announce(b, name, names.read(b, name, definition))
        scope.names.pop("_", None)
        e.assign(node.target, point if grid.yields_tuples else point[0])
        own = assigned_names([node.target]) | {"_"}
        frame.sealed = {name: each for name, each in outside.items() if name not in own}
        run_round(e, node.body, Exits(on_break, ir.Return))
    frame.reachable = True


@contextlib.contextmanager
def launching(e: Evaluator, grid: Grid) -> Iterator[tuple[_Boundary, tuple[Value, ...]]]:
    """Within the block, code goes into a new entry point. It gives the thread's point."""
    b, host = e.b, e.host
    extents = [apply(b, intrinsics.MAX, extent, 0) for extent in grid.extents]
    count = operand(b, multiply(b, *extents), I32)
    if isinstance(count, ir.Var) and count is not grid.extents[0]:
        count.name = "workgroup_count" if grid.grouped else "thread_count"
    index = ir.Var("group" if grid.grouped else "thread", I32)
    entry = ir.Entry(
        host.name,
        comment=host.comment,
        span=host.span,
        settings=e.settings,
        loop=b.span,
        index=index,
        count=count,
        size=math.prod(grid.size),
        grouped=grid.grouped,
    )
    b.grid, b.inputs = grid, {}
    with b.inside(entry.body):
        boundary = _Boundary(b, entry)
        entry.count = boundary.crossed(count)
        point = unravel(b, index, (*grid.extents[:1], *boundary.crossed(grid.extents[1:])))
        identity = (*point, local_id(b)) if grid.grouped else point
        b.emit(ir.Identify([operand(b, each, I32) for each in identity], grid.grouped))
        _start_workgroup(b)
        yield boundary, point
    b.grid = None
    names.settle(entry.body)
    entry.params, entry.arrays = list(boundary.numbers.values()), list(boundary.arrays.values())
    e.launches.append(b.emit(ir.Launch(entry, [count, *boundary.numbers, *boundary.arrays])))


def _start_workgroup(b: Builder) -> None:
    outer = b.span
    for array, zero, span in b.prologue_shared:
        b.span = span
        b.need_workgroup("a `shared` array")
        if zero:
            zero_shared(b, array)
    if any(zero for _, zero, _ in b.prologue_shared):
        b.emit(ir.Eval(ir.Barrier()))
    b.span = outer
