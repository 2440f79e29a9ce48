"""The public functions. They send tensors through PyTorch's dispatcher, and others straight on."""

from typing import Any

from pywgsl import DeviceArray

from . import _avg_pool2d, _grid_sample, _index_select, _minimum
from ._arrays import is_tensor
from ._avg_pool2d.window import Pair

Wanted = tuple[bool, bool]


def _through_torch(*arrays: Any) -> Any:
    """The module of PyTorch operators, if these arrays call for it."""
    for array in arrays:
        if isinstance(array, DeviceArray):
            return None
    if not any(is_tensor(array) for array in arrays):
        return None
    from . import _torch

    return _torch


def minimum(input: Any, other: Any) -> Any:
    """The element-wise minimum, with broadcasting. A NaN on either side gives NaN."""
    if torch := _through_torch(input, other):
        return torch.minimum(input, other)
    return _minimum.forward(input, other)


def minimum_backward(
    grad_output: Any, input: Any, other: Any, *, wanted: Wanted = (True, True)
) -> tuple[Any, Any]:
    """The gradients for `input` and `other`; None for one that is not wanted, or not of floats.

    A tie gives half to each, and a NaN all to both.
    """
    if torch := _through_torch(grad_output, input, other):
        return torch.minimum_backward(grad_output, input, other, wanted)
    return _minimum.backward(grad_output, input, other, wanted)


def index_select(input: Any, dim: int, index: Any) -> Any:
    """The slices of `input` at the positions `index` along `dim`.

    A position that is negative or too large raises IndexError: at once if `index` is on the host,
    and at the next wait if it is on the device.
    """
    if torch := _through_torch(input, index):
        return torch.index_select(input, dim, index)
    return _index_select.forward(input, dim, index)


def index_select_backward(grad_output: Any, input: Any, dim: int, index: Any) -> Any:
    """The gradient for `input`, of which only the shape is read. Repeated positions add up."""
    if torch := _through_torch(grad_output, input, index):
        return torch.index_select_backward(grad_output, input, dim, index)
    return _index_select.backward(grad_output, input, dim, index)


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
    options = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    if torch := _through_torch(input):
        return torch.avg_pool2d(input, *options)
    return _avg_pool2d.forward(input, *options)


def avg_pool2d_backward(
    grad_output: Any,
    input: Any,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """The gradient for `input`, of which only the shape and layout are read."""
    options = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    if torch := _through_torch(grad_output, input):
        return torch.avg_pool2d_backward(grad_output, input, *options)
    return _avg_pool2d.backward(grad_output, input, *options)


def grid_sample(
    input: Any,
    grid: Any,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = False,
) -> Any:
    """Sample an (N, C, H, W) or (N, C, D, H, W) array at the points of `grid`.

    `grid` is (N, H', W', 2) or (N, D', H', W', 3). It holds x, y and z from -1 to 1.
    """
    if torch := _through_torch(input, grid):
        return torch.grid_sample(input, grid, mode, padding_mode, align_corners)
    return _grid_sample.forward(input, grid, mode, padding_mode, align_corners)


def grid_sample_backward(
    grad_output: Any,
    input: Any,
    grid: Any,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = False,
    *,
    wanted: Wanted = (True, True),
) -> tuple[Any, Any]:
    """The gradients for `input` and `grid`; None for one that is not wanted."""
    arguments = grad_output, input, grid, mode, padding_mode, align_corners, wanted
    if torch := _through_torch(grad_output, input, grid):
        return torch.grid_sample_backward(*arguments)
    return _grid_sample.backward(*arguments)
