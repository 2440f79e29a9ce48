"""Writes an entry point and its helpers as Python, with checks, and `yield` where threads meet."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import SimpleNamespace, TracebackType
from typing import Any

from .. import ir
from ..backends.python import numbers
from ..backends.python.writer import Writer, as_tuple
from ..ir.source import Span
from ..language.datatypes import F32
from ..language.vectors import CLASSES
from ..stdlib import faults
from ..transforms.checks import faults_of
from .memory import Site
from .subgroups import SUBGROUP_SIZE

_OVERFLOWS = "not {{least}} <= {} <= {{most}}"


TESTS: dict[Any, str] = {
    faults.out_of_range: "not -{1} <= {0} < {1}",
    faults.sum_overflows: _OVERFLOWS.format("{} + {}"),
    faults.difference_overflows: _OVERFLOWS.format("{} - {}"),
    faults.product_overflows: _OVERFLOWS.format("{} * {}"),
    faults.shift_overflows: _OVERFLOWS.format("{} << {}"),
    faults.power_overflows: "({1} > 63 and not -1 <= {0} <= 1) or " + _OVERFLOWS.format("{0}**{1}"),
}
"""The tests for faults that count on the device's integers wrapping, or are worth inlining."""


_BUILTINS = {
    "local_invocation_index": "_wnow.thread.local",
    "subgroup_size": str(SUBGROUP_SIZE),
    "subgroup_invocation_id": f"(_wnow.thread.local % {SUBGROUP_SIZE})",
}
_REPORTS: dict[type, str] = {ir.Raise: "_wfail", ir.Print: "_wprint", ir.Name: "_wname"}


class Translation(Writer):
    """The code of one entry point, and what a launch has to add to `scope` for it.

    That is `_wnow`, `_wskipping`, the functions of `_REPORTS`, `sites`, and the parameters.
    """

    wide = False

    def __init__(self, entry: ir.Entry) -> None:
        super().__init__()
        self.entry, self.scope["_wnobody"] = entry, SimpleNamespace()
        self.sites: dict[str, tuple[Site, str]] = {}
        """Each access, and which atomic it is, if any."""
        self.has_breakpoint = self._meets = False
        self._meeting: set[ir.Function] = set()
        self._library_calls: dict[tuple[str, int], Span] = {}
        self.identity = next(
            x
            for each in ir.functions(entry)
            for x in ir.statements(each.body)
            if isinstance(x, ir.Identify)
        )
        self.codes = []
        for function in (each for each in ir.functions(entry) if not each.python):
            self._meets = False
            self.codes.append(
                self.function(function, [entry.index] if function is entry else function.params)
            )
            self._meeting |= {function} if self._meets else set()

    def caller(self, frames: TracebackType | None) -> Span | None:
        """The last call in a traceback that went from the author's code into the library."""
        span = None
        while frames:
            key = frames.tb_frame.f_code.co_filename, frames.tb_lineno
            span, frames = self._library_calls.get(key, span), frames.tb_next
        return span

    def statement(self, statement: ir.Stmt) -> Iterator[str]:
        for test, args, error, template, shown in faults_of(statement):
            texts = [self.text(arg) for arg in args]
            least, most = (type := args[0].type).limits
            if test in TESTS:
                failed = TESTS[test].format(*texts, least=least, most=most)
            else:  # which may ask for the class of a number
                cls = self.outside(float if type is F32 else CLASSES[type])
                failed = self.call(test, [f"{cls}({texts[0]})", *texts[1:]])
            fault = ir.Raise(error, template, shown, fault=True).at(self.span)
            yield f"if {failed}: {self._report(fault)}"
        if isinstance(statement, ir.Raise | ir.Print | ir.Name):
            name = f"{statement.name} = " if isinstance(statement, ir.Name) else ""
            yield name + self._report(statement)
        elif isinstance(statement, ir.Store):
            position, value = map(self.text, statement.args)
            if statement.array.memory.space == "local":
                yield f"{self._own(statement.array)}[{position}] = {value}"
            else:
                yield f"{self._site('writes', statement.array)}({position}, {value})"
        elif isinstance(statement, ir.Zero):
            memory, zero = (
                statement.array.memory,
                self.outside(numbers.zero(statement.array.element)),
            )
            own = f"{self.outside(memory)}: [{zero}] * {memory.length}"
            yield f"_wnow.thread.arrays = _wnow.thread.arrays | {{{own}}}"
        elif isinstance(statement, ir.Identify):
            yield f"_wnow.thread.identity = {as_tuple(list(map(self.text, statement.args)))}"
        elif isinstance(statement, ir.Breakpoint):
            self.has_breakpoint = True
            self.scope |= {k: v for k, v in statement.namespace.items() if k not in self.scope}
            # Only functions written in C follow, since pdb would stop in any other.
            debugger = f"_wb.getattr({self.outside(sys.gettrace)}(), '__self__', _wnobody)"
            yield f"_wb.breakpoint(), _wb.vars({debugger}).update(_wskipping)"
        else:
            yield from super().statement(statement)

    def _report(self, statement: ir.Stmt) -> str:
        args = [self.outside(statement), *map(self.text, statement.args)]
        return f"{_REPORTS[type(statement)]}({', '.join(args)})"

    def _own(self, array: ir.Array) -> str:
        return f"_wnow.thread.arrays[{self.outside(array.memory)}]"

    def _site(self, kind: str, array: ir.Array, atomic: str = "") -> str:
        assert self.span
        self.sites[name := self.name(object())] = Site(kind, array, self.span), atomic
        return name

    def text(self, expr: ir.Expr) -> str:
        return _BUILTINS.get(getattr(expr, "builtin", "")) or super().text(expr)

    def compound(self, expr: ir.Expr, args: list[str]) -> str:
        listed = ", ".join(args)
        if isinstance(expr, ir.Index):
            return f"({args[0]} % {args[1]})"
        if isinstance(expr, ir.Load) and (space := expr.array.memory.space) != "table":
            if space == "local":
                return f"{self._own(expr.array)}[{listed}]"
            return f"{self._site('reads', expr.array)}({listed})"
        if isinstance(expr, ir.Atomic):
            return f"{self._site('updates', expr.array, expr.kind)}({listed})"
        if isinstance(expr, ir.Barrier):
            self._meets = True
            if not expr.array:
                return "(yield)"
            return f"((yield), {self._site('reads', expr.array)}(0), (yield))[1]"
        if isinstance(expr, ir.Op) and expr.primitive.collective:
            self._meets = True
            return f"(yield {expr.primitive.name!r}, {self.outside(expr.type)}, [{listed}])"
        if isinstance(expr, ir.Call):
            span, callee = self.span, expr.function.span
            if span and callee and callee.code.in_library and not span.code.in_library:
                self._library_calls[span.code.file.name, span.node.lineno] = span
            if expr.function in self._meeting:
                self._meets = True
                return f"(yield from {super().compound(expr, args)})"
        return super().compound(expr, args)
