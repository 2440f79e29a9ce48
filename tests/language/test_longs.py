"""i64 and u64 against CPython's integers, and the narrow element types against NumPy."""

import itertools
import math
import operator
from typing import NamedTuple

import numpy as np
import pytest
import torch

import pywgsl
from pywgsl import (
    Array,
    Array2D,
    CompileError,
    asarray,
    bf16,
    checked,
    clamp,
    count_leading_zeros,
    count_one_bits,
    count_trailing_zeros,
    elementwise,
    empty,
    f16,
    f32,
    i8,
    i16,
    i32,
    i64,
    kernel,
    local,
    sign,
    threads,
    u8,
    u16,
    u32,
    u64,
    zeros,
)

from .. import tint

same = np.testing.assert_array_equal
EDGES = [0, 1, 2, 7, 2**16, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**32 + 1, 10**15 + 37, 2**53 + 1]
EDGES += [2**62 + 2**31, 2**63 - 1]
VALUES = {
    i64: [*EDGES, *(-each for each in EDGES[1:]), -(2**63)],
    u64: [*EDGES, 2**63, 2**63 + 2**39 + 1, 2**64 - 2**32, 2**64 - 1],
}
RESULTS = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a // b,
    lambda a, b: a % b,
    lambda a, b: a & b | ~a ^ b >> 1,
    lambda a, b: a << (b & 63),
    lambda a, b: a >> (b & 63),
    lambda a, b: min(a, b) ^ max(a, 5),
    lambda a, b: (
        (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * (a > b) + 32 * (a >= b)
    ),
    lambda a, b: -a,
    lambda a, b: abs(a),
    lambda a, b: a ** (b & 3),
    lambda a, b: math.gcd(a, b),
]


@kernel
def pairwise(function: pywgsl.Const[object], a, b, out):
    for i in threads(len(out)):
        out[i] = out.dtype(function(a[i], b[i]))


@pytest.mark.usefixtures("everywhere")
@pytest.mark.parametrize("dtype", [i64, u64])
def test_operators(dtype):
    limits = np.iinfo(dtype)
    for number, function in enumerate(RESULTS):
        rows = []
        for a, b in itertools.product(VALUES[dtype], repeat=2):
            if b or number not in (3, 4):
                exact = function(a, b) % 2**64 if dtype is u64 else function(a, b)
                rows += [(a, b, exact)] * (limits.min <= exact <= limits.max)
        a, b, wanted = map(asarray, np.array(rows, dtype).T)
        pairwise(function, a, b, out := empty(len(rows), dtype))
        same(out.numpy(), wanted.numpy(), f"function {number}")


@pytest.mark.usefixtures("everywhere")
@pytest.mark.parametrize("dtype", [i64, u64])
def test_conversions_comparisons_with_floats_and_bits(dtype):
    @kernel
    def run(x, near: Array[f32]):
        floats, out = empty(len(x)), empty((len(x), 7), x.dtype)
        for i in threads(len(x)):
            n = x[i]
            floats[i] = n
            out[i, 0] = x.dtype((n < near[i]) + 2 * (n == near[i]) + 4 * (n > near[i] * 0.5))
            out[i, 1] = x.dtype(near[i] * 0.375)
            out[i, 2], out[i, 3] = count_one_bits(n), count_leading_zeros(n)
            out[i, 4], out[i, 5] = count_trailing_zeros(n), sign(n)
            out[i, 6] = clamp(n, 3, 2**40)
        return floats, out

    values = np.array([*VALUES[dtype], 2**40 + 2**16, 2**40 + 2**16 + 1, 2**40 + 3 * 2**16], dtype)
    floats, out = run(asarray(values), values.astype(f32))
    same(floats.numpy(), values.astype(f32))
    for n, x, row in zip(values.tolist(), values.astype(f32).tolist(), out.tolist(), strict=True):
        bits = f"{n % 2**64:064b}"
        order = (n < x) + 2 * (n == x) + 4 * (n > x * 0.5)
        counts = bits.count("1"), 64 - len(bits.lstrip("0")), 64 - len(bits.rstrip("0"))
        ends = (n > 0) - (n < 0), min(max(n, 3), 2**40)
        assert row == [order, int(f32(x) * f32(0.375)), *counts, *ends]


@kernel
def totals(x: Array[i64], step: i64, key: u64):
    total, least, mixed, bins = 0, i64(2**62), key, zeros(2, i64)
    for i in threads(len(x)):
        total += x[i] + step
        least = min(least, x[i])
        mixed ^= u64(abs(x[i])) * key
        bins[i % 2] += x[i]
    return total * 2, least, mixed, bins, step * 3


@pytest.mark.usefixtures("everywhere")
def test_reductions_atomics_and_parameters_carry_across_words():
    x = np.random.default_rng(0).integers(-(2**45), 2**46, 700)
    total, least, mixed, bins, host = totals(x, -(2**40), 2**64 - 59)
    assert (total, least, host) == (2 * (x.sum() - 700 * 2**40), x.min(), -3 * 2**40)
    assert mixed == np.bitwise_xor.reduce(abs(x).astype(u64) * u64(2**64 - 59)) ^ u64(2**64 - 59)
    same(bins, [x[::2].sum(), x[1::2].sum()])


