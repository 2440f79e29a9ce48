"""What the passes share: ways to write integer code, to copy statements, and to measure them."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from typing import Any

from .. import ir
from ..language import operators as ops
from ..language.datatypes import BOOL, I32

Compile = Callable[..., ir.Function]
"""Gives a library function for types, arrays and constants. With `within=`, for an entry point."""
LOOPS = ir.For, ir.Loop
JUMPS = ir.Break, ir.Continue, ir.Return, ir.Leave


def operand(value: ir.Expr | int) -> ir.Expr:
    return ir.integer(value) if isinstance(value, int) else value


def op(primitive: Any, *args: ir.Expr | int) -> ir.Expr:
    """On scalars of one type."""
    given = list(map(operand, args))
    return ir.Op(primitive, given, BOOL if primitive.result == "bool" else given[0].type)


def plus(start: ir.Expr, count: int, step: ir.Expr | int = 1) -> ir.Expr:
    """`start + count * step`, in its shortest form."""
    step = getattr(step, "value", step)
    if not count:
        return start
    if isinstance(step, int):
        return op(ops.ADD, start, count * step)
    return op(ops.ADD, start, step if count == 1 else op(ops.MULTIPLY, count, step))


def named(name: str, type: Any = I32) -> ir.Var:
    return ir.Var(name, type, named=True)


def bind(block: ir.Block, name: str, value: ir.Expr) -> ir.Var:
    """It has a name, so that WGSL does not compute with a constant and refuse what overflows."""
    block.append(statement := ir.Assign(var := named(name, value.type), value))
    statement.trusted = True
    return var


def placed(block: ir.Block, span: Any) -> ir.Block:
    """Give the statements that the compiler wrote the place of what they stand for."""
    for statement in ir.statements(block):
        if not isinstance(statement, ir.Comment):
            statement.span = statement.span or span
    return block


def everything_in(block: Iterable[ir.Stmt]) -> list[Any]:
    return [node for each in ir.statements(block) for node in ir.nodes(each)]


def has_loops(function: ir.Function) -> bool:
    return any(isinstance(each, LOOPS) for each in ir.statements(function.body))


def assigned_in(block: Iterable[ir.Stmt]) -> set[Any]:
    """With the counters of its loops."""
    return {each.var for each in ir.statements(block) if isinstance(each, (ir.Assign, ir.For))}


def shared_by_copies(block: ir.Block, own: Container[Any]) -> dict[Any, Any]:
    """What `ir.clone` needs, to copy statements with new variables for their `own` alone."""
    found = (
        each
        for node in everything_in(block)
        for each in (node, *(getattr(node, key, None) for key in ("var", "array", "function")))
    )
    kinds = ir.Var, ir.Array, ir.Function
    return {each: each for each in found if isinstance(each, kinds) and each not in own}


def weight(block: Iterable[ir.Stmt]) -> int:
    """Roughly its instructions, once a driver has inlined the calls."""
    known: dict[ir.Function, int] = {}

    def of(block: Iterable[ir.Stmt]) -> int:
        total = 0
        for node in everything_in(block):
            if type(node) is ir.Call:
                if node.function not in known:
                    known[node.function] = of(node.function.body) + node.function.wgsl.count(";")
                total += known[node.function]
            elif type(node) is ir.Op and node.primitive.body:
                total += 8
            elif type(node) is ir.Zero:
                total += node.array.memory.length
            elif type(node) is ir.Atomic and node.array.element.packed:  # a loop
                total += 40
            elif type(node) is ir.Assign:
                total += not node.args[0].args or type(node.args[0]) is ir.Member
            elif type(node) not in (ir.Var, ir.Const, ir.Member, ir.Comment):
                total += 1
        return total

    return of(block)


def with_callees(block: Iterable[ir.Stmt]) -> list[Any]:
    """Every node of a block, and of the functions that it calls."""
    found, seen = everything_in(block), set()
    for node in found:
        if type(node) is ir.Call and node.function not in seen:
            seen.add(node.function)
            found += everything_in(node.function.body)
    return found


def written_by(nodes: Iterable[Any]) -> set[ir.Memory]:
    return {x.array.memory for x in nodes if type(x) in (ir.Store, ir.Atomic, ir.Zero)}


def is_stored(node: Any) -> bool:
    """Whether it reaches an element of a storage array."""
    return type(node) in (ir.Load, ir.Store, ir.Atomic) and node.array.memory.space == "storage"
