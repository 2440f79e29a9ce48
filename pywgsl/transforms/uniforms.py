"""Finds the parameters that an entry point reads, and makes each a 32-bit scalar."""

from __future__ import annotations

from .. import ir
from ..language import operators as ops
from ..language.datatypes import BOOL, C64, I32, I64, U32, Type


def find_uniforms(entry: ir.Entry) -> dict[ir.Var, tuple[int | str, ...]]:
    """For each uniform, the position of its parameter, and then the way to it in that: indices, or
    Python to follow the value.
    """
    functions = ir.functions(entry)
    read = {entry.count, *(expr for each in functions for expr in ir.expressions(each.body))}
    uniforms: dict[ir.Var, tuple[int | str, ...]] = {}

    def from_scalars(type: Type, name: str, source: tuple[int | str, ...]) -> ir.Expr:
        if type.paired:
            names = ("real", "imag") if type is C64 else ("low", "high")
            ways = (".real", ".imag") if type is C64 else (" & 0xFFFFFFFF", " >> 32")
            # The high word of an i64 has its sign, so that one that is too large is refused.
            kinds = (U32, I32) if type is I64 else (type.held.scalar,) * 2
            low, high = (
                from_scalars(kind, f"{name}_{label}", (*source, way))
                for kind, label, way in zip(kinds, names, ways, strict=True)
            )
            words = [low, ir.unsigned(high) if type is I64 else high]
            return ir.Bitcast(ir.Construct(words, type.held), type)
        if type.shape:
            labels = enumerate(("0123" if type.part.shape else "xyzw")[: type.shape[0]])
            parts = [
                from_scalars(type.part, f"{name}_{label}", (*source, k)) for k, label in labels
            ]
            return ir.Construct(parts, type)
        uniforms[var := ir.Var(name, I32 if type is BOOL else type)] = source
        return ir.Op(ops.NOT_EQUAL, [var, ir.integer(0)], BOOL) if type is BOOL else var

    for position, var in reversed(list(enumerate(entry.params))):
        if var in read and (var.type.inner or var.type is BOOL):
            var.named, value = True, from_scalars(var.type, var.name, (position,))
            for function in functions:
                if var in ir.expressions(function.body):
                    function.body.insert(0, ir.Assign(var, ir.copied(value)))
        elif var in read:
            uniforms[var] = (position,)
    entry.params = sorted(uniforms, key=lambda var: uniforms[var][0])
    return {var: uniforms[var] for var in entry.params}
