"""Buffers, and the pool that keeps a steady loop from allocating any."""

from __future__ import annotations

import bisect
import functools
import operator
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from ..errors import DeviceError

ALIGNMENT = 256
"""Where a binding may start: WebGPU's default limit, which every device accepts."""
MIN_KEPT_BYTES = 256 * 2**20
MAX_KEPT_BUFFERS = 1024


Contents = tuple[tuple[int, ...], Any]
"""The shape and dtype of the array that some memory was made for."""


class Allocation:
    """One buffer, shared by an array and its views. It goes back to the pool with the last."""

    __slots__ = (
        "__weakref__",
        "buffer",
        "contents",
        "device",
        "filled",
        "mailbox",
        "narrowed",
        "release",
        "repacked",
        "shared",
        "size",
    )

    def __init__(
        self, device: Any, buffer: Any, released: deque[tuple[Any, bool]], contents: Contents
    ) -> None:
        self.device, self.buffer, self.contents = device, buffer, contents
        self.release = functools.partial(released.append, (buffer, False))
        self.size: int = buffer.size // 4 * 4
        self.mailbox: Any = None
        """Where the last kernel that used this memory and may raise reports to."""
        self.repacked = False
        """Whether it holds, in C order, a host array that is not contiguous."""
        self.narrowed = False
        """Whether it holds an int64 host array as i32."""
        self.filled = False
        """Whether the host or a command may have written it."""
        self.shared = False
        """Whether other wgpu code holds the buffer too."""

    # This runs in any thread at any moment, so it takes no lock and leaves wgpu alone. It runs no
    # Python either, since a Ctrl-C that arrived there would be lost.
    __del__ = property(operator.attrgetter("release"))

    def share(self) -> None:
        self.shared = self.filled = True
        self.release = functools.partial(self.release.func, (self.buffer, True))


@functools.lru_cache(maxsize=1024)
def size_class(size: int, largest: int) -> int:
    """Round up by at most a sixteenth, so that similar sizes share buffers."""
    step = max(ALIGNMENT, 1 << max(size.bit_length() - 5, 0))
    return min(max(-(-size // step) * step, ALIGNMENT), largest)


class Pool:
    """Keeps released buffers, up to as many bytes as were ever in use at once.

    Work runs in order, so a buffer can be used again while work on its old contents is queued.
    Buffers are dropped and never destroyed: submitting work on a destroyed one aborts the process.
    """

    def __init__(
        self, create: Callable[[int], Any], forget: Callable[[Any], None], largest: int
    ) -> None:
        self._create, self._forget, self._largest = create, forget, largest
        self._free: defaultdict[int, list[Any]] = defaultdict(list)
        self._by_age: dict[Any, None] = {}
        self._in_use: set[Any] = set()
        """Without this, the cycle collector could finalise a buffer along with its array."""
        self.released: deque[tuple[Any, bool]] = deque()
        self.used_bytes = self.kept_bytes = self.peak_bytes = self.created = 0

    def take(self, size: int) -> Any:
        if size > self._largest:
            raise DeviceError(
                f"an array of {size:,} bytes is over this device's max-buffer-size of "
                f"{self._largest:,}"
            )
        size = size_class(size, self._largest)
        if len(self.released) == 1:
            buffer, shared = self.released[0]
            if not shared and buffer.size == size and buffer in self._in_use:
                return self.released.popleft()[0]  # as in a steady loop, and no figure changes
        if self.released:
            self.collect()
        if self._free.get(size):
            self._by_age.pop(self._free[size][-1], None)
            buffer = self._free[size].pop()
            self.kept_bytes -= size
        else:
            buffer = self._create(size)
            self.created += 1
        self._in_use.add(buffer)
        self.used_bytes += size
        self.peak_bytes = max(self.peak_bytes, self.used_bytes)
        return buffer

    def lends(self, buffers: frozenset[Any], size: int) -> bool:
        """Whether these are free, for work that is queued before anything else is taken."""
        if self.released:
            self.collect()
        if not buffers <= self._by_age.keys():
            return False
        self.peak_bytes = max(self.peak_bytes, self.used_bytes + size)
        return True

    def collect(self) -> None:
        while self.released:
            buffer, shared = self.released.popleft()
            if buffer in self._in_use:
                self._in_use.remove(buffer)
                self.used_bytes -= buffer.size
            if not shared:
                # In a fixed order, so that a repeated call gets the buffers of its bind groups.
                bisect.insort(self._free[buffer.size], buffer, key=id)
                self._by_age[buffer] = None
                self.kept_bytes += buffer.size
            else:
                self._forget(buffer)
        self.trim(max(MIN_KEPT_BYTES, self.peak_bytes))

    def trim(self, limit: int) -> None:
        while len(self._by_age) > (0 if self.kept_bytes > limit else MAX_KEPT_BUFFERS):
            buffer = next(iter(self._by_age))
            del self._by_age[buffer]
            self._free[buffer.size].remove(buffer)
            self.kept_bytes -= buffer.size
            self._forget(buffer)
