"""Solves a sparse system in one kernel. The host waits once a round, for the stopping test."""

from typing import NamedTuple

import numpy as np
from scipy import sparse  # the `examples` extra
from scipy.sparse import linalg

import pywgsl
from pywgsl import Array, empty_like, f32, i32, kernel, threads, zeros_like


class Sparse(NamedTuple):
    """A matrix in SciPy's CSR format."""

    starts: Array[i32]
    columns: Array[i32]
    values: Array[f32]

    def row_times(self, i: int, x: Array[f32]) -> float:
        total = 0.0
        for k in range(self.starts[i], self.starts[i + 1]):
            total += self.values[k] * x[self.columns[k]]
        return total


@kernel
def solve(a: Sparse, b: Array[f32], tolerance: float, limit: int) -> tuple[Array[f32], int]:
    """The x for which a @ x is b, where `a` is symmetric and positive definite."""
    n, rr = len(b), 0.0
    x, r, p, ap = zeros_like(b), empty_like(b), empty_like(b), empty_like(b)
    for i in threads(n):
        r[i] = p[i] = b[i]
        rr += b[i] * b[i]
    enough, rounds = tolerance**2 * rr, 0
    while rounds < limit and rr > enough:
        pap, next_rr = 0.0, 0.0
        for i in threads(n):
            ap[i] = a.row_times(i, p)
            pap += p[i] * ap[i]
        alpha = rr / pap
        for i in threads(n):
            x[i] += alpha * p[i]
            r[i] -= alpha * ap[i]
            next_rr += r[i] * r[i]
        beta, rr = next_rr / rr, next_rr
        for i in threads(n):
            p[i] = r[i] + beta * p[i]
        rounds += 1
    return x, rounds


def poisson(side: int) -> sparse.csr_array:
    line = sparse.diags_array([-1.0, 2.05, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sparse.csr_array(sparse.kronsum(line, line), dtype=f32)


def main(size: int = 256) -> None:
    matrix, b = poisson(size), np.random.default_rng(0).standard_normal(size * size, f32)
    a = Sparse(*map(pywgsl.asarray, (matrix.indptr, matrix.indices, matrix.data)))
    x, rounds = solve(a, b, 1e-6, 1000)
    np.testing.assert_allclose(np.asarray(x), linalg.spsolve(matrix.astype(float), b), atol=1e-4)
    timing = pywgsl.benchmark(lambda: solve(a, b, 1e-6, 1000), samples=1)
    print(f"conjugate gradients: {rounds} rounds in {timing}")


if __name__ == "__main__":
    main()
