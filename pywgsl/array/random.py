"""Arrays of random numbers. Element k, in C order, is the first draw of `Rng(seed, k)`."""

from __future__ import annotations

import math
from typing import Any

from ..language.types import f32, i32
from ..stdlib.rng import Rng
from ._axes import as_shape
from ._function import Device, Operand, program
from ._programs.maps import generated

__all__ = ["integers", "normal", "uniform"]


def _drawn(seed: Any, shape: Any, dtype: Any, draw: Any) -> Any:
    if min((0, *as_shape(shape))) < 0:
        raise ValueError(f"a shape cannot be negative: {as_shape(shape)}")
    count = math.prod(as_shape(shape))
    return generated((count,), dtype, lambda p: draw(Rng(seed, p[0]))).reshape(as_shape(shape))


@program
def uniform(
    seed: Operand, shape: Any, low: float = 0.0, high: float = 1.0, *, device: Device = None
) -> Any:
    """Floats from `low` up to `high`."""
    return _drawn(seed, shape, f32, lambda rng: rng.uniform(low, high))


@program
def normal(
    seed: Operand, shape: Any, loc: float = 0.0, scale: float = 1.0, *, device: Device = None
) -> Any:
    """Floats from a normal distribution with this mean and standard deviation."""
    return _drawn(seed, shape, f32, lambda rng: rng.normal(loc, scale))


@program
def integers(
    seed: Operand, shape: Any, low: int, high: Operand = None, *, device: Device = None
) -> Any:
    """Integers from `low` up to but without `high`, or from 0 up to `low`."""
    first, stop = (0, low) if high is None else (low, high)
    if first >= stop:
        raise ValueError(f"there is no integer from {first} up to {stop}")
    return _drawn(seed, shape, i32, lambda rng: rng.integers(first, stop))
