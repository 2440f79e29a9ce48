"""One call of a kernel, from its checked arguments to queued work and back."""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..compiler.arguments import Layout, Target
from ..compiler.shader import Shader
from ..errors import DeviceError
from ..language.types import I32_MAX, I32_MIN
from . import strides as views
from .array import DeviceArray, storable, upload
from .commands import Work, folded
from .device import Device, listeners
from .memory import Allocation
from .parameters import ArrayArgument, Call
from .placement import place, share_bindings
from .selection import current_device, is_checked
from .tensors import is_tensor

Compile = Callable[[tuple[Layout, ...], Target], Shader]


def host_layout(argument: ArrayArgument) -> Layout:
    """The layout that a host array has once it is uploaded."""
    element, array = argument.element, argument.array
    rank = array.ndim - (0 if array.dtype.names else len(element.shape))
    return Layout(element, rank, gathered=element.shape not in ((), (2,), (4,)))


def device_of(arrays: Sequence[tuple[str, Any]]) -> Device:
    """Where a call on these named arrays runs."""
    device, first = None, ""
    for name, array in arrays:
        if type(array) is DeviceArray:
            if device is None:
                device, first = array._memory.device, name
            elif array._memory.device is not device:
                raise DeviceError(
                    f"`{first}` is on {device} but `{name}` is on {array.device}; "
                    "move one with `asarray` inside `use_device`"
                )
    return device or current_device()


def launch(call: Call, compiled: Compile) -> Prepared | None:
    """Run a call. If it has only device arrays, the result serves for others laid out the same."""
    arguments = call.arrays
    device = device_of([argument[:2] for argument in arguments])
    target = device._targets[is_checked.get()]
    arrays = [argument.array for argument in arguments]
    if all(type(array) is DeviceArray for array in arrays):
        return _queue(device, call, arrays, compiled, target)

    layouts = [
        place(each.array, each.element).layout
        if type(each.array) is DeviceArray
        else host_layout(each)
        for each in arguments
    ]
    shader = compiled(tuple(layouts), target)
    on_host = [k for k, array in enumerate(arrays) if type(array) is not DeviceArray]
    outputs = [k for k in on_host if shader.written[k]]
    for k in outputs:
        check_writable(arguments[k])
    for group in _overlapping(arrays, on_host, outputs):
        for k, uploaded in zip(group, _upload(device, [arguments[k] for k in group]), strict=True):
            arrays[k] = uploaded
    _queue(device, call, arrays, compiled, target)
    if shader.reports or shader.program:
        device.synchronize()
    # Everything comes down before anything is written, so a failure leaves the arrays as they were.
    for k, result in [(k, arrays[k].numpy()) for k in outputs]:
        write_back(arguments[k], result)
    return None


class Prepared(NamedTuple):
    """A launch, but for its scalars and its buffers."""

    device: Device
    shader: Shader
    geometry: tuple[int, ...]
    """The arrays' layouts and the shader's number, which follow the scalars into the prologue."""
    bindings: list[tuple[int, int, int]]
    """Which array's buffer, from where and how much of it."""

    def queue(self, scalars: Sequence[Any], memories: Sequence[Allocation]) -> None:
        device, shader, geometry, bindings = self
        for listener in listeners.get():
            listener.chose(shader)
        if work := work_for(shader, (*scalars, *geometry)):
            ranges = tuple([(memories[k].buffer, start, size) for k, start, size in bindings])
            device._dispatch(shader, ranges, work, memories)


