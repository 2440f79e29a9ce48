"""Each example checks its own results. Here it runs small, under `checked()` and simulated."""

import importlib
import inspect
import re

import dask
import pytest

import pywgsl
from examples import mlp, mpm, path_tracer, splats, throw
from pywgsl import RaceError
from pywgsl.stdlib import collectives

from .support import PRELUDE, ROOT, load_module

SIZES = {
    "compaction": (260, 3),
    "conjugate_gradients": (20, 3),
    "dask_volume": (20, 6),
    "fluid": (24, 4),
    "image": (90, 9),
    "kmeans": (500, 10),
    "live_warp": (32, 8),
    "mandelbrot": (64, 20),
    "matmul": (132, 4),
    "mlp": (60, 3),
    "nbody": (150, 70),
    "new_operator": (30, 3),
    "optical_flow": (48, 12),
    "registration": (10, 4),
    "ripples": (32, 8),
    "softmax": (50, 2),
    "splats": (8, 3),
    "throw": (3, 2),
}
FEW_STEPS = {
    "fluid": {"steps": 1},
    "kmeans": {"rounds": 2},
    "mlp": {"steps": 2, "width": 4},
    "registration": {"steps": 5},
    "ripples": {"steps": 2},
    "splats": {"steps": 3},
    "throw": {"steps": 3, "rounds": 2},
}


def test_no_example_is_left_out():
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} == {
        *SIZES,
        "classify",
        "demo",
        "embed",
        "flow_model",
        "generate",
        "mpm",
        "path_tracer",
    }


@pytest.mark.usefixtures("gpu_and_simulator")
@pytest.mark.parametrize("name", SIZES)
def test_example(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main = importlib.import_module(f"examples.{name}").main
    with pywgsl.checked(), dask.config.set(scheduler="synchronous"):  # in this thread's context
        main(SIZES[name][pywgsl.current_device().backend == "sim"], **FEW_STEPS.get(name, {}))
    assert capsys.readouterr().out or list(tmp_path.iterdir())


@pytest.mark.usefixtures("gpu_and_simulator")
def test_the_live_examples_conserve_what_they_should(tmp_path):
    is_simulated = pywgsl.current_device().backend == "sim"
    with pywgsl.checked():
        mpm.check(*(16, 2) if is_simulated else (32, 200))
        path_tracer.check(*(8, 1) if is_simulated else (48, 4))
        mpm.main(16, tmp_path / "snow.gif", 2)
        path_tracer.main(8, tmp_path / "spheres.png", 2)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.slow
def test_gradient_descent_converges(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    mlp.main()
    splats.main(40, 100)
    throw.main()
    printed = capsys.readouterr().out
    before, after = map(float, re.findall(r"([\d.]+) dB", printed))
    assert after > before + 10 and float(re.search(r"to ([\d.]+) m", printed)[1]) < 0.01


LIBRARY = PRELUDE + "from pywgsl.language.parallel import uniform_load\n"
USES = {
    "reduce_workgroup": "reduce_workgroup(x[t], lambda a, b: a + b)",
    "workgroup_scan": "workgroup_scan(x[t], exclusive=True)",
}
CALLER = """
@kernel
def twice(x: Array[i32]):
    for _ in workgroups(1, size=8):
        t = local_id()
        for _ in range(2):
            x[t] = {}

def main(size):
    twice(np.arange(8, dtype=i32))
"""


def without_each_barrier():
    """Sources that `main(size)` runs, each with one barrier deleted."""
    sources = {
        name: (ROOT / f"examples/{name}.py").read_text() for name in ("matmul", "nbody", "image")
    }
    for name, use in USES.items():
        function = inspect.getsource(getattr(collectives, name))
        sources[name] = f"{LIBRARY}{function}{CALLER.format(use)}"
    for name, source in sources.items():
        parts = source.split(" barrier()\n")
        for k in range(len(parts)):
            seeded = " barrier()\n".join(parts[:k]) + " pass\n" + " barrier()\n".join(parts[k:])
            yield pytest.param(name, seeded if k else source, k, id=f"{name}-{k}")


@pytest.mark.parametrize(("name", "source", "deleted"), list(without_each_barrier()))
def test_the_simulator_misses_no_deleted_barrier(name, source, deleted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pywgsl, "benchmark", lambda *args, **keywords: pywgsl.Timing(1, 1, 0))
    main = load_module(tmp_path / "seeded.py", source).main
    size = {"matmul": 20, "nbody": 70, "image": 4}.get(name)
    with pywgsl.use_device("sim"):
        if not deleted:
            return main(size)
        with pytest.raises(RaceError):
            main(size)
