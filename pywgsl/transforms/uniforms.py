"""Finds the parameters that an entry point reads, and makes each a 32-bit scalar."""

from __future__ import annotations

from .. import ir
from ..language import operators as ops
from ..language.datatypes import BOOL, I32, Type


def find_uniforms(entry: ir.Entry) -> dict[ir.Var, tuple[int, ...]]:
    """For each uniform, the position of its parameter, and then of its component in that."""
    functions = ir.functions(entry)
    read = {entry.count, *(expr for each in functions for expr in ir.expressions(each.body))}
    uniforms: dict[ir.Var, tuple[int, ...]] = {}

    def from_scalars(type: Type, name: str, source: tuple[int, ...]) -> ir.Expr:
        if type.shape:
            labels = enumerate(("0123" if type.part.shape else "xyzw")[: type.shape[0]])
            parts = [
                from_scalars(type.part, f"{name}_{label}", (*source, k)) for k, label in labels
            ]
            return ir.Construct(parts, type)
        uniforms[var := ir.Var(name, I32 if type is BOOL else type)] = source
        return ir.Op(ops.NOT_EQUAL, [var, ir.integer(0)], BOOL) if type is BOOL else var

    start: ir.Block = []
    for position, var in enumerate(entry.params):
        if var in read and (var.type.shape or var.type is BOOL):
            var.named = True
            start.append(ir.Assign(var, from_scalars(var.type, var.name, (position,))))
        elif var in read:
            uniforms[var] = (position,)
    entry.body[:0], entry.params = start, list(uniforms)
    return uniforms
