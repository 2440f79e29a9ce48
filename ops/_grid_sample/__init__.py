"""`grid_sample`: its arguments, and how many channels a thread takes."""

import functools
import math
from typing import Any

from pywgsl import DeviceArray, ascontiguousarray, cdiv, empty, planned

from .._arrays import floats, run
from .kernels import Sampling, sample

MODES = ("bilinear", "nearest", "bicubic")
PADDINGS = ("zeros", "border", "reflection")


@planned
def grid_sample(
    input: Any,
    grid: Any,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = False,
) -> Any:
    """Sample an (N, C, H, W) or (N, C, D, H, W) array at the points of `grid`.

    `grid` is (N, H', W', 2) or (N, D', H', W', 3). It holds x, y and z from -1 to 1.
    """
    for name, value, known in (("mode", mode, MODES), ("padding_mode", padding_mode, PADDINGS)):
        if value not in known:
            raise ValueError(f"`{name}` must be one of {', '.join(known)}, not {value!r}")
    images, points = floats(input, "input"), floats(grid, "grid")
    if images.ndim not in (4, 5):
        raise RuntimeError(f"`input` must have 4 or 5 axes, not the shape {images.shape}")
    batch, _, *sizes = images.shape
    if points.ndim != images.ndim or (points.shape[0], points.shape[-1]) != (batch, len(sizes)):
        wanted = f"({batch}, {'D, ' * (len(sizes) - 2)}H, W, {len(sizes)})"
        raise RuntimeError(
            f"for an input of shape {images.shape}, `grid` must be {wanted}, not {points.shape}"
        )
    if 0 in sizes:
        raise RuntimeError(f"`input` has no pixels to sample: its shape is {images.shape}")
    how = Sampling(mode, padding_mode, bool(align_corners))
    return run(functools.partial(_sample, how), (input, grid), images, points)


def _sample(how: Sampling, input: DeviceArray, grid: DeviceArray) -> DeviceArray:
    batch, channels, *sizes = input.shape
    count = math.prod(grid.shape[1:-1])
    out = empty((batch, channels, *grid.shape[1:-1]))
    points = ascontiguousarray(grid).reshape(batch, count, len(sizes))
    together = _channels_together(how, channels, sizes, count)
    sample(input, points, out.reshape(batch, channels, count), how, together)
    return out


def _channels_together(how: Sampling, channels: int, sizes: list[int], points: int) -> int:
    """More channels share the work on the taps, but take more registers and more of the cache."""
    pixels = math.prod(sizes)
    # A small plane that is read many times over stays in the cache only if few are read at once.
    rereads = points > 2 * pixels and pixels <= 32768
    most = 2 if rereads else 8 if how.mode != "bicubic" else 4 if len(sizes) == 2 else 2
    return cdiv(channels, cdiv(channels, most)) if channels else 1
