"""Writes a program's host code, as a function of the device and the call's numbers and arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ... import ir
from ...analysis.scopes import last_uses
from ...runtime.device import Device
from . import views
from .writer import Writer, as_tuple

Launcher = Callable[..., None]
"""Takes the device, a tuple of the count and the entry point's parameters, and then its arrays."""


def host_function(
    program: ir.Program, launchers: Mapping[ir.Launch, Launcher]
) -> Callable[..., Any]:
    writer = _HostWriter(launchers, last_uses(program.host))
    for function in ir.functions(program.host):
        if not function.python:
            exec(writer.function(function, [Device, *function.params]), writer.scope)
    return writer.scope[writer.name(program.host)]


def _index(subject: str, index: int, length: int) -> int:
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of range for {subject}, whose length is {length}")
    return index % length


class _HostWriter(Writer):
    wide = True

    def __init__(
        self, launchers: Mapping[ir.Launch, Launcher], ends: Mapping[ir.Stmt, list[ir.Var]]
    ) -> None:
        super().__init__()
        self.ends = ends
        """The arrays to let go of after each statement, so that the pool can use them again."""
        self.launchers, self.device = launchers, self.name(Device)

    def statement(self, statement: ir.Stmt) -> Iterator[str]:
        if isinstance(statement, (ir.Zero, ir.Store)):
            own, args = self.name(statement.array.memory), list(map(self.text, statement.args))
            length = statement.array.memory.length  # none for checkpoints, which may be any number
            new = f"[0] * {length}" if length else "{}"
            yield f"{own}[{args[0]}] = {args[1]}" if args else f"{own} = {new}"
            return
        if not isinstance(statement, (ir.Launch, ir.Alloc, ir.Raise, ir.Print)):
            yield from super().statement(statement)
            return
        args = [self.text(arg) for arg in statement.args]
        if isinstance(statement, ir.Launch):
            count = 1 + len(statement.entry.params)
            yield self.call(
                self.launchers[statement], [self.device, as_tuple(args[:count]), *args[count:]]
            )
        elif isinstance(statement, ir.Alloc):
            how = self.outside(statement.var.type.element), str(statement.zeroed)
            make = views.phantom if statement.is_phantom else views.allocated
            made = self.call(make, [self.device, as_tuple(args), *how])
            yield f"{self.name(statement.var)} = {made}"
        elif isinstance(statement, ir.Raise):
            yield f"raise {self.call(statement.exception, [as_tuple(args)])}"
        else:
            yield f"_wb.print({self.call(statement.template.format, args)}, end='')"

    def text(self, expr: ir.Expr) -> str:
        return "None" if isinstance(expr, ir.Const) and expr.value is None else super().text(expr)

    def pattern(self, part: Any, operands: Iterator[str]) -> str:
        if isinstance(part, slice):
            return self.call(
                slice, [self.pattern(x, operands) for x in (part.start, part.stop, part.step)]
            )
        return (
            next(operands) if type(part) is str and part == ir.View.OPERAND else self.outside(part)
        )

    def after(self, statement: ir.Stmt) -> str:
        return "".join(f"{self.name(var)} = " for var in self.ends[statement]) + "None" * bool(
            self.ends[statement]
        )

    def compound(self, expr: ir.Expr, args: list[str]) -> str:
        if isinstance(expr, ir.Load) and expr.array.memory.space == "local":
            return f"{self.name(expr.array.memory)}[{args[0]}]"
        if isinstance(expr, ir.Extent):
            return f"{args[0]}.shape[{expr.axis}]"
        if isinstance(expr, ir.Index):
            return self.call(functools.partial(_index, expr.subject), args)
        if isinstance(expr, ir.Variant):
            return self.call(expr.run, [self.device, self.outside(expr.boxed), *args])
        if isinstance(expr, ir.View) and not args:
            return f"{self.device}.limits[{self.outside(expr.pattern[0])}]"
        if isinstance(expr, ir.View):
            operands = iter(args[1:])
            parts = [self.pattern(each, operands) for each in expr.pattern]
            return self.call(
                getattr(views, expr.method), [args[0], str(expr.args[0].type.rank), *parts]
            )
        if isinstance(expr, ir.Fetch):
            return self.call(views.fetched, args)
        if isinstance(expr, ir.Call) and not expr.function.python:
            args = [self.device, *args]
        return super().compound(expr, args)
