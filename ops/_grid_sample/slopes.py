"""`grid_sample`'s gradient for the grid."""

import itertools
from typing import Any

from pywgsl import Array, Array3D, Array4D, ArrayND, Const, dot, f32, i32, kernel, threads, unroll

from .._vectors import lanes, vector
from .kernels import Out, Pixel, Point, in_tiles, marked, pixels_at, positions_of, taps_around
from .scattering import is_left, scatter
from .taps import Sampling, blend, nan_bits, slopes_at


def dot_of(a: Any, b: Any) -> float:
    return a * b if isinstance(a, float) else dot(a, b)


def store_slopes(
    point: Array[f32], sums: list[float], positions: list[float], sizes: list[int], how: Sampling
) -> None:
    """`sums` has, for each combination of taps, its pixel times the gradient over the channels."""
    axes, nan = taps_around(positions, sizes, how), nan_bits(positions, how)
    for k in unroll(range(len(sizes))):
        # The derivative along an axis is a sample with slopes for that axis's weights.
        slopes = slopes_at(positions[k], sizes[k], how)
        sloped = [tap._replace(weight=slope) for tap, slope in zip(axes[k], slopes, strict=True)]
        point[len(sizes) - 1 - k] = marked(blend(sums, [*axes[:k], sloped, *axes[k + 1 :]]), nan)


@kernel
def sample_slopes(
    grad: Array3D[Out],
    input: ArrayND[Pixel],
    grid: Array3D[Point],
    parts: Array4D[f32],
    how: Const[Sampling],
    share: int,
    abreast: Const[int],
    together: Const[int],
    width: int | None,
    totals: ArrayND[f32] | None = None,
    noted: ArrayND[i32] | None = None,
) -> None:
    """The gradient for the grid, in one part for each thread that takes a point.

    `abreast` threads take a `share` of the elements, each `together` at a time, which has to leave
    none over. It can also add to `totals` the points that those have not gathered.
    """
    batch, planes, *sizes = input.shape
    if share <= 0 or any(size == 0 for size in sizes):
        return
    count, points = lanes(input.dtype), grid.shape[1]
    for n, group, turn, lane in threads(batch, parts.shape[1] // abreast, points, abreast):
        point = in_tiles(turn, points, width)
        positions = positions_of(grid[n, point], sizes, how)
        axes = taps_around(positions, sizes, how)
        # The weights are the same for all channels, so they are applied last.
        sums = [0.0 for _ in itertools.product(*axes)]
        scatters = totals is not None and is_left(noted, n, point, axes)
        stop = min((group + 1) * share, planes)
        for first in range(group * share + lane, stop, abreast * together):
            for plane in [first + k * abreast for k in range(together)]:
                grads = vector([grad[n, plane * count + k, point] for k in range(count)])
                pixels = pixels_at(input[n, plane], axes)
                sums = [
                    total + dot_of(grads, pixel) for total, pixel in zip(sums, pixels, strict=True)
                ]
                if totals is not None and scatters and not nan_bits(positions, how):
                    scatter(totals[n, plane], axes, grads, how)
        store_slopes(parts[n, group * abreast + lane, point], sums, positions, sizes, how)


@kernel
def both_gradients(
    grad: Array3D[Out],
    input: ArrayND[Pixel],
    grid: Array3D[Point],
    totals: ArrayND[f32],
    slopes: Array3D[f32],
    how: Const[Sampling],
    channels: Const[int],
    width: int | None,
    noted: ArrayND[i32] | None = None,
) -> None:
    """With few channels the taps are much of the work, and loads can hide behind the atomics."""
    batch, _, *sizes = input.shape
    if any(size == 0 for size in sizes):
        return
    for n, turn in threads(batch, grid.shape[1]):
        point = in_tiles(turn, grid.shape[1], width)
        positions = positions_of(grid[n, point], sizes, how)
        axes = taps_around(positions, sizes, how)
        grads = [grad[n, channel, point] for channel in range(channels)]
        terms = [[grads[k] * x for x in pixels_at(input[n, k], axes)] for k in range(channels)]
        if not nan_bits(positions, how) and is_left(noted, n, point, axes):
            for channel, value in enumerate(grads):
                scatter(totals[n, channel], axes, value, how)
        sums = [sum(each) for each in zip(*terms, strict=True)]
        store_slopes(slopes[n, point], sums, positions, sizes, how)
