"""An operator of one's own for PyTorch: RMS normalisation. The compiler derives its gradients."""

from typing import Any

import torch  # the `examples` extra
import torch.nn.functional as F

import pywgsl
from pywgsl import (
    Array,
    Array2D,
    empty_like,
    f32,
    inverse_sqrt,
    kernel,
    local_id,
    workgroup_sum,
    workgroups,
)

SIZE = 64
EPSILON = 1e-6


@kernel
def rms_norm(x: Array2D[f32], weight: Array[f32]) -> Array2D[f32]:
    rows, columns = x.shape
    assert len(weight) == columns, "there has to be a weight for each column"
    out = empty_like(x)
    for row in workgroups(rows, size=SIZE):
        squares = 0.0
        for column in range(local_id(), columns, SIZE):
            squares += x[row, column] ** 2
        scale = inverse_sqrt(workgroup_sum(squares) / columns + EPSILON)
        for column in range(local_id(), columns, SIZE):
            out[row, column] = x[row, column] * scale * weight[column]
    return out


def main(size: int = 512) -> None:
    torch.manual_seed(0)
    inputs = torch.randn(size, 3 * size).requires_grad_(), torch.randn(3 * size).requires_grad_()
    x, weight, cotangent = *inputs, torch.randn_like(inputs[0])
    ours: Any = rms_norm(x, weight)  # a tensor, with a `grad_fn`
    theirs = F.rms_norm(x, weight.shape, weight, EPSILON)
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(each, inputs, cotangent) for each in (ours, theirs)]
    torch.testing.assert_close(gradients[0], gradients[1], rtol=1e-4, atol=1e-4)

    arrays = [pywgsl.asarray(each) for each in inputs]
    print("rms_norm:", pywgsl.benchmark(lambda: rms_norm(*arrays), samples=1))


if __name__ == "__main__":
    main()
