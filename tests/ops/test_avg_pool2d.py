import numpy as np
import pytest
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from pywgsl import asarray, checked, ops, record

from ..support import ramp
from .reference import assert_close, exact, noise


@st.composite
def axes(draw):
    size = draw(st.integers(1, 5))
    pad = draw(st.integers(0, size // 2))
    return draw(st.sampled_from([5, 6, 7, 8, 12, 16, 17])), size, draw(st.integers(1, 6)), pad


@given(
    axes(),
    axes(),
    st.sampled_from([(2,), (2, 3)]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([None, None, 3, -2]),
)
def test_against_torch(down, across, batch, ceil_mode, with_padding, divisor):
    sizes, *window = zip(down, across, strict=True)
    x, options = noise(*batch, *sizes), (*window, ceil_mode, with_padding, divisor)
    assert_close(ops.avg_pool2d(x, *options), F.avg_pool2d(exact(x), *options), 4e-6)


@pytest.mark.parametrize("with_padding", [True, False])
@pytest.mark.parametrize(("size", "stride"), [(300, 10), (300, 290)])
def test_a_window_larger_than_a_driver_may_loop(size, stride, with_padding):
    x = noise(1, 2, 310, 300) + 1
    with checked():
        result = ops.avg_pool2d(x, size, stride, 7, count_include_pad=with_padding)
    expected = F.avg_pool2d(exact(x), size, stride, 7, count_include_pad=with_padding)
    assert_close(result, expected, 2e-6)


@pytest.mark.parametrize("stride", [None, (), [], 2, (2,), [2, 2]])
def test_ways_to_write_a_stride(stride):
    x = noise(3, 6, 6)
    assert_close(ops.avg_pool2d(x, (2,), stride), F.avg_pool2d(exact(x), 2), 1e-6)


def test_the_overhang_of_ceil_mode_is_not_counted():
    result = ops.avg_pool2d(ramp(1, 1, 1, 6), (1, 3), (1, 2), (0, 1), ceil_mode=True)
    assert_close(result, np.array([[[[1, 3, 5, 3]]]]), 1e-6)


def test_a_nan_only_spoils_its_own_windows():
    x = noise(1, 16, 16)
    x[0, 5, 7], x[0, 0, 0] = np.nan, np.inf
    assert_close(ops.avg_pool2d(x, 3, 1, 1), F.avg_pool2d(exact(x), 3, 1, 1), 1e-6)


def test_an_empty_batch_and_views():
    assert ops.avg_pool2d(noise(0, 3, 8, 8), 2).shape == (0, 3, 4, 4)
    x = noise(3, 8, 8, 5)
    for view in (
        lambda a: a.transpose(0, 3, 1, 2),
        lambda a: a[1:],
        lambda a: a.reshape(-1)[1:65].reshape(1, 8, 8),
    ):
        assert_close(ops.avg_pool2d(view(asarray(x)), 2), F.avg_pool2d(exact(view(x)), 2), 1e-6)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((4, 4), (2,)),
        ((1, 1, 1, 4, 4), (2,)),
        ((1, 0, 4, 4), (2,)),
        ((1, 4, 4), (0,)),
        ((1, 4, 4), (5,)),
        ((1, 4, 4), (2, 0)),
        ((1, 4, 4), (2, 2, 2)),
        ((1, 4, 4), (2, 2, -1)),
        ((1, 4, 4), ((2, 2, 2),)),
        ((1, 4, 4), (2.0,)),
        ((1, 4, 4), (2, 2, 0, False, True, 0)),
    ],
)
def test_bad_arguments_raise_what_torch_raises_before_any_launch(shape, options):
    x = noise(*shape)
    with pytest.raises(Exception) as theirs:
        F.avg_pool2d(exact(x), *options)
    with record() as recording, pytest.raises(theirs.type):
        ops.avg_pool2d(x, *options)
    assert not recording.launches


def test_flags_of_any_type_and_long_integers():
    x = np.ones((1, 5, 5), np.float32)
    assert ops.avg_pool2d(x, 4, ceil_mode=1, count_include_pad=0).shape == (1, 2, 2)
    assert ops.avg_pool2d(x, 4, ceil_mode=None, divisor_override=2**31).tolist() == [[[2.0**-27]]]
    with pytest.raises(RuntimeError, match="below 2"):
        ops.avg_pool2d(x, 2**31)
