"""Every built-in, against `math` in float64 or against NumPy."""

import math

import numpy as np
import pytest

import pywgsl
from pywgsl import (
    Array,
    Array2D,
    bitcast,
    elementwise,
    f32,
    i32,
    kernel,
    random,
    threads,
    u32,
    vec2f,
    vec3f,
    vec4f,
    wgsl_function,
)
from pywgsl.language.primitive import PRIMITIVES
from pywgsl.selftest import numbers

from .. import tint
from ..support import floats, ints

NAN, INF = np.nan, np.inf


def applied(function, *arrays):
    return elementwise(lambda *values: function(*values))(*arrays)


@pytest.mark.parametrize("name", numbers.UNARY)
def test_functions_of_one_float(name):
    numbers.check(name)


@pytest.mark.parametrize(
    "function",
    [
        math.atan2,
        math.hypot,
        math.copysign,
        math.fmod,
        math.remainder,
        min,
        max,
        np.logaddexp,
        math.isclose,
        pywgsl.step,
    ],
    ids=lambda function: function.__name__,
)
def test_functions_of_two_floats(function):
    a, b = floats(-7.5, -1, 0, 0.25, 2, 9), floats(-4, -0.5, 2, 8)
    expected = [[function(x, y) for y in b.tolist()] for x in a.tolist()]
    np.testing.assert_allclose(
        applied(function, a[:, None], b), expected, 5e-4 if function is math.atan2 else 2e-6
    )


def test_atan2_on_the_axes():
    y, x = floats(0, 0, 0, 1, -1), floats(1, -1, 0, 0, 0)
    np.testing.assert_allclose(applied(math.atan2, y, x), np.arctan2(y, x), 1e-6)


def test_functions_on_the_parts_of_a_float():
    x = floats(1.5, -0.3, 1e30, -7e-20, 0)
    for part in range(2):
        for function in (math.frexp, math.modf):
            actual = applied(lambda v, f=function, k=part: f(v)[k], x)
            assert actual.tolist() == [function(v)[part] for v in x.tolist()]
    exponents = ints(3, -2, -190, 180, 5)
    np.testing.assert_array_equal(applied(math.ldexp, x, exponents), np.ldexp(x, exponents))
    np.testing.assert_array_equal(applied(np.nextafter, x, f32(1)), np.nextafter(x, f32(1)))
    np.testing.assert_array_equal(applied(math.ulp, x[:4]), np.spacing(abs(x[:4])))


@pytest.mark.parametrize("function", [math.gcd, math.lcm, math.comb, math.perm, pywgsl.cdiv, pow])
def test_functions_of_two_ints(function):
    a, b = ints(0, 1, 6, 12, 15), ints(1, 2, 5, 7)
    assert applied(function, a[:, None], b).tolist() == [
        [function(x, y) for y in b.tolist()] for x in a.tolist()
    ]


def test_functions_of_one_int():
    n = ints(0, 1, 15, 16, 46340**2 - 1, 46340**2, 2**31 - 1)
    assert applied(math.isqrt, n).tolist() == [math.isqrt(v) for v in n.tolist()]
    assert applied(np.floor, n).tolist() == n.tolist()
    assert applied(math.factorial, ints(0, 5, 12)).tolist() == [1, 120, math.factorial(12)]
    assert applied(pywgsl.cdiv, ints(-7, 7, -7), ints(2, -2, -2)).tolist() == [-3, -3, 4]


def test_powers_that_drivers_get_wrong():
    base, exponent = floats(-2, 0, 10, -2, 0, 2, -8), floats(2, 0, 5, -3, 2.5, 100, 0.5)
    np.testing.assert_allclose(
        applied(pow, base, exponent), [4, 1, 1e5, -0.125, 0, 2.0**100, NAN], 2e-5
    )
    assert applied(pow, base, exponent)[2] == 1e5
    assert applied(lambda x: x**2 + x**5 + x**-1 + x**0, floats(-2)).tolist() == [-27.5]


def test_nan_and_inf_are_exact():
    x = floats(NAN, INF, -INF, 1, 0)
    for function in (math.isnan, math.isinf, math.isfinite, np.isnan):
        assert applied(function, x).tolist() == [function(v) for v in x.tolist()]
    assert applied(lambda v: v != v, x).tolist() == [True, False, False, False, False]
    assert applied(lambda v: v == v, x).tolist() == [False, True, True, True, True]
    for function in (np.minimum, np.maximum, np.fmin, np.fmax):
        np.testing.assert_array_equal(applied(function, x[:, None], x), function(x[:, None], x))


CONSTANTS = [
    (lambda x: x / 0.0, INF),
    (lambda x: 1.0 / 0.0, INF),
    (lambda x: math.log(0.0), -INF),
    (lambda x: math.inf - math.inf, NAN),
    (lambda x: math.sqrt(-1.0), NAN),
    (lambda x: min(x, math.inf), 2),
    (lambda x: max(x, 3.4028235e38), np.finfo(f32).max),
    (lambda x: bitcast(u32(0x7F800000), f32), INF),
    (lambda x: vec2f(x, 1.0).x * vec2f(math.inf, 1.0)[int(x) - 1], 2),
]


@pytest.mark.parametrize(("function", "expected"), CONSTANTS)
def test_constants_that_wgsl_cannot_fold(function, expected):
    np.testing.assert_array_equal(elementwise(function)(floats(2)), [expected])


def test_tint_accepts_the_library():
    functions = [lambda x, f=row[0]: f(x) for row in numbers.UNARY.values()] + [
        row[0] for row in CONSTANTS
    ]
    tint.assert_accepts(*(elementwise(lambda x: function(x)).wgsl for function in functions))  # noqa: B023


