"""`grid_sample`: its arguments."""

import functools
from typing import Any

from pywgsl import planned

from .._arrays import Operand, floats, gradient, operand, run
from . import choice
from .taps import Sampling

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
        raise RuntimeError(f"`input` is {input.dtype} but `grid` is {grid.dtype}")
    return batch, channels, *grid.shape[1:-1]


def _checked(input: Any, grid: Any) -> tuple[Operand, Operand, tuple[int, ...]]:
    images, points = floats(input, "input"), operand(grid, "grid")
    return images, points, output_shape(images, points)


@planned
def forward(input: Any, grid: Any, mode: str, padding_mode: str, align_corners: bool | None) -> Any:
    how = sampling(mode, padding_mode, align_corners)
    images, points, shape = _checked(input, grid)
    return run(functools.partial(choice.forward, how, shape), images, points)


@planned
def backward(
    grad_output: Any,
    input: Any,
    grid: Any,
    mode: str,
    padding_mode: str,
    align_corners: bool | None,
    wanted: tuple[bool, bool],
) -> tuple[Any, Any]:
    how = sampling(mode, padding_mode, align_corners)
    images, points, shape = _checked(input, grid)
    return run(
        functools.partial(choice.backward, how, *wanted),
        gradient(grad_output, shape),
        images,
        points,
    )
