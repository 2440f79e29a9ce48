"""Inlines the host's helpers that work with arrays, so that all launches are in one function."""

from __future__ import annotations

from .. import ir
from ..language.datatypes import BOOL, ArrayType, RecordType


def inline_helpers(program: ir.Program) -> None:
    """Those that remain only compute with numbers, print or raise."""
    host, wanted = program.host, set[ir.Function]()
    for function in ir.functions(host):
        for block in ir.blocks(function.body) if wanted else ():
            block[:] = [x for each in block for x in _expanded(each, block, wanted, host)]
        for statement in ir.statements(function.body):
            typed = (*function.params, *ir.subexpressions(statement.args))
            if isinstance(statement, ir.Launch | ir.Alloc | ir.Store | ir.Zero) or any(
                isinstance(x.type, ArrayType) or isinstance(x, ir.Variant) for x in typed
            ):
                wanted.add(function)


def _expanded(
    statement: ir.Stmt, around: ir.Block, wanted: set[ir.Function], host: ir.Function
) -> ir.Block:
    call = statement.args[0] if statement.args else None
    if not isinstance(call, ir.Call) or call.function not in wanted:
        return [statement]
    own = (x.array for x in ir.accesses(each.body for each in ir.functions(call.function)))
    callee = ir.clone(call.function, {each: each for each in (*host.params, *own)})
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
            loops = isinstance(each, ir.Loop | ir.For)
            if sum(without_returns(inner, in_loop or loops) for inner in each.blocks):
                returns = True
                done += [ir.If(returned, [leave], []).at(each.span)] * loops
        block[:] = done
        return returns

    without_returns(callee.body, False)
    region.blocks[0].extend(callee.body)
    given = zip([*callee.params, returned], [*call.args, ir.Const(False, BOOL)], strict=True)
    return [*(ir.Assign(*pair).at(statement.span) for pair in given), region]
