"""`@planned`: runs a host function once for each kind of arguments, then only its launches."""

from __future__ import annotations

import contextlib
import enum
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from ..caches import remember
from ..runtime.array import DeviceArray
from ..runtime.commands import (
    Allocated,
    Called,
    Capture,
    Command,
    Transferred,
    Work,
    calling,
    captures,
    note,
)
from ..runtime.device import is_portable
from ..runtime.memory import Allocation
from ..runtime.selection import is_checked, use_device
from .reads import globals_read_by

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


class _Plan:
    """What one call did. Memory is named by its position: the arguments', then what it made."""

    def __init__(self, commands: list[Command], arrays: list[DeviceArray], result: Any) -> None:
        made = [each.memories[0] for each in commands if type(each) is Allocated]
        memories = [*(array._memory for array in arrays), *made]
        self.device, self.sizes = memories[0].device, [(x.size, x.contents) for x in made]
        places = {memory: position for position, memory in enumerate(memories)}
        self.steps = []
        for command in commands:
            foreign = any(x not in places or x.device is not self.device for x in command.memories)
            if (
                foreign
                or type(command) is Transferred
                or (type(command) is Called and command.obstacle)
            ):
                raise _Unplannable
            if isinstance(command, Work):
                self.steps.append(
                    (type(command), [places[x] for x in command.memories], command[1:])
                )
        self.tests = list({each.still_valid for each in commands if type(each) is Called})

        def template(value: Any) -> Any:
            if type(value) is tuple:
                return [template(each) for each in value]
            if isinstance(value, DeviceArray) and value._memory in places:
                given = [position for position, each in enumerate(arrays) if each is value]
                view = value.shape, value.strides, value._offset, value.dtype
                return given[0] if given else (places[value._memory], *view)
            if value is not None:
                raise _Unplannable
            return None

        self.result = template(result)

    def still_valid(self) -> bool:
        return all([test() for test in self.tests])  # noqa: C419  (a list is quicker)

    def repeat(self, arrays: list[DeviceArray], memories: list[Allocation]) -> Any:
        device = self.device
        for size, contents in self.sizes:
            memories.append(device.allocate(size, contents))
        for cls, places, rest in self.steps:
            device.queue(tuple.__new__(cls, (tuple([memories[k] for k in places]), *rest)))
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
    launches. Later calls do just that again, on their own arrays. So the function may do nothing
    but check its arguments, make arrays and views, and launch kernels. It runs again if a global
    that it names has changed, or an attribute or item of one.

    A call runs in full if it is given anything but device arrays, numbers, strings, None and tuples
    or lists of those, or if it moves data to or from the host.
    """
    plans: dict[Any, _Plan] = {}
    name = getattr(function, "__name__", "")

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        arrays: list[DeviceArray] = []
        try:
            key = [_key(each, arrays) for each in args]
            for keyword in keywords:
                key += keyword, _key(keywords[keyword], arrays)
        except _Unplannable:
            arrays = []
        memories = [array._memory for array in arrays]
        devices = {memory.device for memory in memories}
        if len(devices) != 1:
            with calling(name, (args, keywords)):
                return function(*args, **keywords)
        device = devices.pop()
        if len(set(memories)) < len(memories):
            key += (
                *map(memories.index, memories),
                *map(list(map(id, arrays)).index, map(id, arrays)),
            )
        whole = (*key, len(args), device, is_checked.get(), is_portable.get())
        plan = plans.get(whole)
        if plan and plan.still_valid():
            if not captures.get():
                return plan.repeat(arrays, memories)
            with calling(name, (args, keywords), plan.still_valid):
                return plan.repeat(arrays, memories)
        with use_device(device), Capture() as capture, calling(name, (args, keywords)):
            result = function(*args, **keywords)
        with contextlib.suppress(_Unplannable):
            plan = _Plan(capture.commands, arrays, result)
            if unchanged := globals_read_by(function):
                plan.tests.append(unchanged)
                note(Called((), name, None, unchanged))  # for a plan around this one
            remember(plans, whole, plan, MAX_PLANS)
        return result

    return cast(F, call)
