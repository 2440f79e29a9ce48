import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from pywgsl.ops._grid_sample.kernels import in_tiles

from benchmarks.calls import Call
from benchmarks.workloads import smooth_flow
from pywgsl import asarray, checked, empty, kernel, ops, record, threads

from ..support import ROOT, floats, ramp
from .reference import assert_close, exact, noise

MODES, PADDINGS = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")
SETTINGS = list(itertools.product(MODES, PADDINGS, (False, True)))
NAN, INF = np.nan, np.inf


def along_x(rank, xs):
    """Points on the one row of a 4-D or 5-D image."""
    grid = np.zeros((1,) * rank + (len(xs), rank), np.float32)
    grid[..., 0] = xs
    return grid


@pytest.mark.parametrize(("mode", "padding", "aligned"), SETTINGS)
def test_4d_against_torch(mode, padding, aligned):
    for sizes in ((6, 7), (1, 5), (1, 1), (2, 2)):
        x, grid = noise(2, 2, *sizes), 1.5 * noise(2, 5, 9, 2, seed=1)
        expected = F.grid_sample(exact(x), exact(grid), mode, padding, aligned)
        assert_close(ops.grid_sample(x, grid, mode, padding, aligned), expected, 1e-5)


@pytest.mark.parametrize(("mode", "padding", "aligned"), [s for s in SETTINGS if s[0] != "bicubic"])
def test_5d_against_torch(mode, padding, aligned):
    for sizes in ((4, 6, 7), (1, 5, 1)):
        x, grid = noise(2, 2, *sizes), 1.2 * noise(2, 3, 4, 5, 3, seed=1)
        expected = F.grid_sample(exact(x), exact(grid), mode, padding, aligned)
        assert_close(ops.grid_sample(x, grid, mode, padding, aligned), expected, 1e-5)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("padding", PADDINGS)
def test_5d_bicubic_against_stored_results(padding, aligned):
    """The file holds float64 results of torch 2.16.0, the first release with this mode."""
    stored = np.load(ROOT / "tests/data/grid_sample_5d_bicubic.npz")
    x, grid = (stored[name].astype(np.float32) for name in ("input", "grid"))
    result = ops.grid_sample(x, grid, "bicubic", padding, aligned)
    assert_close(result, stored[f"{padding}_{int(aligned)}_out"], 1e-5)


@pytest.mark.parametrize("channels", [1, 3, 8, 11, 17])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_any_number_of_channels_stays_in_range(mode, channels):
    x, grid = noise(2, channels, 9, 8), noise(2, 4, 5, 2, seed=1)
    with checked():
        result = ops.grid_sample(x, grid, mode)
    assert_close(result, F.grid_sample(exact(x), exact(grid), mode, align_corners=False), 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(3, 2), (2, 1, 3)])
def test_channels_that_are_padded_to_whole_vectors(sizes):
    x, grid = noise(2, 12, *sizes), noise(2, 9, *sizes[1:], len(sizes), seed=1)
    with checked(), record(portable=False) as recording:
        result = ops.grid_sample(asarray(x)[:, ::-2], asarray(grid), "bicubic").numpy()
    assert "pack_channels" in [each.name for each in recording.launches]
    halves = [ops.grid_sample(each, grid, "bicubic") for each in np.split(x[:, ::-2], 2, axis=1)]
    assert_close(result, np.concatenate(halves, axis=1), 1e-5)


ANY = None
NOT_FINITE = {
    ("bilinear", "zeros"): [NAN, NAN, NAN, 0, 0],
    ("bilinear", "border"): [1, 4, 1, 4, 1],
    ("bilinear", "reflection"): [ANY] * 5,
    ("nearest", "zeros"): [0] * 5,
    ("nearest", "border"): [1, 4, 1, 4, 1],
    ("nearest", "reflection"): [ANY] * 5,
    ("bicubic", "zeros"): [NAN, NAN, NAN, 0, 0],
    ("bicubic", "border"): [NAN, NAN, NAN, 4, 1],
    ("bicubic", "reflection"): [NAN, NAN, NAN, ANY, ANY],
}


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize(("mode", "padding"), NOT_FINITE)
def test_positions_that_are_not_finite_or_far_away(mode, padding, rank):
    grid = along_x(rank, [NAN, INF, -INF, 1e30, -1e30, -0.25])
    with checked():
        *odd, ordinary = ops.grid_sample(ramp(*[1] * (rank + 1), 4), grid, mode, padding).ravel()
    assert ordinary == 2
    for actual, expected in zip(odd, NOT_FINITE[mode, padding], strict=True):
        if expected is ANY:
            assert 1 <= actual <= 4
        else:
            np.testing.assert_equal(actual, expected)