def work_for(shader: Shader, inputs: tuple[Any, ...]) -> Work | None:
    """Run the prologue. There is no work if it returns, or if its loop is empty."""
    count, values = shader.prologue(*inputs) or (0, ())
    if count <= 0:
        return None
    unit = 1 if shader.grouped else shader.workgroup_size
    columns, rows = folded(-(-count // unit))
    if rows * columns * unit > I32_MAX:
        raise DeviceError(
            f"`{shader.name}` would run {count:,} {'workgroups' if shader.grouped else 'threads'}, "
            "more than a 32-bit index can count; let each do several elements, or launch in parts"
        )
    try:
        return shader.uniform_layout.pack(*values), columns, rows, inputs
    except (struct.error, OverflowError):
        return shader.uniform_layout.pack(*_fitted(shader, values)), columns, rows, inputs


def _queue(
    device: Device, call: Call, arrays: list[DeviceArray], compiled: Compile, target: Target
) -> Prepared:
    placements = [
        place(x, argument.element) for x, argument in zip(arrays, call.arrays, strict=True)
    ]
    shader = compiled(tuple([each.layout for each in placements]), target)
    used = [array._memory for array in arrays]
    if len(set(used)) < len(used):
        share_bindings(arrays, placements, shader.written)
        shader = compiled(tuple([each.layout for each in placements]), target)
    device._admit(shader)
    geometry: list[int] = []
    for placed, writes, argument in zip(placements, shader.written, call.arrays, strict=True):
        if writes and placed.broadcast:
            raise ValueError(
                f"the kernel writes `{argument.name}`, which is a broadcast view; pass a copy"
            )
        if placed.end > device._largest_binding:
            raise DeviceError(
                f"`{argument.name}` spans {placed.end:,} bytes, over this device's "
                f"max-storage-buffer-binding-size of {device._largest_binding:,}; pass it in "
                "`pieces`"
            )
        geometry += placed.geometry
    bound = [each.array for each in shader.bindings if each.array is not None]
    bindings = [(k, *placements[k].binding[1:]) for k in bound]
    prepared = Prepared(device, shader, (*geometry, shader.number), bindings)
    prepared.queue(call.scalars, used)
    return prepared


def _fitted(shader: Shader, values: Sequence[Any]) -> list[Any]:
    """Floats that are too large for f32 become inf. An int that does not fit is an error."""
    for (name, _), value in zip(shader.uniforms, values, strict=True):
        if type(value) is int and not I32_MIN <= value <= I32_MAX:
            raise OverflowError(
                f"`{name}` in `{shader.name}` is {value}, which does not fit in an i32"
            )
    with np.errstate(over="ignore"):
        return [np.float32(value) if type(value) is float else value for value in values]


def check_writable(argument: ArrayArgument) -> None:
    array, given = argument.array, argument.given
    problem = ""
    if is_tensor(given):
        problem = "a tensor that requires grad; pass `.detach()`" if given.requires_grad else ""
        if given.is_inference() and not sys.modules["torch"].is_inference_mode_enabled():
            problem = "an inference tensor; pass a `.clone()`"
    elif (
        not isinstance(given, np.ndarray) and array.flags.owndata and array is not np.asarray(given)
    ):
        problem = f"a {type(given).__name__} that only lends a copy of itself; pass a NumPy array"
    if views.repeats(array.shape, array.strides):
        problem = "a broadcast view; pass a copy"
    elif not array.flags.writeable:
        problem = "read-only; pass a copy"
    if problem:
        raise ValueError(f"the kernel writes `{argument.name}`, which is {problem}")


def write_back(argument: ArrayArgument, result: np.ndarray) -> None:
    if is_tensor(argument.given):  # this also reaches other devices, and autograd's version counter
        argument.given.copy_(sys.modules["torch"].from_numpy(result))
    else:
        argument.array[...] = result


def _overlapping(arrays: Sequence[Any], on_host: list[int], outputs: list[int]) -> list[list[int]]:
    """The host arrays in groups, each of which has to stay one piece of memory."""
    groups = {k: [k] for k in on_host}
    for k in outputs:
        for other in on_host:
            if groups[other] is not groups[k] and _overlap(arrays[k], arrays[other]):
                merged = sorted(groups[k] + groups[other])
                groups.update(dict.fromkeys(merged, merged))
    return [group for k, group in groups.items() if k == group[0]]


def _overlap(a: np.ndarray, b: np.ndarray) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=10_000))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def narrowed(array: np.ndarray, name: str) -> np.dtype[Any]:
    """The dtype to upload a host array in: int64 becomes i32, if every element fits."""
    dtype = storable(array.dtype)
    if dtype != np.int64:
        return dtype
    check_fits(array, np.dtype(np.int32), name)
    return np.dtype(np.int32)


def check_fits(array: np.ndarray, dtype: np.dtype[Any], name: str) -> None:
    """Refuse integers that would wrap in an integer dtype."""
    if array.size and not np.can_cast(array.dtype, dtype):
        for extreme in (int(array.min()), int(array.max())):
            if not np.iinfo(dtype).min <= extreme <= np.iinfo(dtype).max:
                raise OverflowError(f"`{name}` holds {extreme}, which does not fit in {dtype}")


def _upload(device: Device, group: list[ArrayArgument]) -> list[DeviceArray]:
    arrays = [each.array for each in group]
    starts = [array.__array_interface__["data"][0] for array in arrays] if len(group) > 1 else [0]
    if (
        len({(start, x.shape, x.strides, x.dtype) for start, x in zip(starts, arrays, strict=True)})
        == 1
    ):
        return [upload(device, arrays[0], narrowed(arrays[0], group[0].name))] * len(group)
    if any(narrowed(each.array, each.name) != each.array.dtype for each in group):
        names = " and ".join(f"`{each.name}`" for each in group)
        raise ValueError(
            f"{names} overlap, so they cannot be converted one by one; convert their base array"
        )
    extents = [
        views.extent(x.shape, x.strides, start, x.itemsize)
        for start, x in zip(starts, arrays, strict=True)
    ]
    low, high = min(low for low, _ in extents), max(high for _, high in extents)
    low -= low % 4  # which keeps each array aligned, and stays within the same page
    whole = upload(device, np.asarray(_Bytes(low, high - low)), np.dtype(np.uint8))
    return [
        DeviceArray(whole._memory, x.shape, x.strides, start - low, x.dtype)
        for start, x in zip(starts, arrays, strict=True)
    ]


class _Bytes:
    """The host memory that some overlapping arrays span."""

    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {
            "data": (address, True),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }
