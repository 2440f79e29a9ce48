"""The device's numbers on the host.

A scalar is Python's own `bool`, `int` or `float`, always within the range of its type. A vector is
a tuple of those, and a matrix a tuple of rows.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from ctypes import c_float
from typing import Any

import numpy as np

from ..compiler.messages import Single
from ..language import faults, intrinsics
from ..language import operators as ops
from ..language.primitive import PRIMITIVES, Primitive, host_value
from ..language.types import I32_MAX, I32_MIN, U32_MAX, Type

_WORD, _FLOAT = struct.Struct("I"), struct.Struct("f")


class NaN(float):
    """A NaN that remembers its bits, which a round trip through a double may change."""

    bits: int


def from_bits(bits: int) -> float:
    value: float = _FLOAT.unpack(_WORD.pack(bits))[0]
    if value != value:
        value = NaN(value)
        value.bits = bits
    return value


def to_bits(value: float) -> int:
    return value.bits if isinstance(value, NaN) else _WORD.unpack(_FLOAT.pack(value))[0]


def signed(value: int) -> int:
    return (value - I32_MIN & U32_MAX) + I32_MIN


def held(value: Any, type: Type) -> Any:
    """A `host_value`, or any number or array that converts to one, as the simulator holds it."""
    if type.shape:
        part = Type(type.scalar, type.shape[1:])
        return tuple(held(each, part) for each in np.asarray(value).tolist())
    if type.scalar == "f32":
        return value if isinstance(value, NaN) else c_float(value).value
    if type.scalar == "bool":
        return bool(value)
    return signed(int(value)) if type.scalar == "i32" else int(value) & U32_MAX


def zero(type: Type) -> Any:
    return held(np.zeros(type.shape), type)


def shown(value: Any, type: Type) -> Any:
    """A held value as messages and the debugger show it."""
    return (
        host_value(value, type) if type.shape else Single(value) if type.scalar == "f32" else value
    )


def on_host(function: Callable[..., Any], types: Sequence[Type], result: Type) -> Any:
    """A function of `host_value`s as one of held values."""

    def call(*args: Any) -> Any:
        if (value := function(*map(host_value, args, types))) is None:
            raise TypeError(
                f"the simulator runs the Python of `{function.__name__}`, which gave None"
            )
        return held(value, result)

    return call


def divide(a: float, b: float) -> float:
    return c_float(a / b if b else np.divide(a, b)).value


def floor_divide(a: float, b: float) -> float:
    return float(np.floor(divide(a, b)))


def modulo(a: float, b: float) -> float:
    return c_float(a - c_float(b * floor_divide(a, b)).value).value


def _extreme(sign: int) -> Callable[[float, float], float]:
    def order(x: float) -> tuple[float, float]:
        return sign * x, sign * math.copysign(1.0, x)

    return lambda a, b: a if a != a or (b == b and order(a) > order(b)) else b


def _ignoring_nan(choose: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: b if a != a else choose(a, b)


EXACT: dict[Primitive, Callable[..., Any]] = {
    ops.DIVIDE: divide,
    ops.FLOAT_FLOOR_DIV: floor_divide,
    ops.FLOAT_MOD: modulo,
    intrinsics.MIN: _ignoring_nan(min),
    intrinsics.MAX: _ignoring_nan(max),
    PRIMITIVES[np.minimum]: _extreme(-1),
    PRIMITIVES[np.maximum]: _extreme(1),
    PRIMITIVES[np.isnan]: math.isnan,
    PRIMITIVES[np.isfinite]: math.isfinite,
    PRIMITIVES[intrinsics.clamp]: lambda x, low, high: min(max(x, low), high),
}
"""Functions of held scalars whose results need no rounding. The others run their host meaning."""

_COMPARISONS = (ops.LESS, ops.LESS_EQUAL, ops.GREATER, ops.GREATER_EQUAL, ops.EQUAL, ops.NOT_EQUAL)
_BITWISE = (ops.BIT_AND, ops.BIT_OR, ops.BIT_XOR)

INLINE: dict[Primitive, str] = {
    **{each: f"{{}} {each.name} {{}}" for each in (*_COMPARISONS, *_BITWISE)},
    **dict.fromkeys((ops.FLOOR_DIV, ops.QUOTIENT), "{} // {}"),
    **dict.fromkeys((ops.FLOOR_MOD, ops.REMAINDER), "{} % {}"),
    ops.SHIFT_RIGHT: "{} >> {}",
    ops.AND: "{} and {}",
    ops.OR: "{} or {}",
    ops.NOT: "not {}",
    ops.NEGATE: "-{}",
    PRIMITIVES[intrinsics.select]: "{1} if {2} else {0}",
}
"""Python for the operations on scalars that give an exact result, once faults are ruled out."""

WIDENING: dict[Primitive, str] = {
    **{each: f"{{}} {each.name} {{}}" for each in (ops.ADD, ops.SUBTRACT, ops.MULTIPLY)},
    ops.SHIFT_LEFT: "{} << {}",
    ops.INVERT: "~{}",
}
"""And for those whose result has to be rounded if it is an f32, and wrapped if it is a u32."""

_OVERFLOWS = f"not {I32_MIN} <= {{}} <= {I32_MAX}"

TESTS: dict[Any, str] = {
    faults.out_of_range: "not -{1} <= {0} < {1}",
    faults.sum_overflows: _OVERFLOWS.format("{} + {}"),
    faults.difference_overflows: _OVERFLOWS.format("{} - {}"),
    faults.product_overflows: _OVERFLOWS.format("{} * {}"),
    faults.shift_overflows: _OVERFLOWS.format("{} << {}"),
    faults.power_overflows: "({1} > 31 and not -1 <= {0} <= 1) or " + _OVERFLOWS.format("{0}**{1}"),
}
"""The tests for faults that count on the device's integers wrapping, or are worth inlining."""

ATOMICS: dict[str, Callable[..., Any]] = {
    "add": lambda old, value: old + value,
    "min": EXACT[PRIMITIVES[np.minimum]],
    "max": EXACT[PRIMITIVES[np.maximum]],
    "and": lambda old, value: old & value,
    "or": lambda old, value: old | value,
    "xor": lambda old, value: old ^ value,
    "exchange": lambda old, value: value,
    "compare_exchange": lambda old, expected, value: value if old == expected else old,
}


def conversion(target: str) -> Callable[[Any], Any]:
    """Between scalars, for a value that fits."""
    return {"f32": lambda x: c_float(x).value, "bool": bool}.get(target, int)


def reinterpretation(source: str, target: str) -> Callable[[Any], Any]:
    word = to_bits if source == "f32" else lambda x: x & U32_MAX
    value: Any = {"f32": from_bits, "i32": signed, "u32": int}[target]
    return lambda x: value(word(x))
