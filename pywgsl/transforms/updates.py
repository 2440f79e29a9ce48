"""Makes each `Update` a plain store, or an atomic where threads may meet at one element."""

from __future__ import annotations

from collections.abc import Container

from .. import ir
from ..language import operators as ops
from ..language.primitive import host_value

_KINDS = {
    ops.ADD: "add",
    ops.SUBTRACT: "add",
    ops.BIT_AND: "and",
    ops.BIT_OR: "or",
    ops.BIT_XOR: "xor",
}


def settle_updates(entry: ir.Entry, contended: Container[ir.Array]) -> None:
    for function in ir.functions(entry):
        for block in ir.blocks(function.body):
            for update in [each for each in block if isinstance(each, ir.Update)]:
                at, (position, result, change) = block.index(update), update.args
                if update.array not in contended:
                    block[at] = ir.Store(update.array, position, result).at(update.span)
                    block[at].part = update.part
                    continue
                if update.primitive is ops.SUBTRACT:
                    zero = ir.Const(host_value(0, change.type), change.type)
                    negates = change.type.scalar.kind != "u" and len(change.type.shape) < 2
                    args = [change] if negates else [zero, change]
                    change = ir.Op(ops.NEGATE if negates else ops.SUBTRACT, args, change.type)
                atomic = ir.Atomic(
                    _KINDS[update.primitive], update.array, [position, change], change.type
                )
                atomic.part = update.part
                block[at] = ir.Eval(atomic).at(update.span)
                block[:] = [
                    each for each in block if getattr(each, "var", None) not in update.plain
                ]
