"""Shaders as a reviewer sees them. A change to the compiler's output shows in `goldens/`."""

import functools
import importlib
import os
import re
from pathlib import Path

import pytest

from pywgsl import Autotuned, Kernel
from pywgsl.cli.operators import operator_shaders

from .. import tint
from ..ops.test_kernels import operator_kernels
from ..support import ROOT, assert_golden, python
from . import showcase

GOLDENS = Path(__file__).parent / "goldens"
SHOWCASE = ("saxpy", "row_sums", "signs", "transform", "softplus")
operators = functools.cache(operator_shaders)


@functools.cache
def shaders():
    found = {name: getattr(showcase, name).wgsl for name in SHOWCASE}
    for path in sorted((ROOT / "examples").glob("*.py")):
        for name, value in vars(importlib.import_module(f"examples.{path.stem}")).items():
            if isinstance(value, Kernel | Autotuned):
                found[f"{path.stem}__{name}"] = value.wgsl
    return found | operators()


def test_goldens():
    if os.environ.get("UPDATE_GOLDENS"):
        for path in GOLDENS.glob("*.wgsl"):
            path.unlink()
    for name, wgsl in shaders().items():
        # The line number would change the golden with every edit above the kernel.
        assert_golden(GOLDENS / f"{name}.wgsl", re.sub(r"\.py:\d+", ".py", wgsl, count=1))
        assert max(map(len, wgsl.splitlines())) <= 100, name
    assert {path.stem for path in GOLDENS.glob("*.wgsl")} == set(shaders())


def test_dump_shows_every_kernel_of_the_operators():
    assert operator_kernels() <= {name.partition("__")[2] for name in shaders()}


def test_tint_accepts_the_goldens_and_can_refuse():
    tint.assert_accepts(*shaders().values())
    assert tint.complaints([showcase.saxpy.wgsl.replace("256)", "512)")]) != [""]


@pytest.mark.slow
def test_the_output_is_the_same_in_every_process_and_needs_no_wgpu():
    script = "import sys; from pywgsl.cli import main; main(); assert 'wgpu' not in sys.modules"
    expected = "\n".join(operators().values())
    for seed in "12":
        result = python("-c", script, "dump", "--ops", PYTHONHASHSEED=seed)
        assert (result.stdout, result.stderr) == (expected, "")
