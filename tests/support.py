"""What several test modules share."""

import importlib.util
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
PRELUDE = """\
import dataclasses, itertools, math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
import numpy as np
from pywgsl import *
"""


def load_module(path, source):
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    sys.modules[path.stem] = module
    try:
        spec.loader.exec_module(module)
    finally:
        del sys.modules[path.stem]
    return module


def search_path(first):
    return os.pathsep.join(filter(None, [str(first), os.environ.get("PYTHONPATH")]))


def python(*arguments, cwd=ROOT, input="", **variables):
    """Run another Python, in which an abort or a hang cannot take the tests down."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": search_path(ROOT)} | variables,
        input=input,
        capture_output=True,
        text=True,
        timeout=120,
    )


def run_script(folder, source, **variables):
    """Run a script that must succeed, and return what it printed."""
    path = folder / "script.py"
    path.write_text(PRELUDE + textwrap.dedent(source))
    result = python(path, **variables)
    assert result.returncode == 0, result.stderr
    return result.stdout


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int32)


def ramp(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


def assert_golden(path, text):
    """Compare with a stored text. `UPDATE_GOLDENS=1 pytest` rewrites the stored ones."""
    if os.environ.get("UPDATE_GOLDENS"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8")
