"""The simulator as a device. It does its work at once, and keeps an error for the next wait."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from ..errors import DeviceError
from .commands import Clear, Copy, Dispatch
from .device import Driver, Mailbox
from .limits import BINDING_SIZE
from .memory import Allocation, Pool

LIMITS = {
    "max-buffer-size": 2**32,
    "max-compute-invocations-per-workgroup": 1024,
    "max-compute-workgroup-size-x": 1024,
    "max-compute-workgroup-storage-size": 2**16,
    BINDING_SIZE: 2**31,
    "max-storage-buffers-per-shader-stage": 32,
}


class Buffer:
    """Bytes, and for each whether anything has written it."""

    def __init__(self, size: int) -> None:
        self.size, self.data = size, np.zeros(size, np.uint8)
        self.flags = bytearray(size)
        self.written = np.frombuffer(self.flags, bool)

    def store(self, offset: int, data: np.ndarray) -> None:
        self.data[offset : offset + len(data)] = data
        self.written[offset : offset + len(data)] = True

    def copy(self, offset: int, source: Buffer, start: int, size: int) -> None:
        self.data[offset : offset + size] = source.data[start : start + size]
        self.written[offset : offset + size] = source.written[start : start + size]


class _Pending(Mailbox):
    def deliver(self) -> None:
        error, self.expected = self.expected, None
        if error:
            raise error


class SimulatedDevice(Driver):
    name, backend, features = "simulator", "sim", frozenset({"subgroup"})

    def __init__(self, dry: bool = False) -> None:
        """A `dry` device compiles and records kernels, and runs none."""
        super().__init__(dict(LIMITS))
        self.pool = Pool(Buffer, lambda buffer: None, LIMITS["max-buffer-size"])
        self.dry, self._lock = dry, threading.RLock()

    def locked(self) -> Any:
        return self._lock

    def share(self, memory: Allocation) -> Allocation:
        raise DeviceError("an array in the simulator has no wgpu buffer")

    def _new_mailbox(self) -> Mailbox:
        return _Pending()

    def _take(self, size: int) -> Any:
        buffer = self.pool.take(size)
        buffer.written[:] = False
        return buffer

    def _write(self, memory: Allocation, offset: int, data: np.ndarray) -> None:
        memory.buffer.store(offset, data)

    def _read(self, memory: Allocation, offset: int, size: int) -> np.ndarray:
        return memory.buffer.data[offset : offset + size].copy()

    def _execute(self, work: Dispatch | Clear | Copy) -> None:
        buffers = [memory.buffer for memory in work.memories]
        if isinstance(work, Clear):
            buffers[0].store(0, np.zeros(work.size, np.uint8))
        elif isinstance(work, Copy):
            buffers[1].copy(work.target_offset, buffers[0], work.source_offset, work.size)
        elif work.shader.simulate and (error := work.shader.simulate(work)):
            mailbox = self.mailbox(work.memories)
            mailbox.expected = mailbox.expected or error
