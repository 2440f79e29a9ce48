"""Python's operators as primitives. `stdlib.arithmetic` has those that WGSL lacks."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .datatypes import BOOL, C64, F32, I8, I16, I32, U8, U16, ScalarType, Type
from .primitive import EVERYTHING, INTEGERS, LONGS, NUMBERS, Primitive, declare
from .vectors import CLASSES


def _infix(
    symbol: str, host: Callable[..., Any], over: tuple[ScalarType, ...], result: str = "T"
) -> Any:
    return declare(symbol, f"T T -> {result}", host=host, wgsl=symbol, over=over)


ADD = _infix("+", operator.add, (*NUMBERS, C64))
SUBTRACT = _infix("-", operator.sub, (*NUMBERS, C64))
MULTIPLY = _infix("*", operator.mul, NUMBERS)
DIVIDE = _infix("/", lambda a, b: np.divide(a, b) if b == 0 else a / b, (F32,))
BIT_AND = _infix("&", operator.and_, (BOOL, *INTEGERS, *LONGS))
BIT_OR = _infix("|", operator.or_, (BOOL, *INTEGERS, *LONGS))
BIT_XOR = _infix("^", operator.xor, (BOOL, *INTEGERS, *LONGS))
LESS = _infix("<", operator.lt, NUMBERS, "bool")
LESS_EQUAL = _infix("<=", operator.le, NUMBERS, "bool")
GREATER = _infix(">", operator.gt, NUMBERS, "bool")
GREATER_EQUAL = _infix(">=", operator.ge, NUMBERS, "bool")
EQUAL = _infix("==", operator.eq, EVERYTHING, "bool")
NOT_EQUAL = _infix("!=", operator.ne, EVERYTHING, "bool")
# These two evaluate their right operand only if the left one does not decide.
AND = _infix("&&", operator.and_, (BOOL,))
OR = _infix("||", operator.or_, (BOOL,))
# WGSL's own, which agree with Python's where neither operand is negative.
QUOTIENT = _infix("/", operator.floordiv, INTEGERS)
REMAINDER = _infix("%", operator.mod, INTEGERS)
# The compiler holds a matrix's rows as WGSL's columns, so WGSL's `b * a` is `a @ b`.
PRODUCT = declare("@", "T T -> T", host=lambda b, a: a @ b, wgsl="*")


def _shift(symbol: str, shift: Callable[[Any, int], Any]) -> Any:
    def host(value: Any, count: Any) -> Any:
        if count > 4096:
            raise ValueError("the shift count is negative or too large")
        return shift(int(value), int(count))

    return declare(symbol, "T I -> T", host=host, over=INTEGERS, ranks=(0,))


SHIFT_LEFT = _shift("<<", operator.lshift)
SHIFT_RIGHT = _shift(">>", operator.rshift)
NEGATE = declare("-", "T -> T", host=operator.neg, over=(I32, F32, C64))
INVERT = declare("~", "T -> T", host=operator.invert, over=INTEGERS + LONGS)
NOT = declare("not", "bool -> bool", host=operator.not_, wgsl="!")


def _whole_power(base: Any, exponent: Any) -> Any:
    if exponent < 0:
        raise ValueError("an integer cannot be raised to a negative power")
    if isinstance(base, np.unsignedinteger):
        return pow(int(base), int(exponent), 2**64)
    if abs(base) > 1 and exponent > 4096:
        raise OverflowError("the power is too large")
    return int(base) ** int(exponent)


def _float_power(base: Any, exponent: Any) -> Any:
    number = complex if isinstance(base, complex) else float
    return np.power(number(base), number(exponent))


FLOOR_DIV = declare("//", "T T -> T", host=operator.floordiv, over=INTEGERS)
FLOOR_MOD = declare("%", "T T -> T", host=operator.mod, over=INTEGERS)
FLOAT_FLOOR_DIV = declare("//", "T T -> T", host=np.floor_divide, on_integers=FLOOR_DIV)
FLOAT_MOD = declare("%", "T T -> T", host=np.mod, on_integers=FLOOR_MOD)
INTEGER_POWER = declare("**", "T i32 -> T", host=_whole_power, over=INTEGERS)
POWER = declare(
    "**",
    "T T -> T",
    host=_float_power,
)


NARROWINGS: dict[Type, Primitive] = {
    each: declare(str(each), "i32 -> i32", host=CLASSES[each]) for each in (I8, U8, I16, U16)
}
"""The conversion to each integer that loads as an i32."""


# Host code computes with Python's own numbers, so there these conversions do something.
TO_F32 = declare("f32", "f32 -> f32", host=np.float32)
TO_I32 = declare("i32", "i32 -> i32", host=np.int32)

PRECISE = {
    each: declare(each.name, "T T -> T", host=each.host) for each in (ADD, SUBTRACT, MULTIPLY)
}
"""What stands in for each of these in a `@precise` function."""


def _exactly(compare: Callable[[int, float], bool], whole: Any, real: float) -> bool:
    return compare(int(whole), real)


MIXED = {
    each: declare(
        each.name,
        "T f32 -> bool",
        host=functools.partial(_exactly, each.host),
        over=INTEGERS + LONGS,
        ranks=(0,),
    )
    for each in (LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, NOT_EQUAL)
}
"""Comparisons of an integer with a float, which Python makes without rounding the integer."""
OPPOSITES = {EQUAL: NOT_EQUAL, LESS: GREATER_EQUAL, GREATER: LESS_EQUAL}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}
SWAPPED = {LESS: GREATER, LESS_EQUAL: GREATER_EQUAL, EQUAL: EQUAL, NOT_EQUAL: NOT_EQUAL}
SWAPPED |= {second: first for first, second in SWAPPED.items()}

RANGE_LENGTH = declare(
    "len", "i32 i32 i32 -> i32", host=lambda start, stop, step: max(-((start - stop) // step), 0)
)
RANGE_ITEM = declare("item", "i32 i32 i32 -> i32", host=lambda start, step, k: start + k * step)


COMPLEX = declare("complex", "f32 f32 -> complex", host=complex)
REAL = declare("real", "complex -> f32", host=lambda z: z.real)
IMAG = declare("imag", "complex -> f32", host=lambda z: z.imag)
SCALINGS = {
    each: declare(each.name, "complex f32 -> complex", host=each.host)
    for each in (MULTIPLY, DIVIDE)
}
"""What stands in for these when a complex number meets a real one."""
