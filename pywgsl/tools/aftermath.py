"""Follows what the host does after it has read a result of recorded work.

A browser could not work a number out again that Python made from that result. So from then on, a
call may only be given numbers that were there before, or that are written in the calling code.
"""

from __future__ import annotations

import itertools
import numbers
import sys
import traceback
import weakref
from collections.abc import Iterator, Mapping
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from ..language.vectors import Composite
from ..runtime.array import DeviceArray
from ..runtime.commands import Allocated, Called, Command, Transferred, Work, is_nested
from ..runtime.memory import Allocation


class Reading:
    def __init__(self) -> None:
        self.uploads: weakref.WeakSet[Allocation] = weakref.WeakSet()
        self.suspect = ""
        """Describes the first number that may come from the result."""
        self.followed = False
        """Whether any work came after the result was read."""
        self._known = {
            x for frame in _callers() for x in _numbers([frame.f_locals, frame.f_globals], 3)
        }

    def add(self, command: Command) -> None:
        self.followed |= isinstance(command, Work)
        if isinstance(command, Transferred) and command.upward:
            self.uploads.add(*command.memories)
        elif isinstance(command, Allocated) and is_nested.get():  # its shape follows from a call's
            self._known.update(command.memories[0].contents[0])
        elif isinstance(command, Called) and not self.suspect:
            written = {x for frame in _callers() for x in _numbers(frame.f_code.co_consts, 3)}
            for number in _numbers(command.arguments, 6):
                if number not in self._known and number not in written:
                    self.suspect = f"the number {number} that `{command.name}` was given"


def _callers() -> Iterator[FrameType]:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return (x for x in frames if not x.f_globals.get("__name__", "").startswith("pywgsl"))


def _numbers(value: Any, depth: int) -> Iterator[Any]:
    """Of an array, its lengths."""
    if isinstance(value, numbers.Real):
        yield from [value] * (value == value and not isinstance(value, bool))
    elif isinstance(value, DeviceArray | np.ndarray):
        yield from value.shape
    elif isinstance(value, Composite):
        yield from np.ravel(value).tolist()
    elif depth and not callable(value) and not isinstance(value, ModuleType):
        inner = (
            value if isinstance(value, tuple | list | Mapping) else getattr(value, "__dict__", ())
        )
        for each in itertools.islice(inner.values() if isinstance(inner, Mapping) else inner, 1000):
            yield from _numbers(each, depth - 1)
