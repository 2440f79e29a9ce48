"""ATen's pointwise operators, as functions of scalars. Each has the name of its operator.

The operands, which are the parameters before any `*`, already have one type.
"""

from __future__ import annotations

import builtins
import math
from typing import Any

import numpy as np

from .. import array as xp
from .. import precise, select
from ..array import _scalars

_SAME = """
abs acosh asinh atan atan2 atanh bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift
bitwise_xor ceil copysign cos cosh exp expm1 floor floor_divide hypot isinf isnan log log10 log1p
log2 logaddexp logical_and logical_not logical_or logical_xor maximum minimum reciprocal remainder
round signbit sin sinh sqrt tanh trunc
"""
_RENAMED = {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"}
_RENAMED |= {
    "ge": "greater_equal",
    "neg": "negative",
    "mul": "multiply",
    "bitwise_not": "bitwise_invert",
}
FROM_ARRAYS = {name: name for name in _SAME.split()} | _RENAMED
"""Those that an array function already is."""


def add(x: Any, other: Any, *, alpha: Any = 1) -> Any:
    return xp.add(x, other if alpha == 1 else xp.multiply(other, alpha))


def sub(x: Any, other: Any, *, alpha: Any = 1) -> Any:
    return xp.subtract(x, other if alpha == 1 else xp.multiply(other, alpha))


def div(x: Any, other: Any, *, rounding_mode: Any = None) -> Any:
    if rounding_mode == "floor":
        return xp.floor_divide(x, other)
    if rounding_mode is None or isinstance(x, float):
        return x / other if rounding_mode is None else np.trunc(x / other)
    return xp.floor_divide(x - fmod(x, other), other)


def fmod(x: Any, other: Any) -> Any:
    if isinstance(x, float):
        return math.fmod(x, other)
    rest = xp.remainder(x, other)
    return rest - other if rest != 0 and (x < 0) != (other < 0) else rest


def pow(x: Any, exponent: Any) -> Any:
    return xp.pow(x, exponent)


def sign(x: Any) -> Any:
    return x if isinstance(x, bool) else type(x)(0) if _scalars.is_nan(x) else xp.sign(x)


def where(condition: Any, x: Any, other: Any) -> Any:
    return select(other, x, condition != 0)


def clamp(x: Any, min: Any = None, max: Any = None) -> Any:
    raised = x if min is None else xp.maximum(x, min)
    return raised if max is None else xp.minimum(raised, max)


def hardtanh(x: Any, min_val: Any, max_val: Any) -> Any:
    return clamp(x, min_val, max_val)


def relu(x: Any) -> Any:
    """It moves bits, so that a NaN stays one."""
    return select(x, type(x)(0), (x <= 0) & (not _scalars.is_nan(x)))


def leaky_relu(x: float, negative_slope: float) -> float:
    return x * select(negative_slope, 1.0, x > 0)


def elu(x: float, alpha: float, scale: float, input_scale: float) -> float:
    return scale * (x if x > 0 else alpha * math.expm1(x * input_scale))


def asin(x: float) -> float:
    """A driver's own may be off by 4e-4."""
    return xp.atan2(x, np.sqrt((1 - x) * (1 + x)))


def acos(x: float) -> float:
    return xp.atan2(np.sqrt((1 - x) * (1 + x)), x)


@precise
def tan(x: float) -> float:
    """A driver's own loses its digits near a pole. Here π/2 is taken off in three parts."""
    turns = np.rint(x * (2 / math.pi))
    rest = x - turns * 1.5703125 - turns * 4.837512969970703e-4 - turns * 7.549789954891882e-8
    square = rest * rest
    odd, even = rest * (945 + square * (square - 105)), 945 + square * (15 * square - 420)
    return math.tan(x) if builtins.abs(x) > 1e4 else odd / even if turns % 2 == 0 else -even / odd


def rsqrt(x: float) -> float:
    return 1 / np.sqrt(x)


def exp2(x: float) -> float:
    return np.exp2(x)


def erf(x: float) -> float:
    return math.erf(x)


def erfc(x: float) -> float:
    return math.erfc(x)


def lgamma(x: float) -> float:
    return math.lgamma(x)


def sigmoid(x: float) -> float:
    small = math.exp(-builtins.abs(x))
    return select(small, 1.0, x >= 0) / (1 + small)


def silu(x: float) -> float:
    return x * sigmoid(x)


def hardsigmoid(x: float) -> float:
    return clamp(x / 6 + 0.5, 0.0, 1.0)


def hardswish(x: float) -> float:
    return x * hardsigmoid(x)


def gelu(x: float, *, approximate: Any = "none") -> float:
    if approximate == "tanh":
        return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))
    return 0.5 * x * (1 + math.erf(x * math.sqrt(0.5)))
