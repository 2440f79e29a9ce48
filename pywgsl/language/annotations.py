"""Evaluates annotations, whether they are objects, strings or deferred."""

from __future__ import annotations

import contextlib
import inspect
import sys
import typing
from collections.abc import Mapping
from typing import Any, NamedTuple


class Unresolved(NamedTuple):
    """An annotation that could not be evaluated."""

    text: str
    reason: str


def annotations_of(owner: Any, nearby: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The annotations of a function, or of a class and its bases. `nearby` has enclosing names."""
    found: dict[str, Any] = {}
    for each in reversed(owner.__mro__) if isinstance(owner, type) else [owner]:
        module = sys.modules.get(each.__module__)
        scope = getattr(each, "__globals__", None) or getattr(module, "__dict__", {})
        names = {**_closure(each), **(nearby or {})}
        names |= {each.__name__: each for each in getattr(each, "__type_params__", ())}
        for name, annotation in written_annotations(each).items():
            found[name] = evaluated(annotation, scope, names)
    return found


def written_annotations(owner: Any) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        import annotationlib

        return annotationlib.get_annotations(owner, format=annotationlib.Format.FORWARDREF)
    return dict(inspect.get_annotations(owner))


def evaluated(annotation: Any, scope: dict[str, Any], names: Mapping[str, Any]) -> Any:
    # Twice, because `from __future__ import annotations` quotes a quoted annotation again.
    for _ in range(2):
        if isinstance(annotation, typing.ForwardRef):
            annotation = annotation.__forward_arg__
        if isinstance(annotation, str):
            try:
                annotation = eval(annotation, scope, names)
            except Exception as error:
                return Unresolved(annotation, str(error))
    return annotation


def _closure(function: Any) -> dict[str, Any]:
    values = {}
    for position, cell in enumerate(getattr(function, "__closure__", None) or ()):
        with contextlib.suppress(ValueError):
            values[function.__code__.co_freevars[position]] = cell.cell_contents
    return values
