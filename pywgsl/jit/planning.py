"""Plans: host code runs once for each kind of arguments, and then only its launches are
repeated."""

from __future__ import annotations

import enum
import functools
import operator
import weakref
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
    Dispatch,
    Routine,
    Transferred,
    Work,
    always_valid,
    calling,
    captures,
    note,
)
from ..runtime.contexts import setting
from ..runtime.device import is_portable
from ..runtime.memory import Allocation
from ..runtime.selection import chosen, is_checked
from ..runtime.tensors import untraced
from .buffers import Life, owners
from .reads import globals_read_by

F = TypeVar("F", bound=Callable[..., Any])
MAX_PLANS = 256
_THEMSELVES = frozenset((int, str, type(None)))


class _Unplannable(Exception):
    pass


def _key(value: Any, arrays: list[DeviceArray]) -> Any:
    """What a plan may depend on of an argument. Its device arrays are added to `arrays`."""
    cls = type(value)
    if cls is DeviceArray:
        arrays.append(value)
        return value._key or value._layout_key()
    if cls in _THEMSELVES:
        return value
    if cls is bool:
        return cls, value
    if isinstance(value, tuple | list):
        return cls, *[_key(each, arrays) for each in value]
    if isinstance(value, enum.Enum | type | np.dtype):
        return cls, value, id(value)
    if isinstance(value, float | np.number):
        return cls, repr(value)
    raise _Unplannable


MAX_STEPS = 4096


class _Plan(Capture):
    """What one call does. Memory is named by its position: the arguments', then what it makes."""

    def __init__(self, arrays: list[DeviceArray]) -> None:
        super().__init__()
        self.device, self.count, self.is_whole = arrays[0].device, len(arrays), True
        self.places = weakref.WeakKeyDictionary({x._memory: k for k, x in enumerate(arrays)})
        """Weak, so that a temporary still goes back to the pool after its last use."""
        self.steps: list[tuple[Any, Any, Any]] = []
        """A class of `Work`, its memories and the rest of it. With None, memory is made or
        freed."""
        self.tests: list[Callable[[], bool]] = []
        self.still_valid = always_valid
        self.result: Any = None
        self.kept: list[int] = []
        """The places of the arguments and of the result, which is built from their memories."""
        self.routine: Routine | None = None
        """The steps that are work, if the temporaries can share a few buffers."""
        self.results: list[Any] = []
        """What to allocate for each memory that the result lies in."""

    def add(self, command: Command) -> None:
        if type(command) is Allocated and (made := command.memories[0]).device is self.device:
            self.places[made], self.count = self.count, self.count + 1
            self.steps.append((None, [], (made.size, made.contents)))
        elif type(command) is Called:
            if command.still_valid not in (always_valid, *self.tests):
                self.tests.append(command.still_valid)
        self.is_whole &= len(self.steps) < MAX_STEPS and type(command) is not Transferred
        self.is_whole &= all(x in self.places for x in command.memories)
        self.is_whole &= not (type(command) is Called and command.obstacle)
        if not self.is_whole:
            self.steps.clear()
        elif isinstance(command, Work):
            self.steps.append(
                (type(command), [self.places[x] for x in command.memories], command[1:])
            )

    def finish(self, arrays: list[DeviceArray], result: Any) -> None:
        needed = {k: k for k in range(len(arrays))}  # for each place, a number without gaps

        def template(value: Any) -> Any:
            if type(value) is tuple:
                return [template(each) for each in value]
            if isinstance(value, DeviceArray) and value._memory in self.places:
                place = needed.setdefault(self.places[value._memory], len(needed))
                given = [position for position, each in enumerate(arrays) if each is value]
                if not given and id(value) in built:  # one array twice has to stay one
                    raise _Unplannable
                built.add(id(value))
                return (
                    given[0]
                    if given
                    else (place, value.shape, value.strides, value._offset, value.dtype)
                )
            if value is not None:
                raise _Unplannable
            return None

        built: set[int] = set()
        if not self.is_whole:
            raise _Unplannable
        self.result = template(result)
        self.kept, tests = list(needed), self.tests or [always_valid]
        self.still_valid = (lambda: all(map(operator.call, tests))) if tests[1:] else tests[0]
        self._share_buffers(len(arrays), needed)
        used = set(needed)
        for position, (_, places, _) in reversed(list(enumerate(self.steps))):
            if ended := [each for each in places if each not in used]:
                used.update(ended)
                if any(cls is None and rest for cls, _, rest in self.steps[position:]):
                    self.steps.insert(position + 1, (None, ended, ()))

    def _share_buffers(self, given: int, kept: dict[int, int]) -> None:
        allocations = ((k, rest) for k, (cls, _, rest) in enumerate(self.steps) if not cls)
        made = dict(enumerate(allocations, given))
        lives = {x: Life(rest[0], k, k) for x, (k, rest) in made.items() if x not in kept}
        for k, (_, places, _) in enumerate(self.steps):
            lives |= {x: lives[x]._replace(last=k) for x in places if x in lives}
        # The simulator finds what is read before it is written by the memory being new.
        if self.device.backend != "sim" and (found := owners(lives)) is not None:
            temporaries = sorted(set(found.values()))
            numbers = kept | {x: k for k, x in enumerate(temporaries, len(kept))}
            self.results = [made[x][1] for x in kept if x >= given]
            self.routine = Routine(
                [
                    (cls, [numbers[found.get(x, x)] for x in places], rest)
                    for cls, places, rest in self.steps
                    if cls
                ],
                [made[x][1] for x in temporaries],
            )

    def repeat(self, arrays: list[DeviceArray], memories: list[Any]) -> Any:
        device: Any = self.device
        if self.routine and not captures.get():  # a capture tells arrays apart by memory
            for size, contents in self.results:
                memories.append(device.allocate(size, contents))
            device.repeat(self.routine, memories)
            return _built(self.result, arrays, memories)
        for cls, places, rest in self.steps:
            if cls is Dispatch:
                device.launch(tuple([memories[k] for k in places]), *rest[:3])
            elif cls:
                device.queue(cls(tuple([memories[k] for k in places]), *rest))
            elif rest:
                memories.append(device.allocate(*rest))
            else:
                for k in places:
                    memories[k] = None
        return _built(self.result, arrays, [memories[k] for k in self.kept])


