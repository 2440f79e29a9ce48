"""Softmax over rows: a workgroup for each, with its size chosen by `@autotune`."""

import math

import numpy as np
from scipy import special  # the `examples` extra

import pywgsl
from pywgsl import (
    Array2D,
    Const,
    autotune,
    f32,
    kernel,
    local_id,
    workgroup_max,
    workgroup_sum,
    workgroups,
)


@autotune(size=(32, 128, 256))
@kernel
def softmax(x: Array2D[f32], out: Array2D[f32], size: Const[int]) -> None:
    rows, columns = x.shape
    assert out.shape == x.shape and columns > 0
    for row in workgroups(rows, size=size):
        # Subtracting the largest value keeps exp from overflowing.
        own = range(local_id(), columns, size)
        largest = x[row, 0]
        for column in own:
            largest = max(largest, x[row, column])
        peak = workgroup_max(largest)
        partial = 0.0
        for column in own:
            partial += math.exp(x[row, column] - peak)
        total = workgroup_sum(partial)
        for column in own:
            out[row, column] = math.exp(x[row, column] - peak) / total


def main(size: int = 1000) -> None:
    values = 30 * np.random.default_rng(0).standard_normal((size, 3 * size + 1), f32)
    x, out = pywgsl.asarray(values), pywgsl.empty_like(values)
    softmax(x, out)
    np.testing.assert_allclose(out.numpy(), special.softmax(values.astype(float), 1), atol=1e-5)
    print(f"softmax with {softmax.best}:", pywgsl.benchmark(lambda: softmax(x, out), samples=1))


if __name__ == "__main__":
    main()
