"""Turns a call into a function of the IR by itself, so that a transform can be applied to it."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .. import ir
from ..analysis.access import entry_access
from ..analysis.flow import is_array
from ..language.datatypes import RecordType
from ..transforms.derivatives.code import rename
from ..transforms.derivatives.normal import inline_calls
from . import names, signatures
from .builder import Builder
from .elements import stored_arrays
from .evaluator import Evaluator, Frame
from .values import Hole, Tree, Value, arrays_in, leaves, map_leaves, parts_of, with_parts


class Outline(NamedTuple):
    function: ir.Function
    args: list[ir.Var]
    """What the call passes. The captured arrays that it uses come last."""
    result: Value
    """A template, with a hole for each of the function's results."""


def outline(
    e: Evaluator, name: str, values: Sequence[Value], action: Callable[..., Value]
) -> Outline:
    """`action(*values)`, as a function of the variables among them."""
    b, args = e.b, variables_in(values)
    function = ir.Function(name, span=b.span)
    own = signatures.parameters(function, signatures.holes(list(values)), [""] * len(values))
    for param, arg in zip(function.params, args, strict=True):
        param.name, param.named, param.path = arg.name, False, ()
        param.is_size, param.literal = arg.is_size, arg.literal
        b.classes.also(param, [arg])
    function.given = [each.array for each in arrays_in(values)]
    outer, made = (e.frame, b.span, b.depth, b.trials), len(b.arrays)
    try:
        e.frame, b.depth = Frame(), 0
        with b.inside(function.body, nested=False):
            returned = action(*own), b.slot()
            result, _ = signatures.finish(b, function, [returned], b.arrays[made:])
    finally:
        e.frame, b.span, b.depth, b.trials = outer
    names.settle(function)
    if b.grid is None:
        args += _pass_captured(b, function)
    elif changed := sorted(x.name for x in _changed(function)):
        raise b.error(
            f"`{name}` changes `{changed[0]}`, so it cannot be differentiated, or have a rule, "
            "inside a parallel loop",
            "Have it return what it computes. Draw random numbers before the call.",
        )
    return Outline(function, args, result)


def _changed(function: ir.Function) -> Iterator[ir.Array]:
    """Those that it did not make."""
    given = {each for array in function.given for each in stored_arrays(array)}
    for array in entry_access(function).written:
        if array in given or array.memory.space == "storage":
            yield array


def _pass_captured(b: Builder, function: ir.Function) -> list[ir.Var]:
    """Its helpers are inlined, since other calls of them still reach the arrays directly."""
    nodes = {node for each in ir.reached(function) for node in ir.nodes(each)}
    used = [handle for handle, _ in b.captured.values() if handle in nodes]
    if used:
        made = {handle: ir.Var(handle.name, handle.type, named=True) for handle in used}
        function.params += made.values()
        inline_calls(function.body)
        rename(function.body, made)
    return used


def variables_in(value: Value) -> list[ir.Var]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, ir.Var)]


def items_of(value: Value) -> Iterator[Value]:
    """Its leaves, of which an array is one."""
    parts = None if isinstance(value, Tree) else parts_of(value)
    if parts is None:
        yield value
    for part in (parts or {}).values():
        yield from items_of(part)


def map_items(value: Value, change: Callable[[Value], Value]) -> Value:
    parts = None if isinstance(value, Tree) else parts_of(value)
    if parts is None:
        return change(value)
    return with_parts(value, [map_items(part, change) for part in parts.values()])


def filled(template: Value, values: Iterator[Value]) -> Value:
    return map_leaves(template, "", lambda x, _: next(values) if isinstance(x, Hole) else x)


def placeholders(template: Value) -> Value:
    """With a new variable in each hole."""
    return filled(template, (ir.Var("result", x.type) for x in leaves(template) if type(x) is Hole))


def emit_call(b: Builder, function: ir.Function, args: Sequence[ir.Expr]) -> list[ir.Var]:
    """Gives its results."""
    call = ir.Call(function, args)
    if function.result is None:
        b.emit(ir.Eval(call))
        return []
    found = [b.bind(call, f"{function.name}_result")]
    if isinstance(function.result, RecordType):
        fields = enumerate(function.result.fields)
        found = [b.bind(ir.Member(found[0], k), name) for k, (name, _) in fields]
    return [each if is_array(each) else b.classes.note(each, "NumPy's") for each in found]


@contextlib.contextmanager
def differentiating(e: Evaluator) -> Iterator[None]:
    """Within the block, functions keep their rules, and every loop is inlined."""
    outer, e.differentiating, e.has_derivatives = e.differentiating, True, True
    try:
        yield
    finally:
        e.differentiating = outer


def resumable(e: Evaluator) -> Callable[[], contextlib.AbstractContextManager[None]]:
    """Gives a way to come back to this place, after the loop or the kernel around it has ended."""
    b = e.b
    grid, here = b.grid, (b.span, b.types, e.within, e.scope, list(b.call_sites))

    @contextlib.contextmanager
    def resume() -> Iterator[None]:
        outer = b.span, b.types, e.within, e.scope, b.call_sites
        side = b.grid, b.boundary, b.inputs, b.parted
        b.span, b.types, e.within, e.scope, b.call_sites = here
        b.grid, b.boundary, b.inputs, b.parted = grid and dataclasses.replace(grid), None, {}, {}
        try:
            with differentiating(e):
                yield
        finally:
            b.span, b.types, e.within, e.scope, b.call_sites = outer
            b.grid, b.boundary, b.inputs, b.parted = side

    return resume
