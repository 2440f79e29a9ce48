"""Host code in JavaScript has Python's meaning. CPython and NumPy give the right values."""
# ruff: noqa: E501  (tables of expressions)

import itertools
import math

import numpy as np
import pytest

import pywgsl

from . import node

INTS = """
a + b | a - b | a * b | a // b | a % b | -a | abs(a) | ~a | a & b | (a or b) | a ^ b | min(a, b) | a ** 2
a << b % 20 | a >> abs(b) | (a << 20) // 7 & 2**30 - 1 | divmod(a, b) | a / (b or 1) | max(a, b, 3)
round(a / 2) | math.gcd(a, b) | math.lcm(a, b % 99) | math.isqrt(a)
a < b | a == b | not a | len(range(a % 50, b % 9, -3)) | math.copysign(1, 0 * a) | cdiv(a, 3)
(a, b, 5)[b % 5 - 1] | walk(a % 9, b % 7, b % 3 - 1) | TABLE[a % 400] | a < b + 0.5
"""
FLOATS = """
a + b | a * b | a // b | a % b | abs(a) | min(a, b) | max(a, b) | round(a) | int(a) | math.floor(a)
math.ceil(a) | math.trunc(a) | (abs(a) + 1) ** b | math.fmod(a, b) | math.copysign(a, b) | math.atan2(a, b)
math.exp(b) | math.log1p(abs(a)) | math.tanh(a) | math.hypot(a, b) | math.cbrt(a) | math.asinh(a)
math.degrees(a) | math.ldexp(a, 3) | math.isnan(a) | math.isinf(a) | bool(a) | float(f32(a / 3))
(complex(a, b) + 1j).imag | abs(complex(a, b) * 2)
"""
ROUGH = """
math.erf(b) | math.gamma(abs(b)) | cmath.exp(complex(b, 1)).real | (complex(b, 2) / (3 - 1j)).imag
math.remainder(7.0, b) | mix(1.0, 2.0, b) | smoothstep(0.0, 9.0, b) | fract(b) | math.frexp(b)
vec3f(b, 1, 2) * 2 + 1 | normalize(vec2f(b, 1)) | cross(vec3f(b, 1, 2), vec3f(3, b, 5)) | vec2f(b, 1).yx
mat2x2f(b, 1, 2, 3) @ vec2f(1, b) | (mat2x2f(b, 1, 2, 3) @ mat2x2f(1, b, 0, 2)).T | length(vec2f(b, 2))
np.linalg.det(mat3x3f(b, 1, 2, 3, 4, 5, 6, 7, 9)) | vec2f(b, 1) == vec2f(2, 1) | np.sign(b)
reflect(vec2f(b, 1), vec2f(0, 1)) | refract(vec2f(0.6, -0.8), vec2f(0, 1), 1 / abs(b)) | step(1.0, b)
distance(vec2f(b, 1), vec2f(0, 3)) | clamp(b, 0.0, 1.0) | inverse_sqrt(abs(b)) | saturate(b) | fma(b, b, 1.0)
face_forward(vec2f(1, 0), vec2f(b, 1), vec2f(1, 0)) | unpack2x16float(pack2x16float(vec2f(b, -1e-6)))
unpack4x8snorm(pack4x8snorm(vec4f(b / 9))) | pack2x16unorm(vec2f(b / 9, 1)) | vec2i(int(b), 7) // 2
"""
WORDS = """
u32(b % 9) - u32(5) | u32(abs(b)) * u32(4000000000) | ~u32(abs(b)) | u32(abs(b)) << 30 | u32(abs(b)) ** 31
i64(a) * 2**31 + b | i64(a) // 7 | u64(abs(b)) - u64(9) | i64(a) < 0.5 | float(i64(a) >> 1) | u8(b % 256)
bitcast(float(b), u32) | bitcast(a, u32) | bitcast(vec2i(a, b), i64) | count_leading_zeros(a)
count_trailing_zeros(a) | count_one_bits(a) | first_leading_bit(a) | first_trailing_bit(a)
reverse_bits(a) | extract_bits(a, 2, b % 40) | insert_bits(a, b, 3, 7) | Rng(a, b).integers(1000)
"""
HEAD = """
import cmath
TABLE = np.arange(400) ** 2
TABLE.setflags(write=False)

def walk(start, stop, step):
    total = 0
    for k in range(start, stop, step):
        if k == 3:
            continue
        elif k == 7:
            total -= 100
        while total < k:
            total += 2
    return total
"""
WHOLE = list(itertools.product([-7, 0, 5, 2**31 - 1, -(2**31)], [2, -3, 0, 33]))
REAL = list(itertools.product([2.5, -0.5, 3.5, -7.25, 1e10 + 0.1, 0.0], [2.0, -0.75, 7.1]))


def kernels_for(module, lines, kind):
    texts = [line.replace("(a or b)", "a | b") for line in lines]
    heads = (f"def f{k}(a: {kind}, b: {kind}):\n    return {x}\n" for k, x in enumerate(texts))
    found = vars(module(HEAD + "\n".join(heads)))
    return {f"f{k}": found[f"f{k}"] for k in range(len(texts))}


