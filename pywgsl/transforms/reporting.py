"""Turns `raise`, failed checks and `print` on the device into words that `messages` can read.

The first thread to take the report fills it in. Checks are too many to branch on, so a thread
keeps its first fault in variables, and reports that when it ends.
"""

from __future__ import annotations

from collections.abc import Sequence

from .. import ir
from ..ir.messages import Messages, words_in
from ..ir.source import Span
from ..ir.target import Target
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import BOOL, I32, U32, Type
from ..runtime.channels import LOG_HEADER, LOG_ROOM, LOOP_CAP, REPORT_CONTEXT, REPORT_CUT
from ..stdlib import faults
from .lowering import Library

_ZERO = ir.Const(0, U32)
_SITE, _FIRST, _SECOND, _CALLER = range(4)


def drop_identity(blocks: Sequence[ir.Block]) -> None:
    """Without checks, only `print` needs to know which thread it is in."""
    if not any(isinstance(each, ir.Print) for block in blocks for each in ir.statements(block)):
        for block in blocks:
            ir.remove(block, lambda each: isinstance(each, ir.Identify))


def drop_faults(block: ir.Block) -> None:
    ir.remove(block, lambda each: isinstance(each, ir.Raise) and each.fault)


def _array(name: str, space: str, element: Type, length: int) -> ir.Array:
    return ir.Array(name, ir.Memory(name, space, element, length), element, (length,), raw=True)


def _at(array: ir.Array, position: int) -> ir.Load:
    return ir.Load(array, ir.integer(position))


def _word(value: ir.Expr) -> ir.Expr:
    if value.type == U32:
        return value
    return ir.Convert(value, U32) if value.type == BOOL else ir.Bitcast(value, U32)


def _words(values: Sequence[ir.Expr]) -> list[ir.Expr]:
    return [_word(each) for value in values for each in ir.scalars_of(value)]


