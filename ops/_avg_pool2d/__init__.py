"""`avg_pool2d`: its arguments, and the layout of its result."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from pywgsl import DeviceArray, ascontiguousarray, empty, pieces, planned

from .._arrays import can_bind, floats, gradient, run
from .choice import Action, pool, spread
from .window import Window, read_window


@planned
def forward(input: Any, *options: Any) -> Any:
    array, window = floats(input, "input"), read_window(*options)
    shape = window.output_shape(array.shape)
    return run(functools.partial(_apply, pool, window, array, shape), array)


@planned
def backward(grad_output: Any, input: Any, *options: Any) -> Any:
    array, window = floats(input, "input"), read_window(*options)
    grad = gradient(grad_output, window.output_shape(array.shape))
    return run(functools.partial(_apply, spread, window, array, array.shape), grad, beside=array)


def is_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    if len(shape) != 4 or shape[1] == 1:
        return False
    others = [abs(strides[axis]) for axis in (2, 3) if shape[axis] > 1]
    return bool(others) and all(0 < abs(strides[1]) < other for other in others)


def _apply(
    action: Action, window: Window, input: Any, shape: tuple[int, ...], source: DeviceArray
) -> DeviceArray:
    """Make a result of this shape, like `input`, with `action` on each piece of the two arrays."""
    channels_last = is_channels_last(input.shape, input.strides)
    largest = 4 * max(math.prod(shape[1:]), math.prod(source.shape[1:]))
    if channels_last and can_bind(largest, source):
        source = ascontiguousarray(source.transpose(0, 2, 3, 1))
        target = empty((shape[0], *shape[2:], shape[1]), input.dtype)
        result = target.transpose(0, 3, 1, 2)
    else:
        source = ascontiguousarray(source).reshape(-1, *source.shape[-2:], 1)
        result = empty(shape, input.dtype)
        target = result.reshape(-1, *shape[-2:], 1)
    if result.size:
        for piece in pieces((source, "o"), (target, "o")):
            action(window, *piece)
    if channels_last:
        return ascontiguousarray(result.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    return result
