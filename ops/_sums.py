"""Sums along axes, in a fixed order."""

from typing import Any

from pywgsl import (
    Array3D,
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


def sum_to_shape(array: Any, shape: tuple[int, ...]) -> Any:
    """Undo the broadcasting of `shape` to that of an f32 array of the same rank, by summing."""
    if array.shape == shape:
        return array
    if not array.size:
        return zeros(shape)
    flat, outer, length = ascontiguousarray(array).reshape(-1), 1, 1
    for axis in range(array.ndim):
        # Neighbouring axes are summed as one.
        length *= array.shape[axis] if shape[axis] == 1 else 1
        while length > 1 and (shape[axis] > 1 or axis == array.ndim - 1):
            source, length = flat.reshape(outer, length, -1), cdiv(length, TERMS)
            folded = zeros((outer, length, source.shape[2]))
            for piece in pieces((source, "oni"), (folded, "o.i")):
                add_folded(*piece)
            flat = folded.reshape(-1)
        outer *= shape[axis]
    return flat.reshape(shape)
