"""Writes expressions, with just the parentheses that WGSL's grammar demands."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ... import ir
from ...language import operators as ops
from ...language.datatypes import BOOL, F32, I32, I32_MIN, U32, RecordType

_PRODUCTS, _SUMS = {"*", "/", "%"}, {"+", "-"}
_ARITHMETIC = _PRODUCTS | _SUMS
_RELATIONS = {"<", "<=", ">", ">=", "==", "!="}

# For each operator, the operators that may stand bare in its left and in its right operand.
# WGSL has no precedence between bitwise operators, shifts and arithmetic, or between && and ||.
_BARE: dict[str, tuple[set[str], set[str]]] = {
    **dict.fromkeys(_PRODUCTS, (_PRODUCTS, set())),
    **dict.fromkeys(_SUMS, (_ARITHMETIC, _PRODUCTS)),
    **dict.fromkeys(_RELATIONS, (_ARITHMETIC, _ARITHMETIC)),
    **{symbol: (_RELATIONS | {symbol},) * 2 for symbol in ("&&", "||")},
    **{symbol: ({symbol}, set()) for symbol in "&|^"},
    **dict.fromkeys(("<<", ">>"), (set(), set())),
}
ATOMICS = {"try_exchange": "atomicCompareExchangeWeak"}


def _unwrapped(expr: ir.Expr) -> ir.Expr:
    """To WGSL a number of two words is the vector of those."""
    while isinstance(expr, ir.Bitcast) and expr.type.held is expr.args[0].type.held:
        expr = expr.args[0]
    return expr


def infix(expr: ir.Expr) -> str:
    """The operator at the top of an expression, or an empty string."""
    expr = _unwrapped(expr)
    if not isinstance(expr, ir.Op) or len(expr.args) != 2 or expr.primitive.wgsl not in _BARE:
        return ""
    if expr.primitive is ops.BIT_XOR and expr.type.scalar is BOOL:
        return "!="
    return "-" if _adds_negative(expr) else expr.primitive.wgsl


def _adds_negative(expr: ir.Op) -> bool:
    right = expr.args[1]
    is_scalar = isinstance(right, ir.Const) and not right.type.shape
    return expr.primitive is ops.ADD and is_scalar and I32_MIN < right.value < 0  # type: ignore[attr-defined]


def _is_abstract(expr: ir.Expr) -> bool:
    is_formula = isinstance(expr, ir.Op) and all(map(_is_abstract, expr.args))
    return is_formula or isinstance(expr, (ir.Const, ir.Named))


def constant(named: ir.Named) -> str:
    """With all of Python's digits, from which WGSL works out formulas as Python does."""
    if isinstance(named.type, RecordType):
        return _table(named.value, named.type)
    if named.type is F32:
        return re.sub(r"e\+?(-?)0*", r"e\1", repr(named.value))
    return literal(named.value, named.type)


def _table(values: Any, type: Any) -> str:
    if isinstance(type.part, RecordType):
        return f"array({', '.join(_table(row, type.part) for row in values)})"
    return f"array<{type.part}, {len(values)}>({', '.join(literal(x, type.part) for x in values)})"


def literal(value: Any, type: Any) -> str:
    if type.shape:
        parts = [literal(each, type.scalar) for each in np.asarray(value).ravel().tolist()]
        alike = len(type.shape) == 1 and len(set(parts)) == 1
        return f"{type}({parts[0] if alike else ', '.join(parts)})"
    if type == F32:
        single = np.float32(value)
        # The shortest spelling of the largest f32 is a little above it, and Tint refuses that.
        text = repr(float(single) if abs(single) > 3.4e38 else float(str(single)))
        if "000000." in text:
            text = np.format_float_scientific(single, trim="-")
        return re.sub(r"e\+?(-?)0*", r"e\1", text)
    if type == U32:
        number = int(value)
        return f"0x{number:X}u" if _looks_like_bits(number) else f"{number}u"
    if type == BOOL:
        return "true" if value else "false"
    return f"i32({value})" if value == I32_MIN else str(value)


def _looks_like_bits(number: int) -> bool:
    return number >= 255 and (number > 10**6 or "FF" in f"{number:X}" or number % 512 == 0)


