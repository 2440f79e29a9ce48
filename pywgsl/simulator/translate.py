"""Turns the parallel loop and its helpers into Python functions, with `yield` where threads meet.

Each function carries its author's file name and lines, so a traceback or a debugger shows that
source. The names made here all start with `_w`; they stand beside the author's in a debugger.
"""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Callable, Iterator, Sequence
from ctypes import c_float
from types import CodeType, SimpleNamespace, TracebackType
from typing import Any

from ..compiler import ir
from ..compiler.passes.checks import faults_of
from ..compiler.passes.jumps import remove_regions
from ..compiler.source import Span
from ..language import intrinsics
from ..language import operators as ops
from ..language.primitive import PRIMITIVES
from ..language.types import F32, U32, U32_MAX, Type
from . import arithmetic
from .memory import Site
from .subgroups import SUBGROUP_SIZE

Line = tuple[str, Span | None]
_DOT = PRIMITIVES[intrinsics.dot]


class Translation:
    """The code of one kernel, and what a launch has to add to `scope` for it.

    That is `_wnow`, `_wfail`, `_wprint`, `_wname` and `_wskipping`, and
    what `sites` and `uniforms` name.
    """

    def __init__(self, main: ir.Function) -> None:
        self.scope: dict[str, Any] = {"_wsingle": c_float, "_wrange": range, "_wb": builtins}
        self.scope["_wnobody"] = SimpleNamespace()
        self.sites: dict[str, tuple[Site, str]] = {}
        """Each access, and which atomic it is, if any."""
        self._names: dict[Any, str] = {}
        self._meeting: set[ir.Function] = set()
        self._span: Span | None = None
        self._library_calls: dict[tuple[str, int], Span] = {}
        self._meets = False
        for function in ir.functions(main):
            remove_regions(function.body)
        loop = main.body[-1]
        assert isinstance(loop, ir.Parallel)
        self.span, self.loop, body = main.span, loop, loop.blocks[0]
        self.identity = next(each for each in body if isinstance(each, ir.Identify))
        helpers = [each for each in ir.functions(main, body)[:-1] if not each.python]
        self.codes = [self._function(each, each.params, each.body) for each in helpers]
        self.codes.append(self._function(main, [loop.var], body))
        self.entry = self.name(main)
        assigned = (x.var for x in ir.statements(main.body[:-1]) if isinstance(x, ir.Assign))
        self.uniforms = [*main.params, *(x for x in dict.fromkeys(assigned) if x in self._names)]

    def name(self, thing: Any) -> str:
        return self._names.setdefault(thing, f"_w{len(self._names)}")

    def caller(self, frames: TracebackType | None) -> Span | None:
        """The last call in a traceback that went from the author's code into the library."""
        span = None
        while frames:
            key = frames.tb_frame.f_code.co_filename, frames.tb_lineno
            span, frames = self._library_calls.get(key, span), frames.tb_next
        return span

    def _outside(self, value: Any) -> str:
        self.scope[name := self.name(object())] = value
        return name

    def _function(
        self, function: ir.Function, params: Sequence[ir.Var], body: ir.Block
    ) -> CodeType:
        assert function.span
        code, name, self._meets = function.span.code, self.name(function), False
        head = f"def {name}({', '.join(map(self.name, params))}):"
        lines = [(head, function.span), *self._block(body)]
        if self._meets:
            self._meeting.add(function)
        tree, places = ast.parse("\n".join(text for text, _ in lines)), [code.node]
        for _, span in lines:
            places.append(span.node if span and span.code.file is code.file else places[-1])
        node: Any
        for node in ast.walk(tree):
            if hasattr(node, "lineno"):
                place = places[node.lineno]
                alone = place.lineno == place.end_lineno
                node.lineno = node.end_lineno = place.lineno
                node.col_offset = place.col_offset
                node.end_col_offset = place.end_col_offset if alone else place.col_offset
        module = compile(tree, code.file.name, "exec")
        renamed = (
            x.replace(co_name=function.name, co_qualname=function.name)
            if type(x) is CodeType
            else x
            for x in module.co_consts
        )
        return module.replace(co_consts=tuple(renamed))

    def _block(self, block: ir.Block) -> list[Line]:
        lines = [line for statement in block for line in self._statement(statement)]
        return [(" " + text, span) for text, span in lines or [("pass", None)]]

    def _statement(self, statement: ir.Stmt) -> Iterator[Line]:
        span = self._span = statement.span or self._span
        for test, args, error, template, shown in faults_of(statement):
            texts = [self._text(arg) for arg in args]
            if test in arithmetic.TESTS:
                failed = arithmetic.TESTS[test].format(*texts)
            else:
                failed = self._call(test, texts)
            fault = ir.Raise(error, template, shown, fault=True).at(span)
            yield f"if {failed}: {self._report('_wfail', fault)}", span
        if isinstance(statement, ir.Name):
            rebuilt = self._report("_wname", statement)
            yield f"{statement.name} = {rebuilt}", span
        elif text := self._head(statement):
            yield text, span
        for position, block in enumerate(statement.blocks):
            if position and not block:
                break
            yield from [("else:", span)] * position
            yield from self._block(block)

    def _report(self, function: str, statement: ir.Stmt) -> str:
        return (
            f"{function}({', '.join([self._outside(statement), *map(self._text, statement.args)])})"
        )

    def _head(self, statement: ir.Stmt) -> str:
        if isinstance(statement, ir.Raise | ir.Print):
            return self._report(
                "_wfail" if isinstance(statement, ir.Raise) else "_wprint", statement
            )
        args = [self._text(arg) for arg in statement.args]
        listed = ", ".join(args)
        if isinstance(statement, ir.Assign):
            return f"{self.name(statement.var)} = {listed}"
        if isinstance(statement, ir.Store):
            if statement.array.memory.space == "local":
                return f"{self._own(statement.array)}[{args[0]}] = {args[1]}"
            return f"{self._site('writes', statement.array)}({listed})"
        if isinstance(statement, ir.Clear):
            array = statement.array
            zero = self._outside(arithmetic.zero(array.element))
            own = f"{self._outside(array.memory)}: [{zero}] * {array.memory.length}"
            return f"_wnow.thread.arrays = _wnow.thread.arrays | {{{own}}}"
        if isinstance(statement, ir.For):
            return f"for {self.name(statement.var)} in _wrange({listed}):"
        if isinstance(statement, ir.Identify):
            return f"_wnow.thread.identity = {_tuple(args)}"
        if isinstance(statement, ir.Breakpoint):
            self.scope |= {k: v for k, v in statement.namespace.items() if k not in self.scope}
            # Only functions written in C follow, since pdb would stop in any other.
            debugger = f"_wb.getattr({self._outside(sys.gettrace)}(), '__self__', _wnobody)"
            return f"_wb.breakpoint(), _wb.vars({debugger}).update(_wskipping)"
        words = {ir.If: "if {}:", ir.Loop: "while True:", ir.Eval: "{}", ir.Return: "return {}"}
        words |= {ir.Break: "break", ir.Continue: "continue", ir.Comment: ""}
        return words[type(statement)].format(listed)

    def _own(self, array: ir.Array) -> str:
        return f"_wnow.thread.arrays[{self._outside(array.memory)}]"

    def _site(self, kind: str, array: ir.Array, atomic: str = "") -> str:
        assert self._span
        self.sites[name := self.name(object())] = Site(kind, array, self._span), atomic
        return name

    def _call(self, function: Callable[..., Any], args: Sequence[str]) -> str:
        return f"{self._outside(function)}({', '.join(args)})"

    def _text(self, expr: ir.Expr) -> str:
        if isinstance(expr, ir.Var):
            return _BUILTINS[expr.builtin] if expr.builtin else self.name(expr)
        if isinstance(expr, ir.Const):
            value = arithmetic.held(expr.value, expr.type)
            return f"({value})" if isinstance(value, int) else self._outside(value)
        args = [self._text(arg) for arg in expr.args]
        listed = ", ".join(args)
        if isinstance(expr, ir.Op):
            return self._operation(expr, args)
        if isinstance(expr, ir.Form):
            return self._form(expr, args)
        if isinstance(expr, ir.Index):
            return f"{args[0]} % {args[1]}"
        if isinstance(expr, ir.Load):
            if expr.array.memory.space == "local":
                return f"{self._own(expr.array)}[{listed}]"
            return f"{self._site('reads', expr.array)}({listed})"
        if isinstance(expr, ir.Atomic):
            return f"{self._site('updates', expr.array, expr.kind)}({listed})"
        if isinstance(expr, ir.Barrier):
            self._meets = True
            if not expr.array:
                return "(yield)"
            return f"((yield), {self._site('reads', expr.array)}(0), (yield))[1]"
        assert isinstance(expr, ir.Call)
        if python := expr.function.python:
            types = [arg.type for arg in expr.args]
            return self._call(arithmetic.on_host(python, types, expr.type), args)
        span, callee = self._span, expr.function.span
        if span and callee and callee.code.in_library and not span.code.in_library:
            self._library_calls[span.code.file.name, span.node.lineno] = span
        call = f"{self.name(expr.function)}({listed})"
        self._meets |= expr.function in self._meeting
        return f"(yield from {call})" if expr.function in self._meeting else call

    def _operation(self, expr: ir.Op, args: list[str]) -> str:
        primitive, result, types = expr.primitive, expr.type, [arg.type for arg in expr.args]
        if primitive.collective:
            self._meets = True
            return f"(yield {primitive.name!r}, {self._outside(result)}, [{', '.join(args)}])"
        if primitive is _DOT:
            terms = (f"{args[0]}[{k}] * {args[1]}[{k}]" for k in range(types[0].shape[0]))
            return f"{self._outside(arithmetic.held)}({' + '.join(terms)}, {self._outside(result)})"
        known = (arithmetic.INLINE, arithmetic.WIDENING, arithmetic.EXACT)
        if not any(primitive in each for each in known):
            return self._call(arithmetic.on_host(primitive.host, types, result), args)

        def scalar(parts: Sequence[str]) -> str:
            if primitive in arithmetic.INLINE:
                return arithmetic.INLINE[primitive].format(*parts)
            if primitive in arithmetic.EXACT:
                return self._call(arithmetic.EXACT[primitive], parts)
            text = arithmetic.WIDENING[primitive].format(*parts)
            if result.component == F32:
                return f"_wsingle({text}).value"
            return f"({text}) & {U32_MAX}" if result.component == U32 else text

        whole = primitive in (ops.EQUAL, ops.NOT_EQUAL)
        return scalar(args) if whole else _each(scalar, args, types, result.shape)

    def _form(self, expr: ir.Form, args: list[str]) -> str:
        kind, result, types = expr.kind, expr.type, [arg.type for arg in expr.args]
        if kind in ("convert", "bitcast"):
            function = (
                arithmetic.conversion(result.scalar)
                if kind == "convert"
                else arithmetic.reinterpretation(types[0].scalar, result.scalar)
            )
            return _each(lambda parts: self._call(function, parts), args, types, result.shape)
        if kind == "component":
            return f"{args[0]}[{args[1]}]"
        if kind == "pick":
            return f"{_tuple(args[1:])}[{args[0]}]"
        if kind == "member":
            places = [expr.detail] if expr.detail.isdigit() else map("xyzw".index, expr.detail)
            parts = [f"{args[0]}[{place}]" for place in places]
            return _tuple(parts) if len(parts) > 1 else parts[0]
        if isinstance(result, ir.Struct) or len(types[0].shape) == len(result.shape) - 1 == 1:
            return _tuple(args)
        size = result.shape[-1]
        if len(result.shape) == 2:
            return _tuple([_tuple(args[k : k + size]) for k in range(0, len(args), size)])
        parts = ["*" * len(type.shape) + arg for arg, type in zip(args, types, strict=True)]
        return _tuple(parts * size if [x.shape for x in types] == [()] else parts)


_BUILTINS = {
    "local_invocation_index": "_wnow.thread.local",
    "subgroup_size": str(SUBGROUP_SIZE),
    "subgroup_invocation_id": f"(_wnow.thread.local % {SUBGROUP_SIZE})",
}


def _tuple(items: Sequence[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def _each(
    scalar: Callable[[list[str]], str],
    args: list[str],
    types: Sequence[Type],
    shape: tuple[int, ...],
) -> str:
    """A function of scalars, component by component. A scalar argument serves them all."""
    if not shape:
        return scalar(args)
    pairs = list(zip(args, types, strict=True))
    rows = ([f"{x}[{k}]" if type.shape else x for x, type in pairs] for k in range(shape[0]))
    return _tuple([_each(scalar, row, types, shape[1:]) for row in rows])
