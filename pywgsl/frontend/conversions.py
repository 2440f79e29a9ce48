"""The typing rules: which values may stand for which types, and how they are converted."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from .. import ir
from ..language import operators as ops
from ..language.datatypes import (
    BOOL,
    C64,
    F32,
    I32,
    I32_MAX,
    I32_MIN,
    I64,
    LADDER,
    U32,
    U32_MAX,
    U64,
    Type,
    signs_clash,
)
from ..language.primitive import INTEGERS, LONGS, host_value
from ..language.vectors import CLASSES
from .builder import Builder
from .classes import rank_of
from .unsupported import TEXT_HINT
from .values import (
    AnyArray,
    ArrayRef,
    Range,
    Value,
    a_type,
    describe,
    is_literal,
    is_static,
    type_of,
)

_COMPLEX_HINT = "Take its `.real`, its `.imag` or its `abs(...)`."
_OVERFLOWS_F32 = 2.0**128 - 2.0**103


def numeric_type(b: Builder, value: Value, what: str) -> Type:
    found = type_of(value)
    if found is not None:
        return found
    if isinstance(value, ArrayRef) and value.depth:
        raise b.error(
            f"this works on single values, but this part of `{value.name}` is still an array",
            f"Give `{value.name}` {len(value.array.shape)} indices. A last axis of 2 to 4 can also "
            "be a vector, as in `Array2D[vec3f]`.",
        )
    if isinstance(value, AnyArray):
        hint = f"Index it, as in `{value.name}[i]`: each thread handles its own elements."
        if not value.shape:
            hint = f"Its one element is `{value.name}[()]`. A parameter can be annotated `float`."
        elif not b.grid:
            hint = f"Use `pywgsl.array`, as in `xp.exp({value.name})`, or index it in a loop."
        raise b.error(f"this works on single values, not on the whole array `{value.name}`", hint)
    raise b.error(f"{what} needs a number, not {describe(value)}", hint_for_number(value))


def hint_for_number(value: Value) -> str:
    """For a value that stands where a number should."""
    if isinstance(value, tuple) and (len(value) == 1 or {*map(type_of, value)} == {I32}):
        return "`threads(x.shape)` yields tuples. For a plain index, write `threads(len(x))`."
    if isinstance(value, FunctionType):
        return f"Call it: `{value.__name__}()`."
    return TEXT_HINT if isinstance(value, str) else ""


def mixed_signs(b: Builder, first: Type, second: Type) -> None:
    signed, unsigned = sorted((first, second), key=str)
    error = b.error(
        f"an {signed} is mixed with a {unsigned}",
        f"Convert one of them, with `{signed}(...)` or `{unsigned}(...)`.",
    )
    if not b.trials:
        raise error
    b.doubts.append(error)


def _adapts(value: Value) -> bool:
    return is_literal(value) or getattr(value, "literal", False)


def common_type(b: Builder, values: Sequence[Value], what: str) -> Type:
    """The type in which these values meet."""
    first = type_of(values[0])
    if first is not None and all(type_of(value) == first for value in values):
        return first
    types = [numeric_type(b, value, what) for value in values]
    shapes = {each.shape for each in types if each.shape}
    if len(shapes) > 1:
        mixed = what == "`*`" and {len(shape) for shape in shapes} == {1, 2}
        raise b.error(
            f"{what} cannot combine {' with '.join(dict.fromkeys(map(a_type, types)))}",
            "The product of a matrix and a vector is `m @ v`." if mixed else "",
        )
    if any(type_of(x) is I32 and not _adapts(x) for x in values):  # which a known u64 can join
        types = [
            I32 if type(x) is np.uint64 and x <= I32_MAX else y
            for x, y in zip(values, types, strict=True)
        ]
    scalars = {each.scalar for each in types}
    scalar = next(name for name in (C64, F32, U64, I64, U32, I32, BOOL) if name in scalars)
    for value, each in zip(values, types, strict=True):
        if signs_clash(each.scalar, scalar) and not _adapts(value):
            mixed_signs(b, each.scalar, scalar)
    if shapes and scalar.paired:
        raise b.error(f"a vector cannot hold {a_type(scalar)}", "Convert it to 32 bits first.")
    return scalar.shaped(shapes.pop() if shapes else ())


def constant(b: Builder, value: Any, type: Type) -> ir.Const:
    """A compile-time number as a literal of `type`, which it must fit."""
    if type.shape:
        return ir.Const(CLASSES[type](value), type)
    if type == F32:
        if _OVERFLOWS_F32 <= abs(value if is_literal(value) else float(value)) < math.inf:
            raise b.error(
                f"{_short(value)} does not fit in an f32", "For infinity, write `math.inf`."
            )
    elif type not in (BOOL, C64):
        low, high = type.scalar.limits
        if not (
            value == value and value not in (math.inf, -math.inf) and low <= int(value) <= high
        ):
            hint = ""
            if type == I32 and 0 <= value <= U32_MAX:
                hint = "`int` has 32 bits and a sign. Convert the other operand with `u32(...)`."
            elif type == I32:
                hint = "`int` has 32 bits. Convert the other operand with `i64(...)`."
            elif type == U32 and I32_MIN <= value < 0:
                hint = f"Write {hex(int(value) + 2**32)} for these bits, or work in `int`."
            raise b.error(f"{_short(value)} does not fit in {a_type(type)}", hint)
    return ir.Const(host_value(value, type), type)


def _short(value: Any) -> str:
    return "this number" if isinstance(value, int) and value.bit_length() > 200 else str(value)


def static_value(value: Any, type: Type) -> Value:
    """The compile-time value for a `host_value`, which keeps its type from now on."""
    with np.errstate(over="ignore"):
        return value if type.shape or type in (BOOL, C64) else CLASSES[type](value)


def convert(b: Builder, value: Value, target: Type) -> Value:
    """An explicit conversion, as in `f32(x)`. A scalar fills a vector."""
    source = numeric_type(b, value, f"`{target}()`")
    if source.shape and source.shape != target.shape:
        raise b.error(f"{a_type(source)} cannot be converted to {a_type(target)}")
    if source is C64 and target not in (C64, BOOL):
        raise b.error(f"a complex cannot be converted to {a_type(target)}", _COMPLEX_HINT)
    if target.shape and not source.shape:
        value = convert(b, value, target.scalar)
    if not isinstance(value, ir.Var):
        if source.shape:
            for component in np.asarray(value).ravel().tolist():
                constant(b, component, target.scalar)
        return static_value(constant(b, value, target).value, target)
    if source == target:
        return b.bind(value, value.name) if value.literal else value
    if target == BOOL:
        return truth(b, value)
    if target is C64:
        parts = [convert(b, value, F32), ir.Const(0.0, F32)]
        return b.bind(ir.Op(ops.COMPLEX, parts, C64), value.name)
    if source.shape == target.shape:
        return b.bind(ir.Convert(value, target), value.name)
    if len(target.shape) == 2:
        row = convert(b, value, F32.shaped(target.shape[1:]))
        return b.bind(ir.Construct([row] * target.shape[0], target))
    return b.bind(ir.Construct([value], target), value.name)


def coerce(b: Builder, value: Value, target: Type, what: str) -> Value:
    """An implicit conversion, which never loses more than a float's rounding."""
    source = type_of(value)
    if source == target:
        return value
    if source is None or (source.shape and source.shape != target.shape):
        hint = hint_for_number(value)
        if isinstance(value, AnyArray):
            hint = f"Index it, as in `{value.name}[i]`: arrays are never copied whole."
        elif isinstance(value, (tuple, list)) and target.shape:
            hint = f"Write `{target}(...)`."
        raise b.error(f"{what} must be {a_type(target)}, not {describe(value)}", hint)
    is_known_long = source in LONGS and target in INTEGERS and not isinstance(value, ir.Var)
    if LADDER[source.scalar] > LADDER[target.scalar] and not is_known_long:
        hint = "Compare it, or write `bool(...)`."
        if source is C64 or (source in LONGS and target is not BOOL):
            hint = (
                _COMPLEX_HINT
                if source is C64
                else f"If it fits, convert it with `{target.scalar}(...)`."
            )
        elif target != BOOL:
            hint = (
                "Round it with `int(...)`, `round(...)` or `math.floor(...)`, or divide with `//`."
            )
        raise b.error(f"{what} must be {a_type(target)}, not {a_type(source)}", hint)
    if signs_clash(source.scalar, target.scalar) and not (_adapts(value) or is_known_long):
        mixed_signs(b, source.scalar, target.scalar)
    if is_literal(value) and target in (F32, I32):
        return constant(b, value, target).value
    return b.classes.note(convert(b, value, target), "one of", [value])


