"""How the channels are laid out for `grid_sample`'s kernels, and how many a thread takes."""

import math
from typing import Any

from pywgsl import DeviceArray, ascontiguousarray, cdiv, elementwise, empty, f16, pieces, zeros

from .._arrays import can_bind, evenly
from .._casts import cast
from .._sums import sum_to_shape
from .._vectors import as_vectors, widest, writing
from . import kernels
from .taps import Sampling


def _span(array: DeviceArray, first_axis: int) -> int:
    axes = zip(array.shape[first_axis:], array.strides[first_axis:], strict=True)
    return array.dtype.itemsize + sum(abs(stride) * (length - 1) for length, stride in axes)


def _listed(grid: DeviceArray) -> DeviceArray:
    count = math.prod(grid.shape[1:-1])
    points = ascontiguousarray(grid).reshape(len(grid), count, grid.shape[-1])
    return as_vectors(points, widest(points))


def _is_reread(input: DeviceArray, points: int) -> bool:
    return points > 2 * math.prod(input.shape[2:])


def _elements(input: DeviceArray, points: int) -> tuple[DeviceArray, int]:
    """The input with as many channels as can be in each element, and how many that is.

    One that is read many times over is worth a copy with its channels side by side.
    """
    rank = input.ndim - 2
    last = input.transpose(0, *range(2, rank + 2), 1)
    if (
        input.size
        and can_bind(_span(input, 1), input)
        and can_bind(4 * points * input.shape[1], input)
    ):
        if widest(last) == 1 and input.shape[1] % 4 == 0 and _is_reread(input, points):
            last = ascontiguousarray(last)
        if (count := widest(last)) > 1:
            return as_vectors(last, count).transpose(0, rank + 1, *range(1, rank + 1)), count
    return (input if can_bind(_span(input, 2), input) else ascontiguousarray(input)), 1


def _together(how: Sampling, elements: DeviceArray, count: int, points: int) -> int:
    """More channels share the work on the taps, but take more registers and more of the cache."""
    most = 2 if (how.mode, elements.ndim) == ("bicubic", 5) else 8
    if count > 1:
        most = (32 if _is_reread(elements, points) else 8) // count if how.mode != "bicubic" else 1
    elif _is_reread(elements, points) and math.prod(elements.shape[2:]) <= 32768:
        most = 2  # such small planes stay in the cache if few are read at once
    return evenly(elements.shape[1], most)


def forward(
    how: Sampling, shape: tuple[int, ...], input: DeviceArray, grid: DeviceArray
) -> DeviceArray:
    out, points = empty(shape, input.dtype), _listed(grid)
    samples = out.reshape(*shape[:2], points.shape[1])
    elements, count = _elements(input, points.shape[1])
    together = _together(how, elements, count, points.shape[1])
    paired = widest(samples, 2) if out.dtype == f16 else 1
    # With one channel, a thread needs two points to keep enough loads in flight.
    repeats = 2 if together * count * paired == 1 and how.mode != "bicubic" else 1
    channels = "c" if count == 1 else "."
    for images, where, part in pieces(
        (elements, "n" + channels), (points, "np"), (samples, f"n{channels}p")
    ):
        with writing(part, widest(part, paired)) as target:
            kernels.sample(images, where, target, how, together, repeats)
    return out


