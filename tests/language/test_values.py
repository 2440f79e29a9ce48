"""Vectors, matrices, records, packed elements, and compile-time values."""

import dataclasses
import enum
import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
import pytest

from pywgsl import (
    Array,
    Array2D,
    ArrayND,
    CompileError,
    Const,
    asarray,
    f16,
    f32,
    i32,
    kernel,
    local,
    mat2x2f,
    mat3x3f,
    mat4x4f,
    threads,
    u8,
    u32,
    unroll,
    vec2f,
    vec2i,
    vec3f,
    vec4f,
)

from .. import tint
from ..support import floats, ints, ramp

T = TypeVar("T")


def test_an_f16_keeps_the_bits_of_its_nan_through_helpers_and_tuples():
    def second(pair):
        return pair[1] if pair[0] else 2 * pair[1]

    @kernel
    def move(x: Array[f16], out: Array[f16], scaled: Array[f32]):
        for i in threads(len(x)):
            scaled[i] = 2 * x[i]
            out[i] = second((i >= 0, x[i]))

    bits = np.array([0x7C01, 0xFE55, 0x3C00], np.uint16)
    move(bits.view(f16), out := np.zeros(3, f16), scaled := np.zeros(3, f32))
    assert out.view(np.uint16).tolist() == bits.tolist() and scaled[2] == 2


def test_swizzles_indexing_and_unpacking():
    @kernel
    def mingle(points: Array[vec3f], out: Array[vec4f], shift: vec2f):
        for i in threads(len(points)):
            x, y, z = p = points[i]
            out[i] = vec4f(p.zy + shift, p[i - 1], x * y - z) * 2 - vec4f(vec2i(i, 1), *p.rg)

    points, out = ramp(3, 3), np.zeros((3, 4), f32)
    mingle(points, out, (0.5, 1))
    for i, (x, y, z) in enumerate(points):
        assert out[i].tolist() == [
            2 * z + 1 - i,
            2 * y + 1,
            2 * points[i, i - 1] - x,
            2 * (x * y - z) - y,
        ]
    tint.assert_accepts(mingle.wgsl)


@pytest.mark.parametrize(
    ("matrix", "vector"), [(mat2x2f, vec2f), (mat3x3f, vec3f), (mat4x4f, vec4f)]
)
def test_matrices_follow_numpy(matrix, vector):
    @kernel
    def combine(a: Array[matrix], b: matrix, v: Array[vector], out: Array[matrix]):
        for i in threads(len(a)):
            m = a[i]
            out[i] = m @ b + m * b.T - 2 * m / 4 + m[0, 1] - (-m)[i, -1] + 1
            v[i] = m @ v[i] + v[i] @ b + m[i] + matrix(*[row * 2 for row in m])[1]

    n = len(vector())
    random = np.random.default_rng(0)
    a, b, v = (random.integers(-5, 6, shape).astype(f32) for shape in ((2, n, n), (n, n), (2, n)))
    out, result = np.zeros_like(a), v.copy()
    combine(a, b, result, out)
    for i, m in enumerate(a):
        np.testing.assert_array_equal(out[i], m @ b + m * b.T - m / 2 + m[0, 1] + m[i, -1] + 1)
        np.testing.assert_array_equal(result[i], m @ v[i] + v[i] @ b + m[i] + 2 * m[1])
    tint.assert_accepts(combine.wgsl)


class Ray(NamedTuple):
    origin: vec2f
    direction: vec2f
    reach: float = 2

    def at(self, t):
        return self.origin + self.direction * t

    @property
    def end(self):
        return self.at(self.reach)


@dataclasses.dataclass(frozen=True)
class Complex:
    re: float
    im: float

    def __mul__(self, other):
        return Complex(
            self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re
        )


def test_records_as_parameters_locals_and_results():
    @kernel
    def trace(ray: Ray, z: Complex, flags: tuple[bool, int], out: Array[vec4f]):
        for i in threads(len(out)):
            power = Complex(1, 0)
            for _ in range(i):
                power *= z
            moved = ray._replace(origin=ray.end) if flags[0] else Ray(ray.origin, vec2f(0))
            out[i] = vec4f(moved.at(flags[1]), power.re, dataclasses.replace(power, re=0).im)

    out = np.zeros((4, 4), f32)
    trace(Ray(vec2f(1, 2), vec2f(0.5, 0)), Complex(1, 2), (True, 4), out)
    assert out.tolist() == [[4, 2, ((1 + 2j) ** k).real, ((1 + 2j) ** k).imag] for k in range(4)]
    tint.assert_accepts(trace.wgsl)


