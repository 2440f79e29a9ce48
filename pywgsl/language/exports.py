"""How a kernel finds out that it is being exported."""

from __future__ import annotations

from contextvars import ContextVar

from .library import at_compile_time

is_exporting: ContextVar[bool] = ContextVar("exporting", default=False)


@at_compile_time
def exporting() -> bool:
    """Whether `export` is compiling this kernel. Only the branch that is taken is compiled.

    Use it to call a general kernel where the fast one needs a shader for each shape.
    """
    return is_exporting.get()
