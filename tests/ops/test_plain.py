"""Each operator's plain kernel is a second oracle for it, in both directions."""

import numpy as np
import pytest
import torch

from benchmarks.calls import converted
from pywgsl import asarray, kernel, ops, vjp
from pywgsl.ops import _avg_pool2d, _grid_sample, _index_select, _minimum

from .test_kernels import CASES


def formula(operator, arguments):
    """A function of the arguments that are floats."""
    if operator == "minimum":
        return _minimum.plain
    if operator == "index_select":
        dim, index = arguments[1], asarray(arguments[2].astype(np.int32))
        return lambda input: _index_select.plain(input, index, dim)
    if operator == "avg_pool2d":
        options = (*arguments[1:], *(None, 0, False, True, None)[len(arguments) - 2 :])
        return lambda input: _avg_pool2d.plain(input, *options)
    how = _grid_sample.sampling(*arguments[2:])
    return lambda input, grid: _grid_sample.plain(input, grid, how)


@pytest.mark.parametrize(
    ("operator", "arguments"),
    [
        pytest.param(*each.values[:2], id=each.id, marks=[pytest.mark.slow] * bool(k % 4))
        for k, each in enumerate(CASES[::2])
    ],
)
def test_an_operator_agrees_with_its_formula(operator, arguments):
    arguments = converted(arguments, torch.Tensor.numpy)
    floats = [x for x in arguments if getattr(x, "dtype", None) == np.float32]
    wanted, pullback = vjp(kernel(formula(operator, arguments)), *floats)
    np.testing.assert_allclose(getattr(ops, operator)(*arguments), wanted, 1e-5, 1e-5)
    grad = np.random.default_rng(0).standard_normal(wanted.shape, np.float32)
    found = getattr(ops, f"{operator}_backward")(grad, *arguments)
    for own, derived in zip(found if len(floats) > 1 else [found], pullback(grad), strict=True):
        np.testing.assert_allclose(own, derived, 1e-4, 1e-4)
