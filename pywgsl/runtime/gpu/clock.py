"""Reads a GPU's timestamps, which stand at the ends of a pass. Metal needs work in that pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..device import Stamp
from .adapter import seconds_per_tick

_ORIGINS: dict[Any, int] = {}
"""For each queue, its first reading. Some clocks count from 1970, which a float cannot hold."""


class Timestamps:
    """The stamps of one submit."""

    def __init__(self, gpu: Any, stamps: Sequence[Stamp]) -> None:
        self._queue, self._numbers = gpu.queue, {stamp: k for k, stamp in enumerate(stamps)}
        self._queries = gpu.create_query_set(type="timestamp", count=len(stamps))
        self._buffer = gpu.create_buffer(size=8 * len(stamps), usage="QUERY_RESOLVE|COPY_SRC")

    def writes(self, steps: Sequence[Any]) -> dict[str, Any] | None:
        """The `timestamp_writes` for the pass of these steps."""
        found = {
            f"{'beginning' if each.starts else 'end'}_of_pass_write_index": self._numbers[each]
            for each in steps
            if type(each) is Stamp
        }
        return {"query_set": self._queries, **found} if found else None

    def resolve(self, encoder: Any) -> None:
        encoder.resolve_query_set(self._queries, 0, len(self._numbers), self._buffer, 0)

    def read(self) -> None:
        ticks = np.frombuffer(self._queue.read_buffer(self._buffer), np.uint64).tolist()
        origin, tick = _ORIGINS.setdefault(self._queue, ticks[0]), seconds_per_tick(self._queue)
        for stamp, count in zip(self._numbers, ticks, strict=True):
            stamp.seconds = (count - origin) * tick
