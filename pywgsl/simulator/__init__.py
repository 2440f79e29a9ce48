"""Runs kernels without a driver, and finds their faults, races and reads of unwritten memory.

`translate` turns the front end's IR into Python under the author's own file names and lines.
`arithmetic` gives that code its numbers, `memory` its arrays, and `launch` runs its threads.
"""

from .launch import simulate
from .memory import Buffer

__all__ = ["Buffer", "simulate"]
