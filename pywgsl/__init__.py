"""Write a GPU kernel as a Python function, call it on any GPU, and read the WGSL it becomes."""

from . import language
from .errors import CompileError, DeviceError, RaceError, UninitializedError
from .language import *  # noqa: F403
from .runtime.array import DeviceArray
from .runtime.copying import ascontiguousarray
from .runtime.creation import (
    asarray,
    empty,
    empty_like,
    full,
    full_like,
    zeros,
    zeros_like,
)
from .runtime.device import Device
from .runtime.elementwise import Elementwise, elementwise
from .runtime.interop import empty_cache, from_buffer, memory_stats
from .runtime.kernel import Kernel, kernel
from .runtime.planning import planned
from .runtime.recording import Recording, record
from .runtime.selection import checked, current_device, synchronize, use_device
from .runtime.splitting import pieces
from .runtime.timing import Profile, Timing, benchmark, profile
from .runtime.tuning import Autotuned, autotune

__version__ = "0.1.0"

__all__ = [
    "Autotuned",
    "CompileError",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Elementwise",
    "Kernel",
    "Profile",
    "RaceError",
    "Recording",
    "Timing",
    "UninitializedError",
    "asarray",
    "ascontiguousarray",
    "autotune",
    "benchmark",
    "checked",
    "current_device",
    "elementwise",
    "empty",
    "empty_cache",
    "empty_like",
    "from_buffer",
    "full",
    "full_like",
    "kernel",
    "memory_stats",
    "pieces",
    "planned",
    "profile",
    "record",
    "synchronize",
    "use_device",
    "zeros",
    "zeros_like",
]
__all__ += language.__all__
