"""Removes `Region` and `Leave`: WGSL can only jump out of loops, and unrolled ones are gone."""

from __future__ import annotations

from .. import ir
from ..language import operators as ops
from ..language.datatypes import BOOL

# Up to this many jumps become nested `else` blocks. More would nest too deep, and use a flag.
MAX_NESTED = 4


def remove_regions(block: ir.Block) -> None:
    flat: ir.Block = []
    for statement in block:
        for inner in statement.blocks:
            remove_regions(inner)
        flat += _without_jumps(statement) if isinstance(statement, ir.Region) else [statement]
    block[:] = flat


def _without_jumps(region: ir.Region) -> ir.Block:
    body = region.blocks[0]
    jumps = sum(_leaves(each, region) for each in ir.statements(body))
    if not jumps:
        return body
    flag, flagged = ir.Var("skip", BOOL), False

    def may_leave(block: ir.Block) -> bool:
        return any(_leaves(each, region) for each in ir.statements(block))

    def rewrite(block: ir.Block, last: bool) -> ir.Block:
        """`last` says that nothing in the region follows this block."""
        nonlocal flagged
        result: ir.Block = []
        into = result
        for position, statement in enumerate(block):
            if _leaves(statement, region):
                if not last:
                    flagged = True
                    into.append(ir.Assign(flag, ir.Const(True, BOOL)))
                break
            into.append(statement)
            if not may_leave([statement]):
                continue
            rest = block[position + 1 :]
            staying = [arm for arm in statement.blocks if not ir.ends_in_jump(arm)]
            if len(staying) == 1 and jumps <= MAX_NESTED:
                staying[0].extend(rest)
                rest = []
            for arm in statement.blocks:
                arm[:] = rewrite(arm, last and not rest)
            if not rest:
                break
            if _leaves(rest[0], region) and last:
                break
            into = []
            result.append(ir.If(ir.Op(ops.NOT, [flag], BOOL), into, []).at(statement.span))
        return result

    body = rewrite(body, True)
    return [ir.Assign(flag, ir.Const(False, BOOL)), *body] if flagged else body


def _leaves(statement: ir.Stmt, region: ir.Region) -> bool:
    return isinstance(statement, ir.Leave) and statement.region is region
