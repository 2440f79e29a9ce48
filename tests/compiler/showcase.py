"""A user's module. Its shaders are goldens, and it passes mypy and pyright as it is."""

import math
from typing import NamedTuple, TypeVar

import numpy as np

import pywgsl
from pywgsl import (
    Array,
    Array2D,
    ArrayND,
    Const,
    atomic_add,
    barrier,
    clamp,
    elementwise,
    empty_like,
    f32,
    i32,
    kernel,
    local_id,
    mat2x2f,
    ops,
    shared,
    threads,
    u8,
    u32,
    vec2f,
    workgroup_sum,
    workgroups,
)

T = TypeVar("T")


@kernel
def saxpy(a: f32, x: Array[f32], y: Array[f32]) -> None:
    assert len(x) == len(y), "x and y differ in length"
    for i in threads(len(y)):
        y[i] += a * x[i]


@kernel
def row_sums(x: Array2D[f32], out: Array[f32], width: Const[int] = 32) -> None:
    rows, cols = x.shape
    for row in workgroups(rows, size=width):
        total = 0.0
        for c in range(local_id(), cols, width):
            total += x[row, c]
        total = workgroup_sum(total)
        if local_id() == 0:
            out[row] = total


@kernel
def histogram(pixels: Array[u8], counts: Array[u32]) -> None:
    """Count in shared memory first, so that fewer threads meet at each counter."""
    partial = shared(u32, 256)
    for group in workgroups(64, size=256):
        t = local_id()
        for i in range(group * 256 + t, len(pixels), 64 * 256):
            atomic_add(partial, pixels[i], 1)
        barrier()
        # One thread for each bin.
        atomic_add(counts, t, partial[t])


@kernel
def signs(x: Array[i32], shift: int) -> None:
    for i in threads(len(x)):
        # Nothing here can be negative, so WGSL's own operators will do.
        plain = x[i // 3] + i % 5 + x[max(i - 1, 0)]
        if 0 <= shift < len(x):
            plain += x[shift]
        # Here it can.
        x[i] = plain // 3 + plain % 8 + x[i - shift] + x[-1]


class Affine(NamedTuple):
    matrix: mat2x2f
    offset: vec2f


@kernel
def transform(points: Array[vec2f], by: Affine) -> None:
    for i in threads(len(points)):
        x, y = by.matrix @ points[i] + by.offset.yx
        points[i] = vec2f(clamp(x, -1.0, 1.0), y) * 2


@kernel
def fill(out: ArrayND[T], value: T) -> None:
    for point in threads(out.shape):
        out[point] = value


SOBEL = ((-1.0, 0.0, 1.0), (-2.0, 0.0, 2.0), (-1.0, 0.0, 1.0))


@kernel
def slope_range(image: Array2D[f32]) -> tuple[float, float]:
    lowest, highest = math.inf, -math.inf
    for row, column in threads(image.shape[0] - 2, image.shape[1] - 2):
        slope = 0.0
        for i in range(3):
            for j in range(3):
                slope += SOBEL[i][j] * image[row + i, column + j]
        lowest = min(lowest, slope)
        highest = max(highest, slope)
    return lowest, highest


@elementwise
def softplus(x: float) -> float:
    return x if x > 20.0 else math.log1p(math.exp(x))


def main() -> str:
    x = np.ones(4, f32)
    with pywgsl.use_device("gl"), pywgsl.checked():
        y = pywgsl.zeros(4, f32)
        saxpy(2.0, x, y=y)
        fill(y[1:], 3.0)
        print(ops.minimum(softplus(y, out=y), x), y.numpy().sum())
    return row_sums.specialize(width=64).wgsl


@kernel
def centred(x: Array[f32]) -> tuple[Array[f32], float]:
    total, out = 0.0, empty_like(x)
    for i in threads(len(x)):
        total += x[i]
    for i in threads(len(x)):
        out[i] = x[i] - total / len(x)
    return out, total


def first_of(x: Array[f32]) -> float:
    return centred(x)[0][0]
