"""Sums along axes, in a fixed order."""

from typing import Any

from pywgsl import (
    ArrayND,
    ascontiguousarray,
    cdiv,
    empty,
    f32,
    kernel,
    pieces,
    threads,
    zeros,
)

from ._layout import can_bind

TERMS = 32


def term(terms: ArrayND[f32], k: int, inner: list[int]) -> float:
    return terms[(k, *inner)] if k < len(terms) else 0.0


@kernel
def add_folded(source: ArrayND[f32], out: ArrayND[f32], is_new: bool) -> None:
    """Fold the second axis onto the shorter one of `out`, which counts as zeros if it is new.

    Neighbouring threads read neighbours.
    """
    length, folded = source.shape[1], out.shape[1]
    for outer, k, *inner in threads(out.shape):
        total = 0.0 if is_new else out[(outer, k, *inner)]
        # Eight loads are in flight together.
        for first in range(k, length, 8 * max(folded, 1)):
            total += sum([term(source[outer], first + j * folded, inner) for j in range(8)])
        out[(outer, k, *inner)] = total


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
            whole, fits = (outer, length, source.shape[2]), can_bind(4 * source.size)
            folded = empty(whole) if fits else zeros(whole)
            for piece in pieces((source, "oni"), (folded, "o.i")):
                add_folded(*piece, fits)
            flat = folded.reshape(-1)
        outer *= shape[axis]
    return flat.reshape(shape)
