"""Runs the passes of `transforms.reading` on the plain translation of an entry point."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ir
from ..analysis.effects import Effects
from ..analysis.uniformity import check_uniformity
from ..errors import CompileError
from ..ir.target import Layout
from ..transforms.aggregates import group_aggregates
from ..transforms.expressions import rebuild_expressions
from ..transforms.reading.accessors import use_accessors
from ..transforms.reading.constants import spell_constants, write_out_spellings
from ..transforms.reading.folding import fold_expressions
from ..transforms.reading.lookups import name_lookups
from ..transforms.reading.naming import inline_items, name_variables
from ..transforms.reading.reassigning import merge_carried, merge_hidden
from ..transforms.reading.rolling import roll_loops
from ..transforms.reading.rows import gather_rows, list_items
from ..transforms.reading.tidying import (
    drop_copies,
    drop_dead_zeros,
    inline_one_liners,
    return_early,
)
from ..transforms.reading.totals import name_totals
from ..transforms.sharing import share_expressions
from . import passes


def prepare_for_reading(entry: ir.Entry, layouts: Sequence[Layout]) -> None:
    passes.run(entry, spell_constants, entry)
    passes.run_on(entry, [each.body for each in ir.functions(entry)], name_totals)
    passes.run(entry, use_accessors, entry, layouts)


def make_readable(entry: ir.Entry, has_barriers: bool) -> None:
    _restructure(entry, not has_barriers or _stays_uniform(entry))
    functions = ir.functions(entry)
    blocks = [each.body for each in functions]
    passes.run_on(entry, functions, inline_items, Effects())
    passes.run_on(entry, blocks, fold_expressions)
    passes.run_on(entry, blocks, name_lookups)
    passes.run_on(entry, blocks, share_expressions)
    passes.run_on(entry, functions, drop_copies)
    passes.run(entry, drop_dead_zeros, entry)
    passes.run_on(entry, functions, merge_hidden)
    passes.run_on(entry, functions, name_variables)
    passes.run_on(entry, blocks, write_out_spellings)


def _restructure(entry: ir.Entry, with_arrays: bool) -> None:
    passes.run(entry, inline_one_liners, ir.functions(entry), Effects())
    functions = ir.functions(entry)
    passes.run_on(entry, functions, return_early)
    if with_arrays:
        if passes.run(entry, group_aggregates, entry.body, functions[:-1]):
            passes.run_on(entry, functions, rebuild_expressions, Effects())
        passes.run_on(entry, functions, merge_carried)
        passes.run_on(entry, functions, gather_rows)
        passes.run_on(entry, functions, roll_loops, entry.constants)
        passes.run_on(entry, functions, list_items, Effects())


def _stays_uniform(entry: ir.Entry) -> bool:
    """To WGSL an `array` is only as uniform as its least uniform item, which a barrier may mind."""
    _restructure(trial := ir.clone(entry), True)
    try:
        check_uniformity(trial)
    except CompileError:
        return False
    return True
