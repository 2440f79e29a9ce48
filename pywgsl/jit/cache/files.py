"""The cache's folder: JSON files by key. Whatever goes wrong there is only a miss."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ... import caches

LIMIT = 256 * 2**20
"""Bytes. Past it, the files that were used longest ago go."""
BLOCK = 4096
"""The least that a file takes."""
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.(json|[0-9a-f]{16}\.part)")
_unswept = LIMIT
"""The bytes written since the folder was last measured."""


def digest(value: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


@functools.cache
def _version() -> str:
    """Of pywgsl and what it computes with. Empty if its files are not those that were imported."""
    package = Path(caches.__file__).parent
    # In a checkout the operators stand beside the package.
    pending, found = (
        [str(package), *[str(package.parent / "ops")] * (package / "ops.py").exists()],
        [],
    )
    for folder in pending:
        with contextlib.suppress(OSError):
            for entry in os.scandir(folder):
                if entry.name.endswith(".py"):
                    status = entry.stat()
                    found.append(
                        (entry.path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                    )
                elif entry.is_dir() and entry.name != "__pycache__":
                    pending.append(entry.path)
    is_loaded = found and max(changed for *_, changed in found) < caches.IMPORTED
    return digest([sorted(found), sys.version, np.__version__]) if is_loaded else ""


def folder() -> Path | None:
    """None if the cache is off."""
    setting = os.environ.get("PYWGSL_CACHE")
    if setting in ("", "0") or not _version():
        return None
    return Path(os.path.expanduser(setting)) if setting else _usual_folder()


@functools.cache
def _usual_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("pywgsl", appauthor=False)


def _path(key: Any) -> Path | None:
    place = folder()
    return place and place / f"{digest([_version(), key])}.json"


def _seal(path: Path, text: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + text).hexdigest().encode()


def load(key: Any) -> Any:
    """None if nothing whole is stored."""
    with contextlib.suppress(OSError):
        if (path := _path(key)) and path.is_file():
            seal, _, text = path.read_bytes().partition(b"\n")
            if seal == _seal(path, text):
                with contextlib.suppress(OSError):
                    os.utime(path)
                return json.loads(text)
    return None


def store(key: Any, value: Any) -> None:
    """A reader sees the old file or the new one, whoever else writes at the same time."""
    global _unswept
    text = json.dumps(value, separators=(",", ":")).encode()
    if not (path := _path(key)) or len(text) > LIMIT // 16:
        return
    part = path.with_suffix(f".{os.urandom(8).hex()}.part")
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        part.write_bytes(_seal(path, text) + b"\n" + text)
        part.replace(path)
        _unswept += len(text) + BLOCK
        if _unswept > LIMIT // 16:
            _unswept = 0
            _sweep(path.parent)
    except OSError:
        with contextlib.suppress(OSError):
            part.unlink()


def _sweep(place: Path) -> None:
    """It leaves room for what is written until the next sweep, and never touches others' files."""
    files = []
    for entry in os.scandir(place):
        with contextlib.suppress(OSError):
            if _OWN_FILE.fullmatch(entry.name):
                files.append((entry.stat().st_mtime_ns, entry.stat().st_size + BLOCK, entry.path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        if (total := total + size) > LIMIT - LIMIT // 8:
            with contextlib.suppress(OSError):
                os.unlink(path)
