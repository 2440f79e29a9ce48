"""Sums along axes, in a fixed order."""

import itertools
import math

from pywgsl import (
    Array3D,
    DeviceArray,
    ascontiguousarray,
    cdiv,
    f32,
    kernel,
    pieces,
    threads,
    zeros,
)

TERMS = 32


@kernel
def add_folded(source: Array3D[f32], out: Array3D[f32]) -> None:
    """Fold the middle axis onto the shorter one of `out`. Neighbouring threads read neighbours."""
    length, folded = source.shape[1], out.shape[1]
    for outer, k, inner in threads(out.shape):
        total = 0.0
        for j in range(k, length, max(folded, 1)):
            total += source[outer, j, inner]
        out[outer, k, inner] += total


def sum_to_shape(array: DeviceArray, shape: tuple[int, ...]) -> DeviceArray:
    """Undo the broadcasting of `shape` to an f32 array's shape, by summing."""
    if array.shape == shape:
        return array
    if not array.size:
        return zeros(shape)
    padded = (1,) * (array.ndim - len(shape)) + shape
    axes = [
        (kept == 1, length) for kept, length in zip(padded, array.shape, strict=True) if length > 1
    ]
    array, outer = ascontiguousarray(array), 1
    for summed, group in itertools.groupby(axes, key=lambda axis: axis[0]):
        length = math.prod(length for _, length in group)
        while summed and length > 1:
            source, length = array.reshape(outer, length, -1), cdiv(length, TERMS)
            array = zeros((outer, length, source.shape[2]))
            for piece in pieces((source, "oni"), (array, "o.i")):
                add_folded(*piece)
        outer *= length
    return array.reshape(shape)
