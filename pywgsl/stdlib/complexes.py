"""Complex numbers: their operators, `cmath`, and NumPy's functions of them.

The inverse functions follow Kahan's "Branch Cuts for Complex Elementary Functions", so the sign of
a zero chooses the side of a cut.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..language import operators as ops
from ..language.datatypes import C64
from ..language.derivatives import custom_vjp
from ..language.intrinsics import bitcast
from ..language.primitive import PRIMITIVES, F, Primitive, extends
from ..language.types import f32, u32
from .arithmetic import integer_power
from .numeric import SIGN, SUBSTITUTES

HUGE = 1e18
"""Past this, a square would overflow."""


def _complex(signature: str, *spellings: Any) -> Callable[[F], F]:
    """Decorate the complex version of NumPy's function, which is also that of `cmath`."""

    def decorate(body: F) -> F:
        made = Primitive(body.__name__, signature, spellings[0], body=body, ranks=(0,))
        if spellings[0] in PRIMITIVES:
            PRIMITIVES[spellings[0]].instead[C64] = made
        PRIMITIVES.update(dict.fromkeys((*spellings[1:], body), made))
        return body

    return decorate


def _function(*spellings: Any) -> Callable[[F], F]:
    return _complex("complex -> complex", *spellings)


def minus(x: float) -> float:
    # A driver's `-x` may lose the sign of a zero.
    return bitcast(bitcast(x, u32) ^ SIGN, f32)


@extends(ops.MULTIPLY, C64)
def complex_product(a: complex, b: complex) -> complex:
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


@extends(ops.DIVIDE, C64)
def complex_ratio(a: complex, b: complex) -> complex:
    # Smith's method, in which no square can overflow.
    if abs(b.real) < abs(b.imag):
        a, b = complex(a.imag, -a.real), complex(b.imag, -b.real)
    slope = 0.0 if b.imag == 0.0 else b.imag / b.real
    return complex(a.real + a.imag * slope, a.imag - a.real * slope) / (b.real + b.imag * slope)


@extends(ops.EQUAL, C64)
def complex_equal(a: complex, b: complex) -> bool:
    return a.real == b.real and a.imag == b.imag


@extends(ops.NOT_EQUAL, C64)
def complex_unequal(a: complex, b: complex) -> bool:
    return not complex_equal(a, b)


@extends(ops.POWER, C64)
def complex_power(base: complex, exponent: complex) -> complex:
    n = exponent.real
    if exponent.imag == 0.0 and n == np.floor(n) and abs(n) <= 100.0:
        return integer_power(1.0 / base if n < 0.0 else base, int(abs(n)))
    if base == 0.0:
        return 0j if n > 0.0 else complex(math.nan, math.nan)
    return cmath.exp(exponent * cmath.log(base))


@_function(np.conjugate)
def conjugate(z: complex) -> complex:
    return complex(z.real, minus(z.imag))


def turned(z: complex) -> complex:
    # z times i, with the signs of its zeros.
    return complex(minus(z.imag), z.real)


def turned_back(z: complex) -> complex:
    return complex(z.imag, minus(z.real))


@_complex("complex -> f32", np.abs)
def modulus(z: complex) -> float:
    return math.hypot(z.real, z.imag)


@_complex("complex -> f32", np.angle, cmath.phase, np.angle)
def phase(z: complex) -> float:
    return math.atan2(z.imag, z.real)


@_complex("complex -> bool", np.isnan, cmath.isnan)
def complex_is_nan(z: complex) -> bool:
    return math.isnan(z.real) or math.isnan(z.imag)


@_complex("complex -> bool", np.isinf, cmath.isinf)
def complex_is_inf(z: complex) -> bool:
    return math.isinf(z.real) or math.isinf(z.imag)


@_complex("complex -> bool", np.isfinite, cmath.isfinite)
def complex_is_finite(z: complex) -> bool:
    return math.isfinite(z.real) and math.isfinite(z.imag)


@_function(np.sign)
def direction(z: complex) -> complex:
    return z if z == 0.0 else z / abs(z)


def sine(x: float) -> float:
    # A driver's sine is only good to a fixed number of places, which a small one lacks.
    q = x * x
    return x * (1.0 - q * (1 / 6 - q * (1 / 120 - q / 5040))) if abs(x) < 0.4 else math.sin(x)


def _rect_backward(g: complex, z: complex, r: float, phi: float) -> tuple[float, float]:
    return g.real * math.cos(phi) + g.imag * sine(phi), g.imag * z.real - g.real * z.imag


@custom_vjp(_rect_backward)
def rect(r: float, phi: float) -> complex:
    return complex(r * math.cos(phi), phi if phi == 0.0 else r * sine(phi))


def polar(z: complex) -> tuple[float, float]:
    return abs(z), phase(z)


def isclose(a: complex, b: complex, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    if not (cmath.isfinite(a) and cmath.isfinite(b)):
        return a == b and not (cmath.isnan(a) or cmath.isnan(b))
    return abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)


@_function(np.sqrt, cmath.sqrt)
def complex_sqrt(z: complex) -> complex:
    if z == 0.0:
        return complex(0.0, z.imag)
    # Quarters keep the sum from overflowing.
    scale = 0.25 if max(abs(z.real), abs(z.imag)) > HUGE else 1.0
    large = math.sqrt(0.5 * (abs(z.real * scale) + abs(z * scale))) * (2.0 if scale < 1.0 else 1.0)
    small = abs(z.imag) / (2.0 * large)
    if z.real < 0.0:
        large, small = small, large
    return complex(large, math.copysign(small, z.imag))


