"""What the compiler hands to the runtime."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ..errors import Location
from .arguments import Target
from .limits import Need
from .messages import Messages

if TYPE_CHECKING:
    from .frontend.kernel import Program
    from .host import Prologue


class Binding(NamedTuple):
    """A storage buffer. Bindings count from 1, after the uniforms at 0."""

    name: str
    array: int | None
    """Which of the array arguments it holds; None for the log of `print` and the report."""
    type: str
    read: bool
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
    uniforms: list[tuple[str, str]]
    """The name and type of each field."""
    uniform_layout: struct.Struct
    prologue: Prologue
    """Takes the launch's inputs, then `number`, by which a report names this shader."""
    prologue_prints: bool
    workgroup_size: int
    grouped: bool
    """Whether the prologue's count is of workgroups, not of threads."""
    needs: list[Need]
    uses_subgroups: bool
    messages: Messages
    reports: bool
    """Whether the last binding is the report. The log comes before that, if anything prints."""
    breakpoints: list[Location]
    handwritten: list[Location]
    """The calls of functions whose WGSL the user wrote."""
    still_valid: Callable[[], bool]
    target: Target
    retargeted: Callable[[Target], Shader]
    """The same kernel in another dialect. Its prologue takes the same inputs."""
    program: Program | None = None
    """For the simulator: the front end's IR, which no pass has changed."""
    number: int = field(default_factory=itertools.count().__next__)

    def __post_init__(self) -> None:
        self.talks = self.reports or bool(self.messages.prints)

    def portable(self) -> Shader:
        return self.retargeted(Target(checked=self.target.checked))
