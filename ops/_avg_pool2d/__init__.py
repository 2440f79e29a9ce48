"""`avg_pool2d`: its arguments, and the choice of kernel."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from pywgsl import DeviceArray, ascontiguousarray, cdiv, empty, f32, planned, vec2f, vec4f

from .._arrays import floats, run
from . import kernels
from .kernels import Axis

Pair = int | Sequence[int]
VECTORS = {1: f32, 2: vec2f, 4: vec4f}


@planned
def avg_pool2d(
    input: Any,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """The mean of each window of a (C, H, W) or (N, C, H, W) array."""
    array = floats(input, "input")
    sizes = _pair(kernel_size, "kernel_size")
    no_stride = stride is None or (isinstance(stride, Sequence) and not stride)
    strides = sizes if no_stride else _pair(stride, "stride")
    down, across = map(Axis, sizes, strides, _pair(padding, "padding"))
    if array.ndim not in (3, 4) or 0 in array.shape[-3:]:
        raise (IndexError if array.ndim < 3 else RuntimeError)(
            f"`input` must be (C, H, W) or (N, C, H, W), where only N may be 0, not {array.shape}"
        )
    divisor = None if divisor_override is None else float(operator.index(divisor_override))
    if divisor == 0:
        raise RuntimeError("`divisor_override` cannot be zero")
    height, width = array.shape[-2:]
    shape = (*array.shape[:-2], _count(down, height, ceil_mode), _count(across, width, ceil_mode))
    return run(
        functools.partial(_pool, shape, down, across, bool(count_include_pad), divisor),
        (input,),
        array,
    )


def _pair(value: Any, name: str) -> tuple[int, int]:
    items = value if isinstance(value, Sequence) else (value,)
    if len(items) not in (1, 2):
        raise RuntimeError(f"`{name}` must be one int or two, not {value}")
    try:
        return operator.index(items[0]), operator.index(items[-1])
    except TypeError:
        raise TypeError(f"`{name}` must be made of ints, not {value!r}") from None


def _count(axis: Axis, length: int, ceil_mode: bool) -> int:
    """How many windows fit along an axis."""
    size, stride, pad = axis
    if not (0 < size < 2**30 and 0 < stride < 2**30):
        raise RuntimeError(
            f"`kernel_size` and `stride` must be positive and below 2**30, not {size} and {stride}"
        )
    if not 0 <= pad <= size // 2:
        raise RuntimeError(
            f"`padding` must be from 0 to half of the window's size {size}, not {pad}"
        )
    room = length + 2 * pad - size
    count = (cdiv(room, stride) if ceil_mode else room // stride) + 1
    if (count - 1) * stride >= length + pad:  # the last window would start in the padding
        count -= 1
    if count < 1:
        raise RuntimeError(
            f"a window of {size} does not fit in {length} pixels with a padding of {pad}"
        )
    return count


def _pool(
    shape: tuple[int, ...],
    down: Axis,
    across: Axis,
    with_padding: bool,
    divisor: float | None,
    input: DeviceArray,
) -> DeviceArray:
    result = empty(shape)
    if not result.size:
        return result
    height, width = input.shape[-2:]
    planes = ascontiguousarray(input).reshape(-1, height, width)
    out = result.reshape(-1, *shape[-2:])
    area = min(down.size, height) * min(across.size, width)
    whole_plane = (down.size, down.pad, across.size, across.pad) == (height, 0, width, 0)
    if whole_plane and 4 < area <= 256:
        flat = planes.reshape(-1).view(VECTORS[_lanes(planes.size)])
        kernels.pool_planes(flat, out.reshape(-1), area, divisor or area)
    elif max(*down, *across) <= 16:
        given, wanted, rows = _tile(down, across, width, shape[-1])
        planes, out = planes.view(VECTORS[given]), out.view(VECTORS[wanted])
        kernels.pool_tiles(planes, out, down, across, rows, with_padding, divisor)
    elif area <= 256:
        kernels.pool_windows(planes, out, down, across, with_padding, divisor)
    else:
        kernels.pool_large_windows(
            planes, out, down, across, with_padding, divisor, 64 if area <= 4096 else 256
        )
    return result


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
