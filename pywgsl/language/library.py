"""What pywgsl's array functions are written with, besides the public language."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .primitive import F, device_only


class ArrayKind(NamedTuple):
    """What is known of an array at compile time."""

    ndim: int
    dtype: np.dtype[Any]


class NumberKind(NamedTuple):
    """Stands for a number that is only known at run time."""

    dtype: np.dtype[Any]

    def __repr__(self) -> str:
        return "a number that is only known at run time"


def at_compile_time(function: F) -> F:
    """Have the compiler call a function as plain Python, with kinds for arrays and numbers.

    An error that it raises for its arguments becomes a `CompileError`.
    """
    function.__dict__["at_compile_time"] = True
    return function


def fold(count: int, term: Callable[[int], Any], combine: Callable[..., Any], start: Any) -> Any:
    """`term(k)` for each k below `count`, combined in any order. `start` must change nothing.

    It stands directly in a `threads` loop that stores one result, and `count` comes from the host.
    `transforms.fusion.teams` shares the terms out among threads.
    """
    return functools.reduce(combine, map(term, range(count)), start)


def shared_barrier() -> None:
    """A `barrier()` that only orders shared arrays. One that orders storage too is far slower."""
    raise device_only("shared_barrier")


def unravel(flat: int, shape: Sequence[int]) -> tuple[int, ...]:
    """The point that comes `flat`-th in a shape, which has so many."""
    return tuple(map(int, np.unravel_index(flat, shape)))


def unshared(array: Any, other: Any) -> Any:
    """In host code, `array`, or a copy of it if it is in the same memory as `other`."""
    raise device_only("unshared")
