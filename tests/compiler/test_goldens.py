"""Shaders as a reviewer sees them. A change to the compiler's output shows in `goldens/`."""

import functools
import importlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from benchmarks import plain
from pywgsl import Autotuned, Kernel
from pywgsl.cli.operators import operator_shaders
from pywgsl.ir.target import PLAIN, Target

from .. import tint
from ..ops.test_kernels import operator_kernels
from ..support import ROOT, assert_golden, python
from . import showcase
from .samples import sampled_shaders

GOLDENS = Path(__file__).parent / "goldens"
SHOWCASE = ("saxpy", "row_sums", "signs", "transform", "slope_range", "softplus")
operators = functools.cache(operator_shaders)


PLAIN_KERNELS = ("brighten", "jacobi", "total", "histogram", "forces", "matmul")
TUNED = Target(tuned=True)


@functools.cache
def shaders(target):
    kernels = {name: getattr(showcase, name) for name in SHOWCASE}
    kernels |= {f"plain__{name}": getattr(plain, name) for name in PLAIN_KERNELS}
    for path in sorted((ROOT / "examples").glob("*.py")):
        if "transformers" in path.read_text(encoding="utf-8"):  # which is slow to import
            continue
        for name, value in vars(importlib.import_module(f"examples.{path.stem}")).items():
            if isinstance(value, Kernel | Autotuned):
                kernels[f"{path.stem}__{name}"] = value
    del kernels["mlp__train_step"]  # its shaders depend on the number of layers
    return {name: each._compiled(target).wgsl for name, each in kernels.items()} | operators(target)


@functools.cache
def every_kind():
    """Every golden, its tuned form if that differs, and a sample of the other kinds of shader."""
    plain, tuned = shaders(PLAIN), shaders(TUNED).items()
    return (
        plain | {f"{name}__tuned": x for name, x in tuned if x != plain[name]} | sampled_shaders()
    )


def test_goldens():
    if os.environ.get("UPDATE_GOLDENS"):
        for path in GOLDENS.glob("*.wgsl"):
            path.unlink()
    for name, wgsl in shaders(PLAIN).items():
        # The line number would change the golden with every edit above the kernel.
        assert_golden(GOLDENS / f"{name}.wgsl", re.sub(r"\.py:\d+", ".py", wgsl, count=1))
        assert max(map(len, wgsl.splitlines())) <= 100, name
    assert {path.stem for path in GOLDENS.glob("*.wgsl")} == set(shaders(PLAIN))


def test_few_names_end_in_a_number_that_nobody_wrote():
    folders = ("benchmarks", "examples", "ops", "pywgsl/stdlib", "pywgsl/array")
    sources = (x.read_text("utf-8") for each in folders for x in (ROOT / each).rglob("*.py"))
    written = set(re.findall(r"\w+", "".join(sources)))
    declaration = r"\b(?:let|var|var<[^>]*>|const|fn|struct) (\w+)|(\w+): "
    code = re.sub(r"//.*", "", "".join(shaders(PLAIN).values()))
    names = ["".join(each) for each in re.findall(declaration, code)]
    numbered = [x for x in names if x[-1].isdecimal() and x not in written]
    assert len(numbered) < len(names) / 10


@pytest.mark.parametrize("name", PLAIN_KERNELS)
def test_tuned_goldens(name):
    wgsl = getattr(plain, name)._compiled(TUNED).wgsl
    assert_golden(GOLDENS / f"tuned/{name}.wgsl", re.sub(r"\.py:\d+", ".py", wgsl, count=1))


@pytest.mark.slow
def test_every_form_suits_a_browser_and_translates_for_metal():
    tint.assert_accepts(*every_kind().values())
    listed = [*every_kind().values(), "fn broken() { missing(); }"]
    *complaints, refusal = tint.metal_complaints(listed)
    assert refusal and not {name: x for name, x in zip(every_kind(), complaints, strict=True) if x}


@pytest.mark.slow
@pytest.mark.skipif(
    not os.environ.get("D3D12_FOLDER"), reason="run `.ci/d3d12` and set D3D12_FOLDER"
)
def test_every_form_compiles_for_direct3d(tmp_path):
    broken = showcase.saxpy.wgsl.replace("256)", "4096)")
    for name, wgsl in (every_kind() | {"broken": broken}).items():
        (tmp_path / f"{name}.wgsl").write_text(wgsl, encoding="utf-8")
    command = [ROOT / ".ci/d3d12", os.environ["D3D12_FOLDER"], tmp_path]
    output = subprocess.run(command, capture_output=True, text=True, timeout=1200).stdout
    assert set(re.findall(r"^(?:ok|failed) (\S+)", output, re.M)) == {*every_kind(), "broken"}, (
        output
    )
    assert re.findall(r"^failed (\S+)", output, re.M) == ["broken"], output


def test_dump_shows_every_kernel_of_the_operators():
    assert operator_kernels() <= {name.partition("__")[2] for name in shaders(PLAIN)}


def test_tint_accepts_the_goldens_and_can_refuse():
    tint.assert_accepts(*shaders(PLAIN).values())
    assert tint.complaints([showcase.saxpy.wgsl.replace("256)", "512)")]) != [""]


@pytest.mark.slow
def test_the_output_is_the_same_in_every_process_and_needs_no_wgpu():
    script = "import sys; from pywgsl.cli import main; main(); assert 'wgpu' not in sys.modules"
    expected = "\n".join(operators(PLAIN).values())
    for seed in "12":
        result = python("-c", script, "dump", "--ops", PYTHONHASHSEED=seed)
        assert (result.stdout, result.stderr) == (expected, "")
