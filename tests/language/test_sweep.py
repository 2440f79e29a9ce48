"""Every built-in over its whole range, against NumPy, SciPy or CPython in float64.

Each row is computed in the loop from arrays, before the loop on the host, and from constants.
"""

import ast
import builtins
import functools
import itertools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special

import pywgsl
from pywgsl import checked, f32, i32, u32, use_device
from pywgsl.frontend.arithmetic import BINARY
from pywgsl.frontend.forms import FORMS
from pywgsl.language.primitive import PRIMITIVES
from pywgsl.stdlib.numeric import SUBSTITUTES

INF, NAN = math.inf, math.nan
TINY, HUGE, ULP = 2.0**-126, float(np.finfo(f32).max), 2.0**-23
RANDOM = np.random.default_rng(0)


def signed(*sizes):
    return [sign * size for size in sizes for sign in (1, -1)]


def beside(*points):
    steps = (0, 1, -1, 7, -7, 2**10, -(2**10), 2**16, -(2**16))
    return [point * (1 + step * ULP) for point in points for step in steps]


# Functions of several arguments get every combination of the values that come first.
FINITE = f32(
    [
        *signed(0.0, 1, HUGE, TINY, 3, 0.5, 2, 1.5 * TINY, 2e38, 1e-20, 3e19, 0.1, 65, 2**24 + 2),
        *signed(*beside(0.4, 0.5, 1, 1.5, 2, 2.5, 3, 4, 8, 10, 34, 35, 36, 37, 80, 2**23, 2**31)),
        *signed(9.1, 35.03, 87.3, 88.7, 88.8, 89.4, 89.5, 126, 127.9, 65504, 65520, 1e9, 4.05e36),
        *signed(*np.geomspace(TINY, HUGE, 120), *RANDOM.uniform(0, 40, 60), *RANDOM.random(40)),
    ]
)
ANY = f32([INF, -INF, NAN, *FINITE])
MODEST = FINITE[(FINITE == 0) | ((abs(FINITE) > 1e-3) & (abs(FINITE) < 1e3))]
INTS = i32(
    [
        *(0, 1, -1, 2**31 - 1, -(2**31), 2, -2, 6, 31, 32, 3, -7, 12, 13, 17, 33, 34, 46340, 46341),
        *(2**30, -(2**30), 1 - 2**31, 2**24 + 1, 65536, 46340**2, 46340**2 - 1, -300, 277, 16),
        *RANDOM.integers(-(2**31), 2**31, 100) >> RANDOM.integers(0, 31, 100),
    ]
)
WORDS = np.append(INTS.view(u32), u32([65535**2, 65535**2 - 1]))
COUNTS = i32([0, 32, 1, 31, 8, *range(2, 31)])
BOOLS = np.array([False, True])


def ulps(count, absolute=0.0):
    """A bound on the error, as a function of the exact result and the arguments."""
    return lambda exact, *args: count * ULP * abs(exact) + absolute


def of_exp(count):
    """WGSL's `exp` may be 3 + 2|x| ulp off. The arithmetic around it adds `count`."""
    return lambda exact, a: (3 + 2 * min(abs(a), 128) + count) * ULP * abs(exact)


def of_log(exact, a):
    """WGSL's `log` may be 2⁻²¹ off between 1/2 and 2, and 3 ulp elsewhere."""
    return 4 * ULP * abs(exact) + 2**-21 * (0.5 <= a <= 2)


def of_pow(exact, a, b):
    """WGSL's `pow` is `exp2(b * log2(a))`. A product of 64 quotients stays within this too."""
    if a == 0 or math.isinf(a) or math.isinf(b):
        return 0
    log = math.log2(abs(a))
    slack = abs(b) * of_log(log, abs(a)) + (3 + 2 * abs(b * log)) * ULP
    return abs(exact) * np.expm1(slack)


def of_terms(count, terms):
    """For a sum, in which the terms may cancel."""
    return lambda exact, *args: count * ULP * terms(*map(abs, args))


def divisor(x):
    """Where WGSL promises the accuracy of a division."""
    return TINY <= abs(x) <= 2.0**126


