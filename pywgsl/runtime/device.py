"""What a GPU and the simulator have in common, and who is told of their work."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..compiler.arguments import Target
from ..compiler.limits import BINDING_SIZE, DEFAULT_LIMITS
from ..compiler.shader import Shader
from ..errors import DeviceError
from .commands import BufferRange, Command, Copy, Stamp, Work
from .memory import Allocation, Form, Pool

UNIFORM_BYTES = 4096
"""The most that one launch can send."""

is_portable: ContextVar[bool] = ContextVar("portable", default=False)
"""Whether devices claim no more than WebGPU's default limits."""


class Listener:
    """Is told what the code in a `listening` block does with devices."""

    def queueing(self, device: Device, command: Command, used: Sequence[Allocation]) -> None:
        """The command is about to be queued, and other work can still go before it."""

    def queued(self, device: Device, command: Command, used: Sequence[Allocation]) -> None:
        pass

    def allocated(self, memory: Allocation) -> None:
        pass

    def transferred(self, memory: Allocation, upward: bool) -> None:
        pass

    def chose(self, shader: Shader) -> None:
        """A kernel was called, whether or not anything is then launched."""


listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextlib.contextmanager
def setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def listening(listener: Listener) -> contextlib.AbstractContextManager[None]:
    return setting(listeners, (*listeners.get(), listener))


class Device(ABC):
    """An open GPU, or the simulator. `current_device()` and `use_device()` give one."""

    __module__ = "pywgsl"
    name: str
    backend: str
    """"vulkan", "metal", "d3d12", "gl" or "sim"."""
    features: frozenset[str]
    wgpu: Any = None
    """The underlying `wgpu.GPUDevice`; None for the simulator."""
    _targets: tuple[Target, Target]
    """Without checks, and with them."""
    _pool: Pool

    def __init__(self, limits: dict[str, int]) -> None:
        self._limits = limits
        self._portable_limits = limits | {
            name: min(default, limits[name]) for name, default in DEFAULT_LIMITS.items()
        }
        self._largest_binding = limits[BINDING_SIZE] // 4 * 4

    def __repr__(self) -> str:
        return f"<Device {self.name} ({self.backend})>"

    @property
    def limits(self) -> dict[str, int]:
        """By wgpu's names. Within `record()` they are at most WebGPU's defaults."""
        return self._portable_limits if is_portable.get() else self._limits

    def _admit(self, shader: Shader) -> None:
        """Refuse a shader that is over a limit. wgpu checks some too late, and one not at all."""
        for limit, amount, unit in shader.needs:
            if amount > (allowed := self._limits[limit]):
                raise DeviceError(
                    f"`{shader.name}` needs {amount:,} {unit}, over this device's {limit} of "
                    f"{allowed:,}"
                )
        if shader.uniform_layout.size > UNIFORM_BYTES:
            raise DeviceError(
                f"`{shader.name}` takes {len(shader.uniforms):,} scalars and sizes, over the "
                f"limit of {UNIFORM_BYTES // 4:,}; pass them in an array"
            )
        if shader.uses_subgroups and not {"subgroup", "subgroups"} & self.features:
            raise DeviceError(
                f"`{shader.name}` uses subgroups, which this device lacks; "
                "the `workgroup_*` functions work on every device"
            )

    def _allocate(self, size: int, form: Form) -> Allocation:
        with self._locked():
            memory = Allocation(self, self._take(size), self._pool.released, form)
        for listener in listeners.get():
            listener.allocated(memory)
        return memory

    def _duplicate(self, memory: Allocation) -> Allocation:
        copy = self._allocate(memory.size, memory.form)
        self._queue(Copy(memory.buffer, 0, copy.buffer, 0, memory.size), [memory, copy])
        return copy

    def _take(self, size: int) -> Any:
        return self._pool.take(size)

    def _release_memory(self) -> None:
        with self._locked():
            self._pool.collect()
            self._pool.trim(0)
            self._pool.peak_bytes = self._pool.used_bytes

    def _upload(self, memory: Allocation, offset: int, data: np.ndarray) -> None:
        """`data` is bytes. The last word is padded with zeros; `offset` must be at a word."""
        with self._locked():
            for listener in listeners.get():
                listener.transferred(memory, True)
            self._write(memory, offset, data)
            memory.filled = True

    def _download(self, memory: Allocation, offset: int, size: int) -> np.ndarray:
        """`size` bytes, from an `offset` that is at a word. It raises what a kernel raised."""
        with self._locked():
            for listener in listeners.get():
                listener.transferred(memory, False)
            return self._read(memory, offset, size)

    def _patch(
        self,
        memory: Allocation,
        offset: int,
        size: int,
        view: Callable[[np.ndarray], np.ndarray],
        values: np.ndarray,
    ) -> None:
        """Write just the `view` of some bytes."""
        with self._locked():
            view(data := self._download(memory, offset, size))[...] = values
            self._upload(memory, offset, data)

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for this device's queued work, and raise what a kernel raised."""

    @abstractmethod
    def _locked(self) -> Any: ...

    @abstractmethod
    def _write(self, memory: Allocation, offset: int, data: np.ndarray) -> None: ...

    @abstractmethod
    def _read(self, memory: Allocation, offset: int, size: int) -> np.ndarray: ...

    @abstractmethod
    def _share(self, memory: Allocation) -> Allocation:
        """Note that other wgpu code is about to get this memory's buffer."""

    @abstractmethod
    def _dispatch(
        self,
        shader: Shader,
        ranges: tuple[BufferRange, ...],
        work: Work,
        used: Sequence[Allocation],
    ) -> None: ...

    @abstractmethod
    def _queue(self, command: Command, used: Sequence[Allocation]) -> None:
        """Queue a clear, a copy, or once more a dispatch of which a listener was told."""

    @abstractmethod
    def _stamp(self) -> Stamp:
        """The moment when the work that is queued so far ends."""

    @contextlib.contextmanager
    def _unbroken(self) -> Iterator[None]:
        """Hold the block's work back, so that it runs without waiting for the host."""
        yield
