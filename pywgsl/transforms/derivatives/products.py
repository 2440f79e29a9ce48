"""Rewrites an active reduction that is no sum, so that only sums have to be differentiated.

Each thread stores what it has combined, and a tree of launches combines those in order.
"""

from __future__ import annotations

from ... import ir
from ...language import operators as ops
from ...language.datatypes import I32, Type, array_of
from ...stdlib import gradients, reductions
from ..inlining import without_returns
from ..reductions import local_id_of, neutral
from .activity import Activity
from .code import Code, Library


def thread_of(code: Code, entry: ir.Entry) -> ir.Expr:
    """Its number among all the threads of the launch."""
    if not entry.grouped:
        return entry.index
    first = code.op(ops.MULTIPLY, entry.index, entry.size)
    return code.op(ops.ADD, first, local_id_of(entry), name="thread")


def array_by_thread(
    code: Code, launch: ir.Launch, name: str, element: Type, *rows: ir.Expr
) -> tuple[ir.Var, list[ir.Expr]]:
    """A new array whose last axis is the threads of a launch, and its shape."""
    entry, count = launch.entry, launch.args[0]
    shape = [*rows, code.op(ops.MULTIPLY, count, entry.size) if entry.grouped else count]
    code.emit(ir.Alloc(handle := ir.Var(name, array_of(element, len(shape)), True), shape, False))
    return handle, shape


def pass_array(launch: ir.Launch, handle: ir.Var, shape: list[ir.Expr]) -> ir.Array:
    entry, element = launch.entry, handle.type.element
    lengths = [ir.Var(f"{handle.name}_shape{axis}", I32) for axis in range(len(shape))]
    launch.args[1:1], entry.params[:0] = shape, lengths
    memory = ir.Memory(handle.name, "storage", element)
    entry.arrays.append(array := ir.Array(handle.name, memory, element, tuple(lengths)))
    launch.args.append(handle)
    return array


def unfold_reductions(body: ir.Block, active: Activity, library: Library) -> bool:
    """Says whether there was one."""
    found = False
    for block in ir.blocks(body):
        done, after = Code(library), Code(library)
        launch, start = None, 0
        for statement in block:
            total = statement.args[0] if statement.args else None
            if not isinstance(total, ir.Total):
                done.block += after.block
                after.block = []
            if isinstance(statement, ir.Launch):
                launch, start = statement, len(done.block)
            if not (
                isinstance(statement, ir.Assign)
                and isinstance(total, ir.Total)
                and total.primitive is not ops.ADD
                and active.holds_floats(statement.var)
            ):
                done.block.append(statement)
                continue
            assert launch
            before, after.span, found = Code(library, launch.span), launch.span, True
            values = _store_by_thread(launch, total, before)
            done.block[start:start] = before.block
            combine, nothing = reductions.COMBINERS[total.primitive], neutral(total, total.type)
            statement.args = after.call(
                *after.function(gradients.reduce_in_order, values, combine, nothing)
            )  # type: ignore[assignment]
            after.block.append(statement)
        block[:] = done.block + after.block
    return found


def _store_by_thread(launch: ir.Launch, total: ir.Total, before: Code) -> ir.Var:
    entry, own = launch.entry, ir.Var(total.name, total.type, named=True)
    handle, shape = array_by_thread(before, launch, f"{total.name}_by_thread", total.type)
    array, code = pass_array(launch, handle, shape), Code(before.library.within(entry), before.span)
    for block in ir.blocks(entry.body):
        for statement in [x for x in block if getattr(x, "number", None) == total.number]:
            step, at = Code(code.library, statement.span), block.index(statement)
            value = step.variable(statement.args[0])
            step.emit(ir.Assign(own, step.use(reductions.COMBINERS[total.primitive], own, value)))
            block[at : at + 1] = step.block
    code.emit(ir.Assign(own, neutral(total, total.type)))
    code.block += without_returns(entry.body, [])
    position = code.bind(ir.Position(array, 0, ir.integer(0), [thread_of(code, entry)]))
    code.emit(ir.Store(array, position, own))
    entry.body = code.block
    return handle
