"""The types of run-time values and array elements.

There is one object for each type but a record's, so comparing and hashing them costs nothing.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

I32_MIN, I32_MAX, U32_MAX = -(2**31), 2**31 - 1, 2**32 - 1

Path = tuple[tuple[str, str], ...]
"""The way to a part of a value. A step is a record's class, or "" for a tuple, and the key."""


class Type:
    scalar: ScalarType = None  # type: ignore[assignment]
    """What a number, vector or matrix is made of. Records and arrays have None."""
    shape: tuple[int, ...] = ()
    packed = False
    """Whether several of these share one 32-bit word of a storage buffer."""
    paired = False
    """Whether it is a number that takes two words."""

    @property
    def loaded(self) -> Type:
        """The type that an array element of this type has once it is read."""
        return self if self is BOOL or not self.packed else F32 if self.scalar.kind == "f" else I32

    @property
    def held(self) -> Type:
        """The type that WGSL has for it. A pair has its low word, or its real part, first."""
        return (F32 if self is C64 else U32).shaped((2,)) if self.paired else self

    @property
    def inner(self) -> tuple[int, ...]:
        """The axes of its words in memory; none for a single one."""
        return self.held.shape

    @property
    def nbytes(self) -> int:
        """In NumPy's layout, which has no padding."""
        return self.scalar.bits // 8 * math.prod(self.shape)

    @property
    def part(self) -> Type:
        """What one index gives: a vector's scalar, or a matrix's row."""
        return self.scalar.shaped(self.shape[1:])


class ScalarType(Type):
    """`kind` is NumPy's letter: b, i, u, f or c."""

    def __init__(self, kind: str, bits: int, name: str = "") -> None:
        self.kind, self.bits, self.scalar = kind, bits, self
        self.name, self.packed, self.paired = name or f"{kind}{bits}", bits < 32, bits > 32
        least = -(1 << bits - 1) if kind == "i" else 0
        self.limits = least, 1 if kind == "b" else least + (1 << bits) - 1
        """The least and the greatest value of an integer."""
        self._shaped: dict[tuple[int, ...], Type] = {(): self}

    def __repr__(self) -> str:
        return self.name

    def shaped(self, shape: tuple[int, ...]) -> Type:
        """The scalar itself, or the vector or matrix of it that has this shape."""
        if shape not in self._shaped:
            cls = VectorType if len(shape) == 1 else MatrixType
            self._shaped.setdefault(shape, cls(self, shape))
        return self._shaped[shape]


class VectorType(Type):
    def __init__(self, scalar: ScalarType, shape: tuple[int, ...]) -> None:
        self.scalar, self.shape = scalar, shape

    def __repr__(self) -> str:
        return f"vec{self.shape[0]}{'<bool>' if self.scalar is BOOL else self.scalar.kind}"


class MatrixType(Type):
    def __init__(self, scalar: ScalarType, shape: tuple[int, ...]) -> None:
        self.scalar, self.shape = scalar, shape

    def __repr__(self) -> str:
        return f"mat{self.shape[0]}x{self.shape[1]}{self.scalar.kind}"


class RecordType(Type):
    """Several values that a helper takes or returns. If `is_array`, they are alike and numbered."""

    def __init__(
        self,
        name: str,
        fields: list[tuple[str, Type]],
        paths: Sequence[Path] = (),
        is_array: bool = False,
    ) -> None:
        self.name, self.fields, self.is_array = name, fields, is_array
        self.paths = paths
        """Where the fields stand in the author's tuple, unless they have better names than that."""

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(str(type) for _, type in self.fields)})"

    @property
    def part(self) -> Type:
        return self.fields[0][1]


@functools.lru_cache(maxsize=4096)
def row_of(item: Type, length: int) -> RecordType:
    """WGSL's `array<item, length>`, as a value."""
    return RecordType("", [(f"item_{k}", item) for k in range(length)], is_array=True)


class Field(NamedTuple):
    type: Type
    offset: int
    """In bytes."""


class StructType(Type):
    """A record as an array holds it, with its Python class and its NumPy dtype."""

    def __init__(self, cls: type, fields: dict[str, Field], dtype: Any) -> None:
        self.cls, self.fields, self.dtype = cls, fields, dtype

    def __repr__(self) -> str:
        return self.cls.__name__

    @property
    def inner(self) -> tuple[int, ...]:
        return (self.nbytes // 4,)

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize


class ArrayType(Type):
    """An array as host code holds it. `array_of` gives one."""

    def __init__(self, element: Type, rank: int) -> None:
        self.element, self.rank = element, rank

    def __repr__(self) -> str:
        return f"{self.element}[{', '.join(':' * self.rank)}]"


array_of = functools.cache(ArrayType)

BOOL, F16, BF16 = ScalarType("b", 8, "bool"), ScalarType("f", 16), ScalarType("f", 16, "bf16")
I8, U8, I16, U16 = (ScalarType(kind, bits) for bits in (8, 16) for kind in "iu")
I32, U32, F32 = ScalarType("i", 32), ScalarType("u", 32), ScalarType("f", 32)
I64, U64, C64 = ScalarType("i", 64), ScalarType("u", 64), ScalarType("c", 64, "complex")


LADDER = {BOOL: 0, I32: 1, U32: 1, I64: 2, U64: 2, F32: 3, C64: 4}
"""A number converts by itself to a type that stands higher."""


def signs_clash(first: Type, second: Type) -> bool:
    """Whether they are integers of which neither holds every value of the other."""
    return {first, second} in ({I32, U32}, {I32, U64}, {I64, U64})


def widens_to(source: Type, target: Type) -> bool:
    return LADDER[source.scalar] <= LADDER[target.scalar] and not signs_clash(source, target)


def has_derivative(type: Type) -> bool:
    """Whether there are floats in it."""
    if isinstance(type, ArrayType):
        return has_derivative(type.element)
    if isinstance(type, StructType):
        return any(has_derivative(each.type) for each in type.fields.values())
    return type.scalar is not None and type.scalar.kind in "fc"
