"""Lays arrays out: replaces each `Position` with arithmetic, and gathers vectors from scalars.

Until here the IR says which element is meant, whatever the strides of the array that is passed.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Container, Sequence
from typing import Any, cast

import numpy as np

from .. import ir
from ..ir.target import Layout
from ..language import operators as ops
from ..language.datatypes import I32, U32
from ..runtime.limits import MAX_AXIS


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
            array.item, array.element = array.element, array.element.scalar
            array.shape += array.item.shape
        if layout.strided:
            labels = (f"{array.name}_stride{axis}" for axis in range(len(array.shape)))
            array.strides = tuple(parameter(label, -MAX_AXIS) for label in labels)
        if layout.offset:
            array.offset = parameter(f"{array.name}_offset", 0)
        wide |= {array} if layout.wide else set()
    for function in ir.functions(entry):
        place_elements(function, wide)


def place_elements(function: ir.Function, wide: Container[ir.Array] = ()) -> None:
    assigned = ir.assignments(function.body)
    known: dict[ir.Expr, ir.Expr] = {}

    def change(expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Load) and (item := expr.array.item):
            places = _components(expr.array, expr.args[0])
            return ir.Construct([ir.Load(expr.array, place) for place in places], item)
        return _flat(expr) if isinstance(expr, ir.Position) else known.get(expr, expr)

    def visit(block: ir.Block) -> None:
        done: ir.Block = []
        for statement in block:
            first = type(statement.args[0]) if statement.args else None
            placing = first is ir.Position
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
                places = _components(atomic.array, atomic.args[0])
                for args in zip(places, ir.scalars_of(atomic.args[1]), strict=True):
                    done.append(
                        ir.Eval(ir.Atomic(atomic.kind, atomic.array, args, args[1].type)).at(
                            statement.span
                        )
                    )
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
    is_element = len(rest) == len(array.item.shape if array.item else ())
    return _add(_add(start, flat), array.offset if is_element else 0)


def _components(array: ir.Array, position: ir.Expr) -> list[ir.Expr]:
    assert array.item
    shape = array.item.shape
    strides = (array.strides or (shape[-1], 1))[-len(shape) :]
    points = itertools.product(*map(range, shape))
    return [functools.reduce(_add, map(_multiply, point, strides), position) for point in points]


def _scattered(store: ir.Store) -> list[ir.Store]:
    array, (position, value) = store.array, store.args
    if not array.item:  # the low word of an int64, and then its sign
        high = ir.Op(ops.SHIFT_RIGHT, [ir.copied(value), ir.Const(31, U32)], I32)
        return [store, ir.Store(array, _add(position, 1), high)]
    if isinstance(value, ir.Const):
        parts: list[ir.Expr] = [ir.Const(x, array.element) for x in np.ravel(value.value).tolist()]
    else:
        parts = ir.scalars_of(value)
    return list(map(functools.partial(ir.Store, array), _components(array, position), parts))
