"""Device arrays and their views, against NumPy."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

import pywgsl
from pywgsl import asarray, ascontiguousarray, f32, i32, u32, vec4f

from ..support import ramp

DTYPES = st.sampled_from([np.uint8, np.float16, np.float32, np.int64, np.complex128, "S3"])


@st.composite
def views(draw):
    """An array, and a function that takes the same view of it on the host or the device."""
    shape = draw(array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
    order = draw(st.permutations(range(len(shape))))
    index = draw(basic_indices(tuple(shape[axis] for axis in order), allow_newaxis=True))
    index = index if isinstance(index, tuple) else (index,)
    index += () if ... in index else (...,)
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(draw(DTYPES))
    return array, lambda x: x.transpose(order)[index]


@settings(max_examples=150)
@given(views())
def test_reading_writing_and_copying_a_view(case):
    host, view = case
    device = asarray(host)
    np.testing.assert_array_equal(view(device).numpy(), view(host), strict=True)
    packed = ascontiguousarray(view(device))
    assert packed.contiguous
    np.testing.assert_array_equal(packed.numpy(), view(host), strict=True)
    new = np.arange(7, 7 + view(host).size).reshape(view(host).shape).astype(host.dtype)
    view(device)[...] = new
    view(host)[...] = new
    np.testing.assert_array_equal(device.numpy(), host, strict=True)


@settings(max_examples=150)
@given(views(), st.sampled_from([(-1,), (2, -1), (-1, 2), (3, 1, -1), (2, 2, -1)]))
def test_reshape_is_a_view_wherever_numpys_is(case, shape):
    host, view = case
    try:
        expected = view(host).reshape(shape)
    except ValueError:
        expected = None
    if expected is None or (expected.size and not np.shares_memory(expected, host)):
        with pytest.raises(ValueError, match="cannot take the shape"):
            view(asarray(host)).reshape(shape)
    else:
        np.testing.assert_array_equal(view(asarray(host)).reshape(shape).numpy(), expected)


def test_views_of_another_dtype():
    wide = np.array([[1, -2], [2**40, 4]])
    np.testing.assert_array_equal(asarray(wide).view(u32).numpy(), wide.view(u32))
    assert asarray(ramp(3, 8)).view(vec4f).numpy().tolist() == ramp(3, 8).view(vec4f).tolist()
    with pytest.raises(ValueError, match="contiguous last axis"):
        asarray(wide).T.view(u32)


def test_creation():
    assert [asarray(x).dtype for x in ([1.5], [1], [True], np.zeros(1), torch.zeros(1))] == [
        f32,
        i32,
        bool,
        np.float64,
        f32,
    ]
    assert asarray(np.arange(3, dtype=">i4")).torch().tolist() == [0, 1, 2]
    for dtype in (np.uint8, f32, np.int64):
        pywgsl.full(1001, 9, dtype).numpy()  # its buffer is used again below
        assert pywgsl.zeros(1001, dtype).numpy().tolist() == [0] * 1001
        assert pywgsl.full_like(np.zeros((3, 5), dtype), 7).numpy().tolist() == [[7] * 5] * 3
    assert pywgsl.zeros_like(asarray(ramp(2, 3)).T, i32).numpy().tolist() == [[0, 0]] * 3
    assert pywgsl.empty((0, 3)).numpy().shape == (0, 3)
    with pytest.raises(TypeError, match="dtype object"):
        asarray(np.array([None]))
    with pytest.raises(ValueError, match="negative"):
        pywgsl.empty(-1)


def test_transfers_of_several_chunks(monkeypatch):
    pywgsl.empty_cache()
    monkeypatch.setattr("pywgsl.runtime.gpu.transfer.CHUNK_BYTES", 2**21)
    data = np.random.default_rng(0).integers(0, 256, 7 * 2**20 + 3, np.uint8)
    assert np.array_equal(asarray(data).numpy(), data)


def test_assigning_one_device_array_to_another():
    a, b = asarray(ramp(4, 4)), pywgsl.zeros((4, 4))
    b[1] = a[3]
    b[:, 0] = a[0]
    a[1:] = a[:-1]
    assert b.numpy()[:2].tolist() == [[1, 0, 0, 0], [2, 14, 15, 16]]
    assert a.numpy()[:, 0].tolist() == [1, 1, 5, 9]


def test_a_buffer_that_was_handed_out_is_never_used_again():
    buffer = pywgsl.full(4, 5.0).buffer
    pywgsl.full(4, 6.0).numpy()
    assert (
        pywgsl.current_device().wgpu.queue.read_buffer(buffer, 0, 16).cast("f").tolist() == [5] * 4
    )


def test_vectors_as_values():
    filled = pywgsl.full(4, vec4f(1, 2, 3, 4))
    filled[1] = vec4f(0)
    assert filled.numpy().tolist() == [(1, 2, 3, 4), (0, 0, 0, 0), (1, 2, 3, 4), (1, 2, 3, 4)]


def test_integers_never_wrap_on_the_way():
    with pytest.raises(OverflowError, match="2147483648"):
        asarray(np.array([2**31]), i32)


def test_a_broadcast_view_reads_as_separate_elements():
    host = asarray(np.array([5, 6, 7, 8], np.uint8))[:1].broadcast_to(3).numpy()
    host[0] = 1
    assert host.tolist() == [1, 5, 5]


@pytest.mark.usefixtures("gpu_and_simulator")
@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((45, 70), (1, 0)),
        ((2, 3, 700), (0, 2, 1)),
        ((2, 700, 3), (0, 2, 1)),
        ((20, 2, 33), (2, 1, 0)),
    ],
)
def test_a_transposition_goes_through_tiles(shape, order):
    values = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    with pywgsl.checked(), pywgsl.record() as recording:
        result = pywgsl.ascontiguousarray(pywgsl.asarray(values).transpose(order))
    assert [launch.name for launch in recording.launches] == ["transpose_tiles"]
    assert result.contiguous and np.array_equal(result.numpy(), values.transpose(order))


def test_comparing_is_numpys():
    x = pywgsl.asarray([1.0, 3.0])
    assert x[1] == 3 and 3 in x and (x != pywgsl.asarray([1.0, 2.0])).tolist() == [False, True]
