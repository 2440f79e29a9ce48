"""Text with run-time values in it, for `print`, `raise` and `assert`. The host formats it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .. import ir
from ..ir.messages import words_in
from ..language.datatypes import BOOL, C64, F32, I32
from ..language.vectors import Composite
from ..runtime.channels import MAX_VALUES
from .builder import Builder
from .conversions import operand
from .iteration import unrolled
from .values import Tree, Value, describe, field_names, is_static, parts_of, type_of


@dataclass(eq=False)
class Text(Tree):
    """A template for `str.format`, and the run-time scalars that go into it."""

    template: str
    args: tuple[Value, ...] = ()
    description = "text with run-time values"

    def parts(self) -> dict[str, Value]:
        return {str(position): arg for position, arg in enumerate(self.args)}

    def with_parts(self, parts: Sequence[Value]) -> Text:
        return Text(self.template, tuple(parts))

    def key(self) -> str:
        return self.template


def plain(text: str) -> Text:
    return Text(text.replace("{", "{{").replace("}", "}}"))


def joined(parts: Iterable[Text], between: str = "", before: str = "", after: str = "") -> Text:
    listed = list(parts)
    middle = plain(between).template.join(part.template for part in listed)
    template = plain(before).template + middle + plain(after).template
    return Text(template, tuple(arg for part in listed for arg in part.args))


def _has_fixed_text(value: Value) -> bool:
    """Whether no code of the user's has a say in it."""
    if type(value) in (tuple, list):
        return all(map(_has_fixed_text, value))
    is_data = isinstance(value, (int, float, complex, str, type, np.generic, np.dtype, Composite))
    return value is None or (
        is_data and type(value).__module__.partition(".")[0] in ("builtins", "numpy", "pywgsl")
    )


def shown(
    b: Builder, value: Value, spec: str = "", convert: Callable[[object], str] | None = None
) -> Text:
    """What `format(convert(value), spec)` gives."""
    if is_static(value) and not isinstance(value, Text):
        b.guards.tells_all &= _has_fixed_text(value)
        try:
            return plain(format(convert(value) if convert else value, spec))
        except (TypeError, ValueError) as error:
            raise b.error(f"this cannot be formatted: {error}") from None
    if isinstance(value, ir.Var) and not value.type.shape:
        shown(b, {F32: 0.0, BOOL: False, C64: 0j}.get(value.type.scalar, 0), spec, convert)
        if "{" in spec or "}" in spec:
            raise b.error("a run-time value cannot be padded with braces")
        field = ("!s" if convert and spec else "") + (spec and f":{spec}")
        return Text("{" + field + "}", (b.copy(value),))
    if isinstance(value, ir.Var):
        items = (shown(b, item, spec) for item in unrolled(b, value, "this"))
        return joined(items, ", ", f"{value.type}(", ")")
    if isinstance(value, Tree) and not isinstance(value, Text):
        raise b.error(f"{describe(value)} cannot be shown", "Show its `.shape`, or an element.")
    if spec or (parts := parts_of(value)) is None:
        raise b.error(f"{describe(value)} cannot be formatted like this", "Format its parts.")
    if isinstance(value, Text):
        return joined([value], "", "'", "'") if convert in (repr, ascii) else value
    texts = {name: shown(b, part, "", repr) for name, part in parts.items()}
    if field_names(type(value)):
        fields = (joined([text], before=f"{name}=") for name, text in texts.items())
        return joined(fields, ", ", f"{type(value).__name__}(", ")")
    brackets = ("[", "]") if isinstance(value, list) else ("(", ",)" if len(texts) == 1 else ")")
    return joined(texts.values(), ", ", *brackets)


def message(b: Builder, value: Value) -> tuple[str, list[ir.Expr]]:
    """The template and the arguments of a statement that shows `value`."""
    text = shown(b, value)
    args = [operand(b, arg, type_of(arg) or I32) for arg in text.args]
    if words_in(args) > MAX_VALUES:
        raise b.error(
            f"this shows {words_in(args)} run-time numbers, and the limit is {MAX_VALUES}",
            "Show them in several messages.",
        )
    return text.template, args
