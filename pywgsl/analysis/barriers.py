"""Finds out whether barriers have to order storage too, which makes them slower."""

from __future__ import annotations

import functools

from .. import ir


def orders_storage(body: ir.Block) -> bool:
    """Whether a barrier can come after an access to a storage array that the kernel writes."""

    @functools.cache
    def call(function: ir.Function, touched: bool) -> tuple[bool, bool]:
        return walk(function.body, touched)

    def walk(block: ir.Block, touched: bool) -> tuple[bool, bool]:
        """Whether there has been such an access by the block's end, and a barrier after one."""
        needed = False
        for statement in block:
            for node in reversed(ir.nodes(statement)):
                if isinstance(node, ir.Barrier):
                    needed |= touched and node.orders_storage
                elif isinstance(node, ir.Call):
                    touched, inside = call(node.function, touched)
                    needed |= inside
                elif array := getattr(node, "array", None):
                    touched |= array.memory.space == "storage" and array.memory.written
            for inner in statement.blocks:
                before, (touched, inside) = touched, walk(inner, touched)
                if touched != before and isinstance(statement, (ir.Loop, ir.For)):
                    inside = walk(inner, touched)[1]
                needed |= inside
        return touched, needed

    return walk(body, False)[1]
