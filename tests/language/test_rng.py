"""`Rng`: one stream everywhere, passed by reference, and statistically sound."""

import numpy as np
import pytest
from scipy import stats

from pywgsl import CompileError, Rng, empty, i32, kernel, threads

from .. import tint


def made(seed, stream):
    rng = Rng(seed, stream)
    rng.random()
    return rng


def pair(rng):
    return rng.random(), rng.integers(1000)


def script(seed, stream):
    rng, other = made(seed, stream), made(seed + 1, stream)
    alias, total = rng, 0
    for _ in range(3):
        total += alias.integers(-(2**20), 2**20) ^ other.integers(3 * 2**29) % 7
    return *pair(rng), *pair(rng), total, rng.uniform(-2, 3), rng.normal(), rng.normal(5, 2)


@kernel
def scripted(seed: int, count: int):
    out = empty((count, 8))
    for i in threads(count):
        for k, value in enumerate(script(seed, i - 2)):
            out[i, k] = value
    return out, script(seed, 0)


@pytest.mark.usefixtures("everywhere")
def test_plain_python_host_code_and_devices_draw_alike():
    out, on_host = scripted(-7, 9)
    wanted = np.array([script(-7, i - 2) for i in range(9)])
    np.testing.assert_array_equal(out.numpy()[:, :5], wanted[:, :5])
    np.testing.assert_allclose(out.numpy()[:, 5:], wanted[:, 5:], atol=1e-4)
    np.testing.assert_allclose(on_host, wanted[2], atol=1e-6)


def test_it_is_xoshiro128_star_star_and_browsers_take_it():
    rng = Rng(0)
    rng.state[:] = 1, 2, 3, 4  # for which its authors' code gives these
    words = [11520, 0, 5927040, 70819200, 2031721883, 1637235492, 1287239034, 3734860849]
    assert [rng.random() for _ in words] == [(word >> 8) / 2**24 for word in words]
    tint.assert_accepts(scripted.wgsl)


@kernel
def draws(seeds: int, streams: int, count: int):
    shape = seeds, streams, count
    uniform, normal, whole = empty(shape), empty(shape), empty(shape, i32)
    for seed, stream in threads(seeds, streams):
        rng = Rng(seed, stream)
        for k in range(count):
            uniform[seed, stream, k] = rng.random()
            normal[seed, stream, k] = rng.normal()
            whole[seed, stream, k] = rng.integers(3 * 2**29)
    return uniform, normal, whole


@pytest.mark.parametrize("shape", [(1, 32, 4096), (1, 2**17, 1), (2**17, 1, 1), (256, 256, 2)])
def test_within_a_stream_and_across_neighbouring_ones(shape):
    uniform, normal, whole = (each.numpy().ravel() for each in draws(*shape))
    bits = (uniform * 2**24).astype(int)[:, None] >> np.arange(24) & 1
    chances = [stats.kstest(uniform, "uniform").pvalue, stats.kstest(normal, "norm").pvalue]
    # Without redrawing, one residue of three would be less likely than the others.
    chances.append(stats.chisquare(np.bincount(whole % 3)).pvalue)
    for lag in (1, 2, 32, 512):
        cells = (uniform[lag:] * 16).astype(int) * 16 + (uniform[:-lag] * 16).astype(int)
        apart = cells.reshape(-1, lag)[::2].ravel()
        chances.append(stats.chisquare(np.bincount(apart, minlength=256)).pvalue)
        agreeing = (2.0 * bits[lag:] - 1).T @ (2.0 * bits[:-lag] - 1) / np.sqrt(len(cells))
        chances.append(stats.chi2.sf((agreeing**2).sum(), 24 * 24))
    assert min(chances) > 1e-4, chances


GLOBAL = Rng(1)


def test_threads_cannot_share_one():
    @kernel
    def shared_one():
        rng, out = Rng(1), empty(4)
        for i in threads(4):
            out[i] = pair(rng)[0]
        return out

    @kernel
    def given_one(rng=None):
        return (rng or GLOBAL).random()

    for call in (shared_one, given_one, lambda: given_one(GLOBAL)):
        with pytest.raises(CompileError, match=r"made outside|cannot be passed"):
            call()