@_function(np.exp, cmath.exp)
def complex_exp(z: complex) -> complex:
    return rect(math.exp(z.real), z.imag)


@_function(np.expm1)
def complex_expm1(z: complex) -> complex:
    real = math.expm1(z.real) * math.cos(z.imag) - 2.0 * sine(0.5 * z.imag) ** 2
    return complex(real, math.exp(z.real) * sine(z.imag))


@_function(np.log, cmath.log)
def complex_log(z: complex) -> complex:
    large, small = max(abs(z.real), abs(z.imag)), min(abs(z.real), abs(z.imag))
    if 0.7 < large < 1.4:
        return complex(0.5 * math.log1p((large - 1.0) * (large + 1.0) + small * small), phase(z))
    if large > HUGE:
        return complex(math.log(abs(z * 0.5)) + math.log(2.0), phase(z))
    return complex(math.log(abs(z)), phase(z))


@_function(np.log1p)
def complex_log1p(z: complex) -> complex:
    if abs(z) > 0.5:
        return cmath.log(complex(1.0 + z.real, z.imag))
    grown = z.real * (2.0 + z.real) + z.imag * z.imag
    return complex(0.5 * math.log1p(grown), math.atan2(z.imag, 1.0 + z.real))


@_function(np.log10, cmath.log10)
def complex_log10(z: complex) -> complex:
    return cmath.log(z) / math.log(10.0)


@_function(np.log2)
def complex_log2(z: complex) -> complex:
    return cmath.log(z) / math.log(2.0)


@_function(np.exp2)
def complex_exp2(z: complex) -> complex:
    return rect(math.exp2(z.real), z.imag * math.log(2.0))


@_function(np.sinh, cmath.sinh)
def complex_sinh(z: complex) -> complex:
    return complex(math.sinh(z.real) * math.cos(z.imag), math.cosh(z.real) * sine(z.imag))


@_function(np.cosh, cmath.cosh)
def complex_cosh(z: complex) -> complex:
    return complex(math.cosh(z.real) * math.cos(z.imag), math.sinh(z.real) * sine(z.imag))


@_function(np.tanh, cmath.tanh)
def complex_tanh(z: complex) -> complex:
    s, c = sine(z.imag), math.cos(z.imag)
    if abs(z.real) > 20.0:
        return complex(math.copysign(1.0, z.real), 4.0 * s * c * math.exp(-2.0 * abs(z.real)))
    grown = math.sinh(z.real)
    return complex(grown * math.cosh(z.real), s * c) / (grown * grown + c * c)


@_function(np.sin, cmath.sin)
def complex_sin(z: complex) -> complex:
    return turned_back(cmath.sinh(turned(z)))


@_function(np.cos, cmath.cos)
def complex_cos(z: complex) -> complex:
    return cmath.cosh(turned(z))


@_function(np.tan, cmath.tan)
def complex_tan(z: complex) -> complex:
    return turned_back(cmath.tanh(turned(z)))


def roots_about_one(z: complex) -> tuple[complex, complex]:
    below = cmath.sqrt(complex(1.0 - z.real, minus(z.imag)))
    return below, cmath.sqrt(complex(1.0 + z.real, z.imag))


@_function(np.arcsin, cmath.asin)
def complex_asin(z: complex) -> complex:
    a, b = roots_about_one(z)
    real = math.atan2(z.real, abs(a.real * b.real) + abs(a.imag * b.imag))
    size = math.asinh(abs(a.real * b.imag) + abs(a.imag * b.real))
    return complex(real, math.copysign(size, z.imag))


@_function(np.arccos, cmath.acos)
def complex_acos(z: complex) -> complex:
    a, b = roots_about_one(z)
    return complex(2.0 * math.atan2(a.real, b.real), minus(cmath.asin(z).imag))


@_function(np.arcsinh, cmath.asinh)
def complex_asinh(z: complex) -> complex:
    return turned_back(cmath.asin(turned(z)))


@_function(np.arccosh, cmath.acosh)
def complex_acosh(z: complex) -> complex:
    angle = cmath.acos(z)
    return complex(abs(angle.imag), math.copysign(angle.real, z.imag))


@_function(np.arctanh, cmath.atanh)
def complex_atanh(z: complex) -> complex:
    x, y = abs(z.real), abs(z.imag)
    real, imag = (1.0 / complex(x, y)).real, math.pi / 2
    if max(x, y) < HUGE:
        gap = math.hypot(1.0 - x, y)
        real = 0.25 * math.log1p(4.0 * x / (gap * gap))
        if gap < 1e-3:
            real = 0.5 * (math.log(math.hypot(1.0 + x, y)) - math.log(gap))
        imag = 0.5 * math.atan2(2.0 * y, (1.0 - x) * (1.0 + x) - y * y)
    return complex(math.copysign(real, z.real), math.copysign(imag, z.imag))


@_function(np.arctan, cmath.atan)
def complex_atan(z: complex) -> complex:
    return turned_back(cmath.atanh(turned(z)))


SUBSTITUTES.update({cmath.rect: rect, cmath.polar: polar, cmath.isclose: isclose})