@dataclass
class Row:
    text: str
    """An expression of `a`, `b`, `c` and `d`."""
    pools: list
    error: Callable = lambda exact, *args: 0
    oracle: Callable | None = None
    """Without one, it is the expression itself."""
    where: Callable = lambda *args: True
    """Limits the arguments in the loop to those for which WGSL promises something."""
    zeros: bool = False
    """Whether a zero has to have the right sign."""
    wide: bool = True
    """Whether the host computes it in float64 and with Python's ints."""

    @functools.cached_property
    def cases(self):
        first = math.ceil(600 ** (1 / len(self.pools)))
        pools = [pool.tolist() for pool in self.pools]
        found = list(itertools.product(*(pool[:first] for pool in pools)))
        if len(pools) > 1 and any(len(pool) > first for pool in pools):
            random = np.random.default_rng(1)
            found += zip(*(random.choice(pool, 300).tolist() for pool in self.pools), strict=True)
        return [(args, self.exact(args)) for args in found]

    @property
    def names(self):
        return ", ".join("abcd"[: len(self.pools)])

    @functools.cached_property
    def meaning(self):
        return self.oracle or eval(f"lambda {self.names}: {self.text}", {"math": math, "np": np})

    def exact(self, args):
        """A number, or the class of the error."""
        try:
            with np.errstate(all="ignore"):
                return np.asarray(self.meaning(*args)).item()
        except (ArithmeticError, ValueError) as error:
            return type(error)

    def agrees(self, actual, exact, args, error):
        if not isinstance(exact, float):
            return actual == exact
        if math.isnan(exact) or math.isnan(actual):
            return math.isnan(exact) and math.isnan(actual)
        if actual == exact:
            return not self.zeros or math.copysign(1, actual) == math.copysign(1, exact)
        with np.errstate(all="ignore"):
            return math.isfinite(exact) and abs(actual - exact) <= error(exact, *args)

    def agrees_in_f32(self, actual, exact, args):
        if not isinstance(exact, float) or not math.isfinite(exact) or math.isnan(actual):
            return self.agrees(actual, exact, args, self.error)
        with np.errstate(all="ignore"):
            slack = self.error(exact, *args)
        if math.isinf(actual):
            return actual * exact > 0 and abs(exact) + slack > HUGE
        flushed = exact != 0 and abs(exact) - slack < TINY and abs(actual) <= TINY
        return flushed or self.agrees(actual, exact, args, self.error)


def rows(texts, *pools, **fields):
    return [Row(text, list(pools), **fields) for text in texts.split("; ")]


def ufunc(function, *pools, **fields):
    """`math`'s function of the same meaning is the same primitive, unless it has its own row."""
    names = ", ".join("ab"[: len(pools)])
    return Row(f"np.{function.__name__}({names})", list(pools), oracle=function, **fields)


def remainder(a, b):
    return NAN if b == 0 or math.isinf(a) else math.remainder(a, b)


def gamma(a):
    return special.gamma(a) if a > -INF else NAN


def ulp(a):
    return math.ulp(a) * 2**29 if TINY <= abs(a) <= HUGE else max(abs(a), 2.0**-149)


def nextafter(a, b):
    return np.nextafter(f32(a), f32(b))


def smoothstep(a, b, c):
    t = min(max((c - a) / (b - a), 0), 1)
    return float(3 * t**2 - 2 * t**3)


def lgamma_error(exact, a):
    # Below zero it is a difference of logarithms, which cancel near each of its many roots.
    return 48 * ULP * (abs(exact) + (math.lgamma(2 - a) + 1 if -INF < a < -0.5 else 0))


def ratio(a, b):
    return divisor(b)


def turn(a):
    return abs(a) <= math.pi


