"""`minimum` and its gradient, for one element."""

import math
from typing import Any

import numpy as np

from pywgsl import bitcast, elementwise, u32


@elementwise
def smaller(a: Any, b: Any) -> Any:
    return a & b if isinstance(a, bool) else np.minimum(a, b)


@elementwise
def smaller_low_word(a_low: int, a_high: int, b_low: int, b_high: int) -> int:
    """Of two int64. Its high word is just the smaller high word."""
    if a_high == b_high:
        return bitcast(min(bitcast(a_low, u32), bitcast(b_low, u32)), int)
    return a_low if a_high < b_high else b_low


@elementwise
def share(grad: float, own: float, other: float) -> float:
    """The part of the gradient that goes to `own`."""
    if math.isnan(own) or math.isnan(other) or own < other:
        return grad
    return 0.5 * grad if own == other else 0.0
