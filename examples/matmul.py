"""A matrix product: tiles in shared memory, and 8 by 8 sums in each thread's registers."""

import numpy as np

import pywgsl
from pywgsl import (
    Array2D,
    barrier,
    cdiv,
    f32,
    kernel,
    local_id,
    local_ids,
    shared,
    unroll,
    vec4f,
    workgroups,
)


def load(matrix: Array2D[vec4f], row: int, column: int) -> vec4f:
    """Past its edges a matrix is zero, so it need not be a whole number of tiles."""
    return matrix[row, column] if row < len(matrix) and column < matrix.shape[1] else vec4f(0.0)


@kernel
def matmul(a: Array2D[vec4f], b: Array2D[vec4f], out: Array2D[vec4f]) -> None:
    """A workgroup makes 128 by 128 numbers of `out`, and goes through the depth in steps of 16."""
    rows, columns = out.shape
    depth = a.shape[1]
    assert a.shape == (rows, depth) and b.shape == (4 * depth, columns), "the shapes do not match"
    left = shared(vec4f, (128, 4), zero=False)
    right = shared(vec4f, (16, 32), zero=False)
    for down, across in workgroups(cdiv(rows, 128), cdiv(columns, 32), size=(16, 16)):
        y, x = local_ids()
        sums = [[vec4f(0.0)] * 2] * 8
        for start in range(0, depth, 4):
            for slot in (local_id(), local_id() + 256):
                left[divmod(slot, 4)] = load(a, down * 128 + slot // 4, start + slot % 4)
                right[divmod(slot, 32)] = load(b, start * 4 + slot // 32, across * 32 + slot % 32)
            barrier()
            for quad in unroll(range(4)):
                factors = [left[y + 16 * r, quad] for r in range(8)]
                for k in unroll(range(4)):
                    terms = [right[4 * quad + k, x + 16 * c] for c in range(2)]
                    sums = [
                        [sums[r][c] + factors[r][k] * terms[c] for c in range(2)] for r in range(8)
                    ]
            barrier()
        for r in unroll(range(8)):
            for c in unroll(range(2)):
                row, column = down * 128 + y + 16 * r, across * 32 + x + 16 * c
                if row < rows and column < columns:
                    out[row, column] = sums[r][c]


def main(size: int = 1000) -> None:
    random = np.random.default_rng(0)
    a, b = random.standard_normal((size + 3, size), f32), random.standard_normal((size, size), f32)
    arrays = pywgsl.asarray(a), pywgsl.asarray(b), pywgsl.empty(a.shape)
    quads = [each.view(vec4f) for each in arrays]
    matmul(*quads)
    np.testing.assert_allclose(arrays[2].numpy(), a.astype(float) @ b, atol=1e-3)
    timing = pywgsl.benchmark(lambda: matmul(*quads), samples=1)
    print(f"matmul: {timing}, {2 * a.size * size / timing.wall / 1e9:.1f} GFLOP/s")


if __name__ == "__main__":
    main()
