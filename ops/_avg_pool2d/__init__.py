"""`avg_pool2d`: the choice of kernel.

Kernels see an array as (outer, height, width, inner). The channels are in `outer` or in `inner`.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from pywgsl import DeviceArray, ascontiguousarray, cdiv, empty, f32, pieces, planned, vec2f, vec4f

from .._arrays import floats, gradient, run
from .._casts import cast, dense_f32
from . import gradients, kernels
from .kernels import Axis
from .window import Window, read_window

VECTORS = {1: f32, 2: vec2f, 4: vec4f}


@planned
def forward(input: Any, *options: Any) -> Any:
    array, window = floats(input, "input"), read_window(*options)
    shape = window.output_shape(array.shape)
    return run(
        functools.partial(
            _apply, _pool, window, is_channels_last(array.shape, array.strides), shape, array.dtype
        ),
        array,
    )


@planned
def backward(grad_output: Any, input: Any, *options: Any) -> Any:
    array, window = floats(input, "input"), read_window(*options)
    grad = gradient(grad_output, window.output_shape(array.shape))
    spread = functools.partial(
        _apply,
        _spread,
        window,
        is_channels_last(array.shape, array.strides),
        array.shape,
        array.dtype,
    )
    return run(spread, grad, beside=array)


def is_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    if len(shape) != 4 or shape[1] == 1:
        return False
    others = [abs(strides[axis]) for axis in (2, 3) if shape[axis] > 1]
    return bool(others) and all(0 < abs(strides[1]) < other for other in others)


def _apply(
    action: Callable[[Window, DeviceArray, DeviceArray], None],
    window: Window,
    channels_last: bool,
    shape: tuple[int, ...],
    dtype: Any,
    source: DeviceArray,
) -> DeviceArray:
    """Make a result of this shape and layout, with `action` on each piece of the two arrays."""
    largest = 4 * max(math.prod(shape[1:]), math.prod(source.shape[1:])) + 256
    if channels_last and largest <= source.device.limits["max-storage-buffer-binding-size"]:
        source = dense_f32(source.transpose(0, 2, 3, 1))
        target = empty((shape[0], *shape[2:], shape[1]))
        result = target.transpose(0, 3, 1, 2)
    else:
        source, result = dense_f32(source).reshape(-1, *source.shape[-2:], 1), empty(shape)
        target = result.reshape(-1, *shape[-2:], 1)
    if result.size:
        for piece in pieces((source, "o"), (target, "o")):
            action(window, *piece)
    if channels_last:
        return ascontiguousarray(cast(result.transpose(0, 2, 3, 1), dtype)).transpose(0, 3, 1, 2)
    return cast(result, dtype)


def _pool(window: Window, input: DeviceArray, out: DeviceArray) -> None:
    down, across, _, with_padding, divisor = window
    _, height, width, inner = input.shape
    area = min(down.size, height) * min(across.size, width)
    whole_plane = (down.size, down.pad, across.size, across.pad) == (height, 0, width, 0)
    if inner == 1 and whole_plane and 4 < area <= 256:
        flat = input.reshape(-1).view(VECTORS[_lanes(input.size)])
        kernels.pool_planes(flat, out.reshape(-1), area, divisor or area)
    elif inner == 1 and max(*down, *across) <= 16:
        given, wanted, rows = _tile(down, across, width, out.shape[2])
        planes, tiles = input[..., 0].view(VECTORS[given]), out[..., 0].view(VECTORS[wanted])
        kernels.pool_tiles(planes, tiles, down, across, rows, with_padding, divisor)
    elif area <= 256:
        vector = VECTORS[_lanes(inner)]
        kernels.pool_windows(
            input.view(vector), out.view(vector), down, across, with_padding, divisor
        )
    else:
        size = 64 if area <= 4096 else 256
        kernels.pool_large_windows(input, out, down, across, with_padding, divisor, size)


def _spread(window: Window, grad: DeviceArray, out: DeviceArray) -> None:
    down, across, _, with_padding, divisor = window
    outer, height, width, inner = out.shape
    if cdiv(down.size, down.stride) * cdiv(across.size, across.stride) <= 16:
        vector = VECTORS[_lanes(inner)]
        gradients.spread_windows(
            grad.view(vector), out.view(vector), down, across, with_padding, divisor
        )
        return
    rows = outer * grad.shape[1]
    between = empty((rows, width, inner))
    for piece in pieces((grad.reshape(rows, -1, inner), "r"), (between, "r")):
        gradients.spread_along(*piece, across, with_padding, divisor)
    for piece in pieces(
        (between.reshape(outer, -1, width * inner), "o"), (out.reshape(outer, height, -1), "o")
    ):
        gradients.spread_along(*piece, down, with_padding, None if divisor is None else 1.0)


def _lanes(*lengths: int) -> int:
    """The widest vector that divides all these lengths."""
    return next(lanes for lanes in (4, 2, 1) if not any(length % lanes for length in lengths))


def _tile(down: Axis, across: Axis, width: int, out_width: int) -> tuple[int, int, int]:
    """The floats in one load, the floats in one store, and the rows that a thread makes.

    Neighbouring threads load neighbouring vectors. The narrower those are, the more rows it takes
    to keep enough bytes in flight; 160 loads are about what the registers allow.
    """
    wanted = min(_lanes(out_width), _lanes(width), {1: 4, 2: 2}.get(across.stride, 1))
    given = _lanes(width, wanted * across.stride)
    loads_per_row = cdiv((wanted - 1) * across.stride + across.size, given) + 1
    input_rows = min({4: 4, 2: 8, 1: 12}[given], 160 // loads_per_row - down.size + 1)
    return given, wanted, max(input_rows // down.stride, 1)
