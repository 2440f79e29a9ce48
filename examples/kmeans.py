"""k-means from array functions. Nothing leaves the GPU until the centres are found."""

from typing import Any

import numpy as np

import pywgsl
import pywgsl.array as xp
from pywgsl import Array2D, f32, kernel, threads


@kernel
def kmeans(points: Array2D[f32], centres: Array2D[f32], rounds: int) -> Any:
    for _ in range(rounds):
        gaps = points[:, None, :] - centres  # never stored: it fuses into the sum
        nearest = xp.argmin(xp.sum(gaps**2, axis=-1), axis=1)
        sums, counts = xp.zeros_like(centres), xp.zeros(len(centres))
        for i in threads(len(points)):
            counts[nearest[i]] += 1
            for k in range(points.shape[1]):
                sums[nearest[i], k] += points[i, k]
        centres = xp.where(counts[:, None] > 0, sums / counts[:, None], centres)
    return centres


def with_numpy(points: np.ndarray, centres: np.ndarray, rounds: int) -> np.ndarray:
    for _ in range(rounds):
        nearest = np.linalg.norm(points[:, None] - centres, axis=-1).argmin(1)
        centres = np.stack([points[nearest == k].mean(0, float) for k in range(len(centres))])
    return centres


def main(count: int = 100_000, rounds: int = 10) -> None:
    with pywgsl.no_transfers():
        clusters = xp.random.normal(0, (5, 3), scale=4.0)
        points = clusters[xp.arange(count) % 5] + xp.random.normal(1, (count, 3))
        centres = kmeans(points, points[:5], rounds)
    wanted = with_numpy(points.numpy(), points[:5].numpy(), rounds)
    np.testing.assert_allclose(centres.numpy(), wanted, atol=1e-3)
    print(f"k-means agrees with NumPy:\n{centres}")


if __name__ == "__main__":
    main()
