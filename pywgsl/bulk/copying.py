"""Assignment to a device array: fills, and copies between any layouts and dtypes."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..jit.host_arrays import check_fits
from ..jit.kernel import kernel
from ..language.elements import element_of, is_record_class
from ..language.types import u8, u32
from ..language.vectors import Composite
from ..runtime import strides as views
from ..runtime.array import DeviceArray, allocate, as_bytes, upload
from ..runtime.commands import Copy, Detour, Transferred, calling, captures, note
from ..runtime.contexts import setting
from ..runtime.device import Driver
from ..runtime.memory import Allocation
from ..runtime.tensors import host_array
from ..stdlib import mapping
from ..stdlib.mapping import transpose_tiles
from .elementwise import elementwise
from .runs import View, view_of
from .splitting import matching_pieces

TILE = 2048
MAX_PARTS = 16
"""The most words, or bytes, in a value that is filled in by one launch for each."""
_transpose, copy = kernel(transpose_tiles), elementwise(mapping.copy)
_convert = elementwise(mapping.convert)


def assign(target: DeviceArray, value: Any) -> None:
    """`target[...] = value`."""
    if views.repeats(target.shape, target.strides):
        raise ValueError("a broadcast view cannot be written")
    if isinstance(value, DeviceArray):
        if value._memory is target._memory and view_of(value) == view_of(target):
            return None  # as after `x[1:] += 1`
        return copy_into(target if value.dtype.names else target.components, value)
    if is_record_class(type(value)) and target.dtype.names:
        value = as_item(value, target.dtype)
    found = host_array(value)
    if found is not None and not found.dtype.names:
        target = target.components
    inner = value.type.shape if isinstance(value, Composite) else ()
    is_one = (
        target.shape[-len(inner) :] == inner
        if inner
        else not np.ndim(value if found is None else found)
    )
    source = np.zeros(inner if is_one else target.shape, target.dtype)
    source[...] = value if found is None else found
    parts = _as_parts(source, _part_of(target))
    if is_one and parts.size <= MAX_PARTS:
        with calling("an assignment", (value, target)):
            for index in np.ndindex(parts.shape):
                copy(
                    parts[index] if parts.itemsize == 4 else int(parts[index]),
                    out=_as_parts(target, parts.dtype)[(..., *index)],
                )
    elif target.size:
        _upload(target, np.broadcast_to(source, target.shape))


def as_item(record: Any, dtype: np.dtype[Any]) -> np.ndarray:
    """A record as an array of rank 0."""
    item = np.zeros((), dtype)
    for name in dtype.names or ():
        part = getattr(record, name)
        item[name] = as_item(part, dtype[name]) if dtype[name].names else part
    return item


def _upload(target: DeviceArray, source: np.ndarray) -> None:
    memory, (start, size) = target._memory, target._words()
    if target.contiguous and size == target.nbytes:
        return memory.device.upload(memory, start, as_bytes(source))
    note(Transferred((memory,), upward=True))
    with setting(captures, ()):  # the bytes between the elements have to stay
        copy_into(target, upload(memory.device, source, target.dtype))


def _part_of(*arrays: DeviceArray) -> Any:
    """Words if the elements are made of whole ones, and else bytes."""
    steps = (x for each in arrays for x in (each.dtype.itemsize, each.offset, *each.strides))
    return u8 if any(step % 4 for step in steps) else u32


def _as_parts(array: Any, part: Any) -> Any:
    return array[..., None].view(part)


def copy_into(target: DeviceArray, source: DeviceArray, exact: bool = False) -> None:
    """With NumPy's broadcasting and casts. If `exact`, an integer that does not fit is an error."""
    device: Driver = target._memory.device
    while source.ndim > target.ndim and len(source) == 1:
        source = source[0]
    stretched = source.broadcast_to(target.shape)
    if not target.size:
        return
    numbers = all(element_of(each.dtype) and not each.dtype.names for each in (source, target))
    if source._memory.device is not device or not (numbers or source.dtype == target.dtype):
        seen = view_of(source), view_of(target)
        device.queue(
            Detour((source._memory, target._memory), functools.partial(_by_host, *seen, exact))
        )
    elif source._memory is target._memory:  # as in NumPy, all is read before anything is written
        copy_into(between := allocate(device, source.shape, source.dtype), source)
        copy_into(target, between, exact)
    elif source.dtype == target.dtype:
        _copy_bits(target, stretched)
    else:
        narrows = exact and {source.dtype.kind, target.dtype.kind} <= {"i", "u"}
        narrows = narrows and not np.can_cast(source.dtype, target.dtype)
        _convert(source, str(element_of(target.dtype)) + " exactly" * narrows, out=target)
        if narrows:
            device.deliver()


def _by_host(source: View, target: View, exact: bool, old: Allocation, new: Allocation) -> None:
    values = DeviceArray(old, *source).numpy()
    if exact and {values.dtype.kind, target.dtype.kind} <= {"i", "u"}:
        check_fits(values, target.dtype, "x")
    _upload(DeviceArray(new, *target), np.broadcast_to(values.astype(target.dtype), target.shape))


def _copy_bits(target: DeviceArray, source: DeviceArray) -> None:
    if (
        target.contiguous
        and source.contiguous
        and not (target.offset | source.offset | target.nbytes) % 4
    ):
        memories = source._memory, target._memory
        return target._memory.device.queue(
            Copy(memories, source.offset, target.offset, target.nbytes)
        )
    part = _part_of(source, target)
    source, target = _as_parts(source, part), _as_parts(target, part)
    shape, strides = views.merged(source.shape, [target.strides, source.strides])
    target, source = (
        DeviceArray(each._memory, shape, steps, each.offset, each.dtype)
        for each, steps in zip((target, source), strides, strict=True)
    )
    crossed = part is u32 and 4 in source.strides[:-1] and source.strides[-1] not in (0, 4)
    # A small plane would leave most of a tile empty, and stays in the cache without one.
    if crossed and shape[source.strides.index(4)] * shape[-1] >= TILE // 4:
        _copy_transposed(source, target)
    else:
        copy(source, out=target)


def _copy_transposed(source: DeviceArray, target: DeviceArray) -> None:
    """The two are contiguous along different axes, so each is touched along its own."""
    axis = source.strides.index(4)
    order = [*(k for k in range(source.ndim - 1) if k != axis), axis, -1]
    for piece in matching_pieces(source.transpose(order), target.transpose(order)):
        height, width = (max(1 << (length - 1).bit_length(), 2) for length in piece[0].shape[-2:])
        rows = min(height, 32) if height <= width else TILE // min(width, 64)
        _transpose(*piece, rows, TILE // rows)


DeviceArray._assign = staticmethod(assign)
