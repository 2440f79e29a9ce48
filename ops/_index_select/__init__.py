"""`index_select`: its arguments, and the choice of kernel."""

import functools
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from pywgsl import (
    DeviceArray,
    DeviceError,
    ascontiguousarray,
    empty,
    pieces,
    planned,
    u8,
    u32,
    vec2i,
    vec2u,
    vec4u,
    zeros,
)

from .._arrays import Operand, floats, gradient, operand, run
from .._casts import cast
from .kernels import add_slices, check_positions, select_columns, select_slices, select_staged

WORDS = {16: vec4u, 8: vec2u, 4: u32, 1: u8}


def output_shape(shape: tuple[int, ...], dim: int, index: Any) -> tuple[int, ...]:
    """Checks `dim`, and the shape and dtype of an array or tensor of indices."""
    rank, count = max(len(shape), 1), index.shape[0] if index.ndim else 1
    if not -rank <= dim < rank:
        raise IndexError(f"dim {dim} is out of range for an input with {len(shape)} axes")
    if str(index.dtype).removeprefix("torch.") not in ("int32", "int64"):
        raise RuntimeError(f"`index` must be int32 or int64, not {index.dtype}")
    if index.ndim > 1:
        raise IndexError(f"`index` must have at most one axis, not the shape {tuple(index.shape)}")
    if not shape and count != 1:
        raise RuntimeError(f"a 0-d input takes exactly one index, not {count}")
    return tuple(count if axis == dim % rank else length for axis, length in enumerate(shape))


def _checked(shape: tuple[int, ...], dim: Any, index: Any) -> tuple[Operand, int, tuple[int, ...]]:
    """The indices, the axis counted from the front, and the output's shape."""
    positions, dim = operand(index, "index"), operator.index(dim)
    result = output_shape(shape, dim, positions)
    length = shape[dim] if shape else 1
    if length >= 2**31:
        raise DeviceError(f"an axis of length {length:,} is more than a 32-bit index can reach")
    if isinstance(positions, np.ndarray):
        if positions.size and not 0 <= positions.min() <= positions.max() < length:
            bad = positions[(positions < 0) | (positions >= length)].flat[0]
            raise IndexError(f"index {bad} is out of range for an axis of length {length}")
        positions = positions.astype(np.int32)
    return positions, dim % max(len(shape), 1), result


def _around(array: DeviceArray, dim: int) -> DeviceArray:
    """An array as what lies before `dim`, that axis, and what lies after it."""
    shape = array.shape or (1,)
    return ascontiguousarray(array).reshape(
        math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :])
    )


def _launches(
    whole: DeviceArray, index: DeviceArray, selected: DeviceArray
) -> Iterator[tuple[Any, ...]]:
    """Pieces of the three arrays, the indexed axis's length, and where the piece starts on it."""
    index, length = index.reshape(-1), whole.shape[1]
    if index.dtype.itemsize == 8:
        index = index.view(vec2i)
    if not selected.size:
        for (part,) in pieces((index, "k")):
            check_positions(part, length)
        return
    for piece in pieces((whole, "oni"), (index, "k"), (selected, "oki")):
        yield (
            *piece,
            length,
            (piece[0].offset - whole.offset) % whole.strides[0] // whole.strides[1],
        )


@planned
def forward(input: Any, dim: int, index: Any) -> Any:
    source = operand(input, "input")
    positions, dim, shape = _checked(source.shape, dim, index)
    return run(functools.partial(_forward, dim, shape), source, positions)


def _forward(
    dim: int, shape: tuple[int, ...], input: DeviceArray, index: DeviceArray
) -> DeviceArray:
    out = empty(shape, input.dtype)
    source, target = _around(input, dim).view(u8), _around(out, dim).view(u8)
    word = next(
        x
        for size, x in WORDS.items()
        if not source.shape[2] % size and not source.offset % min(size, 4)
    )
    limits = out.device.limits
    for part, positions, into, length, start in _launches(
        source.view(word), index, target.view(word)
    ):
        rows, held, inner = part.shape
        room = 1 << (length - 1).bit_length()
        fits = word is u32 and 1024 <= room <= limits["max-compute-workgroup-storage-size"] // 4
        if inner > 1 or held < length or rows < 4:
            select_slices(part, positions, into, length, start)
        elif fits and rows >= 64 and length // 2 <= len(positions) <= 64 * length:
            most = 1 << limits["max-compute-invocations-per-workgroup"].bit_length() - 1
            select_staged(part[..., 0], positions, into[..., 0], room, min(room // 8, most))
        else:
            select_columns(part[..., 0], positions, into[..., 0], rows=4)
    return out


@planned
def backward(grad_output: Any, input: Any, dim: int, index: Any) -> Any:
    source = floats(input, "input")
    positions, dim, shape = _checked(source.shape, dim, index)

    def compute(grad: DeviceArray, index: DeviceArray) -> DeviceArray:
        total = zeros(source.shape)
        for launch in _launches(_around(total, dim), index, _around(grad, dim)):
            add_slices(*launch)
        return cast(total, source.dtype)

    return run(compute, gradient(grad_output, shape), positions, beside=source)
