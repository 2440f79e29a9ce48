"""`grid_sample` and its two gradients. Each kernel serves both ranks and every mode.

An element of `input` may hold several channels, and one of `grid` both coordinates.
"""

import itertools
import math
from typing import Any, TypeVar

from pywgsl import (
    Array,
    Array3D,
    Array4D,
    ArrayND,
    Const,
    atomic_add,
    bitcast,
    cdiv,
    clamp,
    dot,
    f32,
    i32,
    kernel,
    threads,
    u32,
    unroll,
)

from .._vectors import floats_in, lanes, vector, widened
from .taps import (
    Sampling,
    Tap,
    blend,
    cell_along,
    merged,
    nan_bits,
    pixel_position,
    slopes_at,
    taps_at,
)

Pixel = TypeVar("Pixel")
Point = TypeVar("Point")
Out = TypeVar("Out")
RUN = 16


def positions_of(point: Array[Any], sizes: list[int], how: Sampling) -> list[float]:
    count = len(sizes) // lanes(point.dtype)
    coordinates = [each for k in range(count) for each in floats_in(widened(point[k]))]
    # The grid lists x first, and the input has it last.
    return [pixel_position(*each, how) for each in zip(coordinates[::-1], sizes, strict=True)]


def taps_around(positions: list[float], sizes: list[int], how: Sampling) -> list[list[Tap]]:
    return [taps_at(*each, how) for each in zip(positions, sizes, strict=True)]


def pixels_at(plane: ArrayND[Any], axes: list[list[Tap]]) -> list[Any]:
    """One for each combination of taps, last axis fastest."""
    rows = [plane]
    for taps in axes[:-1]:
        rows = [row[tap.index] for row in rows for tap in taps]
    return [widened(row[tap.index]) for row in rows for tap in axes[-1]]


def marked(value: float, nan: u32) -> float:
    return bitcast(bitcast(value, u32) | nan, f32)


def in_tiles(turn: int, points: int, width: int | None) -> int:
    """The point for a thread, so that a workgroup takes 32 points from each of 8 rows of the grid.

    If the grid is smooth, those share most of their pixels, which then come from the cache.
    """
    if width is None:
        return turn
    across = clamp((width + 16) // 32, 1, 2**16)
    strip, tile = divmod(turn // 256, across)
    point = 32 * (across * (8 * strip + turn // 32 % 8) + tile) + turn % 32
    return point if (strip + 1) * across <= points // 256 else turn


def sample_point(
    image: ArrayND[Any], point: Array[Any], planes: list[int], how: Sampling
) -> list[float]:
    """The channels in these planes of an image."""
    count, *sizes = image.shape
    positions = positions_of(point, sizes, how)
    axes = taps_around(positions, sizes, how)
    nan = nan_bits(positions, how)
    samples = [blend(pixels_at(image[min(plane, count - 1)], axes), axes) for plane in planes]
    return [marked(value, nan) for each in samples for value in floats_in(each)]


@kernel
def sample(
    input: ArrayND[Pixel],
    grid: Array3D[Point],
    out: Array3D[Out],
    how: Const[Sampling],
    abreast: Const[int],
    together: Const[int],
    repeats: Const[int],
    width: int | None,
) -> None:
    """A thread finds the taps of `repeats` points, and samples `together` elements there.

    `abreast` neighbouring threads take neighbouring elements of those points.
    """
    batch, planes, *sizes = input.shape
    _, channels, points = out.shape
    if planes == 0 or points == 0 or any(size == 0 for size in sizes):
        return
    groups, bands = cdiv(planes, abreast * together), cdiv(points, repeats)
    count = lanes(input.dtype)
    for n, group, band, lane in threads(batch, groups, bands, abreast):
        taken = [(group * together + k) * abreast + lane for k in range(together)]
        own = [in_tiles(band, bands, width) + k * bands for k in range(repeats)]
        # All loads come before the first store, so that they are in flight together.
        samples = [
            sample_point(input[n], grid[n, min(point, points - 1)], taken, how) for point in own
        ]
        for point, values in zip(own, samples, strict=True):
            for k, value in enumerate(values):
                channel = taken[k // count] * count + k % count
                if channel < channels and point < points:
                    out[n, channel, point] = value


def scatter_row(row: Array[f32], taps: list[Tap], grad: float) -> None:
    for tap in taps:
        if tap.inside:
            atomic_add(row, tap.index, grad * tap.weight)


def scatter(plane: ArrayND[f32], axes: list[list[Tap]], grad: float) -> None:
    for outer in itertools.product(*axes[:-1]):
        if all(tap.inside for tap in outer):
            row = plane[tuple(tap.index for tap in outer)]
            scatter_row(row, axes[-1], grad * math.prod(tap.weight for tap in outer))


def is_left(noted: Any, n: int, point: int, axes: list[list[Tap]]) -> bool:
    """Whether the pixels have not gathered from a point. They have from none if `noted` is None."""
    return noted is None or noted[(n, *[max(cell_along(x), 0) for x in axes])] != point + 1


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
                    scatter(totals[n, channel], [merged(x, how) for x in axes], value)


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
                    scatter(totals[n, plane], [merged(x, how) for x in axes], grads)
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
                scatter(totals[n, channel], [merged(x, how) for x in axes], value)
        sums = [sum(each) for each in zip(*terms, strict=True)]
        store_slopes(slopes[n, point], sums, positions, sizes, how)
