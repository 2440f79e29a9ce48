"""Python's operators as primitives, and versions of those that mean something else in WGSL."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .intrinsics import bitcast, select
from .primitive import EVERYTHING, INTEGERS, NUMBERS, builtin, declare
from .types import f32, i32, u32


def _infix(symbol: str, host: Callable[..., Any], over: tuple[str, ...], result: str = "T") -> Any:
    return declare(symbol, f"T T -> {result}", host=host, wgsl=symbol, over=over)


ADD = _infix("+", operator.add, NUMBERS)
SUBTRACT = _infix("-", operator.sub, NUMBERS)
MULTIPLY = _infix("*", operator.mul, NUMBERS)
DIVIDE = _infix("/", lambda a, b: np.divide(a, b) if b == 0 else a / b, ("f32",))
BIT_AND = _infix("&", operator.and_, ("bool", *INTEGERS))
BIT_OR = _infix("|", operator.or_, ("bool", *INTEGERS))
BIT_XOR = _infix("^", operator.xor, ("bool", *INTEGERS))
LESS = _infix("<", operator.lt, NUMBERS, "bool")
LESS_EQUAL = _infix("<=", operator.le, NUMBERS, "bool")
GREATER = _infix(">", operator.gt, NUMBERS, "bool")
GREATER_EQUAL = _infix(">=", operator.ge, NUMBERS, "bool")
EQUAL = _infix("==", operator.eq, EVERYTHING, "bool")
NOT_EQUAL = _infix("!=", operator.ne, EVERYTHING, "bool")
# These two evaluate their right operand only if the left one does not decide.
AND = _infix("&&", operator.and_, ("bool",))
OR = _infix("||", operator.or_, ("bool",))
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
NEGATE = declare("-", "T -> T", host=operator.neg, over=("i32", "f32"))
INVERT = declare("~", "T -> T", host=operator.invert, over=INTEGERS)
NOT = declare("not", "bool -> bool", host=operator.not_, wgsl="!")


def floor_div(a: int, b: int) -> int:
    # Signed division of negative numbers is wrong on some drivers, so this uses magnitudes.
    size_a, size_b = bitcast(abs(a), u32), bitcast(abs(b), u32)
    if (a < 0) != (b < 0):
        return bitcast(0 - (size_a + size_b - 1) // size_b, i32)
    return bitcast(size_a // size_b, i32)


def floor_mod(a: int, b: int) -> int:
    return a - floor_div(a, b) * b


def float_floor_div(a: float, b: float) -> float:
    return np.floor(a / b)


def float_mod(a: float, b: float) -> float:
    return a - b * np.floor(a / b)


def integer_power(base: Any, exponent: int) -> Any:
    result = type(base)(1)
    while exponent > 0:
        if exponent & 1:
            result *= base
        base *= base
        exponent >>= 1
    return result


@builtin("T T -> T", wgsl="pow")
def positive_power(base: float, exponent: float) -> Any:
    """WGSL's `pow`, which is undefined unless the base is positive."""
    return np.power(base, exponent)


def power(base: float, exponent: float) -> float:
    whole = exponent == np.floor(exponent)
    if whole and abs(exponent) <= 64.0:
        # Products are exact where the result fits; pow(10.0, 5.0) is not.
        return integer_power(1.0 / base if exponent < 0.0 else base, int(abs(exponent)))
    if base == 0.0:
        return 0.0 if exponent > 0.0 else math.inf
    if base < 0.0 and not whole:
        return math.nan
    size = positive_power(abs(base), exponent)
    return -size if base < 0.0 and exponent % 2.0 == 1.0 else size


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


FLOOR_DIV = declare("//", "T T -> T", host=operator.floordiv, body=floor_div, over=INTEGERS)
FLOOR_MOD = declare("%", "T T -> T", host=operator.mod, body=floor_mod, over=INTEGERS)
FLOAT_FLOOR_DIV = declare(
    "//", "T T -> T", host=np.floor_divide, body=float_floor_div, on_integers=FLOOR_DIV
)
FLOAT_MOD = declare("%", "T T -> T", host=np.mod, body=float_mod, on_integers=FLOOR_MOD)
INTEGER_POWER = declare("**", "T i32 -> T", host=_whole_power, body=integer_power, over=INTEGERS)
POWER = declare("**", "T T -> T", host=_float_power, body=power)


def low_byte(value: int) -> int:
    return value & 0xFF


TO_U8 = declare("u8", "i32 -> i32", host=lambda value: np.uint8(value), body=low_byte)


def wrap_index(index: int, length: int) -> int:
    return select(index, index + length, index < 0)


def in_range(value: int, stop: int, step: int) -> bool:
    return (step > 0 and value < stop) or (step < 0 and value > stop)


def advance(value: int, stop: int, step: int) -> int:
    # The last step ends at `stop`, because one past it could overflow and never end the loop.
    gap = bitcast(stop - value if step > 0 else value - stop, u32)
    return value + step if gap > bitcast(abs(step), u32) else stop


def from_bits(bits: u32) -> f32:
    # WGSL has no way to write inf or NaN in a constant expression.
    return bitcast(bits, f32)
