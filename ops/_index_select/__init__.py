"""`index_select`: its arguments."""

import operator
from typing import Any

import numpy as np

from pywgsl import Const, DeviceError, custom_vjp, empty, kernel, threads

from .._arrays import (
    Operand,
    are_ready,
    check_floats,
    check_gradient,
    dtype_name,
    floats,
    operand,
    run,
)
from . import choice

INDICES = {np.dtype(np.int32), np.dtype(np.int64)}
PASSABLE = {np.dtype(each) for each in "? i1 u1 i2 u2 f2 i4 u4 f4 i8 u8 c8".split()}  # noqa: SIM905


def output_shape(shape: tuple[int, ...], dim: int, index: Any) -> tuple[int, ...]:
    """Checks `dim`, and the shape and dtype of an array or tensor of indices."""
    rank, count = max(len(shape), 1), index.shape[0] if index.ndim else 1
    if not -rank <= dim < rank:
        raise IndexError(f"dim {dim} is out of range for a {len(shape)}-D input")
    if dtype_name(index) not in ("int32", "int64"):
        raise RuntimeError(f"`index` must be int32 or int64, not {dtype_name(index)}")
    if index.ndim > 1:
        raise IndexError(f"`index` must have at most one axis, not the shape {tuple(index.shape)}")
    if not shape and count != 1:
        raise RuntimeError(f"a 0-d input takes exactly one index, not {count}")
    return tuple(count if axis == dim % rank else length for axis, length in enumerate(shape))


def _positions(shape: tuple[int, ...], dim: int, index: Any) -> Operand:
    """Those on the host are checked there."""
    positions = operand(index, "index")
    if type(positions) is np.ndarray or positions.dtype not in INDICES or max((0, *shape)) >= 2**31:
        output_shape(shape, dim, positions)
        if (length := shape[dim] if shape else 1) >= 2**31:
            raise DeviceError(f"an axis of length {length:,} is more than a 32-bit index can reach")
    if type(positions) is np.ndarray:
        if positions.size and not 0 <= positions.min() <= positions.max() < length:
            bad = positions[(positions < 0) | (positions >= length)].flat[0]
            raise IndexError(f"index {bad} is out of range for an axis of length {length}")
        return positions.astype(np.int32)
    return positions


def forward(input: Any, dim: int, index: Any) -> Any:
    if are_ready(input, PASSABLE, index, INDICES) and max((0, *input.shape)) < 2**31:
        return index_select(input, index, operator.index(dim))
    source, dim = operand(input, "input"), operator.index(dim)
    positions = _positions(source.shape, dim, index)
    if source.dtype in PASSABLE:
        return run(index_select, [source, positions], dim)
    # Elements that no kernel takes become rows of bytes.
    shape, rows = (
        output_shape(source.shape, dim, positions),
        source[(None,) * (not source.ndim) + (..., None)],
    )
    taken = run(index_select, [rows.view(np.uint8), positions], dim % (rows.ndim - 1))
    return taken.view(source.dtype)[..., 0].reshape(shape)


def backward(grad_output: Any, input: Any, dim: int, index: Any) -> Any:
    like, dim = floats(input, "input"), operator.index(dim)
    positions = _positions(like.shape, dim, index)
    arrays = [floats(grad_output, "grad_output"), positions]
    return run(gradient, arrays, dim, like.shape, like.dtype, beside=like)


def plain(input: Any, index: Any, dim: Const[int]) -> Any:
    """As its formula reads, for an input and an index that have axes."""
    axis, out = dim % input.ndim, empty(output_shape(input.shape, dim, index), input.dtype)
    for point in threads(out.shape):
        out[point] = input[(*point[:axis], index[point[axis]], *point[axis + 1 :])]
    return out


def _select_rule(grad: Any, result: Any, input: Any, index: Any, dim: int) -> Any:
    return gradient(grad, index, dim, input.shape, input.dtype), None, None


def _gradient_rule(cotangent: Any, result: Any, grad: Any, index: Any, dim: int, *_: Any) -> Any:
    return index_select(cotangent, index, dim), None, None, None, None


@kernel
@custom_vjp(_select_rule)
def index_select(input: Any, index: Any, dim: int) -> Any:
    shape = output_shape(input.shape, dim, index)
    return choice.forward(dim % max(input.ndim, 1), shape, input, index.reshape(-1))


@kernel
@custom_vjp(_gradient_rule)
def gradient(grad: Any, index: Any, dim: int, shape: Any, dtype: Const[Any]) -> Any:
    """For an input of this shape and dtype."""
    check_floats(dtype, "input")
    check_gradient(grad, output_shape(shape, dim, index))
    return choice.backward(dim % max(len(shape), 1), shape, dtype, grad, index.reshape(-1))
