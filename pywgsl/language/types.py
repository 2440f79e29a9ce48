"""Scalar types, and the annotations for arrays and compile-time parameters."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, TypeAlias, TypeVar, overload

import numpy as np

if TYPE_CHECKING:
    # To a type checker these are Python's numbers, so that kernel arithmetic checks as Python.
    f32: TypeAlias = float
    f16: TypeAlias = float
    i32: TypeAlias = int
    u32: TypeAlias = int
    u8: TypeAlias = int
    i8: TypeAlias = int
    i16: TypeAlias = int
    u16: TypeAlias = int
    i64: TypeAlias = int
    u64: TypeAlias = int
    bf16: TypeAlias = float
else:
    f32, f16, i32, u32, u8 = np.float32, np.float16, np.int32, np.uint32, np.uint8
    i8, i16, u16, i64, u64 = np.int8, np.int16, np.uint16, np.int64, np.uint64

    class _Bfloat16:
        """ml_dtypes can take a second to import, so that waits until its dtype is needed."""

        def __get__(self, instance, owner):
            import ml_dtypes

            return np.dtype(ml_dtypes.bfloat16)

    class bf16:
        """An element with an f32's range and 8 bits of precision: `ml_dtypes.bfloat16`."""

        dtype = _Bfloat16()

        def __new__(cls, value=0.0):
            return cls.dtype.type(value)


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
        strides: tuple[int, ...]
        itemsize: int
        nbytes: int
        offset: int
        contiguous: bool

        @property
        def T(self) -> Any: ...

        def __len__(self) -> int: ...
        def __iter__(self) -> Iterator[Any]: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...
        def reshape(self, *shape: Any) -> Any: ...
        def transpose(self, *axes: Any) -> Any: ...
        def broadcast_to(self, shape: Any) -> Any: ...
        def view(self, dtype: Any) -> Any: ...

        # In host code, an array has the operators and methods of a device array.
        def _operator(self, other: Any) -> Any: ...
        def _method(self, *args: Any, **keywords: Any) -> Any: ...
        def __neg__(self) -> Any: ...

        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _operator
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rpow__ = _operator
        __matmul__ = __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = _operator
        __lt__ = __le__ = __gt__ = __ge__ = _operator
        __abs__ = __invert__ = __neg__
        sum = prod = mean = var = std = min = max = argmin = argmax = any = all = _method
        astype = copy = fill = _method


class Array(ArrayND[T]):
    """Annotates a one-dimensional array parameter: `x: Array[f32]`."""

    rank = 1

    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[T]: ...
        @overload
        def __getitem__(self, index: int | tuple[int, ...]) -> T: ...
        @overload
        def __getitem__(self, index: Any) -> Any: ...
        def __getitem__(self, index: Any) -> Any: ...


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