@kernel
def copy(source: Array[T], target: Array[T]):
    for i in threads(len(target)):
        target[i] = source[i]


@pytest.mark.parametrize("dtype", [u8, bool, f16, i32, u32, f32])
def test_neighbouring_elements_of_every_dtype_are_written_at_once(dtype):
    source = np.random.default_rng(0).integers(0, 2 if dtype is bool else 256, 1003).astype(dtype)
    target = asarray(np.ones(1007, dtype))
    copy(source, target[1:-3])
    assert target.numpy().tolist() == [1, *source.tolist(), 1, 1, 1]
    tint.assert_accepts(copy.specialize(T=dtype).wgsl)


def test_every_f16_loads_and_every_rounding_stores_as_in_numpy():
    @kernel
    def convert(halves: Array[f16], wide: Array[f32], store: Const[bool]):
        for i in threads(len(wide)):
            if store:
                halves[i] = wide[i]
            else:
                wide[i] = halves[i]

    halves = np.arange(2**16, dtype=np.uint16).view(f16)
    wide = np.zeros(2**16, f32)
    convert(halves, wide, False)
    np.testing.assert_array_equal(wide, halves.astype(f32))
    finite = np.sort(wide[np.isfinite(wide)])
    ties = (finite[1:] + finite[:-1]) / 2
    wide = np.concatenate(
        [wide, ties, np.nextafter(ties, 1), floats(1e5, -1e30, 65519.9, 65520, 1e-9)]
    )
    halves = np.zeros(len(wide), f16)
    convert(halves, wide, True)
    with np.errstate(over="ignore", invalid="ignore"):
        np.testing.assert_array_equal(halves, wide.astype(f16))


def test_a_type_variable_types_scalars_and_locals():
    @kernel
    def scale(factor: T, x: Array[T]):
        for i in threads(len(x)):
            scratch = local(T, 2)
            scratch[1] = x[i] * factor + T(1)
            x[i] = scratch[0] + scratch[1]

    for x, expected in ((floats(0.5), 2.5), (ints(-2), -5), (np.array([2**31], u32), 2**31 + 1)):
        scale(3, x)
        assert x[0] == expected
    with pytest.raises(TypeError, match="`target` must hold f32, not int32"):
        copy(floats(1), ints(1))


def test_a_local_array_is_zero_in_every_round():
    def fill(array, value):
        array[value % 3] += value

    @kernel
    def rounds(out: Array[i32]):
        for i in threads(len(out)):
            for k in range(i + 1):
                own, passed = local(i32, (2, 2)), local(i32, 3)
                own[1, k % 2] += k
                fill(passed, k)
                out[i] = own[1, 0] + own[1, 1] + sum(passed)

    out = np.zeros(6, i32)
    rounds(out)
    assert out.tolist() == [0, 2, 4, 6, 8, 10]
    tint.assert_accepts(rounds.wgsl)


@pytest.mark.parametrize("shape", [(), (5,), (4, 5), (3, 4, 5)])
def test_one_source_for_every_rank(shape):
    @kernel
    def box_sum(x: ArrayND[f32], out: ArrayND[f32]):
        for point in threads(x.shape):
            total = 0
            for offset in itertools.product(range(-1, 2), repeat=x.ndim):
                near = [p + d for p, d in zip(point, offset, strict=True)]
                if all(0 <= p < n for p, n in zip(near, x.shape, strict=True)):
                    total += x[tuple(near)]
            out[point] = total

    x = np.arange(1, np.prod(shape, dtype=int) + 1, dtype=f32).reshape(shape)
    out = np.zeros_like(x)
    box_sum(x, out)
    for point in np.ndindex(shape):
        assert out[point] == x[tuple(slice(max(p - 1, 0), p + 2) for p in point)].sum()


class Edge(enum.Enum):
    WRAP = "wrap"
    HOLD = "hold"


def test_functions_enums_and_none_as_compile_time_values():
    @kernel
    def gather(
        x: Array[f32],
        out: Array[f32],
        edge: Const[Edge],
        change: Const[Callable],
        bias: Array[f32] | None = None,
    ):
        for i in threads(len(out)):
            out[i] = change(x[i % len(x)] if edge is Edge.WRAP else x[min(i, len(x) - 1)])
            if bias is not None:
                out[i] += bias[0]

    out = np.zeros(3, f32)
    gather(floats(1, 4), out, Edge.WRAP, np.sqrt)
    assert out.tolist() == [1, 2, 1]
    gather(floats(1, 4), out, Edge.HOLD, functools.partial(max, 2.0), floats(10))
    assert out.tolist() == [12, 14, 14]


