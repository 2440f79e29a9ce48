"""Writes work out for a browser: kernels as a package, or a recording as a folder to repeat."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ...errors import CompileError


def export(
    folder: str | os.PathLike[str], /, *kernels: Any, optimize: bool = True, **named: Any
) -> None:
    """Write kernels to a folder, as a JavaScript package that runs them on arrays of any shape.

        export("web", blur, sharpen=unsharp.specialize(radius=2))

    Annotations, defaults and `specialize` fix the types, the ranks and each `Const`. A name may
    have a list of kernels, among which each call chooses. `optimize=False` leaves the shaders as
    the plain translation. An earlier export in the folder is replaced, and no other file.
    """
    from .package import write_package  # which brings the compiler in

    if not isinstance(folder, (str, os.PathLike)):
        raise TypeError(f"`export` takes the folder first, not {type(folder).__name__}")
    if not isinstance(optimize, bool):
        raise TypeError("`optimize` is True or False; give that kernel another name")
    found: dict[str, Any] = {}
    for name, each in [*((getattr(x, "__name__", ""), x) for x in kernels), *named.items()]:
        if name in found or not name or name == "<lambda>":
            raise ValueError(f"{each!r} needs a name of its own; pass it as `name=kernel`")
        found[name] = each
    if not found:
        raise TypeError("`export` needs at least one kernel")
    try:
        write_package(Path(folder), found, optimize)
    except CompileError as error:
        raise error.with_traceback(None) from None
