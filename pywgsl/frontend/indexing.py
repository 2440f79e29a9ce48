"""Subscripts: of arrays, tuples, vectors and matrices."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from .. import ir
from ..errors import counted
from ..language.datatypes import F32, I32, StructType, Type
from ..language.elements import dtype_of
from . import host_arrays
from .arithmetic import component, construct, shape_of, stacked
from .builder import Builder
from .conversions import as_int, numeric_type, operand, static_int
from .elements import Element, load
from .merging import Mismatch, common_template, fill_holes
from .tables import table
from .values import (
    AnyArray,
    ArrayRef,
    HostArray,
    Value,
    a_type,
    assemble,
    describe,
    is_static,
    map_leaves,
    record_class,
)

SLICE_HINT = "Take the view before the loop, or go through it: `for j in range(a, b): ... x[j]`."


def checked_index(
    b: Builder,
    index: Value,
    shape: tuple[Value, ...],
    subject: str,
    axis: int = 0,
    strict: bool = False,
) -> Value:
    """A non-negative index, by Python's rule. One that is known to be out of range is an error."""
    if isinstance(index, AnyArray):
        raise b.error(
            "an array cannot be an index", f"Take one element of it: `x[{index.name}[i]]`."
        )
    index, length = as_int(b, index, "an index"), shape[axis]
    # The library's loops may index an array with no elements, since they then never run.
    never_runs = length == 0 and b.grid and b.span and b.span.code.in_library
    if isinstance(index, int) and isinstance(length, int) and not never_runs:
        if not -length <= index < length:
            raise b.error(f"index {index} is out of range for {subject}, whose length is {length}")
        return index % length
    checked = ir.Index(operand(b, index, I32), operand(b, length, I32), subject, axis, shape)
    wrapped = b.bind(checked, "index")
    return index if isinstance(index, int) and index >= 0 and not strict else wrapped


def _spread(b: Builder, index: Value) -> list[Value]:
    """One index for each axis: a vector gives as many as it has components."""
    parts = index if isinstance(index, tuple) else (index,)
    return [x for part in parts for x in (components(b, part) if shape_of(part) else [part])]


def components(b: Builder, value: Value) -> list[Value]:
    return [component(b, value, k) for k in range(shape_of(value)[0])]


def _checked_indices(b: Builder, ref: AnyArray, index: Value) -> list[Value]:
    indices, rank = _spread(b, index), len(ref.shape)
    if any(isinstance(each, slice) or each is None or each is ... for each in indices):
        raise b.error(f"`{ref.name}` cannot be sliced inside a parallel loop", SLICE_HINT)
    if len(indices) > rank:
        hint = "Give one for each. `threads(a, b)` has two axes, and `threads(range(a, b))` one."
        if ref.item.shape:
            hint = "Reach a component as `x[i].x` or `x[i][k]`."
        axes, given = counted(rank, "axis", "axes"), counted(len(indices), "index", "indices")
        raise b.error(f"`{ref.name}` has {axes} here, but is given {given}", hint)
    if isinstance(ref, ArrayRef) and ref.array.raw:
        return list(indices)
    shape = ref.array.shape if isinstance(ref, ArrayRef) else ref.shape
    numbered = enumerate(indices, len(shape) - rank)
    strict = not b.grid and len(indices) == rank  # host code checks each element that it uses
    return [checked_index(b, each, shape, f"`{ref.name}`", axis, strict) for axis, each in numbered]


def locate(b: Builder, ref: ArrayRef, index: Value) -> ArrayRef | Element:
    """The element, or with fewer indices than axes the sub-array, that `ref[index]` means."""
    return descend(b, ref, _checked_indices(b, ref, index))


def descend(b: Builder, ref: ArrayRef, indices: Sequence[Value]) -> ArrayRef | Element:
    """The same for indices that are in range."""
    array, depth, position = ref.array, ref.depth + len(indices), ref.start
    is_known = array.memory.length and not array.element.shape and not array.fields  # its layout
    if is_known and is_static((position, indices)):
        for axis, each in enumerate(indices, ref.depth):
            position += each * math.prod(array.shape[axis + 1 :])
    else:
        start, *steps = (operand(b, each, I32) for each in (position, *indices))
        position = b.bind(ir.Position(array, ref.depth, start, steps), f"{array.name}_index")
    return (
        ArrayRef(array, depth, position)
        if depth < len(array.shape)
        else Element(array, position, array.element)
    )


class HostElement(NamedTuple):
    """An element as host code reaches it."""

    array: HostArray
    indices: list[ir.Expr]

    def field(self, b: Builder, name: str) -> HostElement:
        return HostElement(host_arrays.field(b, self.array, name), self.indices)

    def read(self, b: Builder) -> Value:
        if isinstance(item := self.array.item, StructType):
            return assemble(record_class(item.cls), [self.field(b, x).read(b) for x in item.fields])
        return b.bind(ir.Read(self.array.handle, self.indices), f"{self.array.name}_value")


