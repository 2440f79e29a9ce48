"""How a pass is run, and the steps that several stages of the compiler share."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import Any

from .. import ir
from ..analysis.effects import Effects
from ..frontend.program import library_function
from ..ir.validator import validate
from ..transforms.copies import propagate_copies
from ..transforms.dead_code import remove_unused
from ..transforms.expressions import rebuild_expressions
from ..transforms.jumps import remove_regions
from ..transforms.layout import place_elements

VALIDATE = os.environ.get("PYWGSL_VALIDATE", "0") not in ("", "0", "stages")
"""Whether to validate after each pass."""
VALIDATE_STAGES = os.environ.get("PYWGSL_VALIDATE") == "stages"


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """A tree is many young objects, among which Python would look for garbage in vain."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def run(root: Any, transform: Callable[..., Any], *args: Any) -> Any:
    result = transform(*args)
    if VALIDATE:
        validate(root)
    return result


def end_stage(root: Any) -> None:
    if VALIDATE_STAGES:
        validate(root)


def run_on(root: Any, things: Iterable[Any], transform: Callable[..., Any], *args: Any) -> None:
    if things := list(things):
        run(root, lambda: [transform(each, *args) for each in things])


def simplify(root: Any, functions: list[ir.Function]) -> None:
    """`functions` come callees first, and only they call each other."""
    effects = Effects()
    run_on(root, functions, propagate_copies)
    run(root, remove_unused, functions, effects)
    run_on(root, functions, rebuild_expressions, effects)


def from_library(python: FunctionType, *arguments: Any, **options: Any) -> ir.Function:
    function = library_function(python, *arguments, **options)
    for each in ir.functions(function):
        remove_regions(each.body)
    return function


def laid_out_from_library(python: FunctionType, *arguments: Any) -> ir.Function:
    """For an entry point whose arrays are already laid out."""
    function = from_library(python, *arguments)
    for each in ir.functions(function):
        place_elements(each)
    return function
