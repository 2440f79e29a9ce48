"""A prefix sum of any length, and with it the positive elements of an array, in their order."""

import numpy as np

import pywgsl
from pywgsl import (
    Array,
    DeviceArray,
    cdiv,
    elementwise,
    f32,
    i32,
    kernel,
    local_id,
    threads,
    workgroup_scan,
    workgroups,
)

BLOCK = 256


@kernel
def scan_blocks(x: Array[i32], totals: Array[i32]) -> None:
    """Replace each block with its own prefix sum, and note its total."""
    for block in workgroups(len(totals), size=BLOCK):
        i = block * BLOCK + local_id()
        running = workgroup_scan(x[i] if i < len(x) else 0)
        if i < len(x):
            x[i] = running
        if local_id() == BLOCK - 1:
            totals[block] = running


@kernel
def add_earlier_blocks(x: Array[i32], totals: Array[i32]) -> None:
    for i in threads(len(x) - BLOCK):
        x[BLOCK + i] += totals[i // BLOCK]


def prefix_sum(x: DeviceArray) -> None:
    """Workgroups cannot wait for each other, so each level of blocks is a launch of its own."""
    totals = pywgsl.empty(cdiv(len(x), BLOCK), i32)
    scan_blocks(x, totals)
    if len(totals) > 1:
        prefix_sum(totals)
        add_earlier_blocks(x, totals)


@elementwise
def is_kept(value: float) -> int:
    return int(value > 0.0)


@kernel
def move_kept(values: Array[f32], ranks: Array[i32], out: Array[f32]) -> None:
    for i in threads(len(values)):
        if is_kept(values[i]):
            out[ranks[i] - 1] = values[i]


def compact(values: DeviceArray) -> DeviceArray:
    ranks = is_kept(values)
    prefix_sum(ranks)
    out = pywgsl.empty(int(ranks[-1]) if len(ranks) else 0)
    move_kept(values, ranks, out)
    return out


def main(size: int = 1000) -> None:
    values = np.random.default_rng(0).standard_normal(size * size + 300, f32)
    on_device = pywgsl.asarray(values)
    np.testing.assert_array_equal(compact(on_device).numpy(), values[values > 0])
    print("compaction:", pywgsl.benchmark(lambda: compact(on_device), samples=1))


if __name__ == "__main__":
    main()
