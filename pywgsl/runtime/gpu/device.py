"""One wgpu device, behind one lock: its memory, its queue, and what its kernels report."""

from __future__ import annotations

import functools
import warnings
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...errors import DeviceError
from ..commands import Clear, Copy, Dispatch, Work, captures
from ..device import Driver, Mailbox, Stamp
from ..memory import Allocation, Contents, Pool
from ..shader import Shader
from . import adapter
from .adapter import DeviceLost, backend_of, guarded
from .batch import FIRST_BATCH, LARGEST_BATCH, Batch
from .locking import locked
from .pipelines import BufferRange, Pipelines
from .reports import Log, Reports
from .transfer import Transfers

MAX_SUBMITS = 64
"""After this many submits without a wait, the host waits, so that work cannot pile up."""
HELD_BYTES = 2**20

_WARNED: dict[Any, Any] = {}
LARGE = 1024
"""An idle GPU gets a launch of so many workgroups at once, and runs it while the host goes on."""


class GpuDevice(Driver):
    locked = staticmethod(locked)

    def __init__(self, gpu: Any) -> None:
        super().__init__(dict(gpu.limits))
        self.wgpu, self.features = gpu, frozenset(gpu.features)
        self.name, self.backend = gpu.adapter.info["device"], backend_of(gpu.adapter)
        # Other back ends emulate immediates, and have not been tried.
        if self.backend == "vulkan" and "immediates" in self.features:
            self.immediate_bytes = self.own_limits["max-immediate-size"]
        with guarded(f"opening {self.name}"):
            self._batch = Batch(gpu)
        self._transfers = Transfers(gpu, self._batch, self._create_buffer)
        self._pipelines = Pipelines(gpu, self._batch.ring, self.immediate_bytes)
        largest = self.own_limits["max-buffer-size"] // 4 * 4
        self.pool = Pool(self._create_buffer, self._pipelines.forget, largest)
        self._log: Log | None = None
        self._shared: weakref.WeakValueDictionary[Any, Allocation] = weakref.WeakValueDictionary()
        """The memory of buffers that other wgpu code also holds."""

    def admit(self, shader: Shader) -> None:
        super().admit(shader)
        for place in shader.breakpoints:
            text = 'a GPU ignores `breakpoint()`; run the kernel under `use_device("sim")`'
            warnings.warn_explicit(text, RuntimeWarning, place.file, place.line, registry=_WARNED)

    def _create_buffer(
        self, size: int, usage: str = "STORAGE|INDIRECT|VERTEX|INDEX|COPY_SRC|COPY_DST"
    ) -> Any:
        for last_try in (False, True):
            try:
                with guarded("an allocation"):
                    return self.wgpu.create_buffer(size=size, usage=usage)
            except DeviceLost:
                raise
            except DeviceError as error:
                if last_try:
                    raise DeviceError(
                        f"{self.name} has no room for another {size:,} bytes"
                    ) from error
            self.release_memory()

    def release_memory(self) -> None:
        with locked():
            super().release_memory()
            self._transfers.staging.clear()
            adapter.wait_for_queue(self.wgpu)  # which is when wgpu frees them

    def adopt(self, buffer: Any, contents: Contents) -> Allocation:
        with locked():
            known = self._shared.get(buffer)
            return known or self.share(Allocation(self, buffer, self.pool.released, contents))

    def share(self, memory: Allocation) -> Allocation:
        with locked():
            memory.share()
            self._shared[memory.buffer] = memory
            self._submit()
        return memory

    def queue(self, work: Work) -> None:
        self.queue_all((work,))

    def queue_all(self, works: Iterable[Work]) -> None:
        """Most of a small launch's time is spent here, so the usual kind takes the shortest way."""
        batch, known, is_watched = self._batch, self._pipelines.known, captures.get()
        with locked():
            for work in works:
                if type(work) is Dispatch and not is_watched:
                    memories, shader, ranges, _, uniforms, columns, rows = work
                    key: tuple[Any, ...] = shader, ranges
                    for memory in memories:
                        memory.filled = True
                        key += (memory.shared or memory.buffer,)
                    may_wait = len(batch.steps) + 1 < batch.limit and (
                        batch.limit > FIRST_BATCH or columns < LARGE
                    )
                    if rows and may_wait and (bound := known.get(key)):
                        batch.steps.append((bound, uniforms, columns, rows))
                        continue
                super().queue(work)

    def _execute(self, work: Dispatch | Clear | Copy) -> None:
        batch, memories, urgent = self._batch, work.memories, False
        for memory in memories:
            if memory.shared:
                usage = "STORAGE" if type(work) is Dispatch else "COPY_SRC|COPY_DST"
                self._pipelines.check_usable(memory.buffer, usage)
                urgent = True
        if isinstance(work, Dispatch):
            _, shader, ranges, _, uniforms, columns, rows = work
            channels = self._channels(shader, memories) if shader.prints or shader.reports else ()
            buffers = [memory.buffer for memory in memories]
            bound = self._pipelines.bound(shader, ranges, buffers, channels)
            batch.steps.append((bound, uniforms, columns or buffers[-1], rows))
            if shader.prints and self._log:
                self._log.deliver(shader)
        elif isinstance(work, Copy):
            source, target = (each.buffer for each in memories)
            batch.copy(source, work.source_offset, target, work.target_offset, work.size)
        elif urgent or work.size > self.largest_binding - 16:
            batch.clear(memories[0].buffer, work.size)
        else:
            most = min(memories[0].size, self.largest_binding)
            batch.steps.append(self._pipelines.clearing(memories[0].buffer, work.size, most))
        # Work that is being timed stays in one pass with the stamp that follows it.
        timed = len(batch.steps) > 1 and type(batch.steps[-2]) is Stamp
        is_idle = batch.limit == FIRST_BATCH  # and not being held
        is_due = is_idle and isinstance(work, Dispatch) and work.columns >= LARGE
        if urgent or ((is_due or len(batch.steps) >= batch.limit) and not timed):
            self._submit()

    def _channels(self, shader: Shader, memories: Sequence[Allocation]) -> tuple[BufferRange, ...]:
        """The buffers through which a shader talks to the host."""
        channels: tuple[BufferRange, ...] = ()
        if shader.reports:
            reports = self.mailbox(memories)
            reports.expected[shader.number] = shader
            channels = (reports.binding,)
        if shader.prints:
            self._log = self._log or Log(self._create_buffer, self._batch, self._transfers)
            channels = (self._log.cleared(), *channels)
        return channels

    def _submit(self) -> None:
        self._batch.submit()
        if self._batch.submits >= MAX_SUBMITS:
            self._batch.wait()

    def wait(self, hold: bool = False) -> None:
        with locked():
            self._batch.wait()
            if hold:
                self._batch.limit = LARGEST_BATCH

    @functools.cached_property
    def has_timestamps(self) -> bool:  # type: ignore[override]
        """Some drivers have the feature, and yet read zero."""
        if "timestamp-query" not in self.features:
            return False
        with locked():
            self._batch.idle = self._pipelines.clearing(self._create_buffer(16), 0, 16)
            start, end = Stamp(True), Stamp(False)
            self._batch.steps += start, *[self._batch.idle] * 16, end
            self.wait()
        return end.seconds > start.seconds

    def stamp(self, starts: bool) -> Stamp:
        if not self.has_timestamps:
            return super().stamp(starts)
        with locked():
            if starts and len(self._batch.steps) >= self._batch.limit:
                self._submit()
            self._batch.steps.append(stamp := Stamp(starts))
        return stamp

    def _new_mailbox(self) -> Mailbox:
        return Reports(self._create_buffer, self._batch, self._transfers)

    def _write(self, memory: Allocation, offset: int, data: np.ndarray) -> None:
        if memory.shared:
            self._pipelines.check_usable(memory.buffer, "COPY_DST")
        self._transfers.upload(memory.buffer, offset, data)
        # A write holds its own copy of the data until the next submit.
        if memory.shared or self._batch.written > HELD_BYTES:
            self._submit()

    def _read(self, memory: Allocation, offset: int, size: int) -> np.ndarray:
        if memory.shared:
            self._pipelines.check_usable(memory.buffer, "COPY_SRC")
        return self._transfers.download(memory.buffer, offset, size)
