"""Python's operators and ranges, where WGSL has none or means something else."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..language import operators as ops
from ..language.intrinsics import WHOLE_SIGN, bitcast, extract_bits, select
from ..language.primitive import builtin
from ..language.types import f32, i32, u32


def floor_div(a: int, b: int) -> int:
    # Signed division of negative numbers is wrong on some drivers, so this uses magnitudes.
    size_a, size_b = bitcast(abs(a), u32), bitcast(abs(b), u32)
    if (a < 0) != (b < 0):
        return bitcast(0 - (size_a + size_b - 1) // size_b, i32)
    return bitcast(size_a // size_b, i32)


def floor_mod(a: int, b: int) -> int:
    return a - floor_div(a, b) * b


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


def root(base: float, exponent: float) -> float:
    # The base is not negative, and the exponent is positive and not whole.
    return abs(base) if base == 0.0 or base == 1.0 else positive_power(base, exponent)


def checked_root(base: float, exponent: float) -> float:
    return math.nan if base < 0.0 else root(base, exponent)


def power(base: float, exponent: float) -> float:
    whole = exponent == np.floor(exponent)
    if whole and abs(exponent) <= 64.0:
        # Products are exact where the result fits; pow(10.0, 5.0) is not.
        return integer_power(1.0 / base if exponent < 0.0 else base, int(abs(exponent)))
    if base < 0.0 and not whole:
        return math.nan
    size = abs(base)
    if size == 0.0:
        size = 0.0 if exponent > 0.0 else math.inf
    elif size != 1.0:
        size = positive_power(size, exponent)
    return -size if bitcast(base, int) < 0 and exponent % 2.0 == 1.0 else size


def whole_sign(n: Any) -> Any:
    return type(n)(n != 0) if isinstance(n, u32) else int(n > 0) - int(n < 0)


def _narrowing(to: Any) -> Callable[[int], int]:
    bits, signed = to.bits, to.kind == "i"

    def narrow(value: int) -> int:
        return extract_bits(value, 0, bits) if signed else value & (1 << bits) - 1

    narrow.__name__ = f"to_{to}"
    return narrow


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


def divide_exactly(a: float, b: float) -> tuple[float, float]:
    # |a| // |b| and |a| % |b|, by long division: the device's own may be 2.5 ulp off.
    top, bottom = bitcast(a, u32) & 0x7FFFFFFF, bitcast(b, u32) & 0x7FFFFFFF
    if top >= 0x7F800000 or bottom > 0x7F800000 or bottom == 0:
        return abs(a / b) if bottom == 0 else math.nan, math.nan
    if top < bottom:
        return 0.0, bitcast(top, f32)
    high, low = max(top >> 23, 1), max(bottom >> 23, 1)
    rest, divisor = top - (high - 1 << 23), bottom - (low - 1 << 23)
    whole, rest, places = float(rest // divisor), rest % divisor, high - low
    while places > 0:
        count = min(places, 8)
        rest <<= count
        whole = whole * float(u32(1) << count) + float(rest // divisor)
        rest %= divisor
        places -= count
    # The rest counts units in b's last place. Multiplying by their size could underflow.
    bits = bitcast(float(rest), u32)
    if (bits >> 23) + low > 150 and rest != 0:
        return whole, bitcast(bits + (low - 150 << 23), f32)
    return whole, bitcast(rest << min(low - 1, 31), f32)


def with_sign_of(size: float, bits: u32) -> float:
    return bitcast(bitcast(size, u32) | bits & 0x80000000, f32)


def float_floor_div(a: float, b: float) -> float:
    whole, rest = divide_exactly(a, b)
    signs = bitcast(a, u32) ^ bitcast(b, u32)
    rounds_down = signs >= 0x80000000 and bitcast(rest, u32) != 0
    return with_sign_of(whole + 1.0 if rounds_down else whole, signs)


def float_mod(a: float, b: float) -> float:
    _, rest = divide_exactly(a, b)
    wraps = bitcast(a, u32) ^ bitcast(b, u32) >= 0x80000000 and bitcast(rest, u32) != 0
    return with_sign_of(abs(b) - rest if wraps else rest, bitcast(b, u32))


def mod_power_of_two(a: float, b: float) -> float:
    # Dividing by a power of two is exact.
    rest = a - b * np.trunc(a * (1.0 / b))
    return rest + b if rest < 0.0 else abs(rest)


def excess(n: Any, x: float) -> float:
    # A float with the sign of n - x. Where float(n) rounds to x, what it lost decides.
    near = float(n)
    return float(n & 0xFF) + rounded(float(n >> 8) * 256.0 - x) if near == x else near - x


def range_length(start: int, stop: int, step: int) -> int:
    # The distance may not fit in an i32.
    gap = bitcast(stop - start if step > 0 else start - stop, u32)
    count = min((gap - 1) // bitcast(abs(step), u32), 0x7FFFFFFE) + 1
    return int(count) if in_range(start, stop, step) else 0


def range_item(start: int, step: int, position: int) -> int:
    return bitcast(bitcast(start, u32) + bitcast(position, u32) * bitcast(step, u32), i32)


def multiply_high(a: u32, b: u32) -> u32:
    # The upper half of the 64-bit product, from products of 16-bit halves.
    middle = (a >> 16) * (b & 0xFFFF) + ((a & 0xFFFF) * (b & 0xFFFF) >> 16)
    other = (a & 0xFFFF) * (b >> 16) + (middle & 0xFFFF)
    return (a >> 16) * (b >> 16) + (middle >> 16) + (other >> 16)


def unknown_zero() -> u32:
    """Zero, though a driver cannot tell."""
    return u32(0)


def rounded(x: float) -> float:
    # The driver cannot see through this, so it neither regroups nor fuses what is on either side.
    return bitcast(bitcast(x, u32) | unknown_zero(), f32)


def precise_add(a: float, b: float) -> float:
    return rounded(rounded(a) + rounded(b))


def precise_subtract(a: float, b: float) -> float:
    return rounded(rounded(a) - rounded(b))


def precise_multiply(a: float, b: float) -> float:
    return rounded(rounded(a) * rounded(b))


_body: Any
for _primitive, _body in (
    (ops.FLOOR_DIV, floor_div),
    (ops.FLOOR_MOD, floor_mod),
    (ops.FLOAT_FLOOR_DIV, float_floor_div),
    (ops.FLOAT_MOD, float_mod),
    (ops.INTEGER_POWER, integer_power),
    (ops.POWER, power),
    (WHOLE_SIGN, whole_sign),
    *((each, _narrowing(to)) for to, each in ops.NARROWINGS.items()),
    (ops.RANGE_LENGTH, range_length),
    (ops.RANGE_ITEM, range_item),
    (ops.PRECISE[ops.ADD], precise_add),
    (ops.PRECISE[ops.SUBTRACT], precise_subtract),
    (ops.PRECISE[ops.MULTIPLY], precise_multiply),
):
    _primitive.body, _primitive.wgsl = _body, ""
