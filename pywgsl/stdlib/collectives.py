"""Operations that a whole workgroup performs together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..language.derivatives import custom_vjp
from ..language.intrinsics import select
from ..language.parallel import barrier, local_id, shared, uniform_load, unroll, workgroup_size

V = TypeVar("V")


def _to_all(g: Any, result: Any, value: Any) -> Any:
    return workgroup_sum(g)


def _to_first(g: Any, result: Any, value: Any) -> Any:
    return select(0.0, workgroup_sum(g), local_id() == 0)


@custom_vjp(_to_first)
def broadcast_first(value: V) -> V:
    chosen = shared(type(value), 1, zero=False)
    if local_id() == 0:
        chosen[0] = value
    return uniform_load(chosen)


def workgroup_uniform(value: Any) -> Any:
    """Thread 0's `value`, in every thread, as a value on which a `barrier()` may depend."""
    if isinstance(value, tuple):
        return tuple(broadcast_first(item) for item in value)
    return broadcast_first(value)


def reduce_workgroup(value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    size, thread = workgroup_size(), local_id()
    partial = shared(type(value), size, zero=False)
    partial[thread] = value
    for level in reversed(unroll(range((size - 1).bit_length()))):
        half = 1 << level
        barrier()
        if thread < min(half, size - half):
            partial[thread] = combine(partial[thread], partial[thread + half])
    return uniform_load(partial)


@custom_vjp(_to_all)
def workgroup_sum(value: Any) -> Any:
    """The sum of `value` over the workgroup, in every thread."""
    return reduce_workgroup(+value, lambda a, b: a + b)


def among_equals(g: Any, extreme: Any, value: Any) -> Any:
    wins = np.where(np.equal(value, extreme), 1.0, 0.0)
    return wins * workgroup_sum(g) / workgroup_sum(wins)


@custom_vjp(among_equals)
def workgroup_min(value: Any) -> Any:
    """The least `value` in the workgroup, in every thread. A NaN wins."""
    return reduce_workgroup(value, np.minimum)


@custom_vjp(among_equals)
def workgroup_max(value: Any) -> Any:
    """The greatest `value` in the workgroup, in every thread. A NaN wins."""
    return reduce_workgroup(value, np.maximum)


def workgroup_scan(value: Any, exclusive: bool = False) -> Any:
    """The sum of `value` over the threads up to this one; without this one if `exclusive`."""
    size, thread = workgroup_size(), local_id()
    total = +value
    sums = shared(type(total), size, zero=False)
    for level in unroll(range((size - 1).bit_length())):
        sums[thread] = total
        barrier()
        if thread >= 1 << level:
            total += sums[max(thread - (1 << level), 0)]
        barrier()
    if exclusive:
        sums[thread] = total
        barrier()
        total = sums[max(thread - 1, 0)] if thread > 0 else type(total)(0)
        barrier()
    return total
