"""Calls of other kernels from host code: inlined, or compiled when they are reached."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import ir
from ..language.datatypes import ArrayType, RecordType, Type
from .arguments import Signature
from .builder import Builder
from .conversions import operand
from .guards import Guards
from .host_arrays import measured
from .values import Hole, HostArray, Value, parts_of, with_parts


class Deferred(NamedTuple):
    """A call that stays one. `run` is that of an `ir.Variant`."""

    run: Callable[..., Any]
    constants: Sequence[ir.Var]
    inputs: Sequence[tuple[Value, Type]]
    result: Value = None
    """A template, with a hole or an array for each of `types`."""
    types: Sequence[Type] = ()


class Inlined(NamedTuple):
    """What one of pywgsl's callables is inside a kernel. With both, `deferred` is a quicker way."""

    function: Any = None
    args: Sequence[Value] = ()
    keywords: dict[str, Value] = {}  # noqa: RUF012
    signature: Signature | None = None
    deferred: Deferred | None = None
    guards: Guards | None = None
    """What was read to find out the types of its results."""
    is_array_function: bool = False


def call_deferred(b: Builder, name: str, call: Deferred) -> Value:
    args: list[ir.Expr] = [*call.constants]
    for value, type in call.inputs:
        args.append(value.handle if isinstance(type, ArrayType) else operand(b, value, type))
    fields = [(str(k), type) for k, type in enumerate(call.types)]
    whole = RecordType("Result", fields) if fields else None
    variant = ir.Variant(name, call.run, args, len(call.constants), whole)
    if whole is None:
        b.emit(ir.Eval(variant))
        return call.result
    returned, positions = b.bind(variant), itertools.count()

    def filled(template: Value) -> Value:
        if not isinstance(template, (HostArray, Hole)):
            parts = parts_of(template)
            return with_parts(template, list(map(filled, parts.values()))) if parts else template
        var = b.bind(ir.Member(returned, next(positions)), "result", named=True)
        if isinstance(template, HostArray):
            return measured(b, "", var)
        return b.bind(ir.Read(var, []), "result") if isinstance(var.type, ArrayType) else var

    return filled(call.result)
