"""Says in words for which compile-time arguments a shader was made."""

from __future__ import annotations

import enum
import inspect
import numbers
from types import FunctionType

from ..ir.source import Code
from ..language.elements import type_named_by
from ..language.vectors import Composite
from .arguments import ConstArgument, Signature
from .source import code_of


def described_by(function: FunctionType) -> Code:
    """A kernel that `functools.wraps` a function is described as that one."""
    wrapped = inspect.unwrap(function)
    return code_of(wrapped if isinstance(wrapped, FunctionType) else function)


def summary_of(function: FunctionType) -> str:
    return (function.__doc__ or "").strip().partition("\n\n")[0]


def settings_of(function: FunctionType, signature: Signature) -> list[str]:
    """The compile-time arguments as `name=value`, in the same words on every run."""

    def shown(value: object) -> str:
        if fields := getattr(value, "_fields", None):
            listed = ", ".join(f"{name}={shown(getattr(value, name))}" for name in fields)
            return f"{type(value).__name__}({listed})"
        if isinstance(value, tuple):
            return f"({', '.join(map(shown, value))}{',' * (len(value) == 1)})"
        if value is None or isinstance(value, (str, numbers.Number, enum.Enum, Composite)):
            return repr(value) if isinstance(value, str) else str(value)
        name: str = getattr(value, "__name__", type(value).__name__)
        return str(type_named_by(value) or name)

    pairs = zip(code_of(function).parameters, signature.arguments, strict=False)
    own = {each.arg for each in described_by(function).parameters}
    constants = [
        f"{x.arg}={shown(y.value)}"
        for x, y in pairs
        if isinstance(y, ConstArgument) and x.arg in own
    ]
    return [f"{variable.__name__}={type}" for variable, type in signature.types] + constants
