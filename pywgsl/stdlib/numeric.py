"""The parts of `math` and NumPy that WGSL lacks or gets wrong, written in the language."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..language.datatypes import I32
from ..language.intrinsics import MAX, MIN, bitcast, clamp, select
from ..language.primitive import INTEGERS, builtin, implements, precise
from ..language.types import f32, u32
from ..language.vectors import vec2f
from .arithmetic import (
    divide_exactly,
    positive_power,
    precise_multiply,
    precise_subtract,
    with_sign_of,
)

SIGN, MAGNITUDE, INFINITY = 0x80000000, 0x7FFFFFFF, 0x7F800000


# Drivers assume that no float is NaN and simplify accordingly, so these work on the bits.


@implements("T -> bool", np.isnan, math.isnan, ranks=(0,))
def is_nan(x: float) -> bool:
    return bitcast(x, u32) & MAGNITUDE > INFINITY


@implements("T -> bool", np.isinf, math.isinf, ranks=(0,))
def is_inf(x: float) -> bool:
    return bitcast(x, u32) & MAGNITUDE == INFINITY


@implements("T -> bool", np.isfinite, math.isfinite, ranks=(0,))
def is_finite(x: float) -> bool:
    return bitcast(x, u32) & MAGNITUDE < INFINITY


@implements("T -> bool", np.signbit, ranks=(0,))
def sign_bit(x: float) -> bool:
    return bitcast(x, u32) >= SIGN


@implements("T T -> T", np.copysign, math.copysign)
def copy_sign(x: float, y: float) -> float:
    return bitcast(bitcast(x, u32) & MAGNITUDE | bitcast(y, u32) & SIGN, f32)


def float_order(x: float) -> int:
    # Integers that sort as the floats do.
    bits = bitcast(x, int)
    return bits ^ (bits >> 31 & MAGNITUDE)


@implements("T T -> T", np.minimum, on_integers=MIN)
def nan_minimum(a: float, b: float) -> float:
    # The choice is made on the bits, because min() would drop a NaN.
    take_a = is_nan(a) or (not is_nan(b) and float_order(a) < float_order(b))
    return bitcast(select(bitcast(b, u32), bitcast(a, u32), take_a), f32)


@implements("T T -> T", np.maximum, on_integers=MAX)
def nan_maximum(a: float, b: float) -> float:
    # The choice is made on the bits, because max() would drop a NaN.
    take_a = is_nan(a) or (not is_nan(b) and float_order(a) > float_order(b))
    return bitcast(select(bitcast(b, u32), bitcast(a, u32), take_a), f32)


@implements("T T T -> T", host=np.clip)
def clip(x: float, low: float, high: float) -> float:
    # The choice is made on the bits, because clamp() would drop a NaN.
    return bitcast(select(bitcast(clamp(x, low, high), u32), bitcast(x, u32), is_nan(x)), f32)


@implements("T T -> T", np.fmin, on_integers=MIN)
def number_minimum(a: float, b: float) -> float:
    return b if is_nan(a) else a if is_nan(b) else min(a, b)


@implements("T T -> T", np.fmax, on_integers=MAX)
def number_maximum(a: float, b: float) -> float:
    return b if is_nan(a) else a if is_nan(b) else max(a, b)


def _next_f32(x: float, toward: float) -> Any:
    return np.nextafter(np.float32(x), np.float32(toward))


@implements("T T -> T", math.nextafter, np.nextafter, host=_next_f32)
def next_after(x: float, toward: float) -> float:
    if is_nan(x) or is_nan(toward):
        return math.nan
    bits = bitcast(x, u32)
    if bits == bitcast(toward, u32) or (bits | bitcast(toward, u32)) & MAGNITUDE == 0:
        return toward
    if bits & MAGNITUDE == 0:
        return bitcast(bitcast(toward, u32) & SIGN | 1, f32)
    outward = (float_order(toward) > float_order(x)) != sign_bit(x)
    return bitcast(bits + 1 if outward else bits - 1, f32)


def ulp(x: float) -> float:
    exponent = max(bitcast(x, u32) >> 23 & 0xFF, 1)
    bits = exponent - 23 << 23 if exponent > 23 else u32(1) << exponent - 1
    return bitcast(bits, f32) if is_finite(x) else abs(x)


def half_bits(x: float) -> u32:
    # Rounds to the nearest f16 by hand: pack2x16float is undefined for NaN and past 65504.
    bits = bitcast(x, u32)
    sign, size = bits >> 16 & 0x8000, bits & MAGNITUDE
    normal = min((size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13, 0x7C00)
    # Beside 0.5, the last bit of an f32 is worth as much as that of a denormal f16.
    denormal = bitcast(abs(x) + 0.5, u32) - 0x3F000000
    nan = 0x7C00 | max(size >> 13 & 0x3FF, 1)
    return sign | select(select(normal, denormal, size < 0x38800000), nan, size > INFINITY)


def pack_halves(v: vec2f) -> u32:
    return half_bits(v.x) | half_bits(v.y) << 16


@builtin("vec2f -> u32", body=pack_halves)
def pack2x16float(v: vec2f) -> Any:
    """Two values rounded to f16, as the halves of a u32. Too large a value becomes inf."""
    with np.errstate(over="ignore"):
        return np.asarray(v).astype(np.float16).view(np.uint32)[0]


@implements("T -> T", np.log1p, math.log1p)
def log1p(x: float) -> float:
    if abs(x) > 0.4:
        return math.log(1.0 + x)
    # 1 + x would lose the digits of a small x; this is the series of 2 atanh(s), and 2s = x - sx.
    s = x / (2.0 + x)
    q = s * s
    return x - s * (x - q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11))))))


@implements("T -> T", np.expm1, math.expm1)
def expm1(x: float) -> float:
    if abs(x) > 0.4:
        return math.exp(x) - 1.0
    # Taylor's series keeps the digits of a small x.
    tail = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
    return x * (1.0 + x * (0.5 + x * (1 / 6 + x * tail)))


@implements("T -> T", np.log10, math.log10)
def log10(x: float) -> float:
    return math.log2(x) * math.log10(2.0)


@implements("T T -> T", np.logaddexp)
def log_add_exp(a: float, b: float) -> float:
    return a + math.log(2.0) if a == b else max(a, b) + log1p(math.exp(-abs(a - b)))


def half_exp(x: float) -> float:
    # exp(x) would overflow before its half does.
    root = math.exp(0.5 * x)
    return precise_multiply(0.5 * root, root)


@implements("T -> T", np.sinh, math.sinh)
def hyperbolic_sine(x: float) -> float:
    if abs(x) > 80.0:
        return copy_sign(half_exp(abs(x)), x)
    return 0.5 * (expm1(x) - expm1(-x))


@implements("T -> T", np.cosh, math.cosh)
def hyperbolic_cosine(x: float) -> float:
    if abs(x) > 80.0:
        return half_exp(abs(x))
    return 0.5 * (math.exp(x) + math.exp(-x))


@implements("T -> T", np.tanh, math.tanh)
def hyperbolic_tangent(x: float) -> float:
    # Some drivers' tanh overflows to NaN; past 10 the result is 1 anyway.
    grown = expm1(2.0 * clamp(x, -10.0, 10.0))
    return x if is_nan(x) else grown / (grown + 2.0)


@implements("T -> T", np.arcsinh, math.asinh)
def area_sine(x: float) -> float:
    size = abs(x)
    if size > 1e9:
        return copy_sign(math.log(size) + math.log(2.0), x)
    return copy_sign(log1p(size + size * size / (1.0 + math.sqrt(1.0 + size * size))), x)


@implements("T -> T", np.arccosh, math.acosh)
def area_cosine(x: float) -> float:
    if x < 1.0:
        return math.nan
    if x > 1e9:
        return math.log(x) + math.log(2.0)
    return log1p(x - 1.0 + math.sqrt((x - 1.0) * (x + 1.0)))


@implements("T -> T", np.arctanh, math.atanh)
def area_tangent(x: float) -> float:
    return 0.5 * (log1p(x) - log1p(-x))


@builtin("T T -> T", wgsl="atan2")
def plain_atan2(y: float, x: float) -> Any:
    """WGSL's `atan2`, which is undefined on the axes."""
    return np.arctan2(y, x)


