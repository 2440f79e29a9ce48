"""How the channels are laid out for `grid_sample`'s kernels, and how many a thread takes."""

import math
from typing import Any

from pywgsl import ascontiguousarray, cdiv, empty, exporting, pieces

from .._layout import can_bind, evenly, span
from .._vectors import filling, in_lanes, lanes, widest
from . import kernels
from .taps import Sampling

LARGE_PLANE = 2**18
"""From so many bytes on, a smooth warp is quicker when a thread streams through fewer planes."""


def listed(grid: Any) -> Any:
    return ascontiguousarray(grid).reshape(len(grid), math.prod(grid.shape[1:-1]), grid.shape[-1])


def _is_reread(input: Any, points: int) -> bool:
    return points > 2 * math.prod(input.shape[2:])


def _to_last(array: Any) -> Any:
    return array.transpose(0, *range(2, array.ndim), 1)


def to_front(array: Any) -> Any:
    return array.transpose(0, -1, *range(1, array.ndim - 1))


def channels_last(input: Any, points: int) -> tuple[Any, int]:
    """The input with its channels as the last axis, and how many of them one load can take.

    One that is read many times over is worth a copy with its channels side by side.
    """
    last = _to_last(input)
    if input.size and can_bind(span(input, 1)) and can_bind(4 * points * input.shape[1]):
        if widest(last) == 1 and input.shape[1] % 4 == 0 and _is_reread(input, points):
            last = ascontiguousarray(last)
        if widest(last) > 1:
            return last, widest(last)
    return _to_last(input if can_bind(span(input, 2)) else ascontiguousarray(input)), 1


def _in_fours(how: Sampling, input: Any, points: int) -> Any:
    """The input with its channels side by side and padded to whole vectors, if that pays.

    Points that lie at random then take a third of the time. With a smooth grid only bicubic
    sampling earns the copy back.
    """
    batch, channels, *sizes = input.shape
    padded = 4 * cdiv(channels, 4)
    if not exporting() and how.mode == "bicubic" and 4 < channels < padded:
        most = 4 * padded * max(points, math.prod(sizes))
        if _is_reread(input, points) and can_bind(max(most, span(input, 1))):
            last = empty((batch, *sizes, padded), input.dtype)
            for piece in pieces((last, "n"), (input, "n")):
                in_lanes(kernels.pack_channels, (4,), *piece)
            return to_front(last)
    return input


def _shares(how: Sampling, elements: Any) -> tuple[int, int]:
    """How many neighbouring threads take one point, and how many of its elements each takes.

    More for a thread share the work on the taps, but take more registers and more of the cache.
    """
    planes, is_cubic = elements.shape[1], how.mode == "bicubic"
    most = 2 if is_cubic and elements.ndim == 5 else 8
    if exporting():
        return 1, min(most, 4)
    if lanes(elements.dtype) == 1:
        is_large = math.prod(elements.shape[2:]) * elements.itemsize >= LARGE_PLANE
        takes_four = not is_cubic and elements.ndim == 4 and is_large and planes % 4 == 0
        return 1, 4 if takes_four else evenly(planes, most)
    # A load is as slow as the lines of the cache that it touches, and neighbours share one.
    abreast = evenly(planes, 4) if is_cubic or planes >= 4 else 1
    return abreast, 1 if is_cubic else evenly(cdiv(planes, abreast), 3 if abreast == 1 else 2)


def forward(how: Sampling, shape: tuple[int, ...], input: Any, grid: Any) -> Any:
    points = listed(grid)
    last, count = channels_last(_in_fours(how, input, points.shape[1]), points.shape[1])
    out = empty(shape, input.dtype)
    samples = out.reshape(*shape[:2], points.shape[1])
    if exporting():
        _sample(last, points, samples, how, shape[-1])
    else:
        in_lanes(_sample, (count, widest(points)), last, points, samples, how, shape[-1])
    return out


def _sample(last: Any, points: Any, samples: Any, how: Sampling, width: int) -> None:
    elements, count = to_front(last), lanes(last.dtype)
    abreast, together = _shares(how, elements)
    # With one channel, a thread needs two points to keep enough loads in flight.
    repeats = 2 if together * count == 1 and how.mode != "bicubic" else 1
    # Only this reads enough for each point to gain by tiles.
    is_tiled = how.mode == "bicubic" and count == 1 and elements.ndim == 4
    options = how, abreast, together, repeats, width if is_tiled else None
    channels = "c" if count == 1 else "."
    for piece in pieces((elements, "n" + channels), (points, "np"), (samples, f"n{channels}p")):
        filling(kernels.sample, (1, 1, 1), *piece, *options)
