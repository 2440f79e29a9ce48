"""What the `subgroup_*` functions give, from the arguments of all the lanes of one subgroup."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ..backends.python.numbers import held
from ..language.datatypes import Type
from .atomics import ATOMICS

SUBGROUP_SIZE = 32


def exchange(name: str, type: Type, lanes: Sequence[Sequence[Any]]) -> list[Any]:
    """Each lane's result."""
    kind, values = name.removeprefix("subgroup_"), [args[0] for args in lanes]
    if kind == "shuffle":
        return [values[lane % len(values)] for _, lane in lanes]
    if kind == "scan":
        return list(itertools.accumulate(values, _combining("add", type)))
    if kind == "ballot":
        result: Any = sum(value << lane for lane, value in enumerate(values)), 0, 0, 0
    elif kind == "broadcast_first":
        result = values[0]
    else:
        operation = {"sum": "add", "any": "or", "all": "and"}.get(kind, kind)
        result = functools.reduce(_combining(operation, type), values)
    return [result] * len(lanes)


def _combining(operation: str, type: Type) -> Callable[[Any, Any], Any]:
    combine = ATOMICS[operation]
    return lambda a, b: held(list(map(combine, a, b)) if type.shape else combine(a, b), type)