def operand(b: Builder, value: Value, target: Type, what: str = "this") -> ir.Expr:
    """`value`, coerced to `target`, as an operand in the IR."""
    if type(value) is ir.Var and value.type == target:
        return value
    value = coerce(b, value, target, what)
    return value if isinstance(value, ir.Var) else constant(b, value, target)


def as_int(b: Builder, value: Value, what: str) -> Value:
    """An index or a count: an i32, or a Python int. Integers of either sign will do."""
    found = type_of(value)
    if found not in (I32, U32, BOOL, *LONGS):
        hint = "Round it with `int(...)`, or divide with `//`." if found == F32 else ""
        hint = hint or hint_for_number(value)
        raise b.error(f"{what} must be an integer, not {describe(value)}", hint)
    if isinstance(value, ir.Var):
        return value if found == I32 else convert(b, value, I32)
    return int(value)


def static_int(b: Builder, value: Value, what: str) -> int:
    if isinstance(value, ir.Var):
        raise b.error(
            f"{what} must be known at compile time",
            "Use a literal, a global, or a parameter annotated `Const[int]`. Shapes and ordinary "
            "parameters are only known at run time.",
        )
    return int(as_int(b, value, what))


def truth(b: Builder, value: Value) -> Value:
    """Python's `bool(value)`."""
    found = type_of(value)
    if isinstance(value, (AnyArray, Range)) or (found is not None and found.shape):
        raise b.error(
            f"{describe(value)} is neither true nor false",
            "Use `.any()` or `.all()`, or choose by component with `np.where`."
            if found and found.scalar is BOOL
            else "Test one element, its `len(...)`, `.any()` or `.all()`; or combine with `&`.",
        )
    if isinstance(value, ir.Var):
        if found == BOOL:
            return value
        return b.bind(ir.Op(ops.NOT_EQUAL, [value, constant(b, 0, value.type)], BOOL), "test")
    plain = isinstance(value, (tuple, list, str, bytes, range, frozenset, int, float))
    if not plain and not (is_static(value) and found) and _has_own_truth(value):
        raise b.error(f"the truth of {describe(value)} can change without the kernel noticing")
    return bool(value)


def _has_own_truth(value: Value) -> bool:
    cls = type(value)
    return value is not None and (hasattr(value, "__bool__") or "__len__" in dir(cls))


def rely_on_type(b: Builder, value: Value, answer: Callable[[Type], Any]) -> Any:
    """`answer` of a number's type, which must not change where its Python is a narrower class."""
    own = type_of(value) or F32
    if isinstance(value, ir.Var) and not own.shape and not (b.span and b.span.code.in_library):
        given = answer(own)
        right = [answer(each) == given for each in (BOOL, I32, I64, F32)[: rank_of(value)]]
        if not all(right):
            error = b.error(
                f"this depends on the class of a value that is not {a_type(own)} on every path",
                "A name has one type wherever paths meet. Test the value itself, or convert it "
                "where it is assigned.",
            )
            b.classes.rely(
                value, lambda kind: kind.rank >= rank_of(value) or right[kind.rank], error
            )
    return answer(own)
