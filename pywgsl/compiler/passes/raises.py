"""Turns `raise` and failed checks on the device into a report that the host reads at a wait.

The first thread to take the report fills it in. Checks are too many to branch on,
so a thread keeps its first fault in variables, and reports that when it ends.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...language import faults
from ...language import operators as ops
from ...language.types import BOOL, I32, U32, Type
from .. import ir
from ..arguments import Target
from ..shader import LOOP_CAP, REPORT_CUT, REPORT_HEADER
from ..source import Span
from .lowering import Library

_ZERO = ir.Const(0, U32)


def drop_faults(block: ir.Block) -> None:
    block[:] = (each for each in block if not (isinstance(each, ir.Raise) and each.fault))
    for statement in block:
        for inner in statement.blocks:
            drop_faults(inner)


def _array(name: str, space: str, element: Type, length: int) -> ir.Array:
    return ir.Array(name, ir.Memory(name, space, element, length), element, (length,), raw=True)


def _word(value: ir.Expr) -> ir.Expr:
    if value.type == U32:
        return value
    return ir.Form("convert" if value.type == BOOL else "bitcast", [value], U32)


class Reporting:
    def __init__(self, library: Library, target: Target) -> None:
        self.report = _array("report", "storage", U32, 0)
        self.kernel_id = ir.Var("kernel_id", I32)
        self.sites: list[ir.Raise] = []
        """The report counts these from 1."""
        self._library, self._target = library, target
        self._probe: Span | None = None
        """The first loop, if the driver may cut loops short."""
        self._raised = _array("raised", "local", BOOL, 1)
        self._raising: set[ir.Function] = set()
        self._fault = _array("fault", "local", U32, 3)
        site, *values = (ir.Load(self._fault, ir.integer(k)) for k in range(3))
        noted = ir.Op(ops.NOT_EQUAL, [ir.Load(self._fault, ir.integer(0)), _ZERO], BOOL)
        self._flush = ir.Function(
            "report_fault", [], [ir.If(noted, [self._write(site, values)], [])]
        )

    def rewrite(self, body: ir.Block, helpers: Sequence[ir.Function]) -> None:
        """`helpers` come callees first. One that raises sets a flag, and its callers return."""
        if self._target.llvmpipe:
            blocks = [body, *(helper.body for helper in helpers)]
            loops = (
                x
                for block in blocks
                for x in ir.statements(block)
                if isinstance(x, ir.Loop | ir.For)
            )
            self._probe = next((loop.span for loop in loops if loop.span), None)
        for helper in helpers:
            self._block(helper.body, helper)
        self._block(body, None)
        body += self._pending()

    def _pending(self) -> ir.Block:
        """What a thread has to report before it ends."""
        pending: ir.Block = []
        if self._probe:
            cut = self._library.call(faults.loops_are_cut, self.kernel_id)
            if self._target.checked:
                site = self._number(ir.Raise(RuntimeError, LOOP_CAP, []).at(self._probe))
                note = self._library.call(faults.note, cut, site, _ZERO, _ZERO, array=self._fault)
                pending.append(ir.Eval(note))
            else:
                number = ir.unsigned(ir.Op(ops.ADD, [self.kernel_id, ir.integer(1)], I32))
                pending.append(
                    ir.If(cut, [ir.Store(self.report, ir.integer(REPORT_CUT), number)], [])
                )
        return [*pending, ir.Eval(ir.Call(self._flush, []))] if self._target.checked else pending

    def _leave(self, helper: ir.Function | None) -> ir.Block:
        if helper is None:
            return [ir.Return()]
        self._raising.add(helper)
        return [ir.Return(*([ir.Form("construct", [], helper.result)] if helper.result else []))]

    def _block(self, block: ir.Block, helper: ir.Function | None) -> None:
        rewritten: ir.Block = []
        first = ir.integer(0)
        for statement in block:
            for inner in statement.blocks:
                self._block(inner, helper)
            if isinstance(statement, ir.Check):
                test, *values = [*statement.args, _ZERO, _ZERO][:3]
                args = test, self._number(statement.site), *map(_word, values)
                rewritten.append(ir.Eval(self._library.call(faults.note, *args, array=self._fault)))
            elif isinstance(statement, ir.Raise):
                if len(statement.args) > REPORT_CUT - REPORT_HEADER:
                    statement.template, statement.args = "(the message has too many values)", []
                rewritten += self._pending()
                rewritten.append(ir.Comment(f"{statement.error.__name__}: {statement.template}"))
                rewritten.append(self._write(self._number(statement), statement.args))
                if not statement.fault:
                    if helper:
                        rewritten.append(ir.Store(self._raised, first, ir.Const(True, BOOL)))
                    rewritten += self._leave(helper)
            else:
                if isinstance(statement, ir.Return) and helper is None:
                    rewritten += self._pending()
                rewritten.append(statement)
                if any(getattr(arg, "function", None) in self._raising for arg in statement.args):
                    unwind = ir.If(ir.Load(self._raised, first), self._leave(helper), [])
                    rewritten.append(unwind.at(statement.span))
        block[:] = rewritten

    def _number(self, site: ir.Raise) -> ir.Expr:
        self.sites.append(site)
        return ir.Const(len(self.sites), U32)

    def _write(self, site: ir.Expr, values: Sequence[ir.Expr]) -> ir.Stmt:
        words = enumerate(map(_word, (self.kernel_id, site, *values)), 1)
        stores: ir.Block = [ir.Store(self.report, ir.integer(k), word) for k, word in words]
        taken = ir.Atomic("exchange", self.report, [ir.integer(0), ir.Const(1, U32)], U32)
        return ir.If(ir.Op(ops.EQUAL, [taken, _ZERO], BOOL), stores, [])
