"""What the evaluator saw at each node of the syntax, as far as the check of `aliases` needs it."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import Any

import numpy as np

from ..ir.source import Code
from ..language.datatypes import StructType, Type
from .scopes import Closure
from .values import (
    AnyArray,
    Method,
    Partial,
    Transient,
    Value,
    field_names,
    parts_of,
    type_of,
    users_class,
)


def can_change(value: Value) -> bool:
    """Whether Python could assign to a part of it, or of something in it."""
    if isinstance(value, (Transient, Closure)) or users_class(type(value)) is not type(value):
        return True
    if isinstance(value, AnyArray):
        return bool(value.item.shape) or isinstance(value.item, StructType)
    return bool(shape_of_type(value)) or any(map(can_change, (parts_of(value) or {}).values()))


def shape_of_type(value: Value) -> tuple[int, ...]:
    return getattr(type_of(value), "shape", ())


class Trace:
    def __init__(self) -> None:
        self.codes: dict[ast.AST, Code] = {}
        """Each function that ran, by its definition."""
        self.reached: set[ast.AST] = set()
        self.changeable: set[ast.AST] = set()
        """The expressions that gave a value which `can_change`."""
        self.fields: dict[ast.AST, tuple[str, ...]] = {}
        """Those that gave a record, with its fields; none for a tuple or an iterator."""
        self.made: set[ast.AST] = set()
        """The calls of a record's class."""
        self.numpys: set[ast.AST] = set()
        """The calls of NumPy's functions. In Python they give arrays, which `+=` changes."""
        self.functions: set[ast.AST] = set()
        """The expressions that gave a method or a function, which may hold values."""
        self.callees: defaultdict[ast.AST, dict[ast.AST, Code]] = defaultdict(dict)
        self.bases: dict[ast.AST, str] = {}
        """Whether a part was taken of an "array", a "vector", a "matrix" or an "object"."""

    def visited(self, code: Code, node: ast.AST, result: Value) -> None:
        self.reached.add(node)
        if not code.in_library:
            self.codes[code.node] = code
        if isinstance(node, ast.expr) and can_change(result):
            self.changeable.add(node)
            if isinstance(result, (Closure, Method, Partial)):
                self.functions.add(node)
            if not shape_of_type(result):
                self.fields[node] = field_names(type(result)) or ()

    def note(self, node: ast.AST, detail: Any) -> None:
        if isinstance(detail, Code):
            self.callees[node] |= {} if detail.in_library else {detail.node: detail}
        elif detail is np.ndarray:
            self.numpys.add(node)
        elif isinstance(node, ast.Call):
            self.made.add(node)
        elif isinstance(detail, AnyArray):
            self.bases[node] = "array"
        elif shape := detail.shape if isinstance(detail, Type) else shape_of_type(detail):
            self.bases[node] = "vector" if len(shape) == 1 else "matrix"
        elif parts_of(detail) is None:
            self.bases[node] = "object"
