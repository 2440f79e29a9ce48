"""A small model in the manner of RAFT, with a kernel of its own, as one program."""

import math
from typing import Any

import torch  # the `examples` extra
from torch import nn
from torch.nn import functional

import pywgsl.torch
from pywgsl import Array4D, empty, f32, kernel, ops, threads

REACH = 1


@kernel
def correlate(first: Array4D[f32], second: Array4D[f32]) -> Any:
    """How well each pixel of one image matches those around it in the other."""
    batch, channels, height, width = first.shape
    side = 2 * REACH + 1
    out = empty((batch, side * side, height, width))
    for n, k, y, x in threads(out.shape):
        row, column, total = y + k // side - REACH, x + k % side - REACH, 0.0
        if 0 <= row < height and 0 <= column < width:
            for c in range(channels):
                total += first[n, c, y, x] * second[n, c, row, column]
        out[n, k, y, x] = total / math.sqrt(channels)
    return out


class Flow(nn.Module):
    def __init__(self, width: int = 32, rounds: int = 2) -> None:
        super().__init__()
        self.rounds, taps = rounds, (2 * REACH + 1) ** 2
        self.features = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1), nn.InstanceNorm2d(width), nn.ReLU()
        )
        self.update = nn.Sequential(
            nn.Conv2d(taps + 2, width, 3, padding=1), nn.Tanh(), nn.Conv2d(width, 2, 3, padding=1)
        )

    def forward(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        """The flow at half the size, in units of half the image."""
        a, b = (functional.avg_pool2d(self.features(each), 2) for each in (first, second))
        batch, _, height, width = a.shape
        rows, columns = ((torch.arange(n) * 2 + 1) / n - 1 for n in (height, width))
        grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"))
        flow = a.new_zeros(batch, 2, height, width)
        for _ in range(self.rounds):
            warped = ops.grid_sample(b, (grid + flow).permute(0, 2, 3, 1))
            flow = flow + 0.1 * self.update(torch.cat([correlate(a, warped), flow], 1))
        return flow


def main(size: int = 128, width: int = 32) -> None:
    torch.manual_seed(0)
    model, images = Flow(width).eval(), tuple(torch.rand(2, 2, 3, size, size))
    program = pywgsl.torch.from_module(model, images)
    with torch.no_grad():
        torch.testing.assert_close(program(*images).torch(), model(*images), atol=1e-4, rtol=1e-4)
    print(program.wgsl.partition("\n\n")[0])


if __name__ == "__main__":
    main()
