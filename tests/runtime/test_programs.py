"""What programs ask of the runtime, and the tools that take them."""

import gc
import weakref

import numpy as np
import pytest

import pywgsl
from examples import conjugate_gradients
from pywgsl import Array, Const, asarray, autotune, empty_like, f32, kernel, record, threads
from pywgsl.runtime.commands import Capture, Transferred

from .. import tint
from ..language.test_programs import normalised, total_of
from ..support import floats, run_script


def waits_of(call):
    with Capture() as capture:
        result = call()
    return sum(isinstance(each, Transferred) for each in capture.commands), result


def test_a_long_sum_does_not_stall():
    assert float(total_of(pywgsl.full(2**25, 1.0))) == 2**25


def test_a_sum_is_accurate_and_has_the_same_bits_each_time():
    values = np.random.default_rng(0).random(3_000_001, f32)
    x = asarray(values)
    (total,) = {total_of(x).item() for _ in range(5)}
    assert total == pytest.approx(values.sum(dtype=float), rel=5e-7)


def test_the_host_waits_only_to_branch():
    x = asarray(floats(3, 4))
    assert waits_of(lambda: normalised(x))[0] == 0
    matrix = conjugate_gradients.poisson(4)
    a = conjugate_gradients.Sparse(*map(asarray, (matrix.indptr, matrix.indices, matrix.data)))
    b = asarray(np.arange(16, dtype=f32))
    waits, (_, rounds) = waits_of(lambda: conjugate_gradients.solve(a, b, 1e-5, 100))
    assert waits == rounds + 1 > 3


@kernel
def count_up(x: Array[f32], steps: int):
    for _ in range(steps):
        new = empty_like(x)
        for i in threads(len(x)):
            new[i] = x[i] + 1
        x = new
    return x


def test_a_long_host_loop_takes_no_more_memory():
    x = pywgsl.zeros(1000)
    count_up(x, 10).numpy()
    before = pywgsl.memory_stats()["buffers_created"]
    assert count_up(x, 10_000).tolist() == [10_000] * 1000
    assert pywgsl.memory_stats()["buffers_created"] == before


def test_a_result_is_freed_without_the_garbage_collector():
    gc.collect()
    result = weakref.ref(count_up(pywgsl.zeros(3), 1))
    assert result() is None


def test_a_host_loop_can_be_interrupted(tmp_path):
    source = """
    import os, signal, threading
    from tests.runtime.test_programs import count_up
    count_up(zeros(8), 1).numpy()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        count_up(zeros(8), 2**31 - 1)
    except KeyboardInterrupt:
        print(count_up(zeros(1), 3).tolist())
    """
    assert run_script(tmp_path, source) == "[3.0]\n"


def test_a_replay_computes_the_device_values_again():
    x = asarray(floats(3, 4))
    with record() as recording:
        out = normalised(x)
    x[...] = [0, 2]
    recording.replay()
    np.testing.assert_allclose(out.numpy(), [0, 1], atol=1e-6)
    tint.assert_accepts(normalised.wgsl, *(each.wgsl for each in recording.launches))


def test_many_results_keep_to_a_browsers_limits():
    @kernel
    def powers(x: Array[f32]):
        return tuple(x[0] ** k for k in range(1, 12))

    assert [each.item() for each in powers(floats(2))] == [2**k for k in range(1, 12)]
    tint.assert_accepts(powers.wgsl)


@kernel
def branches(x: Array[f32]):
    if x[0] > 0:
        x[...] = 0


@kernel
def counted(x: Array[f32]):
    for i in threads(int(x[0])):
        x[i + 1] = 0


@pytest.mark.parametrize(("program", "text"), [(branches, "waits for"), (counted, "count")])
def test_export_refuses_what_a_browser_could_not_repeat(program, text, tmp_path):
    x = asarray(floats(1, 2))
    with record() as recording:
        program(x)
    with pytest.raises(ValueError, match=text):
        recording.export(tmp_path / "out")


def test_profile_shows_each_launch():
    x = asarray(floats(3, 4))
    with pywgsl.profile() as measured:
        normalised(x)
    assert all(f"normalised_{each}" in str(measured) for each in ("1", "values", "2"))


def test_autotune_leaves_arrays_as_one_call_would():
    calls = pywgsl.zeros(1)

    @autotune(size=(32, 64))
    @kernel
    def doubled_sum(x: Array[f32], size: Const[int]):
        total = 0.0
        calls[0] += 1
        for i in threads(len(x), size=size):
            x[i] *= 2
            total += x[i]
        return total

    assert (doubled_sum(asarray(floats(3, 4))).item(), calls.item()) == (14, 1)


@pytest.mark.parametrize(
    ("loop", "atomic"),
    [
        ("for i in threads(n): a[i] += 1", False),
        ("for i in threads(n): a[2 * i + 1] += 1", False),
        ("for i in threads(range(1, n)): a[i - 1] += 1", False),
        ("for y, x in threads(n, k): m[x, y] += 1", False),
        ("for y, x in threads(n, k): a[y * k + x] += 1", False),
        ("for y, x in threads(n, k): a[y * n + x] += 1", True),
        ("for y, x in threads(n, k): a[y] += 1", True),
        ("for i in threads(n): a[i * k] += 1", True),
        ("for i in threads(n): a[i // 2] += 1", True),
        ("for i in threads(n): a[i] += 1; a[i + 1] += 1", True),
        ("for i in threads(2 * len(a)): a[i - len(a)] += 1", True),
        ("for i in workgroups(n, size=1): a[0] += 1", False),
    ],
)
def test_an_update_is_atomic_only_where_threads_can_meet(loop, atomic, module):
    source = f"@kernel\ndef example(a: Array[i32], m: Array2D[i32], n: int, k: int):\n    {loop}"
    assert ("atomicAdd" in module(source).example.wgsl) == atomic
