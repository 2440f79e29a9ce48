"""Checks an operator's arrays, brings them to the device, and its results back to the host."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from pywgsl import ArrayND, DeviceArray, DeviceError, Kernel, asarray, use_device

from ._layout import memory_order

Operand = np.ndarray | DeviceArray
FLOATS = {np.dtype(np.float32), np.dtype(np.float16)}


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def refuse_tangent(tensor: Any) -> None:
    """PyTorch would take the forward-mode derivative of a registered operator to be zero."""
    torch = sys.modules["torch"]
    forward = torch.autograd.forward_ad
    if getattr(forward, "_current_level", 0) >= 0:
        if torch.compiler.is_compiling() or forward.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError(
                "this call has no forward-mode derivative; those of "
                "the four operators in `pywgsl.ops` have, on tensors and outside torch.compile"
            )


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
                f"`{name}` is bfloat16, which needs all arguments to be tensors; pass "
                f"`{name}.float()`"
            )
        return value.numpy(force=True)
    if not hasattr(value, "__array__") or isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"`{name}` must be an array, not {type(value).__name__}")
    array = np.asarray(value)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def are_ready(a: Any, a_dtypes: set[Any], b: Any, b_dtypes: set[Any]) -> bool:
    """Whether a kernel takes these as they are. Finding that out by `run` slows a short call."""
    return type(a) is type(b) is DeviceArray and a.dtype in a_dtypes and b.dtype in b_dtypes


def refuse(dtype: Any, name: str, supported: str) -> Exception:
    if dtype == np.float64:
        return TypeError(
            f"`{name}` is float64, in which a GPU cannot compute; "
            f"cast it with `{name}.astype(np.float32)`, or `{name}.float()` for a tensor"
        )
    return NotImplementedError(f"`{name}` must be {supported}, not {dtype}")


def floats(value: Any, name: str) -> Operand:
    array = value if type(value) is DeviceArray else operand(value, name)
    if array.dtype not in FLOATS:
        raise refuse(array.dtype, name, "float32 or float16")
    return array


def dtype_name(array: Any) -> str:
    """Of an array in a kernel, a NumPy or device array, or a tensor."""
    if isinstance(array, ArrayND):
        return array.dtype.name
    return str(array.dtype).removeprefix("torch.")


def check_floats(dtype: Any, name: str) -> None:
    if dtype.name not in ("float32", "float16"):
        raise NotImplementedError(f"`{name}` must be float32 or float16, not {dtype.name}")


def check_gradient(grad: Any, shape: tuple[int, ...]) -> None:
    check_floats(grad.dtype, "grad_output")
    if grad.shape != shape:
        raise RuntimeError(f"`grad_output` must have the output's shape {shape}, not {grad.shape}")


def on_device(array: Operand) -> DeviceArray:
    """Upload an array with its axes in the order in which they lie, and repeated ones only once."""
    if isinstance(array, DeviceArray):
        return array
    compact = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
    order, back = memory_order(compact)
    return asarray(compact.transpose(order)).transpose(back).broadcast_to(array.shape)


def run(program: Kernel, operands: Sequence[Operand], *options: Any, beside: Any = None) -> Any:
    """`program(*operands, *options)`. `beside` is an argument of which no element is read."""
    if beside is None and np.ndarray not in map(type, operands):  # a kernel checks their devices
        return program(*operands, *options)
    devices = {each.device for each in (*operands, beside) if type(each) is DeviceArray}
    if len(devices) > 1:
        raise DeviceError(
            f"the arguments are on different devices: {' and '.join(map(str, devices))}"
        )
    if np.ndarray not in map(type, operands):
        return program(*operands, *options)
    with use_device(*devices) if devices else contextlib.nullcontext():
        result = program(*map(on_device, operands), *options)
    if devices:
        return result
    if isinstance(result, tuple):
        return tuple(None if each is None else each.numpy() for each in result)
    return result.numpy()
