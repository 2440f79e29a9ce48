"""Python's operators as primitives. `stdlib.arithmetic` has those that WGSL lacks."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .datatypes import BOOL, F32, I32, ScalarType
from .primitive import EVERYTHING, INTEGERS, NUMBERS, declare


def _infix(
    symbol: str, host: Callable[..., Any], over: tuple[ScalarType, ...], result: str = "T"
) -> Any:
    return declare(symbol, f"T T -> {result}", host=host, wgsl=symbol, over=over)


ADD = _infix("+", operator.add, NUMBERS)
SUBTRACT = _infix("-", operator.sub, NUMBERS)
MULTIPLY = _infix("*", operator.mul, NUMBERS)
DIVIDE = _infix("/", lambda a, b: np.divide(a, b) if b == 0 else a / b, (F32,))
BIT_AND = _infix("&", operator.and_, (BOOL, *INTEGERS))
BIT_OR = _infix("|", operator.or_, (BOOL, *INTEGERS))
BIT_XOR = _infix("^", operator.xor, (BOOL, *INTEGERS))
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
NEGATE = declare("-", "T -> T", host=operator.neg, over=(I32, F32))
INVERT = declare("~", "T -> T", host=operator.invert, over=INTEGERS)
NOT = declare("not", "bool -> bool", host=operator.not_, wgsl="!")


def _whole_power(base: Any, exponent: Any) -> Any:
    if exponent < 0:
        raise ValueError("an integer cannot be raised to a negative power")
    if isinstance(base, np.uint32):
        return pow(int(base), int(exponent), 2**32)
    if abs(base) > 1 and exponent > 4096:
        raise OverflowError("the power is too large")
    return int(base) ** int(exponent)


def _float_power(base: Any, exponent: Any) -> Any:
    return np.power(float(base), float(exponent))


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


TO_U8 = declare(
    "u8",
    "i32 -> i32",
    host=lambda value: np.uint8(value),
)


# Host code computes with Python's own numbers, so there these conversions do something.
TO_F32 = declare("f32", "f32 -> f32", host=np.float32)
TO_I32 = declare("i32", "i32 -> i32", host=np.int32)

PRECISE = {
    each: declare(each.name, "T T -> T", host=each.host) for each in (ADD, SUBTRACT, MULTIPLY)
}
"""What stands in for each of these in a `@precise` function."""

MIXED = {
    each: declare(each.name, "T f32 -> bool", host=each.host, over=INTEGERS, ranks=(0,))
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
