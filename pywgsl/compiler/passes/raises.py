"""Turns `raise` on the device into a report that the host reads at the next wait.

The report is a storage buffer of words: whether it is taken, which kernel, which `raise`, and the
values for its message. The first thread to take it fills it in.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...language import operators as ops
from ...language.types import BOOL, I32, U32
from .. import ir

REPORT_HEADER = 3
REPORT_WORDS = 64


def _array(name: str, space: str, element: ir.Type, length: int) -> ir.Array:
    return ir.Array(name, ir.Memory(name, space, element, length), element, (length,))


@dataclass
class Reporting:
    report: ir.Array = field(default_factory=lambda: _array("report", "storage", U32, 0))
    kernel_id: ir.Var = field(default_factory=lambda: ir.Var("kernel_id", I32))
    sites: list[ir.Raise] = field(default_factory=list)


def drop_faults(block: ir.Block) -> None:
    block[:] = (each for each in block if not (isinstance(each, ir.Raise) and each.fault))
    for statement in block:
        for inner in statement.blocks:
            drop_faults(inner)


def report_raises(body: ir.Block, helpers: Sequence[ir.Function]) -> Reporting:
    """`helpers` come callees first. A helper that raises sets a flag, and its callers return."""
    reporting = Reporting()
    raised, first = _array("raised", "local", BOOL, 1), ir.integer(0)
    raising: set[ir.Function] = set()

    def rewrite(block: ir.Block, helper: ir.Function | None) -> None:
        def leave() -> ir.Stmt:
            if helper:
                raising.add(helper)
            result = helper and helper.result
            return ir.Return(*([ir.Form("construct", [], result)] if result else []))

        rewritten: ir.Block = []
        for statement in block:
            for inner in statement.blocks:
                rewrite(inner, helper)
            if isinstance(statement, ir.Raise):
                rewritten.append(_report(statement, reporting))
                if not statement.fault:
                    rewritten += [ir.Store(raised, first, ir.Const(True, BOOL))] if helper else []
                    rewritten.append(leave().at(statement.span))
                continue
            rewritten.append(statement)
            if any(isinstance(arg, ir.Call) and arg.function in raising for arg in statement.args):
                rewritten.append(ir.If(ir.Load(raised, first), [leave()], []).at(statement.span))
        block[:] = rewritten

    for helper in helpers:
        rewrite(helper.body, helper)
    rewrite(body, None)
    return reporting


def _report(site: ir.Raise, reporting: Reporting) -> ir.Stmt:
    words = [reporting.kernel_id, ir.Const(len(reporting.sites), U32), *site.args]
    reporting.sites.append(site)
    if len(words) >= REPORT_WORDS:
        site.template, words = "(the message has too many values)", words[:2]
    stores: ir.Block = [ir.Comment(f"{site.error.__name__}: {site.template}")]
    for position, word in enumerate(words, 1):
        if word.type != U32:
            word = ir.Form("convert" if word.type == BOOL else "bitcast", [word], U32)
        stores.append(ir.Store(reporting.report, ir.integer(position), word))
    taken = ir.Atomic("exchange", reporting.report, [ir.integer(0), ir.Const(1, U32)], U32)
    return ir.If(ir.Op(ops.EQUAL, [taken, ir.Const(0, U32)], BOOL), stores, []).at(site.span)  # type: ignore[no-any-return]
