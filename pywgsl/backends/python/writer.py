"""Writes functions under their author's file names and lines, which a traceback or debugger shows.

The names made here all start with `_w`; they stand beside the author's in a debugger.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterator, Sequence
from ctypes import c_float
from types import CodeType
from typing import Any, ClassVar

from ... import ir
from ...ir.source import Span
from ...language import intrinsics
from ...language import operators as ops
from ...language.datatypes import F32, U32, U32_MAX, Type
from . import numbers

Line = tuple[str, Span | None]
_KEYWORDS = {ir.If: "if {}:", ir.Loop: "while True:", ir.Eval: "{}", ir.Return: "return {}"}
_KEYWORDS |= {ir.Break: "break", ir.Continue: "continue", ir.Comment: ""}


class Writer:
    """What is the same on both sides of a launch. `scope` has what the code refers to."""

    wide: ClassVar[bool]
    """Whether scalars keep Python's own range and precision."""

    def __init__(self) -> None:
        self.scope: dict[str, Any] = {"_wsingle": c_float, "_wrange": range, "_wb": builtins}
        self.scope["_wdivide"] = numbers.divide
        self.span: Span | None = None
        self._names: dict[Any, str] = {}

    def name(self, thing: Any) -> str:
        return self._names.setdefault(thing, f"_w{len(self._names)}")

    def outside(self, value: Any) -> str:
        self.scope[name := self.name(object())] = value
        return name

    def call(self, function: Callable[..., Any], args: Sequence[str]) -> str:
        return f"{self.outside(function)}({', '.join(args)})"

    def function(self, function: ir.Function, params: Sequence[Any]) -> CodeType:
        """Code that defines it."""
        assert function.span
        code, head = (
            function.span.code,
            f"def {self.name(function)}({', '.join(map(self.name, params))}):",
        )
        lines = [(head, function.span), *self.block(function.body)]
        tree, places = ast.parse("\n".join(text for text, _ in lines)), [code.node]
        for _, span in lines:
            places.append(span.node if span and span.code.file is code.file else places[-1])
        nodes: list[Any] = list(tree.body)
        for node in nodes:
            if hasattr(node, "lineno"):
                place = places[node.lineno]
                alone = place.lineno == place.end_lineno
                node.lineno = node.end_lineno = place.lineno
                node.col_offset = place.col_offset
                node.end_col_offset = place.end_col_offset if alone else place.col_offset
            if type(node) is not ast.Name and type(node) is not ast.Constant:
                nodes += ast.iter_child_nodes(node)
        module = compile(tree, code.file.name, "exec")
        renamed = (
            x.replace(co_name=function.name, co_qualname=function.name)
            if type(x) is CodeType
            else x
            for x in module.co_consts
        )
        return module.replace(co_consts=tuple(renamed))

    def block(self, block: ir.Block) -> list[Line]:
        lines: list[Line] = []
        for statement in block:
            span = self.span = statement.span or self.span
            lines += [(text, span) for text in self.statement(statement) if text]
            for position, inner in enumerate(statement.blocks):
                if inner or not position:
                    lines += [("else:", span)] * position + self.block(inner)
            if last := self.after(statement):
                lines.append((last, span))
        return [(" " + text, span) for text, span in lines or [("pass", None)]]

    def after(self, statement: ir.Stmt) -> str:
        """A line that follows a statement and its blocks, if any."""
        return ""

    def statement(self, statement: ir.Stmt) -> Iterator[str]:
        """Its lines, without those of its blocks."""
        listed = ", ".join(map(self.text, statement.args))
        if isinstance(statement, ir.Assign):
            yield f"{self.name(statement.var)} = {listed}"
        elif isinstance(statement, ir.For):
            yield f"for {self.name(statement.var)} in _wrange({listed}):"
        else:
            yield _KEYWORDS[type(statement)].format(listed)

    def text(self, expr: ir.Expr) -> str:
        """It can stand as an operand."""
        if isinstance(expr, ir.Var):
            return "0" if expr is ir.ZERO else self.name(expr)
        if isinstance(expr, ir.Const):
            value = numbers.held(expr.value, expr.type, self.wide)
            return f"({value})" if isinstance(value, int) else self.outside(value)
        return self.compound(expr, [self.text(arg) for arg in expr.args])

    def compound(self, expr: ir.Expr, args: list[str]) -> str:
        result, types = expr.type, [arg.type for arg in expr.args]
        if isinstance(expr, ir.Op):
            return self.operation(expr, args)
        if isinstance(expr, ir.Call):
            if python := expr.function.python:
                return self.call(numbers.on_host(python, types, result, self.wide), args)
            return f"{self.name(expr.function)}({', '.join(args)})"
        if isinstance(expr, ir.Load):
            return f"{self.outside(expr.array.memory.data)}.item({args[0]})"
        if isinstance(expr, (ir.Convert, ir.Bitcast)):
            if isinstance(expr, ir.Convert):
                change = numbers.conversion(types[0], result.scalar, self.wide and result is F32)
            else:
                change = numbers.reinterpretation(types[0], result)
            if result.paired or types[0].paired:
                return self.call(change, args)
            return self.each(lambda parts: self.call(change, parts), args, types, result.shape)
        if isinstance(expr, ir.Component):
            return f"{args[0]}[{args[1]}]"
        if isinstance(expr, ir.Pick):
            return f"{as_tuple(args[1:])}[{args[0]}]"
        if isinstance(expr, ir.Member):
            parts = [f"{args[0]}[{position}]" for position in expr.positions]
            return as_tuple(parts) if len(parts) > 1 else parts[0]
        if not result.shape or len(types[0].shape) == len(result.shape) - 1 == 1:
            return as_tuple(args)
        size = result.shape[-1]
        if self.wide and result.scalar is F32:
            args = [
                x if type.shape else f"_wsingle({x}).value"
                for x, type in zip(args, types, strict=True)
            ]
        if len(result.shape) == 2:
            return as_tuple([as_tuple(args[k : k + size]) for k in range(0, len(args), size)])
        parts = ["*" * len(type.shape) + arg for arg, type in zip(args, types, strict=True)]
        return as_tuple(parts * size if [x.shape for x in types] == [()] else parts)

    def operation(self, expr: ir.Op, args: list[str]) -> str:
        primitive, result, types = expr.primitive, expr.type, [arg.type for arg in expr.args]
        if primitive is intrinsics.DOT and not self.wide:
            terms = (f"{args[0]}[{k}] * {args[1]}[{k}]" for k in range(types[0].shape[0]))
            return self.call(numbers.held, [" + ".join(terms), self.outside(result)])
        known = any(primitive in each for each in (numbers.INLINE, numbers.WIDENING, numbers.EXACT))
        known = known and not (types[0].paired or result.paired)
        # Host code has no checks that would keep a shift count small.
        if not known or (self.wide and "I" in primitive.parameters):
            return self.call(numbers.on_host(primitive.host, types, result, self.wide), args)

        def scalar(parts: Sequence[str]) -> str:
            if primitive in numbers.INLINE:
                return f"({numbers.INLINE[primitive].format(*parts)})"
            if primitive in (intrinsics.MIN, intrinsics.MAX) and (
                self.wide or result.scalar is not F32
            ):
                return f"_wb.{primitive.name}({', '.join(parts)})"
            if primitive in numbers.EXACT:
                return self.call(numbers.EXACT[primitive], parts)
            text = f"({numbers.WIDENING[primitive].format(*parts)})"
            if result.scalar is F32 and (result.shape or not self.wide):
                return f"_wsingle{text}.value"
            return f"({text} & {U32_MAX})" if result.scalar is U32 else text

        whole = primitive in (ops.EQUAL, ops.NOT_EQUAL)
        return scalar(args) if whole else self.each(scalar, args, types, result.shape)

    def each(
        self,
        scalar: Callable[[list[str]], str],
        args: list[str],
        types: Sequence[Type],
        shape: tuple[int, ...],
    ) -> str:
        """A function of scalars, component by component. A scalar argument serves them all."""
        if not shape:
            return scalar(args)
        if not all(arg.isidentifier() for arg in args):  # each is evaluated once
            params = [self.name(object()) for _ in args]
            body = self.each(scalar, params, types, shape)
            return f"(lambda {', '.join(params)}: {body})({', '.join(args)})"
        pairs = list(zip(args, types, strict=True))

        def at(*point: int) -> str:
            if len(point) < len(shape):
                return as_tuple([at(*point, k) for k in range(shape[len(point)])])
            return scalar([x + "".join(f"[{k}]" for k in point if type.shape) for x, type in pairs])

        return at()


def as_tuple(items: Sequence[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"
