"""Writes the compiler's results as JSON, and reads them back.

Reading only makes the plain data classes that are listed here, and runs none of their code. A
function or a class is a reference: to an object of the `World`, or to a library's by its name.
"""

from __future__ import annotations

import ast
import base64
import types
from typing import Any

import numpy as np

from ... import ir
from ...errors import Location
from ...frontend.arguments import ConstArgument, ElementArgument, Signature, TupleArgument
from ...frontend.values import Hole, HostArray, assemble, field_names, key_of, parts_of
from ...ir.messages import Messages
from ...ir.source import Code, File, Span
from ...language.datatypes import ArrayType, RecordType, StructType, Type, array_of
from ...language.elements import dtype_of, element_named_by, element_of
from ...language.primitive import DECLARED, Primitive
from ...language.vectors import CLASSES, Composite
from ...runtime.limits import Need
from ...runtime.shader import Binding, Source, Uniform
from .world import Uncacheable, World, from_library, library_name

_DATA: list[type] = [*ir.Expr.__subclasses__(), *ir.Stmt.__subclasses__(), ir.Function, ir.Entry]
_DATA += ir.Array, ir.Memory, RecordType, Hole, HostArray, Messages, Code, File
_DATA += Span, Signature, TupleArgument, ElementArgument, Need, Binding, Source, Uniform
_DATA += (Location,)
_CLASSES = {cls.__name__: cls for cls in _DATA}
_TYPES = {str(each): each for each in CLASSES}
_POSITION = "lineno", "col_offset", "end_lineno", "end_col_offset"
_KEPT = {
    Code: ("file", "node", "name", "in_library"),
    File: ("name",),
    ir.Entry: ("name", "params"),
    ir.Function: ("name", "params", "body", "result", "python", "span"),
    ir.Var: ("name", "type", "is_size"),
}
"""Of these, only what it takes to run host code and to word an error is stored."""


def _primitive_key(primitive: Primitive) -> str:
    return f"{primitive.name} {primitive.signature} {primitive.wgsl} {DECLARED[primitive]}"


def encode(root: Any, world: World) -> Any:
    """A list is a tag and what follows it. An object that is met again is written as its number."""
    numbers: dict[int, int] = {}
    kept: list[Any] = []
    lines: dict[File, dict[int, str]] = {}

    def written(value: Any) -> Any:
        cls = type(value)
        if value is None or cls in (bool, int, str):
            return value
        if cls in (list, tuple, frozenset):
            return [cls.__name__, *map(written, value)]
        if id(value) in numbers:
            return ["again", numbers[id(value)]]
        if cls is Span:
            value, line = value._replace(rounds=()), value.node.lineno - 1
            lines.setdefault(value.code.file, {})[line] = value.code.file.lines[line]
        if _CLASSES.get(cls.__name__) is cls and issubclass(cls, tuple):
            return ["record", cls.__name__, *map(written, value)]
        if _CLASSES.get(cls.__name__) is cls or getattr(cls, "is_stored_as_data", False):
            numbers[id(value)] = len(kept)
            kept.append(value)
            fields = {x: written(getattr(value, x)) for x in _KEPT.get(cls) or vars(value)}
            return ["data", cls.__name__ if cls in _DATA else library_name(cls), fields]
        tag, *parts = _taken_apart(value, world)
        return [tag, *map(written, parts)]

    tree = written(root)
    return tree, [(numbers[id(file)], sorted(each.items())) for file, each in lines.items()]


def _taken_apart(value: Any, world: World) -> tuple[Any, ...]:
    cls = type(value)
    if cls in (float, complex):
        return cls.__name__, repr(value)
    if cls is bytes:
        return "bytes", base64.b64encode(value).decode()
    if cls is slice or cls is range:
        return cls.__name__, value.start, value.stop, value.step
    if cls is dict:
        return "dict", *value.items()
    if value is ...:
        return ("ellipsis",)
    if isinstance(value, ast.AST):
        return "position", *(getattr(value, each) for each in _POSITION)
    if isinstance(value, Type):
        if isinstance(value, ArrayType):
            return "array type", value.element, value.rank
        return ("struct", value.cls) if isinstance(value, StructType) else ("type", str(value))
    if cls is Primitive and value in DECLARED:
        return "primitive", _primitive_key(value)
    if cls is ConstArgument:
        return "constant", value.value, value.is_typed
    if isinstance(value, np.dtype) and (element := element_of(value)):
        return "dtype", element
    if isinstance(value, (np.generic, Composite)) or cls is np.ndarray:
        array = np.asarray(value)
        return "numbers", cls, array.dtype, array.shape, array.tobytes()
    if id(value) in world.numbers:
        return "world", world.numbers[id(value)]
    if name := library_name(value):
        return "library", *name
    if not isinstance(value, type) and field_names(cls) is not None:
        return "assembled", cls, list((parts_of(value) or {}).values())
    raise Uncacheable


def _numbers(cls: Any, dtype: Any, shape: tuple[int, ...], data: bytes) -> Any:
    array = np.frombuffer(data, dtype).reshape(shape)
    return array if cls is np.ndarray else cls(array) if issubclass(cls, Composite) else array[()]


_MAKERS: dict[str, Any] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "frozenset": lambda *items: frozenset(items),
    "dict": lambda *pairs: dict(pairs),
    "float": float,
    "complex": complex,
    "bytes": base64.b64decode,
    "slice": slice,
    "range": range,
    "ellipsis": lambda: ...,
    "position": lambda *numbers: types.SimpleNamespace(
        **dict(zip(_POSITION, numbers, strict=True))
    ),
    "array type": array_of,
    "struct": element_named_by,
    "type": _TYPES.__getitem__,
    "constant": lambda value, is_typed: ConstArgument(value, key_of(value), is_typed),
    "dtype": dtype_of,
    "numbers": _numbers,
    "library": from_library,
    "assembled": assemble,
    "record": lambda name, *items: tuple.__new__(_CLASSES[name], items),
}


def decode(encoded: Any, world: World) -> Any:
    made: list[Any] = []
    makers = _MAKERS | {"again": made.__getitem__, "world": world.objects.__getitem__}
    makers["primitive"] = {_primitive_key(each): each for each in DECLARED}.__getitem__

    def read(item: Any) -> Any:
        if type(item) is not list:
            return item
        if item[0] != "data":
            return makers[item[0]](*map(read, item[1:]))
        _, name, fields = item
        cls: Any = _CLASSES[name] if type(name) is str else from_library(*name)
        assert cls in _DATA or cls.is_stored_as_data
        made.append(value := object.__new__(cls))
        vars(value).update({key: read(each) for key, each in fields.items()})
        return value

    root = read(encoded[0])
    for number, lines in encoded[1]:
        made[number].lines = dict(lines)
    return root
