"""The arithmetic of views, as NumPy does it. Strides and offsets are in bytes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

Shape = tuple[int, ...]


def as_shape(shape: Any) -> Shape:
    return tuple(map(operator.index, shape if isinstance(shape, tuple | list) else [shape]))


@functools.lru_cache(maxsize=1024)
def dense(shape: Shape, itemsize: int) -> Shape:
    strides = []
    for length in reversed(shape):
        strides.append(itemsize)
        itemsize *= length or 1
    return tuple(reversed(strides))


def is_dense(shape: Shape, strides: Shape, itemsize: int) -> bool:
    expected = dense(shape, itemsize)
    if strides == expected or 0 in shape:
        return True
    return all(n == 1 or a == b for n, a, b in zip(shape, strides, expected, strict=True))


def extent(shape: Shape, strides: Shape, offset: int, itemsize: int) -> tuple[int, int]:
    """The first byte of a view, and the one after its last."""
    if 0 in shape:
        return 0, 0
    low = high = offset
    for length, stride in zip(shape, strides, strict=True):
        if stride < 0:
            low += (length - 1) * stride
        else:
            high += (length - 1) * stride
    return low, high + itemsize


def repeats(shape: Shape, strides: Shape) -> bool:
    """Whether a view is broadcast, so that several of its elements are one."""
    return (
        0 in strides
        and 0 not in shape
        and any(n > 1 and not s for n, s in zip(shape, strides, strict=True))
    )


def indexed(shape: Shape, strides: Shape, index: Any) -> tuple[Shape, Shape, int]:
    """The shape, strides and added offset after basic indexing."""
    parts = list(index) if isinstance(index, tuple) else [index]
    taken = sum(part is not None and part is not ... for part in parts)
    ellipses = [position for position, part in enumerate(parts) if part is ...]
    if taken > len(shape) or len(ellipses) > 1:
        raise IndexError(f"too many indices for an array of shape {shape}")
    position = ellipses[0] if ellipses else len(parts)
    parts[position : position + 1] = [slice(None)] * (len(shape) - taken)
    axes, offset, source = [], 0, enumerate(zip(shape, strides, strict=True))
    for part in parts:
        if part is None:
            axes.append((1, 0))
            continue
        axis, (length, stride) = next(source)
        if isinstance(part, slice):
            picked = range(length)[part]
            axes.append((len(picked), picked.step * stride))
            offset += picked.start * stride if picked else 0
            continue
        if not hasattr(part, "__index__"):
            raise IndexError(
                "an index must be an int, a slice, None, ... or an array of integers or bools, "
                f"not {type(part).__name__}"
            )
        if not -length <= (at := operator.index(part)) < length:
            raise IndexError(
                f"index {at} is out of range for axis {axis}, whose length is {length}"
            )
        offset += at % length * stride
    return tuple(length for length, _ in axes), tuple(stride for _, stride in axes), offset


def completed(shape: Shape, size: int) -> Shape:
    """A shape for `size` elements, with its -1 worked out."""
    wanted = shape
    if shape.count(-1) == 1 and (known := -math.prod(shape)) > 0:
        shape = tuple(size // known if length == -1 else length for length in shape)
    if math.prod(shape) != size or min(shape, default=0) < 0:
        raise ValueError(f"an array of {size} elements cannot take the shape {wanted}")
    return shape


def reshaped(shape: Shape, strides: Shape, wanted: Shape, itemsize: int) -> Shape | None:
    """The strides that give a view the `wanted` shape; None if only a copy could."""
    axes = [axis for axis in zip(shape, strides, strict=True) if axis[0] != 1]
    result, left, stride = [], 1, itemsize
    for length in reversed(wanted):
        while left % length:
            more, step = axes.pop()
            if left == 1:
                stride = step
            elif step != stride * left:
                return None
            left *= more
        result.append(stride)
        left, stride = left // length, stride * length
    return tuple(reversed(result))


def broadcast(shape: Shape, strides: Shape, wanted: Shape) -> Shape:
    """The strides that repeat a view to the `wanted` shape."""
    new = len(wanted) - len(shape)
    if (
        new < 0
        or min(wanted, default=0) < 0
        or any(have not in (1, want) for have, want in zip(shape, wanted[new:], strict=True))
    ):
        raise ValueError(f"the shape {shape} cannot be broadcast to {wanted}")
    return (0,) * new + tuple(
        0 if length == 1 else stride for length, stride in zip(shape, strides, strict=True)
    )


def slowest_first(strides: Shape) -> list[int]:
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def merged(shape: Shape, strides: list[Shape]) -> tuple[Shape, list[Shape]]:
    """As few axes as every array allows, in the order in which the first lies in memory."""
    axes: list[tuple[int, list[int]]] = []
    for axis in slowest_first(strides[0]):
        length, steps = shape[axis], [each[axis] for each in strides]
        if length == 1:
            continue
        if axes and axes[-1][1] == [step * length for step in steps]:
            length *= axes.pop()[0]
        axes.append((length, steps))
    lengths, steps_by_axis = zip(*(axes or [(1, [0] * len(strides))]), strict=True)
    return lengths, list(zip(*steps_by_axis, strict=True))


def index_at(position: int, shape: Sequence[int], strides: Sequence[int] | None) -> list[int]:
    """The indices of the element that lies `position` elements after the first."""
    steps = strides or dense(tuple(shape), 1)
    position -= sum(min(step, 0) * (length - 1) for length, step in zip(shape, steps, strict=True))
    index = [0] * len(shape)
    for axis in sorted(range(len(shape)), key=lambda axis: -abs(steps[axis])):
        if step := abs(steps[axis]):
            count = min(position // step, shape[axis] - 1)
            position -= count * step
            index[axis] = count if steps[axis] > 0 else shape[axis] - 1 - count
    return index
