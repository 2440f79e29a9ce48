"""Shared arrays, barriers and collectives, against PyTorch in float64."""

import math

import numpy as np
import pytest
import torch

from pywgsl import (
    Array,
    Array2D,
    CompileError,
    barrier,
    current_device,
    empty,
    empty_like,
    f32,
    grad,
    jvp,
    local_id,
    local_ids,
    shared,
    subgroup_broadcast_first,
    subgroup_max,
    subgroup_min,
    subgroup_scan,
    subgroup_shuffle,
    subgroup_sum,
    use_device,
    vec2f,
    vjp,
    workgroup_max,
    workgroup_min,
    workgroup_scan,
    workgroup_sum,
    workgroup_uniform,
    workgroups,
)

from .. import tint


def check(function, reference, *shapes, second=False):
    random = np.random.default_rng(0)

    def drawn(shapes):
        return tuple(random.uniform(-1, 1, each).astype(np.float32) for each in shapes)

    def wide(arrays):
        return tuple(torch.tensor(each).double() for each in arrays)

    args, tangents = drawn(shapes), drawn(shapes)
    result, pullback = vjp(function, *args)
    (cotangent,) = drawn([result.shape])

    def pulled(*own):
        return torch.func.vjp(reference, *own)[1](*wide([cotangent]))

    found = [result, jvp(function, args, tangents)[1], *pullback(cotangent)]
    wanted = [*torch.func.jvp(reference, wide(args), wide(tangents)), *pulled(*wide(args))]
    if second:
        found += vjp(lambda g, *own: vjp(function, *own)[1](g), cotangent, *args)[1](tangents)[1:]
        wanted += torch.func.vjp(pulled, *wide(args))[1](wide(tangents))
    for actual, values in zip(found, wanted, strict=True):
        np.testing.assert_allclose(actual, values, atol=1e-4, rtol=1e-4)


def matmul(a: Array2D[f32], b: Array2D[f32]):
    out = empty((len(a), b.shape[1]))
    left, right = shared(f32, (2, 2), zero=False), shared(f32, (2, 2), zero=False)
    for down, across in workgroups(len(a) // 2, b.shape[1] // 2, size=(2, 2)):
        (y, x), total = local_ids(), 0.0
        for start in range(0, len(b), 2):
            left[y, x], right[y, x] = a[2 * down + y, start + x], b[start + y, 2 * across + x]
            barrier()
            for k in range(2):
                total += left[y, k] * right[k, x]
            barrier()
        out[2 * down + y, 2 * across + x] = total
    return out


def tree_product(x: Array2D[f32]):
    out = empty(len(x))
    for row in workgroups(len(x), size=8):
        partial, own = shared(vec2f, 8), local_id()
        partial[own] = vec2f(x[row, own], 1.0)
        partial[own].y += x[row, own]
        stride = 4
        while stride > 0:
            barrier()
            if own < stride:
                partial[own] *= partial[own + stride].yx
            stride //= 2
        if own == 0:
            out[row] = partial[0].x
    return out


def tree_product_in_torch(x):
    partial = torch.stack([x, x + 1], -1)
    for stride in (4, 2, 1):
        partial = partial[:, :stride] * partial[:, stride:].flip(-1)
    return partial[:, 0, 0]


def collectives(x: Array2D[f32]):
    out = empty_like(x)
    for row in workgroups(len(x), size=8):
        v = x[row, local_id()]
        weight = math.exp(v - workgroup_max(v))
        weight /= workgroup_sum(weight)
        out[row, local_id()] = workgroup_scan(weight) * workgroup_uniform(v) + workgroup_min(v)
    return out


def smoothed_in_place(x: Array2D[f32]):
    for row in workgroups(len(x), size=8):
        for _ in range(3):
            new = math.sin(x[row, local_id() - 1]) * x[row, local_id()]
            barrier()
            x[row, local_id()] = new
            barrier()
    return x


def smoothed_in_torch(x):
    for _ in range(3):
        x = x.roll(1, 1).sin() * x
    return x


def scaled_by_the_last(x: Array2D[f32]):
    out, slot = empty_like(x), shared(f32, 1, zero=False)
    for row in workgroups(len(x), size=8):
        if local_id() == 7:
            slot[0] = math.sin(x[row, local_id()])
        barrier()
        out[row, local_id()] = x[row, local_id()] * slot[0]
    return out


CASES = {
    "one slot": (scaled_by_the_last, lambda x: x * x[:, 7:].sin(), (2, 8)),
    "matmul": (matmul, torch.matmul, (2, 6), (6, 4)),
    "tree": (tree_product, tree_product_in_torch, (2, 8)),
    "collectives": (
        collectives,
        lambda x: x.softmax(1).cumsum(1) * x[:, :1] + x.amin(1, True),
        (2, 8),
    ),
    "in place": (smoothed_in_place, smoothed_in_torch, (2, 8)),
}


@pytest.mark.parametrize("name", CASES)
def test_threads_that_work_together(name):
    check(*CASES[name], second=True)
    with use_device("sim"):
        check(*CASES[name])


def test_browsers_take_the_gradients():
    def summed(function, count):
        def first(a: Array2D[f32], b: Array2D[f32]):
            return function(*(a, b)[:count]).reshape(-1)[0]

        return grad(first).wgsl

    tint.assert_accepts(*(summed(case[0], len(case) - 2) for case in CASES.values()))


def test_subgroups():
    def lanes(x: Array[f32]):
        out = empty_like(x)
        for _ in workgroups(1, size=4):
            v = x[local_id()]
            mixed = subgroup_sum(v * v) + subgroup_scan(v) * subgroup_max(v) - subgroup_min(v)
            out[local_id()] = mixed * subgroup_broadcast_first(v) + subgroup_shuffle(
                v, local_id() // 2
            )
        return out

    def in_torch(x):
        return (x @ x + x.cumsum(0) * x.max() - x.min()) * x[0] + x[[0, 0, 1, 1]]

    for device in ["sim", *["default"] * ("subgroup" in current_device().features)]:
        with use_device(current_device() if device == "default" else device):
            check(lanes, in_torch, (4,))


def test_overwriting_a_shared_array_in_rounds_that_differ_is_refused(module):
    source = """
    def f(x: Array[f32]):
        out = empty_like(x)
        for _ in workgroups(1, size=4):
            own, i = {array}(f32, 4), local_id()
            own[i] = x[i]
            for k in range({rounds}):
                if k < i:
                    own[i] = math.sin(own[i])
            out[i] = own[i]
        return out
    """

    def in_torch(x):
        return torch.stack([x[0], x[1].sin(), x[2].sin().sin(), x[3].sin().sin().sin()])

    with pytest.raises(CompileError, match=r"overwrites a shared array.*`range\(i\)`"):
        check(module(source.format(array="shared", rounds="i")).f, in_torch, (4,))
    # The two ways that the error suggests.
    check(module(source.format(array="shared", rounds=4)).f, in_torch, (4,))
    check(module(source.format(array="local", rounds="i")).f, in_torch, (4,))
