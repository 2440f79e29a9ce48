"""What a GPU and the simulator have in common."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..errors import DeviceError
from .commands import (
    Allocated,
    Copy,
    Detour,
    Memories,
    Routine,
    Transferred,
    Work,
    captures,
    dispatch_of,
    note,
)
from .contexts import setting
from .limits import BINDING_SIZE, DEFAULT_LIMITS
from .memory import Allocation, Contents, Pool
from .shader import Shader
from .tensors import untraced

LARGEST_BATCH = 256
"""The most steps that a device holds back before it submits them."""
UNIFORM_BYTES = 4096
"""The most that one launch can send."""

is_portable: ContextVar[bool] = ContextVar("portable", default=False)
"""Whether devices claim no more than WebGPU's default limits."""
may_transfer: ContextVar[bool] = ContextVar("transfers", default=True)


def _check_transfer(size: int, way: str) -> None:
    if not may_transfer.get():
        raise DeviceError(
            f"this would copy {size:,} bytes {way} the device, within `no_transfers()`"
        )


class Device(ABC):
    """An open GPU, or the simulator. `current_device()` and `use_device()` give one.

    It has a `name`, a set of `features`, and a `backend`: "vulkan", "metal", "d3d12", "gl" or
    "sim". `wgpu` is the underlying `wgpu.GPUDevice`, or None for the simulator.
    """

    __module__ = "pywgsl"
    name: str
    backend: str
    features: frozenset[str]
    wgpu: Any = None

    def __repr__(self) -> str:
        return f"<Device {self.name} ({self.backend})>"

    @property
    @abstractmethod
    def limits(self) -> dict[str, int]:
        """By wgpu's names. Within `record()` they are at most WebGPU's defaults."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for this device's queued work, and raise what a kernel raised."""


class Mailbox(ABC):
    """The first error of one Python thread's kernels, so that it does not surface in another's."""

    expected: Any = None
    """False unless there may be something to deliver."""

    @abstractmethod
    def deliver(self) -> None: ...


class Stamp:
    """A moment at which some work starts or ends. It is known once the device was waited for."""

    seconds = float("nan")

    def __init__(self, starts: bool) -> None:
        self.starts = starts


