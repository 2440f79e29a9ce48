"""Finds the tensors among a call's arguments, and tells whether PyTorch has to see the call."""

from __future__ import annotations

import builtins
import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..frontend.values import as_record, assemble, parts_of
from ..runtime.array import DeviceArray

Path = tuple[int, ...]
_PYTHONS = (builtins, "min", min), (builtins, "max", max), (math, "pow", math.pow)


@contextlib.contextmanager
def pythons_builtins() -> Iterator[None]:
    """`torch.export` replaces these while it traces, and the compiler knows them by identity."""
    with contextlib.ExitStack() as undo:
        for module, name, own in _PYTHONS:
            undo.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, own)
        yield


def parts(value: Any) -> list[Any] | None:
    found = parts_of(as_record(value))
    return None if found is None else list(found.values())


def leaves_at(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The leaves of tuples, lists and records, each with the positions that lead to it."""
    if (found := parts(value)) is None:
        yield path, value
    for position, part in enumerate(found or ()):
        yield from leaves_at(part, (*path, position))


def mapped(value: Any, change: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    if (found := parts(value)) is None:
        return change(path, value)
    return assemble(type(value), [mapped(x, change, (*path, k)) for k, x in enumerate(found)])


def part_at(value: Any, path: Path) -> Any:
    """None stands for any value of Nones."""
    for position in path:
        value = None if value is None else (parts(value) or [])[position]
    return value


def is_traced(tensor: Any) -> bool:
    """Whether it only stands for a tensor, while PyTorch makes a graph."""
    return sys.modules["torch"]._subclasses.fake_tensor.is_fake(tensor)


def any_followed(values: Any) -> bool:
    """Whether autograd, a transform or a tracer follows one of them, or autocast may have."""
    if (torch := sys.modules.get("torch")) is None:
        return False
    if DeviceArray in map(type, values):
        return False
    kinds = torch.Tensor, DeviceArray
    found: list[Any] = [x for _, x in leaves_at(values) if isinstance(x, kinds)]
    return DeviceArray not in map(type, found) and any(
        (each.requires_grad and torch.is_grad_enabled())
        or torch._C._functorch.is_functorch_wrapped_tensor(each)
        or is_traced(each)
        or torch.autograd.forward_ad.unpack_dual(each).tangent is not None
        or (each.itemsize == 2 and torch.is_autocast_enabled(each.device.type))
        for each in found
    )
