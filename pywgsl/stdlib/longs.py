"""64-bit integers, as pairs of 32-bit words. `a` and `b` are both i64 or both u64."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import I64
from ..language.intrinsics import (
    bitcast,
    count_leading_zeros,
    count_one_bits,
    count_trailing_zeros,
    select,
)
from ..language.primitive import LONGS, PRIMITIVES, F, Primitive, extends
from ..language.types import f32, i32, i64, u32, u64
from ..language.vectors import vec2u
from .arithmetic import integer_power, multiply_high


def joined(low: u32, high: u32, to: Any) -> Any:
    return bitcast(vec2u(low, high), to)


def widen(n: Any, to: Any) -> Any:
    return joined(bitcast(n, u32), 0 if isinstance(n, u32) else bitcast(n >> 31, u32), to)


@extends(ops.ADD, *LONGS)
def add64(a: Any, b: Any) -> Any:
    total = bitcast(a, vec2u) + bitcast(b, vec2u)
    return joined(total.x, total.y + u32(total.x < bitcast(a, vec2u).x), type(a))


@extends(ops.SUBTRACT, *LONGS)
def subtract64(a: Any, b: Any) -> Any:
    x, y = bitcast(a, vec2u), bitcast(b, vec2u)
    return joined(x.x - y.x, x.y - y.y - u32(x.x < y.x), type(a))


@extends(ops.NEGATE, I64)
def negate64(a: Any) -> Any:
    return subtract64(type(a)(0), a)


@extends(ops.MULTIPLY, *LONGS)
def multiply64(a: Any, b: Any) -> Any:
    x, y = bitcast(a, vec2u), bitcast(b, vec2u)
    return joined(x.x * y.x, multiply_high(x.x, y.x) + x.x * y.y + x.y * y.x, type(a))


def high_word(a: Any) -> Any:
    return bitcast(bitcast(a, vec2u).y, u32 if isinstance(a, u64) else i32)


@extends(ops.EQUAL, *LONGS)
def equal64(a: Any, b: Any) -> bool:
    return bitcast(a, vec2u) == bitcast(b, vec2u)


@extends(ops.LESS, *LONGS)
def less64(a: Any, b: Any) -> bool:
    x, y = bitcast(a, vec2u), bitcast(b, vec2u)
    return select(high_word(a) < high_word(b), x.x < y.x, x.y == y.y)


@extends(ops.NOT_EQUAL, *LONGS)
def unequal64(a: Any, b: Any) -> bool:
    return not equal64(a, b)


@extends(ops.GREATER, *LONGS)
def greater64(a: Any, b: Any) -> bool:
    return less64(b, a)


@extends(ops.LESS_EQUAL, *LONGS)
def at_most64(a: Any, b: Any) -> bool:
    return not less64(b, a)


@extends(ops.GREATER_EQUAL, *LONGS)
def at_least64(a: Any, b: Any) -> bool:
    return not less64(a, b)


@extends(intrinsics.MIN, *LONGS)
def min64(a: Any, b: Any) -> Any:
    return b if b < a else a


@extends(intrinsics.MAX, *LONGS)
def max64(a: Any, b: Any) -> Any:
    return b if a < b else a


@extends(intrinsics.CLAMP, *LONGS)
def clamp64(a: Any, low: Any, high: Any) -> Any:
    return min(max(a, low), high)


@extends(intrinsics.ABS, *LONGS)
def abs64(a: Any) -> Any:
    return negate64(a) if high_word(a) < 0 else a


@extends(intrinsics.WHOLE_SIGN, *LONGS)
def sign64(a: Any) -> Any:
    return widen(-1 if high_word(a) < 0 else int(a != 0), type(a))


@extends(ops.SHIFT_LEFT, *LONGS)
def shift_left64(a: Any, count: u32) -> Any:
    x, by = bitcast(a, vec2u), count & 31
    if count >= 32:
        return joined(0, x.x << by, type(a))
    return joined(x.x << by, x.y << by | x.x >> 1 >> 31 - by, type(a))


@extends(ops.SHIFT_RIGHT, *LONGS)
def shift_right64(a: Any, count: u32) -> Any:
    x, by = bitcast(a, vec2u), count & 31
    high = high_word(a) >> by
    if count >= 32:
        return widen(high, type(a))
    return joined(x.x >> by | x.y << 1 << 31 - by, bitcast(high, u32), type(a))


def _counts(function: Callable[[Any], Any]) -> Callable[[F], F]:
    """Decorate the 64-bit version of a count of bits, which a plain int would not get."""

    def decorate(body: F) -> F:
        host = lambda n: function(np.uint64(int(n) % 2**64))  # noqa: E731
        made = Primitive(function.__name__, "T -> T", host, body=body, over=LONGS, ranks=(0,))
        PRIMITIVES[function].instead |= dict.fromkeys(LONGS, made)
        return body

    return decorate


@_counts(count_one_bits)
def count_one_bits64(a: Any) -> Any:
    counts = count_one_bits(bitcast(a, vec2u))
    return widen(counts.x + counts.y, type(a))


def leading_zeros(a: Any) -> u32:
    counts = count_leading_zeros(bitcast(a, vec2u))
    return counts.y + counts.x if counts.y == 32 else counts.y


@_counts(count_leading_zeros)
def count_leading_zeros64(a: Any) -> Any:
    return widen(leading_zeros(a), type(a))


@_counts(count_trailing_zeros)
def count_trailing_zeros64(a: Any) -> Any:
    counts = count_trailing_zeros(bitcast(a, vec2u))
    return widen(counts.x + counts.y if counts.x == 32 else counts.x, type(a))


def divide_sizes(a: u64, b: u64) -> tuple[u64, u64]:
    x, y = bitcast(a, vec2u), bitcast(b, vec2u)
    if x.y | y.y == 0:
        return u64(x.x // y.x), u64(x.x % y.x)
    # Long division, with one round for each bit that the quotient can have.
    whole = u64(0)
    for place in range(int(leading_zeros(b)) - int(leading_zeros(a)), -1, -1):
        whole <<= 1
        if a >> place >= b:
            a -= b << place
            whole |= 1
    return whole, a


def divmod64(a: Any, b: Any) -> tuple[Any, Any]:
    if isinstance(a, u64):
        return divide_sizes(a, b)
    quotient, rest = divide_sizes(bitcast(abs(a), u64), bitcast(abs(b), u64))
    if (a < 0) != (b < 0):
        # Python rounds down, and gives the rest the divisor's sign.
        quotient = ~quotient + (rest == 0)
        rest = rest if rest == 0 else bitcast(abs(b), u64) - rest
    return bitcast(quotient, i64), bitcast(-rest if b < 0 else rest, i64)


@extends(ops.FLOOR_DIV, *LONGS)
def floor_div64(a: Any, b: Any) -> Any:
    return divmod64(a, b)[0]


@extends(ops.FLOOR_MOD, *LONGS)
def floor_mod64(a: Any, b: Any) -> Any:
    return divmod64(a, b)[1]


extends(ops.INTEGER_POWER, *LONGS)(integer_power)


@extends(PRIMITIVES[np.gcd], *LONGS)
def gcd64(a: Any, b: Any) -> Any:
    common, rest = bitcast(abs(a), u64), bitcast(abs(b), u64)
    while rest != 0:
        common, rest = rest, common % rest
    return bitcast(common, type(a))


def long_to_float(a: Any) -> float:
    size = bitcast(abs(a), u64)
    # The 31 highest bits, and one that says whether any below them is set, round as all would.
    dropped = 32 - min(leading_zeros(size), 32)
    kept = size >> dropped
    bits = bitcast(kept, vec2u).x | u32(kept << dropped != size)
    value = float(bits) * bitcast(127 + dropped << 23, f32)
    return -value if high_word(a) < 0 else value


def float_to_long(x: float, to: Any) -> Any:
    high = np.floor(abs(x) * 2.0**-32)
    size = joined(u32(abs(x) - high * 2.0**32), u32(high), to)
    return negate64(size) if x < 0.0 else size


def excess64(n: Any, x: float) -> float:
    # A float with the sign of n - x.
    if not (-1.0 < x < 2.0**64 if isinstance(n, u64) else -(2.0**63) <= x < 2.0**63):
        return -x
    whole = type(n)(x)
    return np.trunc(x) - x if n == whole else -1.0 if n < whole else 1.0
