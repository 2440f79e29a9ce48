"""`grid_sample` and its gradients: one kernel each, for both ranks and every mode."""

import itertools
import math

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

from .taps import Sampling, Tap, interpolate, nan_bits, pixel_position, slopes_at, taps_at


def positions_of(point: Array[f32], sizes: list[int], how: Sampling) -> list[float]:
    # The grid lists x first, and the input has it last.
    return [pixel_position(point[len(sizes) - 1 - k], size, how) for k, size in enumerate(sizes)]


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
        positions = positions_of(grid[n, point], sizes, how)
        axes = [taps_at(*each, how) for each in zip(positions, sizes, strict=True)]
        nan = nan_bits(positions, how)
        # All loads come before the first store, so that they are in flight together.
        first = group * together
        values = [
            interpolate(input[n, min(first + k, channels - 1)], axes) for k in range(together)
        ]
        for k in unroll(range(together)):
            if first + k < channels:
                out[n, first + k, point] = bitcast(bitcast(values[k], u32) | nan, f32)


def scatter(plane: ArrayND[f32], axes: list[list[Tap]], grad: float) -> None:
    for taps in itertools.product(*axes):
        if all(tap.inside for tap in taps):
            weight = math.prod(tap.weight for tap in taps)
            atomic_add(plane, tuple(tap.index for tap in taps), grad * weight)


@kernel
def sample_backward(
    grad: Array3D[f32],
    input: ArrayND[f32],
    grid: Array3D[f32],
    grad_input: ArrayND[f32] | None,
    grad_grid: Array4D[f32] | None,
    how: Const[Sampling],
    together: Const[int],
) -> None:
    """A thread takes one point of `together` channels. `grad_grid` has a part for each group."""
    batch, channels, *sizes = input.shape
    if any(size == 0 for size in sizes):
        return
    groups, rank = cdiv(channels, together), len(sizes)
    for n, group, point in threads(batch, groups, grid.shape[1]):
        positions = positions_of(grid[n, point], sizes, how)
        axes = [taps_at(*each, how) for each in zip(positions, sizes, strict=True)]
        nan = nan_bits(positions, how)
        if grad_grid is not None:
            # The derivative along an axis is a sample with slopes for that axis's weights.
            slopes = [slopes_at(*each, how) for each in zip(positions, sizes, strict=True)]
            sloped = [
                [tap._replace(weight=slope) for tap, slope in zip(*axis, strict=True)]
                for axis in zip(axes, slopes, strict=True)
            ]
        totals = [0.0] * rank
        for channel in range(group * together, min((group + 1) * together, channels)):
            g = grad[n, channel, point]
            if grad_grid is not None:
                plane = input[n, channel]
                totals = [
                    total + g * interpolate(plane, [*axes[:k], sloped[k], *axes[k + 1 :]])
                    for k, total in enumerate(totals)
                ]
            if grad_input is not None and nan == 0:
                scatter(grad_input[n, channel], axes, g)
        if grad_grid is not None:
            for k, total in enumerate(reversed(totals)):
                grad_grid[n, group, point, k] = bitcast(bitcast(total, u32) | nan, f32)
