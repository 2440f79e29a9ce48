"""The operators as `pywgsl export --ops` has them: for f32, with PyTorch's arguments."""

from __future__ import annotations

import itertools
from typing import Any

from .. import Array, Array2D, Array3D, Array4D, Array5D, Const, f32, i32, kernel, ops

Pair = tuple[int, int]
RANKS: dict[int, Any] = {1: Array[f32], 2: Array2D[f32], 3: Array3D[f32], 4: Array4D[f32]}


@kernel
def minimum(input: Any, other: Any) -> Any:
    """The element-wise minimum, with broadcasting. A NaN on either side gives NaN."""
    return ops.minimum(input, other)


@kernel
def minimum_backward(grad_output: Any, input: Any, other: Any) -> Any:
    """The gradients for `input` and `other`."""
    return ops.minimum_backward(grad_output, input, other)


@kernel
def index_select(input: Any, dim: int, index: Array[i32]) -> Any:
    """The slices of `input` at the positions `index` along `dim`."""
    return ops.index_select(input, dim, index)


@kernel
def index_select_backward(grad_output: Any, input: Any, dim: int, index: Array[i32]) -> Any:
    """The gradient for `input`, of which only the shape is read."""
    return ops.index_select_backward(grad_output, input, dim, index)


@kernel
def avg_pool2d(
    input: Any,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = (0, 0),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """The mean of each window of a (C, H, W) or (N, C, H, W) array."""
    options = padding, ceil_mode, count_include_pad, divisor_override
    return ops.avg_pool2d(input, kernel_size, stride, *options)


@kernel
def avg_pool2d_backward(
    grad_output: Any,
    input: Any,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = (0, 0),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """The gradient for `input`, of which only the shape is read."""
    options = padding, ceil_mode, count_include_pad, divisor_override
    return ops.avg_pool2d_backward(grad_output, input, kernel_size, stride, *options)


@kernel
def grid_sample(
    input: Any,
    grid: Any,
    mode: Const[str] = "bilinear",
    padding_mode: Const[str] = "zeros",
    align_corners: Const[bool] = False,
) -> Any:
    """Samples an (N, C, H, W) or (N, C, D, H, W) array at the points of `grid`."""
    return ops.grid_sample(input, grid, mode, padding_mode, align_corners)


@kernel
def grid_sample_backward(
    grad_output: Any,
    input: Any,
    grid: Any,
    mode: Const[str] = "bilinear",
    padding_mode: Const[str] = "zeros",
    align_corners: Const[bool] = False,
) -> Any:
    """The gradients for `input` and `grid`."""
    return ops.grid_sample_backward(grad_output, input, grid, mode, padding_mode, align_corners)


def operators() -> dict[str, Any]:
    """For each name, a kernel for each rank and mode."""
    samplings = itertools.product(
        (Array4D[f32], Array5D[f32]),
        ("bilinear", "nearest", "bicubic"),
        ("zeros", "border", "reflection"),
        (False, True),
    )
    # Each call has the result's kind first.
    calls: dict[Any, list[tuple[Any, ...]]] = {
        (minimum, minimum_backward): [
            (RANKS[max(a, b)], {"input": RANKS[a], "other": RANKS[b]}) for a in RANKS for b in RANKS
        ],
        (index_select, index_select_backward): [(x, {"input": x}) for x in RANKS.values()],
        (avg_pool2d, avg_pool2d_backward): [(RANKS[k], {"input": RANKS[k]}) for k in (3, 4)],
        (grid_sample, grid_sample_backward): [
            (x, {"input": x, "grid": x, "mode": mode, "padding_mode": pad, "align_corners": align})
            for x, mode, pad, align in samplings
        ],
    }
    found = {}
    for (forward, backward), listed in calls.items():
        found[forward.__name__] = [forward.specialize(**each) for _, each in listed]
        found[backward.__name__] = [
            backward.specialize(grad_output=x, **each) for x, each in listed
        ]
    return found
