"""The standard's inspection API."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..runtime.device import Device
from ..runtime.selection import current_device, opened_devices
from ._dtypes import C64, F32, I32, isdtype

_DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 complex64"


class Info:
    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 8}

    def default_device(self) -> Device:
        return current_device()

    def default_dtypes(self, *, device: Any = None) -> dict[str, Any]:
        return {"real floating": F32, "complex floating": C64, "integral": I32, "indexing": I32}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, Any]:
        every = map(np.dtype, _DTYPES.split())
        return {each.name: each for each in every if kind is None or isdtype(each, kind)}

    def devices(self) -> tuple[Device, ...]:
        """Those that are open. `use_device` opens another."""
        return tuple(dict.fromkeys([current_device(), *opened_devices()]))


def __array_namespace_info__() -> Info:
    """What the namespace can do, and its devices and dtypes."""
    return Info()
