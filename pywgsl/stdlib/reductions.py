"""How a loop's threads combine their values, and how the device sizes a launch.

Each thread combines its iterations, each workgroup its threads, and one last workgroup the others.
The order depends only on the loop's count, so the result has the same bits every time.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import BOOL, F32, ScalarType
from ..language.intrinsics import bitcast
from ..language.parallel import local_id, workgroup_size
from ..language.primitive import PRIMITIVES, Primitive
from ..language.types import Array, Array2D, i64, u32, u64
from ..language.vectors import vec2i, vec2u
from .collectives import reduce_workgroup
from .numeric import cdiv

BUSY = 2048
"""So many workgroups keep any GPU busy."""
ROUNDS = 128
"""The most iterations that a thread adds up in a row, which bounds the rounding error."""
MOST = 65535


def add(a: Any, b: Any) -> Any:
    return a + b


def multiply(a: Any, b: Any) -> Any:
    return a * b


def every(a: Any, b: Any) -> Any:
    return a & b


def either(a: Any, b: Any) -> Any:
    return a | b


def toggle(a: Any, b: Any) -> Any:
    return a ^ b


def least(a: Any, b: Any) -> Any:
    return min(a, b)


def greatest(a: Any, b: Any) -> Any:
    return max(a, b)


def nan_least(a: Any, b: Any) -> Any:
    return np.minimum(a, b)


def nan_greatest(a: Any, b: Any) -> Any:
    return np.maximum(a, b)


COMBINERS: dict[Primitive, Callable[[Any, Any], Any]] = {
    ops.ADD: add,
    ops.MULTIPLY: multiply,
    ops.BIT_AND: every,
    ops.BIT_OR: either,
    ops.BIT_XOR: toggle,
    intrinsics.MIN: least,
    intrinsics.MAX: greatest,
    PRIMITIVES[np.minimum]: nan_least,
    PRIMITIVES[np.maximum]: nan_greatest,
}


def neutral(primitive: Primitive, scalar: ScalarType) -> Any:
    """The value that changes nothing that it is combined with."""
    combine = COMBINERS[primitive]
    ends = (-math.inf, math.inf) if scalar is F32 else scalar.limits
    if combine in (least, nan_least, greatest, nan_greatest):
        return ends[combine in (least, nan_least)]
    return -1 if combine is every and scalar is not BOOL else int(combine in (multiply, every))


def workgroups_for(count: int, unit: Any) -> int:
    needed = cdiv(count, unit)
    return min(needed, max(BUSY, cdiv(needed, ROUNDS)), MOST)


def rounds_from(first: int, count: int, stride: int) -> int:
    return int((u32(max(count - first, 0)) + u32(stride - 1)) // u32(stride))


def stored(value: Any, dtype: Any) -> Any:
    return dtype(value) if isinstance(value, bool) else bitcast(value, dtype)


def leave_partial(partials: Array2D[Any], row: int, group: int, value: Any, combine: Any) -> None:
    total = reduce_workgroup(value, combine)
    if local_id() == 0:
        words = tuple(bitcast(total, vec2u)) if isinstance(total, i64 | u64 | complex) else (total,)
        for k, word in enumerate(words):
            partials[row + k, group] = stored(word, partials.dtype)


def finish_total(partials: Array2D[Any], row: int, count: int, total: Any, combine: Any) -> Any:
    for group in range(local_id(), count, workgroup_size()):
        value = partials[row, group]
        if isinstance(total, i64 | u64 | complex):
            value = vec2i(value, partials[row + 1, group])
        total = combine(
            total, value != 0 if isinstance(total, bool) else bitcast(value, type(total))
        )
    return reduce_workgroup(total, combine)


def fold_workgroups(counts: Array[int], count: int, unit: Any) -> None:
    # More than 65,535 workgroups do not fit on one axis.
    groups = cdiv(count, unit)
    rows = max(cdiv(groups, MOST), 1)
    counts[0], counts[1], counts[2] = cdiv(groups, rows), rows, 1
