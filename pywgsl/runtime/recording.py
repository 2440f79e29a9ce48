"""`record()`: notes the work that a block of code queues, to look at it or run it again."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .commands import Command, Dispatch
from .device import Device, Listener, is_portable, listening, setting
from .memory import Allocation


class Launch(NamedTuple):
    """One launch of a kernel, with its shader in standard WGSL."""

    name: str
    wgsl: str


class Recording:
    """What `record()` gives. It keeps the arrays that its launches use alive."""

    __module__ = "pywgsl"

    def __init__(self) -> None:
        self._commands: list[tuple[Device, Command, Sequence[Allocation]]] = []

    @property
    def launches(self) -> list[Launch]:
        """Each launch's `.name` and `.wgsl`, in order."""
        shaders = (x.shader.portable() for _, x, _ in self._commands if isinstance(x, Dispatch))
        return [Launch(shader.name, shader.wgsl) for shader in shaders]

    def replay(self) -> None:
        """Queue the same work again, on the same device arrays with the same scalars.

        Transfers to and from the host are not part of it.
        """
        for device, command, used in list(self._commands):
            device._queue(command, used)


class _Recorder(Listener):
    def __init__(self, recording: Recording) -> None:
        self.recording = recording

    def queued(self, device: Device, command: Command, used: Sequence[Allocation]) -> None:
        if isinstance(command, Dispatch):
            command.shader.portable()  # now, while its globals are as they were
        self.recording._commands.append((device, command, used))


@contextlib.contextmanager
def record(portable: bool = True) -> Iterator[Recording]:
    """Run the `with` block, and note each launch in it.

    Unless `portable` is False, devices claim only WebGPU's default limits in the block. The
    operators and `pieces` then choose launches that any browser can run.
    """
    recording = Recording()
    with listening(_Recorder(recording)), setting(is_portable, portable):
        yield recording
