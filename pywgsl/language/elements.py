"""The element type for each NumPy dtype or class, and the layout of records in arrays."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import numpy as np

from .annotations import annotations_of
from .datatypes import BF16, BOOL, C64, F32, I32, Field, StructType, Type
from .vectors import CLASSES

_NAMED: dict[Any, Type] = {cls: type for type, cls in CLASSES.items()}
_NAMED |= {float: F32, int: I32, np.bool_: BOOL, np.complex64: C64}
_STRUCTS: dict[int, StructType] = {}
"""By the id of its dtype. NumPy would take two records with the same fields for one."""


def dtype_of(element: Type) -> np.dtype[Any]:
    """Of an array of these elements. A matrix has none, and its rows and columns become axes."""
    if isinstance(element, StructType):
        return element.dtype
    cls = CLASSES[element.scalar if len(element.shape) == 2 else element]
    return np.dtype(np.complex64 if element is C64 else cls)


_ELEMENTS = {
    dtype_of(type): type
    for type in CLASSES
    if type is not BF16 and len(type.shape) < 2 - (type.scalar is BOOL)
}


def element_of(dtype: np.dtype[Any]) -> Type | None:
    """What a kernel sees in an array of this dtype; None if it has no such type."""
    found = _STRUCTS.get(id(dtype)) or _ELEMENTS.get(dtype)
    return found or (BF16 if dtype.kind == "V" and dtype.name == "bfloat16" else None)


def class_of(element: Type) -> Any:
    return element.cls if isinstance(element, StructType) else CLASSES[element]


def type_named_by(annotation: object) -> Type | None:
    """The number, vector or matrix type that a class such as `float` or `vec3f` stands for."""
    if isinstance(annotation, np.dtype):
        found = element_of(annotation)
        return found if found and found.scalar else None
    return _NAMED.get(annotation) if isinstance(annotation, type) else None


def element_named_by(annotation: object) -> Type | None:
    """The same, or a record. It raises TypeError for a record that no array can hold."""
    if isinstance(annotation, np.dtype):
        return element_of(annotation)
    try:
        return _struct(annotation) if is_record_class(annotation) else type_named_by(annotation)
    except RecursionError:
        raise TypeError("an array cannot hold a record that contains itself") from None


def is_record_class(cls: Any) -> bool:
    if not isinstance(cls, type):
        return False
    return hasattr(cls, "_fields") if issubclass(cls, tuple) else dataclasses.is_dataclass(cls)


@functools.cache
def _struct(cls: Any) -> StructType:
    names = getattr(cls, "_fields", None) or [each.name for each in dataclasses.fields(cls)]
    annotations, types = annotations_of(cls), {}
    for name in names:
        written = annotations.get(name)
        if (found := element_named_by(written)) is None:
            shown = getattr(written, "text", None) or getattr(written, "__name__", written)
            raise TypeError(
                f"an array cannot hold `{cls.__name__}`, whose field `{name}` is {shown}; "
                "annotate each field as a number, a vector, a matrix or another record"
            )
        types[name] = found
    if not types:
        raise TypeError(f"an array cannot hold `{cls.__name__}`, which has no fields")
    formats = [(dtype_of(x.scalar), x.shape) if x.shape else dtype_of(x) for x in types.values()]
    # As in C, a field starts at a multiple of its scalars' size. A record is whole words.
    offsets, size = [], 0
    for each in types.values():
        offsets.append(size + -size % (each.scalar.nbytes if each.scalar else 4))
        size = offsets[-1] + each.nbytes
    size += -size % 4
    layout = {"names": names, "formats": formats, "offsets": offsets, "itemsize": size}
    made = np.dtype((np.record, np.dtype(layout)))  # type: ignore[call-overload]
    fields = {name: Field(types[name], offset) for name, offset in zip(names, offsets, strict=True)}
    return _STRUCTS.setdefault(id(made), StructType(cls, fields, made))


def dtype(element: Any) -> np.dtype[Any]:
    """The NumPy dtype of an array of these elements. For a record it is a structured one.

        particles = np.zeros(1000, pywgsl.dtype(Particle))
        particles["mass"] = 1.0

    As in kernels, `float` is f32, `int` is i32 and `complex` is complex64.
    """
    found = element_named_by(element)
    if found and len(found.shape) == 2:
        return np.dtype((np.float32, found.shape))
    return dtype_of(found) if found else np.dtype(element)
