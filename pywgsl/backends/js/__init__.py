"""Writes host code as JavaScript. What it calls is in `runtime`, whose files ship as one."""

from __future__ import annotations

import re
from importlib import resources

_PARTS = "python", "views", "queue", "host", "arguments", "images", "library"


def runtime_source() -> str:
    folder = resources.files(__package__).joinpath("runtime")
    texts = (folder.joinpath(f"{name}.js").read_text(encoding="utf-8") for name in _PARTS)
    return "\n".join(re.sub(r"(?m)^import [^;]*;\n", "", text) for text in texts)
