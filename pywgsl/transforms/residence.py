"""Keeps on the device the numbers of host code that come from there.

Each has a place in one small array, `values`. Neighbouring statements that compute them become one
launch of a single workgroup, and loops load them from the array. The host fetches one only where it
cannot go on without it: to branch, to size an array, or to print.
"""

from __future__ import annotations

import functools
from typing import Any

from .. import ir
from ..analysis.residence import device_values
from ..language import operators as ops
from ..language.datatypes import BOOL, RecordType, array_of
from .code import Compile
from .steps import Places, Steps


def keep_on_device(program: ir.Program, compile: Compile) -> None:
    host = program.host
    while _box_checkpoints(host, on_device := device_values(host)):
        pass
    if on_device or any(isinstance(each, ir.Write) for each in ir.statements(host.body)):
        _Residence(host, on_device, compile).run()


def _box_checkpoints(host: ir.Function, on_device: set[ir.Expr]) -> bool:
    """A checkpoint keeps a device value as an array of rank 0. Says whether there was one."""
    stores = (each for each in ir.statements(host.body) if isinstance(each, ir.Store))
    stacks = {x.array for x in stores if x.args[1] in on_device and not x.array.memory.length}
    for stack in stacks:
        stack.element = stack.memory.element = array_of(stack.element, 0)

    def boxed(statement: ir.Stmt) -> ir.Block:
        access: Any = statement.args[0] if isinstance(statement, ir.Assign) else statement
        if not isinstance(access, (ir.Load, ir.Store)) or access.array not in stacks:
            return [statement]
        box = ir.Var("checkpoint", access.array.element)
        if isinstance(access, ir.Load):
            statement.args[0] = ir.Read(box, [])
            return [ir.Assign(box, ir.Load(access.array, access.args[0])), statement]
        value, statement.args[1] = statement.args[1], box
        return [ir.Alloc(box, [], zeroed=False), ir.Write(box, value).at(statement.span), statement]

    for block in ir.blocks(host.body) if stacks else ():
        block[:] = [new for statement in block for new in boxed(statement)]
    return bool(stacks)


class _Residence(Places):
    def run(self) -> None:
        returns = [x for x in ir.statements(self.host.body) if isinstance(x, ir.Return) and x.args]
        columns = list(zip(*map(_returned, returns), strict=True))
        self.boxed = [any(map(self.is_on_device, column)) for column in columns]
        """Which results go back as arrays of rank 0."""
        types = [
            array_of(x[0].type, 0) if box else x[0].type
            for x, box in zip(columns, self.boxed, strict=True)
        ]
        if types:
            fields = [(str(k), type) for k, type in enumerate(types)]
            self.host.result = RecordType("Result", fields) if len(types) > 1 else types[0]
        self.block(self.host.body)
        used = set(ir.expressions(self.host.body))
        for var, size in ((self.values, self.size), (self.counts, 3)):
            if var in used:
                self.host.body.insert(0, ir.Alloc(var, [ir.integer(size)], zeroed=False))

    def block(self, block: ir.Block) -> None:
        done: ir.Block = []
        steps = Steps(self, done)
        for statement in block:
            steps = steps.with_room()
            if isinstance(statement, ir.Return) and statement.args:
                steps = self.box_results(statement, steps)
            elif isinstance(statement, ir.Launch) and self.is_on_device(statement.args[0]):
                steps.size_launch(statement)
            elif statement.args and isinstance(statement.args[0], ir.Variant):
                steps = self.box_arguments(statement.args[0], statement, steps).launched()
            if steps.take(statement):
                continue
            needs = not isinstance(statement, ir.Launch) and any(
                map(self.is_on_device, statement.args)
            )
            stays = (
                isinstance(statement, (ir.Assign, ir.Alloc)) and statement.var not in steps.numbers
            )
            if (
                needs
                or any(isinstance(x, ir.View) and x.may_copy for x in statement.args)
                or not (stays or isinstance(statement, ir.Comment))
                or getattr(statement, "var", None) in steps.arrays
            ):
                steps = steps.launched()
            if isinstance(statement, ir.Launch):
                self.load_parameters(statement)
            elif needs:
                ir.rewrite(statement.args, self.fetched)
            for inner in statement.blocks:
                self.block(inner)
            done.append(statement)
            if isinstance(statement, ir.Assign) and statement.var in self.on_device:
                var, statement.var = statement.var, ir.Var(statement.var.name, statement.var.type)
                steps.take(ir.Assign(var, statement.var).at(statement.span))
        steps.launched()
        block[:] = done

    def fetched(self, expr: ir.Expr) -> ir.Expr:
        return (
            self.loaded(expr, functools.partial(ir.Fetch, self.values))
            if expr in self.on_device
            else expr
        )

    def box_results(self, statement: ir.Return, steps: Steps) -> Steps:
        results = _returned(statement)
        for position, value in enumerate(results):
            if self.boxed[position]:
                is_told = len(results) > 1 and isinstance(value, ir.Var)
                name = f"result_{value.name}" if is_told else "result"  # type: ignore[attr-defined]
                results[position] = _boxed(value, statement, steps := steps.with_room(), name)
        statement.args = [ir.Construct(results, self.host.result)] if len(results) > 1 else results
        return steps

    def box_arguments(self, call: ir.Variant, statement: ir.Stmt, steps: Steps) -> Steps:
        for position, value in enumerate(call.args):
            if position >= call.constants and value in self.on_device:
                call.args[position] = _boxed(value, statement, steps := steps.with_room())
                call.boxed |= {position}
        return steps

    def load_parameters(self, launch: ir.Launch) -> None:
        """Each function of the entry point loads those of its parameters that are on the device."""
        entry, array = launch.entry, self.binding()
        pairs = list(zip(entry.params, launch.args[1:], strict=False))
        moved: dict[Any, Any] = {param: arg for param, arg in pairs if arg in self.on_device}
        if not moved:
            return
        if entry.count in moved:
            assert entry.count
            test = ir.Var("beyond", BOOL)
            ends = [
                ir.Assign(test, ir.Op(ops.GREATER_EQUAL, [entry.index, entry.count], BOOL)),
                ir.If(test, [ir.Return()], []),
            ]
            entry.body[:0], entry.count = [each.at(entry.loop) for each in ends], None
        for function in ir.functions(entry):
            read = (x for x in dict.fromkeys(ir.expressions(function.body)) if x in moved)
            own: dict[ir.Expr, ir.Var] = {x: ir.Var(moved[x].name, x.type, True) for x in read}
            for statement in ir.statements(function.body):
                ir.rewrite(statement.args, lambda expr: own.get(expr, expr))  # noqa: B023
            load = functools.partial(ir.Load, array)
            function.body[:0] = [
                ir.Assign(var, self.loaded(moved[x], load)).at(entry.loop) for x, var in own.items()
            ]
        kept = [pair for pair in pairs if pair[0] not in moved]
        launch.args = [launch.args[0], *(arg for _, arg in kept), *launch.arrays, self.values]
        entry.params = [param for param, _ in kept]
        entry.arrays.append(array)


def _boxed(value: ir.Expr, statement: ir.Stmt, steps: Steps, name: str = "result") -> ir.Var:
    """A new array of rank 0 that holds a device value."""
    box = ir.Var(name, array_of(value.type, 0))
    steps.before.append(ir.Alloc(box, [], zeroed=False).at(statement.span))
    steps.take(ir.Write(box, value).at(statement.span))
    return box


def _returned(statement: ir.Stmt) -> list[ir.Expr]:
    value = statement.args[0]
    return list(value.args) if isinstance(value.type, RecordType) else [value]
