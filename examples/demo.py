"""A kernel, its WGSL, and the four operators at work on the picture that it draws."""

import argparse
import inspect
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import pywgsl
from pywgsl import Array3D, DeviceArray, f32, kernel, ops, threads, vec2f


@kernel
def julia(image: Array3D[f32], c: vec2f, limit: int = 100) -> None:
    """Colour each pixel by how soon its orbit escapes."""
    _, height, width = image.shape
    for y, x in threads(height, width):
        z = 3.0 * vec2f(x / width - 0.5, y / height - 0.5)
        steps = 0
        while steps < limit and z @ z < 16.0:
            z = vec2f(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c
            steps += 1
        for channel in range(3):
            image[channel, y, x] = 0.5 + 0.5 * math.cos(3.0 + 0.12 * steps + 0.7 * channel)


def swirl(size: int) -> np.ndarray:
    """A sampling grid that turns the picture more the nearer it is to the centre."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, size)] * 2)
    turned = (x + 1j * y) * np.exp(3j * np.exp(-3 * (x * x + y * y)))
    return np.stack([turned.real, turned.imag], -1)[None].astype(np.float32)


def timed(label: str, call: Callable[[], DeviceArray]) -> np.ndarray:
    start = time.perf_counter()
    result = call().numpy()
    first = time.perf_counter() - start
    later = pywgsl.benchmark(call, seconds=0.05, samples=1).wall
    print(f"  {label:<46}{1e3 * first:>9.1f} ms{1e3 * later:>10.3f} ms")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "picture", nargs="?", type=Path, default=Path("demo.png"), help="the PNG to write"
    )
    path = parser.parse_args().picture

    print(
        f"A kernel in Python:\n\n{inspect.getsource(inspect.unwrap(julia))}\nIts "
        f"WGSL:\n\n{julia.wgsl}"
    )
    device = pywgsl.current_device()
    size = 48 if device.backend == "sim" else 384
    print(f"On {device.name} ({device.backend}), with a {size} by {size} picture:\n")
    print(f"  {'':<46}{'first call':>12}{'each later':>13}")

    image = pywgsl.empty((1, 3, size, size))
    grid, mirror = pywgsl.asarray(swirl(size)), pywgsl.asarray(np.arange(size)[::-1])
    light = pywgsl.asarray(np.linspace(0, 1, size), f32)

    def draw() -> DeviceArray:
        julia(image[0], vec2f(-0.8, 0.156))
        return image

    panels = [
        timed("julia: draw it", draw),
        timed(
            "grid_sample: swirl it", lambda: ops.grid_sample(image, grid, "bicubic", "reflection")
        ),
        timed("index_select: mirror it", lambda: ops.index_select(image, 3, mirror)),
        timed("minimum: darken its left side", lambda: ops.minimum(image, light)),
        timed(
            "avg_pool2d: blur it", lambda: ops.avg_pool2d(image, 9, 1, 4, count_include_pad=False)
        ),
    ]
    pywgsl.show(np.moveaxis(np.concatenate(panels, -1)[0], 0, -1), save=path)
    print(f"\nThe five pictures are side by side in {path}.")


if __name__ == "__main__":
    try:
        main()
    except (pywgsl.DeviceError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
