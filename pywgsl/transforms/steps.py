"""Gathers statements of host code that compute with device values into one small launch."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, cast

from .. import ir
from ..analysis.residence import can_move
from ..ir.source import Span
from ..language import operators as ops
from ..language.datatypes import BOOL, F32, I32, I32_MAX, Type, array_of
from ..stdlib import reductions
from .code import Compile
from .reductions import local_id_of, neutral

FINISHING_THREADS = 256


class Places:
    """Where the device values of a host function lie."""

    def __init__(self, host: ir.Function, on_device: set[ir.Expr], compile: Compile) -> None:
        self.host, self.on_device, self.compile = host, on_device, compile
        kinds = {each.type for var in on_device for each in ir.scalars_of(var)}
        self.element = F32 if kinds <= {F32, BOOL} else I32
        self.values = ir.Var("values", array_of(self.element, 1))
        self.counts = ir.Var("workgroup_counts", array_of(I32, 1))
        self.places: dict[ir.Expr, int] = {}
        self.size = 0
        self.reads = Counter(ir.expressions(host.body))

    def is_on_device(self, expr: ir.Expr) -> bool:
        return isinstance(expr, (ir.Read, ir.Total)) or not self.on_device.isdisjoint(
            ir.variables([expr])
        )

    def positions(self, var: ir.Expr) -> Iterator[ir.Const]:
        if var not in self.places:
            self.places[var], self.size = self.size, self.size + len(ir.scalars_of(var))
        return map(ir.integer, itertools.count(self.places[var]))

    def loaded(self, var: ir.Expr, load: Callable[[ir.Const], ir.Expr]) -> ir.Expr:
        positions = self.positions(var)
        return ir.from_scalars(var.type, lambda type: ir.from_word(load(next(positions)), type))

    def binding(self) -> ir.Array:
        memory = ir.Memory("values", "storage", self.element)
        return ir.Array("values", memory, self.element, (I32_MAX,), raw=True)


class Steps:
    """Statements of the host that are gathered for one launch. It goes at the end of `before`."""

    def __init__(self, whole: Places, before: ir.Block) -> None:
        self.whole, self.before, host = whole, before, whole.host
        index = ir.Var("group", I32)
        self.entry = ir.Entry(
            f"{host.name}_values",
            span=host.span,
            index=index,
            count=ir.integer(1),
            size=1,
            grouped=True,
        )
        self.body: ir.Block = []
        self.numbers: dict[ir.Expr, ir.Var] = {}
        self.arrays: dict[ir.Expr, ir.Array] = {}
        self.own: dict[ir.Expr, ir.Var] = {}
        """The device values that are at hand."""
        self.unsaved: dict[ir.Expr, int] = {}
        """Those that were assigned here, each with how many of its reads are elsewhere."""
        self.span: Span | None = None

    def take(self, statement: ir.Stmt) -> bool:
        """Add a statement, if it is one for the device."""
        args = statement.args
        if isinstance(statement, ir.Write):
            self.span = statement.span
            array, position = self.element(args[:-1])
            self.emit(ir.Store(array, position, self.bound(self.value(args[-1]))))
            return True
        if (
            not isinstance(statement, ir.Assign)
            or (var := statement.var) not in self.whole.on_device
        ):
            return False
        if not isinstance(args[0], (ir.Var, ir.Const)) and not (
            self.whole.is_on_device(args[0]) and can_move(args[0])
        ):
            return False
        self.span = statement.span
        self.own[var] = self.bound(self.value(args[0]), var.name, var.named)
        self.unsaved[var] = self.whole.reads[var]
        return True

    def emit(self, statement: ir.Stmt, block: ir.Block | None = None) -> None:
        self.entry.loop = self.entry.loop or self.span
        (self.body if block is None else block).append(statement.at(self.span))

    def bound(
        self, expr: ir.Expr, name: str = "value", named: bool = False, block: ir.Block | None = None
    ) -> ir.Var:
        self.emit(ir.Assign(var := ir.Var(name, expr.type, named), expr), block)
        return var

    def value(self, expr: ir.Expr) -> ir.Expr:
        """An expression of the host as one of this entry point."""
        whole = self.whole
        if isinstance(expr, ir.Const):
            return expr
        if isinstance(expr, ir.Total):
            return self.total(expr)
        if isinstance(expr, ir.Read):
            return ir.Load(*self.element(expr.args))
        if not whole.is_on_device(expr):
            var = expr if isinstance(expr, ir.Var) else self.bound(expr, block=self.before)
            return self.numbers.setdefault(var, ir.Var(var.name, var.type, var.named))
        if isinstance(expr, ir.Var):
            if expr in self.unsaved:
                self.unsaved[expr] -= 1
            return self.own.get(expr) or self.own.setdefault(
                expr, self.bound(self.load(expr), expr.name, expr.named)
            )
        expr.args = [self.value(arg) for arg in expr.args]
        if isinstance(expr, ir.Call):
            expr.function = ir.clone(expr.function)
        elif isinstance(expr, ir.Index):
            expr.shape, expr.axis = (getattr(expr.args[1], "value", expr.args[1]),), 0
        return expr

    def values(self) -> ir.Array:
        return self.arrays.setdefault(self.whole.values, self.whole.binding())

    def load(self, var: ir.Expr) -> ir.Expr:
        return self.whole.loaded(var, functools.partial(ir.Load, self.values()))

    def array(self, handle: Any) -> ir.Array:
        if handle not in self.arrays:
            element, labels = handle.type.element, range(handle.type.rank)
            lengths = [
                self.bound(ir.Extent(handle, k), f"{handle.name}_shape{k}", block=self.before)
                for k in labels
            ]
            for length in lengths:
                length.is_size = True
            memory = ir.Memory(handle.name, "storage", element)
            self.arrays[handle] = ir.Array(
                handle.name, memory, element, tuple(map(self.value, lengths))
            )
        return self.arrays[handle]

    def element(self, args: list[ir.Expr]) -> tuple[ir.Array, ir.Expr]:
        array, indices = (
            self.array(args[0]),
            [self.bound(self.value(each), "index") for each in args[1:]],
        )
        return array, self.bound(
            ir.Position(array, 0, ir.integer(0), indices), f"{array.name}_index"
        )

    def total(self, total: ir.Total) -> ir.Expr:
        """All threads work on it, before the first goes on alone."""
        entry, (handle, first, groups) = self.entry, total.args
        entry.size, rows = FINISHING_THREADS, itertools.count(cast(ir.Const, first).value)
        partials, start = self.array(handle), neutral(total, total.type.scalar)
        count = self.load(groups) if groups in self.whole.on_device else self.value(groups)
        count, combine = (
            self.bound(count, "count", block=entry.body),
            reductions.COMBINERS[total.primitive],
        )
        finish = self.whole.compile(
            reductions.finish_total, partials, I32, I32, start.type, combine, within=entry
        )

        def scalar(_: Type) -> ir.Expr:
            call = ir.Call(finish, [ir.integer(next(rows)), count, start])
            return self.bound(call, total.name, block=entry.body)

        return scalar(total.type) if total.type.paired else ir.from_scalars(total.type, scalar)

    def size_launch(self, launch: ir.Launch) -> None:
        """Work out the workgroups of a launch whose count is on the device."""
        self.span, unit = launch.span, 1 if launch.entry.grouped else launch.entry.size
        fold = self.whole.compile(
            reductions.fold_workgroups, self.array(self.whole.counts), I32, unit
        )
        self.emit(ir.Eval(ir.Call(fold, [self.value(launch.args[0])])))
        launch.args[0] = self.whole.counts

    def with_room(self) -> Steps:
        """These steps, or the next if another array could take these past a browser's eight."""
        return self.launched() if len(self.arrays.keys() - {self.whole.values}) >= 6 else self

    def launched(self) -> Steps:
        """Emit the launch, and give the steps that follow it."""
        entry, whole = self.entry, self.whole
        if not self.body:
            return self
        for var in (each for each, elsewhere in self.unsaved.items() if elsewhere > 0):
            for part, position in zip(
                ir.scalars_of(self.own[var]), whole.positions(var), strict=False
            ):
                self.emit(ir.Store(self.values(), position, ir.to_word(part, whole.element)))
        if entry.body:
            first = self.bound(
                ir.Op(ops.EQUAL, [local_id_of(entry), ir.integer(0)], BOOL), block=entry.body
            )
            self.emit(ir.If(first, self.body, []), entry.body)
        else:
            entry.body = self.body
        entry.body.insert(0, ir.Identify([ir.integer(0)], grouped=False))
        entry.params, entry.arrays = list(self.numbers.values()), list(self.arrays.values())
        self.before.append(
            ir.Launch(entry, [ir.integer(1), *self.numbers, *self.arrays]).at(entry.loop)
        )
        return Steps(whole, self.before)
