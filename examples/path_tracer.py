"""A path tracer: an array of records, and an `Rng` for each pixel that helpers draw from.

The picture clears as samples add up, and dragging turns it. `python path_tracer.py x.png` saves it.
"""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

import pywgsl
from pywgsl import (
    Array,
    Array2D,
    Rng,
    cross,
    kernel,
    mix,
    normalize,
    reflect,
    refract,
    show,
    threads,
    vec3f,
)

MATTE, METAL, GLASS = range(3)
MAX_BOUNCES = 50


class Sphere(NamedTuple):
    centre: vec3f
    radius: float
    colour: vec3f
    material: int


SCENE = [
    Sphere(vec3f(0, -100, 0), 100, vec3f(0.6), MATTE),
    Sphere(vec3f(-2.1, 0.98, 0), 1, vec3f(0.8, 0.25, 0.15), MATTE),
    Sphere(vec3f(0, 1, 0), 1, vec3f(1), GLASS),
    Sphere(vec3f(2.1, 0.98, 0), 1, vec3f(0.9, 0.75, 0.5), METAL),
    Sphere(vec3f(0.9, 0.38, 1.7), 0.4, vec3f(0.15, 0.35, 0.75), MATTE),
]


def nearest(spheres: Array[Sphere], origin: vec3f, direction: vec3f) -> tuple[int, float]:
    """Which sphere a ray hits first, or -1, and how far away."""
    found, far = -1, 1e30
    for k, sphere in enumerate(spheres):
        way = sphere.centre - origin
        along = way @ direction
        square = sphere.radius**2 - way @ way + along**2
        for distance in (along - math.sqrt(abs(square)), along + math.sqrt(abs(square))):
            if square > 0 and 1e-3 < distance < far:
                found, far = k, distance
    return found, far


def scattered(material: int, direction: vec3f, outward: vec3f, rng: Rng) -> vec3f:
    entering = direction @ outward < 0
    normal = outward if entering else -outward
    if material == MATTE:
        return normalize(
            normal + 0.999 * normalize(vec3f(rng.normal(), rng.normal(), rng.normal()))
        )
    bent = refract(direction, normal, 1 / 1.5 if entering else 1.5)
    reflectance = 0.04 + 0.96 * (1 + direction @ normal) ** 5  # Schlick's
    if material == GLASS and bent != vec3f(0) and rng.random() > reflectance:
        return bent
    return reflect(direction, normal)


@kernel
def add_sample(
    total: Array2D[vec3f], spheres: Array[Sphere], number: int, turn: float, zenith: vec3f
) -> Any:
    """Trace one more path for each pixel, and give the picture so far."""
    (height, width), image = total.shape, pywgsl.empty_like(total)
    eye = vec3f(7 * math.sin(turn), 2.2, 7 * math.cos(turn))
    ahead = normalize(vec3f(0, 0.8, 0) - eye)
    right = normalize(cross(ahead, vec3f(0, 1, 0)))
    for y, x in threads(height, width):
        rng = Rng(number, y * width + x)
        u, v = (x + rng.random() - width / 2) / width, (y + rng.random() - height / 2) / width
        origin, direction = eye, normalize(ahead + u * right + v * cross(ahead, right))
        light = vec3f(1)
        for _ in range(MAX_BOUNCES):
            k, distance = nearest(spheres, origin, direction)
            if k < 0:
                total[y, x] += light * mix(vec3f(1), zenith, abs(direction.y) ** 0.5)
                break
            hit = spheres[k]
            origin += distance * direction
            direction = scattered(hit.material, direction, normalize(origin - hit.centre), rng)
            light *= hit.colour
        image[y, x] = np.sqrt(total[y, x] / (number + 1))
    return image


def check(size: int, samples: int) -> None:
    """A white furnace: under an even sky, white things vanish, and a grey ball is as it
    reflects."""
    scene = np.array(SCENE, pywgsl.dtype(Sphere))
    scene["colour"] = 1
    ball = np.array([Sphere(vec3f(0, 0.8, 0), 6, vec3f(0.5), MATTE)], scene.dtype)
    for spheres, expected in ((scene, 1.0), (ball, 0.5)):
        total = np.zeros((size // 2, size, 3), np.float32)
        for number in range(samples):
            add_sample(total, spheres, number, 0.0, vec3f(1))
        # A few paths are still in the glass after the last bounce.
        assert expected * 0.995 < total.mean() / samples <= expected
    print("path tracer: the white furnace loses no energy")


def main(width: int = 768, save: str | None = None, frames: int | None = None) -> None:
    spheres = pywgsl.asarray(np.array(SCENE, pywgsl.dtype(Sphere)))
    total, first, turn = pywgsl.zeros((width // 2, width), vec3f), 0, 0.3

    def path_tracer(frame: Any) -> Any:
        nonlocal first, turn
        if frame.pressed:
            total[...], first, turn = 0, frame.index, 3 - 6 * frame.pointer[0] / width
        return add_sample(total, spheres, frame.index - first, turn, vec3f(0.35, 0.55, 1))

    show(path_tracer, save, frames)


if __name__ == "__main__":
    check(64, 8)
    main(768, sys.argv[1], 400) if sys.argv[1:] else main()
