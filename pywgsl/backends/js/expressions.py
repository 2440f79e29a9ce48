"""Writes the expressions of host code."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from ... import ir
from ...analysis.choices import definitions
from ...errors import CompileError
from ...ir.source import Span
from ...language import intrinsics
from ...language import operators as ops
from ...language.datatypes import BOOL, F32, I32, U32, RecordType, Type
from ...language.primitive import Primitive
from ...runtime.limits import browsers_name
from ..wgsl.names import Namer
from . import numbers
from . import text as js
from .numbers import SAFE
from .text import Code, call, literal

_OF_VIEWS = "index reshape transpose broadcast_to is_same is_apart is_unshared".split()  # noqa: SIM905
_NO_LARGER = "min max clamp select abs stretched // % / >> gcd".split()  # noqa: SIM905


class Module(Protocol):
    """The file in which a function stands. It names what several share."""

    def helper(self, function: ir.Function) -> str: ...
    def library(self, python: Callable[..., Any], types: Sequence[Type]) -> str: ...
    def size_of(self, element: Type) -> str: ...
    def table(self, memory: ir.Memory) -> str: ...
    def launch(self, launch: ir.Launch, names: Sequence[str]) -> tuple[str, set[str]]: ...
    def variants(self, variant: ir.Variant) -> tuple[str, bool]: ...


def needs_gpu(function: ir.Function) -> bool:
    nodes = (x for each in ir.reached(function) for x in ir.nodes(each))
    return any(isinstance(x, (ir.Alloc, ir.View, ir.Print, ir.Variant, ir.Fetch)) for x in nodes)


class Expressions:
    def __init__(self, function: ir.Function, module: Module, namer: Namer, checked: bool) -> None:
        """If the function's arguments are `checked`, its ints start within 32 bits."""
        self.module, self.namer, self.span = module, namer, function.span
        self.waits, self.read = False, set[ir.Var]()
        self._names: dict[Any, str] = {}
        self._definitions = definitions(function)
        self._most: dict[ir.Expr, int] = dict.fromkeys(function.params, 2**31 if checked else SAFE)

    def name(self, thing: Any) -> str:
        if thing not in self._names:
            self._names[thing] = self.namer.claim(thing.name or "value")
        return self._names[thing]

    def refuse(self, what: str, hint: str, span: Span | None = None) -> CompileError:
        span = span or self.span
        return CompileError(f"{what} cannot be exported", hint, (span.location(),) if span else ())

    def most(self, expr: ir.Expr) -> int:
        """A bound on the magnitude of an integer, before any check of its own."""
        if isinstance(expr, ir.Const):
            return abs(expr.value) if expr.type is I32 else 2**32
        if expr.type is not I32 or isinstance(expr, ir.Fetch):
            return 1 if expr.type is BOOL else 2**32 if expr.type in (I32, U32) else SAFE
        if isinstance(expr, (ir.Extent, ir.Index)):
            return 2**31 - 1
        if isinstance(expr, ir.Var):
            if expr not in self._most:
                self._most[expr] = SAFE  # for one that depends on itself
                sources = self._definitions.get(expr, ())
                values = (x for each in sources for x in each.args[:2])
                self._most[expr] = min(max(map(self.most, values), default=SAFE), SAFE)
            return self._most[expr]
        sizes = [min(self.most(arg), SAFE) for arg in expr.args]
        name = expr.primitive.name if isinstance(expr, ir.Op) else ""
        if name in ("+", "-", "~", "*"):
            return math.prod(sizes) if name == "*" else sum(sizes) + (name == "~")
        if name in ("&", "|", "^"):
            return min(2 ** max(sizes).bit_length() - 1 + (name != "|"), SAFE)
        return max(sizes) if name in _NO_LARGER or isinstance(expr, ir.Convert) else SAFE

    def code(self, expr: ir.Expr) -> Code:
        if isinstance(expr, ir.Var):
            self.read.add(expr)
            return Code("0" if expr is ir.ZERO else self.name(expr))
        if isinstance(expr, ir.Const):
            return literal(None) if expr.value is None else numbers.constant(expr.value, expr.type)
        args = [self.code(arg) for arg in expr.args]
        whole = args[0].within(js.ATOM) if args else ""
        match expr:
            case ir.Op():
                return self.operation(expr, args)
            case ir.Call():
                if expr.function.python:
                    what = f"the call of `{expr.function.name}` on the host"
                    raise self.refuse(what, "JavaScript has neither its Python nor its WGSL.")
                return call(
                    self.module.helper(expr.function), *["gpu"] * needs_gpu(expr.function), *args
                )
            case ir.Convert():
                source, target = expr.args[0].type.scalar, expr.type.scalar
                return self.each(expr, args, lambda x: numbers.conversion(x[0], source, target))
            case ir.Bitcast():
                return numbers.bitcast(args[0], expr.args[0].type, expr.type)
            case ir.Load():
                memory = expr.array.memory
                own = self.name(memory) if memory.space == "local" else self.module.table(memory)
                return Code(f"{own}[{args[0]}]")
            case ir.Component():
                return Code(f"{whole}[{args[1]}]")
            case ir.Pick():
                return Code(f"{js.listed(args[1:])}[{args[0]}]")
            case ir.Member():
                parts = [Code(f"{whole}[{position}]") for position in expr.positions]
                return js.listed(parts) if parts[1:] else parts[0]
            case ir.Extent():
                return Code(f"{whole}.shape[{expr.axis}]")
            case ir.Index():
                return call("py.index", *args, literal(expr.subject))
            case ir.View():
                return self.view(expr, args)
            case ir.Fetch():
                self.waits = True
                fetch = call("gpu.fetch", *args, numbers.TYPED_ARRAYS[expr.type])
                return Code(f"(await {fetch})[0]")
            case ir.Variant():
                name, waits = self.module.variants(expr)
                self.waits |= waits
                made = call("gpu.call", name, *args)
                return Code(f"await {made}", js.UNARY) if waits else made
        return self.construct(expr, args)

    def construct(self, expr: ir.Expr, args: list[Code]) -> Code:
        result, types = expr.type, [arg.type for arg in expr.args]
        if isinstance(result, RecordType) or len(types[0].shape) == len(result.shape) - 1 == 1:
            return js.listed(args)
        size, parts = result.shape[-1], []
        for arg, code in zip(expr.args, args, strict=True):
            rounded = call("Math.fround", code) if arg.type is F32 else code
            parts.append(f"...{code.within(js.ATOM)}" if arg.type.shape else rounded)
        if len(result.shape) == 2:
            return js.listed(js.listed(parts[k : k + size]) for k in range(0, len(parts), size))
        return js.listed(parts * size if [x.shape for x in types] == [()] else parts)

    def each(self, expr: ir.Expr, args: Sequence[Code], scalar: Callable[[Any], Code]) -> Code:
        if not expr.type.shape:
            return scalar(args)
        names = [Code(f"${k}") for k in range(len(args))]  # which no name of Python's can be
        body = call("Math.fround", scalar(names)) if expr.type.scalar is F32 else scalar(names)
        return call("py.each", f"{call('', *names)} => {body}", *args)

    def operation(self, expr: ir.Op, args: list[Code]) -> Code:
        primitive, types = expr.primitive, [arg.type for arg in expr.args]
        is_comparison = primitive in (ops.EQUAL, ops.NOT_EQUAL)
        if primitive.name in numbers.WHOLES and (types[0].shape or not is_comparison):
            code = numbers.filled(numbers.WHOLES[primitive.name], args)
            is_rounded = expr.type.shape and expr.type.scalar is F32
            return call("py.each", "Math.fround", code) if is_rounded else code
        is_whole = primitive.ranks == (1,) or "T" not in primitive.result or "S" in primitive.result
        if is_whole and types[0].shape and primitive.result != "bool":
            return self.from_library(primitive, types, args)
        scalars = [each.scalar for each in types]
        most = max(map(self.most, (expr, *expr.args))) + SAFE * bool(expr.type.shape)

        def scalar(parts: Sequence[Code]) -> Code:
            own = numbers.scalar_operation(primitive, parts, scalars, expr.type.scalar, most)
            return own or self.from_library(primitive, scalars, parts)

        if primitive is intrinsics.SELECT and not types[2].shape:
            return scalar(args)
        return self.each(expr, args, scalar)

    def from_library(
        self, primitive: Primitive, types: Sequence[Type], args: Sequence[Code]
    ) -> Code:
        body = primitive.pair_bodies.get(types[0]) or primitive.body or primitive.host
        try:
            return call(self.module.library(body, types), *args)
        except (CompileError, AttributeError, TypeError):
            what = f"`{primitive.name}` in host code"
            raise self.refuse(what, "Compute it in a parallel loop.") from None

    def view(self, expr: ir.View, args: list[Code]) -> Code:
        method, pattern, operands = expr.method, expr.pattern, iter(args[1:])
        if method == "limit":
            return Code(f"gpu.limits.{browsers_name(pattern[0])}")
        array, kind = args[0].within(js.ATOM), expr.args[0].type
        if method == "index" and ... in pattern:
            at = pattern.index(...)
            spare = kind.rank - sum(x is not None and x is not ... for x in pattern)
            pattern = (
                *pattern[:at],
                *[slice(None)] * spare * (at + 1 < len(pattern)),
                *pattern[at + 1 :],
            )
        parts = list(map(functools.partial(self.part, operands), pattern))
        if method in _OF_VIEWS:
            first, *rest = method.split("_")
            return call(f"{array}.{first}{''.join(map(str.title, rest))}", *parts)
        match method:
            case "view":
                return call(f"{array}.view", *parts)
            case "stride":
                return Code(f"{array}.strides[{parts[0]}]")
            case "described" | "is_packed":
                return Code(f"{array}.{pattern[0] if method == 'described' else 'contiguous'}")
            case "field":
                field = kind.element.fields[pattern[0]]
                return call(f"{array}.field", field.offset, self.module.size_of(field.type))
            case "held_like":
                return args[0]
            case "matching":
                return call(f"{array}.matching", parts[0], js.listed([*parts[2:], *pattern[1]]))
            case "piece_count":
                return Code(f"{call('gpu.pieces', parts[0], *args)}.length")
            case "piece":
                return Code(f"{call('gpu.pieces', parts[0], *parts[3:])}[{parts[2]}][{parts[1]}]")
            case "snapshot":
                return call("gpu.copied", args[0], "true")
        return call(f"gpu.{method}", args[0], *parts * (method != "packed"))

    def part(self, operands: Iterator[Code], part: Any) -> Code:
        if isinstance(part, slice):
            bounds = [self.part(operands, x) for x in (part.start, part.stop, part.step)]
            while bounds and bounds[-1].text == "null":
                bounds.pop()
            return call("py.slice", *bounds)
        if isinstance(part, Type):
            return Code(self.module.size_of(part))
        return next(operands) if type(part) is str and part == ir.View.OPERAND else literal(part)
