import pytest


@pytest.fixture
def always_gathering(monkeypatch):
    """Small warps take the path that `grid_sample`'s gradient has for large ones."""
    monkeypatch.setattr("pywgsl.ops._grid_sample.gradient_choice.FEW_ATOMICS", 0)