@implements("T T -> T", np.arctan2, math.atan2)
def angle(y: float, x: float) -> float:
    if y == 0.0:
        return copy_sign(math.pi if sign_bit(x) else 0.0, y)
    return copy_sign(math.pi / 2, y) if x == 0.0 else plain_atan2(y, x)


@implements("T -> T", np.cbrt, math.cbrt)
def cube_root(x: float) -> float:
    if x == 0.0 or not is_finite(x):
        return x
    root = copy_sign(positive_power(abs(x), 1 / 3), x)
    return root - (root - x / (root * root)) / 3.0


@implements("T T -> T", np.hypot)
def hypot(a: float, b: float) -> float:
    if a == 0.0 or b == 0.0:
        return abs(a + b)
    large = max(abs(a), abs(b))
    if 1e-15 < large < 1e15:
        return math.sqrt(a * a + b * b)
    if is_inf(a) or is_inf(b):
        return math.inf
    # The squares would overflow or underflow.
    exponent = 80 if large > 1.0 else -80
    a, b = scale_by_two(a, -exponent), scale_by_two(b, -exponent)
    return scale_by_two(math.sqrt(a * a + b * b), exponent)


@implements("T T -> T", math.fmod, host=np.fmod)
def fmod(a: float, b: float) -> float:
    return with_sign_of(divide_exactly(a, b)[1], bitcast(a, u32))