class Driver(Device):
    """A device as the rest of pywgsl uses it. Nothing that this adds to `Device` is public."""

    pool: Pool
    has_timestamps = False
    immediate_bytes = 0
    """How many bytes of uniforms a launch can carry itself."""

    def __init__(self, limits: dict[str, int]) -> None:
        self.own_limits = limits
        self._portable_limits = limits | {
            name: min(default, limits[name]) for name, default in DEFAULT_LIMITS.items()
        }
        self.largest_binding = limits[BINDING_SIZE] // 4 * 4
        self._mailboxes: dict[threading.Thread, Any] = {}

    @property
    def limits(self) -> dict[str, int]:
        return self._portable_limits if is_portable.get() else self.own_limits

    def admit(self, shader: Shader) -> None:
        """Refuse a shader that is over a limit. wgpu checks some too late, and one not at all."""
        for limit, amount, unit in shader.needs:
            if amount > (allowed := self.own_limits[limit]):
                raise DeviceError(
                    f"`{shader.name}` needs {amount:,} {unit}, over this device's {limit} of "
                    f"{allowed:,}"
                )
        if shader.layout.size > UNIFORM_BYTES:
            raise DeviceError(
                f"`{shader.name}` takes {len(shader.uniforms):,} scalars and sizes, over the "
                f"limit of {UNIFORM_BYTES // 4:,}; pass them in an array"
            )
        if shader.uses_subgroups and not {"subgroup", "subgroups"} & self.features:
            raise DeviceError(
                f"`{shader.name}` uses subgroups, which this device lacks; "
                "the `workgroup_*` functions work on every device"
            )

    def allocate(self, size: int, contents: Contents) -> Allocation:
        with self.locked():
            memory = Allocation(self, self._take(size), self.pool.released, contents)
        for capture in captures.get():
            capture.add(Allocated((memory,)))
        return memory

    def duplicate(self, memory: Allocation) -> Allocation:
        twin = self.allocate(memory.size, memory.contents)
        self.queue(Copy((memory, twin), 0, 0, memory.size))
        return twin

    def release_memory(self) -> None:
        with self.locked():
            self.wait()
            self.pool.collect()
            self.pool.trim(0)
            self.pool.peak_bytes = self.pool.used_bytes

    def queue(self, work: Work) -> None:
        """Every write to this device's memory but an upload goes through here."""
        with self.locked():
            watching = captures.get()
            for capture in watching:
                capture.before(self, work)
            if type(work) is Detour:
                with setting(captures, ()):
                    work.action(*work.memories)
            else:
                self._execute(work)
            for memory in work.memories:
                memory.filled = True
            for capture in watching:
                capture.add(work)

    def launch(self, memories: Memories, shader: Shader, ranges: Any, values: Any) -> None:
        self.queue(dispatch_of(memories, shader, ranges, values))

    def repeat(self, routine: Routine, memories: list[Allocation]) -> None:
        for work in routine.on(memories + [self.allocate(*x) for x in routine.temporaries]):
            self.queue(work)

    def upload(self, memory: Allocation, offset: int, data: np.ndarray) -> None:
        """`data` is bytes. The last word is padded with zeros; `offset` must be at a word."""
        _check_transfer(data.nbytes, "to")
        with self.locked():
            note(Transferred((memory,), upward=True))
            untraced(self._write)(memory, offset, data)
            memory.filled = True

    def download(self, memory: Allocation, offset: int, size: int) -> np.ndarray:
        """`size` bytes, from an `offset` that is at a word. It raises what a kernel raised."""
        _check_transfer(size, "from")
        with self.locked():
            note(Transferred((memory,), upward=False))
            self.deliver()
            if memory.mailbox:
                memory.mailbox.deliver()
            return self._read(memory, offset, size)

    def mailbox(self, memories: Iterable[Allocation]) -> Any:
        """This thread's, in which whoever reads those memories will look too."""
        if (thread := threading.current_thread()) not in self._mailboxes:
            kept = self._mailboxes.items()
            self._mailboxes = {t: each for t, each in kept if t.is_alive() or each.expected}
            self._mailboxes[thread] = self._new_mailbox()
        for memory in memories:
            memory.mailbox = self._mailboxes[thread]
        return self._mailboxes[thread]

    def deliver(self) -> None:
        """Raise what this thread's kernels raised. It only waits if one of them can."""
        with self.locked():
            if mailbox := self._mailboxes.get(threading.current_thread()):
                mailbox.deliver()

    def synchronize(self) -> None:
        with self.locked():
            for thread, mailbox in list(self._mailboxes.items()):
                if thread is threading.current_thread() or not thread.is_alive():
                    mailbox.deliver()
            self.wait()  # last, since a delivery has waited too

    def stamp(self, starts: bool) -> Stamp:
        """The moment when the next work starts, or else when the last ends, by the host's clock."""
        self.wait()
        stamp = Stamp(starts)
        stamp.seconds = time.perf_counter()
        return stamp

    def wait(self, hold: bool = False) -> None:
        """For the queued work. With `hold`, the next is kept back, to run without gaps."""

    def _take(self, size: int) -> Any:
        return self.pool.take(size)

    @abstractmethod
    def locked(self) -> Any: ...

    @abstractmethod
    def share(self, memory: Allocation) -> Allocation:
        """Note that other wgpu code is about to get this memory's buffer."""

    @abstractmethod
    def _execute(self, work: Any) -> None: ...

    @abstractmethod
    def _write(self, memory: Allocation, offset: int, data: np.ndarray) -> None: ...

    @abstractmethod
    def _read(self, memory: Allocation, offset: int, size: int) -> np.ndarray: ...

    @abstractmethod
    def _new_mailbox(self) -> Mailbox: ...
