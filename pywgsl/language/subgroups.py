"""Operations that the threads of a subgroup perform together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .datatypes import ScalarType
from .primitive import INTEGERS, NUMBERS, F, builtin, device_only
from .vectors import vec4u


def subgroup_size() -> int:
    """How many threads a subgroup has on this device."""
    raise device_only("subgroup_size")


def subgroup_lane() -> int:
    """This thread's number within its subgroup."""
    raise device_only("subgroup_lane")


def _subgroup(
    signature: str, over: tuple[ScalarType, ...] = NUMBERS, **fields: Any
) -> Callable[[F], F]:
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