def test_browsers_take_it():
    tint.assert_accepts(totals.wgsl)


@pytest.mark.usefixtures("everywhere")
def test_a_host_array_binds_as_i32_unless_it_is_asked_for(capsys):
    @kernel
    def show_first(x):
        for i in threads(1):
            scratch = local(x.dtype, 2)
            scratch[i] = x[i]
            print(isinstance(x[i], i64), scratch[i], f"{x[i]:x}", i)

    show_first(np.array([-5]))
    show_first(asarray(np.array([-(2**40)])))
    show_first.specialize(x=Array[i64])(np.array([2**40, 1])[::2])
    pywgsl.synchronize()
    assert capsys.readouterr().out.splitlines() == [
        "False -5 -5 0",
        f"True {-(2**40)} -10000000000 0",
        f"True {2**40} 10000000000 0",
    ]


@pytest.mark.parametrize(
    ("function", "a", "b", "error"),
    [
        (operator.add, 2**62, 2**62, OverflowError),
        (operator.sub, -(2**63), 1, OverflowError),
        (operator.mul, 2**32, 2**31, OverflowError),
        (operator.floordiv, -(2**63), -1, OverflowError),
        (operator.mod, 5, 0, ZeroDivisionError),
        (operator.lshift, 1, 64, ValueError),
        (operator.lshift, 1, 63, OverflowError),
        (operator.pow, 3, 40, OverflowError),
    ],
)
@pytest.mark.usefixtures("gpu_and_simulator")
def test_faults(function, a, b, error, module):
    symbol = {
        "add": "+",
        "sub": "-",
        "mul": "*",
        "floordiv": "//",
        "mod": "%",
        "lshift": "<<",
        "pow": "**",
    }
    run = module(f"f = elementwise(lambda a, b: a {symbol[function.__name__]} b)").f
    with pytest.raises(error), checked():
        run(asarray([a], i64), asarray([b], i64)).numpy()


@pytest.mark.usefixtures("gpu_and_simulator")
def test_an_index_or_a_conversion_that_does_not_fit():
    with pytest.raises(OverflowError, match=f"{2**32} does not fit in i32"), checked():
        elementwise(lambda n: int(n))(asarray([2**32], i64)).numpy()


@pytest.mark.parametrize(
    ("line", "text"),
    [("small[i] = x[i]", r"i32\(\.\.\.\)"), ("x[i] += u64(x[i])", "an i64 is mixed with a u64")],
)
def test_nothing_is_lost_silently(line, text, module):
    source = f"@kernel\ndef f(x: Array[i64], small: Array[i32]):\n for i in threads(1): {line}"
    with pytest.raises(CompileError, match=text):
        _ = module(source).f.wgsl


PRIMES = np.array([2**61 - 1, 3])
PRIMES.setflags(write=False)


@pytest.mark.usefixtures("everywhere")
def test_a_table_of_long_integers():
    @kernel
    def run():
        out = empty(2, i64)
        for i in threads(2):
            out[i] = PRIMES[i] + (i64(2**40), i64(1))[i]
        return out

    assert run().tolist() == [2**61 - 1 + 2**40, 4]


NARROW = [i8, u8, i16, u16, f16, bf16]


