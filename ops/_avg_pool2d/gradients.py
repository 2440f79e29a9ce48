"""The gradient of average pooling. Each pixel gathers from its windows, without atomics."""

from typing import Any, TypeVar

from pywgsl import Array2D, Array3D, Array4D, Const, cdiv, elementwise, kernel, threads, unroll

from .._vectors import lanes, narrowed, vector, widened, zero
from .kernels import Axis, pixels_in_row

In = TypeVar("In")
Out = TypeVar("Out")


def windows_over(axis: Axis, first: Any, last: Any) -> range:
    """The windows that hold any pixel from `first` to `last`, whether or not they exist."""
    return range(
        (first + axis.pad - axis.size) // axis.stride + 1, (last + axis.pad) // axis.stride + 1
    )


def existing_windows(axis: Axis, pixel: int, windows: int) -> tuple[int, int]:
    """The range of the windows that hold a pixel."""
    reach, stride = max(pixel + axis.pad, 0), max(axis.stride, 1)
    first = 0 if reach < axis.size else max(reach - axis.size, 0) // stride + 1
    stop = min(reach // stride + 1, windows)
    return first, stop


def share(axis: Axis, window: int, length: int, with_padding: bool, divide: bool) -> float:
    """The part of a window's gradient that each of its pixels gets, along one axis."""
    return 1.0 / max(axis.count(window, length, with_padding), 1) if divide else 1.0


def spread_row(
    plane: Array2D[Any], row: int, column: int, across: Axis, shares: list[float], count: Any
) -> Any:
    """What one row of windows gives to each of `count` neighbouring pixels."""
    reach = windows_over(across, 0, count - 1)
    grads = pixels_in_row(
        plane, row, column * (count // across.stride // lanes(plane.dtype)), reach
    )
    parts = [grad * weight for grad, weight in zip(grads, shares, strict=True)]
    held = [[parts[k - reach.start] for k in windows_over(across, x, x)] for x in range(count)]
    return vector([sum(each) if each else 0.0 for each in held])


@kernel
def spread_tiles(
    grad: Array3D[In],
    out: Array3D[Out],
    down: Const[Axis],
    across: Const[Axis],
    rows: Const[int],
    with_padding: Const[bool],
    divisor: float | None,
) -> None:
    """For small windows. A thread makes `rows` elements of a column, and loads each window once.

    A tile is a whole number of strides, so the same windows lie over each.
    """
    planes, height, columns = out.shape
    wanted, divide = lanes(out.dtype), divisor is None
    width, tiles = columns * wanted, cdiv(height, rows)
    for plane, tile, column in threads(planes, tiles, columns):
        top, left = tile * (rows // down.stride), column * (wanted // across.stride)
        shares = [
            share(across, left + k, width, with_padding, divide)
            for k in windows_over(across, 0, wanted - 1)
        ]
        reach = windows_over(down, 0, rows - 1)
        parts = [
            spread_row(grad[plane], top + k, column, across, shares, wanted)
            * share(down, top + k, height, with_padding, divide)
            for k in reach
        ]
        for r in unroll(range(rows)):
            y = tile * rows + r
            if y < height:
                held = [parts[k - reach.start] for k in windows_over(down, r, r)]
                total = sum(held) if held else zero(out.dtype)
                out[plane, y, column] = narrowed(
                    total if divisor is None else total / divisor, out.dtype
                )


def windows_at(
    axis: Axis, pixel: int, length: int, windows: int, with_padding: bool, divide: bool
) -> list[tuple[int, bool, float]]:
    """For each window that might hold a pixel: its index, whether it does, and its share."""
    first, stop = existing_windows(axis, pixel, windows)
    indices = [max(min(first + k, windows - 1), 0) for k in range(cdiv(axis.size, axis.stride))]
    return [
        (index, first + k < stop, share(axis, index, length, with_padding, divide))
        for k, index in enumerate(indices)
    ]


@kernel
def spread_windows(
    grad: Array4D[In],
    out: Array4D[Out],
    down: Const[Axis],
    across: Const[Axis],
    with_padding: Const[bool],
    divisor: float | None,
) -> None:
    """For a pixel that lies in few windows. The last axis is for channels that lie side by side."""
    _, rows, columns, _ = grad.shape
    _, height, width, _ = out.shape
    divide = divisor is None
    for plane, y, x, channel in threads(out.shape):
        along = windows_at(across, x, width, columns, with_padding, divide)
        total = nothing = zero(out.dtype)
        for row, holds_y, row_share in windows_at(down, y, height, rows, with_padding, divide):
            for column, holds_x, column_share in along:
                term = widened(grad[plane, row, column, channel]) * (row_share * column_share)
                total += term if holds_y and holds_x else nothing
        out[plane, y, x, channel] = narrowed(
            total if divisor is None else total / divisor, out.dtype
        )


@kernel
def spread_along(
    grad: Array3D[In],
    out: Array3D[Out],
    axis: Axis,
    with_padding: Const[bool],
    divisor: float | None,
) -> None:
    """For any window, along the middle axis alone: the mean of a window is a mean of means."""
    windows, length = grad.shape[1], out.shape[1]
    for outer, pixel, inner in threads(out.shape):
        total = zero(out.dtype)
        for window in range(*existing_windows(axis, pixel, windows)):
            weight = share(axis, window, length, with_padding, divisor is None)
            total += widened(grad[outer, window, inner]) * weight
        out[outer, pixel, inner] = narrowed(
            total if divisor is None else total / divisor, out.dtype
        )


@elementwise
def spread_planes(grad: float, divisor: float) -> float:
    """For a window that is a whole plane."""
    return grad / divisor
