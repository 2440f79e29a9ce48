"""Assigns to what is no plain name: an element, a view, or a component or field of any value."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple, NoReturn

from .. import ir
from ..analysis.access import entry_access
from ..errors import CompileError
from ..ir.source import own_nodes
from ..language import operators as ops
from ..language.datatypes import StructType, Type, VectorType
from ..language.intrinsics import SELECT
from ..language.vectors import swizzle_indices
from ..stdlib import arrays
from . import names, records, reducing
from .arithmetic import BINARY, apply, component, construct, shape_of
from .assignments import bind_name, check_unsealed
from .attributes import known_attribute
from .builder import Builder
from .conversions import coerce, convert, numeric_type, operand
from .elements import Element, load, storable, store
from .evaluator import Evaluator, rule
from .indexing import (
    SLICE_HINT,
    HostElement,
    Picked,
    components,
    gathered,
    host_place,
    locate,
    picked,
    subscript,
)
from .operators import binary
from .values import (
    AnyArray,
    ArrayRef,
    HostArray,
    Value,
    a_type,
    describe,
    field_names,
    parts_of,
    type_of,
    users_class,
    with_parts,
)
from .whole_arrays import Selected, call_method, selected

_ATOMIC = ast.Add, ast.Sub, ast.BitAnd, ast.BitOr, ast.BitXor


class Named(NamedTuple):
    name: str
    value: Value


class Part(NamedTuple):
    """A field's name, or the components that are `Picked`, of the value at another place."""

    whole: Place
    key: Any


Place = Named | Part | Element | HostElement | HostArray | Selected


def place_of(e: Evaluator, node: ast.expr) -> Place:
    found = e.visit(node, role="place")
    if isinstance(found, ArrayRef):
        raise e.b.error(f"a whole row of `{found.name}` cannot be assigned", SLICE_HINT)
    e.changes_values |= isinstance(found, Part) or not getattr(found, "is_whole", True)
    return found


def _base(e: Evaluator, node: ast.expr) -> Any:
    """A place, or else a value that is in none. An array is always a value."""
    if isinstance(node, (ast.Attribute, ast.Subscript)):
        return e.visit(node, True, role="place")
    value = e.visit(node)
    is_own = isinstance(node, ast.Name) and node.id in e.scope.locals
    return Named(node.id, value) if is_own and not isinstance(value, AnyArray) else value  # type: ignore[attr-defined]


def _inner(
    e: Evaluator, base: Any, key: Any, value: Callable[[Value], Value], going_on: bool
) -> Any:
    """The place of a part. If more parts follow, it may be just its `value`, such as an array."""
    held = get(e, base) if isinstance(base, (Named, Part, HostElement)) else base
    is_value = shape_of(held) or parts_of(held) is not None
    if going_on and (not is_value or not isinstance(base, (Named, Part, HostElement))):
        return value(held)
    if going_on and key is not None and not shape_of(held):
        inner = value(held)
        if isinstance(inner, AnyArray) or not (shape_of(inner) or parts_of(inner) is not None):
            return inner
    if key is None or not isinstance(base, (Named, Part, HostElement)):
        return value(held) if going_on else _refuse(e, held, isinstance(base, (Named, Part)))
    if not going_on and not shape_of(held) and users_class(type(held)) is type(held):
        _refuse(e, held, True)
    return Part(base, key)


@rule(ast.Attribute, role="place")
def _attribute(e: Evaluator, node: ast.Attribute, going_on: bool = False) -> Any:
    b, base, name = e.b, _base(e, node.value), e.scope.code.mangled(node.attr)
    item = _item(e, base)
    if isinstance(item, StructType) and name in item.fields:
        return base.field(name) if isinstance(base, Element) else base.field(b, name)
    key: Any = name if isinstance(item, type) and name in (field_names(item) or ()) else None
    if isinstance(item, VectorType) and (positions := swizzle_indices(name, item.shape[0])):
        if len(set(positions)) < len(positions) or (going_on and len(positions) > 1):
            raise b.error(f"`.{name}` cannot be assigned like this", "Assign each component once.")
        e.trace(node, item)
        key = [positions if len(positions) > 1 else positions[0]]
    if isinstance(base, Element):
        return (
            _components(base, key)
            if key
            else _refuse(e, known_attribute(e, load(b, base), name), False)
        )
    return _inner(e, base, key, lambda held: known_attribute(e, held, name), going_on)


@rule(ast.Subscript, role="place")
def _subscript(e: Evaluator, node: ast.Subscript, going_on: bool = False) -> Any:
    b, base = e.b, _base(e, node.value)
    index, item = e.visit(node.slice), _item(e, base)
    if isinstance(base, AnyArray):
        e.trace(node, base)
        if isinstance(base, HostArray):
            if (chosen := selected(e, base, index)) and going_on:
                raise b.error("indexing with an array makes a copy, so this would assign nothing")
            return chosen or host_place(b, base, index)
        return subscript(b, base, index) if isinstance(index, str) else locate(b, base, index)
    key: Any = picked(b, item, index) if isinstance(item, Type) and item.shape else None
    if key is not None:
        e.trace(node, item)
    elif item in (tuple, list) and isinstance(index, int):
        key = str(index % max(len(get(e, base) if isinstance(base, (Named, Part)) else base), 1))
    if isinstance(base, Element):
        return _components(base, key) if key else _refuse(e, load(b, base), False)
    return _inner(e, base, key, lambda held: subscript(b, held, index), going_on)


