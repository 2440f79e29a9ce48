"""`grid_sample`: its arguments."""

from typing import Any

from pywgsl import Const, custom_vjp, empty, kernel, threads, vjp

from .._arrays import (
    FLOATS,
    are_ready,
    check_floats,
    check_gradient,
    dtype_name,
    floats,
    operand,
    run,
)
from . import choice, gradient_choice
from .kernels import pixels_at, positions_of, taps_around
from .taps import Sampling, blend

MODES = ("bilinear", "nearest", "bicubic")
PADDINGS = ("zeros", "border", "reflection")


def sampling(mode: str, padding_mode: str, align_corners: bool | None) -> Sampling:
    for name, value, known in (("mode", mode, MODES), ("padding_mode", padding_mode, PADDINGS)):
        if value not in known:
            raise ValueError(f"`{name}` must be one of {', '.join(known)}, not {value!r}")
    return Sampling(mode, padding_mode, bool(align_corners))


def output_shape(input: Any, grid: Any) -> tuple[int, ...]:
    """Checks the shapes and dtypes of arrays or tensors."""
    shape = tuple(input.shape)
    if input.ndim not in (4, 5):
        raise RuntimeError(f"`input` must have 4 or 5 axes, not the shape {shape}")
    batch, channels, *sizes = shape
    if grid.ndim != input.ndim or (grid.shape[0], grid.shape[-1]) != (batch, len(sizes)):
        wanted = f"({batch}, {'D, ' * (len(sizes) - 2)}H, W, {len(sizes)})"
        raise RuntimeError(
            f"for an input of shape {shape}, `grid` must be {wanted}, not {tuple(grid.shape)}"
        )
    if 0 in sizes:
        raise RuntimeError(f"`input` has no pixels to sample: its shape is {shape}")
    if input.dtype != grid.dtype:
        raise RuntimeError(f"`input` is {dtype_name(input)} but `grid` is {dtype_name(grid)}")
    return batch, channels, *grid.shape[1:-1]


def _arrays(input: Any, grid: Any) -> list[Any]:
    arrays = [floats(input, "input"), operand(grid, "grid")]
    if arrays[0].dtype != arrays[1].dtype:  # which may be one that no kernel takes
        output_shape(*arrays)
    return arrays


def forward(input: Any, grid: Any, mode: str, padding_mode: str, align_corners: Any) -> Any:
    if are_ready(input, FLOATS, grid, FLOATS):
        return grid_sample(input, grid, mode, padding_mode, bool(align_corners))
    return run(grid_sample, _arrays(input, grid), mode, padding_mode, bool(align_corners))


def backward(grad_output: Any, input: Any, grid: Any, *options: Any) -> tuple[Any, Any]:
    mode, padding_mode, align_corners, wanted = options
    arrays = _arrays(input, grid)
    grad = floats(grad_output, "grad_output")
    return run(gradients, [grad, *arrays], mode, padding_mode, bool(align_corners), wanted)


def plain(input: Any, grid: Any, how: Sampling) -> Any:
    """As its formula reads. What the tuned kernels lack is derived from this."""
    out, sizes = empty(output_shape(input, grid), input.dtype), list(input.shape[2:])
    for n, channel, *point in threads(out.shape):
        axes = taps_around(positions_of(grid[(n, *point)], sizes, how), sizes, how)
        out[(n, channel, *point)] = blend(pixels_at(input[n, channel], axes), axes)
    return out


@kernel
def second(cotangents: Any, grad: Any, input: Any, grid: Any, how: Const[Sampling]) -> Any:
    """What the cotangents of the two gradients give `grad`, `input` and `grid`."""

    def first(grad: Any, input: Any, grid: Any) -> Any:
        return vjp(lambda input, grid: plain(input, grid, how), input, grid)[1](grad)

    return vjp(first, grad, input, grid)[1](cotangents)


def _sample_rule(grad: Any, result: Any, *args: Any, wanted: Any) -> Any:
    return *gradients(grad, *args, wanted[:2]), None, None, None


def _gradients_rule(cotangents: Any, result: Any, *args: Any) -> Any:
    return *second(cotangents, *args[:3], sampling(*args[3:6])), None, None, None, None


@kernel
@custom_vjp(_sample_rule)
def grid_sample(
    input: Any, grid: Any, mode: Const[Any], padding: Const[Any], align_corners: Const[Any]
) -> Any:
    how = sampling(mode, padding, align_corners)
    check_floats(input.dtype, "input")
    return choice.forward(how, output_shape(input, grid), input, grid)


@kernel
@custom_vjp(_gradients_rule)
def gradients(
    grad: Any,
    input: Any,
    grid: Any,
    mode: Const[Any],
    padding: Const[Any],
    align_corners: Const[Any],
    wanted: Const[tuple[bool, bool]],
) -> Any:
    how = sampling(mode, padding, align_corners)
    check_floats(input.dtype, "input")
    check_gradient(grad, output_shape(input, grid))
    return gradient_choice.backward(how, *wanted, grad, input, grid)
