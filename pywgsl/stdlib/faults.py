"""The tests that `checked()` makes before an operation.

They rely on the device's integers wrapping around, and avoid branches: there are hundreds in a
kernel, and software drivers take minutes to compile that many.
"""

from __future__ import annotations

import math
from typing import Any

from ..language.datatypes import I32_MAX, I32_MIN
from ..language.intrinsics import select
from ..language.types import Array, u32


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


def is_least(value: int) -> bool:
    return value == I32_MIN


def bad_shift(count: u32) -> bool:
    return count > 31


def outside_u8(value: int) -> bool:
    return (value < 0) | (value > 255)


def above_i32(value: u32) -> bool:
    return value > I32_MAX


def outside_i32(value: float) -> bool:
    return math.isnan(value) | (value < -(2.0**31)) | (value >= 2.0**31)


def outside_u32(value: float) -> bool:
    return math.isnan(value) | (value <= -1.0) | (value >= 2.0**32)


def sum_overflows(a: int, b: int) -> bool:
    return (a ^ a + b) & (b ^ a + b) < 0


def difference_overflows(a: int, b: int) -> bool:
    return (a ^ b) & (a ^ a - b) < 0


def product_overflows(a: int, b: int) -> bool:
    # A product that wrapped is off by a multiple of 2**32, which no rounding can hide.
    return abs(float(a) * float(b) - float(a * b)) > 2.0**30


def quotient_overflows(a: int, b: int) -> bool:
    return (a == I32_MIN) & (b == -1)


def gcd_overflows(a: int, b: int) -> bool:
    return a | b == I32_MIN


def lcm_overflows(a: int, b: int) -> bool:
    if a == 0 or b == 0:
        return False
    return is_least(a) or is_least(b) or abs(a) // math.gcd(a, b) > I32_MAX // abs(b)


def shift_overflows(value: int, count: u32) -> bool:
    return value << count >> count != value


def power_overflows(base: int, exponent: int) -> bool:
    result = 1
    for _ in range(min(exponent, 32)):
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
