"""Times derived gradients beside plain hand-written ones, and beside PyTorch's autograd."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

import pywgsl
from examples.new_operator import EPSILON, rms_norm
from pywgsl import Const, kernel, vec2f, vec3f, vjp

from . import formulas
from .race import CUDA, PEER, hardware, ours, race, theirs


@kernel
def derived(function: Const[Any], cotangent: Any, *args: Any) -> Any:
    return vjp(function, *args)[1](cotangent)


def sample_by_tensors(image: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
    count, channels, height, width = image.shape
    x, y = (grid[..., 0] + 1) * (width - 1) / 2, (grid[..., 1] + 1) * (height - 1) / 2
    total = torch.zeros((), dtype=image.dtype, device=image.device)
    for row in (y.detach().floor(), y.detach().floor() + 1):
        for column in (x.detach().floor(), x.detach().floor() + 1):
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            weight = (1 - (x - column).abs()) * (1 - (y - row).abs()) * inside
            index = (row.long() * width + column.long()) * inside
            taps = image.flatten(2).gather(2, index.view(count, 1, -1).expand(-1, channels, -1))
            total = total + taps.view(count, channels, *x.shape[1:]) * weight[:, None]
    return total


def pool_by_tensors(x: torch.Tensor) -> torch.Tensor:
    rows, columns = (extent - 2 for extent in x.shape[1:])
    taps = (x[:, a : a + rows, b : b + columns] for a in range(3) for b in range(3))
    return sum(taps, x.new_zeros(())) / 9


def norm_by_tensors(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x * ((x * x).mean(1, keepdim=True) + EPSILON).rsqrt() * weight


def energy_by_tensors(bodies: torch.Tensor) -> torch.Tensor:
    return -(((bodies[:, None] - bodies) ** 2).sum(-1) + formulas.SOFTENING).rsqrt().sum() / 2


class Case(NamedTuple):
    name: str
    forward: Callable[..., Any]
    by_hand: Callable[..., Any]
    by_tensors: Callable[..., torch.Tensor]
    inputs: tuple[torch.Tensor, ...]
    vector: Any = None
    """The element of the last input, if its last axis holds components."""


def cases(size: int) -> Iterator[Case]:
    def noise(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device=PEER)

    turn = torch.tensor([[0.9, 0.2, 0.01], [-0.2, 0.9, 0.02]], device=PEER).expand(8, 2, 3)
    image = noise(8, 16, size, size)
    grid = F.affine_grid(turn, list(image.shape), align_corners=True)
    # Away from the pixels' edges, where rounding decides which slope a point gets.
    grid = (((grid + 1) * (size - 1) / 2).floor() + 0.5 + 0.3 * noise(*grid.shape).tanh()) * 2
    sampled = image, grid / (size - 1) - 1
    f = formulas
    yield Case("bilinear sampling", f.sample, f.sample_backward, sample_by_tensors, sampled, vec2f)
    yield Case("3×3 pooling", f.pool, f.pool_backward, pool_by_tensors, (noise(128, size, size),))
    rows = noise(16 * size, 8 * size), noise(8 * size)
    yield Case("RMS norm", rms_norm, f.rms_norm_backward, norm_by_tensors, rows)
    bodies = (noise(16 * size, 3),)
    yield Case("n-body energy", f.energy, f.energy_backward, energy_by_tensors, bodies, vec3f)


def measure(case: Case, seconds: float) -> list[float]:
    """Each finds every gradient from a cotangent. PyTorch has run its forward pass beforehand."""
    inputs = [each.requires_grad_() for each in case.inputs]
    cotangent = torch.randn_like(result := case.by_tensors(*inputs))
    seed, *arrays = (pywgsl.asarray(each.detach()) for each in (cotangent, *inputs))
    if case.vector:
        arrays[-1] = arrays[-1].view(case.vector)[..., 0]

    def peer() -> Any:
        return torch.autograd.grad(result, inputs, cotangent, retain_graph=True)

    calls = partial(derived, case.forward, seed, *arrays), partial(case.by_hand, seed, *arrays)
    for call in calls:
        for found, wanted in zip(call(), peer(), strict=True):
            bound = 1e-3 * float(wanted.abs().max())
            torch.testing.assert_close(found.components.torch(), wanted.cpu(), rtol=0, atol=bound)
    return [each.microseconds for each in race([*map(ours, calls), theirs(peer)], seconds, 5)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gradients", description=__doc__)
    parser.add_argument("--size", type=int, default=512 if CUDA else 64, help="an image's side")
    parser.add_argument("--seconds", type=float, default=0.1, help="the length of one sample")
    options = parser.parse_args()
    torch.manual_seed(0)
    print(*hardware().values(), sep="; ")
    print(
        "\n| gradient of | input | derived µs | by hand µs | time taken | PyTorch µs | speed-up |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for case in cases(max(options.size, 4)):
        own, hand, eager = measure(case, options.seconds)
        shape = " × ".join(map(str, case.inputs[0].shape))
        cells = f"{own:,.0f} | {hand:,.0f} | {own / hand:.2f}× | {eager:,.0f} | {eager / own:.2f}×"
        print(f"| {case.name} | {shape} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
