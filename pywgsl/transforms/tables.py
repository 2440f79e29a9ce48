"""Puts constant tables where a shader can read them: in the code, or together in one buffer."""

from __future__ import annotations

import numpy as np

from .. import ir
from ..language import operators as ops
from ..language.datatypes import BOOL, I32, I32_MAX, U32, Type
from ..language.primitive import host_value
from ..runtime.limits import BINDINGS, DEFAULT_LIMITS


def place_tables(entry: ir.Entry) -> ir.Memory:
    """Gives the memory of the large tables. Its `data` is their words."""
    statements = ir.reached(entry)
    buffer = ir.Memory("tables", "storage", U32, data=np.zeros(0, np.uint32))
    words, starts = ir.Array("tables", buffer, U32, (I32_MAX,), raw=True), dict[bytes, int]()
    raises = any(isinstance(each, ir.Raise) and not each.fault for each in statements)
    # One more binding must not be what keeps a kernel out of a browser.
    full = len({each.memory for each in entry.arrays}) + raises == DEFAULT_LIMITS[BINDINGS]

    def change(expr: ir.Expr) -> ir.Expr:
        if not isinstance(expr, ir.Load) or expr.array.memory.space != "table":
            return expr
        data, position = expr.array.memory.data, expr.args[0]
        if full or len(data) <= ir.MAX_LISTED:
            items = [ir.Const(host_value(each, expr.type), expr.type) for each in data]
            return ir.Pick(position, items) if items else ir.Construct([], expr.type)
        bits = data.astype(np.uint32) if expr.type is BOOL else data.view(np.uint32)
        if (start := starts.setdefault(bits.tobytes(), len(buffer.data))) == len(buffer.data):
            buffer.data = np.concatenate([buffer.data, bits])
        if expr.type.paired:
            first, offsets = ir.Op(ops.MULTIPLY, [position, ir.integer(2)], I32), iter((0, 1))

            def half(type: Type) -> ir.Expr:
                at = ir.Op(ops.ADD, [ir.copied(first), ir.integer(start + next(offsets))], I32)
                return ir.Load(words, at) if type is U32 else ir.Bitcast(ir.Load(words, at), type)

            return ir.from_scalars(expr.type, half)
        word = ir.Load(
            words, ir.Op(ops.ADD, [position, ir.integer(start)], I32) if start else position
        )
        if expr.type is BOOL:
            return ir.Op(ops.NOT_EQUAL, [word, ir.Const(0, U32)], BOOL)
        return word if expr.type is U32 else ir.Bitcast(word, expr.type)

    for statement in statements:
        if isinstance(statement, ir.Assign) and isinstance(statement.args[0], ir.Load):
            statement.args[0] = change(statement.args[0])
    return buffer
