import functools

import pytest

from pywgsl import kernel
from pywgsl.ops import _grid_sample, _index_select


@functools.cache
def _twin(original):
    """pywgsl's own globals count as fixed, so a changed one needs a kernel that has not run."""
    return kernel(original.__wrapped__)


@pytest.fixture
def always_gathering(monkeypatch):
    """Small warps take the path that `grid_sample`'s gradient has for large ones."""
    monkeypatch.setattr(_grid_sample.gradient_choice, "FEW_ATOMICS", 0)
    monkeypatch.setattr(_grid_sample, "gradients", _twin(_grid_sample.gradients))


@pytest.fixture
def small_cache(monkeypatch):
    monkeypatch.setattr(_index_select.choice, "CACHE", 1000)
    monkeypatch.setattr(_index_select, "gradient", _twin(_index_select.gradient))
