"""Reads of globals, closure variables and attributes, each noted so that none can go stale."""

from __future__ import annotations

import builtins
import enum
import functools
import itertools
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import numpy as np

from ..language.annotations import annotations_of
from ..language.elements import class_of, element_of
from ..language.vectors import Composite
from ..runtime.array import DeviceArray
from ..stdlib.rng import Rng
from .builder import Builder
from .guards import MISSING, Guards, fetch
from .host_arrays import Captured, captured
from .tables import is_constant, table_of
from .values import (
    Method,
    Value,
    field_names,
    is_long_table,
    key_of,
    leaves,
    map_leaves,
    parts_of,
    with_parts,
)

_STABLE_MODULES = ("math", "numpy", "itertools", "typing", "builtins", "pywgsl")


def _read(guards: Guards, holder: Any, name: str) -> Any:
    """Device arrays are fetched at each call, so only their kind has to stay the same."""
    value = guards.read(holder, name)
    if is_long_table(value) or not any(type(leaf) is DeviceArray for leaf in leaves(value)):
        return value
    guards.loosen(holder, name, _kinds)
    positions = itertools.count()

    def marked(leaf: Any, _: str) -> Any:
        position = next(positions)
        getter = functools.partial(_leaf, holder, name, position)
        return Captured((id(holder), name, position), getter) if type(leaf) is DeviceArray else leaf

    return map_leaves(value, "", marked)


def _leaf(holder: Any, name: str, position: int) -> Any:
    value = fetch(holder, name)
    return value if type(value) is DeviceArray else list(leaves(value))[position]


def _kinds(value: Any) -> Any:
    if type(value) is DeviceArray:
        return element_of(value.dtype), len(value.shape), value._memory.device
    parts = parts_of(value)
    return key_of(value) if parts is None else (type(value), *map(_kinds, parts.values()))


def free_name(b: Builder, guards: Guards, function: FunctionType, name: str) -> Value:
    """A closure variable, global or built-in of `function`; MISSING if there is none."""
    free = function.__code__.co_freevars
    if name in free and function.__closure__:
        value = _read(guards, function.__closure__[free.index(name)], "cell_contents")
    elif (value := _read(guards, function.__globals__, name)) is MISSING:
        value = getattr(builtins, name, MISSING)
        guards.tells_all &= getattr(value, "__module__", None) == "builtins"
    return value if value is MISSING else admit(b, value, name)


def attribute(b: Builder, guards: Guards, holder: Any, name: str) -> Value:
    """An attribute of a compile-time object; MISSING if there is none."""
    stable = isinstance(holder, ModuleType) and holder.__name__ in _STABLE_MODULES
    value = fetch(holder, name) if stable else _read(guards, holder, name)
    return value if value is MISSING else admit(b, value, name)


def admit(b: Builder, value: Any, name: str) -> Value:
    """A Python object as a compile-time value. Containers that could change are refused."""
    if isinstance(value, np.generic) and not isinstance(
        value, (np.int32, np.uint32, np.float32, np.bool_, np.complex64, np.uint64)
    ):
        return value.item()
    if isinstance(value, TypeVar) and value in b.types:
        return class_of(b.types[value])
    if isinstance(value, (Composite, type)) or is_long_table(value):
        return value
    if isinstance(value, Rng):
        raise b.error(
            f"`{name}` was made outside the kernel, which could not advance it",
            "Make one for each thread, inside the loop: `rng = Rng(seed, i)`.",
        )
    if type(value) is DeviceArray:
        value = Captured(id(value), itertools.repeat(value).__next__)
    if isinstance(value, Captured):
        return captured(b, value, name)
    if is_constant(value):
        return table_of(b, value, name)
    if isinstance(value, (list, dict, set, bytearray)):
        raise b.error(
            f"`{name}` is a {type(value).__name__}, which could change after the kernel is "
            "compiled",
            "Make it a tuple, or pass the data as an array parameter.",
        )
    if hasattr(type(value), "__array__") and hasattr(value, "shape") and not np.isscalar(value):
        raise b.error(
            f"the array `{name}` is not a parameter of the kernel",
            f"Pass it in, keep it on the device with `asarray`, or make it a constant table "
            f"with `{name}.setflags(write=False)`.",
        )
    if isinstance(value, MethodType):
        return Method(value.__func__, admit(b, value.__self__, name))
    if not isinstance(value, enum.Enum) and (parts := parts_of(value)) is not None:
        b.step(len(parts))
        if field_names(type(value)) is not None:
            check_class(b, type(value))
            if extra := set(getattr(value, "__dict__", ())) - set(parts):
                raise b.error(
                    f"`{name}` has the attribute `{min(extra)}`, which is not one of its fields",
                    "Declare it as a field, or compute it in a property.",
                )
        written = annotations_of(type(value)) if np.int64 in map(type, parts.values()) else {}
        return with_parts(
            value,
            [
                part
                if written.get(key) is type(part) is np.int64
                else admit(b, part, name + f"_{key}" * isinstance(part, Captured))
                for key, part in parts.items()
            ],
        )
    if not isinstance(value, (enum.Enum, bool)):
        plain: Any
        for plain in (int, float, complex, str):
            if isinstance(value, plain):
                return plain(value)
    return value


# The compiler treats a record as its fields, which these methods would contradict.
_REDEFINITIONS = ("getitem", "len", "iter", "bool", "contains", "getattr", "getattribute")


def check_class(b: Builder, cls: type, constructing: bool = False) -> None:
    refused = [
        *_REDEFINITIONS,
        *(["eq", "ne", "lt", "le", "gt", "ge"] if issubclass(cls, tuple) else []),
    ]
    for name in [*refused, *(["post_init"] if constructing else [])]:
        if isinstance(getattr(cls, f"__{name}__", None), FunctionType):
            raise b.error(
                f"`{cls.__name__}` defines `__{name}__`, which kernels do not call",
                "Use a plain `NamedTuple` or dataclass, with ordinary methods.",
            )
