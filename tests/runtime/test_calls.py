"""Calling a kernel: its arguments, their layouts, and what is cached."""

import gc

import numpy as np
import pytest
import torch

import pywgsl
from pywgsl import (
    Array,
    Array2D,
    asarray,
    f32,
    i32,
    kernel,
    local_id,
    planned,
    record,
    threads,
    u32,
    vec3f,
    vec4f,
    workgroups,
)

from ..support import floats, ints, ramp


@kernel
def saxpy(x: Array[f32], y: Array[f32], a: float = 2.0):
    for i in threads(len(y)):
        y[i] += a * x[i]


@kernel
def add(x: Array2D[f32], y: Array2D[f32]):
    for point in threads(y.shape):
        y[point] += x[point]


@pytest.mark.parametrize("make", [np.asarray, torch.from_numpy, asarray])
def test_kinds_of_array_keywords_and_defaults(make):
    y = make(floats(1, 1))
    saxpy(make(floats(1, 2)), y)
    saxpy(a=np.float64(10), y=y, x=floats(1, 2))
    assert np.asarray(y).tolist() == [13, 25]


PAIRS = {
    "apart": lambda a: (a[:2, :3], a[4:6, 5:]),
    "reversed": lambda a: (a[:3, ::-1], a[:2:-1][:3, ::-1]),
    "transposed": lambda a: (a[:3, :2].T, a[3:5, 2:5]),
    "interleaved": lambda a: (a[:, ::2], a[:, 1::2]),
    "the same": lambda a: (a, a),
    "the same, offset": lambda a: (a[1:], a[1:]),
    "overlapping": lambda a: (a[:, :4], a[:, 0:8:7][:, :1]),
    "empty": lambda a: (a[:0], a[6:]),
}


@pytest.mark.parametrize("make", [np.asarray, asarray])
@pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)
def test_two_views_of_one_array(pair, make):
    expected, actual = ramp(6, 8), make(ramp(6, 8))
    x, y = pair(expected)
    y += x[:, : y.shape[1]]
    add(*pair(actual))
    np.testing.assert_array_equal(np.asarray(actual), expected)


@pytest.mark.parametrize("make", [np.asarray, asarray])
def test_a_write_shows_through_another_view_of_another_type(make):
    @kernel
    def poke(quads: Array[vec4f], bits: Array[u32], seen: Array[u32]):
        for i in threads(len(quads)):
            quads[i] = vec4f(0, 1, 0, 0)
            seen[i] = bits[4 * i]

    data, seen = make(np.zeros(8, f32)), np.zeros(2, u32)
    poke(data.reshape(2, 4), data.view(u32)[1:], seen)
    assert seen.tolist() == [0x3F800000] * 2


def test_vectors_in_any_layout():
    @kernel
    def widen(source: Array[vec3f], target: Array[vec4f]):
        for i in threads(len(target)):
            target[i] = vec4f(source[i], i)

    for view in (
        lambda a: a[:5, :4],
        lambda a: a[1:6, 1:5],
        lambda a: a[:4, :5].T,
        lambda a: a[4::-1, 4:],
    ):
        expected, actual = ramp(8, 8), asarray(ramp(8, 8))
        view(expected)[...] = np.c_[ramp(3, 5).T, range(5)]
        widen(asarray(ramp(3, 5)).T, view(actual))
        np.testing.assert_array_equal(actual.numpy(), expected)


def test_int64_arrays_are_range_checked_and_written_back():
    @kernel
    def negate(x: Array[i32]):
        for i in threads(len(x)):
            x[i] = -x[i]

    for x in (np.array([5, -7]), torch.tensor([5, -7]), np.array([5, -7], ">i8")):
        negate(x)
        assert x.tolist() == [-5, 7]
    with pytest.raises(OverflowError, match="`x` holds 4294967296"):
        negate(np.array([1, 2**32]))


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ((floats(1),), TypeError, r"saxpy\(\) missing 1 required positional argument: 'y'"),
        ((np.zeros(1), floats(1)), TypeError, r"`x` must hold f32, not float64; make it with"),
        ((ramp(1, 1), floats(1)), TypeError, r"`x` must have the shape \(n0,\), not \(1, 1\)"),
        (([1.0], floats(1)), TypeError, "`x` must be an array, not list"),
        ((floats(1), floats(1), "2"), TypeError, "`a` must be f32, not str"),
        ((floats(1), np.frombuffer(bytes(4), f32)), ValueError, "`y`, which is read-only"),
        ((ramp(3), np.broadcast_to(f32(1), 3)), ValueError, "`y`, which is a broadcast view"),
        ((ramp(3), torch.ones(1).expand(3)), ValueError, "`y`, which is a broadcast view"),
        (
            (floats(1), torch.ones(1, requires_grad=True)),
            ValueError,
            "`y`, which is a tensor that requires grad",
        ),
    ],
)
def test_bad_arguments(arguments, error, text):
    with pytest.raises(error, match=text):
        saxpy(*arguments)


