"""Which device the work goes to, and whether it is checked."""

from __future__ import annotations

import functools
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from ..errors import DeviceError
from .blocks import block
from .device import Device, setting
from .gpu import GpuDevice, backend_of
from .safety import locked

_BACKENDS = ("vulkan", "metal", "d3d12", "gl")
_KINDS = ["DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU"]
FEATURES = {"subgroup", "shader-float32-atomic", "timestamp-query"}

chosen: ContextVar[Device | None] = ContextVar("device", default=None)
_named: dict[str, Device] = {}
_opened: dict[Any, Device] = {}
"""By wgpu's adapter or device, or "sim"."""
_GET_A_DRIVER = (
    "Install your GPU's driver; on Debian or Ubuntu without a GPU, "
    "`apt-get install mesa-vulkan-drivers libvulkan1` gives a software one."
)

is_checked: ContextVar[bool] = ContextVar(
    "checked", default=os.environ.get("PYWGSL_CHECK", "0") not in ("", "0")
)


@functools.cache
def adapters() -> list[Any]:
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
        order = _KINDS.index(kind if kind in _KINDS else "Unknown")
        return order, backend_of(adapter) == "gl"

    return sorted(found, key=rank)


def _simulator() -> Device:
    from .simulated import SimulatedDevice

    return _opened.get("sim") or _opened.setdefault("sim", SimulatedDevice())


def _open(name: str) -> Device:
    wanted = name.lower()
    if wanted in ("sim", "simulator"):
        return _simulator()
    with locked():
        found = adapters()
        for adapter in found:
            if (
                backend_of(adapter) == wanted
                if wanted in _BACKENDS
                else wanted in adapter.info["device"].lower()
            ):
                if adapter not in _opened:
                    features = sorted(FEATURES & adapter.features)
                    _opened[adapter] = wrapped(
                        adapter.request_device_sync(required_features=features)
                    )
                return _opened[adapter]
    if not found and not name:
        text = "no GPU was found, so kernels run in the simulator, which is slow. "
        warnings.warn(text + _GET_A_DRIVER, RuntimeWarning, stacklevel=2)
        return _simulator()
    if not found:
        raise DeviceError(f"no device matches {name!r}: there is only 'sim'. {_GET_A_DRIVER}")
    there = ", ".join(f"{each.info['device']} ({backend_of(each)})" for each in found)
    raise DeviceError(f"no device matches {name!r}; this machine has {there} and sim")


def _device_named(name: str) -> Device:
    return _named.get(name) or _named.setdefault(name, _open(name))


def wrapped(gpu: Any) -> GpuDevice:
    """The one device for a `wgpu.GPUDevice`."""
    with locked():
        if not isinstance(device := _opened.get(gpu), GpuDevice):
            device = _opened[gpu] = GpuDevice(gpu)
        return device


@functools.cache
def _default_name() -> str:
    return os.environ.get("PYWGSL_DEVICE", "")


def current_device() -> Device:
    """The device that `use_device` or `PYWGSL_DEVICE` chose, or else the fastest."""
    return chosen.get() or _device_named(_default_name())


@block
def use_device(device: Any) -> Iterator[Device]:
    """Within the `with` block, put new arrays, and calls on host arrays, on this device.

    It is "vulkan", "metal", "d3d12", "gl", "sim", part of an adapter's name, a `Device`, or an
    existing `wgpu.GPUDevice`. A call with device arrays always runs where they are.
    """
    if isinstance(device, str):
        device = _device_named(device)
    elif not isinstance(device, Device):
        import wgpu

        if not isinstance(device, wgpu.GPUDevice):
            raise TypeError(
                f"use_device takes a name or a wgpu.GPUDevice, not {type(device).__name__}"
            )
        device = wrapped(device)
    with setting(chosen, device):
        yield device


def synchronize() -> None:
    """Wait for all queued work on every device, and raise what a kernel raised."""
    for device in dict.fromkeys(list(_opened.values())):
        device.synchronize()


@block
def checked() -> Iterator[None]:
    """Within the `with` block, kernels raise Python's exceptions for their faults.

    A fault surfaces at the next wait, and at the latest when the block ends.
    """
    with setting(is_checked, True):
        yield
    synchronize()
