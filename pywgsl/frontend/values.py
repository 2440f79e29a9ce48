"""The values that expressions evaluate to.

A value is an `ir.Var` (known at run time), a container of values (a tuple, list, named tuple,
dataclass or one of the `Tree` classes), or any other Python object, known at compile time.
A plain `int` or `float` is a literal that takes the type of what it meets; a NumPy scalar has its
own type.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .. import ir
from ..language.datatypes import BOOL, C64, F32, I32, I64, U32, U64, Path, Type
from ..language.elements import is_record_class
from ..language.vectors import Composite

Value = Any


class Tree:
    """A container that only the compiler makes. Its `parts` are values; the rest is its `key`."""

    description = ""

    def parts(self) -> dict[str, Value]:
        raise NotImplementedError

    def with_parts(self, parts: Sequence[Value]) -> Any:
        raise NotImplementedError

    def key(self) -> Any:
        return None


@dataclass(eq=False, repr=False)
class HostArray(Tree):
    """An array as host code holds it: in a variable, with its shape beside it."""

    name: str
    handle: Value
    shape: tuple[Value, ...]
    description = "an array"

    @property
    def item(self) -> Type:
        return self.handle.type.element

    def parts(self) -> dict[str, Value]:
        return {"": self.handle} | dict(zip(axis_labels(len(self.shape)), self.shape, strict=True))

    def with_parts(self, parts: Sequence[Value]) -> HostArray:
        return HostArray(self.name, parts[0], tuple(parts[1:]))

    def key(self) -> Any:
        return self.handle.type


def axis_labels(rank: int) -> list[str]:
    return {1: ["len"], 2: ["rows", "columns"]}.get(rank, [f"shape{k}" for k in range(rank)])


@dataclass(eq=False, repr=False)
class ArrayRef(Tree):
    """An array on the device, or the sub-array at `start` once `depth` axes are indexed."""

    array: ir.Array
    depth: int = 0
    start: Value = 0
    description = "an array"

    @property
    def item(self) -> Type:
        return self.array.element

    @property
    def name(self) -> str:
        return self.array.name

    @property
    def shape(self) -> tuple[Value, ...]:
        return self.array.shape[self.depth :]

    def parts(self) -> dict[str, Value]:
        return {"start": self.start} if self.depth else {}

    def with_parts(self, parts: Sequence[Value]) -> ArrayRef:
        return ArrayRef(self.array, self.depth, *parts)

    def key(self) -> Any:
        return self.array, self.depth


AnyArray = HostArray | ArrayRef


@dataclass(eq=False, repr=False)
class Range(Tree):
    """A `range` with a bound that is known only at run time."""

    start: Value
    stop: Value
    step: Value
    description = "a range"

    def parts(self) -> dict[str, Value]:
        return {"start": self.start, "stop": self.stop, "step": self.step}

    def with_parts(self, parts: Sequence[Value]) -> Range:
        return Range(*parts)


@dataclass(eq=False, repr=False)
class Method(Tree):
    """A function with its `self`."""

    function: Any
    receiver: Value
    description = "a method"

    def parts(self) -> dict[str, Value]:
        return {"self": self.receiver}

    def with_parts(self, parts: Sequence[Value]) -> Method:
        return Method(self.function, parts[0])

    def key(self) -> Any:
        return self.function


@dataclass(eq=False, repr=False)
class Partial(Tree):
    """What `functools.partial` gives."""

    function: Value
    args: tuple[Value, ...]
    keywords: dict[str, Value]
    description = "a function"

    def parts(self) -> dict[str, Value]:
        return {".func.": self.function, ".args.": self.args} | self.keywords

    def with_parts(self, parts: Sequence[Value]) -> Partial:
        return Partial(parts[0], parts[1], dict(zip(self.keywords, parts[2:], strict=True)))


@dataclass(eq=False, repr=False)
class Derivative(Tree):
    """A function that is derived from another.

    `kind` is "grad" or "value_and_grad"; "pullback" or "pushforward", which first take a cotangent
    or the tangents; or "value", which is the function on copies of its arrays. Each of `paths`
    leads, by positions, to a part of the arguments that is differentiated.
    """

    function: Value
    kind: str
    paths: tuple[tuple[int, ...], ...]
    several: bool = True
    """Whether its gradients come as a tuple."""
    has_aux: bool = False
    description = "a function"

    def parts(self) -> dict[str, Value]:
        return {".function.": self.function}

    def with_parts(self, parts: Sequence[Value]) -> Derivative:
        return dataclasses.replace(self, function=parts[0])

    def key(self) -> Any:
        return self.kind, self.paths, self.several, self.has_aux


def gradient_of(function: Value, kind: str, argnums: Any, has_aux: Any) -> Derivative:
    several = isinstance(argnums, (tuple, list))
    positions = tuple(argnums) if several else (argnums,)
    if not positions or not all(isinstance(x, (int, np.integer)) for x in positions):
        raise TypeError(f"`argnums` must be an int or a tuple of ints, not {describe(argnums)}")
    if len(set(positions)) < len(positions):
        raise TypeError(f"`argnums` names an argument twice: {positions}")
    return Derivative(function, kind, tuple((int(x),) for x in positions), several, bool(has_aux))


class Transient:
    """A value that is used up where it stands, as an iterator is: no name may hold it."""

    description = "an iterator"


@dataclass(eq=False, repr=False)
class Stream(Transient):
    """An iterator whose length is known at compile time. Advancing it may emit statements."""

    items: Iterator[Value]


@dataclass(eq=False, repr=False)
class Counted(Transient):
    """An iterator whose length is known at run time."""

    length: Value
    item: Callable[[Value], Value]


@dataclass(eq=False, repr=False)
class Grid(Transient):
    """What `threads(...)` and `workgroups(...)` give."""

    extents: tuple[Value, ...]
    yields_tuples: bool
    size: tuple[int, ...]
    grouped: bool
    ranges: tuple[Value, ...] = ()
    """For each axis, the range that it goes through, or None if it counts from 0."""
    description = "a parallel loop"


@dataclass(frozen=True)
class Hole:
    """Stands for a run-time value of some type in a template of a value."""

    type: Type


_LITERALS: dict[type, Type] = {bool: BOOL, int: I32, float: F32, complex: C64}
_TYPED: dict[type, Type] = {np.int32: I32, np.uint32: U32, np.float32: F32, np.bool_: BOOL}
_TYPED |= {np.int64: I64, np.uint64: U64, np.complex64: C64}


def type_of(value: Value) -> Type | None:
    """The type of a number, vector or matrix; None for any other value."""
    cls = type(value)
    if cls is ir.Var or cls is Hole or isinstance(value, Composite):
        return value.type
    known = _LITERALS.get(cls) or _TYPED.get(cls)
    if known is None and isinstance(value, enum.Enum) and isinstance(value, (int, float)):
        return I32 if isinstance(value, int) else F32
    return known


def is_long_table(value: Value) -> bool:
    """Whether it is a tuple of so many literals that going through them one by one would show."""
    return type(value) is tuple and len(value) > 128 and set(map(type, value)) <= _LITERALS.keys()


def is_literal(value: Value) -> bool:
    return isinstance(value, (int, float))


def _field_names(cls: Any) -> tuple[str, ...] | None:
    """The fields of a record; None for any other class."""
    if issubclass(cls, tuple):
        return getattr(cls, "_fields", None)
    ours = issubclass(cls, (Tree, Hole))
    if dataclasses.is_dataclass(cls) and not ours:
        if getattr(cls, "__dataclass_params__").frozen or users_class(cls) is not cls:  # noqa: B009
            return tuple(field.name for field in dataclasses.fields(cls))
    return None


field_names: Callable[[Any], tuple[str, ...] | None] = functools.lru_cache(256)(_field_names)


@functools.cache
def record_class(cls: type) -> type:
    """The class of a record's values. That of a plain dataclass is a subclass.

    Its own instances can change, so a global one, or `self`, is an object like any other.
    """
    if field_names(cls) is not None:
        return cls
    return type(cls.__name__, (cls,), {"_stands_for": cls, "__module__": cls.__module__})


def is_generated(method: Any) -> bool:
    """Whether `dataclasses` or `namedtuple` wrote it. Pickling may have lost its file's name."""
    name = getattr(getattr(method, "__code__", None), "co_qualname", "")
    return name == "<lambda>" or name.startswith("__create_fn__")