def test_equal_constants_of_different_types_get_their_own_shaders():
    @kernel
    def describe(out: Array[i32], value: Const[object]):
        for i in threads(1):
            out[i] = 0 if isinstance(value, bool) else 1 if isinstance(value, int) else 2

    out = ints(9)
    for expected, value in enumerate((True, 1, 1.0)):
        describe(out, value)
        assert out[0] == expected


def test_a_dropped_branch_is_not_compiled():
    @kernel
    def fill(out: Array2D[f32], mode: Const[str] = "ones"):
        if mode not in ("ones", "broken"):
            raise ValueError(f"unknown mode {mode!r}")
        for y, x in threads(out.shape):
            out[y, x] = 1 if mode == "ones" else {}

    assert "out[y * " in fill.wgsl
    with pytest.raises(CompileError, match="a dict"):
        _ = fill.specialize(mode="broken").wgsl
    with pytest.raises(ValueError, match="unknown mode 'other'"):
        fill(np.zeros((1, 1), f32), "other")


SCALE = 2


class Settings:
    offset = 0


def weigh(value):
    return value * SCALE


def test_globals_closures_and_attributes_are_never_stale(monkeypatch):
    extra, settings = 0, Settings()

    @kernel
    def run(out: Array[f32]):
        for i in threads(1):
            out[i] = weigh(10) + sum(extra for _ in unroll(range(2))) + settings.offset + abs(-1)

    def result():
        run(out := floats(0))
        return out[0]

    assert result() == 21
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert result() == 31
    extra = 50
    assert result() == 131
    settings.offset = 0.5
    assert result() == 131.5
    monkeypatch.setitem(globals(), "weigh", lambda value: -value)
    assert result() == 91.5
    monkeypatch.setitem(globals(), "abs", lambda value: value)
    assert result() == 89.5


def test_copies_of_f16_keep_every_bit():
    source, target = np.arange(2**16, dtype=np.uint16), np.zeros(2**16, np.uint16)
    copy(source.view(f16), target.view(f16))
    np.testing.assert_array_equal(target, source)


def test_arrays_decide_a_type_variable_wherever_they_stand():
    @kernel
    def fill(a: T, b: T, out: Array[f32], model: tuple[Array[T], ...] = ()):
        for i in threads(1):
            out[i] = a + b + isinstance(a, float) * 100

    out = floats(0)
    for arguments, expected in (((1, 2), 3), ((1, 2.5), 103.5), ((2.5, 1), 103.5)):
        fill(*arguments, out)
        assert out[0] == expected
    fill(1, 2, out, (floats(0),))
    assert out[0] == 103
    assert "array<i32>" in copy.specialize(T=np.dtype("int32")).wgsl


def test_records_mean_what_their_class_says():
    @dataclasses.dataclass(frozen=True)
    class Tally:
        count: float
        scale = 1.0

        def __add__(self, other):
            return Tally(self.count + other)

        def __iadd__(self, other):
            return Tally(100)

    class Reversed(NamedTuple):
        direction: vec2f
        origin: vec2f
        reach: float

    @kernel
    def run(out: Array[f32], tally: Tally, ray: Ray | None = None):
        for _ in threads(1):
            mine = tally
            mine += 1
            out[0] = mine.count + (tally + 1 == Tally(3)) * tally.scale

    run(out := floats(0), Tally(2))
    assert out[0] == 101
    with pytest.raises(TypeError, match="`ray` must be a Ray, not Reversed"):
        run(out, Tally(2), Reversed(vec2f(), vec2f(), 1))
    object.__setattr__(odd := Tally(2), "scale", 0.5)
    with pytest.raises(TypeError, match="attributes that are no fields"):
        run(out, odd)


def test_return_under_a_compile_time_branch():
    @kernel
    def run(out: Array[f32], mode: Const[str]):
        if mode == "nothing":
            return
        if mode == "ones":
            for i in threads(1):
                out[i] = 1
            return
        for i in threads(1):
            out[i] = 2

    for expected, mode in enumerate(("nothing", "ones", "twos")):
        run(out := floats(0), mode)
        assert out[0] == expected


@kernel
def doubled_halves(x: Array[f16], out: Array[f32]):
    for i in threads(len(x)):
        out[i] = 2.0 * x[len(x) - 1 - i]


def test_arithmetic_gets_every_f16_even_the_denormal_ones():
    halves, out = np.arange(1, 2**16, dtype=np.uint16).view(f16), np.zeros(2**16 - 1, f32)
    doubled_halves(halves, out)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(out, 2 * halves[::-1].astype(f32))
