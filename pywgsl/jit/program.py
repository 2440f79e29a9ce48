"""A kernel that is compiled for one kind of arguments: its host code, and what that launches."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from .. import ir
from ..analysis.access import entry_access, program_access
from ..backends.python.host import host_function
from ..frontend.arguments import Signature
from ..language.datatypes import ArrayType
from .launch import Launcher, Slot
from .pipeline import compile_program, compile_shader


class Compiled:
    def __init__(self, function: FunctionType, signature: Signature) -> None:
        self.program, self.still_valid = compile_program(function, signature)
        host = self.program.host
        accesses = {each: entry_access(each.entry) for each in ir.launches(self.program)}
        self.launchers = {x: self._launcher(x.entry, y.written) for x, y in accesses.items()}
        arrays = [each for each in host.params if isinstance(each.type, ArrayType)]
        read, written = program_access(self.program, accesses)
        self.read, self.written = [x in read for x in arrays], [x in written for x in arrays]
        """For each array argument, whether the kernel may do that to it."""
        statements = (x for each in ir.functions(host) for x in ir.statements(each.body))
        self.prints = any(isinstance(each, ir.Print) for each in statements)

    @functools.cached_property
    def run(self) -> Callable[..., Any]:
        """Takes the device, and then the call's numbers and device arrays."""
        return host_function(self.program, self.launchers)

    def _launcher(self, entry: ir.Entry, written: set[ir.Array]) -> Launcher:
        slots = [Slot(each.name, each.element, each in written) for each in entry.arrays]
        return Launcher(slots, functools.partial(compile_shader, entry))
