"""Describes the Python objects that a compilation met, so that another process can recognise them.

Two objects with one description compile alike, as long as the reads that `Guards` noted of them do
too. So a description holds all that the front end looks at without a guard.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import importlib
import inspect
import linecache
import os
import sys
import types
import typing
from typing import Any

import numpy as np

from ...frontend.arguments import ConstArgument
from ...frontend.guards import MISSING, fetch
from ...frontend.source import kept_text
from ...frontend.tables import is_constant
from ...frontend.values import Tree, field_names, is_generated, parts_of, record_class
from ...language.annotations import annotations_of
from ...language.datatypes import ArrayType, StructType, Type
from ...language.elements import element_of, is_record_class
from ...language.vectors import Composite

_PYTHON = os.path.dirname(os.__file__) + os.sep
_PLAIN = {int, float, complex, bool, str, bytes, range, slice, type(None), type(...)}
_BASES: tuple[Any, ...] = int, float, complex, str, bytes, tuple
"""What the front end takes an instance of a subclass for."""
MOST_PARTS = 20_000
"""Describing more would take longer than most kernels take to compile."""


class Uncacheable(Exception):
    pass


def library_name(value: Any) -> list[str] | None:
    """The module and the name of one of pywgsl's, NumPy's or Python's own functions and classes.

    That says enough, since their versions are part of every key.
    """
    module = "numpy" if type(value) is np.ufunc else getattr(value, "__module__", None)
    name = getattr(value, "__name__", None)
    if type(module) is not str or type(name) is not str:
        return None
    home, package = sys.modules.get(module), module.partition(".")[0]
    # A user's file may have the name of one of Python's.
    is_pythons = package in sys.stdlib_module_names and getattr(
        home, "__file__", _PYTHON
    ).startswith(_PYTHON)
    is_versioned = is_pythons or package in ("pywgsl", "numpy")
    return [module, name] if is_versioned and getattr(home, name, None) is value else None


def from_library(module: str, name: str) -> Any:
    is_own = module.partition(".")[0] == "pywgsl"
    return getattr(importlib.import_module(module) if is_own else sys.modules[module], name)


class World:
    """The objects met so far. A description refers to one that it has met before by its number."""

    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.numbers: dict[int, int] = {}
        self.parts = 0

    def copy(self) -> World:
        twin = World()
        twin.objects, twin.numbers = self.objects.copy(), self.numbers.copy()
        return twin

    def number(self, value: Any) -> int:
        if id(value) not in self.numbers:
            self.numbers[id(value)] = len(self.objects)
            self.objects.append(value)
        return self.numbers[id(value)]

    def describe(self, value: Any) -> Any:
        """As something that JSON holds, and gives back equal."""
        cls, self.parts = type(value), self.parts + 1
        if self.parts > MOST_PARTS:
            raise Uncacheable
        if cls in _PLAIN or value is MISSING:
            return "missing" if value is MISSING else hex(value) if cls is int else repr(value)
        if cls is tuple and len(value) > 64 and _PLAIN.issuperset(map(type, value)):
            return _hashed(repr(value).encode())
        if cls in (tuple, list, dict):
            return [cls.__name__, *map(self.describe, value.items() if cls is dict else value)]
        if id(value) in self.numbers:
            return self.numbers[id(value)]
        if (parts := _parts_of_value(value)) is not None:
            return [cls.__name__, *map(self.describe, parts)]
        self.number(value)
        if cls is types.FunctionType:
            return self.function(value)
        return ["object", *map(self.describe, library_name(value) or _parts_of_object(value))]

    def function(self, function: types.FunctionType) -> Any:
        holders = function.__globals__, function.__kwdefaults__, *(function.__closure__ or ())
        found: list[Any] = [self.number(each) for each in holders if each is not None]
        if name := library_name(function):
            return [*name, *found]
        cells = [fetch(each, "cell_contents") for each in function.__closure__ or ()]
        facts = function.__name__, function.__doc__, function.__module__, vars(function), cells
        defaults = function.__defaults__, function.__kwdefaults__, annotations_of(function)
        return [_code_digest(function), *found, self.describe((facts, defaults))]


def _hashed(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _code_digest(function: types.FunctionType) -> str:
    """Of its bytecode and its text, which has the comments and the annotations of its locals."""
    codes, facts = [function.__code__], list[Any]()
    for code in codes:
        codes += (each for each in code.co_consts if type(each) is types.CodeType)
        constants = (x for x in code.co_consts if type(x) is not types.CodeType)
        facts += (sorted(map(repr, x)) if type(x) is frozenset else x for x in constants)
        facts += code.co_code, code.co_names, code.co_varnames, code.co_freevars, code.co_linetable
        facts += code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    name, first = codes[0].co_filename, codes[0].co_firstlineno
    last = max(line or 0 for code in codes for *_, line in code.co_lines())
    lines = linecache.getlines(name, function.__globals__) or kept_text(function).splitlines(True)
    # What follows the last instruction may still belong to it, as far as it is indented.
    while lines[last:] and lines[last][:1].isspace():
        last += 1
    if not lines:
        raise Uncacheable
    place = name, first, codes[0].co_qualname
    return _hashed(ascii((place, facts, lines[first - 1 : last])).encode())


def _parts_of_value(value: Any) -> Any:
    """What makes up something whose identity does not matter; None for anything else."""
    if isinstance(value, Type):
        if isinstance(value, ArrayType):
            return value.element, value.rank
        return [value.cls if isinstance(value, StructType) else str(value)]
    if isinstance(value, (np.generic, np.ndarray, Composite)):
        array = np.asarray(value)
        if array.dtype.hasobject or array.nbytes > 2**24 or isinstance(value, np.ma.MaskedArray):
            raise Uncacheable
        return array.dtype, array.shape, _hashed(array.tobytes()), is_constant(value)
    if isinstance(value, np.dtype):
        return repr(value), element_of(value)
    if type(value) is ConstArgument:
        return value.value, value.is_typed
    if type(value) in (set, frozenset) and _PLAIN.issuperset(map(type, value)):
        return sorted(map(repr, value))
    if type(value) in (types.MethodType, types.BuiltinMethodType) and not library_name(value):
        return getattr(value, "__func__", value.__name__), value.__self__
    if (origin := typing.get_origin(value)) is not None:
        return origin, typing.get_args(value)
    if isinstance(value, Tree):
        return value.key(), value.parts()
    if not isinstance(value, (type, enum.Enum)) and field_names(type(value)) is not None:
        return type(value), parts_of(value), getattr(value, "__dict__", None)
    return None


def _parts_of_object(value: Any) -> Any:
    cls = type(value)
    if isinstance(value, type):
        return _parts_of_class(value)
    if cls is types.CodeType:  # which its function's description has in full
        return [value.co_name]
    if cls is types.ModuleType:
        return [value.__name__]
    if hasattr(cls, "_made_of"):
        return cls.__name__, value.__name__, value._made_of()
    if cls is typing.TypeVar:
        return value.__name__, value.__bound__, value.__constraints__
    if cls is functools.partial:
        return value.func, value.args, value.keywords
    if cls in (property, staticmethod, classmethod) or hasattr(cls, "cache_info"):
        return cls, value.fget if cls is property else value.__wrapped__
    is_bare = cls in (object, types.SimpleNamespace) or isinstance(value, enum.Enum)
    is_foreign = cls.__module__.partition(".")[0] in ("pywgsl", "numpy", *sys.stdlib_module_names)
    if (is_foreign and not is_bare) or isinstance(value, (list, dict, set, frozenset)):
        raise Uncacheable
    # Its attributes are read with a guard.
    held = [base.__getnewargs__(value) for base in _BASES if isinstance(value, base)]
    return cls, held, *([value.name, value.value] if isinstance(value, enum.Enum) else [])


def _parts_of_class(cls: Any) -> Any:
    """Its other attributes are read with a guard."""
    kinds = types.FunctionType, property, staticmethod, classmethod
    own = ((name, x) for name, x in vars(cls).items() if not _is_generated(x))
    methods = {name: x for name, x in own if isinstance(x, kinds) or hasattr(type(x), "_made_of")}
    parts = [
        cls.__module__,
        cls.__qualname__,
        cls.__doc__,
        cls.__bases__,
        sorted(vars(cls)),
        methods,
    ]
    if issubclass(cls, enum.Enum):
        parts.append(dict(cls.__members__))
    if is_record_class(cls):
        parts += annotations_of(cls), getattr(cls, "_field_defaults", None), record_class(cls)
    if dataclasses.is_dataclass(cls):
        parts += repr(vars(cls).get("__dataclass_params__")), vars(cls).get("__match_args__")
        for each in dataclasses.fields(cls):
            given = (
                x for x in (each.default, each.default_factory) if x is not dataclasses.MISSING
            )
            parts.append((each.name, each.init, each.kw_only, each.compare, *given))
    return parts


def _is_generated(method: Any) -> bool:
    """By `dataclasses` or `namedtuple`, from the fields."""
    inner = inspect.unwrap(method) if type(method) in (types.FunctionType, staticmethod) else None
    return is_generated(inner) and inner.__code__.co_filename.startswith("<string>")  # type: ignore[union-attr]
