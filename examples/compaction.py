"""The positive elements of an array, in their order, by a prefix sum."""

import numpy as np

import pywgsl
from pywgsl import (
    Array,
    cdiv,
    empty,
    f32,
    i32,
    kernel,
    local_id,
    threads,
    workgroup_scan,
    workgroups,
    zeros,
)

BLOCK = 256


def prefix_sum(x: Array[i32]) -> Array[i32]:
    """Hillis and Steele's method: each round adds what is twice as far back. It overwrites `x`."""
    other, reach = empty(len(x), i32), 1
    while reach < len(x):
        for i in threads(len(x)):
            other[i] = x[i] + (x[i - reach] if i >= reach else 0)
        x, other, reach = other, x, 2 * reach
    return x


@kernel
def compact(values: Array[f32]) -> Array[f32]:
    """Rank the elements within each block, find where each block starts, and move them."""
    ranks, counts = empty(len(values), i32), zeros(cdiv(len(values), BLOCK) + 1, i32)
    for block in workgroups(len(counts) - 1, size=BLOCK):
        i = block * BLOCK + local_id()
        rank = workgroup_scan(int(i < len(values) and values[i] > 0))
        if i < len(values):
            ranks[i] = rank
        if local_id() == BLOCK - 1:
            counts[block + 1] = rank
    starts = prefix_sum(counts)
    out = empty(starts[-1])
    for i in threads(len(values)):
        if values[i] > 0:
            out[starts[i // BLOCK] + ranks[i] - 1] = values[i]
    return out


def main(size: int = 1000) -> None:
    values = np.random.default_rng(0).standard_normal(size * size + 300, f32)
    on_device = pywgsl.asarray(values)
    np.testing.assert_array_equal(np.asarray(compact(on_device)), values[values > 0])
    print("compaction:", pywgsl.benchmark(lambda: compact(on_device), samples=1))


if __name__ == "__main__":
    main()
