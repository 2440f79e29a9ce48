"""Vectors and matrices: values that work the same in kernels and on the host."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np

from .datatypes import BF16, BOOL, C64, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64, Type
from .types import bf16

CLASSES: dict[Type, Any] = {BOOL: bool, I32: np.int32, U32: np.uint32}
"""The Python class that stands for each type."""
CLASSES |= {F32: np.float32, F16: np.float16, BF16: bf16, C64: complex}
CLASSES |= {I8: np.int8, U8: np.uint8, I16: np.int16, U16: np.uint16, I64: np.int64, U64: np.uint64}


def swizzle_indices(name: str, size: int) -> list[int] | None:
    """The components that an attribute such as `xy` or `bgr` picks, or None if it is no swizzle."""
    for letters in ("xyzw"[:size], "rgba"[:size]):
        if 1 <= len(name) <= 4 and all(letter in letters for letter in name):
            return [letters.index(letter) for letter in name]
    return None


def _operator(ufunc: np.ufunc) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return (lambda self, other: ufunc(self, other)), (lambda self, other: ufunc(other, self))


def _comparison(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    return lambda self, other: ufunc(self, other)


def _summary(name: str) -> Callable[..., Any]:
    def method(self: Composite, *args: Any, **options: Any) -> Any:
        result = getattr(self._data, name)(*args, **options)
        return _wrap(result.astype(np.uint32) if self.type.scalar is U32 else result)

    method.__doc__ = f"NumPy's `{name}` of the components."
    return method


class Composite:
    """What vectors and matrices share. Arithmetic is NumPy's, component by component."""

    __slots__ = ("_data",)
    _data: np.ndarray
    type: ClassVar[Type]
    changes: ClassVar[list[int]] = [0]
    """How often a component of any was assigned. Kernels that read a global one watch this."""

    def __init__(self, *parts: Any) -> None:
        flat = [item for part in parts for item in np.asarray(part).ravel().tolist()]
        count = int(np.prod(self.type.shape))
        if len(flat) not in (0, 1, count):
            raise TypeError(f"{self.type} takes 1 or {count} components, not {len(flat)}")
        data = np.array(flat or [0], CLASSES[self.type.scalar])
        object.__setattr__(self, "_data", np.resize(data, self.type.shape))

    def __setattr__(self, name: str, value: object) -> None:
        indices = swizzle_indices(name, len(self)) if isinstance(self, Vector) else None
        if indices is None or len(set(indices)) < len(indices):
            raise AttributeError(f"{self.type} has no attribute {name!r} to assign")
        self[indices if len(indices) > 1 else indices[0]] = value

    def __setitem__(self, index: Any, value: Any) -> None:
        self._data[index] = value
        self.changes[0] += 1

    def copy(self) -> Self:
        """Another with the same components, which can be changed alone."""
        return type(self)(self._data)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._data,)

    def __repr__(self) -> str:
        return f"{self.type}({', '.join(map(str, self._data.ravel()))})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._data, dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        plain = (item._data if isinstance(item, Composite) else item for item in inputs)
        with np.errstate(all="ignore"):
            result = getattr(ufunc, method)(*plain, **options)
        # With an array of NumPy's own, a result that is not square stays one.
        stays = np.ndim(result) == 2 and len(set(result.shape)) == 2
        stays = stays and not any(
            len(set(x.type.shape)) == 2 for x in inputs if isinstance(x, Matrix)
        )
        return result if stays else _wrap(result)

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Any]:
        return map(_wrap, self._data)

    def __getitem__(self, index: Any) -> Any:
        part = _wrap(data := self._data[index])
        if isinstance(part, Composite):  # a view, so that `m[0][1] = 5` changes `m`
            object.__setattr__(part, "_data", data)
        return part

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Composite) and np.array_equal(self._data, other._data)

    def __hash__(self) -> int:
        return hash(tuple(self._data.ravel().tolist()))

    def __neg__(self) -> Any:
        return np.negative(self)

    def __pos__(self) -> Any:
        return self.copy()

    def __abs__(self) -> Any:
        return np.abs(self)

    def __invert__(self) -> Any:
        return np.invert(self)

    sum, prod, min, max = map(_summary, ("sum", "prod", "min", "max"))
    __lt__, __le__ = _comparison(np.less), _comparison(np.less_equal)
    __gt__, __ge__ = _comparison(np.greater), _comparison(np.greater_equal)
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
    """A matrix, built from rows and indexed `m[row, col]`. `@` is the product."""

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


class mat2x3f(Matrix):
    """Two rows of three f32."""

    type = F32.shaped((2, 3))


class mat2x4f(Matrix):
    """Two rows of four f32."""

    type = F32.shaped((2, 4))


class mat3x2f(Matrix):
    """Three rows of two f32."""

    type = F32.shaped((3, 2))


class mat3x4f(Matrix):
    """Three rows of four f32."""

    type = F32.shaped((3, 4))


class mat4x2f(Matrix):
    """Four rows of two f32."""

    type = F32.shaped((4, 2))


class mat4x3f(Matrix):
    """Four rows of three f32."""

    type = F32.shaped((4, 3))


CLASSES |= {cls.type: cls for cls in (*Vector.__subclasses__(), *Matrix.__subclasses__())}
# What comparing vectors gives in a kernel. Plain Python has NumPy's arrays of bools for these.
for _mask in (BOOL.shaped((size,)) for size in (2, 3, 4)):
    CLASSES[_mask] = type(str(_mask), (Vector,), {"type": _mask, "__slots__": ()})


def _wrap(data: Any) -> Any:
    """Turn a NumPy result back into a vector, a matrix or a number."""
    scalar = {"f": F32, "i": I32, "u": U32}.get(data.dtype.kind)
    if data.ndim == 0:
        return data[()] if scalar == U32 else data.item()
    cls = CLASSES.get(scalar.shaped(data.shape)) if scalar else None
    return cls(data) if cls else data
