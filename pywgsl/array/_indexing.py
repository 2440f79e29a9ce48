"""Indexing by arrays of integers and by masks, for reading and for assigning."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..bulk.creation import zeros
from ..language.derivatives import custom_vjp
from ..language.library import unravel, unshared
from ..language.parallel import threads
from ..language.types import ArrayND, Const, i32
from ..stdlib.arrays import broadcast_shapes
from ._axes import axis_of, moved, replaced, require
from ._dtypes import kind_of, result_type
from ._function import Array, Arrays, Axes, Operand, composite, program
from ._programs import gathers
from ._programs.compaction import compacted, positions_in
from ._programs.maps import converted, flattened, generated, number_as
from ._scalars import cast


def _check_integers(indices: Any) -> None:
    message = f"an array of indices must hold integers or bools, not {indices.dtype.name}"
    require(kind_of(indices.dtype) in "iu", message, IndexError)


@program
def nonzero(x: Array, /) -> tuple[Any, ...]:
    """For each axis, the indices of the elements that are not zero. It waits for their count."""
    require(x.ndim > 0, "`nonzero` needs at least one axis")
    flat = positions_in(flattened(converted(x, np.bool_)))
    if x.ndim == 1:
        return (flat,)
    return tuple(
        generated(flat.shape, i32, lambda point, k=k: unravel(flat[point], x.shape)[k])
        for k in range(x.ndim)
    )


@program
def gather(x: Array, indices: Arrays, axis: Axes, names: Axes) -> Any:
    for each in indices:
        _check_integers(each)
    return gathers.gather(x, indices, axis, names)


@composite
def take(x: Array, indices: Array, /, *, axis: Axes = None) -> Any:
    """The slices at these indices along an axis. With None, `x` is flattened first."""
    along = 0 if axis is None else axis_of(axis, x.ndim)
    return gather(flattened(x) if axis is None else x, (indices,), along, (along,))


@program
def take_along_axis(x: Array, indices: Array, /, *, axis: Axes = -1) -> Any:
    """For each row along an axis, the elements at that row's own indices."""
    require(x.ndim == indices.ndim, "`x` and `indices` must have the same number of axes")
    _check_integers(indices)
    along = axis_of(axis, x.ndim)
    shape = broadcast_shapes([replaced(x.shape, along, 1), indices.shape])
    length, picks = x.shape[along], indices.broadcast_to(shape)
    source = x.broadcast_to(replaced(shape, along, length))
    return generated(
        shape,
        x.dtype,
        lambda p: source[replaced(p, along, gathers.checked_position(picks[p], length, along))],
    )


def _masked_backward(g: Any, y: Any, x: Any, mask: Any) -> Any:
    gradient, places = zeros(x.shape, g.dtype), positions_in(flattened(mask))
    for k in threads(len(g)):
        gradient[unravel(places[k], x.shape)] = g[k]
    return gradient, None


@program
@custom_vjp(_masked_backward)
def masked(x: Array, mask: Array) -> Any:
    return compacted(flattened(mask), x.dtype, lambda k: x[unravel(k, x.shape)])


def _checked_masks(x: Any, arrays: Any, axes: Any) -> tuple[Any, ...]:
    """The arrays, where a mask with no axes has got one."""
    found: tuple[Any, ...] = ()
    position = 0
    for each in arrays:
        is_mask = kind_of(each.dtype) == "b"
        found += (each[None] if is_mask and not each.ndim else each,)
        count = found[-1].ndim if is_mask else 1
        lengths = tuple(x.shape[k] for k in axes[position : position + count])
        if is_mask and found[-1].shape != lengths:
            raise IndexError(f"a mask of the shape {each.shape} does not match the axes {lengths}")
        position += count
    return found


def _as_indices(arrays: Any) -> tuple[Any, ...]:
    return tuple(y for x in arrays for y in (nonzero(x) if kind_of(x.dtype) == "b" else (x,)))


def _is_one_mask(arrays: Any) -> bool:
    return len(arrays) == 1 and kind_of(arrays[0].dtype) == "b"


@composite
def select(x: Array, arrays: Arrays, axes: Axes, position: Axes) -> Any:
    """The parameters are those of a `runtime.namespace.Selection`."""
    given = _checked_masks(x, arrays, axes)
    if _is_one_mask(given) and len(axes) == x.ndim:
        return masked(x, given[0])
    together = moved(x, axes, tuple(range(position, position + len(axes))))
    return gather(together, _as_indices(given), position, axes)


def _value_for(x: Any, value: Any) -> Any:
    if isinstance(value, ArrayND):
        return value
    fits = kind_of(result_type(value)) != "c" or kind_of(x.dtype) in ("b", "c")
    require(fits, "a complex number cannot be stored in an array of real numbers", TypeError)
    return number_as(value, x.dtype)


@program
def _scatter(
    x: Array, indices: Arrays, axis: Axes, names: Axes, value: Operand, unique: Const[bool]
) -> None:
    for each in indices:
        _check_integers(each)
    gathers.scatter(x, indices, axis, names, _value_for(x, value), unique)


@program
def fill_where(x: Array, mask: Array, axes: Axes, value: Operand) -> None:
    flags = unshared(mask, x)
    element = cast(value[()] if isinstance(value, ArrayND) else _value_for(x, value), x.dtype)
    for point in threads(x.shape):
        if flags[tuple(point[k] for k in axes)]:
            x[point] = element


@composite
def scatter(x: Array, arrays: Arrays, axes: Axes, position: Axes, value: Operand) -> None:
    """Assign to what `select` gives."""
    given = _checked_masks(x, arrays, axes)
    if _is_one_mask(given) and not np.shape(value):
        fill_where(x, given[0], axes, value)
    else:
        together = moved(x, axes, tuple(range(position, position + len(axes))))
        _scatter(together, _as_indices(given), position, axes, value, _is_one_mask(given))