def test_integers_that_do_not_fit():
    @kernel
    def square(out: Array[i32], n: int):
        area = n * n
        for i in threads(1):
            out[i] = area

    with pytest.raises(OverflowError, match="`n` is 2147483648"):
        square(ints(0), 2**31)
    with pytest.raises(OverflowError, match="`area` in `square` is 10000000000"):
        square(ints(0), 100_000)
    with pytest.raises(TypeError, match=r"convert it with int\(\)"):
        square(ints(0), 1.5)


def test_more_workgroups_than_fit_on_one_axis():
    @kernel
    def by_threads(out: Array[i32]):
        for i in threads(len(out) - 5, size=2):
            out[i] += i

    @kernel
    def by_groups(out: Array[i32]):
        for group in workgroups(len(out) - 5, size=2):
            if local_id():
                out[group] += group

    out = np.zeros(3 * 65535 + 12, i32)
    by_threads(out)
    by_groups(out)
    np.testing.assert_array_equal(out, [*range(0, 2 * (len(out) - 5), 2), 0, 0, 0, 0, 0])


def test_negative_counts_run_nothing():
    @kernel
    def mark(out: Array[i32], a: int, b: int):
        for _ in threads(a, b):
            out[0] = 1

    mark(out := ints(0), -2, -3)
    assert out[0] == 0


def test_each_queued_launch_keeps_its_own_scalars_and_order():
    x, y = asarray(floats(1)), pywgsl.zeros(1)
    for a in range(700):
        saxpy(x, y, a)
        if a == 600:
            x[...] = 2
    assert y.numpy()[0] == sum(range(601)) + 2 * sum(range(601, 700))


def test_a_steady_loop_makes_nothing_new(monkeypatch):
    def step(n):
        saxpy(pywgsl.zeros(n), pywgsl.zeros(n), n)

    gc.collect()  # or other tests' arrays could come back to the pool meanwhile
    for _ in range(4):
        step(5)
    gpu = pywgsl.current_device().wgpu
    for name in ("create_buffer", "create_bind_group", "create_shader_module"):
        monkeypatch.setattr(gpu, name, None)
    for stage in ("evaluate_kernel", "write_modules"):
        monkeypatch.setattr(f"pywgsl.jit.pipeline.{stage}", None)
    for n in range(1, 60):
        step(n)


def test_record_and_replay():
    x, y = asarray(floats(1)), pywgsl.zeros(1)
    with record() as recording:
        temporary = pywgsl.zeros(1)
        saxpy(x, temporary, 3)
        saxpy(temporary, y, 1)
    del temporary
    x[...] = 10
    recording.replay()
    assert [launch.name for launch in recording.launches] == ["saxpy", "saxpy"]
    assert y.numpy()[0] == 33


FACTOR = 1


def test_a_planned_function_runs_once_for_each_kind_of_call(monkeypatch):
    runs = []

    @kernel
    def scale(x: Array[f32]):
        for i in threads(len(x)):
            x[i] *= FACTOR

    @planned
    def combine(x, y, a=1):
        runs.append(a)
        out = pywgsl.zeros_like(x)
        saxpy(x, out, a)
        saxpy(y, out, 1)
        scale(out)
        return out[::-1], x

    def call(x, y, **keywords):
        result, same = combine(x, y, **keywords)
        assert same is x
        return result.numpy().tolist()

    a, b, c = (asarray(floats(k, 2 * k)) for k in (1, 10, 100))
    assert [call(a, b), call(c, a), call(b, c)] == [[22, 11], [202, 101], [220, 110]]
    assert len(runs) == 1
    assert [call(a, a), call(a, b[::-1]), call(a, b, a=2)] == [[4, 2], [12, 21], [24, 12]]
    monkeypatch.setitem(globals(), "FACTOR", 2)
    assert call(a, b) == [44, 22]
    assert len(runs) == 5


def test_a_planned_function_that_reads_data_runs_every_time():
    @planned
    def normalise(x):
        out = pywgsl.zeros_like(x)
        saxpy(x, out, 1 / float(x[0]))
        return out

    assert [normalise(asarray(floats(k, 8))).numpy()[1] for k in (2, 4)] == [4, 2]


def test_a_plan_notices_globals_of_kernels_that_launched_nothing(monkeypatch):
    @kernel
    def mark(out: Array[f32]):
        for i in threads(FACTOR - 1):
            out[i] = 1

    call, out = planned(mark), pywgsl.zeros(1)
    call(out)
    monkeypatch.setitem(globals(), "FACTOR", 2)
    call(out)
    assert out.numpy()[0] == 1


def test_a_plan_tells_one_array_from_a_view_of_it():
    second, x = planned(lambda a, b: b), pywgsl.zeros(1)
    assert second(x, x) is x
    assert second(x, view := x[:]) is view
