"""`@planned`: runs a host function once for each kind of arguments, then only its launches."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ..compiler.shader import Shader
from .array import DeviceArray
from .caches import remember
from .commands import Command, Dispatch
from .device import Device, Listener, is_portable, listeners, listening
from .memory import Allocation, Form
from .selection import is_checked, use_device

F = TypeVar("F", bound=Callable[..., Any])
MAX_PLANS = 256


class _Unplannable(Exception):
    pass


def _key(value: Any, arrays: list[DeviceArray]) -> Any:
    """What a plan may depend on of an argument. Its device arrays are added to `arrays`."""
    cls = type(value)
    if cls is DeviceArray:
        arrays.append(value)
        return value._key or value._layout_key()
    if cls is int or cls is str or value is None:
        return value
    if isinstance(value, tuple | list):
        return cls, *[_key(each, arrays) for each in value]
    if isinstance(value, bool | enum.Enum | type | np.dtype):
        return cls, value
    if isinstance(value, float | np.number):
        return cls, repr(value)
    raise _Unplannable


class _Plan(Listener):
    """What one call did. Memory is named by its position: the arguments', then what it made."""

    def __init__(self, device: Device, arrays: list[DeviceArray]) -> None:
        self.device = device
        self.memories = [array._memory for array in arrays]
        self.sizes: list[tuple[int, Form]] = []
        self.steps: list[tuple[Any, Shader | None, list[Any], list[int]]] = []
        self.shaders: dict[Shader, None] = {}
        self.result: Any = None
        self.repeatable = True

    def allocated(self, memory: Allocation) -> None:
        self.memories.append(memory)
        self.sizes.append((memory.size, memory.form))
        self.repeatable &= memory.device is self.device

    def chose(self, shader: Shader) -> None:
        self.shaders[shader] = None
        self.repeatable &= not shader.prologue_prints

    def transferred(self, memory: Allocation, upward: bool) -> None:
        self.repeatable = False

    def queued(self, device: Device, command: Command, used: Sequence[Allocation]) -> None:
        places = {memory.buffer: position for position, memory in enumerate(self.memories)}
        if device is not self.device or not all(memory.buffer in places for memory in used):
            self.repeatable = False
            return
        own = list({places[memory.buffer] for memory in used})
        if isinstance(command, Dispatch):
            ranges = [(places[each[0]], *each[1:]) for each in command.ranges]
            self.steps.append((command.work, command.shader, ranges, own))
        else:
            fields = [(places.get(each), None if each in places else each) for each in command]
            self.steps.append((type(command), None, fields, own))

    def finish(self, result: Any, arrays: list[DeviceArray]) -> None:
        def template(value: Any) -> Any:
            if type(value) is tuple:
                return [template(each) for each in value]
            if isinstance(value, DeviceArray) and value._memory in self.memories:
                given = [position for position, each in enumerate(arrays) if each is value]
                view = value.shape, value.strides, value._offset, value.dtype
                return given[0] if given else (self.memories.index(value._memory), *view)
            self.repeatable &= value is None
            return None

        self.result = template(result)
        self.memories = []

    def repeat(self, arrays: list[DeviceArray], memories: list[Allocation]) -> Any:
        device = self.device
        for listener in listeners.get():
            for each in self.shaders:
                listener.chose(each)
        for size, form in self.sizes:
            memories.append(device._allocate(size, form))
        for command, shader, parts, own in self.steps:
            used = memories if len(own) == len(memories) else [memories[k] for k in own]
            if shader:
                ranges = tuple([(memories[k].buffer, start, size) for k, start, size in parts])
                device._dispatch(shader, ranges, command, used)
            else:
                fields = (value if k is None else memories[k].buffer for k, value in parts)
                device._queue(command(*fields), used)
        return _built(self.result, arrays, memories)


def _built(template: Any, arrays: list[DeviceArray], memories: list[Allocation]) -> Any:
    if type(template) is tuple:
        return DeviceArray(memories[template[0]], *template[1:])
    if type(template) is list:
        return tuple([_built(each, arrays, memories) for each in template])
    return None if template is None else arrays[template]


def planned(function: F) -> F:
    """Skip a host function's Python when it is called again with device arrays laid out the same.

    The first such call runs the function, on the arrays' device, and notes what it allocates and
    launches. Later calls do just that again, on their own arrays. So the function may depend only
    on its arguments, and may do nothing but check them, make arrays and views, and launch kernels.

    A call runs in full if it is given anything but device arrays, numbers, strings, None and tuples
    or lists of those, or if it moves data to or from the host.
    """
    plans: dict[Any, _Plan] = {}

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        arrays: list[DeviceArray] = []
        try:
            key = [_key(each, arrays) for each in args]
            for name in keywords:
                key += name, _key(keywords[name], arrays)
        except _Unplannable:
            arrays = []
        memories = [array._memory for array in arrays]
        devices = {memory.device for memory in memories}
        if len(devices) != 1:
            return function(*args, **keywords)
        device = devices.pop()
        if len(set(memories)) < len(memories):
            key += (
                *map(memories.index, memories),
                *map(list(map(id, arrays)).index, map(id, arrays)),
            )
        whole = (*key, len(args), device, is_checked.get(), is_portable.get())
        plan = plans.get(whole)
        if plan and all([each.still_valid() for each in plan.shaders]):  # noqa: C419  (a list is quicker)
            return plan.repeat(arrays, memories)
        plan = _Plan(device, arrays)
        with use_device(device), listening(plan):
            result = function(*args, **keywords)
        plan.finish(result, arrays)
        if plan.repeatable:
            remember(plans, whole, plan, MAX_PLANS)
        return result

    return cast(F, call)