def _remainder(a: float, b: float) -> float:
    return math.nan if b == 0 or math.isinf(a) else math.remainder(a, b)


@implements("T T -> T", math.remainder, host=_remainder)
def nearest_remainder(a: float, b: float) -> float:
    # Dividing by 2b leaves the last bit of the quotient, which breaks a tie, in the rest.
    size = abs(b)
    rest = divide_exactly(a, 2.0 * size)[1]
    if 2.0 * rest > size:
        rest = precise_subtract(rest, size)
        if 2.0 * rest >= size:
            rest -= size
    return bitcast(bitcast(rest, u32) ^ bitcast(a, u32) & SIGN, f32)


@implements("f32 i32 -> f32", np.ldexp, math.ldexp)
def scale_by_two(x: float, exponent: int) -> float:
    # On the bits: WGSL's ldexp has a narrower range, and drivers regroup a product of factors.
    bits = bitcast(x, u32)
    if bits & INFINITY == 0 or not is_finite(x):
        return x
    biased = clamp(int(bits >> 23 & 0xFF) + clamp(exponent, -300, 300), 0, 255)
    kept = 0x807FFFFF if 0 < biased < 255 else u32(SIGN)
    return bitcast(bits & kept | u32(biased) << 23, f32)


@implements("T -> T", host=lambda x: math.frexp(x)[0], ranks=(0,))
def mantissa(x: float) -> float:
    bits = bitcast(x, u32)
    kept = bits & INFINITY == 0 or not is_finite(x)
    return bitcast(bits if kept else bits & 0x807FFFFF | 0x3F000000, f32)


@implements("T -> i32", host=lambda x: math.frexp(x)[1], ranks=(0,))
def binary_exponent(x: float) -> int:
    biased = bitcast(x, int) >> 23 & 0xFF
    return biased - 126 if 0 < biased < 255 else 0


def frexp(x: float) -> tuple[float, int]:
    return mantissa(x), binary_exponent(x)


def modf(x: float) -> tuple[float, float]:
    return copy_sign(0.0 if is_inf(x) else x - np.trunc(x), x), np.trunc(x)


def isclose(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    if not (is_finite(a) and is_finite(b)):
        return is_inf(a) and is_inf(b) and sign_bit(a) == sign_bit(b)
    return abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)


