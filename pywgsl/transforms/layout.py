"""Lays arrays out: replaces each `Position` with arithmetic, and gathers elements from words.

Until here the IR says which element is meant, whatever the strides of the array that is passed.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Container, Sequence
from typing import Any, cast

import numpy as np

from .. import ir
from ..ir.target import Layout
from ..language import operators as ops
from ..language.datatypes import BOOL, I32, I64, U32, U64, StructType, Type
from ..runtime.limits import MAX_AXIS

_STRIDES = {1: ["stride"], 2: ["row_stride", "column_stride"]}


def lay_out(entry: ir.Entry, layouts: Sequence[Layout]) -> None:
    """The entry point gains a parameter for each stride and offset that the layouts need."""

    def parameter(name: str, least: int) -> ir.Var:
        entry.params.append(var := ir.Var(name, I32))
        var.bounds, var.is_size = (least, MAX_AXIS), True
        return var

    wide = set()
    for array, layout in zip(entry.arrays, layouts, strict=True):
        if layout.shares is not None:
            array.memory = entry.arrays[layout.shares].memory
        if layout.gathered:
            _gather(array)
        if layout.strided:
            rank = len(array.shape)
            labels = _STRIDES.get(rank) or (f"stride{axis}" for axis in range(rank))
            array.strides = tuple(parameter(f"{array.name}_{x}", -MAX_AXIS) for x in labels)
        if layout.offset:
            array.offset = parameter(f"{array.name}_offset", 0)
        wide |= {array} if layout.wide else set()
    for array in entry.parted:
        if array.memory.space != "storage":
            _gather(array)
    for function in ir.functions(entry):
        place_elements(function, wide)


def _gather(array: ir.Array) -> None:
    item = array.item = array.element
    array.element, array.shape = item.held.scalar or U32, array.shape + item.inner
    array.memory.length *= math.prod(item.inner)


def place_elements(function: ir.Function, wide: Container[ir.Array] = ()) -> None:
    assigned = ir.assignments(function.body)
    known: dict[ir.Expr, ir.Expr] = {}

    def change(expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Load) and expr.array.item:
            array, item, places = _words(expr)
            return ir.from_scalars(item.loaded, lambda _: ir.Load(array, places.pop(0)))
        if isinstance(expr, ir.Inside):
            return _inside(expr)
        return _flat(expr) if isinstance(expr, ir.Position) else known.get(expr, expr)

    def visit(block: ir.Block) -> None:
        done: ir.Block = []
        for statement in block:
            first = type(statement.args[0]) if statement.args else None
            placing = first is ir.Position or first is ir.Inside
            if known or placing or first is ir.Load:
                ir.rewrite(statement.args, change)
            for inner in statement.blocks:
                visit(inner)
            if placing and isinstance(statement, ir.Assign):
                statement.trusted = True
                if (
                    isinstance(value := statement.args[0], ir.Const)
                    and assigned[statement.var] == 1
                ):
                    known[statement.var] = value
                    continue
                if isinstance(value, ir.Var) and value.name == "index" and not value.named:
                    value.name = statement.var.name
            if first is ir.Atomic and (atomic := cast(ir.Atomic, statement.args[0])).array.item:
                done += (each.at(statement.span) for each in _by_word(statement, atomic))
            elif isinstance(statement, ir.Store) and (
                statement.array.item or statement.array in wide
            ):
                done += (each.at(statement.span) for each in _scattered(statement))
            else:
                done.append(statement)
        block[:] = done

    visit(function.body)


def _operation(primitive: Any, neutral: int, left: Any, right: Any) -> ir.Expr:
    left, right = (ir.integer(x) if isinstance(x, int) else x for x in (left, right))
    values = [each.value if isinstance(each, ir.Const) else None for each in (left, right)]
    if None not in values:
        return ir.integer(primitive.host(*values))
    if neutral and 0 in values:
        return ir.integer(0)
    if neutral in values:
        return right if values[0] == neutral else left
    return ir.Op(primitive, [left, right], I32)


_add = functools.partial(_operation, ops.ADD, 0)
_multiply = functools.partial(_operation, ops.MULTIPLY, 1)


def _flat(position: ir.Position) -> ir.Expr:
    array, (start, *indices) = position.array, position.args
    flat: ir.Expr = ir.integer(0)
    for axis, index in enumerate(indices, position.axis):
        if array.strides:
            flat = _add(flat, _multiply(index, array.strides[axis]))
        else:
            flat = _add(_multiply(flat, array.shape[axis]), index)
    rest = array.shape[position.axis + len(indices) :]
    if not array.strides:
        flat = functools.reduce(_multiply, rest, flat)
    is_element = len(rest) == len(array.item.inner if array.item else ())
    return _add(_add(start, flat), array.offset if is_element else 0)


def _inner_strides(array: ir.Array, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """Of an element's last axes, or of those of a record's field."""
    strided = array.strides and not isinstance(array.item, StructType)
    strides = array.strides if strided else (*shape[-1:], 1)
    return strides[len(strides) - len(shape) :]  # type: ignore[index,arg-type]


def _inside(inside: ir.Inside) -> ir.Expr:
    start, *indices = inside.args
    steps = map(_multiply, indices, _inner_strides(inside.array, inside.shape))
    word, size = (
        functools.reduce(_add, steps, _add(start, inside.offset // 4)),
        cast(Type, inside.part).nbytes,
    )
    return _add(_multiply(word, 4 // size), inside.offset % 4 // size) if size < 4 else word


def _words(access: Any) -> tuple[ir.Array, Type, list[ir.Expr]]:
    """An array of the scalars that an access reaches, its type, and the position of each."""
    array, item = access.array, access.part or access.array.item
    if isinstance(array.item, StructType):
        array = dataclasses.replace(array, element=item.held.scalar, raw=True)
    strides, points = _inner_strides(array, item.inner), np.ndindex(item.inner)
    places = [functools.reduce(_add, map(_multiply, x, strides), access.args[0]) for x in points]
    return array, item, places


def _by_word(statement: ir.Stmt, atomic: ir.Atomic) -> ir.Block:
    array, item, places = _words(atomic)
    if not item.inner:
        atomic.array, atomic.part = array, None
        return [statement]
    values = ir.scalars_of(atomic.args[1])

    def update(position: int, value: ir.Expr) -> ir.Expr:
        return ir.Atomic(atomic.kind, array, [places[position], value], value.type)

    if item not in (I64, U64) or atomic.kind != "add":
        return [ir.Eval(update(*pair)) for pair in enumerate(values)]
    # Whoever makes the low word wrap adds the carry, so the sum is exact in any order.
    low, old = ir.Var("low", U32), ir.Var("old", U32)
    carry = ir.Convert(ir.Op(ops.LESS, [ir.Op(ops.ADD, [old, low], U32), low], BOOL), U32)
    high = ir.Op(ops.ADD, [values[1], carry], U32)
    return [ir.Assign(low, values[0]), ir.Assign(old, update(0, low)), ir.Eval(update(1, high))]


def _scattered(store: ir.Store) -> list[ir.Store]:
    array, (position, value) = store.array, store.args
    if not array.item:  # the low word of an int64, and then its sign
        high = ir.Op(ops.SHIFT_RIGHT, [ir.copied(value), ir.Const(31, U32)], I32)
        return [store, ir.Store(array, _add(position, 1), high)]
    array, item, places = _words(store)
    if isinstance(value, ir.Const) and item.shape:
        parts: list[ir.Expr] = [ir.Const(x, array.element) for x in np.ravel(value.value).tolist()]
    else:
        parts = ir.scalars_of(value)
    return list(map(functools.partial(ir.Store, array), places, parts))
