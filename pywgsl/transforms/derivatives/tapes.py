"""A launch that reads an array which it also writes keeps the values that its derivative needs.

The tape has a column for each thread, and a row for each word that it loads. Where such loads are
in a loop, a first launch counts them.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ... import ir
from ...language import operators as ops
from ...language.datatypes import BOOL, F32, I32, Type
from ...language.intrinsics import MAX
from .code import Code, Library
from .products import thread_of


def words_of(loads: Sequence[Any]) -> list[Type]:
    return [word.type for load in loads for word in ir.scalars_of(load.var)]


def element_for(loads: Sequence[Any]) -> Type:
    return F32 if set(words_of(loads)) <= {F32, BOOL} else I32


def in_loops(entry: ir.Entry, loads: Sequence[ir.Stmt]) -> bool:
    loops = (x for x in ir.statements(entry.body) if isinstance(x, (ir.Loop, ir.For)))
    return any(x in loads for loop in loops for x in ir.statements([loop]))


def _at_each(
    entry: ir.Entry,
    loads: Sequence[Any],
    library: Library,
    action: Callable[[Code, Any, list[Any]], None],
) -> ir.Array:
    """Put `action(code, load, its rows)` in the place of each load. Gives the count of rows."""
    cursor = ir.Array("row", ir.Memory("row", "local", I32, 1), I32, (1,), raw=True)
    counted, fixed, first = in_loops(entry, loads), itertools.count(), ir.integer(0)
    for block in ir.blocks(entry.body):
        for load in [each for each in block if each in loads]:
            code, count, at = Code(library, load.span), len(words_of([load])), block.index(load)
            rows: list[Any] = [ir.integer(next(fixed)) for _ in range(count)]
            if counted:
                row = code.bind(ir.Load(cursor, first), "row")
                *rows, after = row, *(code.op(ops.ADD, row, k + 1) for k in range(count))
                code.emit(ir.Store(cursor, first, after))
            action(code, load, rows)
            block[at : at + 1] = code.block
    entry.body[:0] = [ir.Zero(cursor).at(entry.loop)] * counted
    return cursor


def _position(code: Code, entry: ir.Entry, tape: ir.Array, row: ir.Expr) -> ir.Var:
    position = ir.Position(tape, 0, ir.integer(0), [row, thread_of(code, entry)])
    return code.bind(position, "tape_index")


def count_rows(entry: ir.Entry, loads: Sequence[Any], library: Library, number: int) -> ir.Stmt:
    """Make the launch find the most rows that a thread needs, as the total of this number."""
    cursor = _at_each(entry, loads, library, lambda code, load, _: code.block.append(load))
    code = Code(library, entry.loop)
    code.emit(ir.Accumulate(number, MAX, code.bind(ir.Load(cursor, ir.integer(0)), "rows")))
    entry.body += code.block
    return code.block[-1]


def write_tape(entry: ir.Entry, loads: Sequence[Any], tape: ir.Array, library: Library) -> None:
    def write(code: Code, load: Any, rows: list[Any]) -> None:
        code.block.append(load)
        for row, scalar in zip(rows, ir.scalars_of(load.var), strict=True):
            word = code.bind(ir.to_word(scalar, tape.element))
            code.emit(ir.Store(tape, _position(code, entry, tape, row), word))

    _at_each(entry, loads, library, write)


def read_tape(
    entry: ir.Entry, tapes: dict[Any, ir.Array], library: Library
) -> dict[ir.Stmt, ir.Load]:
    """`tapes` has one for each load. Gives the expression that each of them had."""
    origins = {load: load.args[0] for load in tapes}

    def read(code: Code, load: Any, rows: list[Any]) -> None:
        tape = tapes[load]
        words = (code.bind(ir.Load(tape, _position(code, entry, tape, row))) for row in rows)
        load.args = [ir.from_scalars(load.var.type, lambda type: ir.from_word(next(words), type))]
        code.block.append(load)

    _at_each(entry, list(tapes), library, read)
    return origins