NUMBERS = ANY[~np.isnan(ANY)]
POSITIVE, UNIT = FINITE[FINITE > 0], FINITE[abs(FINITE) <= 1]
FLOATS = [
    *rows("a + b; a - b; a * b", FINITE, FINITE, error=ulps(1)),
    *rows("np.add(a, b); np.subtract(a, b); np.multiply(a, b)", FINITE, FINITE, error=ulps(1)),
    *rows("a / b; np.divide(a, b)", FINITE, FINITE, error=ulps(2.5), oracle=np.divide, where=ratio),
    *rows(
        "np.mod(a, b); divmod(a, b)[1]",
        ANY,
        ANY,
        error=ulps(1, TINY),
        oracle=np.mod,
        zeros=True,
    ),
    *rows(
        "a // b; np.floor_divide(a, b)",
        FINITE,
        FINITE,
        error=lambda exact, *_: (abs(exact) > 2**24) * 4 * ULP * abs(exact),
        oracle=np.floor_divide,
        where=lambda a, b: b != 0,
        zeros=True,
    ),
    *rows("a % 1.0; a % 4096.0; a % -2.0; a % 0.25", FINITE, error=ulps(1)),
    *rows("math.fmod(a, b)", ANY, ANY, oracle=np.fmod, zeros=True),
    *rows("math.remainder(a, b)", ANY, ANY, oracle=remainder, zeros=True),
    *rows(
        "pow(a, b); np.power(a, b); math.pow(a, b)",
        FINITE,
        FINITE,
        error=of_pow,
        oracle=np.power,
        where=lambda a, b: (b >= 0 or a == 0 or divisor(a)) and abs(b) < 1e4,
    ),
    *rows("a ** b", f32(signed(0.0, 1)), NUMBERS, oracle=np.power),
    *rows("a ** 2; a ** 7; a ** 0; np.square(a)", FINITE, error=ulps(6)),
    *rows("a ** -3", FINITE[FINITE != 0], error=ulps(5), where=lambda a: divisor(a**3)),
    *rows("a ** 0.5", POSITIVE, error=ulps(5)),
    *rows("a < b; a <= b; a > b; a >= b; a == b; a != b; min(a, b); max(a, b)", FINITE, FINITE),
    *rows("a < b; a == b; a >= b", INTS, FINITE),
    *rows("a <= b; a != b", FINITE, WORDS),
    *rows("-a; +a; abs(a); np.abs(a); bool(a); not a; float(a); np.sign(a)", FINITE),
    *rows("np.floor(a); np.ceil(a); np.trunc(a); np.rint(a); np.round(a)", FINITE),
    *rows("math.floor(a); math.ceil(a); math.trunc(a); round(a); int(a)", ANY),
    ufunc(np.fabs, FINITE),
    ufunc(np.sqrt, FINITE[FINITE >= 0], error=ulps(5)),
    ufunc(np.exp, FINITE, error=of_exp(0)),
    ufunc(np.exp2, FINITE, error=of_exp(0)),
    ufunc(np.log, POSITIVE, error=of_log),
    ufunc(np.log2, POSITIVE, error=of_log),
    ufunc(np.log10, POSITIVE, error=of_log),
    *rows("math.log(a)", POSITIVE, error=of_log),
    *rows("math.log(a, 3)", POSITIVE, error=lambda exact, a: 2 * of_log(exact, a)),
    ufunc(np.sin, FINITE, error=ulps(0, 2**-11), where=turn),
    ufunc(np.cos, FINITE, error=ulps(0, 2**-11), where=turn),
    ufunc(np.tan, FINITE, error=ulps(0, 2**-8), where=lambda a: abs(a) <= 1),
    ufunc(np.arcsin, UNIT, error=ulps(4096, 2**-11)),
    ufunc(np.arccos, UNIT, error=ulps(4096, 2**-11)),
    ufunc(np.arctan, FINITE, error=ulps(4096)),
    ufunc(
        np.arctan2,
        FINITE,
        FINITE,
        error=ulps(4096),
        where=lambda a, b: a * b == 0 or divisor(b),
    ),
    ufunc(np.degrees, FINITE, error=ulps(2)),
    ufunc(np.radians, FINITE, error=ulps(2)),
    # Just past its series, log1p has log's 2⁻²¹ on a result of 1/3, and expm1 three times exp's.
    ufunc(np.log1p, ANY, error=ulps(16), where=lambda a: a > -1 or a != a),
    ufunc(np.expm1, ANY, error=of_exp(12)),
    ufunc(np.sinh, ANY, error=of_exp(12)),
    ufunc(np.cosh, ANY, error=of_exp(6)),
    ufunc(np.tanh, ANY, error=ulps(24)),
    ufunc(np.arcsinh, ANY, error=ulps(24)),
    ufunc(np.arccosh, ANY, error=ulps(24)),
    ufunc(np.arctanh, ANY, error=ulps(24), where=lambda a: not abs(a) >= 1),
    ufunc(np.cbrt, ANY, error=ulps(3), zeros=True),
    ufunc(np.hypot, ANY, ANY, error=ulps(6)),
    *rows("math.hypot(a, b, c)", FINITE, FINITE, FINITE, error=ulps(12)),
    *rows("math.dist((a, b), (c, 1.0))", FINITE, FINITE, FINITE, error=ulps(7)),
    ufunc(
        np.logaddexp,
        ANY,
        ANY,
        error=lambda exact, a, b: (
            ULP * (abs(exact) + (20 + 3 * min(abs(a - b), 128)) * np.exp(-abs(a - b)))
        ),
    ),
    *rows("math.erf(a)", ANY, error=ulps(16)),
    *rows("math.erfc(a)", ANY, error=lambda exact, a: (16 + 3 * min(a * a, 128)) * ULP * exact),
    # Each step away from 2 is a product, or a quotient.
    *rows(
        "math.gamma(a)",
        ANY,
        oracle=gamma,
        error=lambda x, a: (12 + 3 * min(abs(a), 50)) * ULP * abs(x),
    ),
    *rows("math.gamma(a)", f32(range(1, 15))),
    *rows(
        "math.lgamma(a)",
        ANY,
        oracle=lambda a: special.gammaln(abs(a) if math.isinf(a) else a),
        error=lgamma_error,
    ),
    ufunc(np.isnan, ANY),
    ufunc(np.isinf, ANY),
    ufunc(np.isfinite, ANY),
    *rows("np.signbit(a); a != a", ANY),
    ufunc(np.copysign, ANY, ANY, zeros=True),
    *rows("np.minimum(a, b); np.maximum(a, b); np.fmin(a, b); np.fmax(a, b)", ANY, ANY),
    *rows("np.clip(a, b, c); np.where(a > 0, b, c)", ANY, ANY, ANY, where=lambda a, *_: a == a),
    *rows("np.nextafter(a, b)", ANY, ANY, oracle=nextafter, wide=False),
    *rows("bitcast(a, u32)", FINITE, oracle=lambda a: f32(a).view(u32)),
    *rows("math.ulp(a)", ANY, oracle=ulp, wide=False),
    *rows("math.frexp(a)[0]; math.frexp(a)[1]; np.frexp(a)[0]", ANY, zeros=True),
    *rows("math.modf(a)[0]; math.modf(a)[1]; np.modf(a)[0]", ANY),
    ufunc(np.ldexp, ANY, INTS, zeros=True),
    *rows("math.isclose(a, b)", ANY, ANY, where=lambda a, b: not 0 < abs(a - b) < TINY),
    *rows("math.isclose(a, b, rel_tol=0.3, abs_tol=0.01)", ANY, ANY),
    *rows(
        "math.fsum((a, b, c))",
        FINITE,
        FINITE,
        FINITE,
        error=ulps(0.5),
        where=lambda *x: all(v == 0 or 1e-30 < abs(v) < 1e38 for v in x),
    ),
    *rows("sum((a, b, c))", MODEST, MODEST, MODEST, error=of_terms(2, lambda *x: sum(x))),
    *rows(
        "math.sumprod((a, b), (c, 2.0))",
        *[MODEST] * 3,
        error=of_terms(2, lambda a, b, c: a * c + 2 * b),
    )
    * hasattr(math, "sumprod"),
    *rows("math.prod((a, b, c))", MODEST, MODEST, MODEST, error=ulps(2)),
    *rows("float(np.float16(a))", ANY, wide=False, where=lambda a: 2**-14 <= abs(a) <= 65504),
    *rows("float(a); a / 7; a * 0.5", INTS, error=ulps(4)),
    *rows("float(a)", WORDS, error=ulps(1)),
    *rows("clamp(a, min(b, c), max(b, c))", FINITE, FINITE, FINITE, oracle=lambda *x: sorted(x)[1]),
    *rows("saturate(a)", FINITE, oracle=lambda a: sorted((a, 0.0, 1.0))[1]),
    *rows("sign(a)", FINITE, oracle=np.sign),
    *rows("fract(a)", FINITE, error=ulps(1), oracle=lambda a: a % 1),
    *rows("step(a, b)", NUMBERS, NUMBERS, oracle=lambda a, b: float(a <= b)),
    *rows("inverse_sqrt(a)", POSITIVE, error=ulps(2), oracle=lambda a: a**-0.5),
    *rows("select(a, b, c)", FINITE, FINITE, BOOLS, oracle=lambda a, b, c: (a, b)[c]),
    *rows(
        "fma(a, b, c)",
        *[MODEST] * 3,
        oracle=lambda a, b, c: a * b + c,
        error=of_terms(2, lambda a, b, c: a * b + c),
    ),
    *rows(
        "mix(a, b, c)",
        *[MODEST] * 3,
        oracle=lambda a, b, c: a + (b - a) * c,
        error=of_terms(4, lambda a, b, c: (a + b) * (1 + c)),
    ),
    *rows(
        "smoothstep(-2.0, 3.0, a)",
        FINITE,
        oracle=lambda a: smoothstep(-2, 3, a),
        error=ulps(16, ULP),
    ),
]