class Reporting:
    def __init__(self, library: Library, target: Target) -> None:
        self.report = _array("report", "storage", U32, 0)
        self.log = _array("printed", "storage", U32, 0)
        self.kernel_id = ir.Var("kernel_id", I32)
        self.messages = Messages(checked=target.checked)
        self._library, self._target = library, target
        self._probe: Span | None = None
        """The first loop, if the driver may cut loops short."""
        self._raised = _array("raised", "local", BOOL, 1)
        self._raised.memory.scalar = True
        self._fault = _array("fault", "local", U32, 4)
        self._thread = _array("this_thread", "local", I32, 1)
        self._raising: set[ir.Function] = set()
        self._checking: set[ir.Function] = set()
        self._write = ir.Function("report_error")
        self._write.comment = "The first error wins. The host finds its message by `site`."
        self._flush = ir.Function("report_fault")

    def rewrite(self, body: ir.Block, helpers: Sequence[ir.Function]) -> None:
        """`helpers` come callees first. One that raises sets a flag, and its callers return."""
        blocks = [body, *(helper.body for helper in helpers)]
        statements = [each for block in blocks for each in ir.statements(block)]
        if self._target.llvmpipe:
            loops = (each for each in statements if isinstance(each, (ir.Loop, ir.For)))
            self._probe = next((x.span for x in loops if x.span and not x.is_short), None)
        self._define(statements)
        for helper in helpers:
            self._block(helper.body, helper)
        self._block(body, None)
        body += self._pending()

    def _define(self, statements: Sequence[ir.Stmt]) -> None:
        """Make the functions that fill in the report."""
        messages, checked = self.messages, self._target.checked
        messages.thread = next((x for x in statements if isinstance(x, ir.Identify)), None)
        self._thread.memory.length = len(self._thread_words()) or 1
        sites = [each.site for each in statements if isinstance(each, ir.Check)]
        messages.shapes = list(dict.fromkeys(x for site in sites for x in site.args if x.is_size))
        counts = [words_in(each.args) for each in statements if isinstance(each, ir.Raise)]
        names = ["site", *(f"value_{k}" for k in range(max([*counts, 2 * checked])))]
        self._write.params = [ir.Var(name, U32, named=True) for name in names]
        words = list(enumerate([self.kernel_id, *self._write.params], 1))
        if checked:
            context = [_at(self._fault, _CALLER), *self._thread_words(), *messages.shapes]
            words += enumerate(context, REPORT_CONTEXT)  # type: ignore[arg-type]
        stores: ir.Block = [ir.Store(self.report, ir.integer(k), _word(x)) for k, x in words]
        taken = ir.Atomic("exchange", self.report, [ir.integer(0), ir.Const(1, U32)], U32)
        self._write.body = [ir.If(ir.Op(ops.EQUAL, [taken, _ZERO], BOOL), stores, [])]
        if checked:
            noted = ir.Op(ops.NOT_EQUAL, [_at(self._fault, _SITE), _ZERO], BOOL)
            write = self._report([_at(self._fault, k) for k in (_SITE, _FIRST, _SECOND)])
            self._flush.body = [ir.If(noted, [write], [])]

    def _thread_words(self) -> list[ir.Expr]:
        thread = self.messages.thread
        return [_at(self._thread, k) for k in range(len(thread.args) if thread else 0)]

    def _report(self, values: Sequence[ir.Expr]) -> ir.Stmt:
        padding = [_ZERO] * (len(self._write.params) - words_in(values))
        return ir.Eval(ir.Call(self._write, [*_words(values), *padding]))

    def _note(self, test: ir.Expr, site: ir.Raise, values: Sequence[ir.Expr]) -> ir.Stmt:
        args = test, self._number(site), *_words([*values, _ZERO, _ZERO])[:2]
        return ir.Eval(self._library.call(faults.note, *args, array=self._fault))

    def _pending(self) -> ir.Block:
        """What a thread has to report before it ends."""
        pending: ir.Block = []
        if self._probe:
            cut = self._library.call(faults.loops_are_cut, self.kernel_id)
            if self._target.checked:
                pending = [
                    self._note(cut, ir.Raise(RuntimeError, LOOP_CAP, []).at(self._probe), [])
                ]
            else:
                number = ir.unsigned(ir.Op(ops.ADD, [self.kernel_id, ir.integer(1)], I32))
                pending = [ir.If(cut, [ir.Store(self.report, ir.integer(REPORT_CUT), number)], [])]
        return [*pending, ir.Eval(ir.Call(self._flush, []))] if self._target.checked else pending

    def _leave(self, helper: ir.Function | None) -> ir.Block:
        if helper is None:
            return [ir.Return()]
        self._raising |= set() if helper.is_iteration else {helper}
        return [ir.Return(*([ir.Construct([], helper.result)] if helper.result else []))]

    def _block(self, block: ir.Block, helper: ir.Function | None) -> None:
        rewritten: ir.Block = []
        for statement in block:
            for inner in statement.blocks:
                self._block(inner, helper)
            replacement = self._statement(statement, helper)
            for each in replacement:
                each.span = each.span or statement.span
            rewritten += replacement
        block[:] = rewritten

    def _statement(self, statement: ir.Stmt, helper: ir.Function | None) -> ir.Block:
        args = statement.args
        if isinstance(statement, ir.Identify):
            return [ir.Store(self._thread, ir.integer(k), x) for k, x in enumerate(args)]
        if isinstance(statement, ir.Print):
            return self._print(statement)
        if isinstance(statement, ir.Check):
            self._checking.update([helper] if helper else [])
            return [self._note(args[0], statement.site, args[1:])]
        if isinstance(statement, ir.Raise):
            result = self._pending()
            result.append(ir.Comment(f"{statement.error.__name__}: {statement.template}"))
            result.append(self._report([self._number(statement), *args]))
            if not statement.fault and helper:
                result.append(ir.Store(self._raised, ir.integer(0), ir.Const(True, BOOL)))
            return result if statement.fault else result + self._leave(helper)
        if isinstance(statement, ir.Return) and helper is None:
            return [*self._pending(), statement]
        callees, result = {getattr(arg, "function", None) for arg in args}, [statement]
        if checking := callees & self._checking:
            self._checking.update([helper] if helper else [])
            result[:0] = self._entering(checking.pop(), statement.span)
        if callees & self._raising:
            result.append(ir.If(_at(self._raised, 0), self._leave(helper), []))
        return result

    def _entering(self, callee: ir.Function | None, span: Span | None) -> ir.Block:
        """A fault in the library is shown at the user's call, so each of those is noted."""
        if not (callee and callee.span and callee.span.code.in_library):
            return []
        if not span or span.code.in_library:
            return []
        self.messages.callers.append(span)
        faultless = ir.Op(ops.EQUAL, [_at(self._fault, _SITE), _ZERO], BOOL)
        choices = [_at(self._fault, _CALLER), ir.Const(len(self.messages.callers), U32), faultless]
        caller = ir.Op(intrinsics.SELECT, choices, U32)
        return [ir.Store(self._fault, ir.integer(_CALLER), caller)]

    def _number(self, site: ir.Raise) -> ir.Expr:
        self.messages.raises.append(site)
        return ir.Const(len(self.messages.raises), U32)

    def _print(self, statement: ir.Print) -> ir.Block:
        log, prints, start = self.log, self.messages.prints, ir.Var("record", U32)
        prints.append(statement)
        words = [ir.Const(len(prints), U32), *self._thread_words(), *_words(statement.args)]

        def fits(used: ir.Expr) -> ir.Expr:
            return ir.Op(ops.LESS, [used, ir.Const(LOG_ROOM - LOG_HEADER, U32)], BOOL)

        def add(position: int, count: int) -> ir.Expr:
            return ir.Atomic("add", log, [ir.integer(position), ir.Const(count, U32)], U32)

        stores: ir.Block = [
            ir.Store(log, ir.Op(ops.ADD, [start, ir.Const(k, U32)], U32), _word(word))
            for k, word in enumerate(words, LOG_HEADER)
        ]
        # The first test keeps the count of words from wrapping around.
        keep = [ir.Assign(start, add(0, len(words))), ir.If(fits(start), stores, [])]
        comment = ir.Comment(f"print: {statement.template.strip()}")
        return [comment, ir.Eval(add(1, 1)), ir.If(fits(_at(log, 0)), keep, [])]
