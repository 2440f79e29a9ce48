"""An operator of one's own, with its backward pass: RMS normalisation, as a PyTorch function."""

from typing import Any

import torch
import torch.nn.functional as F

import pywgsl
from pywgsl import (
    Array,
    Array2D,
    atomic_add,
    f32,
    inverse_sqrt,
    kernel,
    local_id,
    workgroup_sum,
    workgroups,
)

SIZE = 64
EPSILON = 1e-6


def own_columns(row: Array[f32]) -> range:
    return range(local_id(), len(row), SIZE)


def inverse_rms(row: Array[f32]) -> float:
    squares = 0.0
    for column in own_columns(row):
        squares += row[column] ** 2
    return inverse_sqrt(workgroup_sum(squares) / len(row) + EPSILON)


@kernel
def rms_norm(x: Array2D[f32], weight: Array[f32], out: Array2D[f32]) -> None:
    assert out.shape == x.shape and len(weight) == x.shape[1]
    for row in workgroups(len(x), size=SIZE):
        scale = inverse_rms(x[row])
        for column in own_columns(weight):
            out[row, column] = x[row, column] * scale * weight[column]


@kernel
def rms_norm_backward(
    grad: Array2D[f32],
    x: Array2D[f32],
    weight: Array[f32],
    grad_x: Array2D[f32],
    grad_weight: Array[f32],
) -> None:
    """`grad_weight` has to start as zeros: every row adds to it."""
    for row in workgroups(len(x), size=SIZE):
        scale = inverse_rms(x[row])
        along = 0.0
        for column in own_columns(weight):
            along += grad[row, column] * weight[column] * x[row, column]
        shift = workgroup_sum(along) * scale**3 / len(weight)
        for column in own_columns(weight):
            g, value = grad[row, column], x[row, column]
            grad_x[row, column] = g * weight[column] * scale - value * shift
            atomic_add(grad_weight, column, g * value * scale)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(x, weight)
        rms_norm(x, weight, out := torch.empty_like(x))
        return out

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, weight = ctx.saved_tensors
        gradients = torch.empty_like(x), torch.zeros_like(weight)
        rms_norm_backward(grad, x, weight, *gradients)
        return gradients


def main(size: int = 512) -> None:
    torch.manual_seed(0)
    inputs = torch.randn(size, 3 * size).requires_grad_(), torch.randn(3 * size).requires_grad_()
    x, weight, grad = *inputs, torch.randn_like(inputs[0])
    ours = RmsNorm.apply(x, weight)  # type: ignore[no-untyped-call]
    theirs = F.rms_norm(x, weight.shape, weight, EPSILON)
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(each, inputs, grad) for each in (ours, theirs)]
    torch.testing.assert_close(gradients[0], gradients[1], rtol=1e-4, atol=1e-4)

    arrays = [pywgsl.asarray(each) for each in (x, weight, ours)]
    print("rms_norm:", pywgsl.benchmark(lambda: rms_norm(*arrays), samples=1))


if __name__ == "__main__":
    main()
