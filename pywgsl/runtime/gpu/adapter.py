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
from typing import Any, NamedTuple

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
def _raising() -> Any:
    """The native functions, wrapped so that they raise wgpu's errors."""
    from wgpu.backends.wgpu_native._api import libf

    return libf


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


def seconds_per_tick(queue: Any) -> float:
    return 1e-9 * _native().lib.wgpuQueueGetTimestampPeriod(queue._internal)


def wait_for_queue(gpu: Any) -> None:
    """wgpu's own wait takes locks that Ctrl-C can leave taken. This one can be broken off."""
    native, start = _native(), time.perf_counter()
    # A software driver needs the core itself.
    spin, share = (0, 1 / 32) if gpu.adapter.info["adapter_type"] == "CPU" else (1e-3, 1 / 256)
    while not native.lib.wgpuDevicePoll(gpu._internal, False, native.ffi.NULL) & 1:
        # A sleep lasts at least 60 µs, so short work is waited for without one.
        if (waited := time.perf_counter() - start) > spin:
            time.sleep(min(waited * share, 5e-4))


def write(gpu: Any, buffer: Any, offset: int, data: Any) -> None:
    """`write_buffer` for contiguous bytes, without its checks in Python."""
    start = _native().ffi.from_buffer(data)
    _raising().wgpuQueueWriteBuffer(gpu.queue._internal, buffer._internal, offset, start, len(data))


class Bound(NamedTuple):
    """A pipeline with its bind group."""

    pipeline: Any
    group: Any
    immediate: bool
    """Whether the uniforms go with the launch. Else they are binding 0, at an offset."""


def encode(compute: Any, dispatches: Iterable[Any], uniforms: bytearray) -> None:
    """Add dispatches to a pass, in a third of the time that wgpu's methods take.

    Each is a `Bound`, its uniforms, and columns and rows of workgroups. With no rows, the columns
    are a buffer that holds both.
    """
    lib, encoder, offset = _native().lib, compute._internal, _native().ffi.new("uint32_t[1]")
    bind, launch = (
        lib.wgpuComputePassEncoderSetBindGroup,
        lib.wgpuComputePassEncoderDispatchWorkgroups,
    )
    last_pipeline = last_group = last_data = None
    for (pipeline, group, immediate), data, columns, rows in dispatches:
        if pipeline is not last_pipeline:
            lib.wgpuComputePassEncoderSetPipeline(encoder, pipeline._internal)
            last_pipeline, last_group, last_data = pipeline, None, None
        if not immediate:
            offset[0] = len(uniforms)
            bind(encoder, 0, group._internal, 1, offset)
            uniforms += data
            uniforms += bytes(-len(uniforms) % ALIGNMENT)
        else:
            if group is not last_group:
                bind(encoder, 0, (last_group := group)._internal, 0, offset)
            if data and data != last_data:
                lib.wgpuComputePassEncoderSetImmediates(encoder, 0, last_data := data, len(data))
        if rows:
            launch(encoder, columns, rows, 1)
        else:
            compute.dispatch_workgroups_indirect(columns, 0)


@functools.cache
def _map_callback() -> tuple[Any, Any, list[int]]:
    """What `wgpuBufferMapAsync` takes, the function that it needs kept, and where that reports."""
    native, outcomes = _native(), list[int]()
    callback = native.ffi.callback(
        "WGPUBufferMapCallback", lambda status, *_: outcomes.append(status)
    )
    mode = native.lib.WGPUCallbackMode_AllowProcessEvents
    return (
        native.ffi.new("WGPUBufferMapCallbackInfo *", {"mode": mode, "callback": callback}),
        callback,
        outcomes,
    )


@contextlib.contextmanager
def mapped(gpu: Any, buffer: Any, size: int, writing: bool) -> Iterator[np.ndarray]:
    """The first bytes of a buffer that no work uses, without wgpu's promises and its thread."""
    native, libf, (info, _, outcomes) = _native(), _raising(), _map_callback()
    mode = wgpu().MapMode.WRITE if writing else wgpu().MapMode.READ
    outcomes.clear()
    libf.wgpuBufferMapAsync(buffer._internal, mode, 0, size, info[0])
    while not outcomes:
        libf.wgpuDevicePoll(gpu._internal, False, native.ffi.NULL)
    if outcomes != [native.lib.WGPUMapAsyncStatus_Success]:
        raise DeviceLost("the device is lost, and its arrays with it: a transfer failed")
    try:
        start = libf.wgpuBufferGetMappedRange(buffer._internal, 0, size)
        yield np.frombuffer(native.ffi.buffer(start, size), np.uint8)
    finally:
        libf.wgpuBufferUnmap(buffer._internal)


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