def host_place(b: Builder, array: HostArray, index: Value) -> HostArray | HostElement:
    """The view or the element that `array[index]` means."""
    if isinstance(index, str):
        return host_arrays.field(b, array, index)
    parts = _spread(b, index)
    if any(isinstance(each, slice) or each is None or each is ... for each in parts):
        return host_arrays.sliced(b, array, parts)
    indices = _checked_indices(b, array, index)
    if len(indices) < len(array.shape):
        return host_arrays.row(b, array, indices)
    return HostElement(array, [operand(b, each, I32) for each in indices])


def subscript(b: Builder, base: Value, index: Value) -> Value:
    """Python's `base[index]`."""
    if isinstance(base, HostArray):
        place = host_place(b, base, index)
        return place if isinstance(place, HostArray) else place.read(b)
    if isinstance(base, ArrayRef):
        if isinstance(index, str) and b.boundary:
            return b.boundary.field(base, index)
        found = locate(b, base, index)
        return load(b, found) if isinstance(found, Element) else found
    if isinstance(base, host_arrays.HostDevice) and base.is_limits:
        return host_arrays.limit(b, index)
    if isinstance(base, (tuple, list, str, range)):
        if isinstance(index, slice):
            return base[index]
        if isinstance(base, range) and base[2**31 :]:
            raise b.error("this range is longer than an `int` can count")
        position = checked_index(b, index, (len(base),), f"this {type(base).__name__}")
        return base[position] if isinstance(position, int) else _pick(b, base, position)
    if not shape_of(base):
        raise b.error(f"{describe(base)} cannot be indexed")
    return gathered(b, base, picked(b, numeric_type(b, base, "this"), index))


Picked = list[Any]
"""For each axis of a vector or matrix that is indexed: a position, or a list of positions."""


def picked(b: Builder, whole: Type, index: Value) -> Picked:
    indices = index if isinstance(index, tuple) else (index,)
    if len(indices) > len(whole.shape):
        example = "`m[row, col]` or `m[row]`" if len(whole.shape) == 2 else "`v[0]` or `v.xy`"
        raise b.error(f"{a_type(whole)} cannot be indexed like this", f"Write {example}.")

    def positions(axis: int, each: Value) -> Value:
        if not isinstance(each, slice):
            return checked_index(b, each, whole.shape, f"this {whole}", axis)
        bounds = (
            x if x is None else static_int(b, x, "a bound of a slice")
            for x in (each.start, each.stop, each.step)
        )
        return list(range(whole.shape[axis])[slice(*bounds)])

    return [positions(*each) for each in enumerate(indices)]


def gathered(b: Builder, value: Value, axes: Picked) -> Value:
    if not axes:
        return value
    if not isinstance(axes[0], list):
        return gathered(b, component(b, value, axes[0]), axes[1:])
    return stacked(b, [gathered(b, value, [k, *axes[1:]]) for k in axes[0]], "this slice")


def _pick(b: Builder, items: Sequence[Value], position: ir.Var) -> Value:
    """Index a tuple at run time."""
    if not items:
        raise b.error("an empty tuple cannot be indexed")
    if id(items) not in b.tables:
        try:
            template = common_template(b, list(items))
        except Mismatch as mismatch:
            raise b.error(
                f"this index is only known at run time, but the items differ: {mismatch}",
                "Loop with `for k in unroll(range(n))`, so that the index is known at compile "
                "time.",
            ) from None
        b.tables[id(items)] = (
            fill_holes(template, list(items), "", functools.partial(_Column, b)),
            items,
        )

    def pick(leaf: Value, path: str) -> Value:
        return leaf.at(b, position, path if name else "") if isinstance(leaf, _Column) else leaf

    indexed = getattr(b.span and b.span.node, "value", None)
    name = getattr(indexed, "id", "") or getattr(indexed, "attr", "")
    return map_leaves(b.tables[id(items)][0], name, pick)


class _Column:
    """The values at one place in each item of a tuple. Many constants become a table."""

    def __init__(self, b: Builder, type: Type, choices: Sequence[Value], name: str) -> None:
        self.type, self.choices, self.table = type, choices, None
        if len(choices) > ir.MAX_LISTED and is_static(tuple(choices)):
            plain = type is F32 and np.abs(choices).max() < 1e38  # which is quicker to see
            values = (
                choices if plain else [cast(ir.Const, operand(b, x, type)).value for x in choices]
            )
            self.table = table("table", np.array(values, dtype_of(type.scalar)))
            self.choices = list({each.__class__: each for each in choices}.values())

    def at(self, b: Builder, position: ir.Var, name: str) -> Value:
        if self.table is None:
            b.step(len(self.choices))
            pick = ir.Pick(position, [operand(b, x, self.type) for x in self.choices])
            pick.spelling = name
            item = b.bind(pick, "item")
        else:
            points = itertools.product(*map(range, self.type.shape))
            parts = [load(b, descend(b, self.table, [position, *point])) for point in points]  # type: ignore[arg-type]
            item = construct(b, self.type, parts) if self.type.shape else parts[0]
        return b.classes.note(item, "one of", self.choices)
