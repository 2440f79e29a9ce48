"""Runs the statements that bind a name or store an element."""

from __future__ import annotations

import ast
from typing import cast

from .. import ir
from ..analysis.access import entry_access
from ..errors import CompileError
from ..language.datatypes import Type
from ..language.vectors import type_named_by
from ..stdlib import arrays
from . import names, reducing
from .arithmetic import BINARY
from .conversions import coerce, convert, operand
from .debugging import announce
from .evaluator import Evaluator, rule
from .expressions import nested_function
from .indexing import SLICE_HINT, Element, host_place, load, locate, storable, store
from .iteration import unrolled
from .operators import binary
from .values import AnyArray, ArrayRef, HostArray, Value, describe, parts_of, type_of

Place = Element | HostArray | list[ir.Expr]
"""What can be assigned to: an element on the device, or in host code a view or an element."""
_ATOMIC = ast.Add, ast.Sub, ast.BitAnd, ast.BitOr, ast.BitXor


@rule(ast.FunctionDef)
def _def(e: Evaluator, node: ast.FunctionDef) -> None:
    if node.decorator_list:
        raise e.b.error(
            "a function inside a kernel cannot have decorators",
            "Helpers need none. Remove it, or define the function outside the kernel.",
        )
    bind_name(e, node.name, nested_function(e, node))


@rule(ast.Assign)
def _assign(e: Evaluator, node: ast.Assign) -> None:
    if reducing.took_extreme(e, node):
        return
    value = e.visit(node.value)
    if len(node.targets) > 1 or parts_of(value):
        value = e.b.copy(value)
    for target in node.targets:
        e.assign(target, value)


@rule(ast.AnnAssign)
def _annotated(e: Evaluator, node: ast.AnnAssign) -> None:
    if isinstance(node.target, ast.Name) and (declared := annotated_type(e, node.annotation)):
        e.frame.declared[node.target.id] = declared
    if node.value:
        e.assign(node.target, e.b.copy(e.visit(node.value)))


