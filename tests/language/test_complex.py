"""Complex numbers against `cmath`, on both sides of each branch cut."""

import cmath
import itertools
import math

import numpy as np
import pytest

import pywgsl
from pywgsl import Array, CompileError, Const, asarray, elementwise, empty_like, kernel, threads

from .. import tint

PARTS = [0.0, 1e-12, 1e-3, 0.3, 0.9, 1.0, 1.25, 3.0]
POINTS = [complex(*pair) for pair in itertools.product([*PARTS, *(-x for x in PARTS)], repeat=2)]
FAR = [1e30 + 2e30j, -3e38 + 1e38j, -1e25 - 0j, 1e-20 - 1e25j]
NAMES = "sqrt exp log log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh phase"


@kernel
def mapped(function: Const[object], z: Array[complex]):
    out = empty_like(z)
    for i in threads(len(z)):
        out[i] = function(z[i])
    return out


def check(function, points, tolerance=2e-5):
    pairs = []
    for z in np.complex64(points).tolist():
        try:
            pairs.append((z, function(z)))
        except (ValueError, ZeroDivisionError):  # a pole
            continue
    given, wanted = np.array(pairs).T
    found = mapped(function, given.astype(np.complex64))
    np.testing.assert_allclose(found, wanted, tolerance, 1e-30)


@pytest.mark.usefixtures("gpu_and_simulator")
@pytest.mark.parametrize("name", NAMES.split())
def test_cmath(name):
    grows = name in ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")
    check(getattr(cmath, name), POINTS + FAR * (not grows), 1e-4)


@pytest.mark.usefixtures("everywhere")
@pytest.mark.parametrize(
    "function",
    [
        lambda z: (z + 2j) * (1.5 - z) - z.conjugate() / 4 + 3 * -z + 20,
        lambda z: (1e25 + 2e25j) / (z * 1e20 + 7e20j),
        lambda z: z**2 + z**-3,
        lambda z: z**0.5,
        lambda z: z ** (1 - 0.5j),
        lambda z: 2**z,
        lambda z: complex(z.imag, abs(z)) + complex(z, z) + 20,
        lambda z: cmath.rect(*cmath.polar(z)),
        lambda z: cmath.log(z, 3),
        lambda z: (z == 1) + 2 * (z != 1j) + 4 * bool(z) + 8 * cmath.isclose(z, 1, rel_tol=0.01),
        lambda z: z if z.real > 0 else 2,
        lambda z: np.conj(z) * np.abs(z) + np.angle(z) * np.real(z) + np.imag(z) + np.sign(z) + 20,
        lambda z: np.sqrt(z) + np.exp(z) + np.exp2(z) + np.square(z) + 40,
        lambda z: np.expm1(z),
        lambda z: cmath.sqrt(z.real) + cmath.isfinite(z) + cmath.isnan(z) + np.isinf(z),
    ],
)
def test_operators_and_numpys_functions(function):
    check(function, [z for z in POINTS if abs(z) > 1e-4], 1e-4)


TURNS = tuple(cmath.exp(-2j * math.pi * k / 200) for k in range(200))


@kernel
def fourier(x: Array[complex], gain: complex):
    out, energy, product = pywgsl.zeros(len(x), complex), 0, 1
    for k, n in threads(len(x), len(x)):
        out[k] += x[n] * TURNS[k * n * (200 // len(x)) % 200] * gain
    for k in threads(len(x)):
        energy += out[k] * out[k].conjugate()
        product *= x[k] / abs(x[k])
    return out, energy / len(x), product, gain * 1j


@pytest.mark.usefixtures("everywhere")
def test_arrays_tables_reductions_and_parameters():
    x = np.random.default_rng(0).normal(size=(40, 2)).astype(np.float32).view(np.complex64)[::2, 0]
    out, energy, product, turned = fourier(x, 0.6 - 0.8j)
    np.testing.assert_allclose(out, np.fft.fft(x) * (0.6 - 0.8j), atol=1e-4)
    np.testing.assert_allclose([energy, product], [x @ x.conj(), np.prod(x / abs(x))], 1e-5)
    assert turned == (0.6 - 0.8j) * 1j and out.dtype == np.complex64


def test_browsers_take_it():
    tint.assert_accepts(fourier.wgsl, mapped.specialize(function=cmath.acosh).wgsl)


@pytest.mark.usefixtures("everywhere")
def test_elementwise_and_print(capsys):
    @kernel
    def say(z: Array[complex]):
        for i in threads(1):
            print(z[i], f"{z[i] * 2:.1f}")

    z = asarray([0.1 + 2j, 3])
    assert elementwise(lambda a, b: a * b)(z, 2j).tolist() == (z.numpy() * 2j).tolist()
    say(z)
    pywgsl.synchronize()
    assert capsys.readouterr().out == "(0.1+2j) 0.2+4.0j\n"


@pytest.mark.parametrize(
    "function",
    [
        lambda z: z < 1,
        lambda z: math.sqrt(z),
        lambda z: float(z),
        lambda z: z // 2,
        lambda z: max(z, 1),
    ],
)
def test_what_python_refuses_does_not_compile(function):
    with pytest.raises(TypeError):
        function(1j)
    with pytest.raises(CompileError, match="complex") as caught:
        _ = mapped.specialize(function=function).wgsl
    assert "pywgsl's fault" not in str(caught.value)
