"""Keeps threads, forks and Ctrl-C from catching wgpu halfway."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, at 5 µs a call
import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any

from ...errors import DeviceError

_lock = threading.RLock()
_first_user: list[int] = []
_forked: list[int] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _forked.extend(_first_user))


def locked() -> Any:
    """The one lock around wgpu, which aborts on OpenGL if two threads use it at once.

    It is Python's own lock, because Ctrl-C could strike a wrapper that has just acquired it.
    """
    if _forked:
        raise DeviceError(
            "a GPU cannot be used in a process that was forked after its parent used one; "
            'start workers with multiprocessing.get_context("spawn")'
        )
    if not _first_user:
        _first_user.append(os.getpid())
    return _lock


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends."""
    handler = _signal.getsignal(_signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held: list[Any] = []
    _signal.signal(_signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        _signal.signal(_signal.SIGINT, handler)
        if held:
            handler(*held[0])
