"""How written Python holds numbers, and computes with them.

A scalar is Python's own `bool`, `int`, `float` or `complex`. A vector is a tuple of those, and a
matrix a tuple of rows. All are within the range of their type, but for the host's signed scalars,
which are *wide*: they have Python's own range and precision.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from ctypes import c_float
from typing import Any

import numpy as np

from ...ir.messages import shown_number
from ...language import intrinsics
from ...language import operators as ops
from ...language.datatypes import BOOL, C64, F32, I32, I32_MIN, I64, U32, U32_MAX, ScalarType, Type
from ...language.elements import dtype_of
from ...language.primitive import PRIMITIVES, Primitive, host_value
from ...language.vectors import CLASSES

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
    return value.bits if isinstance(value, NaN) else _WORD.unpack(c_float(value))[0]


def signed(value: int) -> int:
    return (value - I32_MIN & U32_MAX) + I32_MIN


def held(value: Any, type: Type, wide: bool = False) -> Any:
    """A `host_value`, or any number or array that converts to one, as written Python holds it."""
    if type.shape:
        part = type.part
        return tuple(held(each, part) for each in np.asarray(value).tolist())
    if wide and type in (I32, F32, I64, C64):
        return host_value(value, type)
    if type.scalar == F32:
        return value if isinstance(value, NaN) else c_float(value).value
    if type.scalar == BOOL:
        return bool(value)
    if type is C64:
        return complex(c_float(value.real).value, c_float(value.imag).value)
    least, most = type.scalar.limits
    return (int(value) - least & most - least) + least


def zero(type: Type) -> Any:
    return held(np.zeros(type.shape), type)


def shown(value: Any, type: Type) -> Any:
    """A held value as messages and the debugger show it."""
    return host_value(value, type) if type.shape else shown_number(value)


def on_host(function: Callable[..., Any], types: Sequence[Type], result: Type, wide: bool) -> Any:
    """A function of `host_value`s as one of held values."""

    def call(*args: Any) -> Any:
        with np.errstate(all="ignore"):
            value = function(*map(host_value, args, types))
        if value is None:
            raise TypeError(
                f"the simulator runs the Python of `{function.__name__}`, which gave None"
            )
        return held(value, result, wide)

    return call


def divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _extreme(sign: int) -> Callable[[float, float], float]:
    def order(x: float) -> tuple[float, float]:
        return sign * x, sign * math.copysign(1.0, x)

    return lambda a, b: a if a != a or (b == b and order(a) > order(b)) else b


def _ignoring_nan(choose: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: b if a != a else choose(a, b)


EXACT: dict[Primitive, Callable[..., Any]] = {
    intrinsics.MIN: _ignoring_nan(min),
    intrinsics.MAX: _ignoring_nan(max),
    PRIMITIVES[np.minimum]: _extreme(-1),
    PRIMITIVES[np.maximum]: _extreme(1),
    PRIMITIVES[np.isnan]: math.isnan,
    PRIMITIVES[np.isfinite]: math.isfinite,
    intrinsics.CLAMP: lambda x, low, high: min(max(x, low), high),
}
"""Functions of held scalars whose results need no rounding. The others run their host meaning."""

_BITWISE = (ops.BIT_AND, ops.BIT_OR, ops.BIT_XOR)

INLINE: dict[Primitive, str] = {
    **{each: f"{{}} {each.name} {{}}" for each in (*ops.MIXED, *ops.MIXED.values(), *_BITWISE)},
    **dict.fromkeys((ops.FLOOR_DIV, ops.QUOTIENT), "{} // {}"),
    **dict.fromkeys((ops.FLOOR_MOD, ops.REMAINDER), "{} % {}"),
    ops.SHIFT_RIGHT: "{} >> {}",
    ops.AND: "{} and {}",
    ops.OR: "{} or {}",
    ops.NOT: "not {}",
    ops.NEGATE: "-{}",
    intrinsics.SELECT: "{1} if {2} else {0}",
}
"""Python for the operations on scalars that give an exact result, once faults are ruled out."""

WIDENING: dict[Primitive, str] = {
    **{each: f"{{}} {each.name} {{}}" for each in (ops.ADD, ops.SUBTRACT, ops.MULTIPLY)},
    **{each: f"{{}} {each.name} {{}}" for each in ops.PRECISE.values()},
    ops.DIVIDE: "_wdivide({}, {})",
    ops.SHIFT_LEFT: "{} << {}",
    ops.INVERT: "~{}",
}
"""And for those whose result has to be rounded if it is an f32, and wrapped if it is a u32."""


def reinterpretation(source: Type, target: Type) -> Callable[[Any], Any]:
    if source.paired or target.paired:
        stored, wanted = dtype_of(source.scalar), dtype_of(target.scalar)
        return lambda x: held(
            np.array(x, stored, ndmin=1).view(wanted).reshape(target.shape), target
        )
    word = to_bits if source.scalar is F32 else lambda x: x & U32_MAX
    value: Any = {F32: from_bits, I32: signed, U32: int}[target.scalar]
    return lambda x: value(word(x))


def conversion(source: Type, target: ScalarType, wide: bool) -> Callable[[Any], Any]:
    if target is F32:
        # A double would round a 64-bit integer once before the f32 does.
        return (
            float
            if wide
            else lambda x: (
                float(np.float32(CLASSES[source](x))) if source.paired else c_float(x).value
            )
        )
    if target.kind == "u":
        return lambda x: int(CLASSES[target](int(x)))
    return bool if target is BOOL else int
