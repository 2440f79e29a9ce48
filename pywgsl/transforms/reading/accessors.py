"""Gives an array whose elements are gathered from words a helper to load one, and one to store.

Without them each access would spell out its words. This runs before arrays are laid out.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

from ... import ir
from ...ir.target import Layout
from ...language import operators as ops
from ...language.datatypes import I32, RecordType, StructType, Type


def _fields(item: Type, prefix: str = "", start: int = 0) -> Iterator[tuple[str, int, Type]]:
    """The name, first byte and type of each part of a record that is no record itself."""
    assert isinstance(item, StructType)
    for name, (type, offset) in item.fields.items():
        if isinstance(type, StructType):
            yield from _fields(type, f"{prefix}{name}_", start + offset)
        else:
            yield prefix + name, start + offset, type


class _Accessors:
    def __init__(self, array: ir.Array) -> None:
        self.array, item = array, array.element
        self.twin = dataclasses.replace(array, raw=True)
        """Its positions count whole elements, since it is never laid out."""
        self.fields = list(_fields(item)) if isinstance(item, StructType) else []
        self.type: Any = item.loaded
        if self.fields:
            self.type = RecordType(str(item), [(x, type.loaded) for x, _, type in self.fields])
        self.load, self.store = self._helper("load"), self._helper("store")

    def _helper(self, verb: str) -> ir.Function:
        array, name = self.array, self.array.name
        index, at, value = ir.Var("index", I32), ir.Var("at", I32, True), ir.Var("value", self.type)
        words = ir.integer(math.prod(array.element.inner))
        body: ir.Block = [ir.Assign(at, ir.Op(ops.MULTIPLY, [index, words], I32))]
        parts: list[ir.Expr] = []
        for number, (label, offset, type) in enumerate(self.fields or [("", 0, array.element)]):
            place, part = (ir.Var(f"{label}_at", I32), type) if label else (at, None)
            own = ir.Var(label or "value", type.loaded)
            if label:
                body.append(ir.Assign(place, ir.Inside(array, [at], offset, (), type)))
            if verb == "load":
                body.append(ir.Assign(own, ir.Load(array, place, part)))
                parts.append(own)
            else:
                body.append(
                    store := ir.Store(array, place, ir.Member(value, number) if label else value)
                )
                store.part = part
        if verb == "store":
            return ir.Function(f"store_{name}", [index, value], body)
        body.append(ir.Return(ir.Construct(parts, self.type) if self.fields else parts[0]))
        return ir.Function(f"load_{name}", [index], body, self.type)


def use_accessors(entry: ir.Entry, layouts: Sequence[Layout]) -> None:
    wanted = {
        array: _Accessors(array)
        for array, layout in zip(entry.arrays, layouts, strict=True)
        if layout.gathered and not (layout.strided or layout.offset or array.element.paired)
    }
    for function in ir.functions(entry) if wanted else ():
        _Rewriting(function.body, wanted).block(function.body)


class _Rewriting:
    def __init__(self, body: ir.Block, wanted: dict[ir.Array, _Accessors]) -> None:
        self.wanted, self.counts = wanted, ir.assignments(body)
        self.elements: dict[ir.Expr, ir.Var] = {}
        """For the position of an element, its number."""
        self.places: dict[ir.Expr, tuple[ir.Var, int]] = {}
        """For the position of a field, its element's number and its own first byte."""

    def block(self, block: ir.Block) -> None:
        done: ir.Block = []
        run: ir.Block = []
        """The accesses, of one kind, to fields of one record since the last other statement."""
        for statement in block:
            value = statement.args[0] if isinstance(statement, ir.Assign) else None
            if isinstance(value, (ir.Position, ir.Inside)) and self.note(statement, value, done):
                done.append(statement)
                continue
            access = self.access(statement)
            if run and (not access or self.key(statement) != self.key(run[0])):
                self.close(run, done)
            done.append(self.whole(statement) or statement)
            run += [statement] * bool(access and access.args[0] in self.places)
            for inner in statement.blocks:
                self.block(inner)
        self.close(run, done)
        block[:] = done

    def note(self, statement: Any, position: Any, done: ir.Block) -> bool:
        own, start = self.wanted.get(position.array), position.args[0]
        if not own or self.counts[statement.var] > 1:
            return False
        if isinstance(position, ir.Inside):
            if start in self.elements and len(position.args) == 1:
                self.places[statement.var] = self.elements[start], position.offset
        elif position.axis == 0 and len(position.args) > len(own.array.shape):
            index = self.elements[statement.var] = ir.Var(statement.var.name, I32)
            flat = ir.Position(own.twin, 0, start, position.args[1:])
            done.append(ir.Assign(index, flat).at(statement.span))
        return True

    def access(self, statement: ir.Stmt) -> Any:
        node = statement.args[0] if isinstance(statement, ir.Assign) else statement
        return node if isinstance(node, (ir.Load, ir.Store)) and node.array in self.wanted else None

    def key(self, statement: ir.Stmt) -> Any:
        return type(statement), self.places.get(self.access(statement).args[0], [None])[0]

    def whole(self, statement: ir.Stmt) -> ir.Stmt | None:
        access = self.access(statement)
        if not access or access.part or access.args[0] not in self.elements:
            return None
        own, index = self.wanted[access.array], self.elements[access.args[0]]
        if access is statement:
            return ir.Eval(ir.Call(own.store, [index, access.args[1]])).at(statement.span)
        statement.args = [ir.Call(own.load, [index])]
        return statement

    def close(self, run: ir.Block, done: ir.Block) -> None:
        """Several fields that are loaded together come from one call, and all that are stored."""
        accesses, statements = list(map(self.access, run)), run[:]
        run.clear()
        if len(accesses) < 2:
            return
        own, index = self.wanted[accesses[0].array], self.places[accesses[0].args[0]][0]
        parts = [(self.places[each.args[0]][1], each.part) for each in accesses]
        fields = [each[1:] for each in own.fields]
        if isinstance(statements[0], ir.Store):
            if parts == fields:
                whole = ir.Construct([each.args[1] for each in accesses], own.type)
                call = ir.Eval(ir.Call(own.store, [index, whole])).at(statements[0].span)
                done[done.index(statements[-1])] = call
                done[:] = (each for each in done if each not in statements)
        elif set(parts) <= set(fields):
            name = statements[0].var.name.rpartition(".")[0]  # type: ignore[attr-defined]
            record = ir.Var(name or f"{own.array.name}_value", own.type, named=True)
            load = ir.Assign(record, ir.Call(own.load, [index])).at(statements[0].span)
            done.insert(done.index(statements[0]), load)
            for statement, part in zip(statements, parts, strict=True):
                statement.args = [ir.Member(record, fields.index(part))]
