"""Builds named tuples and dataclasses from values that may be known only at run time."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Sequence
from typing import Any

from ..language.annotations import annotations_of
from ..language.elements import type_named_by
from .builder import Builder
from .conversions import coerce
from .outside import admit, check_class
from .values import Value, assemble, field_names, is_generated, parts_of


def build(b: Builder, cls: type, args: Sequence[Value], keywords: dict[str, Value]) -> Value:
    check_class(b, cls, constructing=True)
    fields = field_names(cls) or ()
    maker = cls.__new__ if issubclass(cls, tuple) else cls.__init__
    generated = is_generated(maker)
    signature = inspect.signature(cls)
    if not generated or (
        tuple(signature.parameters) != fields and set(signature.parameters) != set(fields)
    ):
        raise b.error(
            f"`{cls.__name__}` has a constructor of its own, which kernels do not call",
            "Make the value in a helper function instead.",
        )
    try:
        given = signature.bind(*args, **keywords).arguments
    except TypeError as error:
        raise b.error(f"`{cls.__name__}()` cannot be called like this: {error}") from None
    for name in fields:
        if name not in given:
            given[name] = admit(b, _default(b, cls, signature, name), name)
    return typed(b, cls, given)


def _default(b: Builder, cls: Any, signature: inspect.Signature, name: str) -> Any:
    factory = not issubclass(cls, tuple) and cls.__dataclass_fields__[name].default_factory
    if not factory or factory is dataclasses.MISSING:
        return signature.parameters[name].default
    b.guards.tells_all = False
    return factory()


def replace(b: Builder, record: Value, changes: dict[str, Value]) -> Value:
    """`record._replace(...)` and `dataclasses.replace(record, ...)`."""
    if field_names(type(record)) is None:
        raise b.error("only a named tuple or a dataclass has fields to replace")
    return build(b, type(record), (), (parts_of(record) or {}) | changes)


def typed(b: Builder, cls: type, given: dict[str, Value]) -> Value:
    annotations, items = annotations_of(cls), []
    for name in field_names(cls) or ():
        declared = type_named_by(annotations.get(name))
        what = f"the field `{name}` of `{cls.__name__}`"
        items.append(coerce(b, given[name], declared.loaded, what) if declared else given[name])
    return assemble(cls, items)
