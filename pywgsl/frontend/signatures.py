"""What a helper's WGSL function takes and returns: the run-time parts of Python's values."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ir
from ..language.datatypes import C64, F32, I32, RecordType, Type
from ..language.primitive import INTEGERS, LONGS
from ..stdlib.rng import Rng
from .builder import Builder
from .conversions import operand
from .merging import Mismatch, common_template, fill_holes
from .values import ArrayRef, Hole, Value, hole_paths, map_leaves, parts_of, type_of


def parameters(function: ir.Function, template: Value, names: Sequence[str]) -> list[Value]:
    """Give the function a parameter for each hole, and fill the template with those."""

    def parameter(leaf: Value, name: str) -> Value:
        if not isinstance(leaf, Hole):
            return leaf
        function.params.append(var := ir.Var(name, leaf.type, named=True))
        var.path = next(paths)
        return var

    pairs = list(zip(template, names, strict=True))
    paths = (path for value, name in pairs for path in hole_paths(value, (("", name),)))
    return [map_leaves(value, name, parameter) for value, name in pairs]


def finish(
    b: Builder, function: ir.Function, returns: list[tuple[Value, ir.Slot]], own: list[ir.Array]
) -> tuple[Value, list[Sequence[Value]]]:
    """Give the function its result type and its `return` statements.

    The result is a template, and for each of its holes the values that may fill it.
    """
    values = [value for value, _ in returns]
    if not returns:
        return None, []
    for value, slot in returns:
        b.span = slot.span
        if _holds_array(value, own):
            raise b.error(
                f"`{function.name}` returns an array that it made, which would not outlive it",
                "Make the array in the caller and pass it in, or return a tuple.",
            )
        try:
            common_template(b, [values[0], value])
        except Mismatch as mismatch:
            raise b.error(
                f"`{function.name}` returns {mismatch}",
                "Return the same kind of value on every path.",
            ) from None
    columns: list[tuple[str, Type, Sequence[Value]]] = []

    def column(type: Type, choices: Sequence[Value], name: str) -> Hole:
        if name[:1].isdigit():
            named = [
                x.name for x in choices if isinstance(x, ir.Var) and x.named and "." not in x.name
            ]
            name = named[0] if named else f"item_{name}"
        columns.append((name, type, choices))
        return Hole(type)

    template = holes(common_template(b, values))
    fill_holes(template, values, "", column)
    if len(columns) > 1:
        record = type(values[0]).__name__
        title = function.name.title().replace("_", "") + "Result"
        fields = [(name, type) for name, type, _ in columns]
        paths = list(hole_paths(template))
        if not all(paths) or not any(name.startswith("item_") for name, _ in fields):
            paths = paths if record not in ("tuple", "list") and all(paths) else []
        function.result = RecordType(
            title if record in ("tuple", "list") else record, fields, paths
        )
    elif columns:
        function.result = columns[0][1]
    for position, (_, slot) in enumerate(returns):
        b.span = slot.span
        with b.inside(slot.blocks[0], nested=False):
            parts = [operand(b, choices[position], type) for _, type, choices in columns]
            if len(parts) > 1:
                parts = [ir.Construct(parts, function.result)]
            b.emit(ir.Return(*parts))
    return template, [choices for _, _, choices in columns]


def only_rearranges(function: ir.Function) -> bool:
    """Whether it computes nothing, and so is not worth a function."""
    for statement in ir.statements(function.body):
        if not isinstance(statement, (ir.Assign, ir.Return, ir.Region)):
            return False
        for value in statement.args:
            if value.args and not isinstance(value, (ir.Member, ir.Construct)):
                return False
            if isinstance(value, (ir.Barrier, ir.Call)):
                return False
    return True


def holes(value: Value) -> Value:
    """A template of `value`: its run-time parts are holes."""
    return map_leaves(
        value, "", lambda leaf, _: Hole(leaf.type) if isinstance(leaf, ir.Var) else leaf
    )


def generalised(value: Value, annotated: bool) -> Value:
    if isinstance(value, ArrayRef):
        return map_leaves(value, "", lambda leaf, _: Hole(I32))
    found = type_of(value)
    if found and (
        found.scalar in (F32, C64) or found.shape or (annotated and found in INTEGERS + LONGS)
    ):
        return Hole(found)
    return value


def _holds_array(value: Value, arrays: list[ir.Array]) -> bool:
    if isinstance(value, (ArrayRef, Rng)):  # whose state the caller copies
        return isinstance(value, ArrayRef) and value.array in arrays
    return any(_holds_array(part, arrays) for part in (parts_of(value) or {}).values())
