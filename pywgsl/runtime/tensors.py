"""Host arrays: NumPy's, torch's, and whatever converts to one. Torch is imported on demand."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from ..language.datatypes import BF16
from ..language.elements import dtype_of, element_of

F = TypeVar("F", bound=Callable[..., Any])


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def needs_grad(value: Any) -> bool:
    return bool(is_tensor(value) and value.requires_grad and sys.modules["torch"].is_grad_enabled())


def untraced(function: F) -> F:
    """The function, with `torch.compile` turned off in it if that is on.

    After a graph break Dynamo compiles every frame that it meets. Through the compiler that takes
    many seconds. Its emulation of NumPy also fails on a transfer's memory, and misreads bits.
    """
    if "torch._dynamo" not in sys.modules:
        return function
    torch = sys.modules["torch"]
    if not torch.compiler.is_dynamo_compiling():
        # PyTorch has no public way to ask this, and older releases have none.
        if not getattr(torch._C._dynamo.eval_frame, "get_eval_frame_callback", bool)():
            return function
    return cast(F, torch.compiler.disable(function))


def host_array(value: Any) -> np.ndarray | None:
    """`value` as a NumPy array, in place if it is on the host; None if it is no array."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask; pass `x.filled(value)`")
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if is_tensor(value):
        if value.dtype is (torch := sys.modules["torch"]).bfloat16:
            return value.view(torch.int16).numpy(force=True).view(dtype_of(BF16))
        try:
            return value.numpy(force=True)
        except TypeError as error:
            raise TypeError(f"this {value.dtype} tensor has no NumPy form: {error}") from None
    if any(hasattr(value, name) for name in ("__array__", "__array_interface__")) or isinstance(
        value, memoryview
    ):
        return np.asarray(value)
    return np.from_dlpack(value) if hasattr(value, "__dlpack__") else None


def import_torch(needed_by: str) -> Any:
    try:
        import torch
    except ImportError as error:
        raise ImportError(f"{needed_by} needs PyTorch: `pip install 'pywgsl[torch]'`") from error
    return torch


def as_tensor(array: np.ndarray) -> Any:
    torch = import_torch("A tensor")
    if element_of(array.dtype) is BF16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def like_tensor(result: np.ndarray, example: Any) -> Any:
    """A tensor with these values, on the device of the tensor `example`."""
    return as_tensor(result).to(example.device)
