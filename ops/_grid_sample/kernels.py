"""`grid_sample` and its two gradients: one kernel each, for both ranks and every mode.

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
    f32,
    kernel,
    threads,
    u32,
    unroll,
)

from .._vectors import floats_in, lanes, narrowed, vector, widened
from .taps import Sampling, Tap, blend, nan_bits, pixel_position, slopes_at, taps_at

Pixel = TypeVar("Pixel")
Point = TypeVar("Point")
Out = TypeVar("Out")


def positions_of(point: Array[Any], sizes: list[int], how: Sampling) -> list[float]:
    count = len(sizes) // lanes(point.dtype)
    coordinates = [each for k in range(count) for each in floats_in(widened(point[k]))]
    # The grid lists x first, and the input has it last.
    return [pixel_position(*each, how) for each in zip(coordinates[::-1], sizes, strict=True)]


def pixels_at(plane: ArrayND[Any], axes: list[list[Tap]]) -> list[Any]:
    return [widened(plane[tuple(tap.index for tap in taps)]) for taps in itertools.product(*axes)]


def marked(value: float, nan: u32) -> float:
    return bitcast(bitcast(value, u32) | nan, f32)


def sample_point(
    image: ArrayND[Any], point: Array[Any], first: int, together: Any, how: Sampling
) -> list[float]:
    """The channels in `together` elements of an image, from the element `first` on."""
    planes, *sizes = image.shape
    positions = positions_of(point, sizes, how)
    axes = [taps_at(*each, how) for each in zip(positions, sizes, strict=True)]
    nan = nan_bits(positions, how)
    samples = [
        blend(pixels_at(image[min(first + k, planes - 1)], axes), axes) for k in range(together)
    ]
    return [marked(value, nan) for each in samples for value in floats_in(each)]


@kernel
def sample(
    input: ArrayND[Pixel],
    grid: Array3D[Point],
    out: Array3D[Out],
    how: Const[Sampling],
    together: Const[int],
) -> None:
    """A thread finds the taps of the points in one element of `out`, and samples there."""
    batch, planes, *sizes = input.shape
    if planes == 0 or any(size == 0 for size in sizes):
        return
    groups, count = cdiv(planes, together), lanes(out.dtype)
    _, channels, slots = out.shape
    for n, group, slot in threads(batch, groups, slots):
        # All loads come before the first store, so that they are in flight together.
        first = group * together
        points = [
            sample_point(input[n], grid[n, slot * count + k], first, together, how)
            for k in range(count)
        ]
        for k, values in enumerate(zip(*points, strict=True)):
            channel = first * lanes(input.dtype) + k
            if channel < channels:
                out[n, channel, slot] = narrowed(vector(values), out.dtype)


@kernel
def scatter_samples(
    grad: Array3D[Out],
    grid: Array3D[Point],
    totals: ArrayND[f32],
    how: Const[Sampling],
    abreast: Const[int],
    together: Const[int],
) -> None:
    """The gradient for the input, with `abreast` channels side by side on the last axis.

    Neighbouring threads take those, so that their atomics meet the same line of the cache
    wherever the points lie. Each thread goes through `together` such blocks of channels.
    """
    batch, blocks, *sizes, _ = totals.shape
    if any(size == 0 for size in sizes):
        return
    _, channels, points = grad.shape
    for n, group, point, lane in threads(batch, cdiv(blocks, together), points, abreast):
        positions = positions_of(grid[n, point], sizes, how)
        if nan_bits(positions, how):
            continue
        axes = [taps_at(*each, how) for each in zip(positions, sizes, strict=True)]
        first = group * together
        grads = [
            grad[n, max(min((first + k) * abreast + lane, channels - 1), 0), point]
            for k in range(together)
        ]
        for taps in itertools.product(*axes):
            if all(tap.inside for tap in taps):
                weight, pixel = math.prod(tap.weight for tap in taps), [tap.index for tap in taps]
                for k in unroll(range(together)):
                    if (first + k) * abreast + lane < channels:
                        atomic_add(totals, (n, first + k, *pixel, lane), grads[k] * weight)


@kernel
def sample_slopes(
    grad: Array3D[Out],
    input: ArrayND[Pixel],
    grid: Array3D[Point],
    parts: Array4D[f32],
    how: Const[Sampling],
    together: int,
) -> None:
    """The gradient for the grid, in one part for each `together` elements of channels."""
    batch, planes, *sizes = input.shape
    if together <= 0 or any(size == 0 for size in sizes):
        return
    count, rank = lanes(input.dtype), len(sizes)
    for n, group, point in threads(batch, parts.shape[1], grid.shape[1]):
        positions = positions_of(grid[n, point], sizes, how)
        axes = [taps_at(*each, how) for each in zip(positions, sizes, strict=True)]
        # The weights are the same for all channels, so they are applied last.
        sums = [0.0 for _ in itertools.product(*axes)]
        for plane in range(group * together, min((group + 1) * together, planes)):
            grads = vector([grad[n, plane * count + k, point] for k in range(count)])
            pixels = pixels_at(input[n, plane], axes)
            sums = [
                total + sum(floats_in(grads * pixel))
                for total, pixel in zip(sums, pixels, strict=True)
            ]
        nan = nan_bits(positions, how)
        for k in unroll(range(rank)):
            # The derivative along an axis is a sample with slopes for that axis's weights.
            slopes = slopes_at(positions[k], sizes[k], how)
            sloped = [tap._replace(weight=each) for tap, each in zip(axes[k], slopes, strict=True)]
            derivative = blend(sums, [*axes[:k], sloped, *axes[k + 1 :]])
            parts[n, group, point, rank - 1 - k] = marked(derivative, nan)
