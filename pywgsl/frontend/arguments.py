"""What the compiler needs to know of a call's arguments.

Everything here is hashable: equal descriptions compile to the same program.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ..language.datatypes import Type


class TupleArgument(NamedTuple):
    """A tuple, named tuple or frozen dataclass of arguments."""

    cls: type
    items: tuple[Any, ...]


class ElementArgument(NamedTuple):
    """A number that is passed as a device array of rank 0."""

    array: Type
    number: Type


class ConstArgument:
    """A compile-time value. Unlike the values themselves, `1`, `1.0` and `True` differ here."""

    __slots__ = ("is_typed", "key", "value")

    def __init__(self, value: Any, key: Any, is_typed: bool = False) -> None:
        self.value, self.key, self.is_typed = value, key, is_typed
        """An `np.int64` is a literal, unless its parameter asks for that type."""

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConstArgument) and self.key == other.key


Argument = Type | ElementArgument | TupleArgument | ConstArgument
"""A type stands for the next of the numbers and arrays that the call passes."""


class Signature(NamedTuple):
    """The kinds of a call's arguments."""

    arguments: tuple[Argument, ...]
    types: tuple[tuple[Any, Type], ...]
    """What each `TypeVar` stands for."""
