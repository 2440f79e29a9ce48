"""Functions of single elements, where NumPy's meaning is not that of Python's operators."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..language import elements
from ..language.intrinsics import bitcast
from ..language.library import at_compile_time
from ..language.types import i64, u32, u64
from ..language.vectors import vec2u
from ..stdlib.mapping import convert
from ._dtypes import dtype_for, kind_of


@at_compile_time
def _conversion(x: Any, dtype: Any) -> str:
    """The name that `convert` takes, "float" or "bits" for a shorter way, or "" for none."""
    target = elements.element_of(dtype_for(dtype))
    source = elements.type_named_by(getattr(x, "dtype", type(x)))
    assert source and target
    if target.loaded is source and (source is target or kind_of(dtype) == "f"):
        return ""
    if kind_of(dtype) == "f" and source.scalar.kind != "c":
        return "float"
    is_alike = {source.scalar.kind, target.scalar.kind} == {"i", "u"} and not target.packed
    return "bits" if is_alike and source.nbytes == target.nbytes else str(target)


# As NumPy's `astype`, but floats are only narrowed when they are stored. A lambda is inlined.
cast = lambda x, dtype: (
    x
    if _conversion(x, dtype) == ""
    else float(x)
    if _conversion(x, dtype) == "float"
    else bitcast(x, dtype)
    if _conversion(x, dtype) == "bits"
    else convert(x, _conversion(x, dtype))
)


def is_nan(x: Any) -> Any:
    return np.isnan(x) if isinstance(x, float | complex) else False


def equal(a: Any, b: Any) -> Any:
    # Drivers assume that no float is NaN.
    return (a == b) & (not is_nan(a))


def atan2(y: float, x: float) -> float:
    return y if np.isnan(y) else x if np.isnan(x) else np.arctan2(y, x)


def unsigned(x: Any) -> Any:
    return bitcast(x, u64 if isinstance(x, i64 | u64) else u32)


def negated(x: Any) -> Any:
    return -x if isinstance(x, float | complex) else bitcast(0 - unsigned(x), type(x))


def absolute(x: Any) -> Any:
    if isinstance(x, float | complex):
        return abs(x)
    return x if isinstance(x, bool | u32 | u64) else negated(x) if x < 0 else x


def sign(x: Any) -> Any:
    if isinstance(x, float | complex):
        return x if np.isnan(x) else np.sign(x)
    return type(x)(x > 0) - type(x)(x < 0)


def whole(x: Any, rounding: Any) -> Any:
    if isinstance(x, complex):
        return complex(rounding(x.real), rounding(x.imag))
    return rounding(x) if isinstance(x, float) else x


def floor_divide(a: Any, b: Any) -> Any:
    if isinstance(a, float):
        return a // b
    if not isinstance(a, u32 | u64) and b == -1:
        return negated(a)
    return a // b if b != 0 else b


def remainder(a: Any, b: Any) -> Any:
    if isinstance(a, float):
        return a % b
    return type(a)(0) if b == 0 or (not isinstance(a, u32 | u64) and b == -1) else a % b


def whole_power(base: Any, exponent: Any) -> Any:
    factor, left, result = unsigned(base), unsigned(exponent), type(unsigned(base))(1)
    if exponent < 0 and absolute(base) != 1:
        return type(base)(0)
    while left != 0:
        result *= factor if left & 1 != 0 else 1
        factor, left = factor * factor, left >> 1
    return bitcast(result, type(base))


def shift_left(a: Any, count: Any) -> Any:
    return a << count if count < (64 if isinstance(a, u64) else 32) else type(a)(0)


def shift_right(a: Any, count: Any) -> Any:
    last = 63 if isinstance(a, i64 | u64) else 31
    return a >> count if 0 <= count <= last else a >> last >> 1


def float_key(x: float) -> u32:
    bits = bitcast(x, u32)
    size = bits & 0x7FFFFFFF
    key = 0x80000000 - size if bits >= 0x80000000 else 0x80000000 + size
    return u32(0xFFFFFFFF) if math.isnan(x) else key


def keys_of(x: Any) -> tuple[Any, ...]:
    """Words that sort as the values do, the most significant first. NaN is last, and -0.0 is 0."""
    if isinstance(x, complex):
        real, imag = float_key(x.real), float_key(x.imag)
        return u32(0xFFFFFFFF) if np.isnan(x) else real, imag
    if isinstance(x, i64 | u64):
        words = bitcast(x, vec2u)
        return words.y ^ 0x80000000 if isinstance(x, i64) else words.y, words.x
    if isinstance(x, float):
        return (float_key(x),)
    return (u32(x) if isinstance(x, bool | u32) else bitcast(x, u32) ^ 0x80000000,)


def precedes(a: Any, b: Any) -> bool:
    """Of two tuples or vectors of keys."""
    result = a[-1] < b[-1]
    for x, y in reversed(tuple(zip(a, b, strict=True))[:-1]):
        result = (x < y) | ((x == y) & result)
    return result