def annotated_type(e: Evaluator, node: ast.expr | None) -> Type | None:
    """The value type that an annotation names. As in Python, any other is ignored."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
        node = ast.copy_location(ast.Name(node.value, ast.Load()), node)
    if not isinstance(node, ast.Name | ast.Attribute):
        return None
    try:
        found = type_named_by(e.visit(node))
    except CompileError:
        return None
    return found and found.loaded


@rule(ast.AugAssign)
def _augmented(e: Evaluator, node: ast.AugAssign) -> None:
    b, target = e.b, node.target
    if not isinstance(target, ast.Name):
        return _update(e, node, e.visit(target, role="element_of"))
    if target.id in e.frame.sealed and type(node.op) in reducing.OPERATORS:
        return reducing.accumulate(
            e, target, reducing.OPERATORS[type(node.op)], e.visit(node.value)
        )
    _check_unsealed(e, target.id)
    old = e.visit(target)
    if isinstance(old, list):
        raise b.error("a list cannot be changed in a kernel", "Use a tuple.")
    e.assign(target, b.copy(binary(e, node.op, old, e.visit(node.value), in_place=True)))
    new = e.scope.names[target.id].value
    if isinstance(old, ir.Var) and isinstance(new, ir.Var) and old.type == new.type:
        if target.id not in e.scope.walrus:
            names.share(old, new)


def _update(e: Evaluator, node: ast.AugAssign, place: Place) -> None:
    b = e.b
    if not isinstance(place, Element):
        old = place if isinstance(place, HostArray) else b.bind(ir.Read(place[0], place[1:]))
        return _put(e, place, binary(e, node.op, old, e.visit(node.value)))
    old, first = load(b, place), len(b.block)
    value = e.visit(node.value)
    start, array = len(b.block), place.array
    # Python reads the element first, so a write on the right side rules an atomic out.
    written = entry_access(ir.Function("", [], b.block[first:])).written
    interferes = any(each.memory is array.memory for each in written)
    stored = store(b, place, binary(e, node.op, old, value))
    shared = b.grid and not b.grid.grouped and array.memory.space == "storage" and not array.raw
    if shared and isinstance(node.op, _ATOMIC) and type_of(value) and not interferes:
        plain = [old, *(each.var for each in b.block[start:] if isinstance(each, ir.Assign))]
        b.block.pop()
        change = operand(b, convert(b, value, old.type), old.type)
        b.emit(ir.Update(array, BINARY[type(node.op)], [*stored.args, change])).plain = plain


def _put(e: Evaluator, place: Place, value: Value) -> None:
    b = e.b
    if isinstance(place, Element):
        store(b, place, value)
    elif isinstance(place, HostArray):
        e.call(arrays.assign, [place, value], {})
    else:
        b.emit(
            ir.Write(*place, storable(b, value, place[0].type.element, cast(ir.Var, place[0]).name))
        )


def _check_unsealed(e: Evaluator, name: str) -> None:
    if name in e.frame.sealed:
        hint = f"Use a new name, or reduce: `{name} += ...`, `{name} = max({name}, ...)`."
        if isinstance(e.frame.sealed[name].value, AnyArray):
            hint = f"To write to the array, index it: `{name}[i] = ...`."
        raise e.b.error(
            f"`{name}` is set before the parallel loop, so threads cannot assign to it", hint
        )


def bind_name(e: Evaluator, name: str, value: Value, named: bool = True) -> None:
    if named:
        _check_unsealed(e, name)
        if declared := e.frame.declared.get(name):
            value = coerce(e.b, value, declared, f"`{name}`")
    if isinstance(value, HostArray) and (named or not value.name):
        value = HostArray(name, value.handle, value.shape)
    if isinstance(value, ArrayRef) and not value.name:
        value.array.name = value.array.memory.name = name
    binding = e.scope.names[name] = names.bind(e.b, name, value, named)
    if named:
        announce(e.b, name, binding.value)


@rule(ast.Name, role="assign")
def _to_name(e: Evaluator, node: ast.Name, value: Value, named: bool) -> None:
    bind_name(e, node.id, value, named)


@rule(ast.Tuple, ast.List, role="assign")
def _to_tuple(e: Evaluator, node: ast.Tuple | ast.List, value: Value, named: bool) -> None:
    b, targets = e.b, node.elts
    if (found := type_of(value)) and not found.shape:
        raise b.error(
            f"{describe(value)} cannot be unpacked into {len(targets)} names",
            "A parallel loop yields one index for each count: `for y, x in threads(h, w):`.",
        )
    items = list(unrolled(b, value, "unpacking"))
    star = next((k for k, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    if star is not None and len(items) >= len(targets) - 1:
        stop = len(items) - (len(targets) - 1 - star)
        items[star:stop] = [items[star:stop]]
    if len(items) != len(targets):
        raise b.error(f"{len(items)} values cannot be unpacked into {len(targets)} names")
    for target, item in zip(targets, items, strict=True):
        e.assign(target.value if isinstance(target, ast.Starred) else target, item, named)


@rule(ast.Subscript, role="assign")
def _to_element(e: Evaluator, node: ast.Subscript, value: Value, named: bool) -> None:
    _put(e, _element(e, node), value)


@rule(ast.Attribute, role="assign")
def _to_attribute(e: Evaluator, node: ast.Attribute, value: Value, named: bool) -> None:
    _no_element(e, node)


@rule(ast.Subscript, role="element_of")
def _element(e: Evaluator, node: ast.Subscript) -> Place:
    base = e.visit(node.value)
    if isinstance(base, HostArray):
        return host_place(e.b, base, e.visit(node.slice))
    if not isinstance(base, ArrayRef):
        raise _immutable(e, base)
    found = locate(e.b, base, e.visit(node.slice))
    if not isinstance(found, Element):
        raise e.b.error(f"a whole row of `{base.name}` cannot be assigned", SLICE_HINT)
    return found


@rule(ast.Attribute, role="element_of")
def _no_element(e: Evaluator, node: ast.Attribute) -> Element:
    raise _immutable(e, e.visit(node.value))


def _immutable(e: Evaluator, value: Value) -> Exception:
    hint = "Only array elements can be written. For a scratch array, use `local(f32, n)`."
    if (found := type_of(value)) and found.shape:
        hint = f"Build a new one with `{found}(...)`, and assign that."
    elif not isinstance(value, tuple | list | str) and not type_of(value):
        hint = "To change an array that it holds, write `self.x[...] = new`. Return other values."
    return e.b.error(f"{describe(value)} cannot be changed in a kernel", hint)
