"""The comments at the top of a shader."""

from __future__ import annotations

import enum
import numbers
import os
import textwrap

from ...language.vectors import Composite, type_named_by
from .. import ir
from ..arguments import ConstArgument, Signature
from ..source import Code
from .layout import WIDTH
from .names import comment


def wrapped_comment(text: str) -> list[str]:
    return [comment(line) for line in textwrap.wrap(" ".join(text.split()), WIDTH - 3)]


def settings_of(code: Code, signature: Signature) -> list[str]:
    """The compile-time arguments as `name=value`, in the same words on every run."""

    def shown(value: object) -> str:
        if fields := getattr(value, "_fields", None):
            listed = ", ".join(f"{name}={shown(getattr(value, name))}" for name in fields)
            return f"{type(value).__name__}({listed})"
        if isinstance(value, tuple):
            return f"({', '.join(map(shown, value))}{',' * (len(value) == 1)})"
        if value is None or isinstance(value, str | numbers.Number | enum.Enum | Composite):
            return repr(value) if isinstance(value, str) else str(value)
        name: str = getattr(value, "__name__", type(value).__name__)
        return str(type_named_by(value) or name)

    pairs = zip(code.parameters, signature.arguments, strict=True)
    constants = [f"{x.arg}={shown(y.value)}" for x, y in pairs if isinstance(y, ConstArgument)]
    return [f"{variable.__name__}={type}" for variable, type in signature.types] + constants


def header(main: ir.Function, settings: list[str], limits: dict[str, int]) -> list[str]:
    assert main.span
    file = os.path.basename(main.span.code.file.name)
    lines = [comment(f"{main.name}, from {file}:{main.span.node.lineno}")]
    lines += wrapped_comment(main.comment)
    if settings:
        lines += wrapped_comment(f"With {', '.join(settings)}")
    if needed := ", ".join(f"{name} {amount}" for name, amount in limits.items()):
        lines += wrapped_comment(f"Needs more than WebGPU's default limits: {needed}")
    return lines


def quoted_prologue(main: ir.Function) -> list[str]:
    """The Python before the parallel loop, which has no WGSL to stand above."""
    loop = main.body[-1].span
    if not main.span or not loop or loop.code is not main.span.code:
        return []
    first, stop = loop.code.body[0], loop.statement_lines()[0][0]
    start = first.end_lineno + 1 if main.comment else first.lineno
    texts = textwrap.dedent("\n".join(loop.code.file.lines[start - 1 : stop - 1])).splitlines()
    lines = [comment(f"{number:>3} | {text}") for number, text in enumerate(texts, start)]
    return ["// On the host, before each launch:", *lines] if lines else []
