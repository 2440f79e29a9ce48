"""What a recording notes: the commands, and what each array held before them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..compiler.limits import DEFAULT_LIMITS
from ..errors import DeviceError
from .commands import Clear, Command, Copy, Dispatch
from .device import Device, Listener, listeners, setting
from .memory import Allocation


@dataclass
class Usage:
    """What became of one piece of memory."""

    name: str
    filled: bool
    """Whether it held anything when the first command used it."""
    read: bool = False
    """Whether a command may have read what it held then."""
    written: bool = False
    consumed: bool = False
    """Whether a command read it after the last one that wrote it."""
    downloaded: bool = False
    overwritten: bool = False
    """Whether the host wrote to it between two commands that used it."""
    uploaded: bool = False
    original: Allocation | None = None
    """A copy of what it held, if a command then wrote it."""


def _touches(command: Command) -> Iterator[tuple[Any, str, bool, bool]]:
    """Each buffer of a command, with a name, and whether it is read and written."""
    if isinstance(command, Dispatch):
        for binding, (buffer, _, _) in zip(command.shader.bindings, command.ranges, strict=False):
            yield buffer, binding.name, binding.read, binding.written
    elif isinstance(command, Clear):
        yield command.buffer, "", False, True
    else:
        yield command.source, "", True, False
        yield command.target, "", False, True


class Journal(Listener):
    def __init__(self, keeps_originals: bool) -> None:
        self.commands: list[tuple[Device, Command, Sequence[Allocation]]] = []
        self.usages: dict[Allocation, Usage] = {}
        self._keeps_originals = keeps_originals

    def queueing(self, device: Device, command: Command, used: Sequence[Allocation]) -> None:
        if isinstance(command, Dispatch):
            command.shader.portable()  # now, while its globals are as they were
        memories = {memory.buffer: memory for memory in used}
        for buffer, name, reads, writes in _touches(command):
            memory = memories[buffer]
            usage = self.usages.setdefault(memory, Usage(name, memory.filled))
            if writes and usage.filled and not usage.written and self._keeps_originals:
                usage.original = _copied(memory)
            usage.name = usage.name or name
            usage.read |= reads and usage.filled and not usage.written
            usage.consumed = not writes and (reads or usage.consumed)
            usage.written |= writes
            usage.overwritten |= usage.uploaded
        self.commands.append((device, command, used))

    def transferred(self, memory: Allocation, upward: bool) -> None:
        if usage := self.usages.get(memory):
            usage.uploaded |= upward
            usage.downloaded |= not upward


def _copied(memory: Allocation) -> Allocation | None:
    if memory.size <= DEFAULT_LIMITS["max-buffer-size"]:
        with setting(listeners, ()), contextlib.suppress(DeviceError):
            copy = memory.device._allocate(memory.size, memory.form)
            memory.device._queue(
                Copy(memory.buffer, 0, copy.buffer, 0, memory.size), [memory, copy]
            )
            return copy
    return None