def geometry(text, oracle):
    """Of `u` and `v`. No term of these is above the cube of the largest component."""
    text = re.sub(r"\bv\b", "vec3f(c, 0.5, a)", re.sub(r"\bu\b", "vec3f(a, b, 2.0)", text))
    return Row(
        text,
        [MODEST[abs(MODEST) <= 4]] * 3,
        of_terms(64, lambda *x: max(*x, 2) ** 3),
        lambda a, b, c: oracle(np.array([a, b, 2]), np.array([c, 0.5, a])),
        wide=False,
    )


def refracted(u, v):
    u, v = u / np.linalg.norm(u), v / np.linalg.norm(v)
    return (0.5 * u - (0.5 * (u @ v) + np.sqrt(1 - 0.25 * (1 - (u @ v) ** 2))) * v)[0]


GEOMETRY = [
    *(geometry(text, np.dot) for text in ("dot(u, v)", "u @ v", "np.dot(u, v)", "np.matmul(u, v)")),
    geometry("cross(u, v).y", lambda u, v: np.cross(u, v)[1]),
    geometry("length(u)", lambda u, v: np.linalg.norm(u)),
    geometry("distance(u, v)", math.dist),
    geometry("normalize(u).x", lambda u, v: u[0] / np.linalg.norm(u)),
    geometry("reflect(u, v).z", lambda u, v: (u - 2 * (u @ v) * v)[2]),
    geometry("refract(normalize(u), normalize(v), 0.5).x", refracted),
    geometry("face_forward(v, u, vec3f(1, 0, 0)).y", lambda u, v: v[1] if u[0] < 0 else -v[1]),
    geometry("determinant(mat3x3f(u, v, u.zxy))", lambda u, v: np.linalg.det([u, v, u[[2, 0, 1]]])),
    geometry("(transpose(mat3x3f(u, v, v)) @ u).y", lambda u, v: (np.array([u, v, v]).T @ u)[1]),
]


