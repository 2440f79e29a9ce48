"""`record()`: notes the work that a block of code queues, to look at it or run it again."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..compiler.shader import Shader
from .batch import Command, Dispatch
from .device import Device, Listener, listening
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
        for device, command, shader, used in list(self._commands):
            if shader and shader.reports and isinstance(command, Dispatch):  # to this thread
                device._dispatch(
                    shader, command.ranges, command.uniforms, command.columns, command.rows, used
                )
            else:
                device._queue(command, shader, used)


class _Recorder(Listener):
    def __init__(self, recording: Recording) -> None:
        self.recording = recording

    def queued(
        self, device: Device, command: Command, shader: Shader | None, used: Sequence[Allocation]
    ) -> None:
        self.recording._commands.append((device, command, shader, used))


@contextlib.contextmanager
def record() -> Iterator[Recording]:
    """Run the `with` block as usual, and note each launch in it."""
    recording = Recording()
    with listening(_Recorder(recording)):
        yield recording
