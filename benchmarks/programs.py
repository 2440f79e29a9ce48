"""Times kernels that are whole programs beside PyTorch, once their results agree."""

import argparse
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import pywgsl
from pywgsl import Array, empty_like, f32, kernel, threads

from .race import CUDA, PEER, hardware, ours, race, theirs


@kernel
def total(x: Array[f32]) -> float:
    result = 0.0
    for i in threads(len(x)):
        result += x[i]
    return result


@kernel
def standardised(x: Array[f32]) -> Array[f32]:
    mean, squares, out = total(x) / len(x), 0.0, empty_like(x)
    for i in threads(len(x)):
        squares += (x[i] - mean) ** 2
    scale = 1 / math.sqrt(squares / len(x))
    for i in threads(len(x)):
        out[i] = (x[i] - mean) * scale
    return out


def cases(count: int) -> Iterator[tuple[str, Callable[..., Any], Callable[..., Any], np.ndarray]]:
    random = np.random.default_rng(0)
    x = random.random(count, np.float32)
    yield "a sum", total, torch.sum, x
    yield "a sum", total, torch.sum, x[: count // 64]
    yield "standardising", standardised, lambda x: (x - x.mean()) / x.std(correction=0), x


def measure(
    mine: Callable[..., Any], peer: Callable[..., Any], values: np.ndarray, seconds: float
) -> list[float]:
    array, tensor = pywgsl.asarray(values), torch.from_numpy(values).to(PEER)
    np.testing.assert_allclose(mine(array).numpy(), peer(tensor).cpu(), rtol=1e-5, atol=1e-5)
    contenders = [ours(lambda: mine(array)), theirs(lambda: peer(tensor))]
    return [each.microseconds for each in race(contenders, seconds, 5)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.programs", description=__doc__)
    parser.add_argument("--count", type=int, default=2**26 if CUDA else 2**20, help="of elements")
    parser.add_argument("--seconds", type=float, default=0.1, help="the length of one sample")
    options = parser.parse_args()
    print(*hardware().values(), sep="; ")
    print("\n| program | elements | pywgsl µs | PyTorch µs | speed-up |\n|---|--:|--:|--:|--:|")
    for name, mine, peer, values in cases(options.count):
        own, other = measure(mine, peer, values, options.seconds)
        print(f"| {name} | {len(values):,} | {own:,.0f} | {other:,.0f} | {other / own:.2f}× |")


if __name__ == "__main__":
    main()
