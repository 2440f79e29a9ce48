"""The parallel loops, their memory, and the ways in which threads work together.

The compiler gives these their meaning. Those that make sense for a single thread also run as
plain Python.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, overload

import numpy as np

from .elements import dtype_of, element_named_by
from .primitive import device_only

T = TypeVar("T")
Index = int | tuple[int, ...]


@overload
def threads(count: int | range, /, *, size: int = ...) -> Iterator[int]: ...
@overload
def threads(shape: tuple[int | range, ...], /, *, size: int = ...) -> Iterator[tuple[int, ...]]: ...
@overload
def threads(
    a: int | range, b: int | range, /, *more: int | range, size: int = ...
) -> Iterator[tuple[int, ...]]: ...
def threads(*extents: Any, size: int = 256) -> Iterator[Any]:
    """The parallel loop with one thread for each point, last axis fastest.

    One count yields ints; several counts, or a tuple, yield tuples. A `range` may stand for a
    count. `size` is the workgroup size.
    """
    packed = len(extents) == 1 and isinstance(extents[0], tuple | list)
    axes = [
        each if isinstance(each, range) else range(each)
        for each in (extents[0] if packed else extents)
    ]
    return itertools.product(*axes) if packed or len(axes) != 1 else iter(axes[0])


@overload
def workgroups(count: int, /, *, size: Index = ...) -> Iterator[int]: ...
@overload
def workgroups(shape: tuple[int, ...], /, *, size: Index = ...) -> Iterator[tuple[int, ...]]: ...
@overload
def workgroups(a: int, b: int, /, *more: int, size: Index = ...) -> Iterator[tuple[int, ...]]: ...
def workgroups(*extents: Any, size: Index = 256) -> Iterator[Any]:
    """The parallel loop with one workgroup for each point. All `size` threads run the body."""
    raise device_only("workgroups")


def local_id() -> int:
    """This thread's number within its workgroup."""
    raise device_only("local_id")


def local_ids() -> tuple[int, ...]:
    """This thread's position within a workgroup whose `size` is a tuple, last axis fastest."""
    raise device_only("local_ids")


def workgroup_size() -> int:
    """How many threads the workgroup has. It is a compile-time value."""
    raise device_only("workgroup_size")


def barrier() -> None:
    """Wait for the whole workgroup, and see what it wrote to shared and storage arrays."""
    raise device_only("barrier")


def uniform_load(array: Any) -> Any:
    """Between two barriers, read the first element of a shared array as a uniform value."""
    raise device_only("uniform_load")


def unroll(items: Iterable[T]) -> tuple[T, ...]:
    """Make a `for` loop over compile-time `items` repeat its body in the shader."""
    return tuple(items)


def shared(dtype: Any, shape: Index, zero: bool = True) -> Any:
    """An array that the threads of one workgroup share. It starts as zeros unless `zero=False`."""
    raise device_only("shared")


def local(dtype: Any, shape: Index) -> Any:
    """An array of zeros that belongs to one thread."""
    element = element_named_by(dtype)
    if element is None:
        raise TypeError(f"local() needs an element type such as f32, not {dtype!r}")
    if element.shape:
        array = np.empty(shape, object)
        for index in np.ndindex(array.shape):
            array[index] = dtype()
        return array
    return np.zeros(shape, dtype_of(element))


def _update(array: Any, index: Index, change: Callable[[Any], Any]) -> Any:
    old = array[index]
    array[index] = change(old)
    return old


def atomic_add(array: Any, index: Index, value: Any) -> Any:
    """Add to an i32, u32 or f32 element, or to each component, in one step. Gives the old value."""
    return _update(array, index, lambda old: old + value)


def atomic_min(array: Any, index: Index, value: Any) -> Any:
    """Lower an i32, u32 or f32 element to `value` in one step. Returns the old value."""
    return _update(array, index, lambda old: np.minimum(old, value))


def atomic_max(array: Any, index: Index, value: Any) -> Any:
    """Raise an i32, u32 or f32 element to `value` in one step. Returns the old value."""
    return _update(array, index, lambda old: np.maximum(old, value))


def atomic_and(array: Any, index: Index, value: int) -> Any:
    """Apply `&=` to an integer element in one step. Returns the old value."""
    return _update(array, index, lambda old: old & value)


def atomic_or(array: Any, index: Index, value: int) -> Any:
    """Apply `|=` to an integer element in one step. Returns the old value."""
    return _update(array, index, lambda old: old | value)


def atomic_xor(array: Any, index: Index, value: int) -> Any:
    """Apply `^=` to an integer element in one step. Returns the old value."""
    return _update(array, index, lambda old: old ^ value)


def atomic_exchange(array: Any, index: Index, value: Any) -> Any:
    """Replace an i32, u32 or f32 element in one step. Returns the old value."""
    return _update(array, index, lambda old: value)


def atomic_compare_exchange(array: Any, index: Index, expected: int, value: int) -> Any:
    """Replace an integer element if it equals `expected`, in one step. Returns the old value."""
    return _update(array, index, lambda old: value if old == expected else old)


def try_exchange(array: Any, index: Index, expected: int, value: int) -> tuple[Any, bool]:
    """WGSL's weak compare-exchange, which may fail for no reason: the old value, and success."""
    raise device_only("try_exchange")


def own_elements(first: int, count: int) -> None:
    """In messages, name this thread by the elements that it works on."""


def new_array(shape: Any, dtype: Any, zeroed: bool) -> Any:
    """In host code, an array from the pool. Another array may stand for the shape and dtype."""
    raise device_only("new_array")


def packed(array: Any) -> Any:
    """`array`, or a copy of it if it is not contiguous."""
    raise device_only("packed")


def apart(array: Any, other: Any) -> Any:
    """In host code, `array`, or a copy of it if writing `other` could change it."""
    raise device_only("apart")


def host_pieces(*labelled: Any) -> Any:
    """`pieces`, in host code."""
    raise device_only("pieces")


def host_device() -> Any:
    """`current_device`, in host code."""
    raise device_only("current_device")
