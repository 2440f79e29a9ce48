"""Which kernels take the slices, or add up their gradients.

They see an array as what lies before the indexed axis, that axis, and what lies after it.
"""

import math
from typing import Any

from pywgsl import (
    Const,
    ascontiguousarray,
    cdiv,
    count_leading_zeros,
    current_device,
    empty,
    exporting,
    f16,
    i32,
    kernel,
    pieces,
    u8,
    u16,
    u32,
    vec2u,
    vec4i,
    vec4u,
    zeros,
)

from .._casts import cast, convert
from .._layout import can_bind, evenly, memory_order, span
from .._vectors import in_lanes, widest
from . import gradients, kernels

CACHE = 2**23
"""About how many bytes stay in a GPU's cache while a result streams through it."""


def _around(array: Any, dim: int) -> Any:
    shape = array.shape or (1,)
    before = math.prod(length if axis < dim else 1 for axis, length in enumerate(shape))
    after = math.prod(length if axis > dim else 1 for axis, length in enumerate(shape))
    return ascontiguousarray(array).reshape(before, shape[dim], after)


def _fit(*arrays: Any) -> bool:
    return all(can_bind(abs(each.strides[0]) * len(each)) for each in arrays)


def _launch(function: Any, whole: Any, index: Any, selected: Any) -> None:
    """On pieces of the three, with the indexed axis's length and where the piece starts on it."""
    length = whole.shape[1]
    if not selected.size or not length:
        for (part,) in pieces((index, "k")):
            kernels.check_positions(part, length)
        return
    for piece in pieces((whole, "oni"), (index, "k"), (selected, "oki")):
        start = (piece[0].offset - whole.offset) % whole.strides[0] // whole.strides[1]
        function(*piece, length, start)


def forward(dim: int, shape: tuple[int, ...], input: Any, index: Any) -> Any:
    """The result's axes lie in the order of the input's, so that neither has to be transposed."""
    if not input.ndim:
        return _select(dim, shape, input, index)
    order, back = memory_order(input)
    shape = tuple(shape[axis] for axis in order)
    return _select(back[dim], shape, input.transpose(order), index).transpose(back)


def _select(dim: int, shape: tuple[int, ...], input: Any, index: Any) -> Any:
    if input.ndim > 1 and input.itemsize == 4 and not exporting() and not input.contiguous:
        if input.size and can_bind(max(span(input), 4 * math.prod(shape))) and _fit(index):
            out = empty(shape, input.dtype)
            kernels.select_strided(input.view(u32), index, out.view(u32), dim)
            return out
    source = _around(input, dim).view(u8)
    width, size = source.shape[2], math.prod(shape) * input.itemsize
    if exporting():
        unit = 1 if input.itemsize % 4 else 4
    else:
        unit = 1 if (width | source.offset) % 4 else math.gcd(width, 16)
    if unit == 1 and size and source.size and _fit(source, index) and can_bind(size + 3):
        words = empty(cdiv(size, 4), u32)
        kernels.select_bytes(source, index, words, math.gcd(width, 4))
        return words.view(u8)[:size].view(input.dtype).reshape(shape)
    out = empty(shape, input.dtype)
    _select_units(source, index, _around(out, dim).view(u8), unit)
    return out


@kernel
def _select_units(source: Any, index: Any, target: Any, unit: Const[int]) -> None:
    word = (u8, u32, vec2u, vec4u)[(1, 4, 8, 16).index(unit)]
    _launch(_select_piece, source.view(word), index, target.view(word))


def _power_of_two_below(n: int) -> int:
    return 1 << 31 - count_leading_zeros(n)


