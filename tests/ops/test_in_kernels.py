"""The operators as parts of a user's kernel."""

import pytest
import torch
import torch.nn.functional as F

from pywgsl import asarray, empty_like, kernel, ops, record, threads


@kernel
def forward(image, flow, channels, window: int):
    grid = empty_like(flow)
    for point in threads(flow.shape):
        grid[point] = flow[point] * 0.5
    warped = ops.grid_sample(image, grid, padding_mode="border")
    return ops.minimum(
        ops.avg_pool2d(ops.index_select(warped, 1, channels), window), image[0, 0, :1, :1]
    )


@kernel
def backward(grad, image, grid, channels):
    pooled = ops.avg_pool2d_backward(grad, image, [3, 3], 1, 1)
    kept, _ = ops.minimum_backward(pooled, image, image[:1], wanted=(True, False))
    return ops.grid_sample_backward(
        ops.index_select_backward(kept, image, 1, channels), image, grid
    )


torch.manual_seed(0)
IMAGE, FLOW, CHANNELS = torch.randn(2, 3, 6, 6), torch.randn(2, 6, 6, 2), torch.tensor([2, 0, 2])


@pytest.mark.usefixtures("gpu_and_simulator")
def test_forward_with_a_window_that_is_known_at_run_time():
    warped = F.grid_sample(IMAGE, FLOW / 2, padding_mode="border", align_corners=False)
    for window in (2, 3):
        wanted = F.avg_pool2d(warped[:, CHANNELS], window).minimum(IMAGE[0, 0, 0, 0])
        torch.testing.assert_close(forward(IMAGE, FLOW, CHANNELS, window), wanted)
    with pytest.raises(RuntimeError, match="a window of 7 does not fit"):
        forward(IMAGE, FLOW, CHANNELS, 7)


def test_backward_and_its_repetition_on_other_arrays():
    for scale in (1, 2, 3, 4):  # the last repeats a plan
        image, grid = IMAGE.clone().requires_grad_(), FLOW.clone().requires_grad_()
        leaf = IMAGE.clone().requires_grad_()
        F.avg_pool2d(leaf.minimum(IMAGE[:1]), 3, 1, 1).backward(IMAGE * scale)
        F.grid_sample(image, grid, align_corners=False)[:, CHANNELS].backward(leaf.grad)
        with record() as recording:
            found = backward(*map(asarray, (IMAGE * scale, IMAGE, FLOW, CHANNELS)))
        torch.testing.assert_close(
            [each.torch() for each in found], [image.grad, grid.grad], rtol=1e-4, atol=1e-4
        )
        assert "both_gradients" in {launch.name for launch in recording.launches}
