"""Arguments that are made up, for compiling a kernel without a call from Python."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import ir
from ..frontend.values import AnyArray, Tree, parts_of, with_parts
from ..language.datatypes import Type
from ..language.elements import dtype_of
from ..language.primitive import host_value


class StandIn(np.ndarray[Any, Any]):
    """Only its dtype and rank mean anything."""

    element: Type


def example_array(element: Type, rank: int) -> np.ndarray:
    array = StandIn((1,) * rank, dtype_of(element))
    array.element = element
    return array


def stand_in(value: Any) -> Any:
    """An argument of the same kind as a value of the front end."""
    if isinstance(value, AnyArray):
        return example_array(value.item, len(value.shape))
    if isinstance(value, ir.Var):
        return host_value(0, value.type)
    parts = None if isinstance(value, Tree) else parts_of(value)
    value = tuple(value) if isinstance(value, list) else value
    return with_parts(value, list(map(stand_in, parts.values()))) if parts else value
