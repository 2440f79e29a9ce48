"""`grid_sample`'s gradient for the input, where each pixel gathers from the points around it.

Points whose taps are the same pixels share a cell. In a warp most cells have one point. Each cell
notes its last point, once for all channels, and only the other points need atomics.
"""

import itertools

from pywgsl import Array3D, ArrayND, Const, atomic_max, cdiv, f32, i32, kernel, threads

from .kernels import Out, Point, in_tiles, positions_of, taps_around
from .taps import Sampling, cell_along, nan_bits


@kernel
def note_points(grid: Array3D[Point], noted: ArrayND[i32], how: Const[Sampling]) -> None:
    """`noted` starts as zeros, and counts points from 1."""
    sizes = [cells - how.width + 1 for cells in noted.shape[1:]]
    assert all(size > 0 for size in sizes)
    for n, point in threads(grid.shape[:2]):
        positions = positions_of(grid[n, point], sizes, how)
        cell = [cell_along(taps) for taps in taps_around(positions, sizes, how)]
        if min(cell) >= 0 and nan_bits(positions, how) == 0:
            atomic_max(noted, (n, *cell), point + 1)


def added(sums: list[float], grads: list[float], weight: float, exists: bool) -> list[float]:
    return [x + weight * grad if exists else x for x, grad in zip(sums, grads, strict=True)]


@kernel
def gather_points(
    grad: Array3D[Out],
    grid: Array3D[Point],
    noted: ArrayND[i32],
    totals: ArrayND[f32],
    how: Const[Sampling],
    together: Const[int],
    rows: Const[int],
) -> None:
    """A thread fills `together` channels in so many `rows` of a column."""
    batch, channels, *sizes = totals.shape
    assert channels > 0 and all(size > 0 for size in sizes)
    groups, bands, last = cdiv(channels, together), cdiv(sizes[-2], rows), how.width - 1
    spans = *[how.width for _ in sizes[:-2]], rows + last, how.width
    steps = list(itertools.product(*[range(each) for each in spans]))
    width, size = sizes[-1], 128 if how.mode == "bicubic" else 256  # which takes many registers
    for n, group, *depth, turn in threads(batch, groups, *sizes[:-2], bands * width, size=size):
        place = in_tiles(turn, bands * width, None if depth else width)
        band, x = divmod(place, width)
        first, top = group * together, band * rows
        downs = [min(top + k, sizes[-2] + last - 1) for k in range(rows + last)]
        points = [
            noted[(n, *[z + step[0] for z in depth], downs[step[-2]], x + step[-1])] - 1
            for step in steps
        ]
        sums = [[0.0] * together] * rows
        for (*outer, down, across), point in zip(steps, points, strict=True):
            axes = taps_around(positions_of(grid[n, max(point, 0)], sizes, how), sizes, how)
            grads = [grad[n, min(first + k, channels - 1), max(point, 0)] for k in range(together)]
            # The further on a cell lies, the earlier the pixel comes among its taps.
            weight = axes[-1][last - across].weight
            if outer:
                weight *= axes[0][last - outer[0]].weight
            sums = [
                added(own, grads, weight * axes[-2][last - down + row].weight, point >= 0)
                if 0 <= down - row <= last
                else own
                for row, own in enumerate(sums)
            ]
        for row, values in enumerate(sums):
            for k, value in enumerate(values):
                if top + row < sizes[-2] and first + k < channels:
                    totals[(n, first + k, *depth, top + row, x)] = value
