"""`grid_sample`'s gradient for the input, where each point adds to its pixels with atomics."""

import itertools
import math
from typing import Any

from pywgsl import (
    Array,
    Array3D,
    ArrayND,
    Const,
    atomic_add,
    cdiv,
    f32,
    i32,
    kernel,
    threads,
    unroll,
)

from .kernels import Out, Point, positions_of, taps_around
from .taps import Sampling, Tap, cell_along, merged, nan_bits

RUN = 16


def scatter_row(row: Array[f32], taps: list[Tap], grad: float) -> None:
    for tap in taps:
        if tap.inside:
            atomic_add(row, tap.index, grad * tap.weight)


def scatter(plane: ArrayND[f32], axes: list[list[Tap]], grad: float, how: Sampling) -> None:
    *others, last = [merged(taps, how) for taps in axes]
    for outer in itertools.product(*others):
        if all(tap.inside for tap in outer):
            row = plane[tuple(tap.index for tap in outer)]
            scatter_row(row, last, grad * math.prod(tap.weight for tap in outer))


def is_left(noted: Any, n: int, point: int, axes: list[list[Tap]]) -> bool:
    """Whether the pixels have not gathered from a point. They have from none if `noted` is None."""
    return noted is None or noted[(n, *[max(cell_along(x), 0) for x in axes])] != point + 1


@kernel
def scatter_samples(
    grad: Array3D[Out],
    grid: Array3D[Point],
    totals: ArrayND[f32],
    how: Const[Sampling],
    abreast: Const[int],
    together: Const[int],
    noted: ArrayND[i32] | None = None,
) -> None:
    """The gradient for the input. A thread takes `together` channels of one point.

    `abreast` neighbouring threads take neighbouring channels of that point. If those lie side by
    side in `totals`, their atomics meet the same line of the cache wherever the points lie.
    """
    batch, channels, *sizes = totals.shape
    if channels == 0 or any(size == 0 for size in sizes):
        return
    groups = cdiv(channels, abreast * together)
    for n, group, point, lane in threads(batch, groups, grid.shape[1], abreast):
        positions = positions_of(grid[n, point], sizes, how)
        axes = taps_around(positions, sizes, how)
        if is_left(noted, n, point, axes):
            own = [(group * together + k) * abreast + lane for k in range(together)]
            grads = [grad[n, min(channel, channels - 1), point] for channel in own]
            for channel, value in zip(own, grads, strict=True):
                if channel < channels and not nan_bits(positions, how):
                    scatter(totals[n, channel], axes, value, how)


def are_alike(first: list[Tap], second: list[Tap]) -> bool:
    return all(
        (a.index == b.index) & (a.inside == b.inside) for a, b in zip(first, second, strict=True)
    )


def add_columns(
    plane: ArrayND[f32], axes: list[list[Tap]], sums: list[float], which: range
) -> None:
    """`sums` has one for each combination of taps, and `which` counts along the last axis."""
    for k, outer in enumerate(itertools.product(*axes[:-1])):
        if all(tap.inside for tap in outer):
            row = plane[tuple(tap.index for tap in outer)]
            for column in unroll(which):
                if axes[-1][column].inside:
                    atomic_add(row, axes[-1][column].index, sums[k * len(axes[-1]) + column])


@kernel
def scatter_runs(
    grad: Array3D[Out],
    grid: Array3D[Point],
    totals: ArrayND[f32],
    how: Const[Sampling],
    abreast: Const[int],
) -> None:
    """The same, where a thread takes a run of points, and holds the sums for its latest taps.

    In a smooth warp the next point's taps lie one pixel on, and then only one column is finished.
    """
    batch, channels, *sizes = totals.shape
    if channels == 0 or any(size == 0 for size in sizes):
        return
    points, width = grid.shape[1], how.width
    for n, group, run, lane in threads(batch, cdiv(channels, abreast), cdiv(points, RUN), abreast):
        channel = group * abreast + lane
        if channel >= channels:
            continue
        held, sums = [[Tap(0, False, 0.0)] * width] * len(sizes), [0.0] * width ** len(sizes)
        for point in range(run * RUN, min((run + 1) * RUN, points)):
            value, positions = grad[n, channel, point], positions_of(grid[n, point], sizes, how)
            if nan_bits(positions, how):
                continue
            axes = taps_around(positions, sizes, how)
            follows = are_alike(held[-1][1:], axes[-1][:-1])
            follows &= all(are_alike(*pair) for pair in zip(held[:-1], axes[:-1], strict=True))
            add_columns(totals[n, channel], held, sums, range(1))
            if not follows:
                add_columns(totals[n, channel], held, sums, range(1, width))
            weights = [math.prod(tap.weight for tap in each) for each in itertools.product(*axes)]
            sums = [
                value * weight + (sums[k + 1] if (k + 1) % width and follows else 0.0)
                for k, weight in enumerate(weights)
            ]
            held = axes
        add_columns(totals[n, channel], held, sums, range(width))
