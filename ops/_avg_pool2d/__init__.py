"""`avg_pool2d`: its arguments, and the layout of its result."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from pywgsl import Const, ascontiguousarray, custom_vjp, empty, exporting, kernel, pieces, threads

from .._arrays import check_floats, check_gradient, floats, run
from .._layout import can_bind
from .choice import pool, spread
from .window import Window, pairs, read_window

PLAIN = {int, bool, tuple, type(None)}


def passable(options: tuple[Any, ...]) -> tuple[Any, ...]:
    """A kernel takes no lists."""
    if PLAIN.issuperset(map(type, options)):
        return options
    *sizes, ceil_mode, with_padding, divisor = options
    divisor = None if divisor is None else operator.index(divisor)
    return *map(tuple, pairs(*sizes)), bool(ceil_mode), bool(with_padding), divisor


def forward(input: Any, *options: Any) -> Any:
    return run(avg_pool2d, [floats(input, "input")], *passable(options))


def backward(grad_output: Any, input: Any, *options: Any) -> Any:
    like, grad = floats(input, "input"), floats(grad_output, "grad_output")
    outline = like.shape, like.strides, like.dtype
    return run(gradient, [grad], *outline, *passable(options), beside=like)


def plain(input: Any, *options: Any) -> Any:
    """As its formula reads."""
    down, across, _, with_padding, divisor = window = read_window(*options)
    out, (height, width) = empty(window.output_shape(input.shape), input.dtype), input.shape[-2:]
    for *plane, y, x in threads(out.shape):
        total = 0.0
        for row in range(*down.span(y, height)):
            for column in range(*across.span(x, width)):
                total += input[(*plane, row, column)]
        area = down.count(y, height, with_padding) * across.count(x, width, with_padding)
        out[(*plane, y, x)] = total / (area if divisor is None else divisor)
    return out


def _pool_rule(grad: Any, result: Any, input: Any, *options: Any) -> Any:
    return gradient(grad, input.shape, input.strides, input.dtype, *options), *[None] * len(options)


def _gradient_rule(cotangent: Any, result: Any, grad: Any, *rest: Any) -> Any:
    return avg_pool2d(cotangent, *rest[3:]), *[None] * len(rest)


@kernel
@custom_vjp(_pool_rule)
def avg_pool2d(input: Any, *options: Any) -> Any:
    check_floats(input.dtype, "input")
    window = read_window(*options)
    shape, last = window.output_shape(input.shape), is_channels_last(input.shape, input.strides)
    return _apply(pool, window, input, shape, input.dtype, last)


@kernel
@custom_vjp(_gradient_rule)
def gradient(grad: Any, shape: Any, strides: Any, dtype: Const[Any], *options: Any) -> Any:
    """For an input of this shape, layout and dtype."""
    check_floats(dtype, "input")
    window = read_window(*options)
    check_gradient(grad, window.output_shape(shape))
    return _apply(spread, window, grad, shape, dtype, is_channels_last(shape, strides))


def is_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    if exporting() or len(shape) != 4 or shape[1] == 1 or max(shape[2:]) <= 1:
        return False
    return all(shape[axis] <= 1 or 0 < abs(strides[1]) < abs(strides[axis]) for axis in (2, 3))


def _apply(action: Any, window: Window, given: Any, shape: Any, dtype: Any, last: bool) -> Any:
    """Make a result, with its channels `last` or not, by `action` on each piece of the arrays."""
    largest = 4 * max(math.prod(shape[1:]), math.prod(given.shape[1:]))
    if len(shape) == 4 and last and can_bind(largest):
        source = ascontiguousarray(given.transpose(0, 2, 3, 1))
        target = empty((shape[0], *shape[2:], shape[1]), dtype)
        result = target.transpose(0, 3, 1, 2)
    else:
        source = ascontiguousarray(given).reshape(-1, *given.shape[-2:], 1)
        result = empty(shape, dtype)
        target = result.reshape(-1, *shape[-2:], 1)
    if result.size:
        for piece in pieces((source, "o"), (target, "o")):
            action(window, *piece)
    if len(shape) == 4 and last:
        return ascontiguousarray(result.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    return result
