"""Plain kernels, each with the backward pass that its author would write without tuning."""

import math
from typing import Any

from examples.new_operator import EPSILON, SIZE
from pywgsl import (
    Array,
    Array2D,
    Array3D,
    Array4D,
    atomic_add,
    dot,
    empty,
    empty_like,
    f32,
    inverse_sqrt,
    kernel,
    local_id,
    threads,
    vec2f,
    vec3f,
    workgroup_sum,
    workgroups,
    zeros_like,
)

SOFTENING = 0.01


def corners(point: vec2f, height: int, width: int) -> list[tuple[int, int, float, float]]:
    """The row and the column of the four pixels around it, with their weights along x and y."""
    x, y = (point.x + 1) * (width - 1) / 2, (point.y + 1) * (height - 1) / 2
    left, top = math.floor(x), math.floor(y)
    across, down = (1 - (x - left), x - left), (1 - (y - top), y - top)
    return [(top + a, left + b, across[b], down[a]) for a in range(2) for b in range(2)]


@kernel
def sample(image: Array4D[f32], grid: Array3D[vec2f]) -> Array4D[f32]:
    count, channels, height, width = image.shape
    out = empty((count, channels, *grid.shape[1:]))
    for n, y, x in threads(grid.shape):
        taps = corners(grid[n, y, x], height, width)
        for c in range(channels):
            total = 0.0
            for row, column, across, down in taps:
                if 0 <= row < height and 0 <= column < width:
                    total += image[n, c, row, column] * (across * down)
            out[n, c, y, x] = total
    return out


@kernel
def sample_backward(d_out: Array4D[f32], image: Array4D[f32], grid: Array3D[vec2f]) -> Any:
    _, channels, height, width = image.shape
    d_image, d_grid = zeros_like(image), empty_like(grid)
    for n, y, x in threads(grid.shape):
        taps, slope = corners(grid[n, y, x], height, width), vec2f(0)
        for c in range(channels):
            g = d_out[n, c, y, x]
            for k, (row, column, across, down) in enumerate(taps):
                if 0 <= row < height and 0 <= column < width:
                    d_image[n, c, row, column] += g * (across * down)
                    signs = vec2f(k % 2 * 2 - 1, k // 2 * 2 - 1)
                    slope += g * image[n, c, row, column] * signs * vec2f(down, across)
        d_grid[n, y, x] = slope * vec2f(width - 1, height - 1) / 2
    return d_image, d_grid


@kernel
def pool(x: Array3D[f32]) -> Array3D[f32]:
    out = empty((len(x), x.shape[1] - 2, x.shape[2] - 2))
    for n, row, column in threads(out.shape):
        total = 0.0
        for a in range(3):
            for b in range(3):
                total += x[n, row + a, column + b]
        out[n, row, column] = total / 9
    return out


@kernel
def pool_backward(d_out: Array3D[f32], x: Array3D[f32]) -> Any:
    d_x, (_, rows, columns) = empty_like(x), d_out.shape
    for n, row, column in threads(x.shape):
        total = 0.0
        for a in range(3):
            for b in range(3):
                if 0 <= row - a < rows and 0 <= column - b < columns:
                    total += d_out[n, row - a, column - b]
        d_x[n, row, column] = total / 9
    return (d_x,)


@kernel
def rms_norm_backward(d_out: Array2D[f32], x: Array2D[f32], weight: Array[f32]) -> Any:
    d_x, d_weight, (rows, columns) = empty_like(x), zeros_like(weight), x.shape
    for row in workgroups(rows, size=SIZE):
        squares, along = 0.0, 0.0
        for column in range(local_id(), columns, SIZE):
            squares += x[row, column] ** 2
            along += d_out[row, column] * weight[column] * x[row, column]
        scale = inverse_sqrt(workgroup_sum(squares) / columns + EPSILON)
        shift = workgroup_sum(along) * scale**3 / columns
        for column in range(local_id(), columns, SIZE):
            g, value = d_out[row, column], x[row, column]
            d_x[row, column] = g * weight[column] * scale - value * shift
            atomic_add(d_weight, column, g * value * scale)
    return d_x, d_weight


@kernel
def energy(bodies: Array[vec3f]) -> float:
    total = 0.0
    for i in threads(len(bodies)):
        for j in range(len(bodies)):
            gap = bodies[i] - bodies[j]
            total -= inverse_sqrt(dot(gap, gap) + SOFTENING) / 2
    return total


@kernel
def energy_backward(d_total: float, bodies: Array[vec3f]) -> Any:
    d_bodies = empty_like(bodies)
    for i in threads(len(bodies)):
        force = vec3f(0)
        for j in range(len(bodies)):
            gap = bodies[i] - bodies[j]
            force += gap * inverse_sqrt(dot(gap, gap) + SOFTENING) ** 3
        d_bodies[i] = d_total * force
    return (d_bodies,)
