"""What a shader asks of a device, and what every WebGPU device gives."""

from __future__ import annotations

from typing import NamedTuple

BINDINGS = "max-storage-buffers-per-shader-stage"
BINDING_SIZE = "max-storage-buffer-binding-size"

DEFAULT_LIMITS = {
    "max-buffer-size": 2**28,
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroup-size-x": 256,
    "max-compute-workgroup-storage-size": 2**14,
    BINDING_SIZE: 2**27,
    BINDINGS: 8,
}
"""WebGPU's defaults, by wgpu's names, for the limits that a kernel can pass."""


class Need(NamedTuple):
    limit: str
    amount: int
    unit: str


def needs(workgroup_size: int, shared_bytes: int, buffers: int) -> list[Need]:
    return [
        Need("max-compute-invocations-per-workgroup", workgroup_size, "threads in a workgroup"),
        Need("max-compute-workgroup-size-x", workgroup_size, "threads in a workgroup"),
        Need("max-compute-workgroup-storage-size", shared_bytes, "bytes of shared arrays"),
        Need(BINDINGS, buffers, "arrays"),
    ]


def browsers_name(limit: str) -> str:
    first, *rest = limit.split("-")
    return first + "".join(word.title() for word in rest)


def beyond_defaults(needed: list[Need]) -> dict[str, int]:
    """The `requiredLimits` that a browser has to be asked for, by its names."""
    found: dict[str, int] = {}
    for limit, amount, _ in needed:
        if amount > DEFAULT_LIMITS[limit]:
            name = browsers_name(limit)
            found[name] = max(amount, found.get(name, 0))
    return found


MAX_AXIS = 2**31 - 2**20
"""The longest axis. The margin lets a `range` over it step past its end without overflow."""