@pytest.mark.usefixtures("everywhere")
@pytest.mark.parametrize("dtype", NARROW)
def test_narrow_elements_load_store_and_add(dtype):
    @kernel
    def run(x, out, bins):
        for i in threads(len(x)):
            out[i] = x[len(x) - 1 - i]
            bins[i % 3] += 1
        return x[0] + x[1]

    x = np.arange(0, 2**16, 2**16 // 90 + 1).astype(u16).view(dtype)[:89]
    x = x[np.isfinite(x.astype(f32))]
    out, bins = np.zeros_like(x), np.zeros(3, dtype)
    assert run(x, out, bins) == f32(x[0]) + f32(x[1])
    same(out.view(u8), x[::-1].copy().view(u8))
    same(bins.astype(int), np.bincount(np.arange(len(x)) % 3))
    same(elementwise(lambda v: v)(x, out=out).view(u8), x.view(u8))


@pytest.mark.usefixtures("gpu_and_simulator")
def test_bf16_rounds_as_pytorch_does_and_takes_its_tensors():
    @kernel
    def run(x: Array[f32], like: Array[bf16]):
        out, again = pywgsl.empty_like(like), pywgsl.empty_like(x)
        for i in threads(len(x)):
            out[i], again[i] = x[i], bf16(x[i])
        return out, again

    x = torch.tensor([1 + 2**-8, 1 + 3 * 2**-8, 1.00391, -3.4e38, math.inf, math.nan, -0.0, 0.1])
    out, again = run(x, x.bfloat16())
    torch.testing.assert_close(
        (out, again), (x.bfloat16(), x.bfloat16().float()), rtol=0, atol=0, equal_nan=True
    )


@pytest.mark.parametrize(("dtype", "value"), [(i8, 128), (i8, -129), (i16, 2**15), (u16, -1)])
@pytest.mark.usefixtures("gpu_and_simulator")
def test_a_store_that_does_not_fit_is_a_fault(dtype, value):
    @kernel
    def run(out, n: int):
        for i in threads(1):
            out[i] = n

    with pytest.raises(OverflowError, match=f"{value} does not fit"), checked():
        run(np.zeros(1, dtype), value)


@pytest.mark.filterwarnings("ignore:Casting complex")
def test_casts_between_all_types_stay_on_the_device_and_are_numpys():
    kinds = [bool, i8, u16, i32, u32, i64, u64, bf16, f32, np.complex64]
    for source in kinds:
        is_whole = np.dtype(source).kind in "iu"
        x = np.array([0, 1, 100, -3, -(2**40) - 7] if is_whole else [0, 1, 100.5]).astype(source)
        on_device = asarray(x)
        for target in kinds:
            out = empty(len(x), target)
            with pywgsl.record() as recording:
                out[...] = on_device
            assert recording.launches or source is target
            same(out.numpy(), x.astype(target), f"{source} to {target}")


def atomics_in(function, *arguments):
    with pywgsl.record() as recording:
        function(*arguments)
    return "atomic" in recording._journal.work[-1].shader.wgsl


@kernel
def fill_pixels(out: Array2D[u8]):
    for i in threads(len(out)):
        for k in range(out.shape[1]):
            out[i, k] = i + k


@kernel
def fill_fours(out: Array[u8], first: pywgsl.Const[int] = 0):
    for i in threads(len(out) // 4 - first):
        for k in range(4):
            out[4 * i + k + first] = i + k


def test_a_thread_that_owns_a_word_stores_without_atomics():
    for width, start, shared in ((4, 0, False), (8, 0, False), (3, 0, True), (4, 2, True)):
        out = zeros(200 * width + start, u8)[start:].reshape(200, width)
        assert atomics_in(fill_pixels, out) == shared
        same(out.numpy(), np.add.outer(range(200), range(width)))
    for first in (0, 1):
        out = zeros(800, u8)
        assert atomics_in(fill_fours, out, first) == bool(first)
        same(out.numpy()[first:][:796], np.add.outer(range(199), range(4)).ravel())
    assert "atomic" not in fill_fours.wgsl
    tint.assert_accepts(fill_fours.wgsl, fill_pixels.wgsl)


def test_a_device_with_f16_stores_them_without_atomics():
    @kernel
    def halve(x: Array[f32], out: Array[f16]):
        for i in threads(len(x)):
            out[i] = x[i] / 2

    x = np.float32([1e9, -1e9, 131039, 131040, 1e-7, 2.0009765625, 2.0029296875, np.nan, -0.0])
    native = "shader-f16" in pywgsl.current_device().features
    spaced, dense = empty(2 * len(x), f16)[::2], empty(len(x), f16)
    assert atomics_in(halve, asarray(x), spaced) != native
    assert not atomics_in(halve, asarray(x), dense), "a tuned thread fills whole words"
    with np.errstate(over="ignore"):
        for out in (spaced, dense):
            same(out.numpy(), (x / 2).astype(f16))


class Scale(NamedTuple):
    by: i64


GOLDEN, SMALL, SCALE, BIG = u64(0x9E3779B9), np.uint64([1, 2]), Scale(i64(2**30)), (1, 2**40)
SMALL.setflags(write=False)


@pytest.mark.usefixtures("everywhere")
def test_compile_time_values_keep_their_width():
    @kernel
    def run(words: Array[u32], byte, n: int, factor: pywgsl.Const[i64]):
        signed, unsigned = pywgsl.full(6, n * n, i64), empty(2, u64)
        for i in threads(range(2, 3)):
            least = 2**62
            for k in range(2):
                least = min(least, signed[k])
            signed[1], signed[2] = factor * i + byte, SCALE.by * i + (GOLDEN >> 31) * i
            signed[3], signed[4], signed[5] = BIG[i - 1], 2**41 if i else 0, least
            unsigned[0], unsigned[1] = GOLDEN * words[0], u64(8) ^ SMALL[i - 1]
        return signed, unsigned

    signed, unsigned = run(np.uint32([2**31]), np.uint8(200), 2**20, 2**30)
    assert signed.tolist() == [2**40, 2**31 + 200, 2**31 + 2, 2**40, 2**41, 2**40]
    assert unsigned.tolist() == [0x9E3779B9 * 2**31, 10]


def test_a_narrowed_array_has_no_view():
    with pytest.raises(TypeError, match=r"annotate it `Array\[i64\]`"):
        kernel(lambda x: x.view(i32))(np.array([-1, 258]))
