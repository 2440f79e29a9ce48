"""Exports a warp to the folder live_warp, and serves a page that runs it as the pointer moves."""

import functools
import http.server
import math
import shutil
from pathlib import Path

import numpy as np
from scipy import ndimage

import pywgsl
from pywgsl import Array, Array2D, f32, kernel, ops, threads, u8, u32, vec2f, vec4f


@kernel
def swirl(controls: Array[vec4f], grid: Array2D[vec2f]) -> None:
    """Scalar arguments are frozen by the export, so what the page changes comes in an array."""
    height, width = grid.shape
    for y, x in threads(height, width):
        centre_x, centre_y, twist, radius = controls[0]
        centre = vec2f(centre_x, centre_y)
        gap = vec2f((2 * x + 1) / width, (2 * y + 1) / height) - 1.0 - centre
        angle = twist * math.exp(-(gap @ gap) / (radius * radius))
        cos, sin = math.cos(angle), math.sin(angle)
        grid[y, x] = centre + vec2f(cos * gap.x - sin * gap.y, sin * gap.x + cos * gap.y)


@kernel
def to_floats(rgba: Array2D[u32], pixels: Array2D[vec4f]) -> None:
    for point in threads(rgba.shape):
        pixels[point] = pywgsl.unpack4x8unorm(rgba[point])


@kernel
def to_bytes(pixels: Array2D[vec4f], rgba: Array2D[u32]) -> None:
    for point in threads(rgba.shape):
        rgba[point] = pywgsl.pack4x8unorm(pixels[point])


def main(size: int = 512) -> None:
    values = np.random.default_rng(0).integers(0, 256, (size, size, 4), u8)
    picture, controls = pywgsl.asarray(values), pywgsl.asarray([[0.1, 0.0, 2.0, 0.5]])
    with pywgsl.record() as recording:
        pixels, grid = pywgsl.empty(picture.shape), pywgsl.empty((size, size, 2))
        to_floats(picture.view(u32)[..., 0], pixels)
        swirl(controls, grid)
        planes = ops.grid_sample(pixels.transpose(2, 0, 1)[None], grid[None], "bilinear", "border")
        warped = pywgsl.empty_like(picture)
        to_bytes(planes[0].transpose(1, 2, 0), warped.view(u32)[..., 0])

    sources = ((grid.numpy() + 1) * size / 2 - 0.5).transpose(2, 0, 1)[::-1]
    red = ndimage.map_coordinates(values[..., 0].astype(f32), sources, order=1, mode="nearest")
    np.testing.assert_allclose(warped.numpy()[..., 0], red, atol=0.6)
    recording.export("live_warp", {"picture": picture, "controls": controls}, {"warped": warped})
    shutil.copy(Path(__file__).with_suffix(".html"), "live_warp/index.html")


if __name__ == "__main__":
    main()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="live_warp")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        print(f"Open http://127.0.0.1:{server.server_port}/ in a browser that has WebGPU.")
        server.serve_forever()
