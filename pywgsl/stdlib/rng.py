"""`Rng`: Blackman and Vigna's xoshiro128**, written in the language."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..language.intrinsics import bitcast
from ..language.parallel import unroll
from ..language.types import Array, i32, u32
from .arithmetic import multiply_high
from .numeric import SUBSTITUTES, pcg_hash


def rotate_left(word: u32, count: Any) -> u32:
    return word << count | word >> 32 - count


def seed_state(state: Array[u32], seed: u32, stream: u32) -> None:
    # Rounds of a Feistel network, so that no two pairs of a seed and a stream start alike.
    for k in unroll(range(8)):
        seed, stream = stream, seed ^ pcg_hash(stream + (0x9E3779B9 * (k + 1) & 0xFFFFFFFF))
        if k >= 4:
            state[k - 4] = stream


def next_word(state: Array[u32]) -> u32:
    a, b, c, d = state[0], state[1], state[2] ^ state[0], state[3] ^ state[1]
    state[0], state[1], state[2], state[3] = a ^ d, b ^ c, c ^ b << 9, rotate_left(d, 11)
    return rotate_left(b * 5, 7) * 9


def next_float(rng: Rng) -> float:
    return float(next_word(rng.state) >> 8) * 2.0**-24


def next_uniform(rng: Rng, low: float = 0.0, high: float = 1.0) -> float:
    return low + (high - low) * next_float(rng)


def next_normal(rng: Rng, loc: float = 0.0, scale: float = 1.0) -> float:
    # Box and Muller's method. The angle stays where a GPU's cosine is accurate.
    radius = math.sqrt(-2.0 * math.log1p(-next_float(rng)))
    return loc + scale * radius * math.cos(math.pi * next_float(rng))


def next_integer(rng: Rng, low: int, high: int | None = None) -> int:
    first, stop = (0, low) if high is None else (low, high)
    assert first < stop, "`integers` needs a range that is not empty"
    count = bitcast(stop, u32) - bitcast(first, u32)
    # Lemire's method: the few words that would favour some results are drawn again.
    word = next_word(rng.state)
    while word * count < count and word * count < (~count + 1) % count:
        word = next_word(rng.state)
    return int(bitcast(bitcast(first, u32) + multiply_high(word, count), i32))


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Rng:
    """A stream of random numbers, the same in plain Python and on every device.

    Each pair of 32-bit integers gives another stream, so a thread makes its own: `Rng(seed, i)`.
    It advances when a helper draws from it too.
    """

    __module__ = "pywgsl"
    state: Any

    def __init__(self, seed: int, stream: int = 0) -> None:
        object.__setattr__(self, "state", np.zeros(4, np.uint32))
        words = (np.uint32(operator.index(each) % 2**32) for each in (seed, stream))
        _quietly(seed_state, self.state, *words)

    def random(self) -> float:
        """A float from 0 up to 1: a multiple of 2⁻²⁴."""
        return _quietly(next_float, self)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """A float between `low` and `high`."""
        return _quietly(next_uniform, self, low, high)

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        """A float from the normal distribution with this mean and standard deviation."""
        return _quietly(next_normal, self, loc, scale)

    def integers(self, low: int, high: int | None = None) -> int:
        """An int of `range(low)`, or of `range(low, high)`. Each is equally likely."""
        return _quietly(next_integer, self, np.int32(low), high and np.int32(high))


def _quietly(function: Callable[..., Any], *args: Any) -> Any:
    """NumPy warns where a u32 wraps."""
    with np.errstate(over="ignore"):
        return function(*args)


SUBSTITUTES.update({Rng.random: next_float, Rng.uniform: next_uniform})
SUBSTITUTES.update({Rng.normal: next_normal, Rng.integers: next_integer})
