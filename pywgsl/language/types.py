"""Scalar types, and the annotations for arrays and compile-time parameters."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, TypeAlias, TypeVar

import numpy as np

if TYPE_CHECKING:
    # To a type checker these are Python's numbers, so that kernel arithmetic checks as Python.
    f32: TypeAlias = float
    f16: TypeAlias = float
    i32: TypeAlias = int
    u32: TypeAlias = int
    u8: TypeAlias = int
else:
    f32, f16, i32, u32, u8 = np.float32, np.float16, np.int32, np.uint32, np.uint8

I32_MIN, I32_MAX, U32_MAX = -(2**31), 2**31 - 1, 2**32 - 1


class Type:
    """The type of a run-time value or an array element: a scalar, a vector or a matrix.

    There is one object for each type, so comparing and hashing them costs nothing.
    """

    scalar: str
    shape: tuple[int, ...]
    _known: ClassVar[dict[Any, Type]] = {}

    def __new__(cls, scalar: str, shape: tuple[int, ...] = ()) -> Type:
        if (scalar, shape) not in cls._known:
            new = super().__new__(cls)
            new.scalar, new.shape = scalar, shape
            cls._known.setdefault((scalar, shape), new)
        return cls._known[scalar, shape]

    def __reduce__(self) -> tuple[Any, ...]:
        return Type, (self.scalar, self.shape)

    def __repr__(self) -> str:
        if not self.shape:
            return self.scalar
        size = "x".join(map(str, self.shape))
        return f"{'vec' if len(self.shape) == 1 else 'mat'}{size}{self.scalar[0]}"

    @property
    def component(self) -> Type:
        return Type(self.scalar)

    @property
    def packed(self) -> bool:
        """Whether several of these share one 32-bit word of a storage buffer."""
        return self.scalar in ("f16", "u8", "bool")

    @property
    def loaded(self) -> Type:
        """The type that an array element of this type has once it is read."""
        return {"f16": F32, "u8": I32}.get(self.scalar, self)


BOOL, I32, U32, F32, F16, U8 = map(Type, ("bool", "i32", "u32", "f32", "f16", "u8"))

SCALAR_CLASSES: dict[str, Any] = {
    "bool": bool,
    "i32": np.int32,
    "u32": np.uint32,
    "f32": np.float32,
    "f16": np.float16,
    "u8": np.uint8,
}

T = TypeVar("T")

COMPILE_TIME = "known at compile time"
Const: TypeAlias = Annotated[T, COMPILE_TIME]
"""`Const[int]` marks a parameter as known at compile time: each value gets its own shader."""


class ArrayND(Generic[T]):
    """Annotates an array parameter of any rank. Each rank gets its own shader."""

    rank: ClassVar[int | None] = None

    if not TYPE_CHECKING:

        def __class_getitem__(cls, element):
            if isinstance(element, tuple):
                raise TypeError("an array's rank is in its name: write `Array2D[f32]`")
            return super().__class_getitem__(element)

    if TYPE_CHECKING:
        shape: tuple[int, ...]
        ndim: int
        size: int
        dtype: Any

        def __len__(self) -> int: ...
        def __iter__(self) -> Iterator[Any]: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __setitem__(self, index: int | tuple[int, ...], value: Any) -> None: ...


class Array(ArrayND[T]):
    """Annotates a one-dimensional array parameter: `x: Array[f32]`."""

    rank = 1

    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[T]: ...
        def __getitem__(self, index: int | tuple[int, ...]) -> T: ...


class Array2D(ArrayND[T]):
    """Annotates an array parameter with two axes."""

    rank = 2


class Array3D(ArrayND[T]):
    """Annotates an array parameter with three axes."""

    rank = 3


class Array4D(ArrayND[T]):
    """Annotates an array parameter with four axes."""

    rank = 4


class Array5D(ArrayND[T]):
    """Annotates an array parameter with five axes."""

    rank = 5
