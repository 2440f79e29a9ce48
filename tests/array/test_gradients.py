"""Gradients through array functions, against PyTorch."""

import array_api_compat.torch
import numpy as np
import pytest
import torch

import pywgsl
from pywgsl import asarray

from .support import assert_matches, sample

CALLS = """
xp.tanh(x * w) / (2 + xp.cos(y)) | xp.where(x > 0, x**2, y) | xp.clip(x, -0.5, 0.5) * y
xp.sum(x * y, axis=0) | xp.mean(x, axis=1, keepdims=True) * w | xp.std(x * w, axis=1)
xp.max(xp.round(y) + x * (y > 9), axis=1) | xp.min(x) | xp.prod(x * (y > -1), axis=1) | xp.prod(w)
xp.cumulative_sum(x, axis=1, include_initial=True) | xp.cumulative_prod(x * (y > -1), axis=1)
x @ y.T | x.T @ y | x @ w | xp.stack([x, y]) @ y.T | xp.vecdot(x, w) | xp.concat([x, y * w]).T
x[[1, 1, 0]] | x[y > 0] * w[0] | xp.sort(x, axis=0) | xp.tile(w, (2, 2)) | xp.reshape(x.T, (-1,))
xp.take_along_axis(x, xp.argmax(y, axis=1, keepdims=True), axis=1) | xp.abs(xp.sum(x * 1j + y))
"""


def both(module, body):
    source = f"import pywgsl.array as xp\ndef f(x, y, w):\n    {body}"
    own, oracle = module(source), module(source)
    oracle.xp = array_api_compat.torch
    host = [sample(shape, seed=seed) for seed, shape in enumerate([(3, 18), (3, 18), (18,)])]
    return own.f, oracle.f, host, [torch.tensor(x, requires_grad=True) for x in host]


@pytest.mark.parametrize("call", CALLS.strip().replace("\n", " | ").split(" | "))
def test_the_pullback_is_pytorchs(module, call):
    function, oracle, host, tensors = both(module, f"return xp.sum(xp.sin({call}))")
    wanted = torch.autograd.grad(oracle(*tensors), tensors, materialize_grads=True)
    found = pywgsl.grad(function, (0, 1, 2))(*map(asarray, host))
    assert_matches(found, [x.numpy() for x in wanted], rtol=2e-3, atol=2e-3)


def test_assigning_by_index(module):
    body = "t = x * 1\n    t[[2, 0]] = y[:2] * w\n    t[y > 1] = 0\n    return xp.sum(t * t)"
    function, oracle, host, tensors = both(module, body)
    wanted = torch.autograd.grad(oracle(*tensors), tensors)
    found = pywgsl.grad(function, (0, 1, 2))(*map(asarray, host))
    assert_matches(found, [x.numpy() for x in wanted], atol=1e-5)


@pytest.mark.slow
def test_forward_mode_and_second_derivatives_through_pytorch(module):
    function, oracle, host, _ = both(module, "return xp.max(x @ y.T) * xp.sum(x * x * w)")
    found = []
    for call in (pywgsl.kernel(function), oracle):
        x, y, w = (torch.tensor(each, requires_grad=True) for each in host)
        (slope,) = torch.autograd.grad(call(x, y, w), x, create_graph=True)
        found.append(torch.autograd.grad((slope**2).sum(), (x, y, w)))
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-2)
    primals = tuple(map(torch.tensor, host))
    wanted = torch.func.jvp(oracle, primals, primals)
    np.testing.assert_allclose(pywgsl.jvp(function, host, host), wanted, rtol=1e-4)
