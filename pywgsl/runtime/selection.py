"""Which device the work goes to, and whether it is checked."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ..errors import DeviceError
from .contexts import context, setting
from .device import Device, Driver, may_transfer
from .gpu.adapter import DeviceLost, adapters, backend_of, guarded, wgpu
from .gpu.locking import locked

if TYPE_CHECKING:
    from .gpu.device import GpuDevice

_BACKENDS = ("vulkan", "metal", "d3d12", "gl")
FEATURES = {"immediates", "subgroup", "shader-f16", "shader-float32-atomic", "timestamp-query"}

chosen: ContextVar[Driver | None] = ContextVar("device", default=None)
_named: dict[str, Driver] = {}
_opened: dict[Any, Driver] = {}
"""By wgpu's adapter or device, or "sim"."""
_GET_A_DRIVER = (
    "Install your GPU's driver; on Debian or Ubuntu without a GPU, "
    "`apt-get install mesa-vulkan-drivers libvulkan1` gives a software one."
)

is_checked: ContextVar[bool] = ContextVar(
    "checked", default=os.environ.get("PYWGSL_CHECK", "0") not in ("", "0")
)


def _simulator() -> Driver:
    from .sim import SimulatedDevice

    return _opened.get("sim") or _opened.setdefault("sim", SimulatedDevice())


def _open(name: str) -> Driver:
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
                    with guarded(f"opening {adapter.info['device']}"):
                        gpu = adapter.request_device_sync(required_features=features)
                    _opened[adapter] = wrapped(gpu)
                return _opened[adapter]
    if not found and not name:
        text = "no GPU was found, so kernels run in the simulator, which is slow. "
        warnings.warn(text + _GET_A_DRIVER, RuntimeWarning, stacklevel=2)
        return _simulator()
    if not found:
        raise DeviceError(f"no device matches {name!r}: there is only 'sim'. {_GET_A_DRIVER}")
    there = ", ".join(f"{each.info['device']} ({backend_of(each)})" for each in found)
    raise DeviceError(f"no device matches {name!r}; this machine has {there} and sim")


def _device_named(name: str) -> Driver:
    return _named.get(name) or _named.setdefault(name, _open(name))


def wrapped(gpu: Any) -> GpuDevice:
    """The one device for a `wgpu.GPUDevice`."""
    from .gpu.device import GpuDevice

    with locked():
        if not isinstance(device := _opened.get(gpu), GpuDevice):
            device = _opened[gpu] = GpuDevice(gpu)
        return device


@functools.cache
def _default_name() -> str:
    return os.environ.get("PYWGSL_DEVICE", "")


def current_driver() -> Driver:
    return chosen.get() or _device_named(_default_name())


def current_device() -> Device:
    """The device that `use_device` or `PYWGSL_DEVICE` chose, or else the fastest."""
    return current_driver()


@context
def use_device(device: Any) -> Iterator[Device]:
    """Within the `with` block, put new arrays, and calls on host arrays, on this device.

    It is "vulkan", "metal", "d3d12", "gl", "sim", part of an adapter's name, a `Device`, or an
    existing `wgpu.GPUDevice`. A call with device arrays always runs where they are.
    """
    if isinstance(device, str):
        device = _device_named(device)
    elif not isinstance(device, Driver):
        if not isinstance(device, wgpu().GPUDevice):
            raise TypeError(
                f"use_device takes a name or a wgpu.GPUDevice, not {type(device).__name__}"
            )
        device = wrapped(device)
    with setting(chosen, device):
        yield device


def opened_devices() -> list[Driver]:
    return list(dict.fromkeys(list(_opened.values())))


def synchronize() -> None:
    """Wait for all queued work on every device, and raise what a kernel raised."""
    for device in opened_devices():
        try:
            device.synchronize()
        except DeviceLost:
            if device is (
                chosen.get() or _named.get(_default_name())
            ):  # else it would bar the rest
                raise


@context
def checked() -> Iterator[None]:
    """Within the `with` block, kernels raise Python's exceptions for their faults.

    A fault surfaces at the next wait, and at the latest when the block ends.
    """
    with setting(is_checked, True):
        yield
    synchronize()


@context
def no_transfers() -> Iterator[None]:
    """Within the `with` block, a copy of an array to or from a device raises `DeviceError`.

    `==` and `!=` on device arrays then give device arrays.
    """
    with setting(may_transfer, False):
        yield
