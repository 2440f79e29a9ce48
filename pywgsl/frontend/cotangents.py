"""Pairs a value with its tangent or cotangent, which the author writes in the same structure."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .. import ir
from ..errors import counted
from ..language.datatypes import I32, Type, array_of, has_derivative
from ..language.elements import class_of
from ..stdlib import gradients
from ..transforms.derivatives.code import shadow_type, zero
from .conversions import operand
from .evaluator import Evaluator
from .host_arrays import allocate, measured
from .values import HostArray, Tree, Value, describe, parts_of, type_of


def has_floats(item: Value) -> bool:
    type = item.item if isinstance(item, HostArray) else type_of(item)
    return bool(type and has_derivative(type))


def variable_of(item: Value) -> Any:
    return item.handle if isinstance(item, HostArray) else item


def paired(e: Evaluator, value: Value, other: Value, what: str) -> Iterator[tuple[Value, Value]]:
    """Each item of `value` that has floats, with the same part of `other`. None means zeros."""
    parts = None if isinstance(value, Tree) else parts_of(value)
    if parts is None:
        if has_floats(value):
            yield value, other
        return
    others = dict.fromkeys(parts) if other is None else parts_of(other)
    if isinstance(other, Tree) or others is None or len(others) != len(parts):
        raise e.b.error(f"{what} must be like {describe(value)}, not {describe(other)}")
    for part, twin in zip(parts.values(), others.values(), strict=True):
        yield from paired(e, part, twin, what)


def as_derivative(e: Evaluator, like: Value, value: Value, what: str) -> ir.Expr:
    """`value`, in the type that the IR has for a derivative of `like`."""
    b, type = e.b, shadow_type(like.item if isinstance(like, HostArray) else type_of(like))
    if isinstance(value, HostArray):
        array = _as_array(
            e, value, type, getattr(like, "shape", ()) if isinstance(like, HostArray) else (), what
        )
        return array if isinstance(like, HostArray) else b.bind(ir.Read(array, []), "cotangent")
    if not isinstance(like, HostArray):
        given = zero(type) if value is None else operand(b, value, type, what)
        return given if isinstance(given, ir.Var) else b.bind(given, "d_result", named=True)
    if value is not None and (like.shape or not type_of(value)):
        raise b.error(f"{what} must be an array, not {describe(value)}")
    array = allocate(b, like.shape, class_of(type), zeroed=True).handle
    if value is not None:
        b.emit(ir.Write(array, operand(b, value, type, what)))
    return array


def _as_array(e: Evaluator, array: HostArray, element: Type, shape: Any, what: str) -> ir.Var:
    b = e.b
    if array.item.packed and has_floats(array):
        array = e.call(gradients.convert, [array, class_of(shadow_type(array.item))], {})
    inner = element.shape if array.item is element.scalar else ()
    if array.item is not element and not inner:
        raise b.error(f"{what} must hold {element}, not {array.item}")
    if len(array.shape) != len(shape) + len(inner):
        axes = counted(len(shape) + len(inner), "axis", "axes")
        raise b.error(f"{what} must have {axes}, not {len(array.shape)}")
    pattern = what, inner, *[ir.View.OPERAND] * len(shape)
    args = [array.handle, *(operand(b, each, I32) for each in shape)]
    return b.bind(ir.View("matching", pattern, args, array_of(element, len(shape))), array.name)


def from_derivative(e: Evaluator, like: Value, derivative: ir.Var) -> Value:
    """The other way: an array gets the element type of `like`."""
    if not isinstance(like, HostArray):
        return derivative
    array = measured(e.b, f"d_{like.name}", derivative)
    if array.item is like.item:
        return array
    return e.call(gradients.convert, [array, class_of(like.item)], {})
