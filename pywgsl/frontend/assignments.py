"""Runs the statements that bind a name or store an element."""

from __future__ import annotations

import ast

from .. import ir
from ..errors import CompileError, counted
from ..language.datatypes import BOOL, Type
from ..language.elements import type_named_by
from . import names, reducing
from .conversions import coerce
from .debugging import announce
from .elements import name_array
from .evaluator import Evaluator, rule
from .expressions import nested_function
from .iteration import unrolled
from .values import AnyArray, ArrayRef, HostArray, Value, axis_labels, describe, parts_of, type_of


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
    if not isinstance(node, (ast.Name, ast.Attribute)):
        return None
    try:
        found = type_named_by(e.visit(node))
    except CompileError:
        return None
    return found and found.loaded


def check_unsealed(e: Evaluator, name: str) -> None:
    if name in e.frame.sealed:
        hint = f"Use a new name, or reduce: `{name} += ...`, `{name} = max({name}, ...)`."
        if isinstance(before := e.frame.sealed[name].value, AnyArray):
            hint = f"To write to the array, index it: `{name}[i] = ...`."
        elif type_of(before) is BOOL:
            hint = f"Use a new name, or reduce: `{name} |= test`, `{name} &= test`."
        raise e.b.error(
            f"`{name}` is set before the parallel loop, so threads cannot assign to it", hint
        )


def bind_name(e: Evaluator, name: str, value: Value, named: bool = True) -> None:
    if named:
        check_unsealed(e, name)
        if declared := e.frame.declared.get(name):
            value = coerce(e.b, value, declared, f"`{name}`")
    if isinstance(value, HostArray) and (named or not value.name):
        if not value.name:  # its lengths were measured before it had one
            for length, label in zip(value.shape, axis_labels(len(value.shape)), strict=True):
                if isinstance(length, ir.Var) and length.name == f"_{label}":
                    length.name = f"{name}_{label}"
        value = HostArray(name, value.handle, value.shape)
    if isinstance(value, ArrayRef) and not value.name:
        name_array(value.array, name)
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
            f"{describe(value)} cannot be unpacked into {counted(len(targets), 'name')}",
            "A parallel loop yields one index for each count: `for y, x in threads(h, w):`.",
        )
    items = list(unrolled(b, value, "unpacking"))
    star = next((k for k, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    if star is not None and len(items) >= len(targets) - 1:
        stop = len(items) - (len(targets) - 1 - star)
        items[star:stop] = [items[star:stop]]
    if len(items) != len(targets):
        values, names = counted(len(items), "value"), counted(len(targets), "name")
        raise b.error(f"{values} cannot be unpacked into {names}")
    for target, item in zip(targets, items, strict=True):
        e.assign(target.value if isinstance(target, ast.Starred) else target, item, named)
