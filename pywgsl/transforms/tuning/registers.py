"""Keeps an element in a variable for as long as a loop updates it, and then writes it once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from typing import Any

from ... import ir
from ...language.datatypes import BOOL
from ..code import LOOPS, assigned_in, everything_in, is_stored, named, placed, with_callees
from .atomics import combined, is_neutral, neutral


def keep_in_registers(block: ir.Block, combinable: Container[ir.Memory]) -> None:
    """Outer loops go first, since there an element stays longest."""
    done: ir.Block = []
    for statement in block:
        around = _promoted(statement, combinable) if isinstance(statement, LOOPS) else ([], [])
        for inner in statement.blocks:
            keep_in_registers(inner, combinable)
        done += *placed(around[0], statement.span), statement, *placed(around[1], statement.span)
    block[:] = done


def _promoted(loop: ir.Stmt, combinable: Container[ir.Memory]) -> tuple[ir.Block, ir.Block]:
    """Gives the statements that go before the loop, and those after it."""
    own, reached = everything_in([loop]), with_callees([loop])
    if any(type(x) is ir.Return for x in own) or any(type(x) is ir.Raise for x in reached):
        return [], []
    changing = assigned_in([loop])
    sites: defaultdict[Any, list[Any]] = defaultdict(list)
    for node in filter(is_stored, own):
        position = getattr(node.args[0], "value", node.args[0])
        if not node.args[0].args and position not in changing:
            sites[node.array.memory, position].append(node)
    before: ir.Block = []
    after: ir.Block = []
    for (memory, _), nodes in sites.items():
        if memory in combinable:
            first, last = _accumulate(loop, nodes)
        elif _is_private(nodes, [x for x in reached if is_stored(x) and x.array.memory is memory]):
            first, last = _hold(loop, nodes)
        else:
            continue
        before += first
        after += last
    return before, after


def _is_private(nodes: list[Any], all_nodes: list[Any]) -> bool:
    """Whether these are plain loads and stores, with no other way to the element."""
    kinds, elements = set(map(type, nodes)), {each.array.element for each in nodes}
    is_alone = len(nodes) == len(all_nodes) and kinds == {ir.Load, ir.Store}
    return is_alone and len(elements) == 1 and not elements.pop().packed


def _accumulate(loop: ir.Stmt, atomics: list[Any]) -> tuple[ir.Block, ir.Block]:
    model = atomics[0]
    total = named(f"{model.array.name}_part", model.type)
    for block in ir.blocks(loop.blocks[0]):
        for position, each in enumerate(block):
            if type(each) is ir.Eval and each.args[0] in atomics:
                value = combined(model, total, each.args[0].args[1])
                block[position] = ir.Assign(total, value).at(each.span)
    model.args[1] = total
    return [ir.Assign(total, neutral(model))], [
        ir.If(is_neutral(model, total), [], [ir.Eval(model)])
    ]


def _hold(loop: ir.Stmt, nodes: list[Any]) -> tuple[ir.Block, ir.Block]:
    array, position = nodes[0].array, nodes[0].args[0]
    held, changed = named(f"{array.name}_held", array.element), named("changed", BOOL)
    for block in ir.blocks(loop.blocks[0]):
        done: ir.Block = []
        for each in block:
            ir.rewrite(each.args, lambda expr: held if expr in nodes else expr)
            stores = [ir.Assign(held, each.args[1]), _set(changed, True)] if each in nodes else []
            done += placed(stores, each.span) or [each]
        block[:] = done
    first = [ir.Assign(held, ir.Load(array, position)), _set(changed, False)]
    return first, [ir.If(changed, [ir.Store(array, position, held)], [])]


def _set(flag: ir.Var, value: bool) -> ir.Stmt:
    return ir.Assign(flag, ir.Const(value, BOOL))
