"""The comments at the top of a shader."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Container, Mapping, Sequence

from ... import ir
from ...ir.source import Span
from ...language.datatypes import ArrayType
from .layout import WIDTH
from .names import comment


def wrapped_comment(text: str) -> list[str]:
    return [comment(line) for line in textwrap.wrap(" ".join(text.split()), WIDTH - 3)]


def place_of(span: Span) -> str:
    return f"{os.path.basename(span.code.file.name)}:{span.node.lineno}"


def header(main: ir.Function, settings: Sequence[str], limits: dict[str, int]) -> list[str]:
    assert main.span
    lines = [comment(f"{main.name}, from {place_of(main.span)}")]
    lines += wrapped_comment(main.comment)
    if settings:
        lines += wrapped_comment(f"With {', '.join(settings)}")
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


def steps(
    block: ir.Block, names: Mapping[ir.Entry, str], known: Container[str], depth: int = 1
) -> list[str]:
    """An outline of host code: its launches, and the branches and loops around them.

    The shaders of the `known` kernels are in the same module.
    """
    lines, indent = [], "    " * depth
    for statement in block:
        if isinstance(statement, ir.Launch):
            arrays = ", ".join(each.name for each in statement.entry.arrays)
            lines.append(f"{indent}{names[statement.entry]}({arrays})")
        if isinstance(call := next(iter(statement.args), None), ir.Variant):
            arrays = ", ".join(
                x.name for x in call.args if isinstance(x, ir.Var) and isinstance(x.type, ArrayType)
            )
            elsewhere = "" if call.name in known else ", which has shaders of its own"
            lines.append(f"{indent}{call.name}({arrays}){elsewhere}")
        inner = [steps(each, names, known, depth + 1) for each in statement.blocks]
        if any(inner):
            head = statement.span.statement_lines()[0][1].strip() if statement.span else ""
            if isinstance(statement, ir.If) and not head.startswith(("if", "elif")):
                head = "if ...:"  # a part of an expression
            if statement.trusted and isinstance(statement, ir.For):
                head = f"for each {statement.var.name}:"
            lines += [indent + head, *(inner[0] or [f"{indent}    ..."])]
            lines += [f"{indent}else:", *inner[1]] if inner[1:] and inner[1] else []
    return lines


def program_header(
    hosts: Sequence[ir.Function], names: Mapping[ir.Entry, str], limits: dict[str, int]
) -> list[str]:
    """The first calls the others."""
    settings = () if hosts[1:] else next((each.settings for each in names if each.settings), ())
    lines, known = header(hosts[0], settings, limits), {each.name for each in hosts[1:]}
    for host in hosts:
        outline = [comment(line[: WIDTH - 3]) for line in steps(host.body, names, known)]
        title = "Its steps, each with its arrays:" if outline else "It launches nothing."
        if host is not hosts[0]:
            title = f"{host.name}:" if outline else f"{host.name} only takes views."
        lines += ["//", comment(title), *outline]
    return lines
