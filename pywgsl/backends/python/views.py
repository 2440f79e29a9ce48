"""What host code does with arrays. The function for a `View` takes the array and its rank first.

An array of vectors or matrices may have more axes than its rank, for its elements' components.
"""

from __future__ import annotations

from typing import Any

from ...language.datatypes import U8, Type
from ...language.elements import class_of, dtype_of
from ...runtime import strides
from ...runtime.array import DeviceArray, allocate, cleared
from ...runtime.commands import Copy
from ...runtime.contexts import setting
from ...runtime.cuts import cut, part_of
from ...runtime.device import may_transfer


def allocated(device: Any, shape: tuple[int, ...], element: Type, zeroed: bool) -> DeviceArray:
    array = allocate(device, shape, (class_of if len(element.shape) == 2 else dtype_of)(element))
    return cleared(array) if zeroed else array


def phantom(device: Any, shape: tuple[int, ...], element: Type, zeroed: bool) -> DeviceArray:
    """With no memory, and strides that count elements."""
    if min(shape, default=0) < 0:
        raise ValueError(f"a shape cannot be negative: {shape}")
    return DeviceArray(None, shape, strides.dense(shape, 1), 0, dtype_of(U8))  # type: ignore[arg-type]


def fetched(values: DeviceArray, position: int) -> Any:
    with setting(may_transfer, True):  # it is a number, and no array
        word = values._memory.device.download(values._memory, 4 * position, 4)
    return word.view(values.dtype).item()


def index(x: DeviceArray, rank: int, *parts: Any) -> DeviceArray:
    return x[(*parts, *[slice(None)] * (x.ndim - rank))] if ... in parts else x[parts]


def reshape(x: DeviceArray, rank: int, *shape: int) -> DeviceArray:
    return x.reshape((*shape, *x.shape[rank:]))


def transpose(x: DeviceArray, rank: int, *axes: int) -> DeviceArray:
    return x.transpose((*axes, *range(rank, x.ndim)))


def broadcast_to(x: DeviceArray, rank: int, *shape: int) -> DeviceArray:
    return x.broadcast_to((*shape, *x.shape[rank:]))


def view(x: DeviceArray, rank: int, element: Type) -> DeviceArray:
    """As if the elements of `x` were single items, whatever axes they have."""
    if x._memory.narrowed:
        raise TypeError("`view` needs the bytes of an int64 array; annotate it `Array[i64]`")
    scalars = x.components
    if scalars.ndim > rank:
        scalars = scalars.reshape((*x.shape[: rank - 1], -1))
    return scalars.view(dtype_of(element))


def stride(x: DeviceArray, rank: int, axis: int) -> int:
    return x.strides[axis]


def described(x: DeviceArray, rank: int, name: str) -> int:
    return getattr(x, name)


def piece_count(x: DeviceArray, rank: int, labels: tuple[str, ...], *others: DeviceArray) -> int:
    return len(cut((x, *others), labels))


def piece(
    x: DeviceArray, rank: int, labels: tuple[str, ...], position: int, k: int, *arrays: DeviceArray
) -> DeviceArray:
    return part_of(x, cut(arrays, labels)[k][position])


def field(x: DeviceArray, rank: int, name: str) -> DeviceArray:
    return x[name]


def held_like(x: DeviceArray, rank: int, model: DeviceArray) -> DeviceArray:
    """With its vectors as an axis, if the model has them so."""
    return x if model.dtype.names else x.components


def is_same(x: DeviceArray, rank: int, other: DeviceArray) -> bool:
    steps = ([s for n, s in zip(y.shape, y.strides, strict=True) if n > 1] for y in (x, other))
    alike = (x.shape, x.offset) == (other.shape, other.offset) and next(steps) == next(steps)
    return x._memory is other._memory and alike


def is_apart(x: DeviceArray, rank: int, other: DeviceArray) -> bool:
    return x._memory is not other._memory or x._layout_key() is other._layout_key()


def apart(x: DeviceArray, rank: int, other: DeviceArray) -> DeviceArray:
    """`x`, or a copy of it if writing each element of `other` could change another of `x`."""
    return x if is_apart(x, rank, other) else copied(x, rank, False)


def is_packed(x: DeviceArray, rank: int, _: DeviceArray) -> bool:
    return x.contiguous and not x._memory.repacked


def packed(x: DeviceArray, rank: int, _: DeviceArray) -> DeviceArray:
    return x if is_packed(x, rank, x) else copied(x, rank, False)


def is_unshared(x: DeviceArray, rank: int, *others: DeviceArray) -> bool:
    return all(x._memory is not each._memory for each in others)


def unshared(x: DeviceArray, rank: int, *others: DeviceArray) -> DeviceArray:
    return x if is_unshared(x, rank, *others) else copied(x, rank, True)


def copied(x: DeviceArray, rank: int, keeps_order: bool) -> DeviceArray:
    copy = (
        _laid_like(x, rank, x.dtype)
        if keeps_order
        else allocate(x._memory.device, x.shape, x.dtype)
    )
    copy[...] = x
    return copy


def snapshot(x: DeviceArray, rank: int) -> DeviceArray:
    """A copy that is only needed if something writes `x`."""
    return copied(x, rank, True)


def zeroed(x: DeviceArray, rank: int, element: Type) -> DeviceArray:
    return cleared(unset(x, rank, element))


def unset(x: DeviceArray, rank: int, element: Type) -> DeviceArray:
    """A new array of the same shape, which can take the same views."""
    return _laid_like(x, rank, x.dtype if element.shape else dtype_of(element))


def _laid_like(x: DeviceArray, rank: int, dtype: Any) -> DeviceArray:
    """With no gaps, and its axes in the order in which those of `x` lie."""
    if x.contiguous or strides.repeats(x.shape, x.strides):
        return allocate(x._memory.device, x.shape, dtype)
    order = [*strides.slowest_first(x.strides[:rank]), *range(rank, x.ndim)]
    array = allocate(x._memory.device, tuple(x.shape[axis] for axis in order), dtype)
    return array.transpose([order.index(axis) for axis in range(x.ndim)])


def saved(x: DeviceArray | None, rank: int) -> DeviceArray | None:
    """A copy with the same strides, of all the bytes that it spans."""
    if x is None:
        return None
    start, size = x._words()
    memory = x._memory.device.allocate(size, (x.shape, x.dtype))
    restore(copy := DeviceArray(memory, x.shape, x.strides, x.offset - start, x.dtype), rank, x)
    return copy


def restore(x: DeviceArray | None, rank: int, source: DeviceArray | None) -> None:
    """`source` has the same strides."""
    if x is not None and source is not None and x.size and x._memory is not source._memory:
        copy = Copy((source._memory, x._memory), source._words()[0], *x._words())
        x._memory.device.queue(copy)


def matching(x: DeviceArray, rank: int, what: str, inner: tuple[int, ...], *shape: int) -> Any:
    """`x`, once it is known to have this shape. The `inner` axes are those of an element."""
    found, wanted = x.shape[:rank], (*shape, *inner)
    if found != wanted:
        raise ValueError(f"{what} must have the shape {wanted}, not {found}")
    return x