@pytest.mark.slow
@pytest.mark.usefixtures("always_gathering")
@pytest.mark.parametrize(("mode", "padding", "aligned"), SETTINGS[::5])
def test_gathering_agrees_with_atomics_even_on_what_is_not_finite(mode, padding, aligned):
    """An input with its channels last takes atomics alone."""
    x, grid = noise(2, 12, 7, 6), noise(2, 6, 7, 2, seed=1)
    grad = noise(2, 12, 6, 7, seed=2)
    grid[0, 0, :5, 0] = grid[1, 2, :5, 1] = NAN, INF, -INF, 1e30, 1.0
    grad[0, 1, 0, 0] = grad[1, 2, 3, 3] = INF
    results = []
    for input in (x, np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)):
        with record(portable=False) as recording:
            options = mode, padding, aligned
            total, _ = ops.grid_sample_backward(grad, input, grid, *options, wanted=(True, False))
        assert ("gather_points" in [each.name for each in recording.launches]) == (input is x)
        results.append(total)
    np.testing.assert_allclose(*results, atol=1e-5)


@pytest.mark.parametrize("width", [1, 47, 48, 64, 100, 5000])
def test_tiles_take_each_point_once(width):
    @kernel
    def order(points: int, width: int):
        out = empty(points, int)
        for turn in threads(points):
            out[turn] = in_tiles(turn, points, width)
        return out

    for points in (width, 8 * width, 21 * width + 3):
        assert sorted(order(points, width).tolist()) == list(range(points))
    assert order(512, 64).tolist()[31:33] == [31, 64]


@pytest.mark.usefixtures("always_gathering")
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_a_grid_of_several_tiles_and_a_rest(mode):
    arguments = torch.randn(1, 9, 41, 70), smooth_flow(1, 41, 70) + 0.0123, mode, "border", True
    for backward in (False, True):
        Call("grid_sample", arguments, backward).check()


def test_a_pixel_outside_counts_as_zero_even_beside_a_nan():
    x = floats(NAN, 1, 2, INF).reshape(1, 1, 1, 4)
    assert ops.grid_sample(x, along_x(2, [-3, 3])).ravel().tolist() == [0, 0]


def test_bicubic_does_not_clamp_the_position():
    result = ops.grid_sample(ramp(1, 1, 1, 4), along_x(2, [1.1]), "bicubic", "border", True)
    assert result.item() == pytest.approx(4.08128, abs=1e-5)


def test_nearest_rounds_ties_to_even():
    result = ops.grid_sample(ramp(1, 1, 1, 1, 4), along_x(3, [-1, -0.5, 0, 0.5, 1]), "nearest")
    assert result.ravel().tolist() == [1, 1, 3, 3, 0]


@pytest.mark.parametrize(
    ("x", "grid"),
    [((0, 2, 3, 3), (0, 4, 4, 2)), ((2, 0, 3, 3), (2, 4, 4, 2)), ((2, 2, 3, 3), (2, 0, 4, 2))],
)
def test_empty(x, grid):
    assert ops.grid_sample(noise(*x), noise(*grid)).shape == (*x[:2], *grid[1:3])


def test_views_on_the_device():
    x, grid = noise(2, 6, 7, 3), noise(1, 2, 5, 4, seed=1)
    result = ops.grid_sample(
        asarray(x).transpose(0, 3, 1, 2),
        asarray(grid).transpose(0, 2, 3, 1).broadcast_to((2, 5, 4, 2)),
    )
    expected = F.grid_sample(
        exact(x).permute(0, 3, 1, 2),
        exact(grid).permute(0, 2, 3, 1).expand(2, -1, -1, -1),
        align_corners=False,
    )
    assert_close(result, expected, 1e-5)


@pytest.mark.parametrize(
    ("x", "grid", "options"),
    [
        ((1, 1, 4, 4), (1, 2, 2, 2), {"mode": "cubic"}),
        ((1, 1, 4, 4), (1, 2, 2, 2), {"padding_mode": "wrap"}),
        ((1, 4, 4), (1, 2, 1), {}),
        ((1, 1, 4, 4), (2, 2, 2, 2), {}),
        ((1, 1, 4, 4), (1, 2, 2, 3), {}),
        ((1, 1, 4, 4), (1, 2, 2, 2, 2), {}),
        ((1, 1, 0, 4), (1, 2, 2, 2), {}),
    ],
)
def test_bad_arguments_raise_what_torch_raises_before_any_launch(x, grid, options):
    x, grid = noise(*x), noise(*grid)
    with pytest.raises(Exception) as theirs:
        F.grid_sample(exact(x), exact(grid), align_corners=False, **options)
    with record() as recording, pytest.raises(theirs.type):
        ops.grid_sample(x, grid, **options)
    assert not recording.launches
