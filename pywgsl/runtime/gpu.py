"""One wgpu device, behind one lock: its memory, its queue, and what its kernels report."""

from __future__ import annotations

import contextlib
import threading
import warnings
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..compiler.arguments import Target
from ..compiler.shader import Shader
from ..errors import DeviceError
from .batch import LARGEST_BATCH, Batch
from .commands import BufferRange, Clear, Command, Dispatch, Stamp, Work
from .device import Device, listeners
from .memory import Allocation, Form, Pool
from .pipelines import Pipelines
from .reports import Log, Reports
from .safety import locked
from .transfer import Transfers

MAX_SUBMITS = 64
"""After this many submits without a wait, the host waits, so that work cannot pile up."""


def backend_of(adapter: Any) -> str:
    kind = adapter.info["backend_type"]
    return "gl" if kind == "OpenGL" else kind.lower()


class GpuDevice(Device):
    _locked = staticmethod(locked)

    def __init__(self, gpu: Any) -> None:
        super().__init__(dict(gpu.limits))
        self.wgpu, self.features = gpu, frozenset(gpu.features)
        self.name, self.backend = gpu.adapter.info["device"], backend_of(gpu.adapter)
        native = Target(
            float_atomics="shader-float32-atomic" in self.features,
            standard=False,
            clamp_indices=self.backend == "gl",
            llvmpipe="llvmpipe" in self.name,
            nvidia="NVIDIA" in self.name,
        )
        self._targets = native, native._replace(checked=True)
        self._batch = Batch(gpu)
        self._transfers = Transfers(gpu, self._batch)
        self._pipelines = Pipelines(gpu, self._batch.ring)
        largest = self._limits["max-buffer-size"] // 4 * 4
        self._pool = Pool(self._create_buffer, self._pipelines.forget, largest)
        self._reports: dict[threading.Thread, Reports] = {}
        self._log: Log | None = None
        self._shared: weakref.WeakValueDictionary[Any, Allocation] = weakref.WeakValueDictionary()
        """The memory of buffers that other wgpu code also holds."""

    def _admit(self, shader: Shader) -> None:
        super()._admit(shader)
        for place in shader.breakpoints:
            text = 'a GPU ignores `breakpoint()`; run the kernel under `use_device("sim")`'
            warnings.warn_explicit(text, RuntimeWarning, place.file, place.line, registry=_WARNED)

    def _create_buffer(self, size: int) -> Any:
        import wgpu

        for last_try in (False, True):
            try:
                return self.wgpu.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")
            except wgpu.GPUError as error:
                if last_try:
                    raise DeviceError(
                        f"{self.name} has no room for another {size:,} bytes"
                    ) from error
                self._release_memory()

    def _release_memory(self) -> None:
        with locked():
            self._batch.wait()
            super()._release_memory()
            self._transfers.staging.clear()

    def _adopt(self, buffer: Any, form: Form) -> Allocation:
        with locked():
            known = self._shared.get(buffer)
            return known or self._share(Allocation(self, buffer, self._pool.released, form))

    def _share(self, memory: Allocation) -> Allocation:
        with locked():
            memory.shared = memory.filled = True
            self._shared[memory.buffer] = memory
            self._submit()
        return memory

    def _queue(self, command: Command, used: Sequence[Allocation]) -> None:
        if type(command) is Dispatch and command.shader.talks:
            return self._dispatch(*command[:3], used)  # to this thread's report
        with locked():
            self._append(command, used)

    def _dispatch(
        self,
        shader: Shader,
        ranges: tuple[BufferRange, ...],
        work: Work,
        used: Sequence[Allocation],
    ) -> None:
        with locked():
            pipeline = self._pipelines.pipeline(shader)
            bound = ranges + self._channels(shader, used) if shader.talks else ranges
            group = self._pipelines.bind_group(pipeline.layout, bound)
            # Quicker than the constructor.
            fields = shader, ranges, work, pipeline.compute, group
            self._append(tuple.__new__(Dispatch, fields), used)
            if self._log and shader.messages.prints:
                self._log.deliver(shader)

    def _channels(self, shader: Shader, used: Sequence[Allocation]) -> tuple[BufferRange, ...]:
        """The buffers through which a shader talks to the host."""
        channels: tuple[BufferRange, ...] = ()
        if shader.messages.prints:
            self._log = self._log or Log(self._create_buffer, self._batch, self._transfers)
            channels += (self._log.cleared(),)
        if shader.reports:
            reports = self._own_reports()
            reports.expected[shader.number] = shader
            channels += (reports.binding,)
            for memory in used:
                memory.reports = reports
        return channels

    def _append(self, command: Command, used: Sequence[Allocation]) -> None:
        batch, urgent, listening = self._batch, False, listeners.get()
        for listener in listening:
            listener.queueing(self, command, used)
        for memory in used:
            memory.filled = True
            if memory.shared:
                usage = "STORAGE" if type(command) is Dispatch else "COPY_SRC|COPY_DST"
                self._pipelines.check_usable(memory.buffer, usage)
                urgent = True
        if type(command) is Clear and not urgent and command.size <= self._largest_binding - 16:
            bound = min(command.buffer.size, self._largest_binding)
            batch.commands.append(self._pipelines.clearing(command, bound))
        else:
            batch.commands.append(command)
        for listener in listening:
            listener.queued(self, command, used)
        if urgent or len(batch.commands) >= batch.limit:
            self._submit()

    def _submit(self) -> None:
        self._batch.submit()
        if self._batch.submits >= MAX_SUBMITS:
            self._batch.wait()

    def _stamp(self) -> Stamp:
        if "timestamp-query" not in self.features:
            raise DeviceError(f"{self.name} has no timestamps: its device lacks `timestamp-query`")
        with locked():
            self._batch.commands.append(stamp := Stamp())
        return stamp

    @contextlib.contextmanager
    def _unbroken(self) -> Iterator[None]:
        with locked():
            self._batch.wait()
            self._batch.limit = LARGEST_BATCH
        yield

    def _own_reports(self) -> Reports:
        thread = threading.current_thread()
        if thread not in self._reports:
            kept = self._reports.items()
            self._reports = {t: each for t, each in kept if t.is_alive() or each.expected}
            self._reports[thread] = Reports(self._create_buffer, self._batch, self._transfers)
        return self._reports[thread]

    def _write(self, memory: Allocation, offset: int, data: np.ndarray) -> None:
        if memory.shared:
            self._pipelines.check_usable(memory.buffer, "COPY_DST")
        self._transfers.upload(memory.buffer, offset, data)
        self._submit()

    def _read(self, memory: Allocation, offset: int, size: int) -> np.ndarray:
        if memory.shared:
            self._pipelines.check_usable(memory.buffer, "COPY_SRC")
        for reports in (self._reports.get(threading.current_thread()), memory.reports):
            if reports:
                reports.deliver()
        return self._transfers.download(memory.buffer, offset, size)

    def synchronize(self) -> None:
        with locked():
            self._batch.wait()
            for thread, reports in list(self._reports.items()):
                if thread is threading.current_thread() or not thread.is_alive():
                    reports.deliver()


_WARNED: dict[Any, Any] = {}