def _item(e: Evaluator, base: Any) -> Any:
    """The type of what a place holds, or the class if it has none."""
    if isinstance(base, (Element, HostElement)):
        return base.item if isinstance(base, Element) else base.array.item
    value = get(e, base) if isinstance(base, (Named, Part)) else base
    return type_of(value) or type(value)


def _components(element: Element, axes: Picked) -> Element | Part:
    while axes and not isinstance(axes[0], list):
        element, axes = element.component(axes[0]), axes[1:]
    return Part(element, axes) if axes else element


def _refuse(e: Evaluator, value: Value, is_own: bool) -> NoReturn:
    hint = "Only array elements can be written. For a scratch array, use `local(f32, n)`."
    if field_names(type(value)) is not None and users_class(type(value)) is type(value):
        hint = "Make a new one with `_replace` or `dataclasses.replace`, or use a plain dataclass."
    elif shape_of(value) or field_names(type(value)):
        hint = "Assign a component or a field of a copy: `own = copy.copy(...)`."
    elif not isinstance(value, (tuple, list, str)) and not type_of(value):
        hint = "To change an array that it holds, write `self.x[...] = new`. Return other values."
    raise e.b.error(f"{describe(value)} cannot be changed like this in a kernel", hint)


def get(e: Evaluator, place: Place) -> Value:
    if isinstance(place, Selected):
        return call_method(e, "select", *place)
    if isinstance(place, Part):
        whole = get(e, place.whole)
        return (
            (parts_of(whole) or {})[place.key]
            if isinstance(place.key, str)
            else gathered(e.b, whole, place.key)
        )
    if isinstance(place, (Element, HostElement)):
        return load(e.b, place) if isinstance(place, Element) else place.read(e.b)
    return place.value if isinstance(place, Named) else place


def put(e: Evaluator, place: Place, value: Value) -> None:
    b = e.b
    if isinstance(place, Named):
        rebind(e, place.name, place.value, value)
    elif isinstance(place, HostArray):
        e.call(arrays.assign, [place, value], {})
    elif isinstance(place, Selected):
        call_method(e, "scatter", *place, value)
    elif isinstance(value, AnyArray) and not value.shape:
        put(e, place, e.unboxed(value))
    elif isinstance(place, Part) and isinstance(place.whole, Element):
        for element, part in _each_element(e, place, value):
            store(b, element, part)
    elif isinstance(place, Part):
        put(e, place.whole, _replaced(e, get(e, place.whole), place.key, value))
    elif isinstance(item := _item(e, place), StructType):
        if not isinstance(value, item.cls):
            raise b.error(
                f"a value stored in `{place.array.name}` must be a {item}, not {describe(value)}"
            )
        for name in item.fields:
            field = place.field(name) if isinstance(place, Element) else place.field(b, name)
            put(e, field, known_attribute(e, value, name))
    elif isinstance(place, Element):
        store(b, place, value)
    else:
        stored = storable(b, value, item, place.array.name)
        b.emit(ir.Write(place.array.handle, *place.indices, stored))


def _shares(b: Builder, whole: Type, key: Picked, value: Value) -> Iterator[tuple[int, Value]]:
    """What each position of the first axis gets of a value, which broadcasts as in NumPy."""
    rank = len(whole.shape) - sum(not isinstance(each, list) for each in key)
    shape, positions = numeric_type(b, value, "a component").shape, key[0]
    if len(shape) > rank or (len(shape) == rank and shape[0] != len(positions)):
        raise b.error(f"{describe(value)} cannot be assigned to this part of {a_type(whole)}")
    for k, position in enumerate(positions):
        yield position, component(b, value, k) if len(shape) == rank else value


def _each_element(e: Evaluator, place: Any, value: Value) -> Iterator[tuple[Element, Value]]:
    if isinstance(place, Element):
        yield place, value
        return
    for position, part in _shares(e.b, place.whole.item, place.key, value):
        yield from _each_element(e, _components(place.whole, [position, *place.key[1:]]), part)


def _replaced(e: Evaluator, whole: Value, key: Any, value: Value) -> Value:
    b = e.b
    if isinstance(key, str):
        fields = (parts_of(whole) or {}) | {key: value}
        if field_names(type(whole)) is None:
            return with_parts(whole, list(fields.values()))
        if isinstance(type(whole).__setattr__, FunctionType) and users_class(
            type(whole)
        ) is not type(whole):
            raise b.error(
                f"`{type(whole).__name__}` defines `__setattr__`, which kernels do not call"
            )
        return records.typed(b, type(whole), fields)
    own = numeric_type(b, whole, "this")
    if not key:
        return convert(b, coerce(b, value, own, "this component"), own)
    parts, first = components(b, whole), key[0]
    if isinstance(first, ir.Var):
        new = _replaced(e, component(b, whole, first), key[1:], value)
        tests = (apply(b, ops.EQUAL, first, k) for k in range(len(parts)))
        parts = [apply(b, SELECT, old, new, test) for old, test in zip(parts, tests, strict=True)]
    else:
        for position, part in (
            _shares(b, own, key, value) if isinstance(first, list) else [(first, value)]
        ):
            parts[position] = _replaced(e, parts[position], key[1:], part)
    return construct(b, own, parts)


