"""The derivative of each built-in, with PyTorch's value at every kink.

A rule has one function for each argument, or None where the derivative is zero. That takes a
cotangent `g`, the result `y` and the arguments, and gives that argument's gradient.
"""

from __future__ import annotations

import cmath
import math
from typing import Any

import numpy as np

from ..language import intrinsics as wgsl
from ..language import operators as ops
from ..language import subgroups
from ..language.intrinsics import cross, dot, length, reflect, saturate, select
from ..language.parallel import unroll
from ..language.primitive import PRIMITIVES, Primitive
from ..language.subgroups import subgroup_lane, subgroup_scan, subgroup_sum
from ..language.vectors import vec2f
from . import complexes, numeric, special  # noqa: F401  (it declares built-ins)
from .linalg import outer, over

ELEMENTWISE: dict[Primitive, tuple[Any, ...]] = {}
"""These work on each component alone, so the same functions take a tangent forward.

On complex numbers they are holomorphic.
"""
OTHERS: dict[Primitive, tuple[Any, ...]] = {}
"""Forward mode transposes these."""
FINITE: set[Primitive] = set()
"""Those whose slopes are real, and finite whatever the arguments."""
CHOICES: set[Primitive] = set()
"""Those that choose among their arguments, and so count as branches."""


def _primitives(spelling: Any) -> list[Primitive]:
    """With those that stand in for it."""
    found = spelling if isinstance(spelling, Primitive) else PRIMITIVES[spelling]
    return [found, *found.instead.values(), *([ops.PRECISE[found]] if found in ops.PRECISE else [])]


def _each(spelling: Any, *rule: Any, kinds: tuple[set[Primitive], ...] = ()) -> None:
    ELEMENTWISE.update(dict.fromkeys(_primitives(spelling), rule))
    for kind in kinds:
        kind.update(_primitives(spelling))


def _other(spelling: Any, *rule: Any) -> None:
    found = spelling if isinstance(spelling, Primitive) else PRIMITIVES[spelling]
    ELEMENTWISE.pop(found, None)
    FINITE.discard(found)
    OTHERS[found] = rule


def same(g: Any, y: Any, *args: Any) -> Any:
    return g


def opposite(g: Any, y: Any, *args: Any) -> Any:
    return -g


for _flat in (np.floor, np.ceil, np.trunc, np.rint, np.sign, wgsl.step, ops.FLOAT_FLOOR_DIV):
    _each(_flat, None, None)
_each(numeric.binary_exponent, None)
for _plain in (ops.ADD, ops.TO_F32, wgsl.fract):
    _each(_plain, same, same, kinds=(FINITE,))
_each(ops.SUBTRACT, same, opposite, kinds=(FINITE,))
_each(ops.NEGATE, opposite, kinds=(FINITE,))
_each(np.nextafter, same, None, kinds=(FINITE,))
_each(ops.MULTIPLY, lambda g, y, a, b: g * b, lambda g, y, a, b: g * a)
_each(ops.DIVIDE, lambda g, y, a, b: g / b, lambda g, y, a, b: -g * y / b)
_each(wgsl.fma, lambda g, y, a, b, c: g * b, lambda g, y, a, b, c: g * a, same)
_each(
    ops.POWER,
    lambda g, y, a, b: g * b * select(a, 1.0, (a == 0.0) & (b == 0.0)) ** (b - 1.0),
    lambda g, y, a, b: g * y * np.log(select(a, 1.0, a == 0.0)),
)
for _remainder in (ops.FLOAT_MOD, math.fmod, math.remainder):
    _each(_remainder, same, lambda g, y, a, b: -g * np.rint((a - y) / b))
_each(np.ldexp, lambda g, y, x, n: np.ldexp(g, n), None)
_each(numeric.mantissa, lambda g, y, x: np.ldexp(g, -numeric.binary_exponent(x)))
_each(np.degrees, lambda g, y, x: np.degrees(g), kinds=(FINITE,))
_each(np.radians, lambda g, y, x: np.radians(g), kinds=(FINITE,))

