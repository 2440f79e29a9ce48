"""`grid_sample`, and what its gradients share. Each kernel serves both ranks and every mode.

An element of `input` may hold several channels, and one of `grid` both coordinates.
"""

from typing import Any, TypeVar

from pywgsl import Array, Array3D, ArrayND, Const, bitcast, cdiv, clamp, f32, kernel, threads, u32

from .._vectors import floats_in, lanes, narrowed, vector, widened
from .taps import Sampling, Tap, blend, nan_bits, pixel_position, taps_at

Pixel = TypeVar("Pixel")
Point = TypeVar("Point")
Out = TypeVar("Out")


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


@kernel
def pack_channels(out: ArrayND[Out], input: ArrayND[Pixel]) -> None:
    """Each pixel's channels side by side, four to an element. The last is repeated to fill one."""
    channels = input.shape[1]
    assert channels > 0
    for n, *pixel, group in threads(out.shape):
        values = [input[(n, min(4 * group + k, channels - 1), *pixel)] for k in range(4)]
        out[(n, *pixel, group)] = narrowed(vector(values), out.dtype)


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
