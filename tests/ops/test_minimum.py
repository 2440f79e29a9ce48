import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from pywgsl import asarray, checked, ops

from ..support import floats
from .reference import assert_close, exact, noise

NAN, INF = np.nan, np.inf


@given(mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=8, max_dims=4))
def test_broadcasting(shapes):
    a, b = (noise(*shape, seed=seed) for seed, shape in enumerate(shapes.input_shapes))
    assert_close(ops.minimum(a, b), torch.minimum(exact(a), exact(b)), 0)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((6, 8, 8), (6, 8, 8)),
        ((1001,), (1001,)),
        ((2, 5, 4, 4), (1, 5, 1, 1)),
        ((3, 5, 8), (8,)),
        ((2, 5, 7, 7), (2, 1, 7, 7)),
        ((2, 1) * 4, (1, 3) * 4),
        ((), ()),
    ],
)
def test_each_way_of_reading_stays_in_range(left, right):
    a, b = noise(*left), noise(*right, seed=1)
    with checked():
        assert_close(ops.minimum(a, b), torch.minimum(exact(a), exact(b)), 0)


def test_nan_propagates_and_everything_else_is_copied_exactly():
    values = floats(NAN, -NAN, INF, -INF, 1, -1, 3.4e38, 1e-42, -1e-42, 2e-42)
    result = ops.minimum(values[:, None], values)
    np.testing.assert_array_equal(result, np.minimum(values[:, None], values))
    np.testing.assert_array_equal(ops.minimum(floats(NAN, 1, 2), floats(0, NAN, 3)), [NAN, NAN, 2])


def test_views_on_the_device():
    a, b = noise(9, 12), noise(12, 18, seed=1)
    assert_close(
        ops.minimum(asarray(a).T, asarray(b)[::-1, 1::2]), np.minimum(a.T, b[::-1, 1::2]), 0
    )


def test_shapes_that_do_not_broadcast():
    with pytest.raises(RuntimeError, match=r"\(2, 3\) and \(4,\) cannot be broadcast"):
        ops.minimum(noise(2, 3), noise(4))
