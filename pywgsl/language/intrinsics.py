"""WGSL's own functions, in snake case. Each Python body is the meaning on the host."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .datatypes import C64, F32, U32_MAX
from .elements import dtype_of, type_named_by
from .primitive import EVERYTHING, INTEGERS, LONGS, NUMBERS, PRIMITIVES, builtin, declare
from .vectors import CLASSES, Composite, Matrix, Vector, vec2f, vec3f, vec4f

for _name in ("sqrt", "exp", "exp2", "log2", "sin", "cos", "tan", "degrees", "radians"):
    declare(_name, "T -> T", getattr(np, _name), getattr(math, _name))
for _name in ("asin", "acos", "atan"):
    declare(_name, "T -> T", getattr(np, "arc" + _name[1:]), getattr(math, _name))

LOG = declare("log", "T -> T", np.log)
SAME = declare(
    "+", "T -> T", host=lambda x: x, wgsl="{0}", over=(*NUMBERS, *LONGS, C64), ranks=(0, 1, 2)
)
FLOOR = declare("floor", "T -> T", np.floor, on_integers=SAME)
CEIL = declare("ceil", "T -> T", np.ceil, on_integers=SAME)
declare("trunc", "T -> T", np.trunc, on_integers=SAME)
ROUND = declare("round", "T -> T", np.rint)
ABS = declare("abs", "T -> T", abs, np.abs, over=NUMBERS)
declare("fabs", "T -> T", np.fabs, math.fabs, wgsl="abs")


def _minimum(a: Any, b: Any) -> Any:
    return np.fmin(a, b) if isinstance(a, Composite) else min(a, b)


def _maximum(a: Any, b: Any) -> Any:
    return np.fmax(a, b) if isinstance(a, Composite) else max(a, b)


MIN = declare("min", "T T -> T", host=_minimum, over=NUMBERS)
MAX = declare("max", "T T -> T", host=_maximum, over=NUMBERS)


def bitcast(x: Any, to: Any) -> Any:
    """The bits of `x` read as the type `to`, which has the same size."""
    target = type_named_by(to)
    if target is None or target.packed:
        raise TypeError(f"bitcast needs a type made of f32, i32 or u32, not {to!r}")
    bits = np.asarray(x)
    if bits.nbytes != target.nbytes:
        bits = bits.astype({"f": np.float32, "c": np.complex64}.get(bits.dtype.kind, np.int32))
    return CLASSES[target](bits.ravel().view(dtype_of(target.scalar)).reshape(target.shape)[()])


def _crossed(x: Any, low: Any, high: Any) -> str | None:
    if low is not None and high is not None and np.any(np.asarray(low) > np.asarray(high)):
        return f"the lower bound {low} is above the upper bound {high}"
    return None


@builtin("T T T -> T", over=NUMBERS, objection=_crossed)
def clamp(x: Any, low: Any, high: Any) -> Any:
    """`x` limited to the range from `low` to `high`, which must not be empty."""
    return np.minimum(np.maximum(x, low), high)


@builtin("T -> T")
def saturate(x: Any) -> Any:
    """`x` limited to the range from 0 to 1."""
    return clamp(x, 0.0, 1.0)


@builtin("T T T -> T")
def mix(a: Any, b: Any, t: Any) -> Any:
    """The linear blend `a * (1 - t) + b * t`."""
    return a * (1 - t) + b * t


@builtin("T T T -> T", *([math.fma] if hasattr(math, "fma") else []))
def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, with one rounding where the device can."""
    return a * b + c


@builtin("T -> T")
def fract(x: Any) -> Any:
    """`x - floor(x)`."""
    return x - np.floor(x)


# WGSL's `sign` does not take a u32.
WHOLE_SIGN = declare("sign", "T -> T", host=np.sign, over=INTEGERS)


@builtin("T -> T", np.sign, on_integers=WHOLE_SIGN)
def sign(x: Any) -> Any:
    """-1, 0 or 1."""
    return np.sign(x)


@builtin("T T -> T")
def step(edge: Any, x: Any) -> Any:
    """1.0 where `edge <= x`, else 0.0."""
    reached = 1.0 * (np.asarray(edge) <= np.asarray(x))
    return CLASSES[F32.shaped(reached.shape)](reached) if isinstance(x - edge, Vector) else reached


def _no_width(low: Any, high: Any, x: Any) -> str | None:
    if low is not None and high is not None and np.any(np.asarray(low) == np.asarray(high)):
        return "its two edges are equal"
    return None


