"""Checks of `axis` arguments, and the arithmetic of shapes and points."""

from __future__ import annotations

import operator
from typing import Any

from numpy.exceptions import AxisError

from ..language.library import NumberKind, at_compile_time


@at_compile_time
def axis_of(axis: Any, ndim: int) -> int:
    if isinstance(axis, NumberKind):
        raise TypeError("an axis must be known at compile time: annotate it `Const[int]`")
    if not -ndim <= operator.index(axis) < ndim:
        raise AxisError(f"axis {axis} is out of bounds for an array of dimension {ndim}")
    return operator.index(axis) % ndim


@at_compile_time
def axes_of(axis: Any, ndim: int) -> tuple[int, ...]:
    """In the order in which they are given. None means all."""
    if axis is None:
        return tuple(range(ndim))
    is_several = type(axis) in (tuple, list, range)
    axes = tuple(axis_of(each, ndim) for each in (axis if is_several else [axis]))
    if len(set(axes)) < len(axes):
        raise ValueError(f"{axis} repeats an axis")
    return axes


@at_compile_time
def ascending(axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(axes))


@at_compile_time
def order_after_moving(source: Any, destination: Any, ndim: int) -> tuple[int, ...]:
    moved, places = axes_of(source, ndim), axes_of(destination, ndim)
    if len(moved) != len(places):
        raise ValueError(f"the axes {source} cannot move to the places {destination}")
    others, arrivals = (k for k in range(ndim) if k not in moved), dict(zip(places, moved))  # noqa: B905
    return tuple(arrivals[k] if k in arrivals else next(others) for k in range(ndim))


@at_compile_time
def index_with(part: Any, axes: tuple[int, ...], ndim: int) -> tuple[Any, ...]:
    """For these axes the `part`, where a tuple has a slice's bounds. It takes the others whole."""
    part = slice(*part) if isinstance(part, tuple) else part
    return (*(part if k in axes else slice(None) for k in range(ndim)), ...)


@at_compile_time
def require(condition: Any, message: str, error: type[Exception] = ValueError) -> None:
    """Of what is known at compile time."""
    if not condition:
        raise error(message)


def as_shape(shape: Any) -> tuple[int, ...]:
    return tuple(shape) if isinstance(shape, tuple | list) else (shape,)


def replaced(items: tuple[Any, ...], axis: int, item: Any) -> tuple[Any, ...]:
    return (*items[:axis], item, *items[axis + 1 :])


def moved(x: Any, source: Any, destination: Any) -> Any:
    order = order_after_moving(source, destination, x.ndim)
    return x if order == tuple(range(x.ndim)) else x.transpose(order)


def between(x: Any, axis: int, start: Any, stop: Any) -> Any:
    """A slice along one axis."""
    return moved(moved(x, axis, 0)[start:stop], 0, axis)
