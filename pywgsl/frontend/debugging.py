"""Tells a debugger what the author's names hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from .. import ir
from .builder import Builder
from .scopes import Closure
from .text import Text
from .values import ArrayRef, Range, Value, is_static, parts_of, with_parts


def announce(b: Builder, name: str, value: Value) -> None:
    if not (b.debugging and b.grid) or b.folding:
        return
    arrays: list[ir.Array] = []
    variables: list[ir.Var] = []
    _rebuilt(value, lambda var: variables.append(var) or var, lambda ref: arrays.append(ref.array))  # type: ignore[func-returns-value]

    def rebuild(values: Iterator[Any], views: Iterator[Any]) -> Any:
        return _rebuilt(
            value, lambda _: next(values), lambda ref: next(views)(ref.depth, ref.start)
        )

    b.emit(ir.Name(name, variables, arrays, rebuild))


def _rebuilt(
    value: Value, number: Callable[[ir.Var], Any], array: Callable[[ArrayRef], Any]
) -> Any:
    """A value of the front end as one of Python."""
    if isinstance(value, ArrayRef) and value.array.fields:
        fields = value.array.fields.items()
        return {k: _rebuilt(replace(value, array=x), number, array) for k, x in fields}
    if (parts := parts_of(value)) is None:
        return number(value) if isinstance(value, ir.Var) else value
    whole = with_parts(value, [_rebuilt(part, number, array) for part in parts.values()])
    if isinstance(whole, ArrayRef):
        return array(whole)
    if is_static(whole) and isinstance(whole, Text):
        return whole.template.format(*whole.args)
    if isinstance(whole, Closure) and whole.code.name == whole.function.__name__:
        return whole.function
    if is_static(whole) and isinstance(whole, Range):
        return range(whole.start, whole.stop, whole.step)
    return whole
