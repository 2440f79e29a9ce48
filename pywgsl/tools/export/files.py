"""Replaces the files that pywgsl wrote to a folder: all or none, and never another's."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ...runtime.gpu.locking import uninterrupted

RESERVED_FILES = {
    "aux",
    "con",
    "nul",
    "prn",
    *(f"{port}{k}" for port in ("com", "lpt") for k in range(10)),
}
"""Names that Windows keeps for devices, whatever follows their dot."""


def replace_files(folder: Path, files: Mapping[str, bytes], earlier: set[str]) -> None:
    """`earlier` are those that may be replaced. The ones that `files` lacks are removed."""
    if foreign := sorted(name for name in files.keys() - earlier if os.path.lexists(folder / name)):
        raise FileExistsError(
            f"{folder / foreign[0]} was not written by pywgsl, and would be lost; choose another "
            "folder"
        )
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".pywgsl-", dir=folder) as work:
        new = [(Path(work, f"new-{name}"), folder / name) for name in files]
        for (path, _), data in zip(new, files.values(), strict=True):
            path.write_bytes(data)
        old = [(folder / x, Path(work, f"old-{x}")) for x in earlier if (folder / x).is_file()]
        with uninterrupted(), contextlib.ExitStack() as undo:
            for source, target in old + new:
                source.replace(target)
                undo.callback(target.replace, source)
            undo.pop_all()
