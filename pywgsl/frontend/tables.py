"""Constant arrays and long tuples, as memory that code can index at run time."""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from .. import ir
from ..language.datatypes import BOOL, C64, F32, I32, I32_MAX, I32_MIN, I64, U32, U64, Type
from ..language.elements import dtype_of, element_of
from .builder import Builder
from .conversions import constant
from .values import ArrayRef, Value

_ELEMENTS = {"b": BOOL, "i": I32, "u": I32, "f": F32, "c": C64}


def is_constant(array: Any) -> bool:
    """Whether it is a NumPy array that cannot be written, not even through its base."""
    if type(array) is not np.ndarray:
        return False
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        array = array.base
    return array is None or isinstance(array, bytes)


def table(name: str, data: np.ndarray) -> ArrayRef:
    element = cast(Type, element_of(data.dtype))
    memory = ir.Memory(name, "table", element, data.size, data=data.ravel())
    return ArrayRef(ir.Array(name, memory, element, data.shape))


def table_of(b: Builder, array: np.ndarray, name: str) -> Value:
    """Its elements narrow to 32 bits, as literals do, but for integers that would not fit."""
    if not array.ndim:
        return array.item()
    if id(array) not in b.tables:
        element = U32 if array.dtype == np.uint32 else _ELEMENTS.get(array.dtype.kind)
        if element is None:
            raise b.error(f"`{name}` holds {array.dtype}, and a table takes numbers or bools")
        finite = array[np.isfinite(array)]
        extremes = (finite.min(), finite.max()) if finite.size else ()
        if element is I32 and not all(I32_MIN <= int(each) <= I32_MAX for each in extremes):
            element = U64 if array.dtype.kind == "u" else I64
        for extreme in extremes:
            constant(b, extreme.item(), element)
        b.tables[id(array)] = table(name, array.astype(dtype_of(element))), array
        b.tables[id(array)][0].array.memory.unsigned = element is I32 and array.dtype.kind == "u"
    return b.tables[id(array)][0]
