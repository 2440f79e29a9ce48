"""How the channels are laid out for `grid_sample`'s kernels, and how many a thread takes."""

import math
from typing import Any

from pywgsl import ascontiguousarray, cdiv, elementwise, empty, exporting, f16, pieces, zeros

from .._casts import cast
from .._layout import can_bind, evenly, span
from .._sums import sum_to_shape
from .._vectors import filling, in_lanes, lanes, widest
from . import kernels
from .taps import Sampling


def _listed(grid: Any) -> Any:
    return ascontiguousarray(grid).reshape(len(grid), math.prod(grid.shape[1:-1]), grid.shape[-1])


def _is_reread(input: Any, points: int) -> bool:
    return points > 2 * math.prod(input.shape[2:])


def _to_last(array: Any) -> Any:
    return array.transpose(0, *range(2, array.ndim), 1)


def _to_front(array: Any) -> Any:
    return array.transpose(0, -1, *range(1, array.ndim - 1))


def _channels_last(input: Any, points: int) -> tuple[Any, int]:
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
    elif _is_reread(elements, points) and math.prod(elements.shape[2:]) <= 32768:
        most = 2  # such small planes stay in the cache if few are read at once
    return evenly(elements.shape[1], most)


def forward(how: Sampling, shape: tuple[int, ...], input: Any, grid: Any) -> Any:
    points = _listed(grid)
    last, count = _channels_last(input, points.shape[1])
    out = empty(shape, input.dtype)
    samples = out.reshape(*shape[:2], points.shape[1])
    if exporting():
        _sample(last, points, samples, how)
    else:
        in_lanes(_sample, (count, widest(points)), last, points, samples, how)
    return out


def _sample(last: Any, points: Any, samples: Any, how: Sampling) -> None:
    elements, count = _to_front(last), lanes(last.dtype)
    together = _together(how, elements, count, points.shape[1])
    paired = widest(samples, 2) if samples.dtype == f16 else 1
    # With one channel, a thread needs two points to keep enough loads in flight.
    repeats = 2 if together * count * paired == 1 and how.mode != "bicubic" else 1
    channels = "c" if count == 1 else "."
    for piece in pieces((elements, "n" + channels), (points, "np"), (samples, f"n{channels}p")):
        filling(kernels.sample, (1, 1, widest(piece[2], paired)), *piece, how, together, repeats)


def backward(
    how: Sampling, for_input: Any, for_grid: Any, grad: Any, input: Any, grid: Any
) -> tuple[Any, Any]:
    points = _listed(grid)
    grad = ascontiguousarray(grad).reshape(*input.shape[:2], points.shape[1])
    for_slopes = for_grid and how.mode != "nearest" and bool(grad.size)
    few = not exporting() and input.shape[1] <= 4 and _abreast(how, input, points.shape[1]) == 1
    image = 4 * input.shape[1] * max(math.prod(input.shape[2:]), points.shape[1])
    if for_input and for_slopes and few and can_bind(max(span(input, 1), image)):
        totals, slopes = zeros(input.shape), empty(points.shape)
        arrays = (grad, "n.p"), (input, "n"), (points, "np"), (totals, "n"), (slopes, "np")
        for piece in pieces(*arrays):
            in_lanes(kernels.both_gradients, (1, 1, widest(points)), *piece, how, input.shape[1])
        return cast(totals, input.dtype), cast(slopes.reshape(grid.shape), grid.dtype)
    to_input = _input_gradient(how, grad, input, points) if for_input else None
    if for_slopes:
        last, count = _channels_last(input, points.shape[1])
        slopes = _grid_gradient(how, grad, last, count, points)
        return to_input, cast(slopes.reshape(grid.shape), grid.dtype)
    return to_input, zeros(grid.shape, grid.dtype) if for_grid else None


def _is_last(input: Any) -> bool:
    return input.shape[1] > 1 and input.strides[1] == input.itemsize


def _abreast(how: Sampling, input: Any, points: int) -> int:
    """Atomics cost by the 32 bytes that they touch. Putting the channels back in order afterwards
    pays if there are enough of them for each pixel.
    """
    if exporting():
        return 1
    channels, pixels = input.shape[1], math.prod(input.shape[2:])
    taps = (1 if how.mode == "nearest" else 2 if how.mode == "bilinear" else 4) ** (input.ndim - 2)
    pays = _is_last(input) or (taps > 1 and channels * taps >= 20 and points * taps >= 2 * pixels)
    return evenly(channels, 32) if pays and can_bind(4 * channels * max(pixels, points)) else 1


def _input_gradient(how: Sampling, grad: Any, input: Any, points: Any) -> Any:
    batch, channels, *sizes = input.shape
    abreast = _abreast(how, input, points.shape[1])
    most = 1 if (how.mode, input.ndim) == ("bicubic", 5) else 4
    options = how, abreast, most if exporting() else evenly(cdiv(channels, abreast), most)
    if abreast == 1:
        totals = zeros(input.shape)
        _scatter(grad, points, totals, "c", options)
    else:
        whole = zeros((batch, *sizes, channels))
        _scatter(grad, points, _to_front(whole), ".", options)
        if _is_last(input):
            return _to_front(cast(whole, input.dtype))
        totals = ascontiguousarray(_to_front(whole))
    return cast(totals, input.dtype)


def _scatter(grad: Any, points: Any, totals: Any, axis: str, options: Any) -> None:
    how, abreast, _ = options
    for piece in pieces((grad, f"n{axis}p"), (points, "np"), (totals, "n" + axis)):
        # With fewer channels than fill 32 bytes, neighbouring threads need neighbouring points.
        if abreast >= 8 and how.mode != "nearest":
            in_lanes(kernels.scatter_runs, (1, widest(points)), *piece, how, abreast)
        else:
            in_lanes(kernels.scatter_samples, (1, widest(points)), *piece, *options)


@elementwise
def add(a: float, b: float) -> float:
    return a + b


def _grid_gradient(how: Sampling, grad: Any, last: Any, count: int, points: Any) -> Any:
    # As many channels for a thread as leave a GPU enough threads.
    together = 64 if math.prod(points.shape[:2]) >= 2**19 else 16
    whole = can_bind(span(grad, 1)) and can_bind(span(last, 1))
    direct = whole and last.shape[-1] <= together
    result = empty(points.shape) if direct else zeros(points.shape)
    in_lanes(_slopes, (count, widest(points)), last, points, grad, result, how, together, direct)
    return result


def _slopes(
    last: Any, points: Any, grad: Any, result: Any, how: Sampling, channels: int, direct: bool
) -> None:
    together, axis = channels // lanes(last.dtype), "c" if lanes(last.dtype) == 1 else "."
    for grads, images, where, total in pieces(
        (grad, f"n{axis}p"), (_to_front(last), "n" + axis), (points, "np"), (result, "np")
    ):
        # Each group of channels writes its own part, so that their sum has a fixed order.
        groups = cdiv(images.shape[1], together)
        parts = total[:, None] if direct else empty((len(total), groups, *total.shape[1:]))
        kernels.sample_slopes(grads, images, where, parts, how, together)
        if not direct:
            add(total, sum_to_shape(parts, total[:, None].shape)[:, 0], out=total)
