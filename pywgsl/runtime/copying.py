"""Copies between layouts on the device."""

from __future__ import annotations

from typing import Any

from ..language.mapping import transpose_tiles
from ..language.types import u8, u32
from . import strides as views
from .array import DeviceArray
from .creation import asarray, empty_like
from .elementwise import copy
from .kernel import kernel
from .splitting import matching_pieces

TILE = 2048
_transpose = kernel(transpose_tiles)


def ascontiguousarray(x: Any) -> DeviceArray:
    """`x` as a device array in C order. A view that is not is copied on its device."""
    if not isinstance(x, DeviceArray):
        return asarray(x)
    if x.contiguous:
        return x
    result = empty_like(x)
    aligned = not any(each % 4 for each in (x.dtype.itemsize, x.offset, *x.strides))
    source, target = (each[..., None].view(u32 if aligned else u8) for each in (x, result))
    shape, strides = views.merged(source.shape, [target.strides, source.strides])
    target, source = (
        DeviceArray(each._memory, shape, steps, each.offset, each.dtype)
        for each, steps in zip((target, source), strides, strict=True)
    )
    crossed = aligned and 4 in source.strides[:-1] and source.strides[-1] not in (0, 4)
    # A small plane would leave most of a tile empty, and stays in the cache without one.
    if crossed and shape[source.strides.index(4)] * shape[-1] >= TILE // 4:
        _copy_transposed(source, target)
    else:
        copy(source, out=target)
    return result


def _copy_transposed(source: DeviceArray, target: DeviceArray) -> None:
    """The two are contiguous along different axes, so each is touched along its own."""
    axis = source.strides.index(4)
    order = [*(k for k in range(source.ndim - 1) if k != axis), axis, -1]
    for piece in matching_pieces(source.transpose(order), target.transpose(order)):
        height, width = (max(1 << (length - 1).bit_length(), 2) for length in piece[0].shape[-2:])
        rows = min(height, 32) if height <= width else TILE // min(width, 64)
        _transpose(*piece, rows, TILE // rows)