class ExpressionWriter:
    def __init__(
        self, names: Mapping[Any, str], inputs: Mapping[ir.Function, list[ir.Var]]
    ) -> None:
        self.names = names
        self.inputs = inputs
        """The built-in inputs that each helper takes after its own parameters."""

    def type(self, type: Any) -> str:
        if not isinstance(type, RecordType):
            return str(type.held)
        if type.is_array:
            return f"array<{self.type(type.fields[0][1])}, {len(type.fields)}>"
        return self.names[type]

    def zero(self, type: Any) -> str:
        return (
            f"{self.type(type)}()"
            if isinstance(type, RecordType) or type.inner
            else literal(0, type)
        )

    def element(self, array: ir.Array, index: ir.Expr) -> str:
        name = self.names[array.memory]
        return name if array.memory.scalar else f"{name}[{self.text(index)}]"

    def listed(self, args: list[ir.Expr], *before: str) -> str:
        # `f(a < b, c > d)` would be read as a template.
        texts = [
            self.operand(arg, set())
            if infix(arg) == "<" and arg is not args[-1]
            else self.text(arg)
            for arg in args
        ]
        return ", ".join((*before, *texts))

    def operand(self, expr: ir.Expr, bare: set[str]) -> str:
        symbol = infix(expr)
        return f"({self.text(expr)})" if symbol and symbol not in bare else self.text(expr)

    def postfixed(self, expr: ir.Expr) -> str:
        text = self.operand(expr, set())
        return f"({text})" if text[0] in "-!~" else text

    def operands(self, expr: ir.Op) -> tuple[ir.Expr, ir.Expr]:
        left, right = expr.args
        return left, ir.Const(-right.value, right.type) if _adds_negative(expr) else right  # type: ignore[attr-defined]

    def text(self, expr: ir.Expr) -> str:
        expr = _unwrapped(expr)
        if isinstance(expr, (ir.Var, ir.Named)):
            return self.names[expr]
        if isinstance(expr, ir.Const):
            return literal(expr.value, expr.type)
        if isinstance(expr, ir.Op):
            return self.operation(expr)
        if isinstance(expr, ir.PLAIN):
            return self.plain(expr)
        if isinstance(expr, ir.Load):
            element = self.element(expr.array, expr.args[0])
            return f"atomicLoad(&{element})" if expr.array.memory.atomic else element
        if isinstance(expr, ir.Atomic):
            name = ATOMICS.get(expr.kind) or f"atomic{expr.kind.title()}"
            pointer = "&" + self.element(expr.array, expr.args[0])
            return f"{name}({self.listed(expr.args[1:], pointer)})"
        if isinstance(expr, ir.Barrier):
            assert expr.array
            return f"workgroupUniformLoad(&{self.element(expr.array, ir.integer(0))})"
        assert isinstance(expr, ir.Call)
        return (
            f"{self.names[expr.function]}({self.listed([*expr.args, *self.inputs[expr.function]])})"
        )

    def operation(self, expr: ir.Op) -> str:
        if symbol := infix(expr):
            bare = _BARE[symbol]
            if symbol == "+" and expr.type.held.scalar != F32:  # integers add up alike in any order
                bare = _ARITHMETIC, _ARITHMETIC
            left, right = map(self.operand, self.operands(expr), bare)
            if symbol in "&|^" and right.isdigit() and _looks_like_bits(int(right)):
                right = f"0x{int(right):X}"
            return f"{left} {symbol} {right}"
        name = expr.primitive.wgsl
        if name.isidentifier():
            return f"{name}({self.listed(expr.args)})"
        return name + self.postfixed(expr.args[0])

    def plain(self, expr: ir.Expr) -> str:
        args = expr.args
        if isinstance(expr, ir.Member):
            whole, text, first = args[0].type, self.postfixed(args[0]), expr.positions[0]
            if not isinstance(whole, RecordType):
                return f"{text}.{''.join('xyzw'[k] for k in expr.positions)}"
            if whole.is_array:
                return f"{text}[{first}]"
            return f"{text}.{self.names.get((whole, first), whole.fields[first][0])}"
        if isinstance(expr, ir.Component):
            return f"{self.postfixed(args[0])}[{self.text(args[1])}]"
        if isinstance(expr, ir.Pick):
            items = f"array<{expr.type.held}, {len(args) - 1}>({self.listed(args[1:])})"
            return f"{items}[{self.text(args[0])}]"
        if isinstance(expr, ir.Bitcast):
            source = args[0]
            # An unsuffixed literal has no bits yet.
            text = self.text(source)
            text = f"{source.type}({text})" if _is_abstract(source) else text
            if {source.type.held.scalar, expr.type.held.scalar} == {I32, U32}:
                return f"{expr.type.held}({text})"
            return f"bitcast<{expr.type.held}>({text})"
        is_inferred = getattr(expr.type, "is_array", False) and not all(map(_is_abstract, args))
        name = "array" if is_inferred else self.type(expr.type)
        return f"{name}({self.listed(args)})" if args else self.zero(expr.type)
