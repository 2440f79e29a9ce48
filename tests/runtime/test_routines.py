"""A repeated call queues steps that were prepared before, and has to notice what has changed."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import pywgsl
from pywgsl import Array, asarray, empty, f32, kernel, record, threads, zeros

from ..support import floats


@kernel
def through_a_temporary(x: Array[f32]):
    doubled, out = empty(len(x)), empty(len(x))
    for i in threads(len(x)):
        if x[i] < 0:
            raise ValueError("negative")
        doubled[i] = 2 * x[i]
    for i in threads(len(x)):
        out[i] = doubled[len(x) - 1 - i]
    return out


@kernel
def count_up(x: Array[f32], rounds: int):
    for _ in range(rounds):
        for i in threads(len(x)):
            x[i] += 1


def warmed():
    x = asarray(floats(1, 2, 3))
    for _ in range(4):
        assert through_a_temporary(x).numpy().tolist() == [6, 4, 2]
    return x


def test_a_temporary_leaves_alone_the_array_that_has_taken_its_buffer():
    gc.collect()
    pywgsl.empty_cache()
    x = warmed()
    for kept in range(6):
        taken = [asarray(floats(k, k, k)) for k in range(8)]
        del taken[kept]  # so that the result has each of the buffers in turn
        before = [each.numpy().tolist() for each in taken]
        assert through_a_temporary(x).numpy().tolist() == [6, 4, 2]
        assert [each.numpy().tolist() for each in taken] == before
        del taken


def test_prepared_steps_keep_no_buffer_alive():
    x = warmed()
    buffer = weakref.ref(x._memory.buffer)
    del x
    gc.collect()
    pywgsl.empty_cache()
    gc.collect()
    assert buffer() is None and pywgsl.memory_stats()["cached_bytes"] == 0
    warmed()


def test_an_error_reaches_the_thread_that_repeated_the_call():
    x = warmed()
    x[0] = -1

    def call():
        through_a_temporary(x)
        with pytest.raises(ValueError, match="negative"):
            pywgsl.synchronize()

    for _ in range(2):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(call).result()
        pywgsl.synchronize()
        call()


def test_an_error_reaches_another_thread_that_reads_the_result():
    x = warmed()
    x[0] = -1
    result = through_a_temporary(x)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="negative"):
        pool.submit(result.numpy).result()


@pytest.mark.parametrize("rounds", [2, 3, 4, 5, 700])
def test_steps_are_spread_over_batches_and_other_code_sees_them(rounds):
    x = zeros(2)
    for _ in range(4):
        count_up(x, rounds)
    buffer = x.buffer
    count_up(x, rounds)
    seen = x.device.wgpu.queue.read_buffer(buffer, 0, 8).cast("f").tolist()
    assert seen == [5 * rounds] * 2


def test_a_replay_has_all_that_was_recorded_so_far_and_is_recorded_itself():
    x = zeros(2)
    with record(portable=False) as inner:
        count_up(x, 1)
        inner.replay()
    inner.replay()
    with record(portable=False) as outer:
        inner.replay()
    outer.replay()
    assert x.numpy().tolist() == [8, 8] and len(outer.launches) == 2
