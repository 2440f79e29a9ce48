"""Moves bytes between the host and buffers, in order with the queued work."""

from __future__ import annotations

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from ..memory import size_class
from . import adapter
from .adapter import guarded
from .batch import Batch

CHUNK_BYTES = 32 * 2**20
"""On an H100, staging buffers of 128 MiB slow later queued work by milliseconds."""
DIRECT_BYTES = 2**20
"""Up to this size `write_buffer` is quicker than waiting for a staging buffer."""
THREAD_BYTES = 4 * 2**20
"""The least that is worth a thread of its own. One core cannot keep the bus busy."""


@functools.cache
def _workers() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(3, "pywgsl-copy")


def _copy(target: np.ndarray, source: np.ndarray) -> None:
    """Ctrl-C has to be held back meanwhile: no thread may outlive the mapping."""
    parts = len(source) // THREAD_BYTES
    if parts < 2 or (parts := min(parts, os.cpu_count() or 1, 4)) < 2:  # which reads a file
        return np.copyto(target, source)
    pairs = list(zip(np.array_split(target, parts), np.array_split(source, parts), strict=True))
    copies = []
    with contextlib.suppress(RuntimeError):  # which says that Python is exiting
        while len(pairs) > 1:
            copies.append(_workers().submit(np.copyto, *pairs[-1]))
            pairs.pop()
    for pair in pairs:
        np.copyto(*pair)
    for copy in copies:
        copy.result()


class Transfers:
    """Keeps staging buffers, where wgpu's own calls make a new one every time."""

    def __init__(self, gpu: Any, batch: Batch, create: Callable[[int, str], Any]) -> None:
        self._gpu, self._batch, self._create = gpu, batch, create
        self.staging: defaultdict[str, list[Any]] = defaultdict(list)

    def _borrow(self, usage: str, size: int) -> Any:
        # It is put back only after a whole transfer: one left mapped would abort the next submit.
        buffer = self.staging[usage].pop() if self.staging[usage] else None
        if buffer is None or buffer.size < min(size, CHUNK_BYTES):
            buffer = self._create(size_class(size, CHUNK_BYTES), usage)
        return buffer

    def upload(self, buffer: Any, offset: int, data: np.ndarray) -> None:
        """`data` is bytes. The last word is padded with zeros; `offset` must be at a word."""
        whole = len(data) // 4 * 4
        if whole < len(data):
            self._batch.write(buffer, offset + whole, data[whole:].tobytes().ljust(4, b"\0"))
        if whole > DIRECT_BYTES:
            self._stage(buffer, offset, data[:whole])
        elif whole:
            self._batch.write(buffer, offset, data[:whole])

    def _stage(self, buffer: Any, offset: int, data: np.ndarray) -> None:
        """Two buffers take turns, so that the host fills one while the device copies the other."""
        usage, step = "MAP_WRITE|COPY_SRC", min(len(data), CHUNK_BYTES)
        pair = [self._borrow(usage, step) for _ in range(1 if len(data) == step else 2)]
        self._batch.wait()
        for start in range(0, len(data), step):
            chunk, staging = data[start : start + step], pair[0]
            with (
                guarded("an upload"),
                adapter.mapped(self._gpu, staging, len(chunk), True) as target,
            ):
                _copy(target, chunk)
            pair.reverse()
            if start + step < len(data):  # for the copy from the other buffer, before this one's
                self._batch.wait()
            self._batch.copy(staging, 0, buffer, offset + start, len(chunk))
            self._batch.submit()
        self.staging[usage] += pair

    def download(self, buffer: Any, offset: int, size: int) -> np.ndarray:
        """`size` bytes, from an `offset` that is at a word."""
        batch, usage = self._batch, "MAP_READ|COPY_DST"
        result, staging = np.empty(size, np.uint8), self._borrow(usage, size)
        for start in range(0, size, staging.size):
            chunk = result[start : start + staging.size]
            words = -(-len(chunk) // 4) * 4
            batch.copy(buffer, offset + start, staging, 0, words)
            batch.wait()
            with guarded("a download"), adapter.mapped(self._gpu, staging, words, False) as source:
                _copy(chunk, source[: len(chunk)])
        self.staging[usage].append(staging)
        return result
