"""What derived code calls: small sums and guards, the order of checkpoints, and whole arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..language.derivatives import custom_vjp
from ..language.intrinsics import count_one_bits, select, unpack2x16float
from ..language.parallel import threads, unroll
from ..language.types import bf16
from ..language.vectors import vec2f
from .arrays import empty, empty_like
from .numeric import cdiv, pack2x16float
from .storage import bfloat_bits, unpacked

FAN_IN = 8


def if_used(cotangent: Any, value: Any) -> Any:
    # What was computed and never used adds nothing, not even a NaN.
    return np.where(np.equal(cotangent, 0.0) & np.isnan(value), 0.0, value)


def rows_if_used(cotangent: Any, value: Any) -> Any:
    rows = range(len(value))
    return np.array(
        [if_used(cotangent[k] if np.shape(cotangent) else cotangent, value[k]) for k in rows]
    )


def magnitude(x: Any) -> Any:
    return abs(x).sum() if np.shape(x) else abs(x)


def summed(x: Any) -> Any:
    return x.sum()


def conjugated(z: complex) -> complex:
    return z.conjugate()


def if_equal(value: Any, first: int, second: int) -> Any:
    return select(0.0, value, first == second)


# A loop is reversed from checkpoints. `resume_…` gives the kept round to go on from on the way to
# `target`, and `slot_…` the place for a round on that way, or -1 if it is not to be kept.


def resume_by_bits(target: int, rounds: int, slots: Any) -> int:
    """The round is `target + 1` without its lowest set bit, so each bit needs one slot."""
    first = select((target + 1) & target, 0, target == rounds - 1)
    return first if slots is None else highest_bits(first, slots - 1)


def highest_bits(n: int, count: int) -> int:
    while count_one_bits(n) > count:
        n &= n - 1
    return n


def slot_by_bits(round: int, target: int, rounds: int, slots: Any) -> int:
    slot = count_one_bits(round)
    return slot if slots is None else select(slot, -1, slot >= slots)


def resume_by_roots(target: int, rounds: int, slots: Any) -> int:
    stride = math.isqrt(rounds)
    kept = select(target + 1 - stride, target, (target + 1) % stride != 0)
    return select(kept, 0, target == rounds - 1)


def slot_by_roots(round: int, target: int, rounds: int, slots: Any) -> int:
    """Every √n-th round is kept, and each one since the last of those."""
    stride = math.isqrt(rounds)
    whole, rest = round // stride, round % stride
    return select(-1, whole + rest, (rest == 0) | (whole == target // stride))


def add_gradient(total: Any, part: Any) -> None:
    for point in threads(total.shape):
        total[point] += part[point]


def convert(x: Any, dtype: Any) -> Any:
    result = empty_like(x, dtype)
    for point in threads(x.shape):
        result[point] = x[point]
    return result


def reduce_in_order(values: Any, combine: Any, neutral: Any) -> Any:
    """A reduction as a tree over neighbours. The first of equals wins, and nothing is divided."""
    while len(values) > 1:
        level = empty(cdiv(len(values), FAN_IN), values.dtype)
        for i in threads(len(level)):
            total = values[FAN_IN * i]
            for k in unroll(range(1, FAN_IN)):
                if FAN_IN * i + k < len(values):
                    total = combine(total, values[FAN_IN * i + k])
            level[i] = total
        values = level
    return values[0] if len(values) else neutral


@custom_vjp(lambda g, y, x, dtype: (g, None))
def narrowed(x: float, dtype: Any) -> float:
    """`f16(x)` or `bf16(x)`, where a derivative is taken."""
    if dtype is bf16:
        return unpacked(bfloat_bits(x), dtype)
    return unpack2x16float(pack2x16float(vec2f(x, 0.0))).x


def _clip_backward(g: Any, y: Any, x: Any, low: Any, high: Any) -> tuple[Any, Any, Any]:
    inside, below = np.equal(x, y), (x < low) & (low < high)
    parts = np.where(inside, g, 0.0), np.where(below, g, 0.0), np.where(inside | below, 0.0, g)
    pairs = tuple(zip(parts, (x, low, high), strict=True))
    return tuple(d.sum() if np.shape(d) != np.shape(own) else d for d, own in pairs)  # type: ignore[return-value]


@custom_vjp(_clip_backward)
def clip(x: Any, low: Any, high: Any) -> Any:
    """`np.clip`, where a derivative is taken: at a bound, all of that goes to `x`."""
    return np.minimum(np.maximum(x, low), high)
