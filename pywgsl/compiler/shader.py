"""What the compiler hands to the runtime."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ..errors import Location

if TYPE_CHECKING:
    from . import ir
    from .host import Prologue

# The report is a buffer of words: whether it is taken, which shader, which site, and the values for
# its message. The last word is 1 more than the number of a shader whose loops were cut short.
REPORT_HEADER, REPORT_CUT, REPORT_WORDS = 3, 63, 64
LOOP_CAP = (
    "this driver ended a thread's loops after 65,535 iterations, so the result is wrong; give "
    "each thread less to do, or use a GPU or a newer Mesa"
)


class Binding(NamedTuple):
    """A storage buffer. Bindings count from 1, after the uniforms at 0."""

    name: str
    array: int | None
    """Which of the array arguments it holds; None for the report of a `raise`."""
    written: bool


@dataclass(eq=False)
class Shader:
    """One kernel, compiled for one kind of arguments and one target."""

    name: str
    wgsl: str
    entry_point: str
    bindings: list[Binding]
    written: list[bool]
    """For each array argument, whether the kernel writes it."""
    uniforms: list[str]
    uniform_layout: struct.Struct
    prologue: Prologue
    """Takes the launch's inputs, then `number`, by which a report names this shader."""
    workgroup_size: int
    grouped: bool
    """Whether the prologue's count is of workgroups, not of threads."""
    shared_bytes: int
    uses_subgroups: bool
    raises: list[ir.Raise]
    reports: bool
    """Whether the last binding is the report, which names one of `raises`."""
    handwritten: list[Location]
    """The calls of functions whose WGSL the user wrote."""
    still_valid: Callable[[], bool]
    number: int = field(default_factory=itertools.count().__next__)
