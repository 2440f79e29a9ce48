"""Shows a tree as text, for tests and for whoever works on a pass: `print(printed(program))`."""

from __future__ import annotations

from collections import Counter
from types import FunctionType
from typing import Any

from ..language.datatypes import U32
from .tree import (
    Array,
    Assign,
    Bitcast,
    Block,
    Call,
    Const,
    Construct,
    Convert,
    Entry,
    Expr,
    Function,
    Op,
    Program,
    Region,
    Stmt,
    Var,
)
from .walking import everything, functions

_HIDDEN = {
    "args",
    "blocks",
    "span",
    "spelling",
    "type",
    "var",
    "namespace",
    "rebuild",
    "shape",
    "subject",
    "plain",
    "cells",
    "is_short",
    "run",
}


def printed(root: Program | Function) -> str:
    listed = everything(root) if isinstance(root, Program) else functions(root)
    printer = _Printer()
    return "\n".join("".join(f"{line}\n" for line in printer.function(each)) for each in listed)


class _Printer:
    def __init__(self) -> None:
        self.names: dict[Any, str] = {}
        self.counts: Counter[Any] = Counter()

    def name(self, thing: Any) -> str:
        """Things of one kind that share a name are told apart by a number."""
        if thing not in self.names:
            base = getattr(thing, "name", "region")
            self.counts[key := (type(thing), base)] += 1
            self.names[thing] = base + f"#{self.counts[key]}" * (self.counts[key] > 1)
        return self.names[thing]

    def typed(self, var: Var) -> str:
        return f"{self.name(var)}: {var.type}"

    def function(self, function: Function) -> list[str]:
        params, tail = list(map(self.typed, function.params)), ""
        if isinstance(function, Entry):
            params += (
                f"{self.name(x)}: {x.element}[{self.text(x.shape)}]" for x in function.arrays
            )
            loop = "workgroups" if function.grouped else "threads"
            tail = f" for {self.name(function.index)} in {loop}({self.text(function.count)})"
        elif function.result:
            tail = f" -> {function.result}"
        word = "entry" if isinstance(function, Entry) else "def"
        return [
            f"{word} {self.name(function)}({', '.join(params)}){tail}:",
            *self.block(function.body),
        ]

    def block(self, block: Block) -> list[str]:
        lines = []
        for statement in block:
            text = (
                self.text(statement.args) if isinstance(statement, Assign) else self.node(statement)
            )
            if var := getattr(statement, "var", None):
                text = f"{self.typed(var)} = {text}"
            lines.append(text + ":" * bool(statement.blocks))
            for position, inner in enumerate(statement.blocks):
                lines += ["else:"] * bool(position and inner) + self.block(inner)
        return ["    " + line for line in lines]

    def node(self, node: Expr | Stmt) -> str:
        """Its class, what it holds besides operands, and those."""
        details = [
            x
            for key, x in vars(node).items()
            if key not in _HIDDEN and x is not False and x is not None
        ]
        if isinstance(node, (Convert, Bitcast, Construct, Region)):
            details = [getattr(node, "type", node)]
        text = type(node).__name__.lower() + f"[{self.text(details)}]" * bool(details)
        return text + f"({self.text(node.args)})" * bool(node.args)

    def text(self, thing: Any) -> str:
        if isinstance(thing, (list, tuple)):
            return ", ".join(map(self.text, thing))
        if isinstance(thing, (Var, Array, Function, Region)):
            return self.name(thing)
        if isinstance(thing, Const):
            written = f" as {self.text(thing.spelling)}" if thing.spelling else ""
            return f"{thing.value}{'u' * (thing.type is U32)}{written}"
        if isinstance(thing, Op):
            symbol, args = thing.primitive.name, list(map(self.text, thing.args))
            infix = len(args) == 2 and not symbol.isidentifier()
            return f"({f' {symbol} '.join(args)})" if infix else f"{symbol}({', '.join(args)})"
        if isinstance(thing, Call):
            return f"{self.name(thing.function)}({self.text(thing.args)})"
        if isinstance(thing, (Expr, Stmt)):
            return self.node(thing)
        return thing.__name__ if isinstance(thing, type | FunctionType) else repr(thing)
