"""Which kernels find the gradients of `grid_sample`."""

import math
from typing import Any

from pywgsl import ascontiguousarray, cdiv, empty, exporting, i32, pieces, zeros

from .._casts import cast
from .._layout import can_bind, evenly, span
from .._sums import add_folded, sum_to_shape
from .._vectors import in_lanes, lanes, widest
from . import gathering, scattering
from .choice import channels_last, listed, to_front
from .slopes import both_gradients, sample_slopes
from .taps import Sampling

FEW_ATOMICS = 2**22
"""Up to so many take less time than the launches that would spare them."""


def backward(
    how: Sampling, for_input: Any, for_grid: Any, grad: Any, input: Any, grid: Any
) -> tuple[Any, Any]:
    points = listed(grid)
    grad = ascontiguousarray(grad).reshape(*input.shape[:2], points.shape[1])
    for_slopes = for_grid and how.mode != "nearest" and bool(grad.size)
    if for_input and not exporting() and _images_fit(how, input, points):
        if _gathers(how, input, points):
            totals, noted = _gathered(how, grad, input.shape, points)
            if for_slopes:
                return _both(how, grad, input, grid, points, totals, noted)
            for *piece, cells in pieces(*_by_images(grad, points, totals, noted)):
                options = how, 1, evenly(input.shape[1], 8), cells
                in_lanes(scattering.scatter_samples, (1, widest(points)), *piece, *options)
            return cast(totals, input.dtype), zeros(grid.shape, grid.dtype) if for_grid else None
        if for_slopes and input.shape[1] <= 4 and _abreast(how, input, points.shape[1]) == 1:
            return _both(how, grad, input, grid, points, zeros(input.shape))
    to_input = _input_gradient(how, grad, input, points) if for_input else None
    if for_slopes:
        last, count = channels_last(input, points.shape[1])
        slopes = _grid_gradient(how, grad, last, count, points, grid.shape[-2])
        return to_input, cast(slopes.reshape(grid.shape), grid.dtype)
    return to_input, zeros(grid.shape, grid.dtype) if for_grid else None


def _is_last(input: Any) -> bool:
    return input.shape[1] > 1 and input.strides[1] == input.itemsize


def _images_fit(how: Sampling, input: Any, points: Any) -> bool:
    """Whether a binding holds one image of each array."""
    most = max(math.prod(size + how.width - 1 for size in input.shape[2:]), points.shape[1])
    return can_bind(max(span(input, 1), 4 * max(input.shape[1], 3) * most))


def _by_images(*arrays: Any) -> list[tuple[Any, str]]:
    return [(each, "n") for each in arrays]


def _gathers(how: Sampling, input: Any, points: Any) -> bool:
    """Whether few points are likely to share a cell, and noting them spares enough atomics."""
    pixels, count, taps = math.prod(input.shape[2:]), points.shape[1], how.width ** (input.ndim - 2)
    is_warp = pixels // 8 < count <= pixels + pixels // 8
    each = input.shape[1] * taps
    pays = taps <= 16 and each >= 12 and len(input) * count > FEW_ATOMICS // each
    return is_warp and pays and not _is_last(input)


def _gathered(how: Sampling, grad: Any, shape: Any, points: Any) -> tuple[Any, Any]:
    """What the last point of each cell gives the input, and those points."""
    totals, noted = empty(shape), zeros((shape[0], *[x + how.width - 1 for x in shape[2:]]), i32)
    together, count = evenly(shape[1], 8), widest(points)
    options = how, together, 4 if together <= 4 or how.mode == "bicubic" else 2
    for grads, where, cells, sums in pieces(*_by_images(grad, points, noted, totals)):
        in_lanes(gathering.note_points, (count,), where, cells, how)
        in_lanes(gathering.gather_points, (1, count), grads, where, cells, sums, *options)
    return totals, noted


def _both(
    how: Sampling, grad: Any, input: Any, grid: Any, points: Any, totals: Any, *noted: Any
) -> tuple[Any, Any]:
    """One launch finds the grid's gradient, and adds to `totals` the points that it lacks."""
    channels, share, counts = input.shape[1], _slopes_share(points), (1, 1, widest(points))
    slopes = empty((len(points), cdiv(channels, share), *points.shape[1:]))
    for piece in pieces(*_by_images(grad, input, points, totals, slopes, *noted)):
        given, (sums, parts, *cells) = piece[:3], piece[3:]
        if noted and channels > 8:
            layout = how, share, 1, 1, grid.shape[-2]
            in_lanes(sample_slopes, counts, *given, parts, *layout, sums, *cells)
        else:
            options = how, channels, grid.shape[-2] if noted else None, *cells
            in_lanes(both_gradients, counts, *given, sums, parts[:, 0], *options)
    to_grid = sum_to_shape(slopes, slopes[:, :1].shape).reshape(grid.shape)
    return cast(totals, input.dtype), cast(to_grid, grid.dtype)


def _abreast(how: Sampling, input: Any, points: int) -> int:
    """Atomics cost by the 32 bytes that they touch. Putting the channels back in order afterwards
    pays if there are enough of them for each pixel.
    """
    if exporting():
        return 1
    channels, pixels = input.shape[1], math.prod(input.shape[2:])
    taps = how.width ** (input.ndim - 2)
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
        _scatter(grad, points, to_front(whole), ".", options)
        if _is_last(input):
            return to_front(cast(whole, input.dtype))
        totals = ascontiguousarray(to_front(whole))
    return cast(totals, input.dtype)


def _scatter(grad: Any, points: Any, totals: Any, axis: str, options: Any) -> None:
    how, abreast, _ = options
    for piece in pieces((grad, f"n{axis}p"), (points, "np"), (totals, "n" + axis)):
        # With fewer channels than fill 32 bytes, neighbouring threads need neighbouring points.
        if abreast >= 8 and how.mode != "nearest":
            in_lanes(scattering.scatter_runs, (1, widest(points)), *piece, how, abreast)
        else:
            in_lanes(scattering.scatter_samples, (1, widest(points)), *piece, *options)


def _slopes_share(points: Any) -> int:
    """As many channels for a thread as leave a GPU enough threads."""
    return 64 if math.prod(points.shape[:2]) >= 2**19 else 16


def _grid_gradient(how: Sampling, grad: Any, last: Any, count: int, points: Any, width: int) -> Any:
    whole = can_bind(max(span(grad), span(last)))  # or else the channels may be cut
    result = empty(points.shape) if whole else zeros(points.shape)
    in_lanes(_slopes, (count, widest(points)), last, points, grad, result, how, width, whole)
    return result


def _slopes(
    last: Any, points: Any, grad: Any, result: Any, how: Sampling, width: int, whole: bool
) -> None:
    count, abreast, together = lanes(last.dtype), 1, 1
    if count == 4 and last.ndim == 4 and last.shape[-1] % (4 if how.mode == "bicubic" else 8) == 0:
        abreast, together = 4, 1 if how.mode == "bicubic" else 2
    share, axis = min(_slopes_share(points) * abreast, 64) // count, "c" if count == 1 else "."
    options = how, share, abreast, together, width if count == 1 and last.ndim == 4 else None
    for grads, images, where, total in pieces(
        (grad, f"n{axis}p"), (to_front(last), "n" + axis), (points, "np"), (result, "np")
    ):
        # Each thread writes its own part, so that their sum has a fixed order.
        length = cdiv(images.shape[1], share) * abreast
        direct = whole and length == 1
        parts = total[:, None] if direct else empty((len(total), length, *total.shape[1:]))
        sample_slopes(grads, images, where, parts, *options)
        if not direct:
            add_folded(parts, total[:, None], whole)