_each(np.sqrt, lambda g, y, x: 0.5 * g / y)
_each(np.cbrt, lambda g, y, x: g / (3.0 * y * y))
_each(wgsl.inverse_sqrt, lambda g, y, x: -0.5 * g * y * y * y)
_each(np.exp, lambda g, y, x: g * y)
_each(np.exp2, lambda g, y, x: g * y * math.log(2.0))
_each(np.expm1, lambda g, y, x: g * np.exp(x))
_each(np.log, lambda g, y, x: g / x)
_each(np.log2, lambda g, y, x: g / (x * math.log(2.0)))
_each(np.log10, lambda g, y, x: g / (x * math.log(10.0)))
_each(np.log1p, lambda g, y, x: g / (1.0 + x))
_each(
    np.logaddexp,
    lambda g, y, a, b: g * (0.5 + 0.5 * np.tanh(0.5 * (a - b))),
    lambda g, y, a, b: g * (0.5 + 0.5 * np.tanh(0.5 * (b - a))),
)
_each(np.sin, lambda g, y, x: g * np.cos(x))
_each(np.cos, lambda g, y, x: -g * np.sin(x))
_each(np.tan, lambda g, y, x: g * (1.0 + y * y))
_each(np.arcsin, lambda g, y, x: g / np.sqrt((1.0 - x) * (1.0 + x)))
_each(np.arccos, lambda g, y, x: -g / np.sqrt((1.0 - x) * (1.0 + x)))
_each(np.arctan, lambda g, y, x: g / (1.0 + x * x))
_each(np.sinh, lambda g, y, x: g * np.cosh(x))
_each(np.cosh, lambda g, y, x: g * np.sinh(x))
_each(np.tanh, lambda g, y, x: g * (1.0 - y * y))
_each(np.arcsinh, lambda g, y, x: g / np.cosh(y))
_each(np.arccosh, lambda g, y, x: g / (np.sqrt(x - 1.0) * np.sqrt(x + 1.0)))
_each(np.arctanh, lambda g, y, x: g / ((1.0 - x) * (1.0 + x)))
_each(math.erf, lambda g, y, x: g * (2.0 / math.sqrt(math.pi)) * np.exp(-x * x))
_each(math.erfc, lambda g, y, x: g * (-2.0 / math.sqrt(math.pi)) * np.exp(-x * x))


_each(np.hypot, lambda g, y, a, b: g * over(a, y), lambda g, y, a, b: g * over(b, y))
_each(
    np.arctan2,
    lambda g, y, a, b: g * over(over(b, np.hypot(a, b)), np.hypot(a, b)),
    lambda g, y, a, b: -g * over(over(a, np.hypot(a, b)), np.hypot(a, b)),
)


def digamma(x: float) -> float:
    # Reflect a negative argument, step six places up, and take the asymptotic series there.
    z, total = select(x, 1.0 - x, x < 0.0), 0.0
    for k in unroll(range(6)):
        total -= 1.0 / (z + k)
    r = 1.0 / (z + 6.0)
    total += math.log(z + 6.0) - r * (0.5 + r * (1 / 12 - r * r * (1 / 120 - r * r / 252)))
    turn = math.pi * select(0.5, x - np.rint(x), x < 0.0)
    return total - select(0.0, math.pi * math.cos(turn) / math.sin(turn), x < 0.0)


_each(math.lgamma, lambda g, y, x: g * digamma(x))
_each(math.gamma, lambda g, y, x: g * y * digamma(x))

for _size in (abs, np.fabs):
    _each(_size, lambda g, y, x: g * np.sign(x))
_each(np.copysign, lambda g, y, a, b: g * np.sign(a) * np.sign(y), None)
_each(
    wgsl.mix,
    lambda g, y, a, b, t: g * (1.0 - t),
    lambda g, y, a, b, t: g * t,
    lambda g, y, a, b, t: g * (b - a),
)


def _rise(g: Any, low: Any, high: Any, x: Any) -> Any:
    t = saturate((x - low) / (high - low))
    return 6.0 * g * t * (1.0 - t) / (high - low)


_each(
    wgsl.smoothstep,
    lambda g, y, low, high, x: _rise(g, low, high, x) * (x - high) / (high - low),
    lambda g, y, low, high, x: _rise(g, low, high, x) * (low - x) / (high - low),
    lambda g, y, low, high, x: _rise(g, low, high, x),
)


def _choice(spelling: Any, *rule: Any) -> None:
    _each(spelling, *rule, kinds=(FINITE, CHOICES))


def _share(g: Any, wins: Any, ties: Any) -> Any:
    return np.where(ties, 0.5 * g, np.where(wins, g, 0.0))


_choice(
    select,
    lambda g, y, a, b, test: select(g, 0.0, test),
    lambda g, y, a, b, test: select(0.0, g, test),
    None,
)
for _first_wins in (wgsl.MIN, wgsl.MAX, np.fmin, np.fmax):
    _choice(
        _first_wins,
        lambda g, y, a, b: np.where(np.equal(y, a), g, 0.0),
        lambda g, y, a, b: np.where(np.equal(y, a), 0.0, g),
    )
_choice(
    np.minimum,
    lambda g, y, a, b: _share(g, not a > b, a == b),
    lambda g, y, a, b: _share(g, not b > a, a == b),
)
_choice(
    np.maximum,
    lambda g, y, a, b: _share(g, not a < b, a == b),
    lambda g, y, a, b: _share(g, not b < a, a == b),
)
_choice(
    wgsl.clamp,
    lambda g, y, x, low, high: np.where(np.equal(y, x), g, 0.0),
    lambda g, y, x, low, high: np.where(x < low, g, 0.0),
    lambda g, y, x, low, high: np.where(x > high, g, 0.0),
)
_choice(saturate, lambda g, y, x: np.where(np.equal(y, x), g, 0.0))


