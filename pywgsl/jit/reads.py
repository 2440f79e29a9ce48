"""Finds what a plain Python function may read besides its arguments, to tell if that changes."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..frontend.guards import MISSING, Guards
from ..frontend.values import key_of
from ..runtime.array import DeviceArray

_OWN = ("pywgsl", "numpy", "torch", *sys.stdlib_module_names)
"""Packages whose own state never changes what a function launches."""


def globals_read_by(function: Callable[..., Any]) -> Callable[[], bool] | None:
    """A test of its globals and closure, of the attributes that it names, and so on; or None."""
    guards, names, seen = Guards(), set[str](), dict[int, Any]()
    contents: list[tuple[Any, Any]] = []

    def visit(value: Any) -> None:
        if id(value) in seen or isinstance(value, int | float | str | DeviceArray):
            return
        seen[id(value)] = value
        if isinstance(value, list | dict | set | bytearray | np.ndarray):
            contents.append((value, _summary(value)))
        if isinstance(value, tuple | list | dict):
            inner = list(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, functools.partial):
            inner = [value.func, value.args, value.keywords]
        elif isinstance(value, MethodType):
            inner = [value.__func__, value.__self__]
        elif isinstance(value, FunctionType) and not _is_own(value.__module__):
            codes = [value.__code__]
            for code in codes:
                codes += (each for each in code.co_consts if isinstance(each, CodeType))
            names.update(own := {name for code in codes for name in code.co_names})
            inner = [
                guards.read(value.__globals__, name) for name in own & value.__globals__.keys()
            ]
            inner += (guards.read(cell, "cell_contents") for cell in value.__closure__ or ())
            inner += value.__defaults__, value.__kwdefaults__
        else:
            inner = (
                [value.__wrapped__]
                if isinstance(value, FunctionType) and hasattr(value, "__wrapped__")
                else []
            )
        for each in inner:
            visit(each)

    visit(function)
    done: set[tuple[int, str]] = set()
    while pairs := {(key, name) for key in seen for name in (*names, "__call__")} - done:
        done |= pairs
        for key, name in pairs:
            holder = seen[key]
            owner = holder if isinstance(holder, type) else type(holder)
            home = holder.__name__ if isinstance(holder, ModuleType) else owner.__module__
            if _is_own(home) and not owner.__name__.endswith("Namespace"):
                continue
            found = inspect.getattr_static(holder, name, MISSING)
            if isinstance(found, property):
                visit(found.fget)
            elif found is not MISSING and not isinstance(found, types.WrapperDescriptorType):
                visit(guards.read(holder, name))
    if not (guards or contents):
        return None
    same = guards.checker()
    return (lambda: same() and all(_summary(x) == y for x, y in contents)) if contents else same


def _is_own(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _OWN


def _summary(container: Any) -> Any:
    if isinstance(container, np.ndarray):
        return container.shape, container.tobytes()
    return list(map(key_of, container.items() if isinstance(container, dict) else container))
