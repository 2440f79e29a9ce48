"""Turns what a kernel returns into the kind of arrays that it was given."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..frontend.values import as_record, assemble, map_leaves, parts_of
from ..runtime.array import DeviceArray
from ..runtime.strides import index_at
from ..runtime.tensors import is_tensor, like_tensor


def on_the_host(result: Any, arguments: Sequence[Any], uploads: Sequence[DeviceArray]) -> Any:
    """`uploads` are the arguments on the device. A view of one becomes a view of the argument."""
    tensor = next((each.given for each in arguments if is_tensor(each.given)), None)
    done: dict[int, Any] = {}

    def converted(array: DeviceArray) -> Any:
        for argument, upload in zip(arguments, uploads, strict=True):
            if upload._memory is array._memory and is_tensor(argument.given) == (
                tensor is not None
            ):
                found = (
                    argument.given
                    if array is upload
                    else _view(array.components, upload.components, argument)
                )
                if found is not None:
                    return found
        values = array.components.numpy()
        return values if tensor is None or values.dtype.names else like_tensor(values, tensor)

    def leaf(value: Any, _: str) -> Any:
        if type(value) is DeviceArray and id(value) not in done:
            done[id(value)] = converted(value)
        if (record := as_record(value)) is not value:
            return assemble(
                type(value), [map_leaves(x, "", leaf) for x in (parts_of(record) or {}).values()]
            )
        return done.get(id(value), value)

    return map_leaves(result, "", leaf)


def _view(array: DeviceArray, upload: DeviceArray, argument: Any) -> Any:
    """The same elements of the argument, if strides can reach them there."""
    given, size = argument.given, upload.dtype.itemsize
    if array.dtype != upload.dtype or not array.size or argument.array.shape != upload.shape:
        return None
    steps = given.stride() if is_tensor(given) else argument.array.strides

    def address(offset: int) -> int:
        """In the argument, of the element at this byte of the upload."""
        index = index_at(
            (offset - upload.offset) // size, upload.shape, [x // size for x in upload.strides]
        )
        return sum(map(operator.mul, index, steps))

    first = address(array.offset)
    axes = list(zip(array.shape, array.strides, strict=True))
    strides = [
        address(array.offset + stride) - first if length > 1 else 0 for length, stride in axes
    ]
    for (length, stride), step in zip(axes, strides, strict=True):
        if address(array.offset + (length - 1) * stride) != first + (length - 1) * step:
            return None
    if is_tensor(given):
        return (
            given.as_strided(array.shape, strides, given.storage_offset() + first)
            if min(strides, default=0) >= 0
            else None
        )
    start = np.lib.stride_tricks.as_strided(argument.array, (2,), (first,))[1:]
    return np.lib.stride_tricks.as_strided(start, array.shape, strides)
