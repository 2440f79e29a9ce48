"""The gradient of average pooling. Each pixel gathers from its windows, without atomics."""

from typing import TypeVar

from pywgsl import Array3D, Array4D, Const, cdiv, f32, kernel, threads

from .kernels import Axis

T = TypeVar("T")


def shares(
    axis: Axis, pixel: int, length: int, windows: int, with_padding: bool, divide: bool
) -> list[tuple[int, bool, float]]:
    """For each window that might hold a pixel: its index, whether it does, and its weight."""
    first, stop = axis.windows_over(pixel, windows)
    indices = [max(min(first + k, windows - 1), 0) for k in range(cdiv(axis.size, axis.stride))]
    return [
        (index, first + k < stop, 1.0 / axis.count(index, length, with_padding) if divide else 1.0)
        for k, index in enumerate(indices)
    ]


@kernel
def spread_windows(
    grad: Array4D[T],
    out: Array4D[T],
    down: Const[Axis],
    across: Const[Axis],
    with_padding: Const[bool],
    divisor: float | None,
) -> None:
    """For a pixel that lies in few windows. The last axis is for channels that lie side by side."""
    _, rows, columns, _ = grad.shape
    _, height, width, _ = out.shape
    for plane, y, x, channel in threads(out.shape):
        along = shares(across, x, width, columns, with_padding, divisor is None)
        total = zero = out.dtype(0.0)
        for row, holds_y, row_weight in shares(
            down, y, height, rows, with_padding, divisor is None
        ):
            for column, holds_x, column_weight in along:
                term = grad[plane, row, column, channel] * (row_weight * column_weight)
                total += term if holds_y and holds_x else zero
        out[plane, y, x, channel] = total if divisor is None else total / divisor


@kernel
def spread_along(
    grad: Array3D[f32],
    out: Array3D[f32],
    axis: Axis,
    with_padding: Const[bool],
    divisor: float | None,
) -> None:
    """For any window, along the middle axis alone: the mean of a window is a mean of means."""
    windows, length = grad.shape[1], out.shape[1]
    for outer, pixel, inner in threads(out.shape):
        total = 0.0
        for window in range(*axis.windows_over(pixel, windows)):
            count = axis.count(window, length, with_padding)
            total += grad[outer, window, inner] / (count if divisor is None else divisor)
        out[outer, pixel, inner] = total
