"""Compiles the prologue back to Python, as a function from a launch's inputs to its uniforms.

Numbers are held as `host_value` says, so the prologue computes with Python's own ints and floats.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..language import intrinsics
from ..language import operators as ops
from ..language.primitive import host_value
from ..language.types import BOOL, F32, I32, U32
from ..language.vectors import CLASSES
from . import ir

Prologue = Callable[..., tuple[int, tuple[Any, ...]] | None]
"""Gives the loop's count and the uniforms, or None if the kernel returned before its loop."""

_TEMPLATES: dict[Any, str] = {
    **{
        each: f"({{}} {each.name} {{}})"
        for each in (
            ops.ADD,
            ops.SUBTRACT,
            ops.MULTIPLY,
            ops.FLOOR_DIV,
            ops.FLOOR_MOD,
            ops.EQUAL,
            ops.NOT_EQUAL,
            ops.LESS,
            ops.LESS_EQUAL,
            ops.GREATER,
            ops.GREATER_EQUAL,
        )
    },
    ops.AND: "({} and {})",
    ops.OR: "({} or {})",
    ops.NOT: "(not {})",
    intrinsics.MIN: "min({}, {})",
    intrinsics.MAX: "max({}, {})",
}


def compile_prologue(
    main: ir.Function, uniforms: Sequence[ir.Var], quiet: bool = False
) -> Prologue:
    writer = _Writer(quiet)
    *prologue, loop = main.body
    lines = []
    for helper in ir.functions(main, prologue)[:-1]:
        if not helper.python:
            lines += writer.function(writer.name(helper), helper.params, writer.block(helper.body))
    values = "".join(f"{writer.name(var)}, " for var in uniforms)
    lines += [*writer.block(prologue), f"return {writer.text(loop.args[0])}, ({values})"]
    source = "\n".join(writer.function("prologue", main.params, lines))
    exec(compile(source, f"<prologue of {main.name}>", "exec"), writer.scope)
    return writer.scope["prologue"]


def _convert(type: Any, value: Any) -> Any:
    return host_value(np.uint32(int(value)) if type == U32 else value, type)


def _index(subject: str, index: int, length: int) -> int:
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of range for {subject}, whose length is {length}")
    return index % length


def _form(form: ir.Form) -> Callable[..., Any]:
    type, detail = form.type, form.detail
    if isinstance(type, ir.Struct):
        return lambda *fields: fields
    forms: dict[str, Callable[..., Any]] = {
        "convert": functools.partial(_convert, type),
        "bitcast": lambda x: host_value(intrinsics.bitcast(x, CLASSES[type]), type),
        "construct": lambda *parts: CLASSES[type](*parts),
        "member": lambda whole: whole[int(detail)] if detail.isdigit() else getattr(whole, detail),
        "component": lambda whole, position: whole[position],
        "pick": lambda position, *items: items[position],
    }
    return forms[form.kind]


class _Writer:
    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self.scope: dict[str, Any] = {}
        self.names: dict[Any, str] = {}

    def name(self, thing: Any) -> str:
        return self.names.setdefault(thing, f"v{len(self.names)}")

    def outside(self, value: Any) -> str:
        name = f"k{len(self.scope)}"
        self.scope[name] = value
        return name

    def function(self, name: str, params: Sequence[ir.Var], body: list[str]) -> list[str]:
        return [f"def {name}({', '.join(map(self.name, params))}):", *_indented(body)]

    def text(self, expr: ir.Expr) -> str:
        if isinstance(expr, ir.Var):
            return self.name(expr)
        if isinstance(expr, ir.Const):
            return self.outside(expr.value)
        args = list(map(self.text, expr.args))
        function: Callable[..., Any]
        if isinstance(expr, ir.Op):
            if expr.primitive in _TEMPLATES and all(x.type in (I32, F32, BOOL) for x in expr.args):
                return _TEMPLATES[expr.primitive].format(*args)
            evaluate = self.outside(expr.primitive.evaluate)
            return f"{evaluate}([{', '.join(args)}], {self.outside(expr.type)})"
        if isinstance(expr, ir.Call):
            if not expr.function.python:
                return f"{self.name(expr.function)}({', '.join(args)})"
            result = f"{self.outside(expr.function.python)}({', '.join(args)})"
            return f"{self.outside(host_value)}({result}, {self.outside(expr.type)})"
        if isinstance(expr, ir.Index):
            function = functools.partial(_index, expr.subject)
        else:
            assert isinstance(expr, ir.Form)
            function = _form(expr)
        return f"{self.outside(function)}({', '.join(args)})"

    def block(self, block: ir.Block) -> list[str]:
        return [line for statement in block for line in self.statement(statement)]

    def statement(self, statement: ir.Stmt) -> list[str]:
        args = ", ".join(map(self.text, statement.args))
        first, second = [*(_indented(self.block(each)) for each in statement.blocks), [], []][:2]
        if isinstance(statement, ir.Assign):
            return [f"{self.name(statement.var)} = {args}"]
        if isinstance(statement, ir.If):
            return [f"if {args}:", *first, "else:", *second]
        if isinstance(statement, ir.For):
            return [f"for {self.name(statement.var)} in range({args}):", *first]
        if isinstance(statement, ir.Loop):
            return ["while True:", *first]
        if isinstance(statement, ir.Raise):
            return [f"raise {self.outside(statement.exception)}([{args}])"]
        if isinstance(statement, ir.Print):
            text = f"{self.outside(statement.template)}.format({args})"
            return [] if self.quiet else [f"print({text}, end='')"]
        words = {ir.Return: "return ", ir.Break: "break", ir.Continue: "continue"}
        return [words.get(type(statement), "") + args]


def _indented(lines: list[str]) -> list[str]:
    return [f" {line}" for line in lines if line] or [" pass"]
