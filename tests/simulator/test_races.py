"""Races and reads of unwritten memory: what is reported, in which words, and what is not."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pywgsl import (
    Array,
    Array2D,
    RaceError,
    UninitializedError,
    asarray,
    atomic_add,
    atomic_exchange,
    atomic_max,
    barrier,
    empty,
    f32,
    i32,
    kernel,
    local_id,
    shared,
    subgroup_sum,
    synchronize,
    threads,
    u8,
    u32,
    use_device,
    vec3f,
    workgroups,
    zeros,
)

from ..support import ramp


@kernel
def smear(source: Array2D[f32], target: Array2D[f32]):
    for y, x in threads(target.shape):
        value = source[y, max(x - 1, 0)]
        target[y, x] = value


def test_a_race_names_the_array_the_element_both_threads_and_both_lines():
    x, line = ramp(2, 3), smear.__wrapped__.__code__.co_firstlineno
    with pytest.raises(RaceError) as caught:
        smear(x, x)
    assert caught.match(
        rf"^thread \(0, 1\) reads `source\[0, 0\]` at \S*test_races.py:{line + 3}, and thread "
        rf"\(0, 0\) writes it \(as `target`\) at \S*test_races.py:{line + 4}, with no barrier"
    )
    earlier, later, _ = caught.value.__notes__
    assert "target[y, x] = value" in earlier and "value = source[" in later
    np.testing.assert_array_equal(x, ramp(2, 3))
    smear(x, out := np.zeros_like(x))
    assert out.tolist() == [[1, 1, 2], [4, 4, 5]]


def test_the_element_is_named_in_the_view_that_was_passed():
    @kernel
    def collide(x: Array2D[vec3f]):
        for i in threads(2):
            x[2, 1] = vec3f(i)

    with pytest.raises(RaceError, match=r"`x\[2, 1\]`"):
        collide(zeros((4, 9, 3)).transpose(1, 0, 2)[7:1:-2, 1:])
        synchronize()


def test_views_of_different_types_race_only_where_their_bytes_meet():
    @kernel
    def poke(words: Array[u32], octets: Array[u8], at: int):
        for i in threads(2):
            if i:
                octets[at] = 1
            else:
                words[1] = 2

    x = zeros(3, u32)
    for at in (3, 8):
        poke(x, x.view(u8), at)
    assert x.numpy().tolist() == [1 << 24, 2, 1]
    poke(x, x.view(u8), 6)
    with pytest.raises(RaceError, match=r"`octets\[6\]`"):
        synchronize()


@kernel
def scripted(script: Array2D[i32], x: Array[i32]):
    """Each row is a phase, and each column one of the four threads, two to a workgroup."""
    for group in workgroups(2, size=2):
        for phase in range(len(script)):
            action = script[phase, 2 * group + local_id()]
            if action & 1:
                _ = x[0]
            if action & 2:
                x[0] = 1
            if action & 4:
                atomic_add(x, 0, 1)
            barrier()


ACCESSES = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 3), st.sampled_from([1, 2, 4])), max_size=5
)


@given(st.lists(ACCESSES, min_size=20, max_size=20))
def test_exactly_the_unordered_conflicts_are_races(cases):
    for accesses in cases:
        script = np.zeros((3, 4), i32)
        for phase, thread, kind in accesses:
            script[phase, thread] |= kind
        racy = any(
            a != b and (p == q or a // 2 != b // 2) and (first != second or first == 2)
            for (p, a, first), (q, b, second) in itertools.combinations(accesses, 2)
        )
        try:
            scripted(script, np.zeros(1, i32))
        except RaceError:
            assert racy, accesses
        else:
            assert not racy, accesses


def test_a_subgroup_function_is_no_barrier():
    @kernel
    def hasty(x: Array[i32]):
        for _ in workgroups(1, size=2):
            total = subgroup_sum(x[0])
            if local_id() == 0:
                x[0] = total

    with pytest.raises(RaceError, match=r"thread 0 of workgroup 0 writes .* thread 1 of .* reads"):
        hasty(np.ones(1, i32))


def test_a_missing_barrier_is_a_race_even_if_the_read_comes_first():
    @kernel
    def reverse(x: Array[f32]):
        stage = shared(f32, 4, zero=False)
        for _ in workgroups(1, size=4):
            stage[local_id()] = x[local_id()]
            x[local_id()] = stage[3 - local_id()]

    with pytest.raises(RaceError, match=r"`stage\[2\]`") as caught:
        reverse(ramp(4))
    assert "barrier()" in caught.value.__notes__[-1]


def test_shared_memory_is_unwritten_in_each_workgroup():
    @kernel
    def stale(x: Array[f32]):
        stage = shared(f32, (2, 2), zero=False)
        for group in workgroups(2, size=1):
            if group == 0:
                stage[1, 0] = 5.0
            x[group] = stage[1, 0]

    with pytest.raises(UninitializedError, match=r"thread 0 of workgroup 1 reads `stage\[1, 0\]`"):
        stale(ramp(2))


@kernel
def peak(x: Array[f32], out: Array[f32]):
    for i in threads(len(x)):
        atomic_max(out, 0, x[i])


def test_empty_is_unwritten_even_if_its_buffer_was_used_before():
    for _ in range(2):
        x, out = empty(4), zeros(1)
        x[:3] = 7
        peak(x[:3], out)
        assert float(out) == 7
        peak(x, out)
        with pytest.raises(
            UninitializedError, match=r"thread 3 reads `x\[3\]`.*nothing has written"
        ):
            out.numpy()
        x[3] = 1
    with pytest.raises(UninitializedError, match=r"thread 0 updates `out\[0\]`"):
        peak(ramp(4), empty(1))


def test_a_copy_carries_what_is_unwritten_and_an_exchange_writes():
    @kernel
    def claim(x: Array[f32]):
        for _ in threads(3):
            atomic_exchange(x, 0, 2.0)

    x = asarray(ramp(1))
    x[...] = empty(1)
    with pytest.raises(UninitializedError):
        peak(x, ramp(1))
    claim(x)
    peak(x, out := ramp(1))
    assert out[0] == 2


def test_a_strided_write_from_the_host_leaves_the_rest_unwritten():
    x = empty((3, 4))
    x[:, 0] = 1
    peak(x[:, 0], ramp(1))
    with pytest.raises(UninitializedError, match=r"`x\[1\]`"):
        peak(x[0], ramp(1))


def test_arrays_that_are_on_a_gpu_are_not_simulated_in_silence(gpu):
    with use_device(gpu):
        x, out = asarray(ramp(4)), zeros(1)
        peak(x, out)
    with pytest.warns(RuntimeWarning, match="not simulated"):
        peak(x, out)
