"""Writes one function of host code."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from typing import Any

from ... import ir
from ...analysis.scopes import declarations, last_uses
from ...language import operators as ops
from ...language.datatypes import ArrayType, RecordType
from ..python.numbers import zero
from ..wgsl.names import Namer, comment
from . import numbers
from . import text as js
from .expressions import Expressions, Module
from .text import Code, call, indented, literal


def _holds_arrays(thing: Any) -> bool:
    type = thing.element if isinstance(thing, ir.Memory) else thing.type
    types = [each for _, each in type.fields] if isinstance(type, RecordType) else [type]
    return any(isinstance(each, ArrayType) for each in types)


def _allocates(statement: ir.Stmt) -> bool:
    if isinstance(statement, ir.Alloc):
        return not statement.is_phantom
    return any(
        isinstance(x, ir.Variant) or (isinstance(x, ir.View) and (x.may_copy or x.is_new))
        for x in ir.nodes(statement)
    )


class FunctionWriter(Expressions):
    def __init__(
        self,
        function: ir.Function,
        module: Module,
        namer: Namer,
        checked: bool,
        wanted: Container[ir.Var] | None,
    ) -> None:
        """Lengths that only a launch was passed are left out, unless they are `wanted`."""
        super().__init__(function, module, namer, checked)
        self.function, self.counts = function, ir.assignments(function.body)
        statements = ir.statements(function.body)
        lengths = (
            x for x in statements if isinstance(x, ir.Assign) and type(x.args[0]) is ir.Extent
        )
        self.unread = {
            x.var
            for x in lengths
            if wanted is not None and x.var not in wanted and self.counts[x.var] == 1
        }
        memories = {x.array.memory for x in statements if isinstance(x, (ir.Zero, ir.Store))}
        counters = {x.var for x in statements if isinstance(x, ir.For)}
        own = (self.counts.keys() - counters - self.unread - set(function.params)) | memories
        self.declarations, self.ends = declarations(function.body, own), last_uses(function)
        self.frees = False
        """Whether it may free arrays, which a helper may not: its caller's would go too."""
        self.needed: list[Any] = []
        """What holds the arrays that may still be used."""
        self.has_garbage = False
        for var in sorted((*function.params, *self.counts), key=lambda var: not var.named):
            if (var.named and var not in self.unread) or var in function.params:
                self.name(var)

    def written(self, name: str, takes_gpu: bool, state: Mapping[ir.Var, Code]) -> list[str]:
        """`state` gives the parameters that no caller passes."""
        body = [f"const {self.name(var)} = {value};" for var, value in state.items()]
        body += self.block(self.function.body)
        params = ["gpu"] * takes_gpu + [
            self.name(x) for x in self.function.params if x not in state
        ]
        head = f"{'async ' * self.waits}function {call(name, *params)} {{"
        return [*js.documentation(self.function.comment), head, *indented(body), "}"]

    def block(self, block: ir.Block) -> list[str]:
        lines, outer = list[str](), list(self.needed)
        for statement in block:
            self.span = statement.span or self.span
            if self.frees and self.has_garbage and _allocates(statement):
                lines.append(f"{call('gpu.keepOnly', *map(self.name, self.needed))};")
                self.has_garbage = False
            own: Any = (
                statement.array.memory
                if isinstance(statement, ir.Zero)
                else getattr(statement, "var", None)
            )
            declared = self.declarations.get(statement, [])
            if others := [self.name(each) for each in declared if each is not own]:
                lines.append(f"let {', '.join(others)};")
            self.needed += filter(_holds_arrays, declared)
            keyword = "" if own not in declared else "const " if self.counts[own] == 1 else "let "
            lines += self.statement(statement, keyword)
            self.has_garbage |= any(map(_holds_arrays, self.ends[statement]))
            self.has_garbage |= own in self.needed and own not in declared
            self.needed = [each for each in self.needed if each not in self.ends[statement]]
        self.needed = outer
        return lines

    def statement(self, statement: ir.Stmt, keyword: str) -> Iterator[str]:
        if isinstance(statement, ir.Launch):
            yield self.launch(statement)
            return
        args = [self.code(arg) for arg in statement.args]
        match statement:
            case ir.Assign() if statement.var in self.unread:
                pass
            case ir.Assign():
                yield f"{keyword}{self.name(statement.var)} = {args[0]};"
            case ir.Alloc():
                how = (
                    "phantom" if statement.is_phantom else "zeros" if statement.zeroed else "empty"
                )
                size = (
                    []
                    if statement.is_phantom
                    else [self.module.size_of(statement.var.type.element)]
                )
                made = call(f"gpu.{how}", js.listed(args), *size)
                yield f"{keyword}{self.name(statement.var)} = {made};"
            case ir.Zero():
                memory = statement.array.memory
                start = (
                    literal(None)
                    if _holds_arrays(memory)
                    else numbers.constant(zero(memory.element), memory.element)
                )
                new = f"Array({memory.length}).fill({start})" if memory.length else "[]"
                yield f"{keyword}{self.name(memory)} = {new};"
            case ir.Store():
                yield f"{self.name(statement.array.memory)}[{args[0]}] = {args[1]};"
            case ir.If():
                yield from self.branches(statement, args[0])
            case ir.Loop() | ir.For():
                yield from self.loop(statement, args)
            case ir.Raise():
                name = literal(statement.error.__name__)
                yield f"throw {call('py.error', name, numbers.message(statement, args))};"
            case ir.Print():
                yield f"{call('gpu.print', numbers.message(statement, args))};"
            case ir.Comment():
                yield comment(statement.text)
            case ir.Eval():
                yield f"{args[0].within(js.UNARY)};"
            case ir.Return() | ir.Break() | ir.Continue():
                yield " ".join([type(statement).__name__.lower(), *map(str, args)]) + ";"
            case _:
                raise self.refuse("this statement", "Take it out.")

    def branches(self, statement: ir.If, test: Code) -> list[str]:
        before, after, blocks = self.has_garbage, False, []
        for each in statement.blocks:
            self.has_garbage = before
            blocks.append(self.block(each))
            after |= self.has_garbage
        (then, orelse), self.has_garbage = blocks, after
        is_short = len(then) == 1 and not orelse and len(test.text + then[0]) < 80
        if is_short and not then[0].startswith(("/", "const ", "let ")):
            return [f"if ({test}) {then[0]}"]
        lines = [f"if ({test}) {{", *indented(then)]
        if [type(each) for each in statement.blocks[1]] == [ir.If] and orelse[0].endswith("{"):
            return [*lines, f"}} else {orelse[0]}", *orelse[1:]]
        return [*lines, *["} else {"] * bool(orelse), *indented(orelse), "}"]

    def loop(self, loop: ir.Loop | ir.For, args: list[Code]) -> list[str]:
        body, head = loop.blocks[0], "while (true)"
        if isinstance(loop, ir.For):
            name, step = self.name(loop.var), getattr(loop.args[2], "value", 0)
            head = f"for (const {name} of {call('py.range', *args)})"
            if step:
                test = js.infix(Code(name), "<" if step > 0 else ">", args[1])
                advance = {1: f"{name}++", -1: f"{name}--"}.get(step, f"{name} += {step}")
                head = f"for (let {name} = {args[0]}; {test}; {advance})"
        elif body and [[type(x) for x in each] for each in body[0].blocks] == [[ir.Break], []]:
            if not self.declarations.get(body[0]):
                ends, body = body[0].args[0], body[1:]
                is_negated = isinstance(ends, ir.Op) and ends.primitive is ops.NOT
                test = self.code(ends.args[0]) if is_negated else js.prefix("!", self.code(ends))
                head = f"while ({test})"
        self.has_garbage |= any(map(_allocates, ir.statements(body)))
        lines = [f"{head} {{", *indented(self.block(body)), "}"]
        self.has_garbage |= any(map(_allocates, ir.statements(body)))
        return lines

    def launch(self, launch: ir.Launch) -> str:
        entry, namer = launch.entry, Namer((), ())
        names = [namer.claim(x.name, True) for part in (entry.params, entry.arrays) for x in part]
        shader, used = self.module.launch(launch, names)
        given, count = list(zip(names, launch.args[1:], strict=True)), len(entry.params)
        scalars = {name: self.code(x) for name, x in given[:count] if name in used or x.args}
        arrays = {name: self.code(x) for name, x in given[count:]}
        args = shader, self.code(launch.args[0]), js.record(scalars), js.record(arrays)
        return f"{call('gpu.launch', *args)};"
