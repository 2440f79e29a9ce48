"""Breaks long lines of WGSL: at the loosest operator, or else inside the longest brackets."""

from __future__ import annotations

import re

WIDTH = 100
INDENT = "    "

_TOKEN = re.compile(r"array<[^()]*?>(?=\()|[()\[\]]|, | (?:\|\||&&|[-+*/%|&^]) | [-+*/%|&^]?= ")
_LOOSEST_FIRST = [("||",), ("&&",), ("|", "&", "^"), ("+", "-"), ("*", "/", "%")]


def wrapped(line: str) -> list[str]:
    """The line must be a whole statement, a block's head, or a comment."""
    text = line.lstrip(" ")
    return [line] if text.startswith("//") else _broken(text, line.removesuffix(text))


def _outermost(text: str) -> tuple[list[re.Match[str]], list[tuple[int, int]]]:
    """The separators outside all brackets, and where the outermost brackets open and close."""
    separators, brackets, depth, opened = [], [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in "([":
            opened, depth = token.start() if not depth else opened, depth + 1
        elif token[0] in ")]":
            depth -= 1
            if not depth:
                brackets.append((opened, token.start()))
        elif not depth:
            separators.append(token)
    return separators, brackets


def _broken(text: str, indent: str) -> list[str]:
    if len(indent + text) <= WIDTH or len(indent) > WIDTH * 2 // 3:
        return [indent + text]
    separators, brackets = _outermost(text)
    inner = indent + INDENT
    for cut in (each.end() for each in separators if each[0].endswith("= ")):
        if len(indent) + cut <= WIDTH and len(inner + text[cut:]) <= WIDTH:
            return [indent + text[:cut].rstrip(), inner + text[cut:]]
    for symbols in _LOOSEST_FIRST:
        cuts = [
            each.start() for each in separators if each[0].strip() in symbols and each.start() > 2
        ]
        if cuts:
            first, *rest = (
                text[a:b].strip() for a, b in zip([0, *cuts], [*cuts, None], strict=True)
            )
            return _filled([first, *rest], indent, inner)
    opened, closed = max(brackets, key=lambda pair: pair[1] - pair[0], default=(0, 0))
    if closed - opened < 12:
        return [indent + text]
    content = text[opened + 1 : closed]
    cuts = [each.end() for each in _outermost(content)[0] if each[0] == ", "]
    items = [content[a:b].strip() for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    is_list = len(items) > 1 and not text.startswith("for ")
    if is_list and len(inner + content) >= WIDTH and max(map(len, items)) > 24:
        lines = [line for item in items for line in _broken(item.rstrip(",") + ",", inner)]
    else:
        lines = _filled([*items[:-1], items[-1] + "," * is_list], inner, inner)
    return [*_broken(text[: opened + 1], indent), *lines, *_broken(text[closed:], indent)]


def _filled(parts: list[str], first: str, later: str) -> list[str]:
    lines = _broken(parts[0], first)
    for part in parts[1:]:
        if len(f"{lines[-1]} {part}") <= WIDTH:
            lines[-1] += f" {part}"
        else:
            lines += _broken(part, later)
    return lines
