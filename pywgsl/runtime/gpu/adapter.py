"""The one place that imports wgpu, and that uses what it does not publish.

Check each function here when wgpu is upgraded.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ...errors import DeviceError
from ..memory import ALIGNMENT
from .locking import uninterrupted


@functools.cache
def wgpu() -> Any:
    import wgpu

    return wgpu


@functools.cache
def _native() -> Any:
    from wgpu.backends.wgpu_native import _ffi

    return _ffi


@functools.cache
def adapters() -> list[Any]:
    """Every adapter, fastest first."""
    # Without this variable Mesa prints a complaint that has nothing to do with computing.
    quiet = sys.platform == "linux" and not os.environ.get("XDG_RUNTIME_DIR")
    if quiet:
        import tempfile

        os.environ["XDG_RUNTIME_DIR"] = tempfile.gettempdir()
    try:
        found = wgpu().gpu.enumerate_adapters_sync()
    finally:
        if quiet:
            del os.environ["XDG_RUNTIME_DIR"]

    def rank(adapter: Any) -> tuple[int, bool]:
        kind = adapter.info["adapter_type"]
        order = _KINDS.index(kind if kind in _KINDS else "Unknown")
        return order, backend_of(adapter) == "gl"

    return sorted(found, key=rank)


_KINDS = ["DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU"]


def backend_of(adapter: Any) -> str:
    kind = adapter.info["backend_type"]
    return "gl" if kind == "OpenGL" else kind.lower()


@contextlib.contextmanager
def guarded(doing: str) -> Iterator[None]:
    """Call wgpu, whose locks Ctrl-C could leave taken, and raise its errors as `DeviceError`."""
    try:
        with uninterrupted():
            yield
    except wgpu().GPUError as error:
        cause = str(error).strip().splitlines()[-1].strip()
        if "device is lost" in str(error):
            raise DeviceLost(
                f"the device is lost, and its arrays with it: {doing} failed"
            ) from error
        raise DeviceError(f"{doing} failed: {cause}") from error


class DeviceLost(DeviceError):
    pass


def owner_of(buffer: Any) -> Any:
    return buffer._device


def mapped_for_writing(buffer: Any, size: int) -> np.ndarray:
    """Unlike `write_mapped`, this lets several threads copy."""
    return np.frombuffer(buffer._experimental_get_mapped_range(0, size), np.uint8)


def seconds_per_tick(queue: Any) -> float:
    return 1e-9 * _native().lib.wgpuQueueGetTimestampPeriod(queue._internal)


def wait_for_queue(gpu: Any) -> None:
    """wgpu's own wait takes locks that Ctrl-C can leave taken. This one can be broken off."""
    native, start = _native(), time.perf_counter()
    spin = 0 if gpu.adapter.info["adapter_type"] == "CPU" else 1e-3  # which needs the core itself
    while not native.lib.wgpuDevicePoll(gpu._internal, False, native.ffi.NULL) & 1:
        # A sleep lasts at least 60 µs, so short work is waited for without one.
        if (waited := time.perf_counter() - start) > spin:
            time.sleep(min(waited / 32, 5e-4))


def encode(compute: Any, dispatches: Iterable[Any], uniforms: bytearray) -> None:
    """Add dispatches to a pass, in a third of the time that wgpu's methods take.

    Each is a pipeline, a bind group, its uniforms, and columns and rows of workgroups. With no
    rows, the columns are a buffer that holds both.
    """
    lib, encoder, current = _native().lib, compute._internal, None
    offset = _native().ffi.new("uint32_t[1]")
    for pipeline, group, data, columns, rows in dispatches:
        if pipeline is not current:
            lib.wgpuComputePassEncoderSetPipeline(encoder, (current := pipeline)._internal)
        offset[0] = len(uniforms)
        lib.wgpuComputePassEncoderSetBindGroup(encoder, 0, group._internal, 1, offset)
        if rows:
            lib.wgpuComputePassEncoderDispatchWorkgroups(encoder, columns, rows, 1)
        else:
            compute.dispatch_workgroups_indirect(columns, 0)
        uniforms += data
        uniforms += bytes(-len(uniforms) % ALIGNMENT)


def map_now(gpu: Any, buffer: Any, *how: Any) -> None:
    """Map a buffer that no work uses. Polling here spares a turn of wgpu's own thread."""
    promise = buffer.map_async(*how)
    gpu._poll()
    promise.sync_wait()


def pygfx_buffer(gpu: Any, buffer: Any, **description: Any) -> Any:
    """A `pygfx.Buffer` that is this one of wgpu's."""
    import pygfx

    if gpu is not pygfx.renderers.wgpu.get_shared().device:
        raise DeviceError(
            "pygfx draws on its own device; make the array inside `with "
            "use_device(renderer.device):`"
        )
    made = pygfx.Buffer(**description)
    made._wgpu_object = buffer
    return made
