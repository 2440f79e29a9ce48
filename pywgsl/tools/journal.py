"""What a recording notes: the commands, and what each array held before them."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from ..errors import DeviceError
from ..runtime.commands import (
    Called,
    Capture,
    Clear,
    Command,
    Dispatch,
    Transferred,
    Work,
    captures,
)
from ..runtime.contexts import setting
from ..runtime.device import Driver
from ..runtime.limits import DEFAULT_LIMITS
from ..runtime.memory import Allocation
from .aftermath import Reading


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


def _touches(work: Work) -> list[tuple[Allocation, str, bool, bool]]:
    """Each memory that it uses, with a name, and whether it is read and written."""
    if isinstance(work, Dispatch):
        pairs = zip(work.shader.arrays, work.shader.storage, strict=False)
        return [(work.memories[k], x.name, read, x.access != "read") for (k, read), x in pairs]
    *sources, target = work.memories
    return [*((each, "", True, False) for each in sources), (target, "", False, True)]


class Journal(Capture):
    def __init__(self, keeps_originals: bool) -> None:
        super().__init__()
        self.devices: list[Driver] = []
        """For each command."""
        self.usages: dict[Allocation, Usage] = {}
        self.superseded: set[int] = set()
        """The clears, by position, of arrays that the host then filled before their first use."""
        self.reading: Reading | None = None
        self.obstacle = ""
        """Why the work cannot be exported, if a kernel's host code is the cause."""
        self._keeps_originals = keeps_originals

    def before(self, device: Driver, work: Work) -> None:
        self.devices[len(self.commands) :] = [device]
        if isinstance(work, Dispatch):
            work.shader.settle()
        for memory, name, reads, writes in _touches(work):
            if memory not in self.usages:
                original = _copied(memory) if memory.filled and self._keeps_originals else None
                late = bool(self.reading and memory in self.reading.uploads)
                self.usages[memory] = Usage(name, memory.filled, original, late)
            usage = self.usages[memory]
            usage.name = usage.name or name
            usage.read |= reads and not usage.written
            usage.consumed = not writes and (reads or usage.consumed)
            usage.written |= writes
            usage.only_cleared &= isinstance(work, Clear)
            usage.overwritten |= usage.uploaded

    def add(self, command: Command) -> None:
        if self.reading:
            self.reading.add(command)
        if isinstance(command, Transferred):
            self._transferred(command.memories[0], command.upward)
        elif isinstance(command, Called) and command.obstacle:
            self.obstacle = f"`{command.name}` {command.obstacle}"
        elif isinstance(command, Work):  # the others would only keep arrays alive
            super().add(command)

    def _transferred(self, memory: Allocation, upward: bool) -> None:
        usage = self.usages.get(memory)
        if usage and upward and usage.only_cleared:
            del self.usages[memory]
            self.superseded |= {k for k, work in enumerate(self.work) if memory in work.memories}
        elif usage and upward:
            usage.uploaded = True
        elif usage and not usage.only_cleared:
            usage.downloaded = True
            if usage.written and not self.reading:
                self.reading = Reading()


def _copied(memory: Allocation) -> Allocation | None:
    if memory.size <= DEFAULT_LIMITS["max-buffer-size"]:
        with setting(captures, ()), contextlib.suppress(DeviceError):
            return memory.device.duplicate(memory)
    return None
