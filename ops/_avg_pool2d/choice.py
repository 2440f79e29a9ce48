"""Which kernels pool an array, or spread its gradient.

They see it as (outer, height, width, inner). The channels are in `outer` or in `inner`. An export
leaves out those that need a shader for each window.
"""

from typing import Any

from pywgsl import cdiv, empty, exporting, pieces

from .._layout import evenly
from .._vectors import filling, widest
from . import gradients, kernels
from .kernels import Axis
from .window import Window

STILL = Axis(1, 1, 0)

MAX_LOADS = 160
"""About as many as a thread has registers to keep in flight."""
TRIP = 40
"""Writing an element to memory and reading it back costs about so many loads from the cache."""


def _is_whole_plane(window: Window, plane: Any) -> bool:
    (down, across, *_), (_, height, width, _) = window, plane.shape
    return (down.size, down.pad, across.size, across.pad) == (height, 0, width, 0)


def _is_small(window: Window) -> bool:
    """Whether its loops are worth unrolling."""
    down, across, *_ = window
    return not exporting() and max(*down, *across) <= (32 if STILL in (down, across) else 16)


def _in_two_passes(action: Any, window: Window, source: Any, target: Any) -> None:
    """First along the rows and then down the columns: a window's mean is a mean of means."""
    between = empty((*source.shape[:2], *target.shape[2:]))
    rest = None if window.divisor is None else 1.0
    for piece in pieces((source, "oy"), (between, "oy")):
        action(window._replace(down=STILL, divisor=rest), *piece)
    for piece in pieces((between, "o"), (target, "o")):
        action(window._replace(across=STILL), *piece)


def _is_small_plane(window: Window, input: Any) -> bool:
    _, height, width, inner = input.shape
    is_plane = not exporting() and inner == 1 and _is_whole_plane(window, input)
    return is_plane and 4 < height * width <= 256


def pool(window: Window, input: Any, out: Any) -> None:
    (down, across, *_), (_, height, width, inner) = window, input.shape
    rows, columns = min(down.size, height), min(across.size, width)
    overlapping = rows * columns > (columns + TRIP) * down.stride + rows
    unrolled = _is_small_plane(window, input) or (inner == 1 and _is_small(window))
    if (
        not unrolled
        and min(rows, columns) > 1
        and (overlapping or (inner > 1 and rows * columns > 64))
    ):
        _in_two_passes(_pool_at_once, window, input, out)
    else:
        _pool_at_once(window, input, out)


def _pool_at_once(window: Window, input: Any, out: Any) -> None:
    (down, across, _, with_padding, divisor), (_, height, width, inner) = window, input.shape
    area = min(down.size, height) * min(across.size, width)
    if _is_small_plane(window, input):
        flat, by = input.reshape(-1), area if divisor is None else divisor
        filling(kernels.pool_planes, (widest(flat), 1), flat, out.reshape(-1), area, by)
    elif _is_small(window) and inner == 1:
        _pool_tiles(window, input[..., 0], out[..., 0])
    elif area <= (256 if inner == 1 else 4096):
        count = min(widest(input), widest(out))
        filling(
            kernels.pool_windows, (count, count), input, out, down, across, with_padding, divisor
        )
    else:
        options = down, across, with_padding, divisor, 64 if area <= 4096 else 256
        filling(kernels.pool_large_windows, (1, 1), input, out, *options)


def _input_rows(given: int) -> int:
    """The narrower a thread's loads are, the more rows it takes to keep enough bytes in flight."""
    return 4 if given == 16 else 8 if given == 8 else 12


def _pool_tiles(window: Window, input: Any, out: Any) -> None:
    """Neighbouring threads load neighbouring vectors, which decides how much each can store."""
    down, across, *_ = window
    wanted = min(widest(out), widest(input), max(4 // across.stride, 1))
    given = widest(input, wanted * across.stride)
    loads_per_row = cdiv((wanted - 1) * across.stride + across.size, given) + 1
    most = MAX_LOADS // loads_per_row - down.size + 1
    rows = max(min(_input_rows(given * input.itemsize), most) // down.stride, 1)
    _launch_tiles(
        kernels.pool_tiles, (given, wanted), input, out, window, evenly(out.shape[1], rows)
    )


def _launch_tiles(
    function: Any, counts: Any, source: Any, out: Any, window: Window, rows: int
) -> None:
    """Counting the pixels of each window takes a tenth of the time, and they are mostly alike."""
    down, across, ceil_mode, with_padding, divisor = window
    if divisor is not None or (not ceil_mode and (with_padding or down.pad == across.pad == 0)):
        by = float(down.size * across.size) if divisor is None else divisor
        filling(function, counts, source, out, down, across, rows, True, by)
    else:
        filling(function, counts, source, out, down, across, rows, with_padding, None)


def _is_tiled(window: Window, out: Any) -> bool:
    return (
        _is_small(window) and out.shape[3] == 1 and widest(out[..., 0]) % window.across.stride == 0
    )


def _has_few_windows(window: Window) -> bool:
    """Over each pixel."""
    down, across, *_ = window
    return not exporting() and cdiv(down.size, down.stride) * cdiv(across.size, across.stride) <= 16


def _has_one_window(window: Window, grad: Any, out: Any) -> bool:
    return _is_whole_plane(window, out) and grad.shape[1:3] == (1, 1)


def spread(window: Window, grad: Any, out: Any) -> None:
    is_direct = (
        _has_one_window(window, grad, out) or _is_tiled(window, out) or _has_few_windows(window)
    )
    if is_direct or STILL in (window.down, window.across):
        _spread_at_once(window, grad, out)
    else:
        _in_two_passes(_spread_at_once, window, grad, out)


def _spread_at_once(window: Window, grad: Any, out: Any) -> None:
    (down, across, _, with_padding, divisor), (outer, height, width, inner) = window, out.shape
    if _has_one_window(window, grad, out):
        gradients.spread_planes(
            grad, float(height * width if divisor is None else divisor), out=out
        )
    elif _is_tiled(window, out):
        _spread_tiles(window, grad[..., 0], out[..., 0])
    elif _has_few_windows(window):
        count, options = min(widest(grad), widest(out)), (down, across, with_padding, divisor)
        filling(gradients.spread_windows, (count, count), grad, out, *options)
    else:
        axis = down if across == STILL else across
        shape = (outer, -1, width * inner) if across == STILL else (outer * height, -1, inner)
        arrays = grad.reshape(shape), out.reshape(shape)
        count = min(widest(arrays[0]), widest(arrays[1]))
        filling(gradients.spread_along, (count, count), *arrays, axis, with_padding, divisor)


def _spread_tiles(window: Window, grad: Any, out: Any) -> None:
    down, across, *_ = window
    wanted = widest(out)
    given = widest(grad, wanted // across.stride)
    loads_per_row = cdiv(wanted + across.size, across.stride * given) + 1
    most = (MAX_LOADS // loads_per_row) * down.stride - down.size + 1
    rows = max(min(_input_rows(wanted * out.itemsize), most, out.shape[1]), 1)
    rows = cdiv(evenly(out.shape[1], rows), down.stride) * down.stride
    _launch_tiles(gradients.spread_tiles, (given, wanted), grad, out, window, rows)
