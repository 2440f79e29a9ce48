"""The functions that rearrange arrays. Those that can give views do."""

from __future__ import annotations

import math
from typing import Any

from ..bulk.creation import ascontiguousarray, empty
from ..language.parallel import threads
from ..language.types import Const
from ..runtime import strides
from ..runtime.array import DeviceArray
from ..stdlib import arrays as whole
from ._axes import (
    as_shape,
    axes_of,
    axis_of,
    index_with,
    moved,
    order_after_moving,
    replaced,
    require,
)
from ._dtypes import result_type
from ._function import Array, ArrayFunction, Arrays, Axes, composite, program
from ._programs.maps import generated
from ._scalars import cast


@composite
def broadcast_shapes(*shapes: Any) -> tuple[int, ...]:
    """The shape that arrays of these shapes have together."""
    return whole.broadcast_shapes(shapes)


@composite
def broadcast_to(x: Array, /, shape: Any) -> Any:
    """A view that repeats `x`. It cannot be written."""
    return x.broadcast_to(as_shape(shape))


@composite
def broadcast_arrays(*arrays: Arrays) -> tuple[Any, ...]:
    """Views of one shape."""
    shape = whole.broadcast_shapes([x.shape for x in arrays])
    return tuple(x.broadcast_to(shape) for x in arrays)


@composite
def expand_dims(x: Array, /, axis: Axes) -> Any:
    """A view with axes of length 1 at these places of the result."""
    rank = x.ndim + len(as_shape(axis))
    return x[index_with(None, axes_of(axis, rank), rank)]


@composite
def squeeze(x: Array, /, axis: Axes) -> Any:
    """A view without these axes, whose length is 1."""
    require(axis is not None, "`squeeze` needs an axis")
    axes = axes_of(axis, x.ndim)
    if sum(x.shape[k] != 1 for k in axes):
        raise ValueError(f"axis {axis} of the shape {x.shape} cannot be squeezed")
    return x[index_with(0, axes, x.ndim)]


@composite
def flip(x: Array, /, *, axis: Axes = None) -> Any:
    """A view that goes backward along these axes."""
    return x[index_with((None, None, -1), axes_of(axis, x.ndim), x.ndim)]


@composite
def moveaxis(x: Array, source: Axes, destination: Axes, /) -> Any:
    """A view with some axes at other places."""
    return x.transpose(order_after_moving(source, destination, x.ndim))


@composite
def permute_dims(x: Array, /, axes: Axes) -> Any:
    """A view with its axes in the given order."""
    require(len(axes) == x.ndim, f"{tuple(axes)} is not an order of the axes of a {x.ndim}-D array")
    return x.transpose(axes_of(axes, x.ndim))


@composite
def matrix_transpose(x: Array, /) -> Any:
    """A view with its last two axes swapped."""
    require(x.ndim >= 2, "a matrix needs two axes")
    return moved(x, -1, -2)


@composite
def unstack(x: Array, /, *, axis: Axes = 0) -> tuple[Any, ...]:
    """The views along an axis. In a kernel, its length has to be known at compile time."""
    rows = moved(x, axis, 0)
    return tuple(rows[k, ...] for k in range(len(rows)))


@program
def copied(x: Array) -> Any:
    return generated(x.shape, x.dtype, lambda point: x[point])


def _reshape(x: Array, /, shape: Any, *, copy: Const[Any] = None) -> Any:
    """`x` with another shape: a view if there can be one, unless `copy`."""
    source = copied(x) if copy else x if copy is False else ascontiguousarray(x)
    return source.reshape(as_shape(shape))


class _Reshape(ArrayFunction):
    """Outside a kernel it also finds the views of arrays that are not contiguous."""

    def _evaluate(self, args: Any, keywords: dict[str, Any]) -> DeviceArray:
        (x, shape), copy = args, keywords.get("copy")
        shape = strides.completed(strides.as_shape(shape), x.size)
        if copy is None and x.size and strides.reshaped(x.shape, x.strides, shape, x.itemsize):
            copy = False
        return _reshape(x, shape, copy=copy)


_reshape.__name__ = _reshape.__qualname__ = "reshape"
reshape = _Reshape(_reshape, False)  # type: ignore[arg-type]


@program
def place(x: Array, out: Array, axis: Axes, offset: int) -> None:
    for point in threads(x.shape):
        out[replaced(point, axis, point[axis] + offset)] = cast(x[point], out.dtype)


@composite
def concat(arrays: Arrays, /, *, axis: Axes = 0) -> Any:
    """The arrays one after the other, along an axis. With None they are flattened first."""
    require(len(arrays) > 0, "at least one array is needed to join")
    parts = tuple(reshape(x, -1) for x in arrays) if axis is None else tuple(arrays)
    first = parts[0]
    require(all(x.ndim == first.ndim for x in parts), "the arrays differ in their number of axes")
    along = axis_of(0 if axis is None else axis, first.ndim)
    for x in parts[1:]:
        if replaced(x.shape, along, 0) != replaced(first.shape, along, 0):
            raise ValueError(
                f"the shapes {first.shape} and {x.shape} cannot be joined along axis {along}"
            )
    length, offset = sum(x.shape[along] for x in parts), 0
    out = empty(replaced(first.shape, along, length), result_type(*parts))
    for x in parts:
        place(x, out, along, offset)
        offset += x.shape[along]
    return out


@composite
def stack(arrays: Arrays, /, *, axis: Axes = 0) -> Any:
    """Arrays of one shape, along a new axis."""
    for x in tuple(arrays)[1:]:
        if x.shape != arrays[0].shape:
            raise ValueError(f"the shapes {arrays[0].shape} and {x.shape} cannot be stacked")
    return concat([expand_dims(x, axis) for x in arrays], axis=axis)


@program
def _rolled(x: Array, shifts: Any) -> Any:
    back = [n - shift % max(n, 1) for n, shift in zip(x.shape, shifts, strict=True)]
    wrapped = lambda k, n: k - n if k >= n else k
    return generated(
        x.shape,
        x.dtype,
        lambda p: x[tuple(wrapped(p[k] + back[k], n) for k, n in enumerate(x.shape))],
    )


@composite
def roll(x: Array, /, shift: Any, *, axis: Axes = None) -> Any:
    """`x` moved along axes, with what leaves at one end coming in at the other."""
    if axis is None:
        return _rolled(reshape(x, -1), (sum(as_shape(shift)),)).reshape(x.shape)
    axes, shifts = [axis_of(each, x.ndim) for each in as_shape(axis)], as_shape(shift)
    shifts = shifts * len(axes) if len(shifts) == 1 else shifts
    require(len(shifts) == len(axes), "`shift` needs one number, or one for each axis")
    pairs = tuple(zip(axes, shifts, strict=True))
    return _rolled(x, tuple(sum(n for own, n in pairs if own == k) for k in range(x.ndim)))


@program
def tile(x: Array, repetitions: Any, /) -> Any:
    """`x` repeated as a whole, so many times along each axis."""
    times = (1,) * (x.ndim - len(as_shape(repetitions))) + as_shape(repetitions)
    if min((0, *times)) < 0:
        raise ValueError(f"an array cannot be repeated {times} times")
    extra = len(times) - x.ndim
    shape = tuple(math.prod(each) for each in zip((1,) * extra + x.shape, times, strict=True))
    return generated(
        shape,
        x.dtype,
        lambda p: x[tuple(k % n for k, n in zip(p[extra:], x.shape, strict=True))],
    )