@builtin("T T T -> T", objection=_no_width)
def smoothstep(low: Any, high: Any, x: Any) -> Any:
    """A smooth rise from 0 at `low` to 1 at `high`."""
    t = saturate(np.divide(x - low, high - low))
    return t * t * (3 - 2 * t)


@builtin("T -> T")
def inverse_sqrt(x: Any) -> Any:
    """`1 / sqrt(x)`."""
    return 1 / np.sqrt(x)


@builtin("T T bool -> T", over=(*EVERYTHING, *LONGS, C64))
def select(if_false: Any, if_true: Any, condition: Any) -> Any:
    """One of two values. Unlike a conditional expression, it evaluates both."""
    if np.ndim(condition):
        return type(if_false + if_true)(np.where(condition, if_true, if_false))
    return copy.copy(if_true if condition else if_false)


@builtin("T T -> S", over=NUMBERS, ranks=(1,))
def dot(a: Vector, b: Vector) -> Any:
    """The dot product."""
    return a @ b


@builtin("vec3f vec3f -> vec3f")
def cross(a: vec3f, b: vec3f) -> vec3f:
    """The cross product."""
    return vec3f(np.cross(np.asarray(a), np.asarray(b)))


@builtin("T -> S")
def length(x: Any) -> float:
    """The Euclidean length."""
    return float(np.linalg.norm(np.asarray(x)))


@builtin("T T -> S")
def distance(a: Any, b: Any) -> float:
    """The Euclidean distance."""
    return length(a - b)


@builtin("T -> T", ranks=(1,))
def normalize(x: Any) -> Any:
    """The unit vector along `x`."""
    return x / length(x)


@builtin("T T -> T", ranks=(1,))
def reflect(incident: Any, normal: Any) -> Any:
    """The direction of `incident` after it bounces off a surface with this unit normal."""
    return incident - 2 * dot(normal, incident) * normal


@builtin("T T f32 -> T", ranks=(1,))
def refract(incident: Any, normal: Any, ratio: float) -> Any:
    """The direction of `incident` after refraction, or zero where it is reflected whole."""
    cosine = dot(normal, incident)
    k = 1 - ratio * ratio * (1 - cosine * cosine)
    return incident * 0.0 if k < 0 else ratio * incident - (ratio * cosine + k**0.5) * normal


@builtin("T T T -> T", ranks=(1,))
def face_forward(normal: Any, incident: Any, reference: Any) -> Any:
    """`normal` if `dot(incident, reference)` is negative, else `-normal`."""
    return +normal if dot(incident, reference) < 0 else -normal


@builtin("T -> T", ranks=(2,))
def transpose(m: Matrix) -> Any:
    """The transpose; also `m.T`."""
    return m.T


@builtin("T -> S", ranks=(2,))
def determinant(m: Matrix) -> float:
    """The determinant."""
    return float(np.linalg.det(np.asarray(m)))


def _width(x: Any) -> int:
    return 64 if isinstance(x, np.int64 | np.uint64) else 32


def _on_bits(function: Callable[..., int], x: Any, *more: Any) -> Any:
    """Apply `function` to the components as Python ints, and wrap its results to `x`'s type."""
    if isinstance(x, Vector):
        return type(x)(*(_on_bits(function, *each) for each in zip(x, *more, strict=True)))
    bits = np.uint32(function(int(x), *map(int, more)) & U32_MAX)
    return type(x)(bits) if isinstance(x, np.uint32 | np.uint64) else int(bits.view(np.int32))


@builtin("T -> T", over=INTEGERS)
def count_one_bits(x: Any) -> Any:
    """How many bits are set."""
    return _on_bits(lambda n: (n % 2 ** _width(x)).bit_count(), x)


@builtin("T -> T", over=INTEGERS)
def count_leading_zeros(x: Any) -> Any:
    """How many zeros stand above the highest set bit."""
    return _on_bits(lambda n: _width(x) - (n % 2 ** _width(x)).bit_length(), x)


@builtin("T -> T", over=INTEGERS)
def count_trailing_zeros(x: Any) -> Any:
    """How many zeros stand below the lowest set bit; all of them for zero."""
    return _on_bits(lambda n: (n & -n).bit_length() - 1 if n else _width(x), x)


