"""Exports a pond to the folder ripples, and serves a page on which its water stays on the GPU."""

import functools
import http.server
import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage  # the `examples` extra

import pywgsl
from pywgsl import empty, kernel, mix, normalize, saturate, threads, vec2f, vec3f, zeros

STIFFNESS, DAMPING = 0.3, 0.997


class Pond:
    """An export keeps these arrays as its state."""

    def __init__(self, rows: int, columns: int) -> None:
        self.height, self.speed = zeros((rows, columns)), zeros((rows, columns))

    def at(self, y: int, x: int) -> float:
        rows, columns = self.height.shape
        return self.height[min(max(y, 0), rows - 1), min(max(x, 0), columns - 1)]

    @kernel
    def drop(self, centre: vec2f) -> None:
        """Lets a drop fall at a point, in pixels."""
        for y, x in threads(self.height.shape):
            gap = vec2f(x, y) - centre
            spread = gap @ gap / 30
            self.height[y, x] += 4 * (1 - spread) * math.exp(-spread)

    @kernel
    def step(self, count: int) -> None:
        """Takes so many steps of the wave equation."""
        for _ in range(count):
            for y, x in threads(self.height.shape):
                around = (
                    self.at(y - 1, x) + self.at(y + 1, x) + self.at(y, x - 1) + self.at(y, x + 1)
                )
                pull = STIFFNESS * (around - 4 * self.height[y, x])
                self.speed[y, x] = DAMPING * (self.speed[y, x] + pull)
            for y, x in threads(self.height.shape):
                self.height[y, x] += self.speed[y, x]

    @kernel
    def picture(self) -> Any:
        """The water, lit from the top left."""
        colours = empty(self.height.shape, vec3f)
        for y, x in threads(colours.shape):
            slope = vec2f(
                self.at(y, x + 1) - self.at(y, x - 1), self.at(y + 1, x) - self.at(y - 1, x)
            )
            light = saturate(normalize(vec3f(slope, 0.4)) @ vec3f(0.5, 0.5, 0.7))
            colours[y, x] = mix(vec3f(0.0, 0.15, 0.35), vec3f(0.6, 0.9, 1.0), light**3)
        return colours


def main(size: int = 256, steps: int = 20) -> None:
    pond = Pond(size, size * 3 // 2)
    pond.drop(vec2f(size / 2, size / 3))
    height, speed = pond.height.numpy().astype(float), 0.0
    for _ in range(steps):
        speed = DAMPING * (speed + STIFFNESS * ndimage.laplace(height, mode="nearest"))
        height = height + speed
    pond.step(steps)
    np.testing.assert_allclose(pond.height.numpy(), height, atol=1e-4)
    pywgsl.export("ripples", pond.drop, pond.step, pond.picture)
    shutil.copy(Path(__file__).with_suffix(".html"), "ripples/index.html")


if __name__ == "__main__":
    main()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="ripples")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        print(f"Open http://127.0.0.1:{server.server_port}/ in a browser that has WebGPU.")
        server.serve_forever()
