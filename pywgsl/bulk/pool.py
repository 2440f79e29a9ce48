"""The device's memory as a whole: how much is in use, and giving it back."""

from __future__ import annotations

from ..runtime.selection import current_driver


def memory_stats() -> dict[str, int]:
    """The current device's bytes in arrays, in the pool and at most, and the buffers ever made."""
    device = current_driver()
    with device.locked():
        pool = device.pool
        pool.collect()
        return {
            "used_bytes": pool.used_bytes,
            "cached_bytes": pool.kept_bytes,
            "peak_bytes": pool.peak_bytes,
            "buffers_created": pool.created,
        }


def empty_cache() -> None:
    """Wait for the current device, and give its pooled and staging buffers back to the driver."""
    current_driver().release_memory()
