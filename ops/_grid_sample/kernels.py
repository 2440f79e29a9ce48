"""One kernel for `grid_sample` at both ranks, in every mode.

Interpolation is separable: each axis has one, two or four taps, and a sample is the sum over all
their combinations.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from pywgsl import (
    Array3D,
    ArrayND,
    Const,
    bitcast,
    cdiv,
    clamp,
    f32,
    kernel,
    select,
    threads,
    u32,
    unroll,
)

A = -0.75
"""The parameter of Keys' cubic kernel."""
FAR = 1e9
"""Further out than any image reaches, and within the range of an int."""


class Sampling(NamedTuple):
    mode: str
    padding: str
    align_corners: bool


class Tap(NamedTuple):
    """One pixel along one axis. Its index is always in range; it counts as 0 unless `inside`."""

    index: int  # type: ignore[assignment]
    inside: bool
    weight: float


def pixel_position(coordinate: float, size: int, how: Sampling) -> float:
    """From -1 ... 1 to pixels."""
    if how.align_corners:
        return (coordinate + 1.0) * 0.5 * (size - 1)
    return (coordinate + 1.0) * 0.5 * size - 0.5


def padded_position(position: float, size: int, how: Sampling) -> float:
    """Move a position that lies outside onto the pixels."""
    if how.padding == "reflection":
        edge = 0.0 if how.align_corners else -0.5
        period = 2.0 * (max(size - 1, 1) if how.align_corners else size)
        phase = abs(position - edge) % period
        position = edge + min(phase, period - phase)
    return 0.0 if math.isnan(position) else clamp(position, 0.0, size - 1.0)


def cubic_index(index: int, size: int, how: Sampling) -> int:
    """Bicubic sampling pads each tap, not the position."""
    if how.padding == "reflection":
        period = max(2 * size - 2, 1) if how.align_corners else 2 * size
        phase = index % period
        return min(phase, period - phase - (not how.align_corners))
    return index


def cubic_weights(t: float) -> tuple[float, ...]:
    """Keys' kernel at the four pixels around a position that is `t` past the second."""
    s = 1.0 - t
    near = [((A + 2.0) * x - (A + 3.0)) * x * x + 1.0 for x in (t, s)]
    return A * t * s * s, *near, A * s * t * t


def taps_at(position: float, size: int, how: Sampling) -> list[Tap]:
    if how.mode != "bicubic" and how.padding != "zeros":
        position = padded_position(position, size, how)
    base = np.rint(position) if how.mode == "nearest" else np.floor(position)
    first = int(-FAR if math.isnan(base) else clamp(base, -FAR, FAR))
    t = position - base
    if how.mode == "bicubic":
        indices = [cubic_index(first + k, size, how) for k in range(-1, 3)]
        weights = cubic_weights(t)
    elif how.mode == "bilinear":
        indices, weights = [first, first + 1], (1.0 - t, t)
    else:
        indices, weights = [first], (1.0,)
    padded = how.mode == "bicubic" and how.padding != "zeros"
    return [
        Tap(clamp(index, 0, size - 1), padded or 0 <= index < size, weight)
        for index, weight in zip(indices, weights, strict=True)
    ]


def interpolate(plane: ArrayND[f32], axes: list[list[Tap]]) -> float:
    terms: tuple[float, ...] = ()
    for outer in itertools.product(*axes[:-1]):
        row = plane[tuple(tap.index for tap in outer)]
        along = sum(x.weight * select(0.0, row[x.index], x.inside) for x in axes[-1])
        inside = all(tap.inside for tap in outer)
        terms += (math.prod(tap.weight for tap in outer) * select(0.0, along, inside),)
    return sum(terms)


@kernel
def sample(
    input: ArrayND[f32],
    grid: Array3D[f32],
    out: Array3D[f32],
    how: Const[Sampling],
    together: Const[int],
) -> None:
    """A thread finds the taps of one point, and samples `together` channels there."""
    batch, channels, *sizes = input.shape
    if channels == 0 or any(size == 0 for size in sizes):
        return
    groups = cdiv(channels, together)
    for n, group, point in threads(batch, groups, grid.shape[1]):
        # The grid lists x first, and the input has it last.
        positions = [
            pixel_position(grid[n, point, len(sizes) - 1 - axis], size, how)
            for axis, size in enumerate(sizes)
        ]
        axes = [taps_at(*each, how) for each in zip(positions, sizes, strict=True)]
        # A position that is not finite gives NaN weights, which drivers may simplify away.
        nan = u32(0)
        if how.mode == "bicubic" or (how.mode, how.padding) == ("bilinear", "zeros"):
            nan = u32(0 if all(math.isfinite(each) for each in positions) else 0x7FC00000)
        # All loads come before the first store, so that they are in flight together.
        first = group * together
        values = [
            interpolate(input[n, min(first + k, channels - 1)], axes) for k in range(together)
        ]
        for k in unroll(range(together)):
            if first + k < channels:
                out[n, first + k, point] = bitcast(bitcast(values[k], u32) | nan, f32)
