"""Which kernels pool an array, or spread its gradient.

They see it as (outer, height, width, inner). The channels are in `outer` or in `inner`.
"""

from collections.abc import Callable

from pywgsl import DeviceArray, cdiv, empty, pieces

from .._arrays import evenly
from .._vectors import as_vectors, widest, writing
from . import gradients, kernels
from .kernels import Axis
from .window import Window

Action = Callable[[Window, DeviceArray, DeviceArray], None]
STILL = Axis(1, 1, 0)

MAX_LOADS = 160
"""About as many as a thread has registers to keep in flight."""
TRIP = 40
"""Writing an element to memory and reading it back costs about so many loads from the cache."""


def _is_whole_plane(window: Window, plane: DeviceArray) -> bool:
    (down, across, *_), (_, height, width, _) = window, plane.shape
    return (down.size, down.pad, across.size, across.pad) == (height, 0, width, 0)


def _is_small(window: Window) -> bool:
    """Whether its loops are worth unrolling."""
    down, across, *_ = window
    return max(*down, *across) <= (32 if STILL in (down, across) else 16)


def _in_two_passes(
    action: Action, window: Window, source: DeviceArray, target: DeviceArray
) -> None:
    """First along the rows and then down the columns: a window's mean is a mean of means."""
    between = empty((*source.shape[:2], *target.shape[2:]))
    rest = None if window.divisor is None else 1
    for piece in pieces((source, "oy"), (between, "oy")):
        action(window._replace(down=STILL, divisor=rest), *piece)
    for piece in pieces((between, "o"), (target, "o")):
        action(window._replace(across=STILL), *piece)


def pool(window: Window, input: DeviceArray, out: DeviceArray) -> None:
    down, across, _, with_padding, divisor = window
    _, height, width, inner = input.shape
    rows, columns = min(down.size, height), min(across.size, width)
    area = rows * columns
    overlapping = area > (columns + TRIP) * down.stride + rows
    if inner == 1 and _is_whole_plane(window, input) and 4 < area <= 256:
        flat = input.reshape(-1)
        with writing(out.reshape(-1), 1) as means:
            kernels.pool_planes(as_vectors(flat, widest(flat)), means, area, divisor or area)
    elif inner == 1 and _is_small(window):
        _pool_tiles(window, input[..., 0], out[..., 0])
    elif min(rows, columns) > 1 and (overlapping or (inner > 1 and area > 64)):
        _in_two_passes(pool, window, input, out)
    elif area <= (256 if inner == 1 else 4096):
        count = min(widest(input), widest(out))
        with writing(out, count) as means:
            given = as_vectors(input, count)
            kernels.pool_windows(given, means, down, across, with_padding, divisor)
    else:
        size = 64 if area <= 4096 else 256
        with writing(out, 1) as means:
            kernels.pool_large_windows(input, means, down, across, with_padding, divisor, size)


def _input_rows(given: int) -> int:
    """The narrower a thread's loads are, the more rows it takes to keep enough bytes in flight."""
    return {16: 4, 8: 8}.get(given, 12)


def _pool_tiles(window: Window, input: DeviceArray, out: DeviceArray) -> None:
    """Neighbouring threads load neighbouring vectors, which decides how much each can store."""
    down, across, _, with_padding, divisor = window
    wanted = min(widest(out), widest(input), {1: 4, 2: 2}.get(across.stride, 1))
    given = widest(input, wanted * across.stride)
    loads_per_row = cdiv((wanted - 1) * across.stride + across.size, given) + 1
    most = MAX_LOADS // loads_per_row - down.size + 1
    rows = max(min(_input_rows(given * input.dtype.itemsize), most) // down.stride, 1)
    rows = evenly(out.shape[1], rows)
    with writing(out, wanted) as means:
        planes = as_vectors(input, given)
        kernels.pool_tiles(planes, means, down, across, rows, with_padding, divisor)


def spread(window: Window, grad: DeviceArray, out: DeviceArray) -> None:
    down, across, _, with_padding, divisor = window
    outer, height, width, inner = out.shape
    count = min(widest(grad), widest(out))
    if _is_whole_plane(window, out) and grad.shape[1:3] == (1, 1):
        gradients.spread_planes(grad, float(divisor or height * width), out=out)
    elif inner == 1 and _is_small(window) and widest(out[..., 0]) % across.stride == 0:
        _spread_tiles(window, grad[..., 0], out[..., 0])
    elif cdiv(down.size, down.stride) * cdiv(across.size, across.stride) <= 16:
        with writing(out, count) as pixels:
            given = as_vectors(grad, count)
            gradients.spread_windows(given, pixels, down, across, with_padding, divisor)
    elif STILL not in (down, across):
        _in_two_passes(spread, window, grad, out)
    else:
        if across == STILL:
            axis, arrays = down, [x.reshape(outer, -1, width * inner) for x in (grad, out)]
        else:
            axis, arrays = across, [x.reshape(outer * height, -1, inner) for x in (grad, out)]
        count = min(map(widest, arrays))
        with writing(arrays[1], count) as pixels:
            gradients.spread_along(
                as_vectors(arrays[0], count), pixels, axis, with_padding, divisor
            )


def _spread_tiles(window: Window, grad: DeviceArray, out: DeviceArray) -> None:
    down, across, _, with_padding, divisor = window
    wanted = widest(out)
    given = widest(grad, wanted // across.stride)
    loads_per_row = cdiv(wanted + across.size, across.stride * given) + 1
    most = (MAX_LOADS // loads_per_row) * down.stride - down.size + 1
    rows = max(min(_input_rows(wanted * out.dtype.itemsize), most, out.shape[1]), 1)
    rows = cdiv(evenly(out.shape[1], rows), down.stride) * down.stride
    with writing(out, wanted) as pixels:
        planes = as_vectors(grad, given)
        gradients.spread_tiles(planes, pixels, down, across, rows, with_padding, divisor)
