"""Snow, by the material point method: records, an SVD for plasticity, and atomics on vectors.

Press the pointer to pull the snow. `python mpm.py snow.gif` saves it instead.
"""

import dataclasses
import math
import sys
from typing import Any

import numpy as np

from pywgsl import Array, Rng, full, kernel, mat2x2f, show, threads, vec2f, vec2i, vec3f, zeros

STIFFNESS, POISSON = 5e3, 0.2
MU = STIFFNESS / (2 * (1 + POISSON))
LAMBDA = STIFFNESS * POISSON / ((1 + POISSON) * (1 - 2 * POISSON))
GRAVITY = vec2f(0, 50)


@dataclasses.dataclass
class Particle:
    pos: vec2f
    vel: vec2f
    affine: mat2x2f
    strain: mat2x2f
    volume: float
    """How much of its first volume is left once it has been packed."""


@kernel
def snowballs(count: int) -> Any:
    """Two, which fly at each other."""
    particles = zeros(count, Particle)
    for i in threads(count):
        rng, side = Rng(1, i), i % 2 * 2 - 1
        radius, angle = 0.13 * math.sqrt(rng.random()), rng.uniform(-math.pi, math.pi)
        pos = vec2f(0.5 + 0.27 * side, 0.4 + 0.05 * side) + radius * vec2f(
            math.cos(angle), math.sin(angle)
        )
        particles[i] = Particle(
            pos, vec2f(-4 * side - 0.5, -0.25), mat2x2f(0), mat2x2f(1, 0, 0, 1), 1.0
        )
    return particles


def around(pos: vec2f, cells: int) -> list[tuple[vec2i, vec2f, float]]:
    """The nine nearest nodes of the grid, the way to each, and its weight."""
    base = vec2i(pos * cells - 0.5)
    at = pos * cells - base
    w = 0.5 * (1.5 - at) ** 2, 0.75 - (at - 1) ** 2, 0.5 * (at - 0.5) ** 2
    steps = [(i, j) for i in range(3) for j in range(3)]
    return [(base + vec2i(i, j), (vec2f(i, j) - at) / cells, w[i].x * w[j].y) for i, j in steps]


@kernel
def advance(
    particles: Array[Particle], cells: int, steps: int, gravity: vec2f, pull: vec3f
) -> None:
    """`pull` is a place, and how hard it attracts."""
    dt = 0.0128 / cells
    for _ in range(steps):
        grid = zeros((cells, cells), vec3f)  # momentum and mass
        for i in threads(len(particles)):
            p = particles[i]
            u, stretch, vh = np.linalg.svd(p.strain + dt * p.affine @ p.strain)
            elastic = np.clip(stretch, 1 - 2.5e-2, 1 + 4.5e-3)  # the rest is lost for good
            p.volume *= stretch.prod() / elastic.prod()
            p.strain = u @ np.diag(elastic) @ vh
            particles[i] = p
            hardness, j = min(math.exp(10 * (1 - p.volume)), 5.0), elastic.prod()
            stress = 2 * MU * (p.strain - u @ vh) @ p.strain.T + np.eye(2) * LAMBDA * j * (j - 1)
            flow = p.affine - dt * 4 * float(cells) ** 2 * hardness * stress
            for node, way, weight in around(p.pos, cells):
                grid[node] += weight * vec3f(p.vel + flow @ way, 1)
        for x, y in threads(cells, cells):
            if grid[x, y].z > 0:
                node, toward = vec2i(x, y), pull.xy - vec2f(x, y) / cells
                vel = grid[node].xy / grid[node].z
                vel += dt * (gravity + pull.z * toward / (0.01 + np.linalg.norm(toward)))
                blocked = (node < 3) & (vel < 0) | (node > cells - 4) & (vel > 0)
                grid[node].xy = np.where(blocked, 0, vel)
        for i in threads(len(particles)):
            p = particles[i]
            p.vel, p.affine = vec2f(0), mat2x2f(0)
            for node, way, weight in around(p.pos, cells):
                p.vel += weight * grid[node].xy
                p.affine += 4 * float(cells) ** 2 * weight * np.outer(grid[node].xy, way)
            p.pos += dt * p.vel
            particles[i] = p


@kernel
def picture(particles: Array[Particle], size: int) -> Any:
    image = full((size, size), vec3f(0.07, 0.12, 0.2))
    for i in threads(len(particles)):
        p = particles[i]
        image[vec2i(p.pos.yx * size)] += vec3f(0.4, 0.45, 0.5) * min(p.volume, 1.2) ** 4
    return image


def check(cells: int, steps: int) -> None:
    """With no gravity and no wall in reach, the collision conserves momentum, and loses energy."""
    particles = snowballs(cells * cells // 2)
    before = particles.numpy()
    advance(particles, cells, steps, vec2f(0), vec3f(0))
    after = particles.numpy()
    np.testing.assert_allclose(after["vel"].mean(0, float), before["vel"].mean(0, float), atol=1e-4)
    kept = (after["vel"] ** 2).sum() / (before["vel"] ** 2).sum()
    assert kept < 1 + 1e-5 and (kept < 0.9 or steps < 5 * cells)
    print(f"snow: momentum is conserved, and {kept:.0%} of the kinetic energy is left")


def main(cells: int = 128, save: str | None = None, frames: int | None = None) -> None:
    particles, size = snowballs(cells * cells // 2), 3 * cells

    def snow(frame: Any) -> Any:
        pull = vec3f(vec2f(frame.pointer) / size, 150 * frame.pressed)
        advance(particles, cells, cells // 4, GRAVITY, pull)
        return picture(particles, size)

    show(snow, save, frames)


if __name__ == "__main__":
    check(64, 400)
    main(128, sys.argv[1], 100) if sys.argv[1:] else main()
