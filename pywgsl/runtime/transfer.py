"""Moves bytes between the host and buffers, in order with the queued work."""

from __future__ import annotations

from typing import Any

import numpy as np

from .batch import Batch, Copy
from .memory import size_class

CHUNK_BYTES = 32 * 2**20
DIRECT_BYTES = 2**20
"""Up to this size `write_buffer` is quicker than waiting for a staging buffer."""


class Transfers:
    """Keeps a staging buffer for each direction: wgpu's own calls make a new one every time."""

    def __init__(self, gpu: Any, batch: Batch) -> None:
        self._gpu, self._batch = gpu, batch
        self.staging: dict[str, Any] = {}

    def _borrow(self, usage: str, size: int) -> Any:
        # It is put back only after a whole transfer: one left mapped would abort the next submit.
        buffer = self.staging.pop(usage, None)
        if buffer is None or buffer.size < min(size, CHUNK_BYTES):
            buffer = self._gpu.create_buffer(size=min(size_class(size), CHUNK_BYTES), usage=usage)
        return buffer

    def upload(self, buffer: Any, offset: int, data: np.ndarray) -> None:
        """`data` is bytes. The last word is padded with zeros; `offset` must be at a word."""
        batch, usage = self._batch, "MAP_WRITE|COPY_SRC"
        batch.submit()
        whole = len(data) // 4 * 4
        if whole < len(data):
            self._gpu.queue.write_buffer(
                buffer, offset + whole, data[whole:].tobytes().ljust(4, b"\0")
            )
        if 0 < whole <= DIRECT_BYTES:
            self._gpu.queue.write_buffer(buffer, offset, data[:whole])
        elif whole:
            staging = self._borrow(usage, whole)
            for start in range(0, whole, staging.size):
                chunk = data[start : min(start + staging.size, whole)]
                staging.map_sync("WRITE", 0, len(chunk))
                staging.write_mapped(chunk)
                staging.unmap()
                batch.commands.append(Copy(staging, 0, buffer, offset + start, len(chunk)))
                batch.submit()
            self.staging[usage] = staging
        if whole <= DIRECT_BYTES or whole < len(data):
            self._gpu.queue.submit([])  # a write holds its memory until the next submit
            batch.submits += 1

    def download(self, buffer: Any, offset: int, size: int) -> np.ndarray:
        """`size` bytes, from an `offset` that is at a word."""
        batch, usage = self._batch, "MAP_READ|COPY_DST"
        result, staging = np.empty(size, np.uint8), self._borrow(usage, size)
        for start in range(0, size, staging.size):
            chunk = result[start : start + staging.size]
            words = -(-len(chunk) // 4) * 4
            batch.commands.append(Copy(buffer, offset + start, staging, 0, words))
            batch.wait()
            staging.map_sync("READ_NOSYNC", 0, words)
            chunk[:] = np.frombuffer(staging.read_mapped(copy=False), np.uint8, len(chunk))
            staging.unmap()
        self.staging[usage] = staging
        return result
