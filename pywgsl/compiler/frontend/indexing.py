"""Subscripts: of arrays, tuples, vectors and matrices."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ...language.types import I32, U8, U32, Type
from .. import ir
from .arithmetic import add, component, construct, multiply
from .builder import Builder
from .conversions import as_int, coerce, operand
from .merging import Mismatch, common_template, fill_holes
from .values import ArrayRef, Value, describe, type_of

SLICE_HINT = "Loop over the elements instead, as in `for j in range(start, stop): ... x[j]`."
_ONLY_IN_LOOP = "The outer loop is `for i in threads(n):`, not `range`. For one element, "


class Element(NamedTuple):
    """One element of an array, ready to be read or written."""

    array: ir.Array
    position: Value


def checked_index(
    b: Builder, index: Value, shape: tuple[Value, ...], subject: str, axis: int = 0
) -> Value:
    """A non-negative index, by Python's rule. One that is known to be out of range is an error."""
    if isinstance(index, ArrayRef):
        raise b.error(
            "an array cannot be an index", f"Take one element of it: `x[{index.array.name}[i]]`."
        )
    index, length = as_int(b, index, "an index"), shape[axis]
    if isinstance(index, int) and isinstance(length, int):
        if not -length <= index < length:
            raise b.error(f"index {index} is out of range for {subject}, whose length is {length}")
        return index % length
    checked = ir.Index(operand(b, index, I32), operand(b, length, I32), subject, axis, shape)
    wrapped = b.bind(checked, "index")
    return index if isinstance(index, int) and index >= 0 else wrapped


def locate(b: Builder, ref: ArrayRef, index: Value) -> ArrayRef | Element:
    """The element, or with fewer indices than axes the sub-array, that `ref[index]` means."""
    array, rank = ref.array, len(ref.shape)
    indices = index if isinstance(index, tuple) else (index,)
    if any(isinstance(each, slice) or each is None or each is ... for each in indices):
        raise b.error(f"`{array.name}` cannot be sliced or reshaped in a kernel", SLICE_HINT)
    if len(indices) > rank:
        hint = "Give one for each. If they come from `threads(a, b)`: it takes counts, not a range."
        if ref.item.shape:
            hint = "Read a component as `x[i].x`. To change one, store a whole new vector."
        axes = "1 axis" if rank == 1 else f"{rank} axes"
        raise b.error(f"`{array.name}` has {axes} here, but {len(indices)} indices are given", hint)
    flat: Value = 0
    start = len(b.block)
    for axis, each in enumerate(indices, ref.depth):
        if not array.raw:
            each = checked_index(b, each, ArrayRef(array).shape, f"`{array.name}`", axis)
        if array.strides:
            flat = add(b, flat, multiply(b, each, array.strides[axis]))
        else:
            flat = add(b, multiply(b, flat, array.shape[axis]), each)
    depth = ref.depth + len(indices)
    if not array.strides:
        flat = multiply(b, flat, *array.shape[depth:])
    position = add(b, ref.start, flat)
    if len(indices) == rank:
        position = add(b, position, array.offset)
    for statement in b.block[start:]:
        statement.trusted = isinstance(statement.args[0], ir.Op)
    if len(indices) < rank:
        return ArrayRef(array, depth, position)
    if isinstance(position, ir.Var) and not position.named and position is not array.offset:
        position.name = f"{array.name}_index"
    return Element(array, position)


def _scalar_positions(b: Builder, element: Element, item: Type) -> list[Value]:
    """Where the components of a gathered vector or matrix lie."""
    strides = element.array.strides or (item.shape[-1], 1)
    positions = []
    for point in itertools.product(*map(range, item.shape)):
        position = element.position
        for index, stride in zip(point, strides[-len(point) :], strict=True):
            position = add(b, position, multiply(b, index, stride))
        positions.append(position)
    return positions


def load(b: Builder, element: Element) -> Value:
    array = element.array
    b.need_device(f"reading an element of `{array.name}`", _ONLY_IN_LOOP + "pass it as a scalar.")

    def read(position: Value) -> ir.Var:
        return b.bind(ir.Load(array, operand(b, position, I32)), f"{array.name}_value")

    if array.item is None:
        return read(element.position)
    return construct(b, array.item, [read(at) for at in _scalar_positions(b, element, array.item)])


def store(b: Builder, element: Element, value: Value) -> None:
    array = element.array
    b.need_device(f"writing an element of `{array.name}`", _ONLY_IN_LOOP + "set it in the caller.")
    if array.element == U8:
        if type_of(value) == U32:
            value = as_int(b, value, "this")
        if isinstance(value, int) and not 0 <= value <= 255:
            raise b.error(f"{value} does not fit in a u8")
    target = array.item or array.element.loaded
    held = f", which holds {array.element}," if array.element != array.element.loaded else ""
    parts = [coerce(b, value, target, f"a value stored in `{array.name}`{held}")]
    positions = [element.position]
    if array.item:
        positions = _scalar_positions(b, element, array.item)
        for size in array.item.shape:
            parts = [component(b, part, k) for part in parts for k in range(size)]
    for position, part in zip(positions, parts, strict=True):
        b.emit(ir.Store(array, operand(b, position, I32), operand(b, part, array.element.loaded)))


def subscript(b: Builder, base: Value, index: Value) -> Value:
    """Python's `base[index]`."""
    if isinstance(base, ArrayRef):
        found = locate(b, base, index)
        return load(b, found) if isinstance(found, Element) else found
    if isinstance(base, tuple | list | str | range):
        if isinstance(index, slice):
            return base[index]
        if isinstance(base, range) and base[2**31 :]:
            raise b.error("this range is longer than an `int` can count")
        position = checked_index(b, index, (len(base),), f"this {type(base).__name__}")
        return base[position] if isinstance(position, int) else _pick(b, base, position)
    whole = type_of(base)
    if whole is None or not whole.shape:
        raise b.error(f"{describe(base)} cannot be indexed")
    indices = index if isinstance(index, tuple) else (index,)
    if len(indices) > len(whole.shape) or any(isinstance(each, slice) for each in indices):
        example = "`m[row, col]` or `m[row]`" if len(whole.shape) == 2 else "`v[0]` or `v.xy`"
        raise b.error(f"{describe(base)} cannot be indexed like this", f"Write {example}.")
    for axis, each in enumerate(indices):
        base = component(b, base, checked_index(b, each, whole.shape, f"this {whole}", axis))
    return base


def _pick(b: Builder, items: Sequence[Value], position: ir.Var) -> Value:
    """Index a tuple at run time."""
    if not items:
        raise b.error("an empty tuple cannot be indexed")
    b.step(len(items))
    try:
        template = common_template(b, list(items))
    except Mismatch as mismatch:
        raise b.error(
            f"this index is only known at run time, but the items differ: {mismatch}",
            "Loop with `for k in unroll(range(n))`, so that the index is known at compile time.",
        ) from None

    def pick(type: Type, choices: Sequence[Value], name: str) -> ir.Var:
        operands = [operand(b, choice, type) for choice in choices]
        return b.bind(ir.Form("pick", [position, *operands], type), "item")

    return fill_holes(template, list(items), "", pick)
