"""`record()`: notes the work that a block of code queues, to look at it or run it again."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..compiler.shader import Shader
from .batch import Command
from .device import Device, listeners
from .memory import Allocation


class Launch(NamedTuple):
    """One launch of a kernel, with the shader that the device ran."""

    name: str
    wgsl: str


class Recording:
    """What `record()` gives. It keeps the arrays that its launches use alive."""

    __module__ = "pywgsl"

    def __init__(self) -> None:
        self._commands: list[tuple[Device, Command, Shader | None, Sequence[Allocation]]] = []

    @property
    def launches(self) -> list[Launch]:
        return [Launch(shader.name, shader.wgsl) for _, _, shader, _ in self._commands if shader]

    def replay(self) -> None:
        """Queue the same work again, on the same device arrays with the same scalars.

        Transfers to and from the host are not part of it.
        """
        for device, *work in list(self._commands):
            device._queue(*work)  # type: ignore[arg-type]


@contextlib.contextmanager
def record() -> Iterator[Recording]:
    """Run the `with` block as usual, and note each launch in it."""
    recording = Recording()
    token = listeners.set((*listeners.get(), lambda *work: recording._commands.append(work)))
    try:
        yield recording
    finally:
        listeners.reset(token)