def _room_for(rows: int, length: int, reads: int) -> int:
    """The words of shared memory from which to read each row, or 0 if that does not pay."""
    room, limits = 2 * _power_of_two_below(max(length - 1, 1)), current_device().limits
    fits = 1024 <= room <= min(limits["max-compute-workgroup-storage-size"] // 4, 2**15)
    return room if fits and rows >= 64 and length // 2 <= reads <= 64 * length else 0


def _staging(rows: int, room: int, reads: int) -> tuple[int, kernels.Staging]:
    """Also the rows for a workgroup, which leave a GPU enough of those."""
    most = _power_of_two_below(current_device().limits["max-compute-invocations-per-workgroup"])
    size = min(room // 8, most)
    each = 2 * evenly(cdiv(reads, 2 * size), 5)
    return min(cdiv(rows * size, 2**20), 8), kernels.Staging(room, size, each)


def _chunk(length: int, width: int) -> int:
    """So many bytes of all slices stay in the cache. Short chunks have to be aligned."""
    chunk = _power_of_two_below(max(min(CACHE // length, 16384), min(width // 16, 2048), 256))
    return chunk if width % chunk == 0 or 2048 <= chunk <= width // 8 else width


def _select_piece(part: Any, index: Any, into: Any, length: int, start: int) -> None:
    rows, held, inner = part.shape
    room = _room_for(rows, length, len(index))
    if inner > 1 or held < length or rows < 4:
        chunk = _chunk(held, inner * part.itemsize) // part.itemsize
        # A thread needs several loads in flight, unless each misses the cache on its own.
        together = 1 if not exporting() and inner == 1 else 2 if part.dtype is vec4u else 4
        kernels.select_slices(part, index, into, length, start, chunk, together)
    elif part.dtype is u32 and not exporting() and room:  # which takes a shader for each length
        kernels.select_staged(part[..., 0], index, into[..., 0], *_staging(rows, room, len(index)))
    else:
        kernels.select_columns(part[..., 0], index, into[..., 0], rows=4)


def _gathers(grad: Any, length: int, dtype: Any) -> bool:
    """Gathering spares both the atomics and the zeroing, unless most slices are taken many times,
    or are so small that inverting the index is most of the work.
    """
    rows, count, width = grad.shape
    return 0 < count <= 3 * length and rows * width >= (64 if dtype == f16 else 16)


def _halves_fit_in_cache(grad: Any, length: int, index: Any) -> bool:
    """An atomic that misses the cache costs more than reading a narrow gradient twice."""
    rows, count, width = grad.shape
    is_narrow = rows == 1 and count > 0 and width <= 8 and CACHE < length * width <= 2 * CACHE
    return is_narrow and _fit(grad, index) and can_bind(8 * CACHE)


def backward(dim: int, shape: tuple[int, ...], dtype: Any, grad: Any, index: Any) -> Any:
    grad, length = _around(grad, dim), (shape or (1,))[dim]
    if _gathers(grad, length, dtype) and _fit(grad, index) and can_bind(4 * math.prod(shape)):
        result = empty(shape)
        total = _around(result, dim)
        counts, others = zeros(length + 1, i32), empty(len(index), i32)
        room = _room_for(len(grad), len(index), length)
        if not exporting() and room and grad.shape[2] == 1:
            short = zeros((length, 4), u16)
            gradients.invert_index(index, counts, short, others)
            how = _staging(len(grad), room, length)
            gradients.gather_staged(grad[..., 0], short.view(vec2u)[:, 0], total[..., 0], *how)
        else:
            takers, count = zeros((length, 4), i32), min(widest(grad), widest(total))
            gradients.invert_index(index, counts, takers, others)
            listed = takers.view(vec4i)[:, 0]
            in_lanes(gradients.gather_slices, (count, 1, count), grad, listed, total)
        gradients.add_others(grad, index, counts, others, total)
        return cast(result, dtype)
    if dtype == f16 and not exporting() and _halves_fit_in_cache(grad, length, index):
        result, half = empty(shape, f16), cdiv(length, 256) * 128
        for start in range(0, length, half):
            part = _around(result, dim)[:, start : start + half]
            sums = zeros(part.shape)
            gradients.add_slices(sums, index, grad, length, start)
            convert(sums, out=part)
        return result
    cleared = zeros(shape)
    _launch(gradients.add_slices, _around(cleared, dim), index, grad)
    return cast(cleared, dtype)
