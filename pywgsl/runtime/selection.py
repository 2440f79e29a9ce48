"""Which device the work goes to, and whether it is checked."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from ..errors import DeviceError
from .device import Device
from .safety import locked

_BACKENDS = {"vulkan": "Vulkan", "metal": "Metal", "d3d12": "D3D12", "gl": "OpenGL"}
_KINDS = ["DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU"]
_FEATURES = {"subgroup", "shader-float32-atomic", "timestamp-query"}

_chosen: ContextVar[Device | None] = ContextVar("device", default=None)
_named: dict[str, Device] = {}
_opened: dict[Any, Device] = {}
"""By wgpu's adapter or device."""

is_checked: ContextVar[bool] = ContextVar(
    "checked", default=os.environ.get("PYWGSL_CHECK", "0") not in ("", "0")
)


@functools.cache
def _adapters() -> list[Any]:
    """Every adapter, fastest first."""
    import wgpu

    # Without this variable Mesa prints a complaint that has nothing to do with computing.
    quiet = sys.platform == "linux" and not os.environ.get("XDG_RUNTIME_DIR")
    if quiet:
        os.environ["XDG_RUNTIME_DIR"] = tempfile.gettempdir()
    try:
        found = wgpu.gpu.enumerate_adapters_sync()
    finally:
        if quiet:
            del os.environ["XDG_RUNTIME_DIR"]

    def rank(adapter: Any) -> tuple[int, bool]:
        kind = adapter.info["adapter_type"]
        return _KINDS.index(kind if kind in _KINDS else "Unknown"), adapter.info[
            "backend_type"
        ] == "OpenGL"

    return sorted(found, key=rank)


def _open(name: str) -> Device:
    with locked():
        adapters, wanted = _adapters(), name.lower()
        for adapter in adapters:
            info = adapter.info
            if (
                info["backend_type"] == _BACKENDS[wanted]
                if wanted in _BACKENDS
                else wanted in info["device"].lower()
            ):
                if adapter not in _opened:
                    gpu = adapter.request_device_sync(
                        required_features=sorted(_FEATURES & adapter.features)
                    )
                    _opened[adapter] = _opened[gpu] = Device(gpu)
                _named[name] = _opened[adapter]
                return _named[name]
    if not adapters:
        raise DeviceError(
            "no GPU or software adapter was found. Install your GPU's driver; on Debian or Ubuntu "
            "without a GPU, `apt-get install mesa-vulkan-drivers libvulkan1` gives a software one."
        )
    there = ", ".join(f"{each.info['device']} ({each.info['backend_type']})" for each in adapters)
    raise DeviceError(f"no device matches {name!r}; this machine has {there}")


@functools.cache
def _default_name() -> str:
    return os.environ.get("PYWGSL_DEVICE", "")


def current_device() -> Device:
    """The device that `use_device` or `PYWGSL_DEVICE` chose, or else the fastest."""
    return _chosen.get() or _named.get(name := _default_name()) or _open(name)


@contextlib.contextmanager
def use_device(device: Any) -> Iterator[Device]:
    """Within the `with` block, put new arrays, and calls on host arrays, on this device.

    It is "vulkan", "metal", "d3d12", "gl", part of an adapter's name, a `Device`, or an existing
    `wgpu.GPUDevice`. A call with device arrays always runs where they are.
    """
    if isinstance(device, str):
        device = _named.get(device) or _open(device)
    elif not isinstance(device, Device):
        import wgpu

        if not isinstance(device, wgpu.GPUDevice):
            raise TypeError(
                f"use_device takes a name or a wgpu.GPUDevice, not {type(device).__name__}"
            )
        with locked():
            if device not in _opened:
                _opened[device] = Device(device)
            device = _opened[device]
    token = _chosen.set(device)
    try:
        yield device
    finally:
        _chosen.reset(token)


def synchronize() -> None:
    """Wait for all queued work on every device, and raise what a kernel raised."""
    for device in dict.fromkeys(list(_opened.values())):
        device.synchronize()


@contextlib.contextmanager
def checked() -> Iterator[None]:
    """Within the `with` block, kernels raise Python's exceptions for their faults.

    A fault surfaces at the next wait, and at the latest when the block ends.
    """
    token = is_checked.set(True)
    try:
        yield
    finally:
        is_checked.reset(token)
    synchronize()