def _built(template: Any, arrays: list[DeviceArray], memories: list[Allocation]) -> Any:
    if type(template) is tuple:
        place, shape, strides, offset, dtype = template
        return DeviceArray(memories[place], shape, strides, offset, dtype)
    if type(template) is list:
        return tuple([_built(each, arrays, memories) for each in template])
    return None if template is None else arrays[template]


class Planner:
    """Calls `run(args, keywords)`, or repeats what that did for arguments like these.

    Unless it is `eager`, a plan is only made for arguments that come a second time.
    """

    def __init__(self, run: Callable[[Any, Any], Any], name: str, eager: bool) -> None:
        self.run, self.name, self.eager = run, name, eager
        self.plans: dict[Any, _Plan | bool] = {}
        """True for arguments that came once, and False where no plan can be made."""

    def __call__(self, args: Any, keywords: dict[str, Any]) -> Any:
        arrays: list[DeviceArray] = []
        key: list[Any] = [len(args), chosen.get(), is_checked.get(), is_portable.get()]
        try:
            for value in args:  # with the usual kinds written out, since calls take time
                if (cls := type(value)) is DeviceArray:
                    arrays.append(value)
                    key.append(value._key or value._layout_key())
                elif cls in _THEMSELVES:
                    key.append(value)
                else:
                    key.append((cls, value) if cls is bool else _key(value, arrays))
            for keyword in keywords:
                key += keyword, _key(keywords[keyword], arrays)
        except _Unplannable:
            arrays = []
        if not arrays:
            return untraced(self.run)(args, keywords)
        memories = [array._memory for array in arrays]
        if len(memories) > 1 and len(set(memories)) < len(memories):
            key += (
                *map(memories.index, memories),
                *map(list(map(id, arrays)).index, map(id, arrays)),
            )
        plan = self.plans.get(whole := tuple(key), self.eager or None)
        if type(plan) is _Plan and plan.still_valid():
            if not captures.get():
                return plan.repeat(arrays, memories)
            with calling(self.name, (args, keywords), plan.still_valid):
                return plan.repeat(arrays, memories)
        if plan is None:
            remember(self.plans, whole, True, MAX_PLANS)
        if not plan or len({memory.device for memory in memories}) > 1:
            return untraced(self.run)(args, keywords)
        with (
            setting(chosen, arrays[0].device if self.eager else chosen.get()),
            _Plan(arrays) as plan,
        ):
            result = untraced(self.run)(args, keywords)
        try:
            plan.finish(arrays, result)
            remember(self.plans, whole, plan, MAX_PLANS)
        except _Unplannable:
            remember(self.plans, whole, self.eager, MAX_PLANS)
        return result


def planned(function: F) -> F:
    """Skip a host function's Python when it is called again with device arrays laid out the same.

    The first such call runs the function, on the arrays' device, and notes what it allocates and
    launches. Later calls do just that again, on their own arrays. So the function may do nothing
    but check its arguments, make arrays and views, and launch kernels. It runs again if a global
    that it names has changed, or an attribute or item of one.

    A call runs in full if it is given anything but device arrays, numbers, strings, None and tuples
    or lists of those, or if it moves data to or from the host.
    """
    name = getattr(function, "__name__", "")

    def run(args: Any, keywords: dict[str, Any]) -> Any:
        with calling(name, (args, keywords)):
            result = function(*args, **keywords)
            is_planning = any(type(each) is _Plan for each in captures.get())
            if is_planning and (unchanged := globals_read_by(function)):
                note(Called((), name, None, unchanged))
        return result

    planner = Planner(run, name, eager=True)
    return cast(F, functools.wraps(function)(lambda *args, **keywords: planner(args, keywords)))