def bits(n):
    return f"{n % 2**32:032b}"


def from_bits(text, signed):
    return int(text or "0", 2) - (signed and text[:1] == "1") * 2 ** len(text)


def power(a, b):
    if b < 0:
        raise ValueError
    return a ** min(b, 64 + b % 2)


def shift(text):
    def shifted(a, b):
        if not 0 <= b < 32:
            raise ValueError
        return eval(text)

    return shifted


def capped(function):
    """For a count that would take CPython too long, and is far past 2³¹ anyway."""

    def count(n, k=None):
        steps = n if k is None else min(k, n - k) if function is math.comb else k * (k <= n)
        return 2**99 if steps > 40 and n > 0 else function(n) if k is None else function(n, k)

    return count


def whole_numbers(pool):
    is_signed = pool.dtype == i32

    def on_bits(text, function, *more):
        def oracle(a, *rest):
            return from_bits(bits(function(bits(a), *rest)), is_signed)

        return Row(text, [pool, *more], oracle=oracle)

    def field(a, b, c):
        return from_bits(a[max(32 - b - c, 0) : 32 - b], is_signed)

    def inserted(a, b, c, d):
        return int((a[::-1][:c] + bits(b)[::-1][:d] + a[::-1][c + d :])[:32][::-1], 2)

    def leading(a):
        return len(a.lstrip(a[0] if is_signed else "0")) - 1

    return [
        *rows("a + b; a - b; a * b; a // b; a % b; a & b; a | b; a ^ b; a < b", pool, pool),
        *rows("np.minimum(a, b); np.fmax(a, b)", pool, pool),
        *rows("np.gcd(a, b)", pool, pool, oracle=math.gcd),
        *rows("np.lcm(a, b)", pool, pool, oracle=math.lcm),
        *rows("-a; ~a; abs(a); np.sign(a)", pool),
        *rows("a // 8; a % 8; a ** 3; math.isqrt(a)", pool),
        *rows("a << b", pool, i32([-1, *COUNTS]), oracle=shift("a << b")),
        *rows("a >> b", pool, i32([-1, *COUNTS]), oracle=shift("a >> b")),
        *rows("a ** b", pool, COUNTS, oracle=power),
        *rows("cdiv(a, b)", pool, pool, oracle=lambda a, b: -(-a // b)),
        *rows("clamp(a, min(b, c), max(b, c))", pool, pool, pool, oracle=lambda *x: sorted(x)[1]),
        on_bits("count_one_bits(a)", lambda a: a.count("1")),
        on_bits("count_leading_zeros(a)", lambda a: 32 - len(a.lstrip("0"))),
        on_bits("count_trailing_zeros(a)", lambda a: 32 - len(a.rstrip("0"))),
        on_bits("first_leading_bit(a)", leading),
        on_bits("first_trailing_bit(a)", lambda a: a[::-1].find("1")),
        on_bits("reverse_bits(a)", lambda a: int(a[::-1], 2)),
        on_bits("extract_bits(a, b, min(c, 32 - b))", field, COUNTS, COUNTS),
        on_bits("insert_bits(a, b, c, min(d, 32 - c))", inserted, pool, COUNTS, COUNTS),
    ]


def packing(name, dtype):
    """Packing may round a tie either way, so the arguments keep clear of ties."""
    count, top = 4 // np.dtype(dtype).itemsize, np.iinfo(dtype).max
    low, sizes = -(np.iinfo(dtype).min < 0), np.clip(FINITE.astype(float), -1, 1) * top
    return [
        *rows(
            f"pack{name}(vec{count}f(0.0, a{', 0.0' * (count - 2)}))",
            FINITE[abs(sizes % 1 - 0.5) > 0.01],
            oracle=lambda a: (
                int(dtype(round(np.clip(a, low, 1) * top)).tobytes()[::-1].hex(), 16) << 32 // count
            ),
        ),
        *rows(
            f"unpack{name}(a).y",
            WORDS,
            oracle=lambda a: max(u32([a]).view(dtype)[1] / top, -1.0),
            error=ulps(3),
            wide=False,
        ),
    ]


def pcg(state):
    state = (state * 747796405 + 2891336453) % 2**32
    word = ((state >> ((state >> 28) + 4)) ^ state) * 277803737 % 2**32
    return (word >> 22) ^ word


def numpy_on_bools(calls):
    return [Row(f"np.{call}", [BOOLS, BOOLS]) for call in calls.split("; ")]


HALVES = np.arange(0, 2**16, 97, dtype=np.uint16).view(np.float16)
HALVES = HALVES[np.isfinite(HALVES) & (abs(HALVES) >= 2**-14)].view(np.uint16).astype(u32)
INTEGERS = [
    *whole_numbers(INTS),
    *whole_numbers(WORDS),
    *rows("a ** b", i32([0, 1, -1]), INTS, oracle=power),
    *rows("np.bitwise_and(a, b); np.bitwise_or(a, b)", INTS, INTS),
    *rows("a // -8; a % -8; np.invert(a); round(a); math.floor(a)", INTS),
    *rows("math.factorial(a)", INTS, oracle=capped(math.factorial)),
    *rows("math.perm(a, b)", INTS, INTS, oracle=capped(math.perm)),
    *rows("math.comb(a, b)", INTS, INTS, oracle=capped(math.comb)),
    *rows("len(range(a, b, c))", INTS, INTS, INTS, where=lambda a, b, c: abs(b - a) < 2**31),
    *packing("4x8unorm", np.uint8),
    *packing("4x8snorm", np.int8),
    *packing("2x16unorm", np.uint16),
    *packing("2x16snorm", np.int16),
    *rows("pack2x16float(vec2f(a, 0.0))", ANY, oracle=lambda a: np.float16(a).view(np.uint16)),
    *rows("unpack2x16float(a).x", HALVES, oracle=lambda a: np.uint16(a).view(np.float16)),
    *rows("random(a, b)", INTS, WORDS, oracle=lambda a, b: (pcg(pcg(b) ^ pcg(~a)) >> 8) / 2**24),
    *rows("a + b; a - b; a * b; a // b; a % b; a ** b; a << b; a >> b; -a; abs(a)", BOOLS, BOOLS),
    *rows(
        "a & b; a | b; a ^ b; a < b; a == b; sum((a, b)); any((a, b)); all((a, b))", BOOLS, BOOLS
    ),
    *rows(
        "math.gcd(a, b); math.lcm(a, b); math.comb(a, b); math.isqrt(a); round(a); math.ceil(a)",
        BOOLS,
        BOOLS,
    ),
    *rows("math.hypot(a, b); math.ldexp(a, b); math.cosh(a)", BOOLS, BOOLS, error=ulps(12)),
    *rows("np.logical_and(a, b); np.logical_or(a, b); np.logical_xor(a, b)", FINITE, INTS),
    *rows("np.logical_not(a); np.bool_(a)", FINITE),
    *numpy_on_bools("add(a, b); multiply(a, b); minimum(a, b); fmax(a, b); power(a, b); abs(a)"),
    *numpy_on_bools("invert(a); square(a); bitwise_xor(a, b); where(a, b, a); signbit(a); rint(a)"),
]
ROWS = FLOATS + GEOMETRY + INTEGERS
each_row = pytest.mark.parametrize(
    "row", ROWS, ids=[f"{row.text} of {row.pools[0].dtype}" for row in ROWS]
)


def assert_none_wrong(wrong):
    assert not wrong, f"{len(wrong)} of (arguments, actual, exact): {wrong[:6]}"


def is_fault(exact, dtype):
    return isinstance(exact, type) or (dtype == i32 and not -(2**31) <= exact < 2**31)


def spread(cases, count):
    return cases[:: max(len(cases) // count, 1) | 1]


@pytest.mark.slow
@each_row
def test_in_the_loop(row, module):
    function = module(f"function = elementwise(lambda {row.names}: {row.text})").function

    def run(cases):
        columns = zip(*(args for args, _ in cases), strict=True)
        return function(*(np.array(x, y.dtype) for x, y in zip(columns, row.pools, strict=True)))

    cases = [case for case in row.cases if row.where(*case[0])]
    results = run(cases)  # A fault gives any value here, but has to end.
    dtype = results.dtype
    faults = [case for case in cases if is_fault(case[1], dtype)]
    sound = [case for case in cases if not is_fault(case[1], dtype)]
    assert dtype.kind.replace("u", "i") == np.asarray(sound[0][1]).dtype.kind

    def check(cases, results):
        assert_none_wrong(
            [
                (args, actual, exact)
                for (args, exact), actual in zip(cases, results.tolist(), strict=True)
                if not is_fault(exact, dtype)
                and not row.agrees_in_f32(actual, exact % 2**32 if dtype == u32 else exact, args)
            ]
        )

    check(cases, results)
    for context in [lambda: use_device("sim"), *[checked] * (bool(faults) and dtype == i32)]:
        with context():
            check(some := spread(sound, 120), run(some))
            for case in spread(faults, 8):
                with pytest.raises((ArithmeticError, ValueError)):
                    run([case])
                    pytest.fail(f"no fault for {case}")


def check_printed(row, cases, printed):
    """The host has Python's own numbers, so its results are held to float64."""

    def within_float64(exact, *args):
        # CPython's own lgamma is only this good near its roots.
        return (
            1e-14 * (abs(exact) + ("lgamma" in row.text)) + 1e-7 * row.error(exact, *args) + 1e-307
        )

    wrong = []
    for (args, exact), line in zip(cases, printed.splitlines(), strict=True):
        actual = eval(line, {"inf": INF, "nan": NAN})
        if any(pool.dtype == u32 for pool in row.pools) and type(exact) is int:
            exact %= 2**32
        if not row.wide:
            with np.errstate(over="ignore"):
                actual = float(f32(actual)) if isinstance(actual, float) else actual
            right = row.agrees_in_f32(actual, exact, args)
        else:
            right = row.agrees(actual, exact, args, within_float64)
        if not right:
            wrong.append((args, actual, exact))
    assert_none_wrong(wrong)


def printable(cases, count):
    return spread([(args, x) for args, x in cases if not isinstance(x, type) and x != 2**99], count)


@each_row
def test_on_the_host(row, module, capsys):
    types = {"f": "float", "i": "int", "u": "u32", "b": "bool"}
    parameters = [f"{x}: {types[y.dtype.kind]}" for x, y in zip("abcd", row.pools, strict=False)]
    cases = printable(row.cases, 40)
    if row.wide and (row.oracle is None or isinstance(row.oracle, np.ufunc)):
        beyond = [
            tuple(x * scale if isinstance(x, float) else x for x in args)
            for args, _ in spread(cases, 12)
            for scale in (1.1, 1e100, 1e-100)
        ]
        cases += printable([(args, row.exact(args)) for args in beyond], 100)
    constants = printable(
        [x for x in row.cases if not (type(x[1]) is float and HUGE < abs(x[1]) < INF)], 12
    )
    made = module(f"""
        @kernel
        def before({", ".join(parameters)}):
            print({row.text})
            for _ in threads(0):
                pass

        @kernel
        def folded(cases: Const[tuple]):
            for {row.names}, in cases:
                print({row.text})
            for _ in threads(0):
                pass
    """)

    def typed(args):
        return tuple(u32(x) if y.dtype == u32 else x for x, y in zip(args, row.pools, strict=True))

    with use_device("sim"):
        for args, _ in cases:
            made.before(*args)
        check_printed(row, cases, capsys.readouterr().out)
        made.folded(tuple(typed(args) for args, _ in constants))
        check_printed(row, constants, capsys.readouterr().out)


COOPERATING = ("atomic_", "subgroup_", "workgroup", "local", "shared", "barrier", "threads")
NOT_NUMERIC = """ascontiguousarray breakpoint empty empty_like enumerate full full_like isinstance
list print reversed tuple type unroll zeros zeros_like zip current_device pieces
grad value_and_grad vjp jvp"""
ELSEWHERE = """Rng all angle any array complex complex64 conjugate copy cross diag equal eye
identity imag max min negative not_equal ones outer prod real shape sum trace transpose"""
"""Those for complex numbers, vectors and matrices, which have their own tests."""


def test_every_built_in_has_a_row():
    nodes = [node for row in ROWS for node in ast.walk(ast.parse(row.text))]
    scope = {**vars(pywgsl), "math": math, "np": np}
    called = {eval(ast.unparse(node.func), scope) for node in nodes if isinstance(node, ast.Call)}
    swept = {PRIMITIVES.get(each, each) for each in called}
    public = {
        each
        for module in (builtins, math, np, pywgsl)
        for each in vars(module).values()
        if callable(each)
    }
    known = public & {*PRIMITIVES, *FORMS, *SUBSTITUTES}
    missing = {each.__name__ for each in known if PRIMITIVES.get(each, each) not in swept}
    left = {name for name in missing if not name.startswith(COOPERATING)}
    assert left == {*NOT_NUMERIC.split(), *ELSEWHERE.split()}
    assert set(BINARY) <= set(map(type, nodes))
