"""Arrays over the 128 MiB that browsers and software drivers allow in one binding."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import pywgsl
from pywgsl import DeviceError, ops, record, use_device

from .reference import noise


def limited(size):
    adapter = pywgsl.current_device().wgpu.adapter
    return use_device(
        adapter.request_device_sync(required_limits={"max-storage-buffer-binding-size": size})
    )


@pytest.fixture(scope="module")
def browser():
    with limited(2**27) as device:
        return device


@pytest.fixture(scope="module")
def tiny():
    with limited(2**12) as device:
        return device


def check(device, ours, theirs, *inputs, tolerance=1e-5):
    results = []
    with use_device(device), record() as recording:
        for function in (ours, theirs):
            leaves = [each.detach().requires_grad_() for each in inputs]
            out = function(*leaves)
            grad = torch.arange(out.numel()).remainder(7).sub(3).to(out.dtype).reshape(out.shape)
            results.append([out.detach(), *torch.autograd.grad(out, leaves, grad)])
    assert len(recording.launches) >= 4
    for actual, expected in zip(*results, strict=True):
        assert actual.shape == expected.shape
        assert (actual - expected).abs().max() <= tolerance * expected.abs().max()


def data(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def sampled(*arguments):
    return F.grid_sample(*arguments, align_corners=False)


@pytest.mark.slow
def test_pooling_the_raft_volume(browser):
    check(
        browser,
        lambda x: ops.avg_pool2d(x, 2),
        lambda x: F.avg_pool2d(x, 2),
        data(7040, 1, 55, 128),
    )


@pytest.mark.slow
def test_sampling_the_raft_volume(browser):
    # Quarters of a pixel keep clear of the kinks, where rounding would decide the gradient.
    pixels = (data(7040, 9, 9, 2, seed=1) * 20).round() + 0.25
    check(
        browser,
        ops.grid_sample,
        sampled,
        data(7040, 1, 55, 128),
        pixels * 2 / torch.tensor([128, 55]),
        tolerance=1e-4,
    )


@pytest.mark.slow
def test_the_minimum_of_the_raft_volume(browser):
    check(browser, ops.minimum, torch.minimum, data(7040, 1, 55, 128), data(55, 1, seed=1))


@pytest.mark.slow
def test_the_gpt2_embedding(browser):
    index = torch.randint(50257, (4096,), generator=torch.Generator().manual_seed(0))
    check(
        browser,
        lambda x: ops.index_select(x, 0, index),
        lambda x: x.index_select(0, index),
        data(50257, 768),
    )


@pytest.mark.parametrize(
    ("shape", "dim", "count"),
    [((300, 12), 0, 500), ((9, 2000), 1, 1500), ((3, 2500), 0, 4), ((40, 30, 5), 1, 7)],
)
def test_index_select_cut_along_any_axis(tiny, shape, dim, count):
    index = torch.randint(shape[dim], (count,), generator=torch.Generator().manual_seed(0))
    check(
        tiny,
        lambda x: ops.index_select(x, dim, index),
        lambda x: x.index_select(dim, index),
        data(*shape),
    )


@pytest.mark.parametrize(
    ("x", "grid"),
    [((5, 2, 12, 12), (5, 4, 4, 2)), ((1, 40, 9, 9), (1, 3, 3, 2)), ((1, 2, 6, 6), (1, 40, 41, 2))],
)
def test_grid_sample_cut_along_any_axis(tiny, x, grid):
    check(tiny, ops.grid_sample, sampled, data(*x), data(*grid, seed=1))


def test_grid_sample_cuts_a_batch_that_lies_channel_by_channel(tiny):
    x = data(2, 7, 10, 10).transpose(0, 1)
    check(tiny, lambda grid: ops.grid_sample(x, grid), lambda y: sampled(x, y), data(7, 3, 3, 2))


@pytest.mark.usefixtures("always_gathering")
def test_a_warp_gathers_image_by_image(tiny):
    with record() as recording:
        check(tiny, ops.grid_sample, sampled, data(9, 3, 9, 9), data(9, 9, 9, 2, seed=1))
    assert [each.name for each in recording.launches].count("gather_points") > 1


@pytest.mark.parametrize("window", [(3, 1, 1), (7, 1, 3)])
def test_pooling_in_pieces(tiny, window):
    check(
        tiny,
        lambda x: ops.avg_pool2d(x, *window),
        lambda x: F.avg_pool2d(x, *window),
        data(3, 7, 13, 13),
    )


def test_channels_last_images_that_only_fit_as_planes(tiny):
    x = data(2, 9, 14, 14).contiguous(memory_format=torch.channels_last)
    check(tiny, lambda x: ops.avg_pool2d(x, 2), lambda x: F.avg_pool2d(x, 2), x)
    check(tiny, ops.grid_sample, sampled, x, data(2, 3, 3, 2, seed=1))


@pytest.mark.parametrize("shapes", [((3001,), ()), ((70, 1), (1, 70)), ((5, 9, 70), (9, 1))])
def test_minimum_in_pieces(tiny, shapes):
    check(tiny, ops.minimum, torch.minimum, data(*shapes[0]), data(*shapes[1], seed=1))


def test_what_cannot_be_cut_is_refused_with_the_limit(tiny):
    with (
        use_device(tiny),
        pytest.raises(DeviceError, match="max-storage-buffer-binding-size of 4,096"),
    ):
        ops.grid_sample(noise(1, 1, 40, 40), noise(1, 2, 2, 2))
    with pytest.raises(DeviceError, match="32-bit index"):
        ops.index_select(np.broadcast_to(np.float32(0), 2**31), 0, np.array([0]))
