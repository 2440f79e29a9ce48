"""Which kernels take the slices, or add up their gradients.

They see an array as what lies before the indexed axis, that axis, and what lies after it.
"""

import math
from collections.abc import Iterator
from typing import Any

from pywgsl import (
    DeviceArray,
    ascontiguousarray,
    cdiv,
    empty,
    i32,
    pieces,
    u8,
    u32,
    vec2i,
    vec2u,
    vec4i,
    vec4u,
    zeros,
)

from .._arrays import can_bind, memory_order
from .._casts import cast
from .._vectors import as_vectors, widest
from . import gradients, kernels

WORDS = {16: vec4u, 8: vec2u, 4: u32, 1: u8}


def _around(array: DeviceArray, dim: int) -> DeviceArray:
    shape = array.shape or (1,)
    before, after = math.prod(shape[:dim]), math.prod(shape[dim + 1 :])
    return ascontiguousarray(array).reshape(before, shape[dim], after)


def _positions(index: DeviceArray) -> DeviceArray:
    index = index.reshape(-1)
    return index[:, None].view(vec2i)[:, 0] if index.dtype.itemsize == 8 else index


def _fit(*arrays: DeviceArray) -> bool:
    return all(can_bind(abs(each.strides[0]) * len(each), each) for each in arrays)


def _launches(
    whole: DeviceArray, index: DeviceArray, selected: DeviceArray
) -> Iterator[tuple[Any, ...]]:
    """Pieces of the three arrays, the indexed axis's length, and where the piece starts on it."""
    length = whole.shape[1]
    if not selected.size or not length:
        for (part,) in pieces((index, "k")):
            kernels.check_positions(part, length)
        return
    for piece in pieces((whole, "oni"), (index, "k"), (selected, "oki")):
        start = (piece[0].offset - whole.offset) % whole.strides[0] // whole.strides[1]
        yield *piece, length, start


def forward(
    dim: int, shape: tuple[int, ...], input: DeviceArray, index: DeviceArray
) -> DeviceArray:
    """The result's axes lie in the order of the input's, so that neither has to be transposed."""
    if not input.ndim or input.contiguous:
        return _select(dim, shape, input, index)
    order, back = memory_order(input)
    shape = tuple(shape[axis] for axis in order)
    return _select(back[dim], shape, input.transpose(order), index).transpose(back)


def _select(
    dim: int, shape: tuple[int, ...], input: DeviceArray, index: DeviceArray
) -> DeviceArray:
    source, index = _around(input, dim).view(u8), _positions(index)
    width, size = source.shape[2], math.prod(shape) * input.dtype.itemsize
    word = next(x for n, x in WORDS.items() if not width % n and not source.offset % min(n, 4))
    if word is u8 and size and source.size:
        words = empty(cdiv(size, 4), u32)
        if _fit(source, index, words):
            kernels.select_bytes(source, index, words, math.gcd(width, 4))
            return words.view(u8)[:size].view(input.dtype).reshape(shape)
        del words

    out = empty(shape, input.dtype)
    limits, target = out.device.limits, _around(out, dim).view(u8)
    for part, positions, into, length, start in _launches(
        source.view(word), index, target.view(word)
    ):
        rows, held, inner = part.shape
        room = 1 << (length - 1).bit_length()
        fits = word is u32 and 1024 <= room <= limits["max-compute-workgroup-storage-size"] // 4
        if inner > 1 or held < length or rows < 4:
            together = 2 if word is vec4u else 4
            kernels.select_slices(part, positions, into, length, start, together)
        elif fits and rows >= 64 and length // 2 <= len(positions) <= 64 * length:
            most = 1 << limits["max-compute-invocations-per-workgroup"].bit_length() - 1
            kernels.select_staged(part[..., 0], positions, into[..., 0], room, min(room // 8, most))
        else:
            kernels.select_columns(part[..., 0], positions, into[..., 0], rows=4)
    return out


def _gathers(total: DeviceArray, count: int) -> bool:
    """Gathering spares both the atomics and the zeroing, unless most slices are taken many times,
    or are so small that inverting the index is most of the work.
    """
    rows, length, width = total.shape
    return 0 < count <= 3 * length and rows * width >= 16


def backward(
    dim: int, shape: tuple[int, ...], dtype: Any, grad: DeviceArray, index: DeviceArray
) -> DeviceArray:
    grad, index = _around(grad, dim), _positions(index)
    result = empty(shape)
    total = _around(result, dim)
    if _gathers(total, len(index)) and _fit(total, grad, index):
        length, count = total.shape[1], min(widest(grad), widest(total))
        counts, takers = zeros(length + 1, i32), zeros((length, 4), i32)
        others = empty(len(index), i32)
        gradients.invert_index(index, counts, takers, others)
        gradients.gather_slices(
            as_vectors(grad, count), takers.view(vec4i)[:, 0], as_vectors(total, count)
        )
        gradients.add_others(grad, index, counts, others, total)
    else:
        del result, total
        result = zeros(shape)
        for launch in _launches(_around(result, dim), index, grad):
            gradients.add_slices(*launch)
    return cast(result, dtype)
