"""One wgpu device, behind one lock: its memory, its queue, and errors that kernels raise."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..compiler.arguments import Target
from ..compiler.shader import REPORT_WORDS, Shader
from ..errors import DeviceError
from .batch import Batch, Command, Dispatch
from .memory import Allocation, Pool
from .pipelines import BufferRange, Pipelines
from .reports import Reports
from .safety import locked
from .transfer import Transfers

MAX_SUBMITS = 64
"""After this many submits without a wait, the host waits, so that work cannot pile up."""


class Listener:
    """Is told what the code in a `listening` block does with devices."""

    def queued(
        self, device: Device, command: Command, shader: Shader | None, used: Sequence[Allocation]
    ) -> None:
        pass

    def allocated(self, memory: Allocation) -> None:
        pass

    def transferred(self) -> None:
        pass

    def chose(self, shader: Shader) -> None:
        """A kernel was called, whether or not anything is then launched."""


listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = listeners.set((*listeners.get(), listener))
    try:
        yield
    finally:
        listeners.reset(token)


class Device:
    """An open GPU. `current_device()` and `use_device()` give one."""

    def __init__(self, gpu: Any) -> None:
        info = gpu.adapter.info
        self.wgpu = gpu
        """The underlying `wgpu.GPUDevice`."""
        self.name: str = info["device"]
        self.backend: str = {"OpenGL": "gl"}.get(info["backend_type"], info["backend_type"].lower())
        """"vulkan", "metal", "d3d12" or "gl"."""
        self.limits: dict[str, int] = dict(gpu.limits)
        self.features: frozenset[str] = frozenset(gpu.features)
        native = Target(
            float_atomics="shader-float32-atomic" in self.features,
            enable_directives=False,
            clamp_indices=self.backend == "gl",
            llvmpipe="llvmpipe" in self.name,
            nvidia="NVIDIA" in self.name,
        )
        self._targets = native, native._replace(checked=True)
        self._largest_binding = self.limits["max-storage-buffer-binding-size"] // 4 * 4
        self._batch = Batch(gpu)
        self._transfers = Transfers(gpu, self._batch)
        self._pipelines = Pipelines(gpu, self._batch.ring)
        largest = self.limits["max-buffer-size"] // 4 * 4
        self._pool = Pool(self._create_buffer, self._pipelines.forget, largest)
        self._reports: dict[threading.Thread, Reports] = {}
        self._shared: weakref.WeakValueDictionary[Any, Allocation] = weakref.WeakValueDictionary()
        """The memory of buffers that other wgpu code also holds."""

    def __repr__(self) -> str:
        return f"<Device {self.name} ({self.backend})>"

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
            self._pool.collect()
            self._pool.trim(0)
            self._pool.peak_bytes = self._pool.used_bytes
            self._transfers.staging.clear()

    def _adopt(self, buffer: Any) -> Allocation:
        with locked():
            return self._shared.get(buffer) or self._share(
                Allocation(self, buffer, self._pool.released)
            )

    def _share(self, memory: Allocation) -> Allocation:
        with locked():
            memory.shared, self._shared[memory.buffer] = True, memory
            self._submit()
        return memory

    def _allocate(self, size: int) -> Allocation:
        with locked():
            memory = Allocation(self, self._pool.take(size), self._pool.released)
        for listener in listeners.get():
            listener.allocated(memory)
        return memory

    def _queue(self, command: Command, shader: Shader | None, used: Sequence[Allocation]) -> None:
        with locked():
            self._append(command, shader, used)

    def _append(self, command: Command, shader: Shader | None, used: Sequence[Allocation]) -> None:
        batch, urgent = self._batch, False
        for memory in used:
            if memory.shared:
                self._pipelines.check_usable(
                    memory.buffer, "STORAGE" if shader else "COPY_SRC|COPY_DST"
                )
                urgent = True
        if shader and shader.reports and isinstance(command, Dispatch):
            command.reports.expected[shader.number] = shader
            for memory in used:
                memory.reports = command.reports
        batch.commands.append(command)
        if urgent or len(batch.commands) >= batch.limit:
            self._submit()
        for listener in listeners.get():
            listener.queued(self, command, shader, used)

    def _submit(self) -> None:
        with locked():
            self._batch.submit()
            if self._batch.submits >= MAX_SUBMITS:
                self._batch.wait()

    def _dispatch(
        self,
        shader: Shader,
        ranges: tuple[BufferRange, ...],
        uniforms: bytes,
        columns: int,
        rows: int,
        used: Sequence[Allocation],
    ) -> None:
        with locked():
            pipeline = self._pipelines.pipeline(shader)
            reports = self._own_reports() if shader.reports else None
            bound = (*ranges, reports.binding) if reports else ranges
            group = self._pipelines.bind_group(pipeline.layout, bound)
            command = Dispatch(pipeline, group, ranges, uniforms, columns, rows, reports)
            self._append(command, shader, used)

    def _own_reports(self) -> Reports:
        thread = threading.current_thread()
        if thread not in self._reports:
            kept = self._reports.items()
            self._reports = {t: each for t, each in kept if t.is_alive() or each.expected}
            buffer = self._create_buffer(4 * REPORT_WORDS)
            self._reports[thread] = Reports(buffer, self._batch, self._transfers)
        return self._reports[thread]

    def _before_transfer(self, memory: Allocation, usage: str) -> None:
        for listener in listeners.get():
            listener.transferred()
        if memory.shared:
            self._pipelines.check_usable(memory.buffer, usage)

    def _upload(self, memory: Allocation, offset: int, data: np.ndarray) -> None:
        with locked():
            self._before_transfer(memory, "COPY_DST")
            self._transfers.upload(memory.buffer, offset, data)
            self._submit()

    def _download(self, memory: Allocation, offset: int, size: int) -> np.ndarray:
        with locked():
            self._before_transfer(memory, "COPY_SRC")
            for reports in (self._reports.get(threading.current_thread()), memory.reports):
                if reports:
                    reports.deliver()
            return self._transfers.download(memory.buffer, offset, size)

    def synchronize(self) -> None:
        """Wait for this device's queued work, and raise what a kernel raised."""
        with locked():
            self._batch.wait()
            for thread, reports in list(self._reports.items()):
                if thread is threading.current_thread() or not thread.is_alive():
                    reports.deliver()
