"""The four operators in both directions, beside their formulas in NumPy's float64."""

import functools
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from .. import f32, ops

_assert_close = functools.partial(assert_allclose, rtol=1e-4, atol=1e-4)


def _whole_numbers(*shape: int) -> Any:
    return np.random.default_rng(shape).integers(-9, 9, shape).astype(f32)


def minimum() -> None:
    a, b, cotangent = _whole_numbers(6, 501), _whole_numbers(501), _whole_numbers(1, 6, 501)[0]
    assert_array_equal(ops.minimum(a, b), np.minimum(a, b))
    share = cotangent * ((a < b) + (a == b) / 2)
    for_a, for_b = ops.minimum_backward(cotangent, a, b)
    assert_array_equal(for_a, share)
    assert_array_equal(for_b, (cotangent - share).sum(0))


def index_select() -> None:
    x, index = _whole_numbers(40, 40), np.random.default_rng(0).integers(0, 40, 100)
    for axis in (0, 1):
        assert_array_equal(taken := ops.index_select(x, axis, index), x.take(index, axis))
        uses = np.expand_dims(np.bincount(index, minlength=40), 1 - axis)
        assert_array_equal(ops.index_select_backward(taken, x, axis, index), x * uses)


def avg_pool2d() -> None:
    x, cotangent = _whole_numbers(2, 3, 20, 20), _whole_numbers(2, 3, 10, 10)
    means = (abs(np.arange(20) - 2 * np.arange(10)[:, None]) <= 1) / 3
    _assert_close(ops.avg_pool2d(x, 3, 2, 1), means @ x @ means.T)
    _assert_close(ops.avg_pool2d_backward(cotangent, x, 3, 2, 1), means.T @ cotangent @ means)


def _weights(coordinates: Any, size: int, mode: str) -> Any:
    """How much each pixel along one axis counts at each point."""
    far = abs(((coordinates[..., None] + 1) * size - 1) / 2 - np.arange(size))
    if mode == "bilinear":
        return np.maximum(1 - far, 0)
    outer = -0.75 * (far - 1) * (far - 2) ** 2
    return np.select([far < 1, far < 2], [(1.25 * far - 2.25) * far**2 + 1, outer])


def _sampled(x: Any, grid: Any, mode: str, formula: str = "nijy,nijx,ncyx->ncij") -> Any:
    down, across = _weights(grid[..., 1], 6, mode), _weights(grid[..., 0], 7, mode)
    return np.einsum(formula, down, across, x)


def grid_sample() -> None:
    x, cotangent = _whole_numbers(2, 4, 6, 7), _whole_numbers(2, 4, 9, 8)
    grid = np.random.default_rng(0).uniform(-1.2, 1.2, (2, 9, 8, 2)).astype(f32)
    exact = grid.astype(float)
    for mode in ("bilinear", "bicubic"):
        _assert_close(ops.grid_sample(x, grid, mode), _sampled(x, exact, mode))
        for_x, for_grid = ops.grid_sample_backward(cotangent, x, grid, mode)
        _assert_close(for_x, _sampled(cotangent, exact, mode, "nijy,nijx,ncij->ncyx"))
        for axis, step in enumerate(np.eye(2) * 1e-7):
            rise = _sampled(x, exact + step, mode) - _sampled(x, exact - step, mode)
            _assert_close(for_grid[..., axis], (rise * cotangent).sum(1) / 2e-7, atol=2e-3)


CHECKS = (minimum, index_select, avg_pool2d, grid_sample)
