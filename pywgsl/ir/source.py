"""Where a piece of the IR came from: a file, a function in it, and a node of its syntax."""

from __future__ import annotations

import ast
import io
import os
import textwrap
import tokenize
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import language, stdlib
from ..errors import Location

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


_LIBRARY = tuple(os.path.dirname(each.__file__ or "") + os.sep for each in (language, stdlib))
_LIBRARY += tuple(
    os.path.join(os.path.dirname(_LIBRARY[0][:-1]), x, "") for x in ("array", "torch")
)


class File:
    """One version of a source file or notebook cell."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.lines = text.split("\n")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.tree = ast.parse(text, name)

    def comments(self, node: Definition) -> dict[int, str]:
        """The comment on each line of a function that has one."""
        lines = self.lines[node.lineno - 1 : node.end_lineno]
        found: dict[int, str] = {}
        if not isinstance(node, ast.Lambda) and any("#" in line for line in lines):
            for token in tokenize.generate_tokens(io.StringIO("\n".join(lines) + "\n").readline):
                if token.type == tokenize.COMMENT:
                    found[token.start[0] + node.lineno - 1] = token.string[1:].strip()
        return found


class Code:
    """A function or lambda in its file."""

    def __init__(self, file: File, node: Definition, owner: str = "") -> None:
        self.file = file
        self.node = node
        self.owner = owner
        self.in_library = file.name.startswith(_LIBRARY)
        """Whether it is one of the language's own functions, of which users should see no line."""
        self.name: str = getattr(node, "name", "<lambda>")
        self.body: Any = [node.body] if isinstance(node, ast.Lambda) else node.body
        arguments = node.args
        listed = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs]
        self.parameters = [each for each in (*listed, arguments.kwarg) if each]
        self.nodes = list(own_nodes(self.body))
        self.locals = {each.arg for each in self.parameters} | _names_bound_by(self.nodes)
        self.comments = file.comments(node)

    def mangled(self, name: str) -> str:
        """What Python makes of `__name` inside a class."""
        private = name.startswith("__") and not name.endswith("__") and self.owner.strip("_")
        return f"_{self.owner.lstrip('_')}{name}" if private else name

    def comments_on(self, statement: ast.stmt) -> list[str]:
        """The comment lines just above a statement, and the one that ends its first line."""
        line = statement.lineno
        found = [self.comments[line]] if line in self.comments else []
        while line - 1 in self.comments and self.file.lines[line - 2].lstrip().startswith("#"):
            line -= 1
            found.insert(0, self.comments[line])
        return [
            text for text in found if not text.startswith(("noqa", "type:", "pyright:", "fmt:"))
        ]


@dataclass(eq=False)
class Round:
    """One round of a `for` or a comprehension that is unrolled."""

    loop: Span
    """Of its `ast.For` or `ast.comprehension`: one object for all rounds of one run."""
    number: int
    item: int | None = None
    """What it goes through, if that is a whole number."""


class Span(NamedTuple):
    """Where a piece of the IR came from."""

    code: Code
    node: Any
    rounds: tuple[Round, ...] = ()
    """Those that it lies in, the outermost first."""

    def location(self) -> Location:
        node, file = self.node, self.code.file
        whole = file.lines[node.lineno - 1].encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else len(whole.rstrip())
        text = whole.decode().replace("\t", " ")
        indent = len(text) - len(text.lstrip())
        start, end = (len(whole[:n].decode()) - indent for n in (node.col_offset, end))
        return Location(
            shown_path(file.name), node.lineno, self.code.name, text.strip(), start, end
        )

    def statement_lines(self) -> list[tuple[int, str]]:
        """The numbered lines of the statement around this, or of its head if it has a body."""
        line, whole = self.node.lineno, self.code.node
        around: list[Any] = [
            node
            for node in ast.walk(whole)
            if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)
        ]
        node = around[-1] if around else whole
        body = getattr(node, "body", None) or [each.pattern for each in getattr(node, "cases", ())]
        first, last = node.lineno, node.end_lineno
        if isinstance(body, list) and body:
            first, last = (line, line) if line >= body[0].lineno else (first, body[0].lineno - 1)
        texts = textwrap.dedent("\n".join(self.code.file.lines[first - 1 : last])).split("\n")
        return [each for each in enumerate(texts, first) if each[1].strip()[:1] not in ("", "#")]


def shown_path(path: str) -> str:
    here = os.getcwd() + os.sep
    return path.removeprefix(here)


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes under `roots`, without entering nested functions and comprehensions' targets."""
    stack = list(roots)
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, ast.comprehension):
            stack += [node.iter, *node.ifs]
        elif not isinstance(node, (Definition, ast.ClassDef)):
            stack += ast.iter_child_nodes(node)


def assigned_names(roots: Iterable[ast.AST]) -> set[str]:
    """The names that these statements bind."""
    return _names_bound_by(own_nodes(roots))


def _names_bound_by(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, (ast.FunctionDef, ast.MatchAs, ast.MatchStar)) and node.name:
            names.add(node.name)
    return names
