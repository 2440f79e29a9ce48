"""Fits 2-D Gaussian splats to an image, by the gradient of a renderer. It writes splats.png.

`python splats.py photo.jpg` fits a picture of your own.
"""

import dataclasses
import math
import sys

import numpy as np
from PIL import Image

import pywgsl
from pywgsl import Array, Array2D, dot, empty, f32, grad, kernel, threads, vec2f, vec3f


@dataclasses.dataclass
class Splat:
    centre: vec2f
    log_size: vec2f
    angle: float
    colour: vec3f
    logit: float
    """Of its opacity."""


def colour_at(point: vec2f, splats: Array[Splat]) -> vec3f:
    """Each splat is painted over those before it."""
    colour = vec3f(0.0)
    for splat in splats:
        gap, cos, sin = point - splat.centre, math.cos(splat.angle), math.sin(splat.angle)
        own = vec2f(cos * gap.x + sin * gap.y, cos * gap.y - sin * gap.x) / np.exp(splat.log_size)
        if dot(own, own) < 16:
            opacity = math.exp(-dot(own, own) / 2) / (1 + math.exp(-splat.logit))
            colour += opacity * (splat.colour - colour)
    return colour


@kernel
def render(splats: Array[Splat], size: int) -> Array2D[vec3f]:
    image = empty((size, size), vec3f)
    for y, x in threads(size, size):
        image[y, x] = colour_at((vec2f(x, y) + 0.5) / size, splats)
    return image


@kernel
def error(splats: Array[Splat], target: Array2D[vec3f]) -> float:
    image, total = render(splats, len(target)), 0.0
    for y, x in threads(target.shape):
        gap = image[y, x] - target[y, x]
        total += dot(gap, gap)
    return total / (3 * target.size)


@kernel
def fit(splats: Array[Splat], target: Array2D[vec3f], steps: int) -> None:
    """Adam, on the floats of all fields alike."""
    values = splats.view(f32).reshape(-1)
    means, squares = pywgsl.zeros_like(values), pywgsl.zeros_like(values)
    for step in range(1, steps + 1):
        slopes = grad(error)(splats, target).view(f32).reshape(-1)
        rate = 0.02 * (1 - step / (steps + 1)) * math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        for i in threads(len(values)):
            means[i] += 0.1 * (slopes[i] - means[i])
            squares[i] += 0.01 * (slopes[i] ** 2 - squares[i])
            values[i] -= rate * means[i] / (math.sqrt(squares[i]) + 1e-9)


@kernel
def scattered(target: Array2D[vec3f], count: int) -> Array[Splat]:
    splats = empty(count, Splat)
    for i in threads(count):
        rng = pywgsl.Rng(0, i)
        centre, log_size = vec2f(rng.random(), rng.random()), math.log(0.6 / math.sqrt(count))
        colour = target[pywgsl.vec2i(centre.yx * len(target))]
        splats[i] = Splat(centre, vec2f(log_size), rng.uniform(0, math.pi), colour, 1.0)
    return splats


def sunset(size: int) -> np.ndarray:
    y, x = (np.mgrid[:size, :size, :1][:2] + 0.5) / size
    sky = (1 - y) * [0.2, 0.2, 0.6] + y * [1.3, 0.6, 0.2]
    sky = np.where(np.hypot(x - 0.6, y - 0.45) < 0.15, [1, 0.9, 0.5], sky)
    return np.where(y > 0.7 + 0.1 * np.sin(7 * x), [0.1, 0.2, 0.15], sky).astype(f32)


def main(size: int = 96, steps: int = 200, file: str | None = None) -> None:
    pixels = sunset(size)
    if file:
        pixels = np.asarray(Image.open(file).convert("RGB").resize((size, size)), f32) / 255
    target = pywgsl.asarray(pixels).view(vec3f).reshape(size, size)
    splats = scattered(target, size)
    before = float(error(splats, target))
    fit(splats, target, steps)
    after = float(error(splats, target))
    assert after < before / (5 if steps >= 100 else 1)
    print(f"splats: from {-10 * math.log10(before):.1f} dB to {-10 * math.log10(after):.1f} dB")
    pywgsl.show(render(splats, 4 * size), "splats.png")


if __name__ == "__main__":
    main(file=sys.argv[1] if sys.argv[1:] else None)
