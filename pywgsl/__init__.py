"""Write a GPU kernel as a Python function, call it on any GPU, and read the WGSL it becomes."""

import sys

from . import language, stdlib
from .bulk.creation import (
    asarray,
    ascontiguousarray,
    empty,
    empty_like,
    from_buffer,
    full,
    full_like,
    zeros,
    zeros_like,
)
from .bulk.elementwise import Elementwise, elementwise
from .bulk.pool import empty_cache, memory_stats
from .bulk.splitting import pieces
from .errors import CompileError, DeviceError, RaceError, UninitializedError
from .jit import pickling
from .jit.derivatives import grad, jvp, value_and_grad, vjp
from .jit.kernel import Kernel, kernel
from .jit.planning import planned
from .language import *  # noqa: F403
from .runtime import shader
from .runtime.array import DeviceArray
from .runtime.device import Device
from .runtime.selection import checked, current_device, no_transfers, synchronize, use_device
from .stdlib import *  # noqa: F403
from .tools import recording, timing
from .tools.export import export
from .tools.recording import Recording, record
from .tools.show import show
from .tools.timing import Profile, Timing, benchmark, profile
from .tools.tuning import Autotuned, autotune

# Stored pickles name the modules in which these things were released.
for _old, _new in {
    "language.collectives": sys.modules[__name__],
    "language.numeric": stdlib,
    "runtime.inspection": shader,
    "runtime.pickling": pickling,
    "runtime.recording": recording,
    "runtime.timing": timing,
}.items():
    sys.modules[f"{__name__}.{_old}"] = _new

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
    "export",
    "from_buffer",
    "full",
    "full_like",
    "grad",
    "jvp",
    "kernel",
    "memory_stats",
    "no_transfers",
    "pieces",
    "planned",
    "profile",
    "record",
    "show",
    "synchronize",
    "use_device",
    "value_and_grad",
    "vjp",
    "zeros",
    "zeros_like",
]
__all__ += language.__all__
__all__ += stdlib.__all__
