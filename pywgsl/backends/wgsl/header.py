"""The comments at the top of a shader."""

from __future__ import annotations

import os
import textwrap

from ... import ir
from .layout import WIDTH
from .names import comment


def wrapped_comment(text: str) -> list[str]:
    return [comment(line) for line in textwrap.wrap(" ".join(text.split()), WIDTH - 3)]


def header(main: ir.Entry, limits: dict[str, int]) -> list[str]:
    assert main.span
    file = os.path.basename(main.span.code.file.name)
    lines = [comment(f"{main.name}, from {file}:{main.span.node.lineno}")]
    lines += wrapped_comment(main.comment)
    if main.settings:
        lines += wrapped_comment(f"With {', '.join(main.settings)}")
    if needed := ", ".join(f"{name} {amount}" for name, amount in limits.items()):
        lines += wrapped_comment(f"Needs more than WebGPU's default limits: {needed}")
    return lines


def quoted_prologue(main: ir.Entry) -> list[str]:
    """The Python before the parallel loop, which has no WGSL to stand above."""
    loop = main.loop
    if not main.span or not loop or loop.code is not main.span.code:
        return []
    first, stop = loop.code.body[0], loop.statement_lines()[0][0]
    start = first.end_lineno + 1 if main.comment else first.lineno
    texts = textwrap.dedent("\n".join(loop.code.file.lines[start - 1 : stop - 1])).splitlines()
    lines = [comment(f"{number:>3} | {text}") for number, text in enumerate(texts, start)]
    return ["// On the host, before each launch:", *lines] if lines else []
