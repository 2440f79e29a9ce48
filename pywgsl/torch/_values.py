"""What a graph is lowered to: steps, each a line of the language, and the values between them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.fx.node import map_aggregate
from torch.utils._sympy.printers import PythonPrinter

DTYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16", torch.bool: "bool"}
DTYPES |= {
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
}
HALVES = torch.float16, torch.bfloat16
SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool


class Unsupported(Exception):
    """Its text names an operator, and what about it is missing."""


def held(dtype: torch.dtype) -> str:
    """The type in which a program computes and keeps such a tensor."""
    return "f32" if dtype in HALVES else DTYPES[dtype]


def same(a: Any, b: Any) -> bool:
    """Of two shapes, without a guard on any symbol."""
    return list(map(str, a)) == list(map(str, b))


def hint_of(size: Any) -> int:
    """A symbolic size is what it was in the example. Asking for it adds no guard."""
    return int(size.node.hint or 0) if isinstance(size, torch.SymInt) else int(size)


@dataclass(eq=False)
class Variable:
    """An array that a call is given, or computes."""

    name: str
    fake: Any
    is_half: bool = False
    """Whether it holds floats of 16 bits."""


@dataclass(eq=False)
class Constant:
    """A tensor that only depends on weights. PyTorch computes it, whenever they change."""

    name: str
    fake: Any
    function: Callable[..., Any] | None = None
    """None for a weight itself."""
    args: Any = ()
    keywords: Any = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.sources: set[Constant] = set() if self.function else {self}
        for each in leaves((self.args, self.keywords)):
            self.sources |= each.sources if isinstance(each, Constant) else set()

    @property
    def is_half(self) -> bool:
        return self.fake.dtype in HALVES

    def value(self, known: dict[Constant, Any]) -> Any:
        """`known` has the weights, and gains what is computed on the way."""
        if self not in known:
            assert self.function
            own = lambda x: x.value(known) if isinstance(x, Constant) else x
            args, keywords = map_aggregate((self.args, self.keywords), own)
            known[self] = self.function(*args, **keywords)
        return known[self]


@dataclass(eq=False)
class Number:
    """Numbers that a step gets at run time, so that steps which differ in them share a kernel."""

    name: str
    text: str
    symbols: frozenset[str] = frozenset()


class Name(NamedTuple):
    """Source text, to stand as it is."""

    text: str


@dataclass(eq=False)
class Global:
    """An object that the source refers to by a name."""

    value: Any


Passed = Variable | Constant | Number


def leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    map_aggregate(value, found.append)
    return found


def number(name: str, value: Any) -> Number:
    """Of numbers, symbolic or not, or of nested tuples of them."""
    symbols = set[str]()

    def text(each: Any) -> str:
        if isinstance(each, (tuple, list)):
            return f"({''.join(f'{text(x)}, ' for x in each)})"
        if not isinstance(each, SYMBOLIC):
            return literal(each)
        symbols.update(map(str, each.node.expr.free_symbols))
        printed = PythonPrinter().doprint(each.node.expr)
        return re.sub(r"\btorch\.sym_(\w+)", r"\1", printed.replace("torch._sym_", "math."))

    return Number(name, text(value), frozenset(symbols))


def literal(value: Any) -> str:
    if isinstance(value, float) and not abs(value) < 2.0**128 - 2.0**103:  # as an f32
        return "math.nan" if math.isnan(value) else "-math.inf" if value < 0 else "math.inf"
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    raise Unsupported(f"an argument of type {type(value).__name__}")


class Step:
    """Lines of source with a field for each of `values`. The last assigns to `results`."""

    def __init__(self, name: str, results: Iterable[Variable], is_alone: bool = False) -> None:
        self.name, self.results, self.is_alone = name, list(results), is_alone
        self.lines: list[str] = []
        self.values: list[Passed | Global] = []

    def text(self, value: Any, widens: bool = True) -> str:
        """For a line. If it `widens`, an array of 16-bit floats is converted."""
        if isinstance(value, Name):
            return value.text
        if isinstance(value, (tuple, list)):
            return f"({''.join(f'{self.text(each, widens)}, ' for each in value)})"
        if isinstance(value, SYMBOLIC):
            value = number("size", value)
        if not isinstance(value, Passed | Global):
            return literal(value).replace("{", "{{").replace("}", "}}")
        self.values.append(value)
        own = f"{{{len(self.values) - 1}}}"
        return f"aten._to_copy({own}, f32)" if widens and getattr(value, "is_half", False) else own

    def assign(self, targets: Any, expression: str) -> Step:
        """`targets` is a variable, or a list with None for what is not needed."""
        if isinstance(targets, list):
            left = "".join("_, " if x is None else f"{self.text(x, False)}, " for x in targets)
        else:
            left = self.text(targets, False)
        self.lines.append(f"{left} = {expression}")
        return self