@builtin("T -> T", over=INTEGERS)
def first_leading_bit(x: Any) -> Any:
    """The position of the highest bit that differs from the sign; all ones if there is none."""
    return _on_bits(lambda n: max(n, ~n).bit_length() - 1, x)


@builtin("T -> T", over=INTEGERS)
def first_trailing_bit(x: Any) -> Any:
    """The position of the lowest set bit; all ones if there is none."""
    return _on_bits(lambda n: (n & -n).bit_length() - 1, x)


@builtin("T -> T", over=INTEGERS)
def reverse_bits(x: Any) -> Any:
    """The 32 bits in reverse order."""
    return _on_bits(lambda n: int(f"{n & U32_MAX:032b}"[::-1], 2), x)


def _past_the_word(*arguments: Any) -> str | None:
    offset, count = arguments[-2:]
    if offset is not None and count is not None and int(offset) + int(count) > 32:
        return f"{count} bits from bit {offset} do not fit in 32"
    return None


def _field(offset: int, count: int) -> tuple[int, int]:
    offset = min(int(offset), 32)
    return offset, min(int(count), 32 - offset)


@builtin("T word word -> T", over=INTEGERS, objection=_past_the_word)
def extract_bits(x: Any, offset: int, count: int) -> Any:
    """`count` bits of `x` from bit `offset`, sign-extended if `x` is signed."""
    offset, count = _field(offset, count)
    sign_bit = 0 if np.asarray(x).dtype.kind == "u" else (1 << count) >> 1
    return _on_bits(lambda n: ((n >> offset) % (1 << count) ^ sign_bit) - sign_bit, x)


@builtin("T T word word -> T", over=INTEGERS, objection=_past_the_word)
def insert_bits(x: Any, bits: Any, offset: int, count: int) -> Any:
    """`x` with `count` bits from bit `offset` replaced by the low bits of `bits`."""
    offset, count = _field(offset, count)
    mask = ((1 << count) - 1) << offset
    return _on_bits(lambda n, new: n & ~mask | new << offset & mask, x, bits)


def _pack(v: Vector, dtype: Any) -> Any:
    info = np.iinfo(dtype)
    scaled = np.clip(np.asarray(v, float), -1 if info.min else 0, 1) * info.max
    return np.floor(scaled + 0.5).astype(dtype).view(np.uint32)[0]


def _unpack(word: int, dtype: Any) -> np.ndarray:
    return np.maximum(np.array([word], np.uint32).view(dtype) / np.iinfo(dtype).max, -1)


@builtin("vec4f -> u32")
def pack4x8unorm(v: vec4f) -> Any:
    """Four values from 0 to 1 as the bytes of a u32, the first lowest."""
    return _pack(v, np.uint8)


@builtin("vec4f -> u32")
def pack4x8snorm(v: vec4f) -> Any:
    """Four values from -1 to 1 as the signed bytes of a u32."""
    return _pack(v, np.int8)


@builtin("vec2f -> u32")
def pack2x16unorm(v: vec2f) -> Any:
    """Two values from 0 to 1 as the halves of a u32."""
    return _pack(v, np.uint16)


@builtin("vec2f -> u32")
def pack2x16snorm(v: vec2f) -> Any:
    """Two values from -1 to 1 as the signed halves of a u32."""
    return _pack(v, np.int16)


@builtin("u32 -> vec4f")
def unpack4x8unorm(word: int) -> vec4f:
    """The inverse of `pack4x8unorm`."""
    return vec4f(_unpack(word, np.uint8))


@builtin("u32 -> vec4f")
def unpack4x8snorm(word: int) -> vec4f:
    """The inverse of `pack4x8snorm`."""
    return vec4f(_unpack(word, np.int8))


@builtin("u32 -> vec2f")
def unpack2x16unorm(word: int) -> vec2f:
    """The inverse of `pack2x16unorm`."""
    return vec2f(_unpack(word, np.uint16))


@builtin("u32 -> vec2f")
def unpack2x16snorm(word: int) -> vec2f:
    """The inverse of `pack2x16snorm`."""
    return vec2f(_unpack(word, np.int16))


@builtin("u32 -> vec2f")
def unpack2x16float(word: int) -> vec2f:
    """The two f16 in the halves of a u32, the low half first."""
    return vec2f(np.array([word], np.uint32).view(np.float16))


SELECT, CLAMP, DOT = PRIMITIVES[select], PRIMITIVES[clamp], PRIMITIVES[dot]
TRANSPOSE = PRIMITIVES[transpose]
