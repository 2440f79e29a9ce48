"""`grid_sample`: its arguments, and how many channels a thread takes."""

import functools
import math
from typing import Any

from pywgsl import DeviceArray, cdiv, elementwise, empty, pieces, planned, zeros

from .._arrays import Operand, floats, gradient, operand, run
from .._casts import cast, dense_f32
from .._sums import sum_to_shape
from .kernels import sample, sample_backward
from .taps import Sampling

MODES = ("bilinear", "nearest", "bicubic")
PADDINGS = ("zeros", "border", "reflection")
BACKWARD_CHANNELS = 16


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


def _listed(grid: DeviceArray) -> DeviceArray:
    return dense_f32(grid).reshape(len(grid), math.prod(grid.shape[1:-1]), grid.shape[-1])


def _planes(input: DeviceArray) -> DeviceArray:
    """The input as f32. A view stays one, unless a plane of it is too spread out to bind."""
    axes = zip(input.shape[2:], input.strides[2:], strict=True)
    span = sum(abs(stride) * length for length, stride in axes)
    fits = span + 256 <= input.device.limits["max-storage-buffer-binding-size"]
    return cast(input, "float32") if fits else dense_f32(input)


@planned
def forward(input: Any, grid: Any, mode: str, padding_mode: str, align_corners: bool | None) -> Any:
    how = sampling(mode, padding_mode, align_corners)
    images, points, shape = _checked(input, grid)
    return run(functools.partial(_forward, how, shape), images, points)


def _forward(
    how: Sampling, shape: tuple[int, ...], input: DeviceArray, grid: DeviceArray
) -> DeviceArray:
    batch, channels, *sizes = input.shape
    out, points = empty(shape), _listed(grid)
    count = points.shape[1]
    together = _channels_together(how, channels, sizes, count)
    arrays = (
        (_planes(input), "nc"),
        (points, "np"),
        (out.reshape(batch, channels, count), "ncp"),
    )
    for piece in pieces(*arrays):
        sample(*piece, how, together)
    return cast(out, input.dtype)


def _channels_together(how: Sampling, channels: int, sizes: list[int], points: int) -> int:
    """More channels share the work on the taps, but take more registers and more of the cache."""
    pixels = math.prod(sizes)
    # A small plane that is read many times over stays in the cache only if few are read at once.
    rereads = points > 2 * pixels and pixels <= 32768
    most = 2 if rereads else 8 if how.mode != "bicubic" else 4 if len(sizes) == 2 else 2
    return cdiv(channels, cdiv(channels, most)) if channels else 1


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
        functools.partial(_backward, how, *wanted), gradient(grad_output, shape), images, points
    )


@elementwise
def add(a: float, b: float) -> float:
    return a + b


def _backward(
    how: Sampling,
    for_input: bool,
    for_grid: bool,
    grad: DeviceArray,
    input: DeviceArray,
    grid: DeviceArray,
) -> tuple[Any, Any]:
    points = _listed(grid)
    grad_input = zeros(input.shape) if for_input else None
    grad_grid = zeros(points.shape) if for_grid else None
    for grads, images, where, to_input, to_grid in pieces(
        (dense_f32(grad).reshape(*input.shape[:2], points.shape[1]), "ncp"),
        (_planes(input), "nc"),
        (points, "np"),
        (grad_input, "nc"),
        (None if how.mode == "nearest" else grad_grid, "np"),
    ):
        # Each group of channels writes its own part, so that their sum has a fixed order.
        parts, groups = None, cdiv(images.shape[1], BACKWARD_CHANNELS)
        direct = groups == 1 and images.shape[1] == input.shape[1]
        if to_grid is not None:
            parts = to_grid[:, None] if direct else empty((len(where), groups, *where.shape[1:]))
        if to_input is not None or parts is not None:
            sample_backward(grads, images, where, to_input, parts, how, BACKWARD_CHANNELS)
        if parts is not None and not direct:
            add(to_grid, sum_to_shape(parts, to_grid[:, None].shape)[:, 0], out=to_grid)
    return (
        None if grad_input is None else cast(grad_input, input.dtype),
        None if grad_grid is None else cast(grad_grid.reshape(grid.shape), grid.dtype),
    )
