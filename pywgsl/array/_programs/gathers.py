"""The gather and the scatter: arrays of indices, for the axes of an array from `axis` on."""

from __future__ import annotations

import math
from typing import Any

from ...bulk.creation import empty, zeros
from ...language.library import unshared
from ...language.parallel import atomic_max, threads
from ...language.types import ArrayND, i32, u32, u64
from ...stdlib.arrays import broadcast_shapes, clash
from .._scalars import cast


def checked_position(index: Any, length: int, axis: int) -> int:
    is_unsigned = isinstance(index, u32 | u64)
    if index >= type(index)(length) or (not is_unsigned and index < -length):
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")
    return int(index) + (length if index < 0 else 0)


def _layout(x: Any, indices: tuple[Any, ...], axis: int) -> tuple[Any, Any]:
    """The indices once they are broadcast, and the shape of what they pick."""
    for first in indices[:1]:
        for other in indices[1:]:
            pairs = tuple(zip(first.shape[::-1], other.shape[::-1], strict=False))
            if sum(clash(a, b) for a, b in pairs):
                raise IndexError(
                    f"indices of the shapes {first.shape} and {other.shape} cannot be broadcast"
                )
    shape = broadcast_shapes([each.shape for each in indices])
    picked = (*x.shape[:axis], *shape, *x.shape[axis + len(indices) :])
    return tuple(each.broadcast_to(shape) for each in indices), picked


def gather(x: Any, indices: tuple[Any, ...], axis: int, names: tuple[int, ...]) -> Any:
    """`names` are the numbers that errors give for the axes."""
    indices, shape = _layout(x, indices, axis)
    out, stop = empty(shape, x.dtype), axis + indices[0].ndim
    for point in threads(out.shape):
        picked = [
            checked_position(each[point[axis:stop]], x.shape[axis + k], names[k])
            for k, each in enumerate(indices)
        ]
        out[point] = x[(*point[:axis], *picked, *point[stop:])]
    return out


def fitted(value: Any, shape: tuple[int, ...]) -> Any:
    """A number, or an array of this shape. As in NumPy, it may have more axes of length 1."""
    if not isinstance(value, ArrayND):
        return value
    extra = max(value.ndim - len(shape), 0)
    return value.broadcast_to((1,) * extra + shape)[(0,) * extra + (...,)]


def scatter(
    x: Any, indices: tuple[Any, ...], axis: int, names: tuple[int, ...], value: Any, unique: bool
) -> None:
    """Of several values for one element, the last wins. After a bad index nothing is stored."""
    indices, shape = _layout(x, tuple(unshared(each, x) for each in indices), axis)
    source = fitted(unshared(value, x) if isinstance(value, ArrayND) else value, shape)
    lengths, own = x.shape[axis : axis + len(indices)], indices[0].shape
    if not unique:
        winners, valid = zeros(lengths, i32), 0
        for point in threads(own):
            picked = [
                checked_position(each[point], lengths[k], names[k])
                for k, each in enumerate(indices)
            ]
            atomic_max(winners, tuple(picked), _number(point, own))
            valid += 1
    for point in threads(shape):
        at = point[axis : axis + len(own)]
        if unique or valid == math.prod(own):
            given = [int(each[at]) for each in indices]
            if unique or winners[tuple(given)] == _number(at, own):
                element = source[point] if isinstance(source, ArrayND) else source
                x[(*point[:axis], *given, *point[axis + len(own) :])] = cast(element, x.dtype)


def _number(point: tuple[int, ...], shape: tuple[int, ...]) -> int:
    flat = 0
    for index, length in zip(point, shape, strict=True):
        flat = flat * length + index
    return flat
