"""Runs the statements that bind a name or store an element."""

from __future__ import annotations

import ast

from .. import ir
from ..errors import CompileError
from ..language.datatypes import Type
from ..language.vectors import type_named_by
from . import names
from .conversions import coerce
from .debugging import announce
from .evaluator import Evaluator, rule
from .expressions import nested_function
from .indexing import ONLY_IN_LOOP, SLICE_HINT, Element, load, locate, store
from .iteration import unrolled
from .operators import binary
from .values import AnyArray, ArrayRef, Value, describe, parts_of, type_of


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
    if isinstance(target, ast.Name):
        _check_unsealed(e, target.id)
        old = e.visit(target)
        if isinstance(old, list):
            raise b.error("a list cannot be changed in a kernel", "Use a tuple.")
        e.assign(target, b.copy(binary(e, node.op, old, e.visit(node.value), in_place=True)))
        new = e.scope.names[target.id].value
        if isinstance(old, ir.Var) and isinstance(new, ir.Var) and old.type == new.type:
            if target.id not in e.scope.walrus:
                names.share(old, new)
    else:
        element = e.visit(target, role="element_of")
        store(b, element, binary(e, node.op, load(b, element), e.visit(node.value)))


def _check_unsealed(e: Evaluator, name: str) -> None:
    if name in e.frame.sealed:
        value = e.frame.sealed[name].value
        hint = "Keep the sum in an array and write `atomic_add(out, 0, value)`, or use a new name."
        if isinstance(value, AnyArray):
            hint = f"To write to the array, index it: `{name}[i] = ...`."
        raise e.b.error(
            f"`{name}` is set before the parallel loop, so threads cannot assign to it", hint
        )


def bind_name(e: Evaluator, name: str, value: Value, named: bool = True) -> None:
    if named:
        _check_unsealed(e, name)
        if declared := e.frame.declared.get(name):
            value = coerce(e.b, value, declared, f"`{name}`")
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
    store(e.b, _element(e, node), value)


@rule(ast.Attribute, role="assign")
def _to_attribute(e: Evaluator, node: ast.Attribute, value: Value, named: bool) -> None:
    _no_element(e, node)


@rule(ast.Subscript, role="element_of")
def _element(e: Evaluator, node: ast.Subscript) -> Element:
    base = e.visit(node.value)
    if not isinstance(base, AnyArray):
        raise _immutable(e, base)
    e.b.need_device(f"writing an element of `{base.name}`", ONLY_IN_LOOP + "set it in the caller.")
    assert isinstance(base, ArrayRef)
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
    return e.b.error(f"{describe(value)} cannot be changed in a kernel", hint)
