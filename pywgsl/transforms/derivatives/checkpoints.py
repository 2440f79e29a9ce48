"""Keeps the state of a loop at some of its rounds, and puts it back.

The state is variables, the thread's and the workgroup's arrays, and the contents of the host's.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ... import ir
from ...language import operators as ops
from ...language.datatypes import I32, Type
from .code import Code

BUDGET = 8192
"""The bytes of a thread's checkpoints for one loop. Past that it keeps fewer, and repeats more."""
ALL_SLOTS = 32


def local_id(size: int) -> ir.Var:
    var = ir.Var("local_id", I32)
    var.builtin, var.bounds = "local_invocation_index", (0, size - 1)
    return var


def share_of(array: ir.Array, code: Code) -> int:
    """How many of its elements one thread looks after."""
    threads = code.library.size if array.memory.space == "workgroup" else 1
    return -(-array.memory.length // (threads or 1))


def each_element(code: Code, array: ir.Array, action: Callable[[Code, Any, Any], Any]) -> None:
    """`action(code, position, k)` for the `k`-th of the elements that this thread looks after."""
    count, size, length = share_of(array, code), code.library.size or 1, array.memory.length
    k: Any = ir.Var("k", I32, named=True) if count > 1 else ir.integer(0)
    body, index = code.nested(), k
    inner = body
    if array.memory.space == "workgroup":
        index = local_id(size)
        index = body.op(ops.ADD, body.op(ops.MULTIPLY, k, size), index) if count > 1 else index
        if length % size:
            body.emit(ir.If(body.op(ops.LESS, index, length), (inner := body.nested()).block, []))
    flat = ir.Position(array, len(array.shape) - 1, ir.integer(0), [index])
    action(inner, inner.bind(flat, "index"), k)
    if count > 1:
        code.emit(ir.For(k, ir.integer(0), ir.integer(count), ir.integer(1), body.block))
    else:
        code.block += body.block


def slots_for(code: Code, variables: Sequence[ir.Var], arrays: Sequence[ir.Array]) -> int:
    sizes = [(x.type, 1) for x in variables] + [(x.element, share_of(x, code)) for x in arrays]
    size = sum(4 * math.prod(type.inner) * count for type, count in sizes)
    return min(max(BUDGET // size, 1), ALL_SLOTS)


class Checkpoints:
    """Room for so many, or on the host for any number if `slots` is 0."""

    def __init__(self, code: Code, slots: int, state: Sequence[Any], contents: Sequence[ir.Var]):
        """`state` has variables and arrays, and `contents` the host's arrays to copy."""
        self.slots, self.code = slots, code
        self.state = {x: self._stack(x.name, *self._kind(x)) for x in state}
        self.contents = {x: self._stack(x.name, x.type, 1) for x in contents}
        self.shares = any(isinstance(x, ir.Array) and x.memory.space == "workgroup" for x in state)
        self.clear(code)

    def _kind(self, kept: Any) -> tuple[Type, int]:
        is_array = isinstance(kept, ir.Array)
        return (kept.element, share_of(kept, self.code)) if is_array else (kept.type, 1)

    def _stack(self, name: str, element: Type, count: int) -> ir.Array:
        name, length = f"saved_{name}", self.slots * count
        memory = ir.Memory(name, "local", element, length)
        return ir.Array(name, memory, element, (length,), raw=True)

    def clear(self, code: Code) -> None:
        for stack in (*self.state.values(), *self.contents.values()):
            code.emit(ir.Zero(stack))

    def _wait(self, code: Code) -> None:
        if self.shares:
            code.emit(ir.Eval(ir.Barrier(restores=True)))

    def _move(self, code: Code, slot: ir.Expr, keeps: bool) -> None:
        self._wait(code)
        for kept, stack in self.state.items():
            if isinstance(kept, ir.Array):
                self._move_elements(code, kept, slot, keeps)
            elif keeps:
                code.emit(ir.Store(stack, slot, kept))
            else:
                code.emit(ir.Assign(kept, ir.Load(stack, slot)))
        self._wait(code)

    def _move_elements(self, code: Code, array: ir.Array, slot: ir.Expr, keeps: bool) -> None:
        count = share_of(array, code)

        def move(inner: Code, position: ir.Expr, k: ir.Expr) -> None:
            start = inner.op(ops.MULTIPLY, slot, count) if count > 1 and self.slots != 1 else slot
            at = slot if count == 1 else k if self.slots == 1 else inner.op(ops.ADD, start, k)
            source, target = [(self.state[array], at), (array, position)][:: -1 if keeps else 1]
            inner.emit(ir.Store(*target, inner.bind(ir.Load(*source))))

        each_element(code, array, move)

    def keep(self, code: Code, slot: ir.Expr) -> None:
        self._move(code, slot, True)
        for array, stack in self.contents.items():
            code.emit(ir.Store(stack, slot, code.view("saved", array)))

    def recall(self, code: Code, slot: ir.Expr) -> None:
        self._move(code, slot, False)
        for array, stack in self.contents.items():
            code.view("restore", array, code.bind(ir.Load(stack, slot)))
