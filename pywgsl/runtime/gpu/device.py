"""One wgpu device, behind one lock: its memory, its queue, and what its kernels report."""

from __future__ import annotations

import functools
import warnings
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import DeviceError
from ...language.datatypes import I32_MAX
from ..commands import (
    MAX_COLUMNS,
    UNPACKABLE,
    Clear,
    Copy,
    Dispatch,
    Memories,
    Routine,
    captures,
)
from ..device import Driver, Mailbox, Stamp
from ..memory import Allocation, Contents, Pool
from ..shader import Shader
from ..tensors import untraced
from . import adapter
from .adapter import DeviceLost, backend_of, guarded
from .batch import HELD, Batch, clearing, copying
from .locking import locked
from .pipelines import BufferRange, Pipelines
from .reports import Log, Reports
from .routines import Routines
from .transfer import Transfers

MAX_SUBMITS = 64
"""After this many submits without a wait, the host waits, so that work cannot pile up."""
HELD_BYTES = 2**20

_WARNED: dict[Any, Any] = {}
LARGE = 1024
"""A launch of so many workgroups is submitted sooner, and runs while the host goes on."""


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
        self.pool = Pool(self._create_buffer, self._forget, largest)
        self._routines = Routines(self, self._step)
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

    # Most of a small call's time is spent in the next two, so each has a short way for work that
    # was queued on the same buffers before.

    def launch(self, memories: Memories, shader: Shader, ranges: Any, values: Any) -> None:
        try:
            columns, uniforms = shader.prepare(values)
        except UNPACKABLE:
            return super().launch(memories, shader, ranges, values)
        if columns > MAX_COLUMNS or values[0] > I32_MAX or captures.get():
            return super().launch(memories, shader, ranges, values)
        key: list[Any] = [shader, ranges]
        with locked():
            for memory in memories:
                memory.filled = True
                key.append(memory.shared or memory.buffer)
            batch, bound = self._batch, self._pipelines.known.get(tuple(key))
            if bound and len(batch.steps) + 1 < batch.limits[columns >= LARGE]:
                return batch.steps.append((bound, uniforms, columns, 1))
            super().launch(memories, shader, ranges, values)

    def repeat(self, routine: Routine, memories: list[Allocation]) -> None:
        with locked():
            key = tuple([memory.shared or memory.buffer for memory in memories])
            ready = routine.prepared.get(key)
            if captures.get() or (not ready and (routine.needs_host or True in key)):
                return super().repeat(routine, memories)
            if (
                not ready
                or (ready.temporaries and not self.pool.lends(ready.temporaries, ready.size))
                or (ready.reporting and ready.mailbox is not self.mailbox(()))
            ):
                ready = self._routines.prepare(routine, memories, key)
            for k in ready.used:
                memories[k].filled = True
            if ready.reporting:
                ready.mailbox.expected |= ready.reporting
                for k in ready.used:
                    memories[k].mailbox = ready.mailbox
            batch, steps, done = self._batch, ready.steps, 0
            while len(steps) - done >= (room := batch.limits[0] - len(batch.steps)):
                batch.steps += steps[done : (done := done + max(room, 0))]
                self._submit()
            batch.steps += steps[done:]
            if len(batch.steps) >= batch.limits[ready.columns >= LARGE]:
                self._submit()

    def _forget(self, buffer: Any) -> None:
        self._pipelines.forget(buffer)
        self._routines.forget(buffer)

    def _step(self, work: Dispatch | Clear | Copy, is_shared: bool = False) -> Any:
        """As a batch holds it."""
        buffers = [memory.buffer for memory in work.memories]
        if isinstance(work, Dispatch):
            memories, shader, ranges, _, uniforms, columns, rows = work
            channels = self._channels(shader, memories) if shader.prints or shader.reports else ()
            bound = self._pipelines.bound(shader, ranges, buffers, channels)
            return bound, uniforms, columns or buffers[-1], rows
        if isinstance(work, Copy):
            return copying(buffers[0], work.source_offset, buffers[1], *work[2:])
        if is_shared or work.size > self.largest_binding - 16:
            return clearing(buffers[0], work.size)
        most = min(work.memories[0].size, self.largest_binding)
        return self._pipelines.clearing(buffers[0], work.size, most)

    def _execute(self, work: Dispatch | Clear | Copy) -> None:
        batch, urgent = self._batch, False
        for memory in work.memories:
            if memory.shared:
                usage = "STORAGE" if type(work) is Dispatch else "COPY_SRC|COPY_DST"
                self._pipelines.check_usable(memory.buffer, usage)
                urgent = True
        step = self._step(work, urgent)
        batch.steps.append(step)
        if isinstance(work, Dispatch) and work.shader.prints and self._log:
            untraced(self._log.deliver)(work.shader)
        # Work that is being timed stays in one pass with the stamp that follows it.
        timed = len(batch.steps) > 1 and type(batch.steps[-2]) is Stamp
        is_large = isinstance(work, Dispatch) and work.columns >= LARGE
        if urgent or (len(batch.steps) >= batch.limits[is_large] and not timed):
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
                self._batch.limits = HELD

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
            if starts and len(self._batch.steps) >= self._batch.limits[0]:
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