def backward(
    how: Sampling,
    for_input: bool,
    for_grid: bool,
    grad: DeviceArray,
    input: DeviceArray,
    grid: DeviceArray,
) -> tuple[Any, Any]:
    points = _listed(grid)
    grad = ascontiguousarray(grad).reshape(*input.shape[:2], points.shape[1])
    for_slopes = for_grid and how.mode != "nearest" and bool(grad.size)
    few = input.shape[1] <= 4 and _abreast(how, input, points.shape[1]) == 1
    to_input = to_grid = None
    image = 4 * input.shape[1] * max(math.prod(input.shape[2:]), points.shape[1])
    if for_input and for_slopes and few and can_bind(max(_span(input, 1), image), input):
        to_input, to_grid = zeros(input.shape), empty((*points.shape[:2], grid.shape[-1]))
        arrays = (grad, "n.p"), (input, "n"), (points, "np"), (to_input, "n"), (to_grid, "np")
        for piece in pieces(*arrays):
            kernels.both_gradients(*piece, how, input.shape[1])
        return cast(to_input, input.dtype), cast(to_grid.reshape(grid.shape), grid.dtype)
    if for_input:
        to_input = _input_gradient(how, grad, input, points)
    if for_slopes:
        to_grid = cast(_grid_gradient(how, grad, input, points).reshape(grid.shape), grid.dtype)
    elif for_grid:
        to_grid = zeros(grid.shape, grid.dtype)
    return to_input, to_grid


def _is_last(input: DeviceArray) -> bool:
    return input.shape[1] > 1 and input.strides[1] == input.dtype.itemsize


def _abreast(how: Sampling, input: DeviceArray, points: int) -> int:
    """Atomics cost by the 32 bytes that they touch. Putting the channels back in order afterwards
    pays if there are enough of them for each pixel.
    """
    channels, pixels = input.shape[1], math.prod(input.shape[2:])
    taps = {"nearest": 1, "bilinear": 2, "bicubic": 4}[how.mode] ** (input.ndim - 2)
    pays = _is_last(input) or (taps > 1 and channels * taps >= 20 and points * taps >= 2 * pixels)
    return (
        evenly(channels, 32) if pays and can_bind(4 * channels * max(pixels, points), input) else 1
    )


def _input_gradient(
    how: Sampling, grad: DeviceArray, input: DeviceArray, points: DeviceArray
) -> DeviceArray:
    batch, channels, *sizes = input.shape
    abreast = _abreast(how, input, points.shape[1])
    to_front = 0, -1, *range(1, input.ndim - 1)
    whole = zeros((batch, *sizes, channels) if abreast > 1 else input.shape)
    totals = whole.transpose(to_front) if abreast > 1 else whole
    most = 1 if (how.mode, input.ndim) == ("bicubic", 5) else 4
    together, axis = evenly(cdiv(channels, abreast), most), "c" if abreast == 1 else "."
    for piece in pieces((grad, f"n{axis}p"), (points, "np"), (totals, "n" + axis)):
        kernels.scatter_samples(*piece, how, abreast, together)
    if abreast > 1 and _is_last(input):
        return cast(whole, input.dtype).transpose(to_front)
    return cast(ascontiguousarray(totals), input.dtype)


@elementwise
def add(a: float, b: float) -> float:
    return a + b


def _grid_gradient(
    how: Sampling, grad: DeviceArray, input: DeviceArray, points: DeviceArray
) -> DeviceArray:
    shape = *points.shape[:2], input.ndim - 2
    elements, count = _elements(input, points.shape[1])
    # As many channels for a thread as leave a GPU enough threads.
    together = (64 if math.prod(shape[:2]) >= 2**19 else 16) // count
    axis = "c" if count == 1 else "."
    whole = can_bind(_span(grad, 1), grad) and can_bind(_span(elements, 1), grad)
    direct = whole and elements.shape[1] <= together
    result = empty(shape) if direct else zeros(shape)
    for grads, images, where, total in pieces(
        (grad, f"n{axis}p"), (elements, "n" + axis), (points, "np"), (result, "np")
    ):
        # Each group of channels writes its own part, so that their sum has a fixed order.
        groups = cdiv(images.shape[1], together)
        parts = total[:, None] if direct else empty((len(total), groups, *total.shape[1:]))
        kernels.sample_slopes(grads, images, where, parts, how, together)
        if not direct:
            add(total, sum_to_shape(parts, total[:, None].shape)[:, 0], out=total)
    return result
