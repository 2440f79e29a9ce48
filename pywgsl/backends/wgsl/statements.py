"""Writes a function's statements, declaring each variable in the smallest block that needs it."""

from __future__ import annotations

from typing import Any

from ... import ir
from ...analysis.scopes import declarations
from ...ir.source import Span
from ...language import operators as ops
from ...transforms.expressions import negation
from .expressions import ExpressionWriter, infix
from .layout import INDENT
from .names import Namer, comment

_COMPOUND = {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"}


def array_type(memory: ir.Memory) -> str:
    element = f"atomic<{memory.element}>" if memory.atomic else str(memory.element.held)
    if memory.scalar:
        return element
    return f"array<{element}, {memory.length}>" if memory.length else f"array<{element}>"


def zeros(memory: ir.Memory, expressions: ExpressionWriter) -> str:
    return expressions.zero(memory.element) if memory.scalar else f"{array_type(memory)}()"


def quoted(span: Span) -> list[str]:
    return [comment(f"{number:>3} | {text}") for number, text in span.statement_lines()]


def _with_direct_return(block: ir.Block) -> ir.Block:
    """`let result = f(); return result;` as `return f();`, which the IR avoids for effects."""
    if (
        len(block) > 1
        and isinstance(block[-1], ir.Return)
        and isinstance(last := block[-2], ir.Assign)
    ):
        if block[-1].args == [last.var] and (not last.var.named or "." in last.var.name):
            return [*block[:-2], ir.Return(*last.args).at(last.span)]
    return block


class BodyWriter:
    def __init__(
        self,
        body: ir.Block,
        expressions: ExpressionWriter,
        names: dict[Any, str],
        namer: Namer,
        arrays: set[ir.Memory],
        barriers: list[str],
        annotated: bool,
    ) -> None:
        self.expressions, self.names, self.namer = expressions, names, namer
        self.barriers, self.annotated = barriers, annotated
        self.quoted: list[str] = []
        self.text = expressions.text
        self.counts = ir.assignments(body)
        self.declared = declarations(body, {*self.counts, *arrays})

    def block(self, block: ir.Block) -> list[str]:
        lines: list[str] = []
        own = []
        for statement in _with_direct_return(block):
            keyword = ""
            lines += self.quotation(statement)
            for each in self.declared.get(statement, ()):
                name = self.names[each] = self.namer.claim(each.name)
                own.append(name)
                if isinstance(statement, ir.Assign) and each is statement.var:
                    keyword = "let " if self.counts[each] == 1 else "var "
                elif isinstance(statement, ir.Zero):
                    keyword = "var "
                else:
                    # Without an initialiser, a variable in a loop keeps its value on some drivers.
                    zero = (
                        self.expressions.zero(each.type)
                        if isinstance(each, ir.Var)
                        else zeros(each, self.expressions)
                    )
                    lines.append(f"var {name} = {zero};")
            lines += self.statement(statement, keyword)
        self.namer.release(own)
        return lines

    def quotation(self, statement: ir.Stmt) -> list[str]:
        """The Python that a statement came from, unless it stands above the last one already."""
        span = statement.span
        if (
            not self.annotated
            or not span
            or span.code.in_library
            or isinstance(statement, ir.Comment)
        ):
            return []
        previous, self.quoted = self.quoted, quoted(span)
        return self.quoted if self.quoted != previous else []

    def braced(self, head: str, block: ir.Block) -> list[str]:
        lines = self.block(block)
        if len(lines) == 1 and lines[0] in ("return;", "break;", "continue;"):
            return [f"{head} {{ {lines[0]} }}"]
        return [f"{head} {{", *(INDENT + line for line in lines), "}"]

    def assignment(self, target: str, current: ir.Expr, value: ir.Expr) -> str:
        symbol = infix(value)
        if symbol in _COMPOUND and isinstance(value, ir.Op) and ir.same(value.args[0], current):
            return f"{target} {symbol}= {self.text(self.expressions.operands(value)[1])}"
        if isinstance(value, ir.Construct) and isinstance(current, ir.Var):
            parts = (
                [ir.Member(current, k) for k in range(len(value.args))]
                if value.type.shape == (len(value.args),)
                else []
            )
            changed = [pair for pair in zip(parts, value.args, strict=False) if not ir.same(*pair)]
            if len(changed) == 1:
                return self.assignment(self.text(changed[0][0]), *changed[0])
        return f"{target} = {self.text(value)}"

    def statement(self, statement: ir.Stmt, keyword: str) -> list[str]:
        args, names = statement.args, self.names
        if isinstance(statement, ir.Assign):
            return [f"{keyword}{self.assignment(names[statement.var], statement.var, args[0])};"]
        if isinstance(statement, ir.Put):
            return [f"{self.assignment(self.text(args[0]), *args)};"]
        if isinstance(statement, ir.Store):
            element = self.expressions.element(statement.array, args[0])
            if statement.array.memory.atomic:
                return [f"atomicStore(&{element}, {self.text(args[1])});"]
            return [f"{self.assignment(element, ir.Load(statement.array, args[0]), args[1])};"]
        if isinstance(statement, ir.Zero):
            memory = statement.array.memory
            return [f"{keyword}{names[memory]} = {zeros(memory, self.expressions)};"]
        if isinstance(statement, ir.Eval):
            if isinstance(args[0], ir.Barrier) and not args[0].array:
                return self.barriers
            discard = "" if isinstance(args[0], (ir.Call, ir.Atomic)) else "_ = "
            return [f"{discard}{self.text(args[0])};"]
        if isinstance(statement, ir.If):
            return self.branch(statement)
        if isinstance(statement, ir.Loop):
            return self.loop(statement.blocks[0])
        if isinstance(statement, ir.For):
            return self.counting(statement)
        if isinstance(statement, ir.Comment):
            return [comment(statement.text)]
        if isinstance(statement, ir.Return):
            return [f"return {self.text(args[0])};" if args else "return;"]
        return [{ir.Break: "break;", ir.Continue: "continue;"}[type(statement)]]

    def branch(self, statement: ir.If, chained: bool = False) -> list[str]:
        test, (then, orelse) = statement.args[0], statement.blocks
        if not then:
            test, then, orelse = negation(test), orelse, []
        if not orelse and not chained:
            return self.braced(f"if {self.text(test)}", then)
        lines = [f"if {self.text(test)} {{", *(INDENT + line for line in self.block(then))]
        if len(orelse) == 1 and isinstance(orelse[0], ir.If) and orelse[0] not in self.declared:
            lines += (INDENT + line for line in self.quotation(orelse[0]))
            first, *rest = self.branch(orelse[0], chained=True)
            return [*lines, f"}} else {first}", *rest]
        if orelse:
            lines += ["} else {", *(INDENT + line for line in self.block(orelse))]
        return [*lines, "}"]

    def loop(self, body: ir.Block) -> list[str]:
        first = body[0] if body else None
        if isinstance(first, ir.If) and first not in self.declared:
            then, orelse = first.blocks
            if not then and len(orelse) == 1 and isinstance(orelse[0], ir.Break):
                return self.braced(f"while {self.text(first.args[0])}", body[1:])
        return self.braced("loop", body)

    def counting(self, loop: ir.For) -> list[str]:
        start, test, following = loop.args
        name = self.names[loop.var] = self.namer.claim(loop.var.name)
        update = self.assignment(name, loop.var, following)
        if isinstance(following, ir.Op) and following.primitive is ops.ADD:
            update = {f"{name} += 1": f"{name}++", f"{name} -= 1": f"{name}--"}.get(update, update)
        head = f"for (var {name} = {self.text(start)}; {self.text(test)}; {update})"
        lines = self.braced(head, loop.blocks[0])
        self.namer.release([name])
        return lines
