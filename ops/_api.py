"""The public functions. Tensors go through PyTorch's dispatcher, and other arrays straight on.

Only in a kernel is an array an `ArrayND`. There each function is a call of its own kernel.
"""

from typing import Any

from pywgsl import ArrayND, DeviceArray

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
    if isinstance(input, ArrayND):
        return _minimum.minimum(input, other)
    if torch := _through_torch(input, other):
        return torch.minimum(input, other)
    return _minimum.forward(input, other)


def minimum_backward(
    grad_output: Any, input: Any, other: Any, *, wanted: Wanted = (True, True)
) -> tuple[Any, Any]:
    """The gradients for `input` and `other`; None for one that is not wanted, or not of floats.

    A tie gives half to each, and a NaN all to both.
    """
    if isinstance(input, ArrayND):
        return _minimum.gradients(grad_output, input, other, wanted)
    if torch := _through_torch(grad_output, input, other):
        return torch.minimum_backward(grad_output, input, other, wanted)
    return _minimum.backward(grad_output, input, other, wanted)


def index_select(input: Any, dim: int, index: Any) -> Any:
    """The slices of `input` at the positions `index` along `dim`.

    A position that is negative or too large raises IndexError: at once if `index` is on the host,
    and at the next wait if it is on the device.
    """
    if isinstance(input, ArrayND):
        return _index_select.index_select(input, index, dim)
    if torch := _through_torch(input, index):
        return torch.index_select(input, dim, index)
    return _index_select.forward(input, dim, index)


def index_select_backward(grad_output: Any, input: Any, dim: int, index: Any) -> Any:
    """The gradient for `input`, of which only the shape is read. Repeated positions add up."""
    if isinstance(input, ArrayND):
        return _index_select.gradient(grad_output, index, dim, input.shape, input.dtype)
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
    if isinstance(input, ArrayND):
        return _avg_pool2d.avg_pool2d(input, *options)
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
    if isinstance(input, ArrayND):
        return _avg_pool2d.gradient(grad_output, input.shape, input.strides, input.dtype, *options)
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
    if isinstance(input, ArrayND):
        return _grid_sample.grid_sample(input, grid, mode, padding_mode, align_corners)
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
    if isinstance(input, ArrayND):
        return _grid_sample.gradients(*arguments)
    if torch := _through_torch(grad_output, input, grid):
        return torch.grid_sample_backward(*arguments)
    return _grid_sample.backward(*arguments)
