"""How the channels are laid out for `grid_sample`'s kernels, and how many a thread takes."""

import math
from typing import Any

from pywgsl import ascontiguousarray, empty, exporting, pieces

from .._layout import can_bind, evenly, span
from .._vectors import filling, in_lanes, lanes, widest
from . import kernels
from .taps import Sampling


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


def _together(how: Sampling, elements: Any, count: int, points: int) -> int:
    """More channels share the work on the taps, but take more registers and more of the cache."""
    most = 2 if (how.mode, elements.ndim) == ("bicubic", 5) else 8
    if exporting():
        return min(most, 4)
    if count > 1:
        most = (32 if _is_reread(elements, points) else 8) // count if how.mode != "bicubic" else 1
    return evenly(elements.shape[1], most)


def forward(how: Sampling, shape: tuple[int, ...], input: Any, grid: Any) -> Any:
    points = listed(grid)
    last, count = channels_last(input, points.shape[1])
    out = empty(shape, input.dtype)
    samples = out.reshape(*shape[:2], points.shape[1])
    if exporting():
        _sample(last, points, samples, how)
    else:
        in_lanes(_sample, (count, widest(points)), last, points, samples, how)
    return out


def _sample(last: Any, points: Any, samples: Any, how: Sampling) -> None:
    elements, count = to_front(last), lanes(last.dtype)
    together = _together(how, elements, count, points.shape[1])
    # With one channel, a thread needs two points to keep enough loads in flight.
    repeats = 2 if together * count == 1 and how.mode != "bicubic" else 1
    channels = "c" if count == 1 else "."
    for piece in pieces((elements, "n" + channels), (points, "np"), (samples, f"n{channels}p")):
        filling(kernels.sample, (1, 1, 1), *piece, how, together, repeats)
