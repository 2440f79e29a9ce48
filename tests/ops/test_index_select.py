import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from pywgsl import asarray, checked, ops, record, synchronize

from ..support import ramp
from .reference import assert_close, exact, noise


@given(
    array_shapes(max_dims=5, max_side=6),
    st.data(),
    st.sampled_from([np.int32, np.int64]),
    st.booleans(),
)
def test_against_torch(shape, data, dtype, on_device):
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    index = np.array(data.draw(st.lists(st.integers(0, shape[dim] - 1), max_size=9)), dtype)
    x = noise(*shape)
    expected = torch.index_select(exact(x), dim, torch.from_numpy(index))
    assert_close(ops.index_select(x, dim, asarray(index) if on_device else index), expected, 0)


KERNELS = [
    ("select_slices", (40, 16), 0, 33),
    ("select_slices", (3, 40, 6), 1, 33),
    ("select_slices", (3, 40, 5), 1, 33),
    ("select_columns", (11, 40), 1, 33),
    ("select_columns", (11, 40, 4), 1, 33),
    ("select_staged", (70, 1500), 1, 1777),
]


@pytest.mark.parametrize(("kernel", "shape", "dim", "count"), KERNELS)
def test_each_kernel_moves_bits_and_stays_in_range(kernel, shape, dim, count):
    random = np.random.default_rng(0)
    bits, index = random.integers(0, 2**32, shape, np.uint32), random.integers(0, shape[dim], count)
    with checked(), record() as recording:
        result = ops.index_select(bits.view(np.float32), dim, asarray(index)).numpy()
    assert [launch.name for launch in recording.launches] == [kernel]
    np.testing.assert_array_equal(result.view(np.uint32), bits.take(index, dim))


@pytest.mark.parametrize(
    ("shape", "dim", "count"), [*(each[1:] for each in KERNELS), ((0, 5), 1, 3)]
)
@pytest.mark.parametrize("bad", [-1, 5000, 2**32, -(2**40)])
def test_a_bad_index_on_the_device_raises_at_the_next_wait(shape, dim, count, bad):
    index = np.zeros(count, np.int64)
    index[-2] = bad
    ops.index_select(asarray(noise(*shape)), dim, asarray(index))
    with pytest.raises(IndexError, match=f"out of range for an axis of length {shape[dim]}"):
        synchronize()
    synchronize()


def test_a_workgroup_stages_several_rows_and_a_part_of_the_index():
    x, index = noise(8195, 520), np.random.default_rng(0).integers(520, size=1300)
    assert_close(taken := ops.index_select(x, 1, index), x[:, index], 0)
    source, few = exact(taken).requires_grad_(), torch.from_numpy(index[:700] * 2)
    source.index_select(1, few).backward(exact(taken[:, :700]))
    assert_close(
        ops.index_select_backward(taken[:, :700], taken, 1, few.numpy()), source.grad, 1e-6
    )


def test_views_on_the_device():
    x, index = noise(8, 9, 5), np.array([4, 0, 1, 2, 2, 3])
    result = ops.index_select(asarray(x).transpose(2, 0, 1)[:, 1:], 0, asarray(index)[::-2])
    assert_close(result, x.transpose(2, 0, 1)[:, 1:][index[::-2]], 0)


def test_no_axes():
    assert_close(ops.index_select(np.float32(3), 0, np.array([0])), np.array(3.0), 0)
    assert_close(ops.index_select(ramp(5), 0, np.array(2)), np.array([3.0]), 0)


@pytest.mark.parametrize(
    ("input", "dim", "index"),
    [
        (ramp(3), 0, np.array([3])),
        (ramp(3), 0, np.array([-1])),
        (ramp(3), 1, np.array([0])),
        (ramp(3), 0, np.array([[0]])),
        (ramp(3), 0, np.array([0.0])),
        (np.array(1, np.float32), 0, np.array([0, 0])),
    ],
)
def test_bad_arguments_raise_what_torch_raises_before_any_launch(input, dim, index):
    with pytest.raises(Exception) as theirs:
        torch.index_select(torch.from_numpy(input), dim, torch.from_numpy(index))
    with record() as recording, pytest.raises(theirs.type):
        ops.index_select(input, dim, index)
    assert not recording.launches


@pytest.mark.usefixtures("small_cache")
def test_a_narrow_f16_gradient_is_added_up_in_two_halves():
    index = np.random.default_rng(0).integers(301, size=500)
    grad, expected = (np.arange(2500).reshape(500, 5) % 7).astype(np.float16), np.zeros((301, 5))
    np.add.at(expected, index, grad)
    with record() as recording:
        total = ops.index_select_backward(grad, expected.astype(np.float16), 0, index)
    assert [each.name for each in recording.launches].count("add_slices") == 2
    assert total.dtype == np.float16 and total.tolist() == expected.tolist()
