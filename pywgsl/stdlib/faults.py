"""The tests that `checked()` makes before an operation.

They rely on the device's integers wrapping around, and avoid branches: there are hundreds in a
kernel, and software drivers take minutes to compile that many.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from ..language.datatypes import I32_MAX
from ..language.intrinsics import select
from ..language.types import Array, i64, u32, u64


def note(fault: Array[u32], failed: bool, site: u32, first: u32, second: u32) -> None:
    keep = failed & (fault[0] == 0)
    fault[0] = select(fault[0], site, keep)
    fault[1] = select(fault[1], first, keep)
    fault[2] = select(fault[2], second, keep)


def out_of_range(index: int, length: int) -> bool:
    return (index < -length) | (index >= length)


def is_zero(value: Any) -> bool:
    return bool(value == 0)


def is_negative(value: int) -> bool:
    return value < 0


def is_least(value: Any) -> bool:
    return bool(value == limits_of(value)[0])


def bad_shift(count: u32) -> bool:
    return count > 31


def bad_long_shift(count: u32) -> bool:
    return count > 63


@functools.cache
def outside(to: Any) -> Callable[[Any], bool]:
    """The test that a number does not fit in an integer type."""
    least, most = to.limits

    def does_not_fit(value: Any) -> bool:
        if isinstance(value, float):
            below = value <= least - 1.0 if least > -(2**24) else value < float(least)
            return math.isnan(value) | below | (value >= most + 1.0)
        own = limits_of(value)
        return (least > own[0] and value < least) | (most < own[1] and value > most)

    does_not_fit.__name__ = f"outside_{to}"
    return does_not_fit


def limits_of(value: Any) -> tuple[int, int]:
    bits = 64 if isinstance(value, i64 | u64) else 32
    least = 0 if isinstance(value, u32 | u64) else -(2 ** (bits - 1))
    return least, least + 2**bits - 1


def sum_overflows(a: Any, b: Any) -> bool:
    return (a ^ a + b) & (b ^ a + b) < 0


def difference_overflows(a: Any, b: Any) -> bool:
    return (a ^ b) & (a ^ a - b) < 0


def product_overflows(a: Any, b: Any) -> bool:
    # A product that wrapped is off by a multiple of its range, which no rounding can hide.
    return abs(float(a) * float(b) - float(a * b)) > limits_of(a)[1] / 2


def quotient_overflows(a: Any, b: Any) -> bool:
    return is_least(a) & (b == -1)


def gcd_overflows(a: Any, b: Any) -> bool:
    return is_least(a | b)


def lcm_overflows(a: int, b: int) -> bool:
    if a == 0 or b == 0:
        return False
    return is_least(a) or is_least(b) or abs(a) // math.gcd(a, b) > I32_MAX // abs(b)


def shift_overflows(value: Any, count: u32) -> bool:
    return value << count >> count != value


def power_overflows(base: Any, exponent: int) -> bool:
    result = type(base)(1)
    for _ in range(min(exponent, 64)):
        if product_overflows(result, base):
            return True
        result *= base
    return False


def loops_are_cut(unknown: int) -> bool:
    # Once a thread has used up the iterations that Mesa 22.3 allows, every loop ends after one.
    wanted, rounds = 2 + (unknown & 1), 0
    while rounds < wanted:
        rounds += 1
    return rounds < wanted
