"""Aligns two volumes by gradient descent: PyTorch's autograd runs through `ops.grid_sample`."""

import time
from collections.abc import Callable

import torch  # the `examples` extra
import torch.nn.functional as F

from pywgsl import ops

TRUTH = torch.tensor([[1.0, 0.08, 0.0, 0.1], [-0.08, 1.0, 0.0, -0.05], [0.0, 0.0, 0.95, 0.08]])


def blobs(size: int) -> torch.Tensor:
    points = F.affine_grid(torch.eye(3, 4)[None], [1, 1, size, size, size], align_corners=True)
    centres = torch.tensor([[0.4, 0, 0], [-0.3, 0.4, 0], [0, -0.4, 0.3], [0, 0, -0.5]])
    return torch.exp(-8 * ((points[..., None, :] - centres) ** 2).sum(-1)).sum(-1)[None]


def moved(
    volume: torch.Tensor, matrix: torch.Tensor, sample: Callable[..., torch.Tensor]
) -> torch.Tensor:
    grid = F.affine_grid(matrix[None], list(volume.shape), align_corners=True)
    return sample(volume, grid, "bilinear", "border", True)


def main(size: int = 32, steps: int = 60) -> None:
    volume = blobs(size)
    fixed = moved(volume, TRUTH, F.grid_sample)

    def loss(matrix: torch.Tensor, sample: Callable[..., torch.Tensor]) -> torch.Tensor:
        return F.mse_loss(moved(volume, matrix, sample), fixed)

    # Not the identity, which would put every point on the edge of a voxel.
    matrix = (0.99 * torch.eye(3, 4) + 0.003).requires_grad_()
    ours, theirs = (
        torch.autograd.grad(loss(matrix, f), matrix) for f in (ops.grid_sample, F.grid_sample)
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-6)

    optimiser, start, losses = torch.optim.Adam([matrix], lr=0.01), time.perf_counter(), []
    for _ in range(steps):
        optimiser.zero_grad()
        losses.append(loss(matrix, ops.grid_sample))
        losses[-1].backward()
        optimiser.step()
    each = (time.perf_counter() - start) / steps
    assert losses[-1] < losses[0]
    print(
        f"registration: loss from {losses[0]:.1e} to {losses[-1]:.1e}, {1e3 * each:.1f} ms a step"
    )
    print(f"largest error in the matrix: {(matrix - TRUTH).abs().max():.3f}")


if __name__ == "__main__":
    main()
