"""The tests that `checked()` makes before an operation. They rely on the device wrapping around."""

from __future__ import annotations

import math
from typing import Any

from .intrinsics import bitcast
from .types import I32_MAX, I32_MIN, u32


def out_of_range(index: int, length: int) -> bool:
    return index < -length or index >= length


def is_zero(value: Any) -> bool:
    return bool(value == 0)


def is_negative(value: int) -> bool:
    return value < 0


def is_least(value: int) -> bool:
    return value == I32_MIN


def bad_shift(count: u32) -> bool:
    return count > 31


def outside_u8(value: int) -> bool:
    return value < 0 or value > 255


def above_i32(value: u32) -> bool:
    return value > I32_MAX


def outside_i32(value: float) -> bool:
    return math.isnan(value) or value < -(2.0**31) or value >= 2.0**31


def outside_u32(value: float) -> bool:
    return math.isnan(value) or value <= -1.0 or value >= 2.0**32


def sum_overflows(a: int, b: int) -> bool:
    return a > I32_MAX - b if b > 0 else a < I32_MIN - b


def difference_overflows(a: int, b: int) -> bool:
    return a < I32_MIN + b if b > 0 else a > I32_MAX + b


def product_overflows(a: int, b: int) -> bool:
    if abs(float(a) * float(b)) < 2e9:
        return False
    limit = u32(I32_MAX) + u32((a < 0) != (b < 0))
    return bool(bitcast(abs(a), u32) > limit // bitcast(abs(b), u32))


def quotient_overflows(a: int, b: int) -> bool:
    return a == I32_MIN and b == -1


def shift_overflows(value: int, count: u32) -> bool:
    return value << count >> count != value


def power_overflows(base: int, exponent: int) -> bool:
    result = 1
    for _ in range(min(exponent, 32)):
        if product_overflows(result, base):
            return True
        result *= base
    return False
