"""Works out the shapes of a program's results, where they are plain arithmetic on lengths."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import ir
from ..language import operators as ops
from ..language.datatypes import I32, ArrayType, RecordType
from .choices import definitions

_ARITHMETIC = ops.ADD, ops.SUBTRACT, ops.MULTIPLY, ops.FLOOR_DIV, ops.FLOOR_MOD, ops.NEGATE


class _Unknown(Exception):
    pass


def result_shapes(
    host: ir.Function, given: Sequence[Any], functions: Mapping[str, Callable[..., Any]]
) -> list[tuple[Any, ...]] | None:
    """`given` has a number or a shape for each parameter. Its lengths may be symbolic, if
    `functions` has `min` and `max` for them.
    """
    known, sources = dict(zip(host.params, given, strict=False)), definitions(host)

    @functools.cache
    def value(expr: Any) -> Any:
        """A number, or an array's shape."""
        if expr in known:
            return (
                known[expr][: expr.type.rank] if isinstance(expr.type, ArrayType) else known[expr]
            )
        if isinstance(expr, ir.Var) and len(own := sources.get(expr, [])) == 1:
            if isinstance(own[0], (ir.Alloc, ir.Assign)):
                parts = tuple(map(value, own[0].args))
                return parts if isinstance(own[0], ir.Alloc) else parts[0]
        if isinstance(expr, ir.Const) and expr.type is I32:
            return expr.value
        if isinstance(expr, ir.Extent):
            return value(expr.args[0])[expr.axis]
        if isinstance(expr, ir.View):
            return view(expr)
        if isinstance(expr, ir.Member) and len(own := sources.get(expr.args[0], [])) == 1:
            call = own[0].args[0] if isinstance(own[0], ir.Assign) else None
            if isinstance(call, ir.Variant) and hasattr(call.run, "shape_for"):
                arrays = [value(x) for x in call.args if isinstance(x.type, ArrayType)]
                return call.run.shape_for(arrays)
        if isinstance(expr, ir.Op) and expr.type is I32:
            if expr.primitive in _ARITHMETIC or expr.primitive.name == "stretched":
                return expr.primitive.host(*map(value, expr.args))
            if expr.primitive.name in functions:
                return functions[expr.primitive.name](*map(value, expr.args))
        raise _Unknown

    def view(expr: ir.View) -> Any:
        if expr.method in ("held_like", "packed", "apart", "unshared", "copied"):
            return value(expr.args[0])
        if expr.method == "transpose" and not expr.args[1:]:
            return tuple(value(expr.args[0])[axis] for axis in expr.pattern)
        if expr.method in ("broadcast_to", "reshape") and -1 not in expr.pattern:
            operands = map(value, expr.args[1:])
            return tuple(next(operands) if x == ir.View.OPERAND else x for x in expr.pattern)
        raise _Unknown

    returns = [each for each in ir.statements(host.body) if isinstance(each, ir.Return)]
    if not host.result:
        return []
    result = returns[0].args[0]
    if returns[1:] or (
        isinstance(result.type, RecordType) and not isinstance(result, ir.Construct)
    ):
        return None
    arrays = [
        x
        for x in (result.args if isinstance(result.type, RecordType) else [result])
        if isinstance(x.type, ArrayType)
    ]
    try:  # a number on the device is a view with no axes
        return [(value(x) if x.type.rank else ()) + x.type.element.shape for x in arrays]
    except _Unknown:
        return None
