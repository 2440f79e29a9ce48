"""Gradients that gather, against PyTorch in float64."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import pywgsl
from benchmarks import formulas
from examples.new_operator import rms_norm
from pywgsl import Array, Array2D, Const, asarray, empty, f32, kernel, threads, vec3f, vjp

from .. import tint


@kernel
def pulled(function: Const[object], cotangent, *args):
    return vjp(function, *args)[1](cotangent)


def convolve(x, w):
    out = empty((len(x) - len(w) + 1, x.shape[1] - w.shape[1] + 1))
    for i, j in threads(out.shape):
        total = 0.0
        for a in range(len(w)):
            for b in range(w.shape[1]):
                total += x[i + a, j + b] * w[a, b]
        out[i, j] = total
    return out


def product(a, b):
    out = empty((len(a), b.shape[1]))
    for i, j in threads(out.shape):
        total = 0.0
        for k in range(len(b)):
            total += a[i, k] * b[k, j]
        out[i, j] = total
    return out


def ring(x):
    out = empty(len(x))
    for i in threads(len(x)):
        out[i] = math.sin(x[i - 1]) * x[i]
    return out


def shifted(x: Array2D[f32], by: int):
    total = 0.0
    for i, j in threads(x.shape):
        if 0 <= i + by < len(x) and 0 <= j + by < x.shape[1]:
            total += x[i + by, j + by] * x[i, j]
    return total


def differences(x: Array[f32], count: int):
    total = 0.0
    for i in threads(count):
        total += 2 * x[i + 1] - x[i]
    return total


def filtered(x, w, by):
    total = 0.0
    for i in threads(len(x)):
        for k in range(len(w)):
            if w[k] > 0:
                total += x[i + k] * x[i + k + by] * w[k]
    return total


def weighted(x, w):
    total = 0.0
    for n, channel in threads(x.shape[:2]):
        for k in range(x.shape[2]):
            total += x[n, channel, k] * w[channel]
    return total


def by_one_thread(x):
    total = 0.0
    for i in threads(len(x)):
        if i == 0:
            for k in range(len(x)):
                total += x[k] * x[k]
    return total


def noise(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def assert_like(function, by_tensors, *args):
    leaves = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in args]
    cotangent = noise(*(result := by_tensors(*leaves)).shape)
    wanted = torch.autograd.grad(result, leaves, torch.tensor(cotangent))
    for found, each in zip(pulled(function, cotangent, *args), wanted, strict=True):
        np.testing.assert_allclose(found, each, 1e-5, 1e-5)


def shaders_of(function, *args):
    with pywgsl.record() as recording:
        pulled(function, *(asarray(x) if np.ndim(x) else x for x in args))
    found = [each.wgsl for each in recording.launches if "_backward" in each.name]
    tint.assert_accepts(*found)
    return found


@pytest.mark.usefixtures("everywhere")
def test_values():
    for x, w in (noise(9, 14), noise(2, 3)), (noise(3, 40).T, noise(37, 3)):
        assert_like(convolve, lambda x, w: F.conv2d(x[None], w[None, None])[0], x, w)
    assert_like(product, torch.matmul, noise(3, 5), noise(5, 70))
    for length in 1, 2, 7:
        assert_like(ring, lambda x: x.roll(1).sin() * x, noise(length))
    assert_like(rms_norm, lambda x, w: F.rms_norm(x, w.shape, w, 1e-6), noise(2, 70), noise(70))


def test_an_array_that_no_iteration_reads_has_zeros():
    pulled(formulas.pool, noise(2, 1, 2), noise(2, 3, 4))  # whose memory is used again
    for shape, out in ((2, 2, 6), (2, 0, 4)), ((0, 4, 4), (0, 2, 2)):
        (found,) = pulled(formulas.pool, np.ones(out, np.float32), noise(*shape))
        np.testing.assert_array_equal(found, np.zeros(shape))


def test_a_stencil_takes_one_launch_and_no_atomic():
    (shader,) = shaders_of(formulas.pool, noise(2, 3, 3), noise(2, 5, 5))
    assert "atomic" not in shader


def test_pairs_of_bodies_are_summed_in_registers():
    bodies = torch.tensor(noise(70, 3), dtype=torch.float64, requires_grad=True)
    squares = ((bodies[:, None] - bodies) ** 2).sum(-1)
    (-(squares + formulas.SOFTENING).rsqrt().sum() / 2).backward()
    given = asarray(noise(70, 3)).view(vec3f)[..., 0]
    with pywgsl.record() as recording:
        (found,) = pulled(formulas.energy, 1.0, given)
    np.testing.assert_allclose(found.components.numpy(), bodies.grad, 1e-4, 1e-3)
    assert ["d_bodies" in each.name for each in recording.launches] == [True, True]


def test_two_passes_through_a_row_share_one_store():
    (shader,) = shaders_of(rms_norm, noise(2, 8), noise(2, 8), noise(8))
    assert shader[shader.index("@compute") :].count("d_x[") == 1
    assert "atomic_add_f32_d_x" not in shader


@pytest.mark.parametrize("by", [0, 2, -2, 10**9, -(10**9)])
def test_indices_that_a_test_keeps_out(by):
    x = torch.tensor(noise(5, 6), requires_grad=True)
    gap = min(abs(by), 5)
    (x[gap:, gap:] * x[: 5 - gap, : 6 - gap]).sum().backward()
    with pywgsl.checked():
        np.testing.assert_allclose(pywgsl.grad(shifted)(noise(5, 6), by), x.grad, 1e-6, 1e-6)


def test_an_index_out_of_range_is_still_a_fault():
    with pywgsl.checked():
        np.testing.assert_array_equal(pywgsl.grad(differences)(noise(4), 3), [-1, 1, 1, 2])
        with pytest.raises(IndexError, match=r"index 4 is out of range (.*\n)+ +\^{8}$"):
            pywgsl.grad(differences)(noise(4), 4)
        with pytest.raises(IndexError, match=r"index 10[0-9] is out of range"):
            pywgsl.grad(filtered)(noise(9), np.ones(1, np.float32), 100)


def test_a_thread_takes_fewer_terms_if_each_is_a_long_loop():
    """Mesa would cut a thread's loops short."""
    found = pywgsl.grad(weighted, 1)(np.ones((32, 3, 10_000), np.float32), noise(3))
    np.testing.assert_array_equal(found, 320_000)


def test_a_gather_does_no_more_work_than_its_loop():
    with pywgsl.record() as recording:
        pywgsl.grad(by_one_thread)(asarray(noise(5)))
    assert not any("_d_x" in each.name for each in recording.launches)
    with pywgsl.use_device("sim"):  # which would take days over all between the two indices
        assert not pywgsl.grad(filtered)(noise(8), noise(0), 2 * 10**9).any()


def test_a_gather_names_its_uniforms_for_their_use():
    @kernel
    def roughness(x: Array2D[f32]):
        total = 0.0
        for i, j in threads(x.shape[0] - 1, x.shape[1]):
            total += (x[i, j] - x[i + 1, j]) ** 2
        return total

    wgsl = pywgsl.grad(roughness).wgsl
    assert "params.i_stop" in wgsl and "params.thread_count" in wgsl and "params.count" not in wgsl
