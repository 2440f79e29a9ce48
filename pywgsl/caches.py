"""Bounded caches, so that a long-running program does not grow."""

import time
from typing import Any

IMPORTED = time.time_ns()
"""If one of pywgsl's files is newer, what this process compiles is not for others."""


def remember(cache: dict[Any, Any], key: Any, value: Any, limit: int) -> Any:
    """Add to a cache, dropping its oldest entry if it is full."""
    if len(cache) >= limit:
        cache.pop(next(iter(cache)), None)
    cache[key] = value
    return value
