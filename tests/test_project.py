"""The demo, the benchmark, the docs and the layout."""

import ast
import json
import re
import tomllib

import pytest
import torch

import pywgsl.ops
from benchmarks.calls import Call

from .support import ROOT, load_module, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [x for x in PAGES if blocks(x, "python")], ids=lambda x: x.name)
def test_the_python_in_the_docs_runs(page, tmp_path, capsys):
    load_module(tmp_path / "page.py", "\n".join(blocks(page, "python")))
    printed = capsys.readouterr().out
    assert all(shader in printed for shader in blocks(page, "wgsl"))


def test_every_public_name_is_in_the_docs():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    families = ("vec", "unpack", "Array")
    results = {"Device", "Elementwise", "Kernel", "Recording"}
    names = {x.removesuffix("_like") for x in pywgsl.__all__ if not x.startswith(families)}
    assert {name for name in names - results if not re.search(rf"\b{name}\b", text)} == set()


def test_the_demo_needs_no_torch(tmp_path):
    script = "import runpy, sys; sys.modules['torch'] = None; sys.argv.pop(0); "
    script += "runpy.run_path(sys.argv[0], run_name='__main__')"
    result = python("-c", script, ROOT / "examples/demo.py", tmp_path / "demo.png")
    assert result.returncode == 0, result.stderr
    for expected in (
        "def julia",
        "fn julia",
        pywgsl.current_device().name,
        "grid_sample",
        "index_select",
        "minimum",
        "avg_pool2d",
    ):
        assert expected in result.stdout
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


def test_the_benchmark_writes_its_tables_its_figures_and_a_chart(tmp_path):
    files = "--json", tmp_path / "a.json", "--chart", tmp_path / "a.svg"
    result = python(
        "-m", "benchmarks", "--shrink=256", "--seconds=0", "--no-compile", "--only=RAFT", *files
    )
    assert result.returncode == 0, result.stderr
    assert len(json.loads(files[1].read_text())["rows"]) == result.stdout.count("RAFT") == 4
    assert "RAFT lookup" in files[3].read_text()


def test_the_benchmark_refuses_a_wrong_result():
    call = Call("avg_pool2d", (torch.randn(1, 4, 4), 2), backward=True)
    call.check()
    call.on_device = lambda: pywgsl.zeros((1, 4, 4))
    with pytest.raises(AssertionError, match="wrong"):
        call.check()


@pytest.mark.parametrize("command", ["sweep --count=4 --shrink=1024", "twins --size=128"])
def test_the_other_benchmarks_check_their_results(command):
    result = python("-m", *f"benchmarks.{command} --seconds=0".split())
    assert result.returncode == 0 and "× |" in result.stdout, result.stderr


def test_every_package_is_installed():
    found = {
        ".".join(path.parent.relative_to(ROOT).parts)
        for top in ("pywgsl", "ops")
        for path in (ROOT / top).rglob("__init__.py")
    }
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {name.replace("pywgsl.ops", "ops") for name in listed} == found


@pytest.mark.parametrize(
    ("layer", "above"),
    [("language", {"compiler", "runtime", "wgpu"}), ("compiler", {"runtime", "wgpu"})],
)
def test_imports_point_one_way(layer, above):
    for path in (ROOT / "pywgsl" / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not above & set(re.findall(r"\w+", ast.unparse(node))), path
