"""A routine's steps as a batch holds them, kept for each set of buffers that it was given."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from ...caches import remember
from ..commands import Dispatch, Routine
from ..memory import Allocation
from ..shader import Shader

MAX_STEPS = 4096
"""About how many are kept for one routine, over all its sets of buffers."""


class Prepared(NamedTuple):
    steps: list[Any]
    used: list[int]
    """Which of the given memories they use."""
    temporaries: frozenset[Any]
    """Buffers that stay in the pool, and serve whenever they are free."""
    size: int
    """Of those."""
    reporting: dict[int, Shader]
    """The shaders that may raise, by number."""
    mailbox: Any
    """The one that those are bound to."""
    columns: int
    """Of the largest launch."""


class Routines:
    def __init__(self, device: Any, step: Callable[[Any], Any]) -> None:
        self._device, self._step = device, step
        self._known: weakref.WeakSet[Routine] = weakref.WeakSet()

    def prepare(self, routine: Routine, given: list[Allocation], key: Any) -> Prepared:
        """`key` has the buffers of the `given` memories."""
        temporaries = [self._device.allocate(*each) for each in routine.temporaries]
        works: list[Any] = routine.on(given + temporaries)
        dispatches = [each for each in works if type(each) is Dispatch]
        reporting = [each for each in dispatches if each.shader.reports]
        used = {memory for work in works for memory in work.memories}
        ready = Prepared(
            list(map(self._step, works)),
            [k for k, memory in enumerate(given) if memory in used],
            frozenset(each.buffer for each in temporaries),
            sum(each.buffer.size for each in temporaries),
            {each.shader.number: each.shader for each in reporting},
            reporting and self._device.mailbox(()),
            max((each.columns for each in dispatches), default=0),
        )
        self._known.add(routine)
        return remember(routine.prepared, key, ready, max(MAX_STEPS // (len(works) + 15), 2))

    def forget(self, buffer: Any) -> None:
        """Drop the steps that keep a buffer alive."""
        for prepared in [each.prepared for each in self._known]:
            for key in [k for k, x in prepared.items() if buffer in k or buffer in x.temporaries]:
                del prepared[key]
