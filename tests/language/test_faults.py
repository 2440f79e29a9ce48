"""`raise` and `assert`, and the faults that `checked()` finds."""

import contextlib
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pywgsl import (
    Array,
    Array2D,
    asarray,
    cdiv,
    checked,
    current_device,
    elementwise,
    f32,
    i32,
    kernel,
    local,
    local_id,
    record,
    shared,
    synchronize,
    threads,
    u8,
    u32,
    vec2f,
    vec2i,
    workgroups,
)

from .. import tint
from ..support import floats, ints

pytestmark = pytest.mark.usefixtures("gpu_and_simulator")
LEAST, MOST = -(2**31), 2**31 - 1


def count_steps(step):
    rounds = 0
    for _ in range(0, 5, step):
        rounds += 1
    return rounds


def positive(a):
    assert a > 0, f"{a} is not positive"
    return a


FAULTS = [
    (lambda a, b: a + b, (MOST - 1, 1), (MOST, 1), OverflowError),
    (lambda a, b: a - b, (-1, MOST), (-2, MOST), OverflowError),
    (lambda a, b: a * b, (-(2**16), 2**15), (2**16, 2**15), OverflowError),
    (lambda a, b: -a, (MOST, 0), (LEAST, 0), OverflowError),
    (lambda a, b: abs(a), (-MOST, 0), (LEAST, 0), OverflowError),
    (lambda a, b: a // b, (LEAST, 1), (LEAST, -1), OverflowError),
    (lambda a, b: a // b, (5, -2), (5, 0), ZeroDivisionError),
    (lambda a, b: a % b, (LEAST, -1), (5, 0), ZeroDivisionError),
    (lambda a, b: a << b, (-1, 31), (1, 31), OverflowError),
    (lambda a, b: a >> b, (5, 31), (5, 32), ValueError),
    (lambda a, b: a >> b, (5, 0), (5, -1), ValueError),
    (lambda a, b: a**b, (-2, 31), (2, 31), OverflowError),
    (lambda a, b: a**b, (2, 0), (2, -1), ValueError),
    (lambda a, b: int(u32(a)), (0, 0), (-1, 0), OverflowError),
    (lambda a, b: int(a * 1e6), (2, 0), (3000, 0), OverflowError),
    (lambda a, b: int(u8(a)), (255, 0), (256, 0), OverflowError),
    (lambda a, b: cdiv(a, b), (5, 2), (5, 0), ZeroDivisionError),
    (lambda a, b: (vec2i(1, a) * b).y, (5, 2), (2**20, 2**20), OverflowError),
    (lambda a, b: vec2i(vec2f(0, a * 1e6)).y, (2, 0), (3000, 0), OverflowError),
    (lambda a, b: (1 << vec2i(a, b)).y, (0, 3), (0, 32), ValueError),
    (lambda a, b: vec2i(a, b) @ vec2i(a, b), (3, 4), (40000, 40000), OverflowError),
    (lambda a, b: math.factorial(a), (12, 0), (13, 0), OverflowError),
    (lambda a, b: math.isqrt(a), (12, 0), (-4, 0), ValueError),
    (lambda a, b: (4, 5, 6)[a], (-3, 0), (-4, 0), IndexError),
    (lambda a, b: count_steps(a), (2, 0), (0, 0), ValueError),
    (lambda a, b: positive(a), (2, 0), (0, 0), AssertionError),
]


@pytest.mark.parametrize(("function", "fine", "faulty", "error"), FAULTS)
def test_faults_raise_only_under_checked(function, fine, faulty, error):
    @kernel
    def run(x: Array[i32]):
        for _ in threads(1):
            x[0] = function(x[0], x[1])

    with checked():
        run(x := ints(*fine))
        assert x[0] == function(*fine)
        with pytest.raises(error):
            run(ints(*faulty))
    assert "fault" not in run.wgsl.partition("\n")[2]
    if current_device().backend != "sim":
        run(ints(*faulty))


def test_each_axis_is_checked_and_the_line_is_shown():
    @kernel
    def shift(x: Array2D[f32], out: Array[f32]):
        for i in threads(len(out)):
            out[i] = x[0, i + 1]

    out = floats(7, 7, 7)
    with (
        checked(),
        pytest.raises(
            IndexError, match=r"index 3 is out of range for axis 1 of `x`, of shape \(2, 3\)"
        ) as caught,
    ):
        shift(np.zeros((2, 3), f32), out)
    line = shift.__wrapped__.__code__.co_firstlineno + 3
    place, source, _ = caught.value.__notes__[0].splitlines()
    assert place.endswith(f"test_faults.py:{line}, in shift, thread 2")
    assert source.strip() == "out[i] = x[0, i + 1]"
    assert out.tolist() == [7, 7, 7]


def test_a_fault_in_the_library_is_shown_at_the_call_and_names_its_workgroup():
    @kernel
    def divide(x: Array2D[i32]):
        for y, z in workgroups(2, 3, size=4):
            first = cdiv(7, x[y, z] + 1)
            second = cdiv(first, x[y, z] + local_id() - 3)
            assert cdiv(second, x[y, z] + 2) < 99

    x = np.full((2, 3), 5, i32)
    x[1, 2] = 0
    with checked(), pytest.raises(ZeroDivisionError, match=r"^7 // 0") as caught:
        divide(x)
    place, source, _ = caught.value.__notes__[0].splitlines()
    assert place.endswith("in divide, thread 3 of workgroup (1, 2)") and "second = " in source


def test_a_breakpoint_that_is_not_reached_or_on_a_gpu_changes_nothing(recwarn):
    @kernel
    def double(x: Array[i32]):
        for i in threads(len(x)):
            if x[i] < 0:
                breakpoint()
            x[i] *= 2

    double(x := ints(1, 2))
    assert x.tolist() == [2, 4]
    warned = [each for each in recwarn if 'use_device("sim")' in str(each.message)]
    assert len(warned) == (current_device().backend != "sim")


def test_a_stray_index_harms_no_other_array():
    @kernel
    def stray(x: Array[i32], far: int):
        scratch = shared(i32, 8)
        for _ in workgroups(1, size=8):
            own = local(i32, 4)
            scratch[far] = own[far] = x[far] = 1
            x[0] = scratch[x[1]] + own[x[1]] + (1, 2, 3)[far]

    before, x, after = (asarray(np.zeros(64, i32)) for _ in range(3))
    for far in (64, 100_000_000, -100_000_000):
        with contextlib.suppress(IndexError):  # the simulator's
            stray(x, far)
            synchronize()
    assert not before.numpy().any() and not after.numpy().any()


def root(value):
    if value < 0:
        raise ValueError(f"{value:.1f} is {{negative}}\n")
    return value**0.5


@kernel
def roots(x: Array[f32]):
    for i in threads(len(x)):
        x[i] = 1 + root(x[i])


def test_raise_stops_its_thread_and_surfaces_once_at_the_next_wait():
    x = asarray(floats(4, -2.5, 16))
    roots(x)
    with pytest.raises(ValueError, match=r"^-2\.5 is \{negative\}\n"):
        synchronize()
    assert x.numpy().tolist() == [3, -2.5, 5]


def test_tint_accepts_raise():
    tint.assert_accepts(roots.wgsl)


def test_the_prologue_raises_before_the_launch():
    @kernel
    def add(x: Array2D[f32], y: Array2D[f32]):
        assert x.shape == y.shape, f"{x.shape} against {y.shape}"
        for point in threads(x.shape):
            x[point] += y[point]

    with record() as recording, pytest.raises(AssertionError, match=r"\(2, 3\) against \(3, 2\)"):
        add(np.zeros((2, 3), f32), np.zeros((3, 2), f32))
    assert not recording.launches


def test_a_call_with_host_arrays_raises_itself_even_if_it_writes_none():
    @kernel
    def validate(x: Array[i32]):
        for i in threads(len(x)):
            if x[i] < 0:
                raise KeyError(x[i])

    with pytest.raises(KeyError) as caught:
        validate(ints(1, -2))
    assert caught.value.args == (-2,)


def test_an_error_does_not_surface_in_another_threads_call():
    bad, good = asarray(floats(-1)), floats(4)
    roots(bad)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(roots, good).result()
        assert good[0] == 3
        with pytest.raises(ValueError, match="negative"):
            synchronize()
        pool.submit(roots, bad).result()
        with pytest.raises(ValueError, match="negative"):
            bad.numpy()


@pytest.mark.parametrize(("at", "who"), [(13, "one of the elements 12 to 15"), (17, "element 17")])
def test_a_fault_in_an_elementwise_function_names_the_elements(at, who):
    divisors = np.ones(18, i32)
    divisors[at] = 0
    with checked(), pytest.raises(ZeroDivisionError) as caught:
        elementwise(lambda a, b: a // b)(7, divisors)
    assert who in caught.value.__notes__[0]
