"""The operator calls that are timed, with shapes from real models."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch


class Workload(NamedTuple):
    name: str
    operator: str
    arguments: Callable[[], tuple[Any, ...]]


def smooth_flow(batch: int, *sizes: int) -> torch.Tensor:
    """The identity grid, with each coordinate moved by 0.03 sin(7 times another one)."""
    axes = torch.meshgrid(*(torch.linspace(-1, 1, size) for size in sizes), indexing="ij")
    identity = torch.stack(axes[::-1], -1)
    return (
        (identity + 0.03 * torch.sin(7 * identity.roll(1, -1)))
        .expand(batch, *identity.shape)
        .contiguous()
    )


def patches(count: int, height: int, width: int) -> torch.Tensor:
    """A 9 by 9 patch of neighbouring pixels around a random centre, for each image."""
    steps = torch.arange(-4.0, 5.0)
    offsets = torch.stack(
        torch.meshgrid(steps * 2 / (width - 1), steps * 2 / (height - 1), indexing="xy"), -1
    )
    return torch.rand(count, 1, 1, 2) * 2 - 1 + offsets


def workloads(shrink: int = 1) -> list[Workload]:
    """`shrink` divides the batch, or whichever axis plays its part."""

    def n(full: int) -> int:
        return max(full // shrink, 1)

    def data(first: int, *rest: int) -> torch.Tensor:
        return torch.randn(n(first), *rest)

    def maps() -> torch.Tensor:
        return data(64, 256, 64, 64)

    def warp(mode: str) -> tuple[Any, ...]:
        return data(16, 64, 256, 256), smooth_flow(n(16), 256, 256), mode, "border", True

    def volume(mode: str) -> tuple[Any, ...]:
        return (
            torch.randn(2, 8, n(128), 128, 128),
            smooth_flow(2, n(128), 128, 128),
            mode,
            "border",
            True,
        )

    def pick(length: int, count: int) -> torch.Tensor:
        return torch.randint(length, (count,))

    rows: dict[str, dict[str, Callable[[], tuple[Any, ...]]]] = {
        "minimum": {
            "minimum, same shape": lambda: (maps(), maps()),
            "minimum, per channel": lambda: (maps(), torch.randn(1, 256, 1, 1)),
            "minimum, odd sizes": lambda: (data(64, 255, 63, 63), data(64, 1, 63, 63)),
        },
        "index_select": {
            "index_select, rows": lambda: (data(131072, 512), 0, pick(n(131072), n(131072))),
            "index_select, last": lambda: (data(8192, 8192), 1, pick(8192, 8192)),
            "index_select, channels": lambda: (maps(), 1, torch.randperm(256)),
            "embedding": lambda: (data(50257, 768), 0, pick(n(50257), n(65536))),
        },
        "avg_pool2d": {
            "pool 2x2": lambda: (maps(), 2),
            "pool 3x3 s1 p1": lambda: (maps(), 3, 1, 1),
            "pool 7x7, global": lambda: (data(512, 2048, 7, 7), 7),
            "pool, Inception": lambda: (data(256, 192, 35, 35), 3, 1, 1),
            "pool, RAFT": lambda: (data(7040, 1, 55, 128), 2),
        },
        "grid_sample": {
            "bilinear warp": lambda: warp("bilinear"),
            "bicubic warp": lambda: warp("bicubic"),
            "RAFT lookup": lambda: (
                data(56320, 1, 55, 128),
                patches(n(56320), 55, 128),
                "bilinear",
                "zeros",
                True,
            ),
            "deformable attention": lambda: (
                data(16, 32, 100, 167),
                torch.rand(n(16), 22223, 4, 2) * 2 - 1,
                "bilinear",
                "zeros",
                False,
            ),
            "trilinear": lambda: volume("bilinear"),
            "tricubic": lambda: volume("bicubic"),
            "VoxelMorph": lambda: (
                torch.randn(1, 3, n(160), 192, 224),
                smooth_flow(1, n(160), 192, 224),
                "bilinear",
                "zeros",
                True,
            ),
        },
    }
    return [
        Workload(name, operator, make)
        for operator, group in rows.items()
        for name, make in group.items()
    ]


def tricubic(input: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
    """Aligned 5-D bicubic sampling with border padding, which PyTorch only has from 2.16 on."""
    batch, channels, *sizes = input.shape
    taps = []
    for axis, size in enumerate(sizes):
        position = (grid[..., 2 - axis].reshape(batch, 1, -1) + 1) / 2 * (size - 1)
        pixels = [position.floor() + k for k in range(-1, 3)]
        taps.append(
            [(pixel.clamp(0, size - 1).long(), _keys((pixel - position).abs())) for pixel in pixels]
        )
    flat, total = input.flatten(2), torch.zeros((), dtype=input.dtype, device=input.device)
    for z, wz in taps[0]:
        for y, wy in taps[1]:
            for x, wx in taps[2]:
                index = ((z * sizes[1] + y) * sizes[2] + x).expand(-1, channels, -1)
                total = total + flat.gather(2, index) * (wz * wy * wx)
    return total.reshape(batch, channels, *grid.shape[1:-1])


def _keys(d: torch.Tensor, a: float = -0.75) -> torch.Tensor:
    return torch.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
