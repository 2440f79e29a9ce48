"""JavaScript's syntax: names, literals, precedence and lines. Users' text only gets in by these."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..wgsl.names import Namer

WIDTH = 100
RESERVED = frozenset(
    """
    arguments await break case catch class const continue debugger default delete do else enum eval
    export extends false finally for function if implements import in instanceof interface let new
    null package private protected public return static super switch this throw true try typeof
    undefined var void while with yield Array BigInt Infinity Math NaN Number Object URL gpu py
    shaders load Float32Array Int32Array Uint32Array BigInt64Array BigUint64Array
    """.split()  # noqa: SIM905
)
"""JavaScript's own words, and the names that written code uses."""

CHOICE, OR, AND, BITS, EQUALITY, ORDER, SHIFT, SUM, PRODUCT, UNARY, ATOM = range(11)
_LEVELS = {"||": OR, "&&": AND, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "%": PRODUCT}
_LEVELS |= dict.fromkeys("&|^", BITS) | dict.fromkeys((">>", ">>>"), SHIFT)
_LEVELS |= dict.fromkeys(("===", "!==", "==", "!="), EQUALITY)
_LEVELS |= dict.fromkeys(("<", "<=", ">", ">="), ORDER)


class Code(NamedTuple):
    """An expression, and how tightly it binds."""

    text: str
    level: int = ATOM

    def __str__(self) -> str:
        return self.text

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def namer(taken: Iterable[str] = ()) -> Namer:
    return Namer(taken, RESERVED)


def infix(left: Code, symbol: str, right: Code) -> Code:
    level = _LEVELS[symbol]
    if level in (BITS, SHIFT):  # few readers know how these bind
        return Code(f"{left.within(UNARY)} {symbol} {right.within(UNARY)}", level)
    after = level if level in (OR, AND) else level + 1
    return Code(f"{left.within(level)} {symbol} {right.within(after)}", level)


def prefix(symbol: str, operand: Code) -> Code:
    return Code(symbol + operand.within(ATOM), UNARY)


def choice(test: Code, then: Code, orelse: Code) -> Code:
    return Code(f"{test.within(OR)} ? {then.within(OR)} : {orelse}", CHOICE)


def call(function: str, *args: Any) -> Code:
    return Code(f"{function}({', '.join(map(str, args))})")


def listed(items: Iterable[Any]) -> Code:
    return Code(f"[{', '.join(map(str, items))}]")


def key(name: str) -> str:
    if name == "__proto__":  # which would else set the prototype
        return '["__proto__"]'
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else json.dumps(name)


def record(fields: Mapping[str, Any]) -> Code:
    pairs = [
        x if key(x) == x == str(value) and x not in RESERVED else f"{key(x)}: {value}"
        for x, value in fields.items()
    ]
    return Code(f"{{ {', '.join(pairs)} }}" if pairs else "{}")


def literal(value: Any, is_long: bool = False) -> Code:
    """Of None, a number, a string, or a sequence or dictionary of those."""
    if isinstance(value, Code):
        return value
    if isinstance(value, complex):
        value = {"real": value.real, "imag": value.imag}
    if isinstance(value, dict):
        return record({name: literal(each) for name, each in value.items()})
    if isinstance(value, (tuple, list)):
        return listed(map(literal, value))
    text = json.dumps(value) + "n" * is_long  # which also knows NaN and Infinity
    if isinstance(value, float) and math.isfinite(value):
        text = text.removesuffix(".0")
    return Code(text, UNARY if text.startswith("-") else ATOM)


def template(parts: Sequence[str | Code]) -> Code:
    """Strings are text, and the rest goes in `${}`."""
    if all(isinstance(each, str) for each in parts):
        return literal("".join(map(str, parts)))

    def escaped(text: str) -> str:
        return re.sub(r"[`$]", r"\\\g<0>", json.dumps(text)[1:-1])

    inside = (escaped(each) if isinstance(each, str) else f"${{{each}}}" for each in parts)
    return Code(f"`{''.join(inside)}`")


def documentation(text: str) -> list[str]:
    """Whatever the text holds, it cannot end the comment, or give a tool an order."""
    text = re.sub(r"(?<=\*)/|@", r"\\\g<0>", text)
    lines = ["".join(x if x.isprintable() else " " for x in line) for line in text.splitlines()]
    if len(lines) <= 1:
        return [f"/** {line} */" for line in lines]
    return ["/**", *(f" * {line}".rstrip() for line in lines), " */"]


_TOKENS = re.compile(r"""(?:"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`)|[][(){},]""")


def _wrapped(line: str) -> list[str]:
    """A long line, broken at the commas of its longest bracket."""
    indent = line[: len(line) - len(line.lstrip())]
    if len(line) <= WIDTH or line.lstrip().startswith(("//", "/*", "*")):
        return [line]
    depth, brackets = 0, list[list[int]]()
    for token in _TOKENS.finditer(line):
        mark = token.group()
        depth -= mark in ")]}"
        if depth == 0 and mark in "([{":
            brackets.append([token.start()])
        elif brackets and (depth, mark) in ((1, ","), (0, ")"), (0, "]"), (0, "}")):
            brackets[-1].append(token.start())
        depth += mark in "([{"
    cuts = max(brackets, key=lambda each: each[-1] - each[0], default=[])
    if len(cuts) < 2 or cuts[-1] - cuts[0] < 20:
        return [line]
    items = [line[a + 1 : b].strip() for a, b in itertools.pairwise(cuts)]
    is_list = len(items) > 1 or re.search(r"(?<![\w)\]])\[$|\{$", line[: cuts[0] + 1])
    items = [f"{item}," if is_list else item for item in items]
    if line[cuts[-1]] == ")" and items[-1].startswith("..."):  # a rest parameter takes no comma
        items[-1] = items[-1].removesuffix(",")
    rows = [f"{indent}  {items[0]}"]
    is_flat = max(map(len, items)) < 30
    for item in items[1:]:
        if is_flat and len(rows[-1]) + len(item) < WIDTH:
            rows[-1] += f" {item}"
        else:
            rows.append(f"{indent}  {item}")
    inner = [each for row in rows for each in _wrapped(row)]
    return [line[: cuts[0] + 1], *inner, indent + line[cuts[-1] :]]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def module(lines: Iterable[str]) -> str:
    return "".join(f"{each}\n" for line in lines for each in _wrapped(line))
