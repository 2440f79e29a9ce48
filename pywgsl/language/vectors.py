"""Vectors and matrices: immutable values that work the same in kernels and on the host."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from .datatypes import BOOL, F16, F32, I32, U8, U32, Type

CLASSES: dict[Type, Any] = {BOOL: bool, I32: np.int32, U32: np.uint32}
"""The Python class that stands for each type."""
CLASSES |= {F32: np.float32, F16: np.float16, U8: np.uint8}


def swizzle_indices(name: str, size: int) -> list[int] | None:
    """The components that an attribute such as `xy` or `bgr` picks, or None if it is no swizzle."""
    for letters in ("xyzw"[:size], "rgba"[:size]):
        if 1 <= len(name) <= 4 and all(letter in letters for letter in name):
            return [letters.index(letter) for letter in name]
    return None


def _operator(ufunc: np.ufunc) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return (lambda self, other: ufunc(self, other)), (lambda self, other: ufunc(other, self))


class Composite:
    """What vectors and matrices share. Arithmetic is NumPy's, component by component."""

    __slots__ = ("_data",)
    _data: np.ndarray
    type: ClassVar[Type]

    def __init__(self, *parts: Any) -> None:
        flat = [item for part in parts for item in np.asarray(part).ravel().tolist()]
        count = int(np.prod(self.type.shape))
        if len(flat) not in (0, 1, count):
            raise TypeError(f"{self.type} takes 1 or {count} components, not {len(flat)}")
        data = np.array(flat or [0], CLASSES[self.type.scalar])
        object.__setattr__(self, "_data", np.resize(data, self.type.shape))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{self.type} is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._data,)

    def __repr__(self) -> str:
        return f"{self.type}({', '.join(map(str, self._data.ravel()))})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._data, dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        plain = (item._data if isinstance(item, Composite) else item for item in inputs)
        with np.errstate(all="ignore"):
            return _wrap(getattr(ufunc, method)(*plain, **options))

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Any]:
        return map(_wrap, self._data)

    def __getitem__(self, index: int | tuple[int, int]) -> Any:
        return _wrap(self._data[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Composite) and np.array_equal(self._data, other._data)

    def __hash__(self) -> int:
        return hash(tuple(self._data.ravel().tolist()))

    def __neg__(self) -> Any:
        return np.negative(self)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return np.abs(self)

    def __invert__(self) -> Any:
        return np.invert(self)

    __add__, __radd__ = _operator(np.add)
    __sub__, __rsub__ = _operator(np.subtract)
    __mul__, __rmul__ = _operator(np.multiply)
    __matmul__, __rmatmul__ = _operator(np.matmul)
    __truediv__, __rtruediv__ = _operator(np.divide)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide)
    __mod__, __rmod__ = _operator(np.mod)
    __pow__, __rpow__ = _operator(np.power)
    __and__, __rand__ = _operator(np.bitwise_and)
    __or__, __ror__ = _operator(np.bitwise_or)
    __xor__, __rxor__ = _operator(np.bitwise_xor)
    __lshift__, __rlshift__ = _operator(np.left_shift)
    __rshift__, __rrshift__ = _operator(np.right_shift)


class Vector(Composite):
    """Two to four numbers, with swizzles. The class is also a NumPy dtype: `x.view(vec4f)`."""

    __slots__ = ()
    dtype: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        scalar = CLASSES[cls.type.scalar]
        cls.dtype = np.dtype([(letter, scalar) for letter in "xyzw"[: cls.type.shape[0]]])

    def __getattr__(self, name: str) -> Any:
        indices = swizzle_indices(name, self.type.shape[0])
        if indices is None:
            raise AttributeError(f"{self.type} has no attribute {name!r}")
        return _wrap(self._data[indices if len(indices) > 1 else indices[0]])


class Matrix(Composite):
    """A square matrix, built from rows and indexed `m[row, col]`. `@` is the product."""

    __slots__ = ()

    @property
    def T(self) -> Any:
        """The transpose."""
        return _wrap(self._data.T)


class vec2f(Vector):
    """Two f32."""

    type = F32.shaped((2,))


class vec3f(Vector):
    """Three f32."""

    type = F32.shaped((3,))


class vec4f(Vector):
    """Four f32."""

    type = F32.shaped((4,))


class vec2i(Vector):
    """Two i32."""

    type = I32.shaped((2,))


class vec3i(Vector):
    """Three i32."""

    type = I32.shaped((3,))


class vec4i(Vector):
    """Four i32."""

    type = I32.shaped((4,))


class vec2u(Vector):
    """Two u32."""

    type = U32.shaped((2,))


class vec3u(Vector):
    """Three u32."""

    type = U32.shaped((3,))


class vec4u(Vector):
    """Four u32."""

    type = U32.shaped((4,))


class mat2x2f(Matrix):
    """Two rows of two f32."""

    type = F32.shaped((2, 2))


class mat3x3f(Matrix):
    """Three rows of three f32."""

    type = F32.shaped((3, 3))


class mat4x4f(Matrix):
    """Four rows of four f32."""

    type = F32.shaped((4, 4))


CLASSES |= {cls.type: cls for cls in (*Vector.__subclasses__(), *Matrix.__subclasses__())}

DTYPES: dict[np.dtype[Any], Type] = {
    np.dtype(getattr(cls, "dtype") if type.shape else cls): type  # noqa: B009
    for type, cls in CLASSES.items()
    if len(type.shape) < 2
}
"""The element type that a kernel sees in an array of each dtype."""

_TYPES: dict[Any, Type] = {cls: type for type, cls in CLASSES.items()}
_TYPES |= {float: F32, int: I32, np.bool_: BOOL}


def type_named_by(annotation: object) -> Type | None:
    """The type that a class such as `float`, `u32` or `vec3f` stands for, if any."""
    if isinstance(annotation, np.dtype):
        return DTYPES.get(annotation)
    return _TYPES.get(annotation) if isinstance(annotation, type) else None


def _wrap(data: Any) -> Any:
    """Turn a NumPy result back into a vector, a matrix or a number."""
    scalar = {"f": F32, "i": I32, "u": U32}.get(data.dtype.kind)
    if data.ndim == 0:
        return data[()] if scalar == U32 else data.item()
    cls = CLASSES.get(scalar.shaped(data.shape)) if scalar else None
    return cls(data) if cls else data
