"""Scopes, and the nested functions and lambdas that capture them."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

from ..errors import CompileError
from ..ir.source import Code
from . import names
from .builder import Builder
from .values import Tree, Value, parts_of, with_parts


@dataclass(eq=False)
class Scope:
    """The names of one call, lambda or comprehension."""

    code: Code
    function: FunctionType
    """The Python function whose globals and closure lie around all this."""
    locals: set[str]
    parent: Scope | None = None
    names: names.Names = field(default_factory=dict)
    walrus: frozenset[str] = frozenset()
    """The names that `:=` may change in the middle of an expression."""

    def owner_of(self, name: str) -> Scope | None:
        scope: Scope | None = self
        while scope and name not in scope.locals:
            scope = scope.parent
        return scope


@dataclass(eq=False)
class Unreadable:
    """A captured name that had no value. It is an error only if the function reads it."""

    error: CompileError


@dataclass(eq=False)
class Closure(Tree):
    """A function. While it has a `scope` it sees that as it changes; see `freeze`."""

    code: Code
    function: FunctionType
    defaults: dict[str, Value]
    scope: Scope | None = None
    captured: dict[str, Value] = field(default_factory=dict)
    description = "a function"

    def parts(self) -> dict[str, Value]:
        return {f".{name}": value for name, value in (self.defaults | self.captured).items()}

    def with_parts(self, parts: Sequence[Value]) -> Closure:
        values = iter(parts)
        defaults = {name: next(values) for name in self.defaults}
        return replace(
            self, defaults=defaults, captured=dict(zip(self.captured, values, strict=True))
        )

    def key(self) -> Any:
        return self.code.node, self.function, self.scope

    def surroundings(self, b: Builder) -> Scope:
        bound = {name: names.Definition(value, b.slot()) for name, value in self.captured.items()}
        return self.scope or Scope(self.code, self.function, set(bound), None, bound)


def freeze(b: Builder, value: Value, around: tuple[Any, ...] = ()) -> Value:
    """`value` with each closure holding what it captures now, so that it can leave this call.

    Nothing that it is passed to can assign those names, so this keeps Python's late binding.
    """
    if isinstance(value, Closure) and value.scope:
        if value.code.node in around:
            return Unreadable(recursion(b, value.code.name))
        mentioned = (node.id for node in ast.walk(value.code.node) if isinstance(node, ast.Name))
        captured = {}
        for name in dict.fromkeys(mentioned):
            if name not in value.code.locals and (owner := value.scope.owner_of(name)):
                try:
                    found = names.read(b, name, owner.names.get(name))
                except CompileError as error:
                    found = Unreadable(error)
                captured[name] = found
        around = (*around, value.code.node)
        value = replace(value, scope=None, captured=captured)
    parts = parts_of(value)
    return (
        with_parts(value, [freeze(b, part, around) for part in parts.values()]) if parts else value
    )


def recursion(b: Builder, name: str) -> CompileError:
    return b.error(
        f"`{name}` calls itself, and a GPU has no recursion",
        "Write it as a loop, with a `local` array if it needs a stack.",
    )
