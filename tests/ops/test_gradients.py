"""Gradients against PyTorch's in float64."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes

from pywgsl import asarray, checked, ops, record, synchronize

from ..support import ROOT, floats, ramp
from .reference import assert_close, exact, layouts, noise
from .test_avg_pool2d import axes
from .test_grid_sample import PADDINGS, SETTINGS, along_x


def torch_gradients(function, *arrays):
    """The gradient of the output, and those of the arrays."""
    tensors = [exact(each).requires_grad_() for each in arrays]
    out = function(*tensors)
    grad = noise(*out.shape, seed=7)
    return grad, torch.autograd.grad(out, tensors, exact(grad))


@given(
    mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=6, max_dims=4),
    layouts(),
    layouts(),
)
def test_minimum(shapes, left, right):
    a, b = (np.round(noise(*shape, seed=seed)) for seed, shape in enumerate(shapes.input_shapes))
    grad, expected = torch_gradients(torch.minimum, a, b)
    for pair in zip(ops.minimum_backward(left(grad), left(a), right(b)), expected, strict=True):
        assert_close(*pair, 1e-5)


def test_minimum_halves_a_tie_and_gives_a_nan_to_both():
    a, b = floats(1, 2, 3, np.nan, 0), floats(2, 2, 1, 0, np.nan)
    gradients = ops.minimum_backward(np.full(5, 4, np.float32), a, b)
    assert [each.tolist() for each in gradients] == [[4, 2, 0, 4, 4], [0, 2, 4, 4, 4]]


def test_minimum_sums_long_axes_in_stages():
    a, b = noise(70, 3, 1100), noise(1, 3, 1, seed=1)
    grad, expected = torch_gradients(torch.minimum, a, b)
    with checked():
        assert_close(ops.minimum_backward(grad, a, b)[1], expected[1], 1e-4)


@given(array_shapes(max_dims=4, max_side=6), st.data(), layouts())
def test_index_select(shape, data, layout):
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    index = np.array(data.draw(st.lists(st.integers(0, shape[dim] - 1), max_size=9)), np.int64)
    x = noise(*shape)
    grad, (expected,) = torch_gradients(lambda t: t.index_select(dim, torch.from_numpy(index)), x)
    assert_close(ops.index_select_backward(layout(grad), x, dim, asarray(index)), expected, 1e-5)


def test_repeated_indices_add_up():
    assert ops.index_select_backward(
        np.ones(4, np.float32), ramp(3), 0, np.array([2, 0, 2, 2])
    ).tolist() == [1, 0, 3]
    for dtype in (np.float32, np.float16):
        many = ops.index_select_backward(
            np.ones((20_000, 3), dtype), np.zeros((2, 3), dtype), 0, np.ones(20_000, int)
        )
        assert many.dtype == dtype and many.tolist() == [[0] * 3, [20_000] * 3]


def test_a_bad_index_raises_in_the_gradient_too():
    ops.index_select_backward(asarray(ramp(1)), ramp(3), 0, asarray([3]))
    with pytest.raises(IndexError, match="index 3 is out of range"):
        synchronize()


@pytest.mark.slow
@given(
    axes(),
    axes(),
    st.sampled_from([(2,), (2, 3), (1, 4)]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([None, None, -3]),
    layouts(),
)
def test_avg_pool2d(down, across, batch, ceil_mode, with_padding, divisor, layout):
    sizes, *window = zip(down, across, strict=True)
    x, options = noise(*batch, *sizes), (*window, ceil_mode, with_padding, divisor)
    grad, (expected,) = torch_gradients(lambda t: F.avg_pool2d(t, *options), x)
    assert_close(ops.avg_pool2d(layout(x), *options), F.avg_pool2d(exact(x), *options), 4e-6)
    assert_close(ops.avg_pool2d_backward(layout(grad), layout(x), *options), expected, 4e-6)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("shape", "options"),
    [((2, 3, 19, 23), (7, 1, 3, False, False)), ((1, 2, 310, 304), (300, 2))],
)
def test_a_pooling_gradient_has_the_layout_of_the_input(shape, options, channels_last):
    x = noise(*shape)
    grad, (expected,) = torch_gradients(lambda t: F.avg_pool2d(t, *options), x)
    if channels_last:
        x = np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    with checked():
        result, pooled = ops.avg_pool2d_backward(grad, x, *options), ops.avg_pool2d(x, *options)
    assert result.strides == x.strides
    assert_close(result, expected, 1e-5 * float(expected.abs().max()))
    assert_close(pooled, F.avg_pool2d(exact(x), *options), 4e-6)


def test_the_gradient_of_pooling_remembers_the_padding():
    x = (
        torch.from_numpy(ramp(1, 2, 2, 2))
        .contiguous(memory_format=torch.channels_last)
        .requires_grad_()
    )
    out = ops.avg_pool2d(x, 2, 1, 1)
    out.sum().backward()
    assert out.is_contiguous(memory_format=torch.channels_last) and (x.grad == 1).all()


@pytest.mark.parametrize(
    ("rank", "how"),
    [
        (rank, how)
        for rank, how in itertools.product((2, 3), SETTINGS)
        if (rank, how[0]) != (3, "bicubic")
    ],
    ids=str,
)
def test_grid_sample(rank, how):
    for sizes in ((4, 6, 7), (2, 1, 5)):
        x, grid = noise(2, 3, *sizes[-rank:]), 1.3 * noise(2, *(2, 4, 5)[-rank:], rank, seed=1)
        grad, expected = torch_gradients(lambda *both: F.grid_sample(*both, *how), x, grid)
        for pair in zip(ops.grid_sample_backward(grad, x, grid, *how), expected, strict=True):
            assert_close(*pair, 1e-4)


@pytest.mark.slow
@given(
    st.integers(0, 2),
    st.sampled_from([1, 2, 17, 40]),
    array_shapes(min_dims=4, max_dims=4),
    layouts(),
    layouts(),
)
def test_grid_sample_over_shapes_and_layouts(batch, channels, sizes, left, right):
    x, grid, how = (
        noise(batch, channels, *sizes[:2]),
        noise(batch, *sizes[2:], 2, seed=1),
        ("bilinear", "reflection", False),
    )
    grad, expected = torch_gradients(lambda *both: F.grid_sample(*both, *how), x, grid)
    with checked():
        assert_close(
            ops.grid_sample(left(x), right(grid), *how),
            F.grid_sample(exact(x), exact(grid), *how),
            1e-5,
        )
        for pair in zip(
            ops.grid_sample_backward(right(grad), left(x), right(grid), *how), expected, strict=True
        ):
            assert_close(*pair, 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("padding", PADDINGS)
def test_5d_bicubic_against_stored_results(padding, aligned):
    stored = np.load(ROOT / "tests/data/grid_sample_5d_bicubic.npz")
    arrays = (stored[name].astype(np.float32) for name in ("grad_output", "input", "grid"))
    results = ops.grid_sample_backward(*arrays, "bicubic", padding, aligned)
    for result, name in zip(results, ("grad_input", "grad_grid"), strict=True):
        assert_close(result, stored[f"{padding}_{int(aligned)}_{name}"], 1e-4)


@pytest.mark.parametrize("padding", PADDINGS)
def test_the_grid_gradient_on_pixels_and_edges(padding):
    x, grid = ramp(1, 1, 1, 5) ** 2, along_x(2, np.arange(-2, 2.1, 0.25))
    grad, expected = torch_gradients(
        lambda *both: F.grid_sample(*both, "bilinear", padding, True), x, grid
    )
    assert_close(
        ops.grid_sample_backward(grad, x, grid, "bilinear", padding, True)[1], expected[1], 1e-4
    )


@pytest.mark.parametrize("how", [how for how in SETTINGS if not how[2]], ids=str)
def test_a_position_that_is_not_finite_spoils_no_other_points_gradient(how):
    x, grid = noise(1, 3, 4, 5), along_x(2, [0.3, np.nan, np.inf, -1e30, -0.4])
    grad = noise(1, 3, 1, 5, seed=1)
    # The shapes are the same, so both calls take the same kernel and round alike.
    finite = along_x(2, [0.3, 0.0, 0.0, 0.0, -0.4])
    got, expected = (ops.grid_sample_backward(grad, x, each, *how)[1] for each in (grid, finite))
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(got[:, :, ::4], expected[:, :, ::4])


def test_a_gradient_that_nobody_needs_is_not_computed():
    x, grid = torch.randn(1, 2, 4, 4), torch.randn(1, 3, 3, 2, requires_grad=True)
    out = ops.grid_sample(x, grid)
    with record() as recording:
        out.sum().backward()
        assert ops.minimum_backward(ramp(4), ramp(4), ramp(4), wanted=(False, True))[0] is None
    names = [launch.name for launch in recording.launches]
    assert names.count("share_runs") == names.count("sample_slopes") == 1
    assert not any("atomic" in launch.wgsl for launch in recording.launches)


def test_a_gradient_of_the_wrong_shape():
    with pytest.raises(RuntimeError, match=r"must have the output's shape \(1, 2, 2\)"):
        ops.avg_pool2d_backward(ramp(1, 4, 4), ramp(1, 4, 4), 2)
