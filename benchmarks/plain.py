"""Times kernels as a newcomer writes them, with and without the compiler's tuning.

Each stands beside the same formula in PyTorch eager, once their results agree.
"""

import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch

import pywgsl
from pywgsl import (
    Array,
    Array2D,
    atomic_add,
    dot,
    f32,
    i32,
    inverse_sqrt,
    kernel,
    threads,
    u8,
    vec2f,
    vec3f,
)

from .race import PEER, ours, race, theirs


@kernel
def saxpy(x: Array[f32], y: Array[f32]) -> None:
    for i in threads(len(y)):
        y[i] += 2 * x[i]


@kernel
def brighten(image: Array[u8], out: Array[u8]) -> None:
    for i in threads(len(out)):
        out[i] = min(image[i], 200) + 55


@kernel
def jacobi(u: Array2D[f32], out: Array2D[f32]) -> None:
    height, width = u.shape
    for y, x in threads(height, width):
        if 0 < y < height - 1 and 0 < x < width - 1:
            out[y, x] = (u[y - 1, x] + u[y + 1, x] + u[y, x - 1] + u[y, x + 1]) / 4


@kernel
def mandelbrot(out: Array2D[i32]) -> None:
    height, width = out.shape
    for y, x in threads(height, width):
        real, imag = 3 * x / width - 2, 3 * y / height - 1.5
        a, b, n = 0.0, 0.0, 0
        while n < 256 and a * a + b * b <= 4:
            a, b = a * a - b * b + real, 2 * a * b + imag
            n += 1
        out[y, x] = n


@kernel
def total(x: Array[f32], out: Array[f32]) -> None:
    for i in threads(len(x)):
        atomic_add(out, 0, x[i])


@kernel
def row_sums(x: Array2D[f32], out: Array[f32]) -> None:
    for row, column in threads(x.shape):
        out[row] += x[row, column]


@kernel
def histogram(x: Array[i32], bins: Array[i32]) -> None:
    for i in threads(len(x)):
        atomic_add(bins, x[i], 1)


@kernel
def forces(bodies: Array[vec3f], out: Array[vec3f]) -> None:
    for i in threads(len(bodies)):
        force = vec3f(0)
        for j in range(len(bodies)):
            gap = bodies[j] - bodies[i]
            force += gap * inverse_sqrt(dot(gap, gap) + 0.01) ** 3
        out[i] = force


@kernel
def splat(points: Array[vec2f], image: Array2D[f32]) -> None:
    for i in threads(len(points)):
        x, y = int(points[i].x), int(points[i].y)
        for down in range(-1, 2):
            for across in range(-1, 2):
                image[y + down, x + across] += (2 - abs(down)) * (2 - abs(across)) / 16


@kernel
def matmul(a: Array2D[f32], b: Array2D[f32], out: Array2D[f32]) -> None:
    for i, j in threads(out.shape):
        for k in range(len(b)):
            out[i, j] += a[i, k] * b[k, j]


def _jacobi(u: torch.Tensor, out: torch.Tensor) -> None:
    out[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4


def _mandelbrot(out: torch.Tensor) -> None:
    steps = torch.arange(len(out), device=out.device) * 3 / len(out)
    c = torch.complex(steps - 2, steps[:, None] - 1.5)
    z, inside = torch.zeros_like(c), torch.ones_like(out, dtype=torch.bool)
    for _ in range(256):
        inside &= z.abs() <= 2
        z = z * z + c
        out += inside


def _forces(bodies: torch.Tensor, out: torch.Tensor) -> None:
    for own, force in zip(bodies.split(2048), out.split(2048), strict=True):
        gaps = bodies - own[:, None]
        force[:] = (gaps * (gaps.square().sum(-1, keepdim=True) + 0.01) ** -1.5).sum(1)


def _splat(points: torch.Tensor, image: torch.Tensor) -> None:
    x, y = points.long().T
    for down, across in np.ndindex(3, 3):
        weight = (2 - abs(down - 1)) * (2 - abs(across - 1)) / 16
        at = (y + down - 1) * len(image) + x + across - 1
        image.view(-1).index_add_(0, at, torch.full_like(points[:, 0], weight))


class Case(NamedTuple):
    name: str
    size: str
    mine: Callable[..., Any]
    peer: Callable[..., Any]
    """The same in tensor operations. Both write their last argument."""
    arrays: tuple[np.ndarray, ...]
    wrong: float = 0
    """The share of the elements that may differ, where rounding decides a count."""


def cases(side: int) -> Iterator[Case]:
    random, count = np.random.default_rng(0), side * side

    def zeros(*shape: int, dtype: Any = np.float32) -> np.ndarray:
        return np.zeros(shape, dtype)

    x, size, square = random.random(count, np.float32), f"{count:,}", f"{side}²"
    grid, bins = x.reshape(side, side), random.integers(0, 256, count, np.int32)
    arrays: tuple[np.ndarray, ...]
    for name, length in (("a tiny launch", 256), ("`y[i] += 2 * x[i]`", count)):
        arrays = x[:length], zeros(length)
        yield Case(name, f"{length:,}", saxpy, lambda x, y: y.add_(x, alpha=2), arrays)
    arrays = bins.astype(np.uint8), zeros(count, dtype=np.uint8)
    yield Case("bytes", size, brighten, lambda x, y: torch.add(x.clamp(max=200), 55, out=y), arrays)
    yield Case("a Jacobi step", square, jacobi, _jacobi, (grid, zeros(side, side)))
    counts = zeros(side // 2, side // 2, dtype=np.int32)
    yield Case("Mandelbrot", f"{side // 2}²", mandelbrot, _mandelbrot, (counts,), 0.01)
    yield Case("a sum by atomics", size, total, lambda x, y: y.add_(x.sum()), (x, zeros(1)))
    arrays = grid, zeros(side)
    yield Case("row sums by `+=`", square, row_sums, lambda x, y: y.add_(x.sum(1)), arrays)
    arrays = bins, zeros(256, dtype=np.int32)
    yield Case("a histogram", size, histogram, lambda x, y: y.add_(x.bincount()), arrays)
    arrays = random.random((4 * side, 3), np.float32), zeros(4 * side, 3)
    yield Case("n-body forces", f"{4 * side:,}", forces, _forces, arrays)
    arrays = random.uniform(1, 510, (count // 16, 2)).astype(np.float32), zeros(512, 512)
    yield Case("a 3×3 splat onto 512²", f"{count // 16:,}", splat, _splat, arrays)
    a = np.ascontiguousarray(grid[: side // 4, : side // 4])
    arrays = a, a, np.zeros_like(a)
    yield Case("matmul", f"{side // 4}³", matmul, lambda a, b, y: y.addmm_(a, b), arrays)


def untuned(case: Case, arrays: list[Any]) -> Callable[[], None]:
    """The kernel as `PYWGSL_OPTIMIZE=0` runs it."""
    twin = kernel(inspect.unwrap(case.mine))
    with mock.patch("pywgsl.jit.launch.OPTIMIZE", False):
        twin(*arrays)
    return lambda: twin(*arrays)


def measure(case: Case, seconds: float) -> list[float]:
    """The times of the kernel, untuned and tuned, and of PyTorch."""
    arrays = [pywgsl.asarray(each) for each in case.arrays]
    tensors = [torch.tensor(each, device=PEER) for each in case.arrays]
    case.mine(*arrays)
    case.peer(*tensors)
    found, wanted = arrays[-1].numpy(), tensors[-1].cpu().numpy()
    if np.mean(~np.isclose(found, wanted, 1e-4, 1e-5 * float(np.abs(wanted).max()))) > case.wrong:
        raise SystemExit(f"{case.name}: the result is not PyTorch's")
    contenders = [ours(untuned(case, arrays)), ours(lambda: case.mine(*arrays))]
    contenders.append(theirs(lambda: case.peer(*tensors)))
    return [each.microseconds for each in race(contenders, seconds, 5)]


def rows(shrink: int, seconds: float) -> Iterator[dict[str, Any]]:
    """`shrink` divides the elements. Times are microseconds."""
    for case in cases(max(8192 // math.isqrt(shrink) // 4 * 4, 16)):
        times = zip(("untuned", "pywgsl", "eager"), measure(case, seconds), strict=True)
        yield {"name": case.name, "size": case.size, **dict(times)}
