"""What host code does with arrays. The function for a `View` takes the array and its rank first.

An array of vectors or matrices may have more axes than its rank, for its elements' components.
"""

from __future__ import annotations

from typing import Any

from ...language.datatypes import Type
from ...language.elements import class_of, dtype_of
from ...runtime.array import DeviceArray, allocate, cleared
from ...runtime.cuts import cut, part_of


def allocated(device: Any, shape: tuple[int, ...], element: Type, zeroed: bool) -> DeviceArray:
    array = allocate(device, shape, class_of(element))
    return cleared(array) if zeroed else array


def fetched(values: DeviceArray, position: int) -> Any:
    return values._memory.device.download(values._memory, 4 * position, 4).view(values.dtype).item()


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


def apart(x: DeviceArray, rank: int, other: DeviceArray) -> DeviceArray:
    """`x`, or a copy of it if writing each element of `other` could change another of `x`."""
    is_safe = x._memory is not other._memory or x._layout_key() is other._layout_key()
    return x if is_safe else _copied(x)


def packed(x: DeviceArray, rank: int, _: DeviceArray) -> DeviceArray:
    return x if x.contiguous and not x._memory.repacked else _copied(x)


def _copied(x: DeviceArray) -> DeviceArray:
    (copy := allocate(x._memory.device, x.shape, x.dtype))[...] = x
    return copy
