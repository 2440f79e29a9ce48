"""Bounded caches, so that a long-running program does not grow."""

from typing import Any


def remember(cache: dict[Any, Any], key: Any, value: Any, limit: int) -> Any:
    """Add to a cache, dropping its oldest entry if it is full."""
    if len(cache) >= limit:
        cache.pop(next(iter(cache)), None)
    cache[key] = value
    return value
