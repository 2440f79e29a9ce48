"""The demo, the benchmarks and the layout."""

import ast
import graphlib
import importlib.util
import json
import tomllib

import pytest
import torch

import pywgsl.ops
from benchmarks import models, report
from benchmarks.calls import Call

from .support import ROOT, python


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


@pytest.mark.slow
def test_the_benchmark_writes_its_tables_its_figures_and_a_chart(tmp_path):
    files = "--json", tmp_path / "a.json", "--chart", tmp_path / "a.svg"
    result = python(
        "-m", "benchmarks", "--shrink=256", "--seconds=0", "--no-compile", "--only=RAFT", *files
    )
    assert result.returncode == 0, result.stderr
    assert len(json.loads(files[1].read_text())["rows"]) == result.stdout.count("RAFT") == 4
    assert "RAFT lookup" in files[3].read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("part", "row"), [("plain", "Mandelbrot | 16²"), ("arrays", "`matmul`")])
def test_the_benchmark_has_its_other_parts(tmp_path, part, row):
    options = "--shrink=65536", "--seconds=0", f"--only={part}", "--json", tmp_path / "a.json"
    result = python("-m", "benchmarks", *options)
    assert result.returncode == 0 and f"| {row} |" in result.stdout, result.stderr


@pytest.mark.slow
def test_the_benchmark_of_models(monkeypatch):
    tiny = lambda batch: (torch.nn.Linear(3, 2), (torch.randn(batch, 3),))  # noqa: E731
    monkeypatch.setattr(models, "MODELS", {"tiny": tiny})
    figures = {"device": "", "peer": "", "copy_gb_per_second": 0, "rows": []}
    assert "| tiny | 2 | " in report.tables(figures | {"models": list(models.rows(16, 0))})


def test_the_benchmark_refuses_a_wrong_result():
    call = Call("avg_pool2d", (torch.randn(1, 4, 4), 2), backward=True)
    call.check()
    call.on_device = lambda: pywgsl.zeros((1, 4, 4))
    with pytest.raises(AssertionError, match="wrong"):
        call.check()


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "sweep --count=4 --shrink=1024",
        "twins --size=128",
        "programs --count=4096",
        "gradients --size=4",
    ],
)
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


LAYERS = ["errors", "caches", "language", "stdlib", "runtime", "ir", "analysis", "transforms"]
LAYERS += [
    "frontend",
    "backends",
    "simulator",
    "jit",
    "bulk",
    "tools",
    "__init__",
    "array",
    "ops",
    "torch",
    "selftest",
    "cli",
]


def imports_of(name, path):
    """The modules that a module imports when it runs, at its top or in its functions."""
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    nodes = [ast.parse(path.read_text(encoding="utf-8"))]
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield f"{base}.{alias.name}" if f"{base}.{alias.name}" in MODULES else base
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            nodes += ast.iter_child_nodes(node)


MODULES = {
    ".".join((prefix, *path.relative_to(ROOT / top).with_suffix("").parts)).removesuffix(
        ".__init__"
    ): path
    for top, prefix in (("pywgsl", "pywgsl"), ("ops", "pywgsl.ops"))
    for path in (ROOT / top).rglob("*.py")
    if path.stem != "__main__"
}


def test_imports_point_one_way():
    def layer(name):
        return LAYERS.index([*name.split("."), "__init__"][1])

    graph = {name: set(imports_of(name, path)) for name, path in MODULES.items()}
    graphlib.TopologicalSorter(graph).prepare()  # it raises if there is a cycle
    for name, imported in graph.items():
        assert all(layer(each) <= layer(name) for each in imported & MODULES.keys()), name
        if any(each.partition(".")[0] == "wgpu" for each in imported):
            assert name == "pywgsl.runtime.gpu.adapter", name
