"""`index_select`: its arguments."""

import functools
import operator
from typing import Any

import numpy as np

from pywgsl import DeviceError, planned

from .._arrays import Operand, floats, gradient, operand, run
from . import choice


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


@planned
def forward(input: Any, dim: int, index: Any) -> Any:
    source = operand(input, "input")
    positions, dim, shape = _checked(source.shape, dim, index)
    return run(functools.partial(choice.forward, dim, shape), source, positions)


@planned
def backward(grad_output: Any, input: Any, dim: int, index: Any) -> Any:
    source = floats(input, "input")
    positions, dim, shape = _checked(source.shape, dim, index)
    compute = functools.partial(choice.backward, dim, source.shape, source.dtype)
    return run(compute, gradient(grad_output, shape), positions, beside=source)
