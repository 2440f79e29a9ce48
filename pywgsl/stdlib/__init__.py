"""The library that is written in the language: what Python has and WGSL lacks.

Comments inside its functions end up in the shaders that use them.
"""

from .collectives import (
    workgroup_max,
    workgroup_min,
    workgroup_scan,
    workgroup_sum,
    workgroup_uniform,
)
from .linalg import polar
from .numeric import cdiv, pack2x16float, random
from .rng import Rng

__all__ = [
    "Rng",
    "cdiv",
    "pack2x16float",
    "polar",
    "random",
    "workgroup_max",
    "workgroup_min",
    "workgroup_scan",
    "workgroup_sum",
    "workgroup_uniform",
]
