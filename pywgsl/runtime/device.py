"""One wgpu device, behind one lock: its memory, its queue, and errors that kernels raise."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..compiler.arguments import Target
from ..compiler.passes.raises import REPORT_HEADER, REPORT_WORDS
from ..compiler.shader import Shader
from ..errors import DeviceError
from .batch import Batch, Clear, Command, Dispatch
from .memory import Allocation, Pool
from .pipelines import BufferRange, Pipeline, Pipelines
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


class _Lock:
    """wgpu aborts when two threads use it at once on OpenGL, and hangs in a forked child."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._used = False
        self._forked = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def _after_fork(self) -> None:
        self._forked = self._used

    def __enter__(self) -> None:
        if self._forked:
            raise DeviceError(
                "a GPU cannot be used in a process that was forked after its parent used one; "
                'start workers with multiprocessing.get_context("spawn")'
            )
        self._used = True
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()


lock = _Lock()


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
            hide_equalities="llvmpipe" in self.name,
        )
        self._targets = native, native._replace(checked=True)
        self._largest_binding = self.limits["max-storage-buffer-binding-size"] // 4 * 4
        self._batch = Batch(gpu)
        self._transfers = Transfers(gpu, self._batch)
        self._pipelines = Pipelines(gpu, self._batch.ring)
        largest = self.limits["max-buffer-size"] // 4 * 4
        self._pool = Pool(self._create_buffer, self._pipelines.forget, largest)
        self._report = self._create_buffer(4 * REPORT_WORDS), 0, 4 * REPORT_WORDS
        self._may_raise: dict[int, Shader] = {}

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
                self._pool.trim(0)
                self._batch.wait()

    def _allocate(self, size: int) -> Allocation:
        with lock:
            memory = Allocation(self, self._pool.take(size), self._pool.released)
        for listener in listeners.get():
            listener.allocated(memory)
        return memory

    def _queue(self, command: Command, shader: Shader | None, used: Sequence[Allocation]) -> None:
        with lock:
            batch = self._batch
            if shader and shader.reports:
                self._may_raise[shader.number] = shader
            batch.commands.append(command)
            if len(batch.commands) >= batch.limit:
                self._submit()
        for listener in listeners.get():
            listener.queued(self, command, shader, used)

    def _submit(self) -> None:
        with lock:
            self._batch.submit()
            if self._batch.submits >= MAX_SUBMITS:
                self._batch.wait()

    def _launch(
        self,
        shader: Shader,
        count: int,
        uniforms: bytes,
        ranges: list[BufferRange],
        used: Sequence[Allocation],
    ) -> None:
        """Queue `count` threads, or workgroups, over one range for each of the shader's arrays."""
        unit = 1 if shader.grouped else shader.workgroup_size
        groups, widest = -(-count // unit), self.limits["max-compute-workgroups-per-dimension"]
        rows = -(-groups // widest)
        columns = -(-groups // rows)
        if rows * columns * unit > 2**31:
            raise too_many(shader, count)
        with lock:
            pipeline = self._pipelines.pipeline(shader)
            self._dispatch(shader, pipeline, tuple(ranges), uniforms, columns, rows, used)

    def _dispatch(
        self,
        shader: Shader,
        pipeline: Pipeline,
        ranges: tuple[BufferRange, ...],
        uniforms: bytes,
        columns: int,
        rows: int,
        used: Sequence[Allocation],
    ) -> None:
        """The caller holds the lock."""
        bound = (*ranges, self._report) if shader.reports else ranges
        group = self._pipelines.bind_group(pipeline.layout, bound)
        self._queue(Dispatch(pipeline, group, ranges, uniforms, columns, rows), shader, used)

    def _upload(self, memory: Allocation, offset: int, data: np.ndarray) -> None:
        for listener in listeners.get():
            listener.transferred()
        with lock:
            self._transfers.upload(memory.buffer, offset, data)
            self._submit()

    def _download(self, memory: Allocation, offset: int, size: int) -> np.ndarray:
        for listener in listeners.get():
            listener.transferred()
        with lock:
            self._raise_reported()
            return self._transfers.download(memory.buffer, offset, size)

    def synchronize(self) -> None:
        """Wait for this device's queued work, and raise what a kernel raised."""
        with lock:
            self._batch.wait()
            self._raise_reported()

    def _raise_reported(self) -> None:
        if not self._may_raise:
            return
        words = self._transfers.download(*self._report).view(np.uint32)
        shaders, self._may_raise = self._may_raise, {}
        if words[0]:
            self._batch.commands.append(Clear(self._report[0], self._report[2]))
            site = shaders[int(words[1])].raises[words[2] - 1]
            values = zip(site.args, words[REPORT_HEADER:], strict=False)
            raise site.exception([_decoded(word, arg.type.scalar) for arg, word in values])


def _decoded(word: np.uint32, scalar: str) -> Any:
    if scalar == "f32":
        return float(str(word.view(np.float32)))
    return bool(word) if scalar == "bool" else int(word.view(np.int32) if scalar == "i32" else word)


def too_many(shader: Shader, count: int) -> DeviceError:
    return DeviceError(
        f"`{shader.name}` would run {count:,} {'workgroups' if shader.grouped else 'threads'}, "
        "more than a 32-bit index can count; let each do several elements, or launch in parts"
    )
