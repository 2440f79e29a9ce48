"""Data types and their promotion: NumPy's, with f32 where that would give a 64-bit float."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from ..language import elements
from ..language.datatypes import BF16
from ..language.library import NumberKind, at_compile_time

BOOL, F32, C64, I32, U32, I64, U64 = map(np.dtype, "? f4 c8 i4 u4 i8 u8".split())  # noqa: SIM905
_WEAK = {"b": BOOL, "i": I32, "u": I32, "f": F32, "c": C64}
_LEVELS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}
KINDS = {"bool": "b", "signed integer": "i", "unsigned integer": "u", "integral": "iu"}
KINDS |= {"real floating": "f", "complex floating": "c", "numeric": "iufc"}


def narrowest(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return {"f": F32, "c": C64}[dtype.kind] if dtype.char in "dgDG" else dtype


@at_compile_time
def dtype_for(dtype: Any, default: Any = None) -> Any:
    """What a `dtype=` argument means."""
    found = elements.dtype(default if dtype is None else dtype)
    element = elements.element_of(found)
    if element is None or element is not element.scalar:
        hint = "; use float32" if found.kind == "f" else "; use complex64" * (found.kind == "c")
        hint = "; take `.components`, or a field" if element else hint
        raise TypeError(f"array functions do not compute with {element or found}{hint}")
    return found


@at_compile_time
def kind_of(dtype: Any) -> str:
    """NumPy's letter."""
    return elements.element_of(dtype_for(dtype)).scalar.kind  # type: ignore[union-attr]


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float, complex, np.generic, NumberKind))


def _own(value: Any) -> np.dtype[Any]:
    if not is_number(value):
        is_array = hasattr(value, "ndim") and not isinstance(value, (type, np.dtype))
        return dtype_for(narrowest(value.dtype) if is_array else value)
    if type(value) is int:
        return I32 if -(2**31) <= value < 2**31 else I64 if value < 2**63 else U64
    return dtype_for(narrowest(np.dtype(getattr(value, "dtype", type(value)))))


def _promoted(a: np.dtype[Any], b: np.dtype[Any]) -> np.dtype[Any]:
    if a != b and BF16 in map(elements.element_of, (a, b)):
        half, other = (a, b) if elements.element_of(a) is BF16 else (b, a)
        return half if other.itemsize == 1 else _promoted(F32, other)
    return narrowest(np.promote_types(a, b))


@at_compile_time
def result_type(*arrays_and_dtypes: Any) -> Any:
    """The dtype in which arrays, dtypes and numbers meet. A number only adds its kind."""
    if not arrays_and_dtypes:
        raise ValueError("`result_type` needs at least one array or dtype")
    strong = [_own(each) for each in arrays_and_dtypes if not is_number(each)]
    weak = [_own(each) for each in arrays_and_dtypes if is_number(each)]
    result = functools.reduce(_promoted, strong or weak)
    for each in weak:
        if _LEVELS[kind_of(each)] > _LEVELS[kind_of(result)]:
            result = _promoted(result, each if each.itemsize > 4 else _WEAK[kind_of(each)])
    return result


@at_compile_time
def exact_type(*operands: Any) -> Any:
    """The same, but it holds the integers among the numbers too."""
    result = result_type(*operands)
    if result.kind not in "iu":
        return result
    low, high = iinfo(result)[2:0:-1]
    fitting = (x for x in operands if not (type(x) is int and low <= x <= high))
    return functools.reduce(_promoted, map(_own, fitting), result)


@at_compile_time
def may_not_fit(value: Any, dtype: Any) -> bool:
    """Whether it is a number that an integer dtype may be too narrow for."""
    if not is_number(value) or kind_of(dtype) not in "iu" or _own(value).kind not in "iu":
        return False
    if isinstance(value, NumberKind):
        return not np.can_cast(value.dtype, dtype)
    if not iinfo(dtype).min <= value <= iinfo(dtype).max:
        raise OverflowError(f"the integer {value} does not fit in {np.dtype(dtype)}")
    return False


@at_compile_time
def floating(dtype: Any) -> Any:
    return dtype if kind_of(dtype) in "fc" else F32


@at_compile_time
def widened(dtype: Any) -> Any:
    """The type in which to add and multiply. Unsigned integers wrap, where signed ones fault."""
    if kind_of(dtype) in "fc":
        return _promoted(dtype, F32)
    return U64 if dtype.itemsize == 8 else U32


@at_compile_time
def total_type(x: Any, dtype: Any) -> Any:
    """Of a sum or a product."""
    if dtype is not None or kind_of(x.dtype) in "fc":
        return dtype_for(dtype, x.dtype)
    return _promoted(x.dtype, U32 if kind_of(x.dtype) == "u" else I32)


@at_compile_time
def real_type(dtype: Any) -> Any:
    return F32 if dtype == C64 else dtype


@at_compile_time
def check_kind(name: str, dtype: Any, kinds: str) -> None:
    if kind_of(dtype) not in kinds:
        raise TypeError(f"`{name}` does not take {dtype}")


@at_compile_time
def check_same_kind(result: Any, target: Any) -> None:
    if "buifc".index(kind_of(result)) > "buifc".index(kind_of(target)):
        raise TypeError(f"the result is {result}, which cannot be stored in {target}")


@at_compile_time
def can_cast(from_: Any, to: Any, /) -> bool:
    """Whether every value of one dtype, or of an array's, is also one of another."""
    return bool(np.can_cast(_own(from_), dtype_for(to)))


@at_compile_time
def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether a dtype is another, or of a kind such as "integral", or any of a tuple of those."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, str) and kind not in KINDS:
        raise ValueError(f"{kind!r} is no kind of dtype; those are {', '.join(map(repr, KINDS))}")
    own = elements.dtype(dtype)
    if isinstance(kind, str):
        return ("f" if elements.element_of(own) is BF16 else own.kind) in KINDS[kind]
    return own == elements.dtype(kind)


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: Any


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: Any


@at_compile_time
def finfo(type: Any, /) -> FloatInfo:
    """The limits of a floating dtype, or of an array's."""
    import ml_dtypes

    found = ml_dtypes.finfo(_own(type))
    limits = found.eps, found.max, found.min, found.smallest_normal
    return FloatInfo(found.bits, *map(float, limits), found.dtype)  # type: ignore[call-arg]


@at_compile_time
def iinfo(type: Any, /) -> IntegerInfo:
    """The limits of an integer dtype, or of an array's."""
    found = np.iinfo(_own(type))
    return IntegerInfo(found.bits, found.max, found.min, found.dtype)
