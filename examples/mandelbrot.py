"""The Mandelbrot set: complex numbers, and a `while` loop in each thread. It writes
mandelbrot.png."""

import numpy as np

import pywgsl
from pywgsl import Array2D, i32, kernel, threads, vec2f

LIMIT = 200


@kernel
def mandelbrot(steps: Array2D[i32], centre: vec2f, span: float) -> None:
    """Count the steps until each point's orbit leaves the circle of radius 2."""
    height, width = steps.shape
    pixel = span / width
    for y, x in threads(height, width):
        c = complex(*(centre + pixel * vec2f(x - width / 2, y - height / 2)))
        z, count = 0j, 0
        while count < LIMIT and z.real**2 + z.imag**2 <= 4.0:
            z = z * z + c
            count += 1
        steps[y, x] = count


def with_numpy(size: int) -> np.ndarray:
    axis = (np.arange(size) - size / 2) * 3 / size
    c = axis - 0.6 + 1j * axis[:, None]
    z, steps = np.zeros_like(c), np.zeros(c.shape, int)
    for _ in range(LIMIT):
        inside = abs(z) <= 2
        z[inside] = z[inside] ** 2 + c[inside]
        steps += inside
    return steps


def main(size: int = 768) -> None:
    steps = np.empty((size, size), i32)
    mandelbrot(steps, vec2f(-0.6, 0.0), 3.0)
    # Orbits at the set's edge are chaotic, so there f32 and f64 part ways.
    assert (steps == with_numpy(size)).mean() > 0.98
    pywgsl.show((steps % LIMIT / LIMIT) ** 0.4, save="mandelbrot.png")
    on_device = pywgsl.empty_like(steps)
    print("mandelbrot:", pywgsl.benchmark(lambda: mandelbrot(on_device, (-0.6, 0), 3), samples=1))


if __name__ == "__main__":
    main()
