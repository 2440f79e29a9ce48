"""Brings an operator's arguments to the device, and its results back if they came from the host."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from pywgsl import DeviceArray, DeviceError, asarray, cdiv, use_device

Operand = np.ndarray | DeviceArray


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def refuse_tangent(tensor: Any) -> None:
    """PyTorch would take the forward-mode derivative of a registered operator to be zero."""
    torch = sys.modules["torch"]
    forward = torch.autograd.forward_ad
    if getattr(forward, "_current_level", 0) >= 0:
        if torch.compiler.is_compiling() or forward.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError("pywgsl's operators have no forward-mode derivatives")


def operand(value: Any, name: str) -> Operand:
    """A device array as it is, and any other array as NumPy's."""
    if isinstance(value, DeviceArray):
        return value
    if is_tensor(value):  # beside a device array, where autograd cannot follow
        if value.requires_grad and sys.modules["torch"].is_grad_enabled():
            raise TypeError(
                f"`{name}` requires grad, which a DeviceArray cannot carry; pass only tensors, "
                f"or `{name}.detach()`"
            )
        refuse_tangent(value)
        if value.dtype is sys.modules["torch"].bfloat16:
            raise TypeError(
                f"`{name}` is bfloat16, which a DeviceArray lacks; pass `{name}.float()`"
            )
        return value.numpy(force=True)
    if not hasattr(value, "__array__") or isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"`{name}` must be an array, not {type(value).__name__}")
    array = np.asarray(value)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def refuse(dtype: Any, name: str, supported: str) -> Exception:
    if dtype == np.float64:
        return TypeError(
            f"`{name}` is float64, in which a GPU cannot compute; "
            f"cast it with `{name}.astype(np.float32)`, or `{name}.float()` for a tensor"
        )
    return NotImplementedError(f"`{name}` must be {supported}, not {dtype}")


def floats(value: Any, name: str) -> Operand:
    array = operand(value, name)
    if array.dtype not in (np.float32, np.float16):
        raise refuse(array.dtype, name, "float32 or float16")
    return array


def gradient(value: Any, shape: tuple[int, ...]) -> Operand:
    array = floats(value, "grad_output")
    if array.shape != shape:
        raise RuntimeError(f"`grad_output` must have the output's shape {shape}, not {array.shape}")
    return array


def on_device(array: Operand) -> DeviceArray:
    """Upload an array with its axes in the order in which they lie, and repeated ones only once."""
    if isinstance(array, DeviceArray):
        return array
    compact = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
    order, back = memory_order(compact)
    return asarray(compact.transpose(order)).transpose(back).broadcast_to(array.shape)


def run(compute: Callable[..., Any], *operands: Operand, beside: Any = None) -> Any:
    """`compute(*operands)` on the device. `beside` is an argument of which no element is read."""
    devices = {each.device for each in (*operands, beside) if isinstance(each, DeviceArray)}
    if len(devices) > 1:
        raise DeviceError(
            f"the arguments are on different devices: {' and '.join(map(str, devices))}"
        )
    with use_device(*devices) if devices else contextlib.nullcontext():
        result = compute(*map(on_device, operands))
    if devices:
        return result
    if isinstance(result, tuple):
        return tuple(None if each is None else each.numpy() for each in result)
    return result.numpy()


def memory_order(array: Operand) -> tuple[list[int], list[int]]:
    """The axes from the slowest to the fastest, and the order that puts them back."""
    order = list(range(array.ndim))
    if 0 not in array.strides:
        # An axis of length 1 may have any stride, and stays where it is.
        moving = [axis for axis in order if array.shape[axis] > 1]
        for place, axis in zip(
            moving, sorted(moving, key=lambda k: -abs(array.strides[k])), strict=True
        ):
            order[place] = axis
    return order, np.argsort(order).tolist()


def can_bind(size: int, beside: DeviceArray) -> bool:
    """Whether so many bytes fit in one binding, wherever they start."""
    return size + 256 <= beside.device.limits["max-storage-buffer-binding-size"]


def evenly(count: int, most: int) -> int:
    """The size of the most even parts of `count`, when they are as few as `most` allows."""
    return cdiv(count, cdiv(count, most)) if count else 1