def users_class(cls: Any) -> type:
    return vars(cls).get("_stands_for", cls)


def as_record(value: Any) -> Any:
    """The fields that a plain dataclass has now, as a value. Anything else stays as it is."""
    cls: Any = type(value)
    if field_names(cls) is not None or isinstance(value, Tree) or not is_record_class(cls):
        return value
    return assemble(record_class(cls), [getattr(value, x.name) for x in dataclasses.fields(cls)])


def assemble(cls: Any, items: Sequence[Value]) -> Value:
    """A tuple, list, named tuple or dataclass, made without running its constructor."""
    if cls is list:
        return list(items)
    if issubclass(cls, tuple):
        return tuple.__new__(cls, items)
    record: Any = object.__new__(cls)
    for each, item in zip(dataclasses.fields(cls), items, strict=True):
        object.__setattr__(record, each.name, item)
    return record


def parts_of(value: Value) -> dict[str, Value] | None:
    """What a container holds, each part under a name; None for a leaf."""
    cls: type = type(value)
    if cls is ir.Var or cls in _LITERALS:
        return None
    if isinstance(value, Tree):
        return value.parts()
    if (names := field_names(cls)) is not None:
        return {name: getattr(value, name) for name in names}
    if isinstance(value, (tuple, list)):
        return {str(position): item for position, item in enumerate(value)}
    return None


