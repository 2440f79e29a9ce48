"""A compiled entry point, as a device needs to know it."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..errors import Location
from .limits import Need


class Uniform(NamedTuple):
    """A field of the uniform struct, and its offset in bytes."""

    name: str
    type: str
    offset: int


class Binding(NamedTuple):
    """A buffer in bind group 0."""

    binding: int
    name: str
    access: str
    """"uniform", "read" or "read_write"."""
    type: str
    """As the WGSL declares it."""
    fields: tuple[Uniform, ...] = ()


class Source(NamedTuple):
    """Where a number for a launch comes from: `function(*args)`, of ints and other sources.

    With no function, `args` are the way to it in a dispatch's `values`. A string there is Python to
    append.
    """

    function: Callable[..., int] | None
    args: tuple[Any, ...]

    def python(self, scope: dict[str, Any]) -> str:
        if not self.function:
            return "values" + "".join(k if isinstance(k, str) else f"[{k}]" for k in self.args)
        scope[self.function.__name__] = self.function
        args = (x.python(scope) if isinstance(x, Source) else str(x) for x in self.args)
        return f"{self.function.__name__}({', '.join(args)})"


COUNT = Source(None, (0,))


class Decoder(Protocol):
    """Reads what a shader left in the buffers of `channels`."""

    def error(self, report: np.ndarray) -> BaseException: ...
    def printed(self, log: np.ndarray, kernel: str) -> str: ...


@dataclass(eq=False)
class Shader:
    """One entry point, compiled for one layout of its arrays and one target."""

    name: str
    wgsl: str
    entry_point: str
    uniforms: tuple[Uniform, ...]
    immediate: bool
    """Whether it needs no buffer for those."""
    sources: list[Source]
    """For each uniform."""
    threads: Source
    """How many to launch, or how many workgroups if it is `grouped`."""
    storage: list[Binding]
    """The arrays, and then the tables, the log of `print` and the report, if it has them."""
    arrays: list[tuple[int, bool]]
    """For each of those arrays, which of a dispatch's it is, and whether it is read."""
    tables: bytes
    prints: bool
    reports: bool
    decoder: Decoder
    workgroup_size: int
    grouped: bool
    needs: list[Need]
    uses_subgroups: bool
    breakpoints: list[Location]
    handwritten: list[Location]
    """The calls of functions whose WGSL the user wrote."""
    portable: Callable[..., Shader]
    """The same in standard WGSL. It takes the same values, and takes the fields of a `Target`."""
    simulate: Callable[[Any], BaseException | None] | None = None
    settle: Callable[[], Any] = tuple
    """Makes sure that `portable` works even after the kernel's globals have changed."""
    number: int = field(default_factory=itertools.count().__next__)
    """By which a report names it."""

    def __post_init__(self) -> None:
        formats = "".join({"f32": "f", "i32": "i", "u32": "I"}[each.type] for each in self.uniforms)
        self.layout = struct.Struct("<" + formats)
        scope: dict[str, Any] = {}
        threads, unit = self.threads.python(scope), 1 if self.grouped else self.workgroup_size
        listed = [each.python(scope) for each in self.sources]
        self.uniform_values = eval(f"lambda values: [{', '.join(listed)}]", scope)
        self.workgroups = eval(f"lambda values: -(-{threads} // {unit})", scope)
        scope["pack"], shared = self.layout.pack, (x.replace(threads, "threads") for x in listed)
        self.prepare = eval(
            f"lambda values: (-(-(threads := {threads}) // {unit}), pack({', '.join(shared)}))",
            scope,
        )
        """Those two at once, with the uniforms as bytes. Every launch calls it."""

    @property
    def bindings(self) -> list[Binding]:
        uniform = Binding(0, "params", "uniform", "Params", self.uniforms)
        return [uniform] * bool(self.uniforms) + self.storage