@pytest.mark.parametrize(
    ("table", "kind", "pairs", "tolerance"),
    [
        (INTS, "int", WHOLE, 0),
        (FLOATS, "float", REAL, 1e-14),
        (ROUGH, "float", REAL[:3], 1e-5),
        (WORDS, "int", WHOLE, 0),
    ],
    ids=["ints", "floats", "library", "words"],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_arithmetic(module, tmp_path, table, kind, pairs, tolerance):
    lines = table.strip().replace("\n", " | ").split(" | ")
    functions = kernels_for(module, lines, kind)
    pywgsl.export(tmp_path / "web", **functions)
    calls = [(name, *pair) for name in functions for pair in pairs]
    for (name, *pair), found in zip(calls, node.outcomes(tmp_path / "web", *calls), strict=True):
        label = lines[int(name[1:])], pair, found
        try:
            wanted = functions[name](*pair)
        except (ZeroDivisionError, ValueError, IndexError) as error:
            assert found.get("error") == type(error).__name__, label
            continue
        if type(wanted) is int and abs(wanted) >= 2**53:
            assert found.get("error") == "OverflowError" and "2**53" in found["message"], label
        elif tolerance:
            assert np.allclose(found.get("result", math.nan), np.asarray(wanted), tolerance, 0), (
                label
            )
        else:
            assert np.asarray(wanted).tolist() == found.get("result"), label


def test_the_edges_of_javascripts_numbers(module, tmp_path):
    lines = ["1 << a", "a * a * b", "int(a * math.inf)", "int(b * 1e30)", "i8(a * 9)"]
    pywgsl.export(tmp_path / "web", **kernels_for(module, lines, "int"))
    calls = [("f0", 40, 0), ("f0", 53, 0), ("f1", 2**26, 1), ("f1", 2**26, 2), ("f2", 0, 0)]
    found = node.outcomes(tmp_path / "web", *calls, ("f2", 1, 0), ("f3", 0, 1), ("f4", 15, 0))
    over = "OverflowError"
    wanted = [2**40, over, 2**52, over, "ValueError", over, over, over]
    assert [each.get("error") or each["result"] for each in found] == wanted


def test_messages_are_formatted_as_in_python(module, tmp_path):
    whole = ["", "d", "5d", "<5", "*^7", "+05d", "x", "#06X", "b", ",", " d", ".2f", "e"]
    real = ["", ".0f", ".2f", "8.3f", "e", ".0e", ".3E", "g", ".2g", ".3", "+.1%", ",.1f", "010.2f"]
    fields = [f"{{a:{x}}}" for x in whole] + [f"{{b:{x}}}" for x in real]
    text = "|".join([*fields, "{a > 0} {b!r} {(a, b)} {complex(a, b)} {{}}"])
    source = f"def f(a: int, b: float):\n    if a != 1:\n        raise ValueError(f'{text}')\n    return a"
    pywgsl.export(tmp_path / "web", function := module(source).f)
    floats = [2.5, 0.125, -0.0, 1e-5, 1e16, 123456.789, 1e22, 0.1, 100.0, math.inf, math.nan]
    calls = [("f", *pair) for pair in zip(itertools.cycle([0, -42, 1234567]), floats)]
    for call, found in zip(calls, node.outcomes(tmp_path / "web", *calls), strict=True):
        with pytest.raises(ValueError) as caught:
            function(*call[1:])
        assert found["message"] == str(caught.value)


VIEWS = """
x[k] | x[:, k, ...] | x[k:] | x[::k] | x[k::-2, None] | x[..., :k] | x.T | x.transpose(k, 1 - k)
x.reshape(k, -1) | x[:, ::2].reshape(-1) | x[:1].broadcast_to((k, 6)) | ascontiguousarray(x.T[::-1])
x[1:].view(u8)[:, k:] | x[::2].view(i16) | x[:, :k].view(u32)
"""


@pytest.mark.parametrize("dtype", ["f32", pytest.param("i64", marks=pytest.mark.slow)])
def test_views(module, tmp_path, dtype):
    lines = VIEWS.strip().replace("\n", " | ").split(" | ")
    heads = (
        f"def f{k}(x: Array2D[{dtype}], k: int):\n    return {x}\n" for k, x in enumerate(lines)
    )
    found, x = (
        vars(module("\n".join(heads))),
        np.arange(24).reshape(4, 6).astype(vars(pywgsl)[dtype]),
    )
    pywgsl.export(tmp_path / "web", *(found[f"f{k}"] for k in range(len(lines))))
    calls = [(f"f{k}", x, n) for k in range(len(lines)) for n in (-7, -1, 0, 1, 3, 8)]
    scope = vars(pywgsl) | {"ascontiguousarray": np.ascontiguousarray, "np": np}
    for (name, _, k), own in zip(calls, node.outcomes(tmp_path / "web", *calls), strict=True):
        line = lines[int(name[1:])].replace("x[:1].broadcast_to(", "np.broadcast_to(x[:1], ")
        try:
            wanted = eval(line, scope | {"x": x, "k": k})
        except (ValueError, IndexError) as error:
            assert isinstance(error, eval(own.get("error", "KeyError"))), (line, k)
        else:
            np.testing.assert_array_equal(own.get("result"), wanted, f"{line} {k}", strict=True)