BITS = {
    pywgsl.count_one_bits: lambda bits: bits.count("1"),
    pywgsl.count_leading_zeros: lambda bits: 32 - len(bits.lstrip("0")),
    pywgsl.count_trailing_zeros: lambda bits: 32 - len(bits.rstrip("0")),
    pywgsl.first_leading_bit: lambda bits: (len(bits.lstrip("0")) - 1) % 2**32,
    pywgsl.first_trailing_bit: lambda bits: bits[::-1].find("1") % 2**32,
    pywgsl.reverse_bits: lambda bits: int(bits[::-1], 2),
    lambda x: pywgsl.extract_bits(x, 4, 8): lambda bits: int(bits[-12:-4], 2),
    lambda x: pywgsl.insert_bits(x, 5, 4, 3): lambda bits: int(bits[:-7] + "101" + bits[-4:], 2),
}


@pytest.mark.parametrize("function", BITS)
def test_bit_functions_on_the_device_and_the_host(function):
    words = np.array([0, 1, 0x80000000, 0xFFFFFFFF, 0x00F0F120], u32)
    expected = [BITS[function](f"{word:032b}") for word in words]
    assert applied(function, words).tolist() == [function(word) for word in words] == expected
    assert applied(function, words.view(i32)).tolist() == [
        function(x) for x in words.view(i32).tolist()
    ]


GEOMETRY = [
    lambda a, b: pywgsl.cross(a, b),
    lambda a, b: pywgsl.normalize(a) * pywgsl.dot(a, b) + pywgsl.length(a) - pywgsl.distance(a, b),
    lambda a, b: pywgsl.mix(a, b, 0.25) + pywgsl.fma(a, b, 2.0) + pywgsl.clamp(a, -0.5, 0.5),
    lambda a, b: pywgsl.smoothstep(-1.0, 1.0, a) + pywgsl.step(b, a) + pywgsl.select(a, b, a.x > 0),
    lambda a, b: pywgsl.reflect(a, pywgsl.normalize(b)) + pywgsl.face_forward(a, b, a),
    lambda a, b: pywgsl.refract(pywgsl.normalize(a), pywgsl.normalize(b), 0.9),
    lambda a, b: np.maximum(a, b) + np.tanh(a) + abs(b) ** 1.5 + a // 0.5 + np.clip(a, 0.0, 1.0),
    lambda a, b: pywgsl.unpack4x8unorm(pywgsl.pack4x8unorm(vec4f(a, b.x))).xyw,
    lambda a, b: pywgsl.unpack4x8snorm(pywgsl.pack4x8snorm(vec4f(a, b.x))).xyw,
    lambda a, b: vec3f(pywgsl.unpack2x16unorm(pywgsl.pack2x16unorm(a.xy)), 0),
    lambda a, b: vec3f(pywgsl.unpack2x16snorm(pywgsl.pack2x16snorm(a.xy)), 0),
    lambda a, b: vec3f(pywgsl.unpack2x16float(pywgsl.pack2x16float(a.zy)), 0),
]


@pytest.mark.parametrize("function", GEOMETRY)
def test_vector_functions_agree_with_their_numpy_meaning(function):
    @kernel
    def run(a: Array[vec3f], b: Array[vec3f], out: Array[vec3f]):
        for i in threads(len(out)):
            out[i] = function(a[i], b[i])

    a, b, out = np.random.default_rng(0).standard_normal((3, 9, 3)).astype(f32)
    run(a, b, out)
    np.testing.assert_allclose(
        out, [function(vec3f(x), vec3f(y)) for x, y in zip(a, b, strict=True)], atol=1e-5
    )


def test_random_is_uniform_and_the_same_as_on_the_host():
    @kernel
    def draw(out: Array2D[f32]):
        for seed, counter in threads(out.shape):
            out[seed, counter] = random(seed - 1, counter)

    out = np.zeros((3, 40_000), f32)
    draw(out)
    assert out[:, :50].tolist() == [[random(seed, k) for k in range(50)] for seed in (-1, 0, 1)]
    counts, _ = np.histogram(out, 20, (0, 1))
    assert out.max() < 1 and ((counts - 6000) ** 2 / 6000).sum() < 43.8  # chi-squared, p = 0.001
    assert abs(np.corrcoef([*out[:, 1:], out[0, :-1]]) - np.eye(4)).max() < 0.02


@wgsl_function("return countOneBits(a ^ b);")
def hamming(a: u32, b: u32) -> u32:
    return u32(int(a ^ b).bit_count())


def test_a_function_with_a_wgsl_body():
    @kernel
    def distances(words: Array[u32], mask: u32):
        extra = hamming(mask, 0)
        for i in threads(len(words)):
            countOneBits = hamming(words[i], b=mask)
            words[i] = 100 * countOneBits + extra

    words = np.array([0, 7, 0xF0], u32)
    distances(words, 3)
    assert words.tolist() == [202, 102, 602]


def test_a_wgsl_body_that_is_not_valid():
    @wgsl_function("return nonsense(x);")
    def broken(x: f32) -> f32:
        return x

    with pytest.raises(pywgsl.CompileError, match="WGSL body of a @wgsl_function is not valid"):
        applied(broken, floats(1))


def test_the_whole_math_module_is_known():
    from pywgsl.frontend.forms import FORMS
    from pywgsl.stdlib.numeric import SUBSTITUTES

    functions = {x for name, x in vars(math).items() if callable(x) and not name.startswith("_")}
    assert functions - {*PRIMITIVES, *FORMS, *SUBSTITUTES} == set()
