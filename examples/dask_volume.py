"""Smooths a volume in blocks with Dask, so that it need not fit on the GPU, or even in memory."""

import time

import dask.array as da  # the `examples` extra
import numpy as np
from scipy import ndimage

from pywgsl import Array3D, clamp, empty_like, f32, kernel, threads


@kernel
def diffuse(volume: Array3D[f32], rate: float = 0.1) -> Array3D[f32]:
    """One step of the heat equation, with the edges repeated."""
    assert all(length > 0 for length in volume.shape)
    out = empty_like(volume)
    for point in threads(volume.shape):
        around = 0.0
        for axis, length in enumerate(volume.shape):
            for step in (-1, 1):
                near = (*point[:axis], clamp(point[axis] + step, 0, length - 1), *point[axis + 1 :])
                around += volume[near]
        out[point] = volume[point] + rate * (around - 6.0 * volume[point])
    return out


def main(size: int = 192) -> None:
    values = np.random.default_rng(0).random((size, size, size), f32)
    volume = da.from_array(values, chunks=size // 2)
    # Dask's threads share the device; its processes each open one.
    smooth = volume.map_overlap(diffuse, depth=1, boundary="nearest", meta=values[:0, :0, :0])
    start = time.perf_counter()
    result = smooth.compute()
    taken = time.perf_counter() - start
    expected = values + 0.1 * ndimage.laplace(values.astype(float), mode="nearest")
    np.testing.assert_allclose(result, expected, atol=1e-6)
    print(f"dask: {volume.npartitions} blocks in {taken:.2f} s")


if __name__ == "__main__":
    main()
