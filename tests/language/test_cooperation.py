"""Workgroups, shared memory, barriers, atomics and subgroups."""

from typing import TypeVar

import numpy as np
import pytest

import pywgsl
from pywgsl import (
    Array,
    Array2D,
    Const,
    DeviceError,
    atomic_add,
    atomic_and,
    atomic_compare_exchange,
    atomic_exchange,
    atomic_max,
    atomic_min,
    atomic_or,
    atomic_xor,
    barrier,
    cdiv,
    f32,
    i32,
    kernel,
    local,
    local_id,
    local_ids,
    shared,
    threads,
    u32,
    workgroup_max,
    workgroup_min,
    workgroup_scan,
    workgroup_sum,
    workgroup_uniform,
    workgroups,
)

from .. import tint
from ..support import floats, ints

T = TypeVar("T")


@pytest.mark.parametrize("size", [1, 5, 64, 200])
@pytest.mark.parametrize("dtype", [f32, i32])
def test_reductions_and_scans(size, dtype):
    @kernel
    def together(x: Array2D[dtype], out: Array2D[dtype]):
        for group in workgroups(len(x), size=size):
            value = x[group, local_id()]
            results = (
                workgroup_sum(value),
                workgroup_min(value),
                workgroup_max(value),
                workgroup_uniform(value),
                workgroup_scan(value),
                workgroup_scan(value, exclusive=True),
                workgroup_sum(value > 0),
            )
            for k, result in enumerate(results):
                out[group * 7 + k, local_id()] = result

    x = np.random.default_rng(0).integers(-99, 99, (3, size)).astype(dtype)
    out = np.zeros((21, size), dtype)
    together(x, out)
    for row, results in zip(x, out.reshape(3, 7, size), strict=True):
        expected = (
            row.sum(),
            row.min(),
            row.max(),
            row[0],
            row.cumsum(),
            row.cumsum() - row,
            (row > 0).sum(),
        )
        np.testing.assert_array_equal(results, np.broadcast_arrays(*expected))
    tint.assert_accepts(together.wgsl)


def test_tiled_matmul():
    @kernel
    def matmul(a: Array2D[f32], b: Array2D[f32], out: Array2D[f32], tile: Const[int] = 8):
        rows, inner = a.shape
        columns = b.shape[1]
        left, right = shared(f32, (tile, tile)), shared(f32, (tile, tile))
        for gy, gx in workgroups(cdiv(rows, tile), cdiv(columns, tile), size=(tile, tile)):
            ty, tx = local_ids()
            y, x, total = gy * tile + ty, gx * tile + tx, 0
            for start in range(0, inner, tile):
                left[ty, tx] = a[y, start + tx] if y < rows and start + tx < inner else 0
                right[ty, tx] = b[start + ty, x] if x < columns and start + ty < inner else 0
                barrier()
                for k in range(tile):
                    total += left[ty, k] * right[k, tx]
                barrier()
            if y < rows and x < columns:
                out[y, x] = total

    a, b = (
        np.random.default_rng(0).integers(-4, 5, shape).astype(f32)
        for shape in ((19, 21), (21, 13))
    )
    out = np.zeros((19, 13), f32)
    matmul(a, b, out)
    np.testing.assert_array_equal(out, a @ b)
    tint.assert_accepts(matmul.wgsl)


@pytest.mark.parametrize("length", [5, 32, 1000])
def test_shared_arrays_start_as_zeros(length):
    @kernel
    def soil(out: Array[i32]):
        before = shared(i32, length)
        for group in workgroups(len(out), size=32):
            for _ in range(2):
                inside = shared(i32, length)
                for k in range(local_id(), length, 32):
                    atomic_add(out, group, inside[-1 - k] + before[-1 - k])
                barrier()
                if local_id() < length:
                    inside[local_id()] = 7
            if local_id() < length:
                before[local_id()] = 7

    out = np.zeros(500, i32)
    soil(out)
    soil(out)
    assert not out.any()


def test_a_barrier_orders_storage_too():
    @kernel
    def rotate(x: Array2D[i32]):
        for group in workgroups(len(x), size=64):
            x[group, local_id()] = local_id()
            barrier()
            neighbour = x[group, local_id() - 1]
            barrier()
            x[group, local_id()] = neighbour

    x = np.zeros((9, 64), i32)
    rotate(x)
    assert (x == np.roll(np.arange(64), 1)).all()


