"""Finds a function's syntax tree, and proves that it is the code that Python would run."""

from __future__ import annotations
import __future__

import ast
import dis
import functools
import linecache
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from ..errors import CompileError, Location
from ..ir.source import Code, Definition, File, shown_path


def _current_text(function: FunctionType) -> str:
    """The text that is on record now for the file in which `function` was defined."""
    name = function.__code__.co_filename
    text = "".join(linecache.getlines(name, function.__globals__))
    if not text and name == "<string>" and sys.argv[:1] == ["-c"]:
        text = sys.orig_argv[len(sys.orig_argv) - len(sys.argv)]
    return text


_kept: dict[str, str] = {}
"""By file name: the text when a kernel in it was defined."""
received: dict[str, str] = {}
"""The name for each text that came with a pickled kernel. Pickling may lose a function's file."""


def keep_text(function: FunctionType) -> None:
    """Note the function's file as it is now: by its first call it may have been edited."""
    linecache.checkcache(function.__code__.co_filename)
    if text := _current_text(function):
        _kept[function.__code__.co_filename] = text


def kept_text(function: FunctionType) -> str:
    return _kept.get(function.__code__.co_filename) or _current_text(function)


def _under_magics(function: FunctionType) -> Iterator[tuple[str, str]]:
    """The code in a notebook's `%%time` and its like. To Python, that is a string in the cell."""
    if shell := function.__globals__.get("get_ipython", lambda: None)():
        for name in list(linecache.cache):
            text = "".join(linecache.getlines(name))
            if text.startswith("get_ipython().run_") and (file := _parsed(name, text)):
                for node in ast.walk(file.tree):
                    if isinstance(node, ast.Constant) and isinstance(node.value, str):
                        yield shell.transform_cell(node.value), function.__code__.co_filename


def code_of(function: FunctionType) -> Code:
    """The syntax of `function`, from whichever version of its file matches its bytecode."""
    code = function.__code__
    seen = False
    for attempt in range(3):
        if attempt == 2:
            linecache.checkcache(code.co_filename)
        text = _current_text(function) if attempt else _kept.get(code.co_filename, "")
        seen = seen or bool(text)
        if text and (found := _find(code, code.co_filename, text)):
            return found
    for text, name in (*received.items(), *_under_magics(function)):
        if found := _find(code, name, text):
            return found
    where = (Location(shown_path(code.co_filename), code.co_firstlineno, code.co_name, "", 0, 0),)
    if seen and code.co_filename != "<string>":
        raise CompileError(
            f"the source of `{code.co_name}` is not the code that Python loaded",
            "If its file was edited after the import, reload the module or restart Python.",
            where,
        )
    raise CompileError(
        f"the source of `{code.co_name}` cannot be found",
        "Define it in a file or a notebook cell: `exec` and the plain prompt keep no source.",
        where,
    )


@functools.lru_cache(maxsize=64)
def _parsed(name: str, text: str) -> File | None:
    try:
        return File(name, text.removeprefix("\ufeff").replace("\r\n", "\n"))
    except (SyntaxError, ValueError):
        return None


@functools.lru_cache(maxsize=1024)
def _find(code: CodeType, name: str, text: str) -> Code | None:
    file = _parsed(name, text)
    if file is None:
        return None
    tops = [top for top in file.tree.body if _covers(top, code.co_firstlineno)]
    future = code.co_flags & __future__.annotations.compiler_flag
    # A notebook compiles each statement alone, an import the whole file; the bytecode can differ.
    for statements in (*([top] for top in tops), file.tree.body):
        if any(_same_code(code, each) for each in _compiled(file, tuple(statements), future)):
            candidates = [found for top in tops for found in _definitions(top, code, "")]
            return Code(file, *max(candidates, key=lambda each: _fit(each[0], code)))
    return None


def _first_line(node: Any) -> int:
    return int(min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))]))


def _covers(node: Any, line: int) -> bool:
    return bool(_first_line(node) <= line <= node.end_lineno)


@functools.lru_cache(maxsize=64)
def _compiled(file: File, statements: tuple[ast.stmt, ...], flags: int) -> list[CodeType]:
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = [compile(ast.Module(list(statements), []), file.name, "exec", flags, True)]
    except SyntaxError:
        return []
    for code in found:
        found += (each for each in code.co_consts if isinstance(each, CodeType))
    return found


def _same_code(loaded: CodeType, fresh: CodeType) -> bool:
    if (loaded.co_name, loaded.co_firstlineno) != (fresh.co_name, fresh.co_firstlineno):
        return False
    if loaded == fresh:
        return True
    # pytest rewrites the bytecode of `assert` statements, so compare the other lines.
    rewritten = {line for line, name in _steps(loaded) if "@py" in name}
    if not rewritten:
        return False
    others = [
        {step for step in _steps(code) if step[0] not in rewritten} for code in (loaded, fresh)
    ]
    return others[1] <= others[0] | {(line, "None") for line, _ in others[1]}


def _steps(code: CodeType) -> Iterator[tuple[Any, str]]:
    """The names, constants and operators that `code` uses, each with its line."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _steps(step.argval)
        elif step.opcode not in dis.hasjrel and step.positions and step.argrepr:
            shown = step.argrepr if "_OP" in step.opname else step.argval
            paired = "FAST" in step.opname and isinstance(shown, tuple)
            for each in shown if paired else [shown]:
                yield step.positions.lineno, repr(each)


def _definitions(node: ast.AST, code: CodeType, owner: str) -> Iterator[tuple[Definition, str]]:
    """The definitions that could be `code`, each with the name of the class around it."""
    stack = [(node, owner)]
    while stack:
        node, owner = stack.pop()
        if isinstance(node, ast.ClassDef):
            owner = node.name
        elif isinstance(node, Definition):
            name = getattr(node, "name", "<lambda>")
            if (name, _first_line(node)) == (code.co_name, code.co_firstlineno):
                yield node, owner
        if code.co_name == "<lambda>" or not isinstance(node, ast.expr):
            stack += ((child, owner) for child in ast.iter_child_nodes(node))


def _fit(node: Definition, code: CodeType) -> tuple[int, int]:
    """Tells lambdas on one line apart: the right one is the innermost that holds the bytecode."""
    body: Any = node.body if isinstance(node, ast.Lambda) else node
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    inside = sum(
        start <= (line, column) and (last, stop) <= end
        for line, last, column, stop in code.co_positions()
        if stop
    )
    return inside, body.col_offset
