"""Inlines the host's helpers that work with arrays, so that all launches are in one function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from .. import ir
from ..analysis.flow import everywhere, is_array
from ..ir.source import Span
from ..language.datatypes import BOOL, ArrayType, RecordType

_INLINED = {ir.Launch, ir.Alloc, ir.Store, ir.Zero, ir.Variant, ArrayType}


def inline_helpers(program: ir.Program, spare_rules: bool = False) -> None:
    """Those that remain only compute numbers, print or raise, or are spared for their rule."""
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
        inlined = _INLINED | ({ir.Raise} if function.array_function else set())
        if not (callees or inlined & set(map(type, (*nodes, *typed)))) or (
            spare_rules and function.rule and not function.rule.is_derived
        ):
            kept[function] = function

    def body_of(function: ir.Function) -> ir.Function | None:
        if function not in calls:
            return None
        calls[function] -= 1
        return ir.clone(function, dict(kept)) if calls[function] else function

    for function in functions if calls else ():
        for block in ir.blocks(function.body):
            expand_calls(block, body_of)


def expand_calls(block: ir.Block, body_of: Callable[[ir.Function], ir.Function | None]) -> None:
    """Inline each call for which there is a body. That is used up."""
    done: ir.Block = []
    for position, statement in enumerate(block):
        call = statement.args[0] if statement.args else None
        if not isinstance(call, ir.Call) or not (callee := body_of(call.function)):
            done.append(statement)
            continue
        if callee.array_function and statement.span and not statement.span.code.in_library:
            _hide(callee, statement.span)
        results = [statement.var] if isinstance(statement, ir.Assign) else []
        if results and isinstance(call.type, RecordType):  # the front end takes it apart at once
            whole, results = results, [ir.Var(name, type) for name, type in call.type.fields]
            for each in block[position:]:
                if isinstance(each, ir.Assign) and each.args[0].args == whole:
                    each.args[0] = results[each.args[0].positions[0]]  # type: ignore[attr-defined]
        done += (
            ir.Assign(*x).at(statement.span) for x in zip(callee.params, call.args, strict=True)
        )
        done += without_returns(callee.body, results)
    block[:] = done


def _hide(array_function: ir.Function, span: Span) -> None:
    """Its statements take the place of the call, and its variables the caller's names."""
    for statement in everywhere(array_function.body):
        statement.span = span
        if isinstance(statement, ir.Launch):
            statement.entry.loop = span
    for var in (*array_function.params, *ir.assignments(array_function.body)):
        var.named, var.name = False, "result" if is_array(var) else var.name


def without_returns(body: ir.Block, results: Sequence[ir.Var]) -> ir.Block:
    """A function's body as statements that assign its results and then go on."""
    region, returned = ir.Region(), ir.Var("returned", BOOL)

    def rewrite(block: ir.Block, in_loop: bool) -> bool:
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
            if each.blocks and sum(rewrite(inner, in_loop or loops) for inner in each.blocks):
                returns = True
                done += [ir.If(returned, [leave], []).at(each.span)] * loops
        block[:] = done
        return returns

    rewrite(body, False)
    region.blocks[0].extend(body)
    return [ir.Assign(returned, ir.Const(False, BOOL)), region]