@implements("T T -> T", np.gcd, host=math.gcd, over=INTEGERS, ranks=(0,))
def gcd(a: Any, b: Any) -> Any:
    # The size of the least i32 only fits in a u32.
    common, rest = bitcast(abs(a), u32), bitcast(abs(b), u32)
    while rest != 0:
        common, rest = rest, common % rest
    return bitcast(common, type(a))


@implements("T T -> T", np.lcm, host=math.lcm, over=INTEGERS, ranks=(0,))
def lcm(a: Any, b: Any) -> Any:
    return a if a == 0 else abs(a // gcd(a, b) * b)


@implements("T -> T", math.isqrt, over=INTEGERS, ranks=(0,))
def isqrt(n: Any) -> Any:
    # The f32 root is off by at most one.
    root = min(u32(math.sqrt(n)), 65535)
    if root * root > u32(n):
        root -= 1
    elif root < 65535 and (root + 1) * (root + 1) <= u32(n):
        root += 1
    return type(n)(root)


@builtin("T -> T", wgsl="i32", over=(I32,), ranks=(0,))
def item_count(n: int) -> int:
    """`n`, for which it is a fault to be negative."""
    if n < 0:
        raise ValueError(f"{n} is a negative number of items")
    return n


def perm(n: int, k: int | None = None) -> int:
    count = item_count(n if k is None else k)
    if count > item_count(n):
        return 0
    result = 1
    for factor in range(n, n - count, -1):
        result *= factor
        if result <= 0:
            # It has overflowed, as it does within 34 factors.
            break
    return result


def comb(n: int, k: int) -> int:
    if item_count(k) > item_count(n):
        return 0
    result = 1
    for i in range(min(k, n - k)):
        # Dividing first keeps every step within the size of the result.
        common = gcd(result, i + 1)
        last, result = result, result // common * ((n - i) // ((i + 1) // common))
        if result <= last:
            # It has overflowed.
            break
    return result


@precise
def exact_sum(items: tuple[float, ...]) -> float:
    # Shewchuk's expansion: parts that do not overlap, smallest first, and add up to the exact sum.
    parts: tuple[float, ...] = ()
    for item in items:
        grown: tuple[float, ...] = ()
        for part in parts:
            item, error = two_sum(item, part)
            grown += (error,)
        parts = (*grown, item)
    total, error, below = 0.0, 0.0, 0.0
    for part in reversed(parts):
        if error == 0.0:
            total, error = two_sum(total, part)
        elif below == 0.0:
            below = part
    # What looked like a tie was none, if more lies on that side.
    nudged = total + 2.0 * error
    if below != 0.0 and (below < 0.0) == (error < 0.0) and nudged - total == 2.0 * error:
        total = nudged
    return total if is_finite(total) else sum(items, 0.0)


@precise
def two_sum(a: float, b: float) -> tuple[float, float]:
    # The rounded sum, and what rounding lost.
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


SUBSTITUTES: dict[Any, Any] = {
    math.frexp: frexp,
    np.frexp: frexp,
    math.modf: modf,
    np.modf: modf,
    math.isclose: isclose,
    math.factorial: perm,
    math.perm: perm,
    math.comb: comb,
}
"""Functions with keywords or several results, which compile as helpers."""


def cdiv(a: Any, b: Any) -> Any:
    """`a / b`, rounded up."""
    return a // b + (a % b != 0)


def pcg_hash(state: u32) -> u32:
    # One step of O'Neill's PCG generator (RXS-M-XS, 32 bits).
    state = state * 747796405 + 2891336453
    word = (state >> (state >> 28) + 4 ^ state) * 277803737
    return word >> 22 ^ word


def uniform_random(seed: u32, counter: u32) -> float:
    return f32(pcg_hash(pcg_hash(counter) ^ pcg_hash(~seed)) >> 8) * 2.0**-24


@builtin("word word -> f32", body=uniform_random)
def random(seed: int, counter: int) -> float:
    """A float from 0 up to 1 that depends only on the two integers, the same on every device."""
    with np.errstate(over="ignore"):
        return float(uniform_random(u32(int(seed) % 2**32), u32(int(counter) % 2**32)))
