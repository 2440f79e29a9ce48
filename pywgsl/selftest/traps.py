"""Small programs that some driver gets wrong unless the compiler works around it."""

import contextlib
import io
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from .. import (
    Array,
    Array2D,
    asarray,
    atomic_max,
    barrier,
    checked,
    elementwise,
    f32,
    grad,
    i32,
    i64,
    kernel,
    local,
    local_id,
    precise,
    shared,
    threads,
    vec3f,
    workgroup_scan,
    workgroups,
    zeros,
)
from .. import array as xp

INTS = np.array([-(2**31) + 1, -40, -7, -1, 1, 2, 3, 7, 2**31 - 1], np.int32)


@kernel
def _share(out: Array2D[i32]) -> None:
    counts, flags = shared(i32, 64), shared(bool, 64)
    for row in workgroups(len(out), size=64):
        t = local_id()
        counts[t] += row + t
        flags[t] = t % 3 == 0
        barrier()
        out[row, t] = workgroup_scan(counts[63 - t] * flags[63 - t])


def workgroup_memory() -> None:
    _share(out := np.zeros((900, 64), i32))
    t = np.arange(63, -1, -1)
    assert_array_equal(out, np.cumsum((np.arange(900)[:, None] + t) * (t % 3 == 0), axis=1))


def _count(start: int) -> int:
    total = 0
    while start < 3:
        own = local(i32, 2)
        own[start % 2] += 1
        total += own[0] + own[1]
        start += 1
        if start == 0:
            break
    return total


def loops() -> None:
    assert_array_equal(elementwise(_count)(np.arange(-3, 5, dtype=i32)), [3, 2, 1, 3, 2, 1, 0, 0])


def _assert_exact(function: Callable[..., Any], values: Any) -> None:
    """For each pair of the values."""
    expected = [[function(a, b) for b in values] for a in values]
    assert_array_equal(
        elementwise(function)(values[:, None], values), expected, f"for {values.dtype}"
    )


@np.errstate(over="ignore")
def integers() -> None:
    for values in (INTS, INTS.view(np.uint32)):
        _assert_exact(lambda a, b: a // b, values)
        _assert_exact(lambda a, b: a % b ^ abs(a) * b, values)
    _assert_exact(lambda a, b: max(max(a, -b), 2), INTS)
    _assert_exact(lambda a, b: i32(i64(a) * b // 1_000_003 % 2**31), INTS)


def nans_and_infinities() -> None:
    values = np.array([np.nan, np.inf, -np.inf, 0, 1], f32)
    _assert_exact(lambda a, b: np.minimum(a, b), values)
    _assert_exact(lambda a, b: b if np.isnan(a) else a, values)


def powers_and_remainders() -> None:
    a, b = np.array([-2, -2, 0, 3, 1e4], f32), np.array([2, 3, 0, -1, 0.1], f32)
    assert_allclose(elementwise(lambda a, b: a**b)(a, b), a**b, 1e-5)
    _assert_exact(lambda a, b: a // b, values := np.array([-7, 0.1, 3, 21, 1e4], f32))
    _assert_exact(lambda a, b: a % b, values)


@precise
def _lost(a: f32, b: f32) -> f32:
    return b - ((a + b) - a)


def precise_sums() -> None:
    a, b = np.array([1e8, 1, -3e7], f32), np.array([1, 1e-9, 0.3], f32)
    assert_array_equal(elementwise(lambda a, b: _lost(a, b))(a, b), b - ((a + b) - a))


@kernel
def _scatter(order: Array[i32], out: Array[Any]) -> None:
    for i in threads(len(order)):
        out[order[i]] = i % 100


def stores_within_a_word() -> None:
    order = np.random.default_rng(0).permutation(5001).astype(i32)
    for dtype in (np.uint8, np.int16, np.float16):
        _scatter(order, out := np.zeros(len(order), dtype))
        assert_array_equal(out[order], np.arange(len(order)) % 100, f"for {out.dtype}")


@kernel
def _components(points: Array[vec3f], out: Array[vec3f]) -> None:
    for i, axis in threads(len(out), 3):
        out[i][axis] = points[i][2 - axis]


def vectors_of_three() -> None:
    points = np.arange(900, dtype=f32).reshape(-1, 3)
    _components(points, out := np.zeros_like(points))
    assert_array_equal(out, points[:, ::-1])


@kernel
def _add(x: Array[f32], y: Array[f32], factor: f32) -> None:
    for i in threads(len(y)):
        y[i] += factor * x[i]


def queued_launches_on_one_buffer() -> None:
    whole = asarray(np.repeat(np.array([1, 0], f32), 33))
    for factor in range(700):
        _add(whole[:33], whole[33:], factor)
    assert_array_equal(whole.numpy()[33:], sum(range(700)))


@kernel
def _collect(x: Array[f32], sums: Array[f32], largest: Array[f32]) -> None:
    for i in threads(len(x)):
        sums[i % 7] += x[i]
        atomic_max(largest, i // 5000, x[i])


def float_atomics() -> None:
    x = np.random.default_rng(0).integers(-900, 99, 35_000).astype(f32)
    _collect(x, sums := np.zeros(7, f32), largest := np.zeros(7, f32))
    assert_array_equal((sums, largest), (x.reshape(-1, 7).sum(0), x.reshape(7, -1).max(1)))


@kernel
def _peek(x: Array[f32], at: int) -> None:
    for i in threads(1):
        print("found", x[at + i])


def printing_and_checks() -> None:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        _peek(x := np.array([1.5], f32), 0)
    assert_array_equal(printed.getvalue(), "found 1.5\n")
    with np.testing.assert_raises(IndexError), contextlib.redirect_stdout(printed), checked():
        _peek(x, 1)


def array_functions() -> None:
    x = np.random.default_rng(0).integers(-9, 9, (300, 200)).astype(f32)
    on_device = asarray(x)
    assert_array_equal(xp.sum(on_device, axis=0).numpy(), x.sum(0))
    assert_array_equal(on_device[on_device > 0].numpy(), x[x > 0])
    assert_array_equal(xp.sort(on_device.reshape(-1)).numpy(), np.sort(x, axis=None))
    assert_array_equal((on_device @ on_device.T).numpy(), x @ x.T)


@kernel
def _energy(x: Array[f32]) -> f32:
    stretch = zeros(len(x) - 1)
    for i in threads(len(stretch)):
        stretch[i] = x[i + 1] - x[i]
    total = 0.0
    for i in threads(len(stretch)):
        total += stretch[i] ** 2
    return f32(total)


def gradients() -> None:
    x = np.random.default_rng(0).integers(-9, 9, 3001).astype(f32)
    assert_array_equal(grad(_energy)(x), -2 * np.diff(np.pad(x, 1, "edge"), 2))


CHECKS = (
    workgroup_memory,
    loops,
    integers,
    nans_and_infinities,
    powers_and_remainders,
    precise_sums,
    stores_within_a_word,
    vectors_of_three,
    queued_launches_on_one_buffer,
    float_atomics,
    printing_and_checks,
    array_functions,
    gradients,
)