@rule(ast.Subscript, ast.Attribute, role="assign")
def _assign(e: Evaluator, node: ast.expr, value: Value, named: bool) -> None:
    put(e, place_of(e, node), value)


@rule(ast.AugAssign)
def _augmented(e: Evaluator, node: ast.AugAssign) -> None:
    b, target = e.b, node.target
    if not isinstance(target, ast.Name):
        return _update(e, node, place_of(e, target))
    if target.id in e.frame.sealed and type(node.op) in reducing.OPERATORS:
        return reducing.accumulate(
            e, target, reducing.OPERATORS[type(node.op)], e.unboxed(e.visit(node.value))
        )
    check_unsealed(e, target.id)
    old = e.visit(target)
    if isinstance(old, list):
        raise b.error("a list cannot be changed in a kernel", "Use a tuple.")
    value = e.visit(node.value)
    new = binary(e, node.op, old, e.unboxed(value) if type_of(old) else value, in_place=True)
    if isinstance(old, HostArray):
        return None
    e.changes_values |= e.calls_numpy and bool(shape_of(old))  # whose arrays change in place
    outer, b.span = b.span, e.span(target)
    rebind(e, target.id, old, new)
    b.span = outer


def rebind(e: Evaluator, name: str, old: Value, new: Value) -> None:
    """Give a name a value that comes from its last, in the same variable if it can be."""
    bind_name(e, name, e.b.copy(new))
    bound = e.scope.names[name].value
    if isinstance(old, ir.Var) and isinstance(bound, ir.Var) and old.type == bound.type:
        if name not in e.scope.walrus:
            names.share(old, bound)


def _update(e: Evaluator, node: ast.AugAssign, place: Place) -> None:
    b, start = e.b, len(e.b.block)
    old, first = get(e, place), len(b.block)
    value = e.visit(node.value)
    if isinstance(place, HostArray) and place.item.scalar:
        binary(e, node.op, old, value, in_place=True)
        return None
    value = value if isinstance(place, Selected) else e.unboxed(value)
    element = place.whole if isinstance(place, Part) else place
    if not isinstance(element, Element) or not type_of(old):
        return put(e, place, binary(e, node.op, old, value))
    array = element.array
    # Python reads the element first, so a write on the right side rules an atomic out.
    written = entry_access(ir.Function("", [], b.block[first:])).written
    interferes = any(each.memory is array.memory for each in written)
    shared = b.grid and not b.grid.grouped and array.memory.space == "storage" and not array.raw
    if not (shared and isinstance(node.op, _ATOMIC) and type_of(value) and not interferes):
        return put(e, place, binary(e, node.op, old, value))
    if isinstance(place, Part):  # several components, each of which is updated alone
        del b.block[start:first]
        for each, part in _each_element(e, place, value):
            _update_element(e, node.op, each, load(b, each), part)
    else:
        _update_element(e, node.op, element, old, value)


def _update_element(
    e: Evaluator, operator: ast.operator, element: Element, old: Value, value: Value
) -> None:
    b, start = e.b, len(e.b.block)
    new = storable(b, binary(e, operator, old, value), element.item, element.array.name)
    plain = [old, *(each.var for each in b.block[start:] if isinstance(each, ir.Assign))]
    stored = store(b, element, new)
    b.block.pop()
    change = operand(b, convert(b, value, old.type), old.type)
    update = ir.Update(element.array, BINARY[type(operator)], [*stored.args, change])
    b.emit(element.marked(update)).plain = plain
    element.array.precise |= "is_precise" in e.scope.function.__dict__


def changed_names(e: Evaluator, statements: Sequence[ast.AST]) -> set[str]:
    """The names of which these statements may assign a component or a field."""
    found = set()
    for node in own_nodes(statements):
        if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
            steps: list[Any] = []
            while isinstance(node, (ast.Attribute, ast.Subscript)):
                node, steps = node.value, [getattr(node, "attr", None), *steps]
            name = getattr(node, "id", "")
            if name in e.scope.names and name not in e.frame.sealed and name not in found:
                with contextlib.suppress(CompileError):  # it has no value on some path
                    if _ends_in_value(names.read(e.b, name, e.scope.names[name]), steps):
                        found.add(name)
    return found


def _ends_in_value(value: Value, steps: list[str | None]) -> bool:
    if isinstance(value, AnyArray) or not steps or shape_of(value):
        return not isinstance(value, AnyArray)
    parts = (parts_of(value) or {}).items()
    return any(_ends_in_value(part, steps[1:]) for key, part in parts if steps[0] in (key, None))
