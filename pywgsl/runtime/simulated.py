"""The simulator as a device. It does its work at once, and keeps an error for the next wait."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..compiler.arguments import Target
from ..compiler.limits import BINDING_SIZE
from ..compiler.shader import Shader
from ..errors import DeviceError
from ..simulator import Buffer, simulate
from .commands import BufferRange, Clear, Command, Copy, Dispatch, Stamp, Work
from .device import Device, listeners
from .memory import Allocation, Pool

LIMITS = {
    "max-buffer-size": 2**32,
    "max-compute-invocations-per-workgroup": 1024,
    "max-compute-workgroup-size-x": 1024,
    "max-compute-workgroup-storage-size": 2**16,
    BINDING_SIZE: 2**31,
    "max-storage-buffers-per-shader-stage": 32,
}


class _Pending:
    """The first error since one Python thread last waited."""

    error: BaseException | None = None

    def deliver(self) -> None:
        error, self.error = self.error, None
        if error:
            raise error


class SimulatedDevice(Device):
    name, backend, features = "simulator", "sim", frozenset({"subgroup"})

    def __init__(self, dry: bool = False) -> None:
        """A `dry` device compiles and records kernels, and runs none."""
        super().__init__(dict(LIMITS))
        self._targets = (Target(simulated=not dry),) * 2
        self._pool = Pool(Buffer, lambda buffer: None, LIMITS["max-buffer-size"])
        self._dry, self._lock = dry, threading.RLock()
        self._pending: dict[threading.Thread, _Pending] = {}

    def _locked(self) -> Any:
        return self._lock

    def _take(self, size: int) -> Any:
        buffer = self._pool.take(size)
        buffer.written[:] = False
        return buffer

    def _share(self, memory: Allocation) -> Allocation:
        raise DeviceError("an array in the simulator has no wgpu buffer")

    def _write(self, memory: Allocation, offset: int, data: np.ndarray) -> None:
        memory.buffer.store(offset, data)

    def _read(self, memory: Allocation, offset: int, size: int) -> np.ndarray:
        for pending in (self._pending.get(threading.current_thread()), memory.reports):
            if pending:
                pending.deliver()
        return memory.buffer.data[offset : offset + size].copy()

    def _patch(
        self,
        memory: Allocation,
        offset: int,
        size: int,
        view: Callable[[np.ndarray], np.ndarray],
        values: np.ndarray,
    ) -> None:
        written = memory.buffer.written[offset : offset + size]
        flags = written.astype(np.uint8)
        super()._patch(memory, offset, size, view, values)
        view(flags)[...] = np.ones(values.itemsize, np.uint8).view(values.dtype)[0]
        written[:] = flags

    def _dispatch(
        self,
        shader: Shader,
        ranges: tuple[BufferRange, ...],
        work: Work,
        used: Sequence[Allocation],
    ) -> None:
        self._queue(Dispatch(shader, ranges, work), used)

    def _queue(self, command: Command, used: Sequence[Allocation]) -> None:
        with self._lock:
            for listener in listeners.get():
                listener.queueing(self, command, used)
            for memory in used:
                memory.filled = True
            if isinstance(command, Clear):
                command.buffer.store(0, np.zeros(command.size, np.uint8))
            elif isinstance(command, Copy):
                command.target.copy(command.target_offset, *command[:2], command.size)
            elif not self._dry and (error := simulate(*command[:2], command.work[3])):
                pending = self._pending.setdefault(threading.current_thread(), _Pending())
                pending.error = pending.error or error
                for memory in used:
                    memory.reports = pending
            for listener in listeners.get():
                listener.queued(self, command, used)

    def _stamp(self) -> Stamp:
        stamp = Stamp()
        stamp.seconds = time.perf_counter()
        return stamp

    def synchronize(self) -> None:
        with self._lock:
            for thread in list(self._pending):
                if thread is threading.current_thread() or not thread.is_alive():
                    self._pending.pop(thread).deliver()