def cofactors(m: Any) -> Any:
    """Unlike the determinant times the inverse, they are right for a singular matrix too."""
    n = len(m)
    if n == 2:
        return np.array([vec2f(m[1, 1], -m[1, 0]), vec2f(-m[0, 1], m[0, 0])])
    if n == 3:
        return np.array([cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1])])
    return np.array([[(-1) ** (r + c) * _minor(m, r, c) for c in range(n)] for r in range(n)])


def _minor(m: Any, row: Any, column: Any) -> Any:
    rest = [[m[r, c] for c in range(4) if c != column] for r in range(4) if r != row]
    return wgsl.determinant(np.array(rest))  # type: ignore[arg-type]


def _refraction(g: Any, incident: Any, normal: Any, ratio: float) -> tuple[Any, Any, Any]:
    cosine, along = dot(normal, incident), dot(g, normal)
    k = 1.0 - ratio * ratio * (1.0 - cosine * cosine)
    if k < 0.0:
        return g * 0.0, g * 0.0, 0.0
    root = math.sqrt(k)
    to_cosine = -along * ratio * (1.0 + ratio * cosine / root)
    return (
        ratio * g + to_cosine * normal,
        to_cosine * incident - (ratio * cosine + root) * g,
        dot(g, incident) - along * (cosine - ratio * (1.0 - cosine * cosine) / root),
    )


_other(dot, lambda g, y, a, b: g * b, lambda g, y, a, b: g * a)
_other(cross, lambda g, y, a, b: cross(b, g), lambda g, y, a, b: cross(g, a))
_other(length, lambda g, y, x: over(g, y) * x)
_other(
    wgsl.distance, lambda g, y, a, b: over(g, y) * (a - b), lambda g, y, a, b: over(g, y) * (b - a)
)
_other(wgsl.normalize, lambda g, y, x: (g - y * dot(g, y)) / length(x))
_other(
    reflect,
    lambda g, y, ray, normal: reflect(g, normal),
    lambda g, y, ray, normal: -2.0 * (dot(normal, ray) * g + dot(g, normal) * ray),
)
_other(
    wgsl.refract,
    lambda g, y, *args: _refraction(g, *args)[0],
    lambda g, y, *args: _refraction(g, *args)[1],
    lambda g, y, *args: _refraction(g, *args)[2],
)
_other(wgsl.face_forward, lambda g, y, _, *args: wgsl.face_forward(g, *args), None, None)
_other(wgsl.transpose, lambda g, y, m: g.T)
_other(wgsl.determinant, lambda g, y, m: g * cofactors(m))
_other(  # it takes the right factor first
    ops.PRODUCT,
    lambda g, y, b, a: a.T @ g if len(np.shape(a)) == 2 else outer(a, g),
    lambda g, y, b, a: g @ b.T if len(np.shape(b)) == 2 else outer(g, b),
)

_other(ops.COMPLEX, lambda g, y, a, b: g.real, lambda g, y, a, b: g.imag)
_other(ops.REAL, lambda g, y, z: complex(g, 0.0))
_other(ops.IMAG, lambda g, y, z: complex(0.0, g))
_other(complexes.conjugate, lambda g, y, z: g.conjugate())
_other(complexes.modulus, lambda g, y, z: over(g, y) * z)
_other(cmath.phase, lambda g, y, z: over(over(g, abs(z)), abs(z)) * complex(-z.imag, z.real))
_other(
    complexes.direction,
    lambda g, y, z: over((g * y.conjugate()).imag, abs(z)) * complex(-y.imag, y.real),
)
_other(
    ops.SCALINGS[ops.MULTIPLY],
    lambda g, y, z, s: g * s,
    lambda g, y, z, s: g.real * z.real + g.imag * z.imag,
)
_other(
    ops.SCALINGS[ops.DIVIDE],
    lambda g, y, z, s: g / s,
    lambda g, y, z, s: -(g.real * y.real + g.imag * y.imag) / s,
)


def _among_equals(g: Any, y: Any, x: Any) -> Any:
    wins = np.where(np.equal(x, y), 1.0, 0.0)
    return wins * subgroup_sum(g) / subgroup_sum(wins)


def _from_readers(g: Any, y: Any, x: Any, lane: Any) -> Any:
    total = g * 0.0
    for source in range(128):
        asked = subgroup_sum(select(0.0, g, int(lane) == source))
        total = select(total, asked, subgroup_lane() == source)
    return total


_other(subgroup_sum, lambda g, y, x: subgroup_sum(g))
_other(subgroup_scan, lambda g, y, x: subgroup_sum(g) - subgroup_scan(g) + g)
_other(subgroups.subgroup_min, _among_equals)
_other(subgroups.subgroup_max, _among_equals)
_other(
    subgroups.subgroup_broadcast_first,
    lambda g, y, x: select(0.0, subgroup_sum(g), subgroup_lane() == 0),
)
_other(subgroups.subgroup_shuffle, _from_readers, None)
