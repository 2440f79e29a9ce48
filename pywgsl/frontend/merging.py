"""Makes one value out of the values that several paths bring."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .. import ir
from ..language.datatypes import I32, I32_MIN, I64, U32_MAX, U64, Type
from .builder import Builder
from .conversions import common_type, operand
from .values import (
    AnyArray,
    Hole,
    HostArray,
    Value,
    container_key,
    describe,
    key_of,
    part_name,
    parts_of,
    type_of,
    with_parts,
)


class Mismatch(Exception):
    """Two values have no common type. The text says what they are."""


def common_template(b: Builder, values: Sequence[Value], vary: bool = False) -> Value:
    """What the values share, with a `Hole` for each number that differs, or for all if `vary`."""
    first = values[0]
    parts = parts_of(first)
    types = [type_of(value) for value in values]
    for value, found in zip(values[1:], types[1:], strict=True):
        if types[0] and found:
            alike = types[0].shape == found.shape
        elif parts is None:
            alike = key_of(first) == key_of(value)
        else:
            alike = container_key(first) == container_key(value)
            alike = alike and list(parts) == list(parts_of(value) or ())
        if not alike:
            raise Mismatch(_contrast(first, value))
    if parts is not None:
        columns = zip(*((parts_of(value) or {}).values() for value in values), strict=True)
        return with_parts(first, [common_template(b, column, vary) for column in columns])
    if types[0] is None or (not vary and len({key_of(value) for value in values}) == 1):
        return first
    common, numbers = common_type(b, values, "this"), [x for x in values if type(x) is int]
    if common is I32 and not all(I32_MIN <= each <= U32_MAX for each in numbers):
        common = U64 if max(numbers) > I64.limits[1] else I64
    return Hole(common)


def _contrast(first: Value, second: Value) -> str:
    names = [
        f"the array `{value.name}`"
        + f" of {value.item} with rank {len(value.shape)}" * isinstance(value, HostArray)
        if isinstance(value, AnyArray)
        else repr(value)
        if isinstance(value, str)
        else describe(value)
        for value in (first, second)
    ]
    return (
        f"{names[0]} on one path and {'another' if names[0] == names[1] else names[1]} on another"
    )


def fill_holes(
    template: Value,
    values: Sequence[Value],
    name: str,
    fill: Callable[[Type, Sequence[Value], str], Value],
) -> Value:
    """`template` with `fill(type, what each value has there, name)` in each hole."""
    if isinstance(template, Hole):
        return fill(template.type, values, name)
    parts = parts_of(template)
    if parts is None:
        return template
    others = [parts_of(value) or {} for value in values]
    filled = [
        fill_holes(part, [other[key] for other in others], part_name(name, key), fill)
        for key, part in parts.items()
    ]
    return with_parts(template, filled)


def only_literals(type: Type, values: Sequence[Value]) -> bool:
    """Whether a variable that holds one of these values may still meet a u32."""
    return type in (I32, I64) and all(
        value >= 0 if isinstance(value, int) else getattr(value, "literal", False)
        for value in values
    )


def assign_in(b: Builder, slot: ir.Slot, var: ir.Var, value: Value) -> None:
    """Go back to `slot` and give `var` this value there."""
    outer, b.span = b.span, slot.span
    try:
        with b.inside(slot.blocks[0], nested=False):
            b.emit(ir.Assign(var, operand(b, value, var.type)))
    finally:
        b.span = outer


def merge(b: Builder, paths: Sequence[tuple[Value, ir.Slot]], name: str) -> Value:
    """One value for the results of an expression's branches, each computed just before its slot."""
    values = [value for value, _ in paths]

    def fill(type: Type, choices: Sequence[Value], path: str) -> ir.Var:
        var = ir.Var(path, type)
        var.literal = only_literals(type, choices)
        b.classes.also(var, choices)
        for choice, (_, slot) in zip(choices, paths, strict=True):
            assign_in(b, slot, var, choice)
        return var

    return fill_holes(common_template(b, values), values, name, fill)
