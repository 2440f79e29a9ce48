"""Warps a frame by an optical flow, with a kernel that feeds an operator. It writes warped.png."""

import numpy as np
from scipy import ndimage  # the `examples` extra

import pywgsl
from pywgsl import Array2D, DeviceArray, f32, kernel, ops, threads, vec2f


@kernel
def flow_to_grid(flow: Array2D[vec2f]) -> Array2D[vec2f]:
    """From how far each pixel moved to where `grid_sample` finds it, between -1 and 1."""
    height, width = flow.shape
    scale = 2.0 / vec2f(max(width - 1, 1), max(height - 1, 1))
    grid = pywgsl.empty_like(flow)
    for y, x in threads(height, width):
        grid[y, x] = (vec2f(x, y) + flow[y, x]) * scale - 1.0
    return grid


def warp(frame: DeviceArray, flow: DeviceArray) -> DeviceArray:
    """`frame` is (channels, height, width), and `flow` is (height, width, 2)."""
    return ops.grid_sample(frame[None], flow_to_grid(flow)[None], "bilinear", "border", True)[0]


def main(size: int = 512) -> None:
    y, x = np.mgrid[:size, :size] / size
    frame = np.stack([x, y, 0.5 + 0.5 * np.sin(40 * x) * np.sin(40 * y)]).astype(f32)
    flow = (0.04 * size * np.stack([np.sin(9 * y), np.cos(7 * x)], -1)).astype(f32)
    arrays = pywgsl.asarray(frame), pywgsl.asarray(flow)
    warped = warp(*arrays).numpy()

    sources = [size * y + flow[..., 1], size * x + flow[..., 0]]
    expected = [ndimage.map_coordinates(each, sources, order=1, mode="nearest") for each in frame]
    np.testing.assert_allclose(warped, expected, atol=1e-4)
    both = np.concatenate([frame, warped], -1).transpose(1, 2, 0)
    pywgsl.show(both, save="warped.png")
    print("warp:", pywgsl.benchmark(lambda: warp(*arrays), samples=1))


if __name__ == "__main__":
    main()
