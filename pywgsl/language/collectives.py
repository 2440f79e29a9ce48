"""Operations that a whole workgroup or subgroup performs together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .parallel import barrier, local_id, shared, uniform_load, unroll, workgroup_size
from .primitive import INTEGERS, NUMBERS, F, builtin, device_only
from .vectors import vec4u

V = TypeVar("V")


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


def workgroup_sum(value: Any) -> Any:
    """The sum of `value` over the workgroup, in every thread."""
    return reduce_workgroup(+value, lambda a, b: a + b)


def workgroup_min(value: Any) -> Any:
    """The least `value` in the workgroup, in every thread. A NaN wins."""
    return reduce_workgroup(value, np.minimum)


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


def subgroup_size() -> int:
    """How many threads a subgroup has on this device."""
    raise device_only("subgroup_size")


def subgroup_lane() -> int:
    """This thread's number within its subgroup."""
    raise device_only("subgroup_lane")


def _subgroup(signature: str, over: tuple[str, ...] = NUMBERS, **fields: Any) -> Callable[[F], F]:
    return builtin(signature, over=over, collective="subgroup", **fields)


@_subgroup("T -> T", wgsl="subgroupAdd")
def subgroup_sum(value: Any) -> Any:
    """The sum of `value` over the subgroup."""
    raise device_only("subgroup_sum")


@_subgroup("T -> T")
def subgroup_min(value: Any) -> Any:
    """The least `value` in the subgroup."""
    raise device_only("subgroup_min")


@_subgroup("T -> T")
def subgroup_max(value: Any) -> Any:
    """The greatest `value` in the subgroup."""
    raise device_only("subgroup_max")


@_subgroup("T -> T", wgsl="subgroupInclusiveAdd")
def subgroup_scan(value: Any) -> Any:
    """The sum of `value` over the lanes up to and including this one."""
    raise device_only("subgroup_scan")


@_subgroup("T -> T", INTEGERS)
def subgroup_and(value: Any) -> Any:
    """The bitwise and of `value` over the subgroup."""
    raise device_only("subgroup_and")


@_subgroup("T -> T", INTEGERS)
def subgroup_or(value: Any) -> Any:
    """The bitwise or of `value` over the subgroup."""
    raise device_only("subgroup_or")


@_subgroup("T -> T", INTEGERS)
def subgroup_xor(value: Any) -> Any:
    """The bitwise exclusive or of `value` over the subgroup."""
    raise device_only("subgroup_xor")


@_subgroup("bool -> bool")
def subgroup_any(condition: bool) -> bool:
    """Whether `condition` holds in any lane."""
    raise device_only("subgroup_any")


@_subgroup("bool -> bool")
def subgroup_all(condition: bool) -> bool:
    """Whether `condition` holds in every lane."""
    raise device_only("subgroup_all")


@_subgroup("bool -> vec4u")
def subgroup_ballot(condition: bool) -> vec4u:
    """One bit for each lane, set where `condition` holds."""
    raise device_only("subgroup_ballot")


@_subgroup("T -> T")
def subgroup_broadcast_first(value: Any) -> Any:
    """The first lane's `value`."""
    raise device_only("subgroup_broadcast_first")


def _no_such_lane(value: Any, lane: Any) -> str | None:
    return None if lane is None or lane < 128 else "a subgroup has at most 128 lanes"


@_subgroup("T word -> T", objection=_no_such_lane)
def subgroup_shuffle(value: Any, lane: int) -> Any:
    """The `value` of the given lane."""
    raise device_only("subgroup_shuffle")
