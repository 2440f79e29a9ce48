"""Gravity between all pairs of bodies, which a workgroup reads through shared memory."""

import numpy as np

import pywgsl
from pywgsl import (
    Array,
    barrier,
    cdiv,
    f32,
    inverse_sqrt,
    kernel,
    local_id,
    shared,
    vec3f,
    vec4f,
    workgroups,
)

TILE = 64
SOFTENING = 0.01


def pull(position: vec3f, body: vec4f) -> vec3f:
    """The acceleration that a body causes. Its mass is its fourth component."""
    gap = body.xyz - position
    return gap * (body.w * inverse_sqrt(gap @ gap + SOFTENING) ** 3)


@kernel
def step(bodies: Array[vec4f], velocities: Array[vec3f], moved: Array[vec4f], dt: float) -> None:
    count = len(bodies)
    assert len(velocities) == len(moved) == count > 0
    tile = shared(vec4f, TILE, zero=False)
    for group in workgroups(cdiv(count, TILE), size=TILE):
        t = local_id()
        i = group * TILE + t
        # Threads past the end cannot leave yet: the others wait for them at the barriers.
        own = bodies[min(i, count - 1)]
        acceleration = vec3f(0.0)
        for start in range(0, count, TILE):
            tile[t] = bodies[start + t] if start + t < count else vec4f(0.0)
            barrier()
            for body in tile:
                acceleration += pull(own.xyz, body)
            barrier()
        if i < count:
            velocity = velocities[i] + dt * acceleration
            velocities[i] = velocity
            moved[i] = vec4f(own.xyz + dt * velocity, own.w)


def main(size: int = 2000) -> None:
    start = np.random.default_rng(0).uniform(-1, 1, (size, 4)).astype(f32)
    start[:, 3] = 1 / size
    bodies, moved = pywgsl.asarray(start), pywgsl.empty_like(start)
    velocities = pywgsl.zeros((size, 3))
    step(bodies, velocities, moved, 0.1)

    gaps = start[None, :, :3].astype(float) - start[:, None, :3]
    pulls = gaps / size / ((gaps**2).sum(-1, keepdims=True) + SOFTENING) ** 1.5
    np.testing.assert_allclose(velocities.numpy(), 0.1 * pulls.sum(1), atol=1e-5)
    np.testing.assert_allclose(moved.numpy()[:, :3], start[:, :3] + 0.01 * pulls.sum(1), atol=1e-5)
    timing = pywgsl.benchmark(lambda: step(bodies, velocities, moved, 0.1), samples=1)
    print(f"n-body: {timing}, {size * size / timing.wall / 1e9:.2f} billion pairs a second")


if __name__ == "__main__":
    main()
