"""The tests run on the default device; `PYWGSL_DEVICE` chooses another."""

import gc
import itertools
import os
import textwrap

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("PYWGSL_VALIDATE", "stages")
os.environ["PYWGSL_CACHE"] = "0"

import pywgsl
from pywgsl.jit import passes

pytest.register_assert_rewrite("tests.support")

from .support import PRELUDE, load_module  # noqa: E402

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_collection_modifyitems(config, items):
    if "hub" not in config.option.markexpr:
        items[:] = [each for each in items if not each.get_closest_marker("hub")]


def pytest_collection_finish():
    gc.freeze()  # or each collection would go through all of PyTorch's objects


def pytest_report_header():
    return f"device: {pywgsl.current_device()}"


@pytest.fixture(autouse=True)
def validating_each_pass(request, monkeypatch):
    """Everywhere, that would take a quarter of the suite's time."""
    if request.path.parent.name in ("compiler", "fuzz") and passes.VALIDATE_STAGES:
        monkeypatch.setattr(passes, "VALIDATE", True)


@pytest.fixture
def module(tmp_path):
    """Makes a module from source text, with the usual imports."""
    numbers = itertools.count()

    def make(source):
        return load_module(
            tmp_path / f"example{next(numbers) or ''}.py", PRELUDE + textwrap.dedent(source)
        )

    return make


@pytest.fixture(params=["gpu", "sim"])
def gpu_and_simulator(request):
    """Runs a test on the default device, and again in the simulator."""
    with pywgsl.use_device("sim" if request.param == "sim" else pywgsl.current_device()):
        yield


@pytest.fixture(params=["gpu", "checked", "sim"])
def everywhere(request):
    """The same, and under `checked()` too."""
    with (
        pywgsl.checked()
        if request.param == "checked"
        else pywgsl.use_device("sim" if request.param == "sim" else pywgsl.current_device())
    ):
        yield
