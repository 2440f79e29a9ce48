import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from pywgsl import (
    Array,
    CompileError,
    DeviceArray,
    asarray,
    checked,
    elementwise,
    f16,
    f32,
    i32,
    kernel,
    record,
    threads,
    u8,
    u32,
)

from ..support import floats, ramp


@elementwise
def softplus(x):
    return x if x > 20.0 else math.log1p(math.exp(x))


@elementwise
def blend(a, b, weight=2):
    return a * weight + b


def test_numpy_torch_and_device_arrays():
    x = floats(-30, 0, 1, 25, 3)
    expected = np.logaddexp(0, x.astype(float))
    for make, kind in (
        (np.asarray, np.ndarray),
        (torch.from_numpy, torch.Tensor),
        (asarray, DeviceArray),
    ):
        result = softplus(make(x))
        assert type(result) is kind
        np.testing.assert_allclose(np.asarray(result), expected, 1e-5)


@given(
    mutually_broadcastable_shapes(num_shapes=2, max_side=8, max_dims=3),
    st.sampled_from([f32, f16, u8, bool]),
    st.integers(0, 1),
)
def test_broadcasting_for_any_dtype_and_offset(shapes, dtype, offset):
    random = np.random.default_rng(0)
    a, b = (
        random.integers(0, 2 if dtype is bool else 99, math.prod(shape) + offset).astype(dtype)
        for shape in shapes.input_shapes
    )
    views = [
        [x[offset:].reshape(shape) for x, shape in zip(pair, shapes.input_shapes, strict=True)]
        for pair in ((a, b), (asarray(a), asarray(b)))
    ]
    with checked():
        result = blend(*views[1]).numpy()
    np.testing.assert_array_equal(result, views[0][0].astype(int) * 2 + views[0][1], strict=False)
    assert result.dtype == {f32: f32, f16: f16}.get(dtype, i32)


@pytest.mark.parametrize("dtype", [u8, f16, f32, i32])
def test_out_of_another_dtype(dtype):
    x = np.arange(11, dtype=u8)
    out = np.zeros(22, dtype)
    assert blend(x, 1, out=out[::2]).base is out
    assert out.tolist() == [v for k in range(11) for v in (2 * k + 1, 0)]
    assert elementwise(lambda v: v % 3 == 0)(x).tolist() == (x % 3 == 0).tolist()


@pytest.mark.parametrize(("length", "launches"), [(32, 1), (40, 1), (36, 1), (37, 2)])
def test_a_shorter_run_spares_the_launch_for_the_last_elements(length, launches):
    x = np.arange(length, dtype=np.uint8)
    with record() as recording:
        halved = elementwise(lambda x: x // 2)(x, out=np.empty_like(x))
    assert halved.tolist() == (x // 2).tolist() and len(recording.launches) == launches


def test_scalars_keywords_and_unsigned_words():
    assert blend(floats(1, 2), weight=0.5, b=np.float64(1)).tolist() == [1.5, 2]
    assert blend(np.array([2**31 + 1], u32), 5).tolist() == [7]


def test_an_output_that_overlaps_its_operands():
    x = asarray(ramp(1000))
    blend(x, x, out=x)
    blend(x[:-1], 0, out=x[1:])
    assert x.numpy().tolist() == [3, *(6 * ramp(999))]


def test_transposed_operands_are_read_in_memory_order():
    x = asarray(ramp(8, 12)).T
    with record() as recording:
        result = blend(x, x)
    assert [launch.name for launch in recording.launches] == ["blend_runs"]
    assert "stride" not in recording.launches[0].wgsl
    np.testing.assert_array_equal(result.numpy(), 3 * ramp(8, 12).T)


def test_inside_a_kernel_it_is_the_scalar_function():
    @kernel
    def run(x: Array[f32]):
        for i in threads(len(x)):
            x[i] = blend(x[i], 1)

    run(x := floats(3))
    assert x[0] == 7


def test_errors():
    with pytest.raises(ValueError, match="broadcast"):
        blend(ramp(3), ramp(4))
    with pytest.raises(ValueError, match=r"`out` has the shape \(1,\)"):
        blend(ramp(3), 1, out=ramp(1))
    with pytest.raises(TypeError, match="`out` holds i32, but the result is f32"):
        blend(ramp(3), 1, out=np.zeros(3, i32))
    with pytest.raises(TypeError, match=r"`a` must hold .* not float64"):
        blend(np.zeros(3), 1)
    with pytest.raises(CompileError, match="must return one number, not a tuple of 2"):
        elementwise(lambda x: (x, x))(ramp(3))


def test_a_plain_int_is_unsigned_only_where_it_meets_a_u32():
    function = elementwise(lambda mask, k: k - 5 if mask > 0 else 0)
    assert function(np.array([1], u32), 3).tolist() == [-2]
    assert blend(floats(0), 2**31).tolist() == [2**31]


def test_none_strings_and_no_operands_at_all():
    @elementwise
    def limit(x, low=None, mode="plain"):
        return (x if low is None else max(x, low)) * (2 if mode == "double" else 1)

    assert [limit(floats(-1), *more)[0] for more in ((), (0.5,), (None, "double"))] == [-1, 0.5, -2]
    assert elementwise(lambda: 1.0)(out=np.zeros(5, f32)).tolist() == [1] * 5


@pytest.mark.parametrize("length", [1, 4])
def test_a_result_that_does_not_fit_a_u8_is_a_fault(length):
    with checked(), pytest.raises(OverflowError, match="400 does not fit in a u8"):
        blend(np.full(length, 200, u8), 0, out=np.zeros(length, u8))