def with_parts(value: Value, parts: Sequence[Value]) -> Value:
    return value.with_parts(parts) if isinstance(value, Tree) else assemble(type(value), parts)


def container_key(value: Value) -> Any:
    return type(value), value.key() if isinstance(value, Tree) else None


def map_leaves(value: Value, name: str, change: Callable[[Value, str], Value]) -> Value:
    """`value` with `change(leaf, its name)` for each leaf. Names go on from `name`."""
    if type(value) is ir.Var or (parts := parts_of(value)) is None:
        return change(value, name)
    changed = [map_leaves(part, part_name(name, key), change) for key, part in parts.items()]
    return with_parts(value, changed)


def part_name(name: str, key: str) -> str:
    return key[1:] if key[:1] == "." else f"{name}.{key}" if name and key else name or key


def leaves(value: Value) -> Iterator[Value]:
    parts = parts_of(value)
    if parts is None:
        yield value
    else:
        for part in parts.values():
            yield from leaves(part)


def arrays_in(value: Value) -> Iterator[ArrayRef]:
    if isinstance(value, ArrayRef):
        yield value
    for part in (parts_of(value) or {}).values():
        yield from arrays_in(part)


def hole_paths(value: Value, path: Path = ()) -> Iterator[Path]:
    """The way to each hole of a template; () for one in anything but tuples and records."""
    if isinstance(value, Hole):
        yield path
    elif isinstance(value, Tree):
        yield from (() for leaf in leaves(value) if isinstance(leaf, Hole))
    else:
        record = type(value).__name__ if field_names(type(value)) else ""
        for key, part in (parts_of(value) or {}).items():
            yield from hole_paths(part, (*path, (record, key)))


def is_static(value: Value) -> bool:
    """Whether all of `value` is known at compile time."""
    return not isinstance(value, (ArrayRef, Transient, ir.Var)) and all(
        map(is_static, (parts_of(value) or {}).values())
    )


_BY_VALUE = (int, str, bytes, type(None), enum.Enum, np.dtype, Hole, type, FunctionType)


def key_of(value: Value) -> Any:
    """A hashable summary that is equal only for values that compile alike."""
    if type(value) is ir.Var:
        return value
    if isinstance(value, _BY_VALUE):
        return type(value), value
    if isinstance(value, (float, complex, np.generic, Composite, range)):
        return type(value), repr(value)
    if is_long_table(value):
        return tuple, repr(value)
    if isinstance(value, MethodType):
        return MethodType, value.__func__, key_of(value.__self__)
    if (parts := parts_of(value)) is not None:
        return container_key(value), tuple(parts), tuple(map(key_of, parts.values()))
    return _Identity(value)


class _Identity:
    """Compares by identity, and keeps the object alive so that its id is not used again."""

    def __init__(self, target: object) -> None:
        self.target = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.target is other.target


def describe(value: Value) -> str:
    """What `value` is, for an error message: "an f32", "a tuple of 3", "None"."""
    if (found := type_of(value)) is not None:
        return a_type(found)
    if isinstance(value, (Tree, Transient)):
        return value.description
    if value is None:
        return "None"
    if type(value) in (tuple, list):
        return f"a {type(value).__name__} of {len(value)}"
    if isinstance(value, ModuleType):
        return f"the module {value.__name__}"
    if isinstance(value, type):
        return f"the class {value.__name__}"
    name = "function" if callable(value) else type(value).__name__
    return f"{'an' if name[0] in 'AEIOUaeio' else 'a'} {name}"


def a_type(type: Type) -> str:
    return f"{'an' if str(type)[0] in 'if' and type.scalar else 'a'} {type}"
