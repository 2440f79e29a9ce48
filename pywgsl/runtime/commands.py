"""The work that a device can be given."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..compiler.shader import Shader

BufferRange = tuple[Any, int, int]
"""A buffer, and the offset and size of the part that is bound."""

Work = tuple[bytes, int, int, tuple[Any, ...]]
"""A launch's uniforms, its columns and rows of workgroups, and the inputs of its prologue."""


MAX_COLUMNS = 65535


def folded(workgroups: int) -> tuple[int, int]:
    """Columns and rows, since more than 65,535 workgroups do not fit on one axis."""
    rows = -(-workgroups // MAX_COLUMNS)
    return -(-workgroups // rows), rows


class Dispatch(NamedTuple):
    shader: Shader
    ranges: tuple[BufferRange, ...]
    """For the bindings that hold arrays."""
    work: Work
    pipeline: Any = None
    bind_group: Any = None


class Clear(NamedTuple):
    buffer: Any
    size: int


class Copy(NamedTuple):
    source: Any
    source_offset: int
    target: Any
    target_offset: int
    size: int


Command = Dispatch | Clear | Copy


class Stamp:
    """A moment on the device's clock. It is known once the device has been waited for."""

    seconds = float("nan")
