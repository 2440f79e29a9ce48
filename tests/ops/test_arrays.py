"""What all four operators do with the kinds of array that they are given."""

import re

import numpy as np
import pytest
import torch

from pywgsl import DeviceArray, asarray, ops

from ..support import ROOT, run_script
from .reference import noise

CALLS = {
    "minimum": lambda x, make: ops.minimum(x, make(noise(8))),
    "index_select": lambda x, make: ops.index_select(x, 2, make(np.array([3, 1]))),
    "avg_pool2d": lambda x, make: ops.avg_pool2d(x, 2),
    "grid_sample": lambda x, make: ops.grid_sample(x, make(noise(len(x), 3, 3, 2))),
}
each_operator = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_operator
def test_the_result_is_the_kind_of_array_that_was_given(call):
    x = noise(2, 4, 8, 8)
    expected = call(x, np.asarray)
    assert type(expected) is np.ndarray
    for make, kind in ((torch.from_numpy, torch.Tensor), (asarray, DeviceArray)):
        result = call(make(x), make)
        assert type(result) is kind
        np.testing.assert_array_equal(result.numpy(), expected)


@each_operator
def test_a_repeated_call_uses_its_own_arrays(call):
    inputs = [noise(2, 4, 8, 8, seed=seed) for seed in range(3)]
    results = [call(asarray(x), asarray) for x in inputs]
    for x, result in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(result.numpy(), call(x, np.asarray))


@each_operator
def test_a_new_shape_compiles_nothing(call, monkeypatch):
    call(noise(2, 4, 8, 8), np.asarray)
    for stage in ("evaluate_kernel", "write_modules"):
        monkeypatch.setattr(f"pywgsl.jit.pipeline.{stage}", None)
    assert len(call(noise(5, 4, 24, 8), np.asarray)) == 5


@pytest.mark.parametrize("name", ["minimum", "avg_pool2d", "grid_sample"])
def test_float64_arithmetic_is_refused_with_the_cast(name):
    call = CALLS[name]
    with pytest.raises(TypeError, match=r"is float64.*cast it with `input.astype\(np.float32\)`"):
        call(np.zeros((2, 4, 8, 8)), np.asarray)


def test_a_gradient_is_never_dropped_silently():
    with pytest.raises(TypeError, match="requires grad"):
        ops.minimum(torch.ones(3, requires_grad=True), asarray(noise(3)))


def test_torch_is_not_imported_for_numpy_arrays(tmp_path):
    script = """
        import sys
        from pywgsl import ops
        print("wgpu" in sys.modules)
        print(ops.minimum(np.float32([1, 5]), np.float32(3)), "torch" in sys.modules)
    """
    assert run_script(tmp_path, script).split("\n")[:2] == ["False", "[1. 3.] False"]


def test_the_operators_use_only_the_public_language():
    sources = [path.read_text(encoding="utf-8") for path in (ROOT / "ops").rglob("*.py")]
    assert len(sources) > 4
    for source in sources:
        assert not re.search(
            r"(from|import) pywgsl\.|wgsl_function|(?<!self)(?<!_C)\b\._(?!replace)[a-z]", source
        )
