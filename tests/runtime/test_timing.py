"""`benchmark`, `profile` and `@autotune`. No test depends on how long anything takes."""

import itertools
import math
import pickle
import time

import numpy as np
import pytest

import pywgsl
from pywgsl import (
    Array,
    Const,
    DeviceError,
    asarray,
    autotune,
    benchmark,
    f32,
    i32,
    kernel,
    profile,
    record,
    threads,
    use_device,
    zeros,
)
from pywgsl.tools import tuning

from ..support import ints

pytestmark = pytest.mark.usefixtures("gpu_and_simulator")


@kernel
def bump(x: Array[i32], size: Const[int] = 64, step: Const[int] = 1):
    assert size != 3, "not this size"
    for i in threads(len(x), size=size):
        x[i] += step


def test_benchmark_divides_by_the_calls_that_it_made(monkeypatch):
    x, clock = zeros(4, i32), [0.0]

    def call():
        bump(x)
        clock[0] += 0.001

    monkeypatch.setattr(
        "pywgsl.tools.timing.time", type("", (), {"perf_counter": lambda: clock[0]})
    )
    timing = benchmark(call, seconds=0.1, samples=3)
    assert timing.wall == pytest.approx(0.001) and timing.spread == pytest.approx(0, abs=1e-6)
    assert x.numpy()[0] == round(1000 * clock[0]) > 20
    assert (timing.gpu is None) == (x.device.backend == "sim") and (timing.gpu or 1) > 0
    with pytest.raises(TypeError, match="lambda"):
        benchmark(bump(x))


def test_profile_counts_each_kernel_and_stays_within_the_wall_clock():
    x, start = zeros(100, i32), time.perf_counter()
    with profile() as measured:
        for _ in range(300):
            bump(x)
        zeros(10)[...] = zeros(10)
    entries = {entry.name: entry for entry in measured.entries}
    assert {name: x.calls for name, x in entries.items()} == {
        "bump": 300,
        "(clear)": 2,
        "(copy)": 1,
    }
    assert 0 < sum(x.seconds for x in entries.values()) < time.perf_counter() - start
    assert x.numpy()[0] == 300 and "bump" in str(measured)


@pytest.mark.parametrize("features", [[], ["timestamp-query"]], ids=["none", "reading zero"])
def test_without_timestamps_the_hosts_clock_serves(features, monkeypatch):
    monkeypatch.setattr("pywgsl.runtime.gpu.clock.seconds_per_tick", lambda queue: 0.0)

    @kernel
    def spin(x: Array[f32], rounds: Const[int]):
        for i in threads(len(x)):
            for _ in range(rounds):
                x[i] = math.sin(x[i] + 1.0)

    if adapter := getattr(pywgsl.current_device().wgpu, "adapter", None):
        with use_device(adapter.request_device_sync(required_features=features)):
            x = zeros(4096)
            assert benchmark(lambda: spin(x, 1), seconds=0).gpu is None
            with profile() as measured:
                spin(x, 1)
            assert measured.entries[0].seconds > 0
            (tuned := autotune(rounds=(2, 1))(spin))(x)
            assert all(seconds > 0 for _, seconds in tuned.timings)


@pytest.fixture
def trials(monkeypatch):
    """The trials run, but a size takes as long as it is far from 32."""
    tried, real = [], tuning._time

    def rigged(variant, *arguments):
        tried.append(variant._choices["size"])
        real(variant, *arguments)
        return abs(tried[-1] - 32)

    monkeypatch.setattr(tuning, "_time", rigged)
    return tried


@pytest.mark.parametrize("place", [np.asarray, asarray])
def test_autotune_picks_the_fastest_once_and_runs_once_on_the_callers_array(place, trials):
    tuned, x = autotune(size=(8, 3, 32, 2**15, 128))(bump), place(np.zeros(200, i32))
    with record() as recording:
        tuned(x[::2], step=5)
    assert np.asarray(x).tolist() == [5, 0] * 100 and len(recording.launches) == 1
    assert tuned.best == {"size": 32} and "workgroup_size(32)" in tuned.wgsl
    failures = [type(result) for _, result in tuned.timings if isinstance(result, Exception)]
    assert failures == [AssertionError, DeviceError]
    with record():
        tuned(x[:120], step=5)
        tuned(x, size=8)
        assert len(trials) == 5
        tuned(x[:3], step=5)
    assert len(trials) == 10


def test_autotune_stays_portable_while_recording(trials):
    tuned, x = autotune(size=(300, 4))(bump), zeros(4, i32)
    tuned(x)
    assert not isinstance(tuned.timings[0][1], Exception)
    with record():
        tuned(x)
    assert "default" in str(tuned.timings[0][1])


def test_autotune_takes_combinations_and_refuses_nonsense():
    tuned = pickle.loads(pickle.dumps(autotune([{"step": 1}, {"step": 2}], size=(4, 8))(bump)))
    assert [tuple(x.values()) for x in tuned.configs] == list(itertools.product((1, 2), (4, 8)))
    for action, error, text in (
        (lambda: autotune(bump), TypeError, "values to try"),
        (lambda: autotune(size=4), TypeError, "tuple of values"),
        (lambda: autotune(size=()), ValueError, "at least one"),
        (lambda: autotune(size=(1,))(bump.__wrapped__), TypeError, "above @kernel"),
        (lambda: autotune(wide=(1,))(bump)(ints(1)), TypeError, "'wide'"),
        (lambda: autotune(size=(3,))(bump)(ints(1)), AssertionError, "not this size"),
        (lambda: autotune(size=(1,))(bump)(np.zeros(1, f32)), TypeError, "`x` must hold i32"),
    ):
        with pytest.raises(error, match=text):
            action()


def test_autotune_copies_defaults_keeps_overlaps_and_works_on_methods():
    calls = zeros(1, i32)

    class Counter:
        @autotune(size=(4, 8))
        @kernel
        def count(self, a: Array[i32], b: Array[i32], size: Const[int], total: Array[i32] = calls):
            for _ in threads(1, size=size):
                a[1] += 1
                total[0] += 1
                if b[0] != a[1]:
                    raise ValueError("the views no longer overlap")

    counter, x = Counter(), ints(0, 0)
    counter.count(x, x[1:])
    assert x.tolist() == [0, 1] and int(calls) == 1 and counter.count.best


def test_autotune_falls_back_when_its_choice_refuses_a_size(trials):
    @autotune(size=(5, 32, 16))
    @kernel
    def whole_blocks(x: Array[i32], size: Const[int]):
        if len(x) % size:
            raise ValueError(f"not a multiple of {size}")
        for i in threads(len(x)):
            x[i] += size

    for length, size in ((64, 32), (48, 16), (35, 5)):
        whole_blocks(x := zeros(length, i32))
        assert set(x.numpy()) == {size} and len(trials) == 3
    with pytest.raises(ValueError, match="multiple of 32"):
        whole_blocks(zeros(33, i32))
