"""Reads a GPU's timestamps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .commands import Stamp


class Timestamps:
    """The stamps of one submit."""

    def __init__(self, gpu: Any, stamps: Sequence[Stamp]) -> None:
        self._gpu, self._stamps = gpu, stamps
        self._queries = gpu.create_query_set(type="timestamp", count=len(stamps))
        self._buffer = gpu.create_buffer(size=8 * len(stamps), usage="QUERY_RESOLVE|COPY_SRC")
        self._written = 0

    def write(self, encoder: Any) -> None:
        """WebGPU only has timestamps at the ends of a pass, so each gets an empty one."""
        writes = {"query_set": self._queries, "end_of_pass_write_index": self._written}
        encoder.begin_compute_pass(timestamp_writes=writes).end()
        self._written += 1
        if self._written == len(self._stamps):
            encoder.resolve_query_set(self._queries, 0, self._written, self._buffer, 0)

    def read(self) -> None:
        # wgpu-py does not wrap the length of a tick, which is not a nanosecond everywhere.
        from wgpu.backends.wgpu_native._ffi import lib

        queue = self._gpu.queue
        tick = 1e-9 * lib.wgpuQueueGetTimestampPeriod(queue._internal)
        ticks = np.frombuffer(queue.read_buffer(self._buffer), np.uint64).tolist()
        origin = _ORIGINS.setdefault(queue, ticks[0])
        for stamp, count in zip(self._stamps, ticks, strict=True):
            stamp.seconds = (count - origin) * tick


_ORIGINS: dict[Any, int] = {}
"""For each queue, its first reading. Some clocks count from 1970, which a float cannot hold."""
