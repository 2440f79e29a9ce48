"""What a recording notes: the commands, and what each array held before them."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..compiler.limits import DEFAULT_LIMITS
from ..errors import DeviceError
from .commands import Clear, Command, Dispatch
from .device import Device, Listener, listeners, setting
from .memory import Allocation


@dataclass
class Usage:
    """What became of one piece of memory."""

    name: str
    filled: bool
    """Whether it held anything when the first command used it."""
    original: Allocation | None = None
    """A copy of what it held then."""
    from_results: bool = False
    """Whether the host filled it after reading a result, on which it may therefore depend."""
    read: bool = False
    """Whether a command read it before any wrote it."""
    written: bool = False
    only_cleared: bool = True
    consumed: bool = False
    """Whether a command read it after the last one that wrote it."""
    downloaded: bool = False
    uploaded: bool = False
    """Whether the host wrote to it after a command had used it."""
    overwritten: bool = False
    """Whether another command then used it."""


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
        self.superseded: set[int] = set()
        """The clears, by position, of arrays that the host then filled before their first use."""
        self._keeps_originals = keeps_originals
        self._after_download: weakref.WeakSet[Allocation] | None = None

    def queueing(self, device: Device, command: Command, used: Sequence[Allocation]) -> None:
        if isinstance(command, Dispatch):
            command.shader.portable()  # now, while its globals are as they were
        memories = {memory.buffer: memory for memory in used}
        for buffer, name, reads, writes in _touches(command):
            if (memory := memories[buffer]) not in self.usages:
                original = _copied(memory) if memory.filled and self._keeps_originals else None
                late = memory in (self._after_download or ())
                self.usages[memory] = Usage(name, memory.filled, original, late)
            usage = self.usages[memory]
            usage.name = usage.name or name
            usage.read |= reads and not usage.written
            usage.consumed = not writes and (reads or usage.consumed)
            usage.written |= writes
            usage.only_cleared &= isinstance(command, Clear)
            usage.overwritten |= usage.uploaded

    def queued(self, device: Device, command: Command, used: Sequence[Allocation]) -> None:
        self.commands.append((device, command, used))

    def transferred(self, memory: Allocation, upward: bool) -> None:
        usage = self.usages.get(memory)
        if upward and self._after_download is not None:
            self._after_download.add(memory)
        if usage and upward and usage.only_cleared:
            del self.usages[memory]
            self.superseded |= {k for k, (*_, used) in enumerate(self.commands) if memory in used}
        elif usage and upward:
            usage.uploaded = True
        elif usage and not usage.only_cleared:
            usage.downloaded = True
            if usage.written and self._after_download is None:
                self._after_download = weakref.WeakSet()


def _copied(memory: Allocation) -> Allocation | None:
    if memory.size <= DEFAULT_LIMITS["max-buffer-size"]:
        with setting(listeners, ()), contextlib.suppress(DeviceError):
            return memory.device._duplicate(memory)
    return None
