"""What host code does with whole arrays: the versions for kernels of `empty`, `=` and the like."""

from __future__ import annotations

from typing import Any

from ..language.datatypes import I32
from ..language.parallel import apart, new_array, packed, threads
from ..language.primitive import implements
from ..language.types import ArrayND, i64, u64


def empty(shape: Any, dtype: Any = float) -> Any:
    return new_array(shape, dtype, False)


def zeros(shape: Any, dtype: Any = float) -> Any:
    return new_array(shape, dtype, True)


def full(shape: Any, value: Any, dtype: Any = None) -> Any:
    return filled(empty(shape, type(value) if dtype is None else dtype), value)


def empty_like(x: Any, dtype: Any = None) -> Any:
    return new_array(x, dtype, False)


def zeros_like(x: Any, dtype: Any = None) -> Any:
    return new_array(x, dtype, True)


def full_like(x: Any, value: Any, dtype: Any = None) -> Any:
    return filled(empty_like(x, dtype), value)


def ascontiguousarray(x: Any) -> Any:
    return packed(x)


def filled(array: Any, value: Any) -> Any:
    assign(array, value)
    return array


def _spread(value: Any, shape: tuple[int, ...]) -> Any:
    """As in NumPy, what is assigned may have more axes, if their lengths are 1."""
    extra = value.ndim - len(shape)
    if extra <= 0:
        return value.broadcast_to(shape)
    if any(length != 1 for length in value.shape[:extra]):
        raise ValueError(f"the shape {value.shape} cannot be broadcast to {shape}")
    return value[(0,) * extra + (...,)].broadcast_to(shape)


def assign(target: Any, value: Any) -> None:
    if target.dtype in (i64, u64) and isinstance(value, int):
        value = target.dtype(value)  # while it still has Python's range
    source = _spread(apart(value, target), target.shape) if isinstance(value, ArrayND) else value
    for point in threads(target.shape):
        target[point] = source[point] if isinstance(source, ArrayND) else source


@implements("T T -> T", host=lambda a, b: b if a == 1 else a, over=(I32,), ranks=(0,))
def stretched(a: int, b: int) -> int:
    return b if a == 1 else a


@implements("T T -> bool", host=lambda a, b: 1 != a != b != 1, over=(I32,), ranks=(0,))
def clash(a: int, b: int) -> bool:
    return a != b and a != 1 and b != 1


def broadcast_shapes(shapes: Any) -> tuple[int, ...]:
    whole: tuple[int, ...] = ()
    for shape in tuple(shapes):
        pairs = tuple(zip(whole[::-1], shape[::-1], strict=False))[::-1]
        for a, b in pairs:
            if clash(a, b):
                raise ValueError(f"the shapes {whole} and {shape} cannot be broadcast together")
        longer = tuple(shape) if len(shape) > len(whole) else whole
        whole = longer[: len(longer) - len(pairs)] + tuple(stretched(a, b) for a, b in pairs)
    return whole


def apply(function: Any, dtype: Any, out: Any, *operands: Any) -> Any:
    shape = broadcast_shapes([x.shape for x in operands if isinstance(x, ArrayND)])
    result = empty(shape, dtype) if out is None else out
    sources = [
        (x if out is None else apart(x, result)).broadcast_to(result.shape)
        if isinstance(x, ArrayND)
        else x
        for x in operands
    ]
    for point in threads(result.shape):
        result[point] = function(*[x[point] if isinstance(x, ArrayND) else x for x in sources])
    return result
