"""Forward mode: beside each active statement, the same for its tangent."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from ... import ir
from ...analysis.flow import is_array
from ...language.datatypes import RecordType, has_derivative
from .activity import Activity
from .code import Code, Library, derived_name, zero
from .rules import pushed


class Forward:
    def __init__(self, active: Activity, of_call: Callable[..., Any], transposed: Any) -> None:
        """`of_call(code, call, results, tangents)` gives the tangent of each result, or None."""
        self.active, self.of_call, self.transposed = active, of_call, transposed
        self.tangents: dict[Any, ir.Var] = {}
        self.contents: dict[Any, ir.Expr] = {}
        """What goes into a shadow, once the statement that makes it has come."""
        self.totals = 0
        """How many the last launch had, after which those of their tangents are numbered."""

    def tangent(self, value: Any) -> Any:
        """None if it is zero."""
        if not self.active.holds_floats(value):
            return None
        if is_array(value):
            return self.active.twin(value)
        return self.tangents.setdefault(value, ir.Var(derived_name(value), value.type, value.named))

    def or_zero(self, value: ir.Expr) -> ir.Expr:
        return self.tangent(value) or zero(value.type)

    def block(self, block: ir.Block, library: Library) -> None:
        code, fields = Code(library), dict[Any, list[Any]]()
        """The tangents of the results of each call that has several."""
        for statement in block:
            code.span = statement.span
            for inner in statement.blocks:
                self.block(inner, library)
            if isinstance(statement, ir.Assign):
                self.assignment(statement, code, fields)
            else:
                code.block.append(statement)
                self.effect(statement, code)
        block[:] = code.block

    def assignment(self, statement: ir.Assign, code: Code, fields: dict[Any, list[Any]]) -> None:
        var, value, active = statement.var, statement.args[0], self.active
        code.block.append(statement)
        if var in self.contents:
            code.view("add", var, self.contents.pop(var))
        if isinstance(value, ir.Call) and var in active:
            whole = isinstance(var.type, RecordType)
            count = len(var.type.fields) if whole else 0
            results = [code.bind(ir.Member(var, k)) for k in range(count)] or [var]
            fields[var] = self.of_call(code, value, results, list(map(self.tangent, value.args)))
            if whole:
                return
        if not (own := self.tangent(var)):
            return
        if isinstance(value, ir.Call):
            found = fields[var][0]
        elif isinstance(value, ir.Member) and isinstance(value.args[0].type, RecordType):
            found = fields[value.args[0]][value.positions[0]] if value.args[0] in fields else None
        elif is_array(var):
            found = (
                self.tangent(value.args[0]) if getattr(value, "method", "") == "copied" else None
            )
        elif var in value.args:  # its rule needs both the old value and the new
            statement.var = result = ir.Var(var.name, var.type)
            found = code.bind(self.of_number(value, result, code))
            code.emit(ir.Assign(var, result))
        else:
            found = self.of_number(value, var, code)
        if not is_array(var):
            code.emit(ir.Assign(own, found or zero(var.type)))
        elif found:
            self.contents[own] = found

    def of_number(self, value: Any, result: ir.Var, code: Code) -> ir.Expr:
        active = self.active
        if isinstance(value, (ir.Var, ir.Const)):
            return self.or_zero(value)
        if isinstance(value, (ir.Load, ir.Barrier)):
            if not active.holds_floats(value.array):
                return zero(value.type)
            if isinstance(value, ir.Barrier):
                return ir.Barrier(active.shadow(value.array))
            position = active.position(code, value.array, value.args[0])
            return ir.Load(active.shadow(value.array), position, value.part)
        if isinstance(value, ir.Total):
            return ir.Total(
                value.number + self.totals, f"d_{value.name}", value.primitive, value.type
            )
        if isinstance(value, ir.Read):
            array = self.tangent(value.args[0])
            return ir.Read(array, value.args[1:]) if array else zero(value.type)
        return pushed(code, value, result, list(map(self.tangent, value.args)), self.transposed)

    def effect(self, statement: Any, code: Code) -> None:
        node: Any = statement.args[0] if isinstance(statement, ir.Eval) else statement
        array, active = getattr(node, "array", None), self.active
        if isinstance(node, ir.Launch):
            self.launch(node, code.library)
        elif isinstance(node, ir.Accumulate) and self.tangent(node.args[0]):
            code.emit(
                ir.Accumulate(node.number + self.totals, node.primitive, self.tangent(node.args[0]))
            )
        elif isinstance(node, ir.Write) and self.tangent(node.args[0]):
            whole, *indices, value = node.args
            code.emit(ir.Write(self.tangent(whole), *indices, self.or_zero(value)))
        elif (
            isinstance(node, ir.View) and self.tangent(node.args[1]) and self.tangent(node.args[0])
        ):
            code.view("add", *map(self.tangent, node.args))
        elif isinstance(node, ir.Zero) and active.holds_floats(array):
            code.emit(ir.Zero(active.shadow(array)))
        elif array and node.args and active.holds_floats(array):
            change = node.args[-1]
            if self.tangent(change) or (isinstance(node, ir.Store) and has_derivative(change.type)):
                twin = copy.copy(node)
                twin.array, values = active.shadow(array), map(self.or_zero, node.args[1:])
                twin.args = [active.position(code, array, node.args[0]), *values]
                code.emit(ir.Eval(twin) if isinstance(node, ir.Atomic) else twin)

    def launch(self, launch: ir.Launch, library: Library) -> None:
        entry = launch.entry
        self.totals = 1 + max([-1, *(getattr(x, "number", -1) for x in ir.statements(entry.body))])
        for param, given in list(zip(entry.params, launch.args[1:], strict=False)):
            if tangent := self.tangent(param):
                launch.args.insert(1 + len(entry.params), self.or_zero(given))
                entry.params.append(tangent)
        self.block(entry.body, library.within(entry))
