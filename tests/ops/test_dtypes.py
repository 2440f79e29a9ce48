import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from pywgsl import asarray, ops

from .reference import exact, noise

NATIVE = [torch.float32, torch.float16, torch.int32, torch.int64, torch.uint8, torch.bool]
CONVERTED = [torch.bfloat16, torch.int8, torch.int16]
VALUES = torch.tensor(
    [
        0,
        1,
        -1,
        2,
        100,
        -100,
        255,
        300,
        2**31 - 1,
        -(2**31),
        2**32,
        2**40 + 2**31,
        2**40 + 5,
        -(2**62),
    ]
)


def sample(dtype, seed):
    return VALUES[torch.randperm(len(VALUES), generator=torch.Generator().manual_seed(seed))].to(
        dtype
    )


@pytest.mark.slow
@pytest.mark.parametrize(("left", "right"), list(itertools.product(NATIVE, NATIVE)), ids=str)
def test_minimum_promotes_as_torch_does(left, right):
    a, b = sample(left, 0), sample(right, 1)
    for pair in ((a[:, None], b), (a, b[3]), (a[5], b), (a[1], b[2])):
        expected = torch.minimum(*pair)
        assert (
            torch.equal(result := ops.minimum(*pair), expected) and result.dtype == expected.dtype
        )
        for make in (np.asarray, asarray):
            result = np.asarray(ops.minimum(*map(make, pair)))
            np.testing.assert_array_equal(result, expected.numpy(), strict=True)


@pytest.mark.parametrize("left", CONVERTED, ids=str)
def test_minimum_of_dtypes_that_are_converted(left):
    for right in NATIVE + CONVERTED:
        a, b = sample(left, 0)[:, None], sample(right, 1)
        torch.testing.assert_close(ops.minimum(a, b), torch.minimum(a, b), rtol=0, atol=0)


def test_narrow_numpy_integers():
    result = ops.minimum(np.array([-3, 100], np.int8), np.array([200, 7], np.uint8))
    np.testing.assert_array_equal(result, np.array([-3, 7], np.int16), strict=True)
    assert ops.minimum(asarray(np.int8([-3, 9])), np.int8([4, 5])).tolist() == [-3, 5]
    with pytest.raises(NotImplementedError, match="not uint16"):
        ops.minimum(asarray(np.zeros(2, np.uint16)), np.zeros(2, np.int8))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float64, np.complex128, "S3"])
@pytest.mark.parametrize("shape", [(7,), (5, 7), (7, 3), (2, 7, 8), (2, 1, 2, 7, 1, 2, 1, 3)])
def test_index_select_moves_any_dtype_bit_for_bit(dtype, shape):
    size = np.prod(shape) * np.dtype(dtype).itemsize
    x = np.random.default_rng(0).integers(0, 256, size, np.uint8).view(dtype).reshape(shape)
    index, dim = np.array([6, 0, 3, 3, 1]), shape.index(7)
    result = ops.index_select(x, dim, index)
    assert result.dtype == x.dtype and result.tobytes() == x.take(index, dim).tobytes()


@pytest.mark.parametrize("dtype", [*NATIVE, *CONVERTED, torch.float64, torch.complex64], ids=str)
def test_index_select_of_tensors(dtype):
    x, index = sample(dtype, 0).reshape(2, 7).T, torch.tensor([6, 6, 1], dtype=torch.int32)
    torch.testing.assert_close(ops.index_select(x, 0, index), x[index], rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("ours", "theirs", "shapes"),
    [
        (
            lambda x: ops.avg_pool2d(x, 50, 30),
            lambda x: F.avg_pool2d(x, 50, 30),
            [(1, 2, 200, 200)],
        ),
        (
            ops.grid_sample,
            lambda *x: F.grid_sample(*x, align_corners=False),
            [(1, 2, 200, 200), (1, 9, 9, 2)],
        ),
        (ops.minimum, torch.minimum, [(3000, 2), (2,)]),
    ],
    ids=["avg_pool2d", "grid_sample", "minimum"],
)
def test_narrow_floats_are_computed_in_f32_and_rounded_once(ours, theirs, shapes, dtype):
    narrow = [
        torch.from_numpy(0.5 * noise(*shape, seed=k)).to(dtype).requires_grad_()
        for k, shape in enumerate(shapes)
    ]
    wide = [exact(each.detach().float()).requires_grad_() for each in narrow]
    results = []
    for function, inputs in ((ours, narrow), (theirs, wide)):
        out = function(*inputs)
        results.append([out, *torch.autograd.grad(out.sum(), inputs)])
    for actual, expected in zip(*results, strict=True):
        assert actual.dtype == dtype
        slack = 1e-4 * float(expected.detach().abs().max())
        torch.testing.assert_close(
            actual.double(), expected, rtol=torch.finfo(dtype).eps, atol=slack
        )


def test_dtypes_that_are_refused():
    with pytest.raises(NotImplementedError, match="not int32"):
        ops.avg_pool2d(np.zeros((1, 2, 2), np.int32), 2)
    with pytest.raises(RuntimeError, match="`input` is float32 but `grid` is float16"):
        ops.grid_sample(noise(1, 1, 2, 2), np.zeros((1, 1, 1, 2), np.float16))
    with pytest.raises(TypeError, match="float64"):
        ops.minimum(torch.zeros(2, dtype=torch.float64), torch.zeros(2))
    assert ops.minimum(torch.ones(2), torch.tensor(0.5, dtype=torch.float64)).tolist() == [0.5, 0.5]
