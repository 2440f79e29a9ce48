"""Decides how each piece of memory is declared, and adapts the accesses to that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .. import ir
from ..errors import CompileError
from ..language import intrinsics
from ..language.datatypes import BOOL, F16, F32, I32, U32, RecordType, Type


def _by_memory(blocks: Sequence[ir.Block]) -> dict[ir.Memory, list[Any]]:
    found = defaultdict(list)
    for node in ir.accesses(blocks):
        found[node.array.memory].append(node)
    return found


def read_memories(blocks: Sequence[ir.Block]) -> set[ir.Memory]:
    """Those whose earlier contents matter. A store of part of a word counts."""
    nodes = ir.accesses(blocks)
    return {x.array.memory for x in nodes if type(x) is not ir.Store or x.array.element.packed}


def fit_for_float_atomics(blocks: Sequence[ir.Block]) -> set[ir.Memory]:
    """The memories that could be `atomic<f32>`, which can only add and exchange, in storage."""
    return {
        memory
        for memory, nodes in _by_memory(blocks).items()
        if memory.space == "storage"
        and all(node.array.element == F32 for node in nodes)
        and all(node.kind in ("add", "exchange") for node in nodes if isinstance(node, ir.Atomic))
    }


def fit_for_halves(blocks: Sequence[ir.Block], are_copied: bool) -> set[ir.Memory]:
    """The memories that could be arrays of f16, which spares loads a shift and stores two atomics.

    A driver may change a NaN as it widens it, so what is only read stays words if f16 are copied.
    """
    return {
        memory
        for memory, nodes in _by_memory(blocks).items()
        if all(node.array.element is F16 and not isinstance(node, ir.Atomic) for node in nodes)
        and (not are_copied or any(isinstance(node, ir.Store) for node in nodes))
    }


def declare_memory(blocks: Sequence[ir.Block], float_atomics: set[ir.Memory]) -> list[ir.Memory]:
    """Set each memory's element type and flags. Returns those in use."""
    found = _by_memory(blocks)
    for memory, nodes in found.items():
        atomics = [node for node in nodes if isinstance(node, ir.Atomic)]
        memory.atomic = bool(atomics)
        memory.written = bool(atomics) or any(isinstance(node, ir.Store) for node in nodes)
        memory.read = not all(isinstance(node, ir.Store) for node in nodes)
        elements = {node.array.element for node in nodes}
        if len(elements) == 1 and not (atomics and F32 in elements and memory not in float_atomics):
            memory.element = elements.pop()
            if memory.element is BOOL and memory.space == "workgroup":
                memory.element = I32  # an H100 loses bools there
            continue
        # Other operations are the same on the bits of either sign; these are not.
        ordered = {
            node.array.element for node in atomics if node.kind in ("min", "max", "try_exchange")
        }
        if len(ordered) > 1:
            raise CompileError(
                f"the memory of `{memory.name}` is compared atomically both as i32 and as u32",
                "Pass separate arrays, not two views of one.",
            )
        memory.element = ordered.pop() if ordered else U32
    for block in (inner for each in blocks for inner in ir.blocks(each)):
        for statement in list(block):
            wait = statement.args[0] if statement.args else None
            if isinstance(wait, ir.Barrier) and wait.array and wait.type is BOOL:
                wait.type, word = I32, ir.Var("word", I32)
                block.insert(block.index(statement), ir.Assign(word, wait).at(statement.span))
                statement.args[0] = _as(word, BOOL)
                block[:] = (x for x in block if x is not statement or type(x) is not ir.Eval)
            ir.rewrite(statement.args, _reinterpreted)
            if isinstance(statement, ir.Store):
                statement.args[1] = _as(statement.args[1], statement.array.memory.element)
    return list(found)


def _as(expr: ir.Expr, type: Type) -> ir.Expr:
    change = ir.Convert if {BOOL, F16} & {expr.type, type} else ir.Bitcast
    return expr if expr.type == type else change(expr, type)


def _reinterpreted(expr: ir.Expr) -> ir.Expr:
    if not isinstance(expr, (ir.Load, ir.Atomic)) or isinstance(expr.type, RecordType):
        return expr
    wanted, expr.type = expr.type, expr.array.memory.element
    expr.args[1:] = (_as(arg, expr.type) for arg in expr.args[1:])
    return _as(expr, wanted)


def clamp_indices(block: ir.Block) -> None:
    """Keep run-time indices into fixed-size things in range: on OpenGL a stray one can crash."""
    for statement in ir.statements(block):
        for node in ir.nodes(statement):
            array = getattr(node, "array", None)
            if array and node.args and array.memory.length:
                position, length = 0, array.memory.length
            elif isinstance(node, ir.Pick):
                position, length = 0, len(node.args) - 1
            elif isinstance(node, ir.Component) and node.args[0].type.shape:
                position, length = 1, node.args[0].type.shape[0]
            else:
                continue
            if not isinstance(index := node.args[position], ir.Const):
                last = ir.Const(length - 1, U32)
                node.args[position] = ir.Op(intrinsics.MIN, [ir.unsigned(index), last], U32)
