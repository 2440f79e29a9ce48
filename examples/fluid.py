"""Jos Stam's stable fluids, as a class whose step is one kernel. It writes fluid.png."""

import math
from typing import Any

import numpy as np
from scipy import ndimage  # the `examples` extra

import pywgsl
from pywgsl import Array2D, empty_like, f32, kernel, mix, threads, vec2f, zeros

ROUNDS = 20


def at(field: Array2D[Any], y: int, x: int) -> Any:
    """The world wraps around at its edges."""
    return field[y % field.shape[0], x % field.shape[1]]


def advected(field: Array2D[Any], velocity: Array2D[vec2f], dt: float) -> Array2D[Any]:
    """Each cell takes the value from where the flow comes."""
    out = empty_like(field)
    for y, x in threads(field.shape):
        source = vec2f(x, y) - dt * velocity[y, x]
        left, top = math.floor(source.x), math.floor(source.y)
        upper, lower = (
            mix(at(field, row, left), at(field, row, left + 1), source.x - left)
            for row in (top, top + 1)
        )
        out[y, x] = mix(upper, lower, source.y - top)
    return out


def pressure_of(v: Array2D[vec2f]) -> Array2D[f32]:
    """Jacobi's method for the pressure whose gradient takes the divergence out of `v`."""
    p, new, divergence = zeros(v.shape), zeros(v.shape), zeros(v.shape)
    for y, x in threads(v.shape):
        across, down = at(v, y, x + 1) - at(v, y, x - 1), at(v, y + 1, x) - at(v, y - 1, x)
        divergence[y, x] = (across.x + down.y) / 2
    for _ in range(ROUNDS):
        for y, x in threads(v.shape):
            around = at(p, y, x - 1) + at(p, y, x + 1) + at(p, y - 1, x) + at(p, y + 1, x)
            new[y, x] = (around - divergence[y, x]) / 4
        p, new = new, p
    return p


class Fluid:
    def __init__(self, velocity: np.ndarray, dye: np.ndarray) -> None:
        self.velocity = pywgsl.asarray(velocity).view(vec2f)[..., 0]
        self.dye = pywgsl.asarray(dye)

    @kernel
    def step(self, dt: float) -> None:
        v = advected(self.velocity, self.velocity, dt)
        p = pressure_of(v)
        for y, x in threads(v.shape):
            slope = vec2f(at(p, y, x + 1) - at(p, y, x - 1), at(p, y + 1, x) - at(p, y - 1, x))
            self.velocity[y, x] = v[y, x] - slope / 2
        self.dye[...] = advected(self.dye, self.velocity, dt)


def step_in_scipy(velocity: np.ndarray, dye: np.ndarray, dt: float) -> tuple[np.ndarray, ...]:
    def carried(field: np.ndarray, flow: np.ndarray) -> np.ndarray:
        sources = np.indices(field.shape) - dt * flow.transpose(2, 0, 1)[::-1]
        return ndimage.map_coordinates(field, sources, order=1, mode="grid-wrap")

    def slope(field: np.ndarray, axis: int) -> np.ndarray:
        return ndimage.correlate1d(field, [-0.5, 0, 0.5], axis, mode="wrap")

    u, v = (carried(velocity[..., k], velocity) for k in range(2))
    p, divergence = np.zeros_like(u), slope(u, 1) + slope(v, 0)
    for _ in range(ROUNDS):
        p += (ndimage.laplace(p, mode="wrap") - divergence) / 4
    velocity = np.stack([u - slope(p, 1), v - slope(p, 0)], -1)
    return velocity, carried(dye, velocity)


def main(size: int = 256, steps: int = 200) -> None:
    y, x = np.mgrid[:size, :size] / size
    jet = np.exp(-60 * ((x - 0.3) ** 2 + (y - 0.5) ** 2))
    velocity, dye = np.stack([size / 50 * jet, 0.1 * jet], -1), (10 * x).astype(int) % 2 * 1.0
    fluid = Fluid(velocity.astype(f32), dye.astype(f32))
    fluid.step(1.0)
    velocity, dye = step_in_scipy(velocity, dye, 1.0)
    np.testing.assert_allclose(fluid.velocity.components.numpy(), velocity, atol=1e-4)
    np.testing.assert_allclose(fluid.dye.numpy(), dye, atol=1e-4)
    for _ in range(steps):
        fluid.step(1.0)
    pywgsl.show(fluid.dye, save="fluid.png")
    print("fluid:", pywgsl.benchmark(lambda: fluid.step(1.0), samples=1))


if __name__ == "__main__":
    main()
