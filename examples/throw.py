"""Aims a jelly: finds the throw that lands it on a target, through 200 steps of a simulation."""

import numpy as np

from pywgsl import (
    Array2D,
    dot,
    empty,
    empty_like,
    full,
    kernel,
    length,
    threads,
    value_and_grad,
    vec2f,
)

STEPS, DT = 200, 0.004
GRAVITY, WIDTH = vec2f(0, -9.8), 0.6
STIFFNESS, DAMPING, FLOOR, FRICTION = 12000.0, 15.0, 2000.0, 0.3
START, TARGET = vec2f(0, 0.7), vec2f(1.5, 0.8)


def springs(pos: Array2D[vec2f], vel: Array2D[vec2f], i: int, j: int) -> vec2f:
    """The pull of a node's eight neighbours."""
    total, side = vec2f(0), len(pos)
    for a in range(max(i - 1, 0), min(i + 2, side)):
        for b in range(max(j - 1, 0), min(j + 2, side)):
            if (a, b) != (i, j):
                gap, rest = pos[a, b] - pos[i, j], length(vec2f(a - i, b - j)) * WIDTH / (side - 1)
                total += STIFFNESS * (1 - rest / length(gap)) * gap
                total += DAMPING * (vel[a, b] - vel[i, j])
    return total


@kernel
def miss(velocity: vec2f, side: int, steps: int) -> float:
    """The square of the way from the jelly's centre to the target, at the end."""
    pos, vel = empty((side, side), vec2f), full((side, side), velocity)
    for i, j in threads(side, side):
        pos[i, j] = START + WIDTH * (vec2f(i, j) / (side - 1) - 0.5)
    for _ in range(steps):
        new_pos, new_vel = empty_like(pos), empty_like(vel)
        for i, j in threads(side, side):
            force = GRAVITY + springs(pos, vel, i, j)
            if pos[i, j].y < 0:
                force -= FLOOR * pos[i, j].y * vec2f(-FRICTION * np.tanh(vel[i, j].x), 1)
            new_vel[i, j] = vel[i, j] + DT * force
            new_pos[i, j] = pos[i, j] + DT * new_vel[i, j]
        pos, vel = new_pos, new_vel
    centre = vec2f(0)
    for i, j in threads(side, side):
        centre += pos[i, j] / side**2
    return dot(centre - TARGET, centre - TARGET)


def main(size: int = 6, steps: int = STEPS, rounds: int = 30) -> None:
    velocity, misses = np.array([1, -4], np.float32), list[float]()
    for _ in range(rounds):
        squared, slope = value_and_grad(miss)(velocity, size, steps)
        if not misses:
            for axis, nudge in enumerate(0.02 * np.eye(2)):
                ahead, behind = (float(miss(velocity + h, size, steps)) for h in (nudge, -nudge))
                assert abs(np.asarray(slope)[axis] - (ahead - behind) / 0.04) < 0.01
        misses.append(float(squared) ** 0.5)
        velocity -= 1.5 * np.asarray(slope)
    assert misses[-1] < (0.01 if steps == STEPS else misses[0])
    print(f"throw: at {velocity} m/s the miss falls from {misses[0]:.2f} m to {misses[-1]:.4f} m")


if __name__ == "__main__":
    main()