@pytest.mark.parametrize("dtype", [i32, u32, f32])
@pytest.mark.parametrize("space", ["storage", "shared"])
def test_arithmetic_atomics(dtype, space):
    @kernel
    def gather(x: Array[dtype], total: Array[dtype], extremes: Array[dtype]):
        scratch = shared(dtype, 3)
        for group in workgroups(len(x) // 64, size=64):
            value = x[group * 64 + local_id()]
            if space == "storage":
                atomic_add(total, 0, value)
                atomic_min(extremes, 0, value)
                atomic_max(extremes, -1, value)
            else:
                atomic_add(scratch, 0, value)
                atomic_min(scratch, 1, value)
                atomic_max(scratch, 2, value)
                barrier()
                if local_id() == 0:
                    atomic_add(total, 0, scratch[0])
                    atomic_min(extremes, 0, scratch[1])
                    atomic_max(extremes, 1, scratch[2])

    x = np.random.default_rng(0).integers(0 if dtype is u32 else -900, 1000, 1280).astype(dtype)
    total, extremes = np.zeros(1, dtype), np.zeros(2, dtype)
    gather(x, total, extremes)
    assert (total[0], *extremes) == (x.sum(), min(x.min(), 0), x.max())
    tint.assert_accepts(gather.wgsl)


def test_atomics_return_the_old_value():
    @kernel
    def contend(cells: Array[i32], level: Array[f32], old: Array2D[f32]):
        for i in threads(len(old)):
            old[i, 0] = atomic_add(cells, 0, -1)
            old[i, 1] = atomic_exchange(cells, 1, i + 1)
            old[i, 2] = atomic_compare_exchange(cells, 2, 0, i + 1)
            old[i, 3] = atomic_add(level, 0, 0.5)
            old[i, 4] = atomic_exchange(level, 1, i + 1)
            atomic_or(cells, 3, 1 << i % 20)
            atomic_and(cells, 4, ~(1 << i % 20))
            atomic_xor(cells, 5, i)

    cells, level, old = ints(0, 0, 0, 0, -1, 0), floats(0, 0), np.zeros((301, 5), f32)
    contend(cells, level, old)
    assert sorted(-old[:, 0]) == sorted(2 * old[:, 3]) == list(range(301))
    assert sorted([*old[:, 1], cells[1]]) == sorted([*old[:, 4], level[1]]) == list(range(302))
    assert sorted(old[:, 2]) == [0] + [cells[2]] * 300
    assert cells[3:].tolist() == [2**20 - 1, -(2**20), np.bitwise_xor.reduce(range(301))]
    tint.assert_accepts(contend.wgsl)


@kernel
def lanes(x: Array[i32], out: Array2D[i32]):
    for _ in workgroups(1, size=128):
        value = x[local_id()]
        results = (
            pywgsl.subgroup_size(),
            pywgsl.subgroup_lane(),
            pywgsl.subgroup_sum(value),
            pywgsl.subgroup_min(value),
            pywgsl.subgroup_max(value),
            pywgsl.subgroup_scan(value),
            pywgsl.subgroup_and(value),
            pywgsl.subgroup_or(value),
            pywgsl.subgroup_xor(value),
            pywgsl.subgroup_any(value > 90),
            pywgsl.subgroup_all(value > 3),
            pywgsl.subgroup_broadcast_first(value),
            pywgsl.subgroup_shuffle(value, pywgsl.subgroup_lane() ^ 1),
            int(pywgsl.subgroup_ballot(value > 50).x & 15),
        )
        for k, result in enumerate(results):
            out[k, local_id()] = result


def test_subgroups_work_or_are_refused_by_name():
    x, out = np.random.default_rng(0).integers(0, 99, 128).astype(i32), np.zeros((14, 128), i32)
    if "subgroup" not in pywgsl.current_device().features:
        with pytest.raises(DeviceError, match="uses subgroups, which this device lacks"):
            lanes(x, out)
        return
    lanes(x, out)
    size = out[0, 0]
    for start in range(0, 128, size):
        v, lane = x[start : start + size], np.arange(size)
        expected = (
            size,
            lane,
            v.sum(),
            v.min(),
            v.max(),
            v.cumsum(),
            np.bitwise_and.reduce(v),
            np.bitwise_or.reduce(v),
            np.bitwise_xor.reduce(v),
            (v > 90).any(),
            (v > 3).all(),
            v[0],
            v[lane ^ 1],
            (v[:4] > 50) @ [1, 2, 4, 8],
        )
        np.testing.assert_array_equal(out[:, start : start + size], np.broadcast_arrays(*expected))


def test_browsers_get_the_directive_for_subgroups():
    tint.assert_accepts(lanes.wgsl)


@pytest.mark.usefixtures("gpu_and_simulator")
def test_arrays_of_bools():
    @kernel
    def mirror(x: Array[i32], out: Array2D[i32]):
        flags = shared(bool, 256)
        for _ in workgroups(1, size=256):
            t, own = local_id(), local(bool, 40)
            flags[t] = own[t % 40] = x[t] == 7
            barrier()
            out[0, t], out[1, t] = int(flags[255 - t]), int(own[x[t] - 6])
            out[2, t] = int(workgroup_uniform(flags[1])) + int((True, False, True)[t % 3])

    x, out = np.full(256, 9, i32), np.zeros((3, 256), i32)
    x[1] = 7
    mirror(x, out)
    assert [np.flatnonzero(row).tolist() for row in out[:2]] == [[254], [1]]
    assert out[2].tolist() == [1 + (t % 3 != 1) for t in range(256)]
