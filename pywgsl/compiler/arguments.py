"""What the compiler needs to know of a call's arguments and of the device.

Everything here is hashable: equal descriptions compile to the same shader.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ..language.types import Type

MAX_AXIS = 2**31 - 2**20
"""The longest axis. The margin lets a `range` over it step past its end without overflow."""


class Layout(NamedTuple):
    """How an array lies in its buffer.

    The launch supplies the array's shape, then its strides if `strided`, then its offset if
    `offset`, all counted in elements. If `gathered`, the elements are vectors or matrices that WGSL
    cannot address, and these count scalars and include the element's own axes.
    """

    element: Type
    rank: int
    strided: bool = False
    offset: bool = False
    gathered: bool = False
    shares: int | None = None
    """The earlier array argument whose memory this one is in, if any."""


ARRAY = "array"
"""Stands for the next of the call's arrays."""


class ScalarArgument(NamedTuple):
    """The next of the launch's scalars, vectors and matrices."""

    type: Type


class TupleArgument(NamedTuple):
    """A tuple, named tuple or frozen dataclass of arguments."""

    cls: type
    items: tuple[Any, ...]


class ConstArgument:
    """A compile-time value. Unlike the values themselves, `1`, `1.0` and `True` differ here."""

    __slots__ = ("key", "value")

    def __init__(self, value: Any, key: Any) -> None:
        self.value, self.key = value, key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConstArgument) and self.key == other.key


Argument = str | ScalarArgument | TupleArgument | ConstArgument


class Signature(NamedTuple):
    """The kinds of a call's arguments. A launch supplies the scalars, then each array's layout."""

    arguments: tuple[Argument, ...]
    layouts: tuple[Layout, ...]
    types: tuple[tuple[Any, Type], ...]
    """What each `TypeVar` stands for."""


class Target(NamedTuple):
    """The dialect to write. The default is standard WGSL, which any browser takes."""

    float_atomics: bool = False
    """Whether `atomic<f32>` exists, as it does in wgpu on some adapters."""
    standard: bool = True
    """False for wgpu itself, which refuses the `enable subgroups;` that browsers need."""
    clamp_indices: bool = False
    """Whether to keep indices into shared and local arrays in range: OpenGL does not."""
    llvmpipe: bool = False
    """Whether to guard against that driver's loops, which old versions miscount and cut short."""
    nvidia: bool = False
    """Whether to guard against that driver's nested integer `min` and `max`."""
    checked: bool = False
    """Whether faults are looked for and reported."""
    annotated: bool = False
    """Whether each line of Python stands above its WGSL."""
    simulated: bool = False
    """Whether the simulator runs it, and so needs the IR and every array."""
