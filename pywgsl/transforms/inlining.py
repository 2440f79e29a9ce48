"""Inlines the host's helpers that work with arrays, so that all launches are in one function."""

from __future__ import annotations

from collections import Counter
from typing import Any

from .. import ir
from ..language.datatypes import BOOL, ArrayType, RecordType

_INLINED = {ir.Launch, ir.Alloc, ir.Store, ir.Zero, ir.Variant, ArrayType}


def inline_helpers(program: ir.Program) -> None:
    """Those that remain only compute with numbers, print or raise."""
    host, functions = program.host, ir.functions(program.host)
    calls: Counter[ir.Function] = Counter()
    """How often each of the wanted ones is still called."""
    kept: dict[Any, Any] = {each: each for each in host.params}
    """What the copies of a helper share."""
    for function in functions if len(functions) > 1 else ():
        nodes = [node for each in ir.statements(function.body) for node in ir.nodes(each)]
        callees = [x.function for x in nodes if type(x) is ir.Call and x.function not in kept]
        calls.update(callees)
        kept |= {x.array: x.array for x in nodes if getattr(x, "array", None)}
        typed = (getattr(each, "type", None) for each in (*function.params, *nodes))
        if not (callees or _INLINED & set(map(type, (*nodes, *typed)))):
            kept[function] = function
    for function in functions if calls else ():
        for block in ir.blocks(function.body):
            block[:] = [x for each in block for x in _expanded(each, block, calls, kept)]


def _expanded(
    statement: ir.Stmt, around: ir.Block, calls: Counter[ir.Function], kept: dict[Any, Any]
) -> ir.Block:
    call = statement.args[0] if statement.args else None
    if not isinstance(call, ir.Call) or call.function not in calls:
        return [statement]
    calls[call.function] -= 1
    callee = ir.clone(call.function, kept) if calls[call.function] else call.function
    results = [statement.var] if isinstance(statement, ir.Assign) else []
    if results and isinstance(call.type, RecordType):  # the front end takes it apart at once
        results = [ir.Var(name, type) for name, type in call.type.fields]
        for each in around:
            if isinstance(each, ir.Assign) and each.args[0].args == [statement.var]:  # type: ignore[attr-defined]
                each.args[0] = results[each.args[0].positions[0]]  # type: ignore[attr-defined]
    region, returned = ir.Region(), ir.Var("returned", BOOL)

    def without_returns(block: ir.Block, in_loop: bool) -> bool:
        """Says whether the block may return."""
        done: ir.Block = []
        returns = False
        for each in block:
            leave = ir.Break() if in_loop else ir.Leave(region)
            if isinstance(each, ir.Return):
                values = each.args[0].args if len(results) > 1 else each.args
                done += (
                    ir.Assign(*pair).at(each.span) for pair in zip(results, values, strict=False)
                )
                done += [ir.Assign(returned, ir.Const(True, BOOL))] * in_loop + [leave]
                returns = True
                continue
            done.append(each)
            loops = isinstance(each, (ir.Loop, ir.For))
            if each.blocks and sum(
                without_returns(inner, in_loop or loops) for inner in each.blocks
            ):
                returns = True
                done += [ir.If(returned, [leave], []).at(each.span)] * loops
        block[:] = done
        return returns

    without_returns(callee.body, False)
    region.blocks[0].extend(callee.body)
    given = zip([*callee.params, returned], [*call.args, ir.Const(False, BOOL)], strict=True)
    return [*(ir.Assign(*pair).at(statement.span) for pair in given), region]
