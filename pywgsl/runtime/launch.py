"""One call of a kernel, from its checked arguments to queued work and back."""

from __future__ import annotations

import struct
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..compiler.arguments import Layout, Target
from ..compiler.shader import Shader
from ..errors import DeviceError
from ..language.types import I32_MAX, I32_MIN
from .array import DeviceArray
from .commands import Work, folded
from .device import Device, listeners
from .host_arrays import check_writable, uploaded, write_back
from .memory import Allocation
from .parameters import ArrayArgument, Call
from .placement import place, share_bindings
from .selection import chosen, current_device, is_checked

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
    if (asked := chosen.get()) and asked.backend == "sim" != device.backend:
        text = f"this call is not simulated, because its arrays are on {device.name}; pass NumPy "
        warnings.warn(text + "arrays, or make them inside `use_device`", RuntimeWarning, 3)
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
    outputs = [k for k, x in enumerate(arrays) if type(x) is not DeviceArray and shader.written[k]]
    for k in outputs:
        check_writable(arguments[k])
    arrays = uploaded(device, arguments, shader.written)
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
