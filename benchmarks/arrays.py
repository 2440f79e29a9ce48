"""Times array functions beside PyTorch eager, once their results agree."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

import pywgsl
import pywgsl.array as xp
from pywgsl import kernel

from .race import PEER, ours, race, theirs


@kernel
def softmax(x: Any) -> Any:
    weights = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return weights / xp.sum(weights, axis=-1, keepdims=True)


@kernel
def layer_norm(x: Any, weight: Any) -> Any:
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    return centred / xp.sqrt(xp.mean(centred**2, axis=-1, keepdims=True) + 1e-5) * weight


def gelu(x: Any, tanh: Any) -> Any:
    return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


@kernel
def fused_gelu(x: Any) -> Any:
    return gelu(x, xp.tanh)


class Case(NamedTuple):
    name: str
    size: str
    mine: Callable[..., Any]
    peer: Callable[..., Any]
    arrays: tuple[np.ndarray, ...]


def cases(side: int) -> Iterator[Case]:
    random, count = np.random.default_rng(0), side * side
    x, size, square = random.standard_normal(count, np.float32), f"{count:,}", f"{side}²"
    grid, keys = x.reshape(side, side), random.integers(-(2**31), 2**31, count, np.int32)

    def alike(name: str, size: str, function: Callable[..., Any], *arrays: np.ndarray) -> Case:
        return Case(name, size, function, function, arrays)

    yield alike("a tiny `x + y`", "256", lambda x, y: x + y, x[:256], x[:256])
    yield alike("`x + y`", size, lambda x, y: x + y, x, x)
    yield alike("`x + row`", square, lambda x, y: x + y, grid, grid[0])
    yield alike("`sum`", size, lambda x: x.sum(), x)
    yield alike("`sum` over axis 0", square, lambda x: x.sum(0), grid)
    yield alike("`sum` over axis 1", square, lambda x: x.sum(1), grid)
    yield alike("`sum` of rows of 4", size, lambda x: x.sum(1), x.reshape(-1, 4))
    yield alike("`argmax`", size, lambda x: x.argmax(), x)
    yield Case("`cumulative_sum`", size, xp.cumulative_sum, lambda x: x.cumsum(0), (x,))
    yield Case("`argsort` of i32", size, xp.argsort, lambda x: x.argsort(stable=True), (keys,))
    yield alike("`x[mask]`", size, lambda x, mask: x[mask], x, x > 0)
    yield Case(
        "a transposed copy", square, lambda x: x.T.copy(), lambda x: x.T.contiguous(), (grid,)
    )
    yield Case("softmax, in a kernel", square, softmax, lambda x: x.softmax(-1), (grid,))
    arrays = grid, grid[0]
    name, peer = "layer norm, in a kernel", lambda x, y: functional.layer_norm(x, y.shape, y)
    yield Case(name, square, layer_norm, peer, arrays)
    yield Case(
        "GELU written out, in a kernel", size, fused_gelu, lambda x: gelu(x, torch.tanh), (x,)
    )
    yield alike("a matrix times a vector", square, lambda x, y: x @ y, *arrays)
    for length in (side // 8, side // 2):
        a = np.ascontiguousarray(grid[:length, :length])
        yield alike("`matmul`", f"{length}³", lambda a, b: a @ b, a, a)


def measure(case: Case, seconds: float) -> list[float]:
    arrays = [pywgsl.asarray(each) for each in case.arrays]
    tensors = [torch.tensor(each, device=PEER) for each in case.arrays]
    found, wanted = case.mine(*arrays).numpy(), case.peer(*tensors).cpu().numpy()
    slack = 1e-4 * float(np.abs(wanted).max()) * (wanted.dtype.kind == "f")
    if found.shape != wanted.shape or not np.allclose(found, wanted, 0, slack):
        raise SystemExit(f"{case.name}: the result is not PyTorch's")
    contenders = [ours(lambda: case.mine(*arrays)), theirs(lambda: case.peer(*tensors))]
    return [each.microseconds for each in race(contenders, seconds, 5)]


def rows(shrink: int, seconds: float) -> Iterator[dict[str, Any]]:
    """`shrink` divides the elements. Times are microseconds."""
    for case in cases(max(8192 // math.isqrt(shrink) // 8 * 8, 16)):
        times = zip(("pywgsl", "eager"), measure(case, seconds), strict=True)
        yield {"name": case.name, "size": case.size, **dict(times)}
