"""Exports a warp to the folder live_warp, and serves a page that runs it on any picture."""

import functools
import http.server
import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage  # the `examples` extra

import pywgsl
from pywgsl import Array3D, empty, kernel, ops, threads, u8, vec2f


def swirl(height: int, width: int, centre: vec2f, twist: float, radius: float) -> Any:
    """For each pixel, the point that it shows. All are from -1 to 1."""
    grid, stretch = empty((1, height, width, 2)), vec2f(width, height) / min(height, width)
    for y, x in threads(height, width):
        gap = (vec2f((2 * x + 1) / width, (2 * y + 1) / height) - 1.0 - centre) * stretch
        angle = twist * math.exp(-(gap @ gap) / (radius * radius))
        cos, sin = math.cos(angle), math.sin(angle)
        point = centre + vec2f(cos * gap.x - sin * gap.y, sin * gap.x + cos * gap.y) / stretch
        grid[0, y, x, 0], grid[0, y, x, 1] = point
    return grid


@kernel
def warp(picture: Array3D[u8], centre: vec2f, twist: float, radius: float) -> Any:
    """Twists a picture around a point, and gives it as floats from 0 to 1."""
    assert radius > 0, f"the radius must be positive, not {radius}"
    height, width, _ = picture.shape
    planes = (picture / 255).transpose(2, 0, 1)[None]
    grid = swirl(height, width, centre, twist, radius)
    return ops.grid_sample(planes, grid, "bilinear", "border")[0].transpose(1, 2, 0)


def main(size: int = 512) -> None:
    shape, controls = (size, size * 3 // 2), (vec2f(0.1, 0.0), 2.0, 0.5)
    picture = np.random.default_rng(0).integers(0, 256, (*shape, 4), u8)
    grid = kernel(swirl)(*shape, *controls).numpy()[0, ..., ::-1]
    sources = ((grid + 1) * shape / 2 - 0.5).transpose(2, 0, 1)
    red = ndimage.map_coordinates(picture[..., 0] / 255, sources, order=1, mode="nearest")
    np.testing.assert_allclose(warp(picture, *controls)[..., 0], red, atol=1e-3)
    pywgsl.export("live_warp", warp)
    shutil.copy(Path(__file__).with_suffix(".html"), "live_warp/index.html")


if __name__ == "__main__":
    main()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="live_warp")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        print(f"Open http://127.0.0.1:{server.server_port}/ in a browser that has WebGPU.")
        server.serve_forever()
