"""Brings an operator's arguments to the device, and its result back as their kind of array."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from pywgsl import DeviceArray, DeviceError, asarray, use_device

Operand = np.ndarray | DeviceArray


def _is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def operand(value: Any, name: str) -> Operand:
    """A device array as it is, and any other array as NumPy's."""
    if isinstance(value, DeviceArray):
        return value
    if _is_tensor(value):
        if value.requires_grad and sys.modules["torch"].is_grad_enabled():
            raise NotImplementedError(
                f"`{name}` requires grad, and the operators have no gradients; "
                "pass `.detach()`, or call them under `torch.no_grad()`"
            )
        return value.numpy(force=True)
    if not hasattr(value, "__array__") or isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"`{name}` must be an array, not {type(value).__name__}")
    return np.asarray(value)


def floats(value: Any, name: str) -> Operand:
    array = operand(value, name)
    if array.dtype.kind != "f" or array.dtype.itemsize != 4:
        raise TypeError(
            f"`{name}` must be float32, not {array.dtype}; "
            f"cast it with `{name}.astype(np.float32)`, or `{name}.float()` for a tensor"
        )
    return array


def run(compute: Callable[..., DeviceArray], given: tuple[Any, ...], *operands: Operand) -> Any:
    """`compute(*operands)` on the device. `given` are the caller's own arrays."""
    devices = {each.device for each in operands if isinstance(each, DeviceArray)}
    if len(devices) > 1:
        raise DeviceError(
            f"the arguments are on different devices: {' and '.join(map(str, devices))}"
        )
    if devices:
        with use_device(devices.pop()):
            return compute(*map(asarray, operands))
    result = compute(*map(asarray, operands))
    tensor = next(filter(_is_tensor, given), None)
    return result.numpy() if tensor is None else result.torch().to(tensor.device)
