"""The four operators inside derivatives: their tuned rules, forward mode, and second order."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import pywgsl
from pywgsl import ops

INDEX = [2, 0, 2]
CALLS = {
    "minimum": (
        lambda a, b, _: ops.minimum(a, b),
        lambda a, b, _: torch.minimum(a, b),
        (3, 4),
        (4,),
    ),
    "index_select": (
        lambda a, index: ops.index_select(a, 1, index),
        lambda a, index: a.index_select(1, index),
        (2, 3),
    ),
    "avg_pool2d": (
        lambda a, _: ops.avg_pool2d(a, 3, 2, 1),
        lambda a, _: F.avg_pool2d(a, 3, 2, 1),
        (2, 5, 4),
    ),
    "grid_sample": (
        lambda a, b, _: ops.grid_sample(a, b),
        lambda a, b, _: sampled(a, b, "bilinear", "zeros", False),
        (1, 2, 3, 4),
        (1, 2, 2, 2),
    ),
}


def sampled(input, grid, mode, padding, align):
    """In tensor operations, which have all the derivatives that PyTorch's own kernel lacks."""

    def padded(x, size):
        if padding == "reflection":
            low, span = (0, size - 1) if align else (-0.5, size)
            phase = (x - low).abs() % (2 * span)
            x = torch.minimum(phase, 2 * span - phase) + low
        return x if padding == "zeros" else x.clamp(0, size - 1)

    def keys(d):
        return torch.where(d <= 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (d - 1) * (d - 2) ** 2)

    out = input[0, :, None].expand(-1, grid[0, ..., 0].numel(), *input.shape[2:])
    for axis, size in enumerate(input.shape[:1:-1]):
        c = grid[0, ..., axis].reshape(-1, 1) + 1
        x = c / 2 * (size - 1) if align else c / 2 * size - 0.5
        x = x if mode == "bicubic" else padded(x, size)
        taps = x.round() if mode == "nearest" else x.floor() + torch.arange(-1, 3)
        gaps = (x - taps.detach()).abs()
        weights = {"nearest": gaps * 0 + 1, "bilinear": (1 - gaps).relu(), "bicubic": keys(gaps)}
        places = padded(taps.detach(), size) if mode == "bicubic" else taps.detach()
        matrix = (weights[mode][..., None] * (places[..., None] == torch.arange(size))).sum(1)
        out = torch.einsum("cp...k,pk->cp...", out, matrix)
    return out.reshape(1, -1, *grid.shape[1:-1])


def drawn(*shapes, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return tuple(torch.rand(each, generator=generator) * 2.6 - 1.3 for each in shapes)


def doubles(tensors):
    return tuple(each.double() for each in tensors)


def assert_close(found, wanted):
    for actual, values in zip(found, wanted, strict=True):
        scale = max(values.abs().max().item(), 1)
        np.testing.assert_allclose(
            torch.as_tensor(actual).detach(), values.detach(), 0, 1e-4 * scale
        )


@pytest.mark.parametrize("name", CALLS)
def test_in_a_kernel(name):
    ours, theirs, *shapes = CALLS[name]
    args, tangents, index = drawn(*shapes), drawn(*shapes, seed=1), torch.tensor(INDEX)

    def loss(args, index):
        out, total = ours(*args, index).reshape(-1), 0.0
        for i in pywgsl.threads(len(out)):
            total += out[i] ** 3
        return total

    def reference(*own):
        return (theirs(*own, index) ** 3).sum()

    gradient = torch.func.grad(reference, tuple(range(len(args))))
    first, second = torch.func.jvp(gradient, doubles(args), doubles(tangents))
    assert_close(pywgsl.grad(loss)(args, index), first)
    assert_close(pywgsl.vjp(pywgsl.grad(loss), args, index)[1](tangents)[0], second)


@pytest.mark.parametrize("name", CALLS)
def test_forward_mode_and_torch_func(name):
    ours, theirs, *shapes = CALLS[name]
    args, tangents, index = drawn(*shapes), drawn(*shapes, seed=1), torch.tensor(INDEX)
    wanted = torch.func.jvp(lambda *x: theirs(*x, index), doubles(args), doubles(tangents))
    with torch.autograd.forward_ad.dual_level():
        out = ours(*map(torch.autograd.forward_ad.make_dual, args, tangents), index)
        assert_close(torch.autograd.forward_ad.unpack_dual(out), wanted)
    found = (torch.func.grad(lambda *x: f(*x, index).sum())(*args) for f in (ours, theirs))  # noqa: B023
    assert_close(*([each] for each in found))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rank", "mode", "padding", "align"),
    [
        (2, "bilinear", "reflection", False),
        (2, "nearest", "border", True),
        (2, "bicubic", "zeros", True),
        (3, "bilinear", "border", True),
        (3, "bicubic", "reflection", False),
    ],
)
def test_second_derivatives_of_grid_sample(rank, mode, padding, align):
    shapes = (1, 2, *(3, 4, 5)[:rank]), (1, *(2,) * rank, rank)
    tangents, (seed,) = drawn(*shapes, seed=1), drawn((1, 2, *(2,) * rank), seed=2)
    if (rank, mode) != (3, "bicubic"):  # the reference itself
        how = mode, padding, align
        assert_close([sampled(*drawn(*shapes), *how)], [F.grid_sample(*drawn(*shapes), *how)])

    def second(function, dtype):
        *inputs, grad = (
            each.to(dtype).requires_grad_() for each in (*drawn(*shapes), seed.clone())
        )
        out = function(*inputs, mode, padding, align)
        first = torch.autograd.grad(out, inputs, grad, create_graph=True)
        along = sum((x * y).sum() for x, y in zip(first, tangents, strict=True))
        return torch.autograd.grad(along, [*inputs, grad], materialize_grads=True)

    assert_close(second(ops.grid_sample, torch.float32), second(sampled, torch.float64))


def test_both_modes_agree_on_the_border():
    image, grid = np.float32([[[[1, 5], [2, 9]]]]), np.float32([[[[-1, 1], [0, -1]]]])

    def sample(grid):
        return ops.grid_sample(images, grid, "bilinear", "border", True)

    images = pywgsl.asarray(image)
    slopes = pywgsl.vjp(sample, grid)[1](np.ones((1, 1, 1, 2), np.float32))[0].numpy().sum(-1)
    assert slopes.tolist() == pywgsl.jvp(sample, (grid,), (np.ones_like(grid),))[1][0].tolist()
    assert slopes.tolist() == [[[0, 2]]]
