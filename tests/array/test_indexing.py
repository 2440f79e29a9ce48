"""Indexing by arrays and masks, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pywgsl
from pywgsl import asarray

from .support import assert_matches, sample, scrambled


@st.composite
def indices(draw, shape):
    parts, axis = [], 0
    while axis < len(shape):
        kind, length = draw(st.sampled_from("aaimsn.")), shape[axis]
        if kind == "a":
            own = draw(st.sampled_from([(), (2,), (1,), (3, 1), (0,)]))
            parts.append(sample(own, draw(st.sampled_from(["i4", "i8", "u1"])), axis, length - 1))
        elif kind == "m":
            parts.append(sample(shape[axis : axis + draw(st.integers(0, 2))], "?", axis))
            axis += parts[-1].ndim - 1
        elif kind == "." and not any(each is ... for each in parts):
            parts.append(...)
            axis += draw(st.integers(0, len(shape) - axis)) - 1
        else:
            parts.append({"i": -1, "n": None}.get(kind, slice(None, None, -2)))
            axis -= kind == "n"
        axis += 1
    return tuple(parts)


def on_device(index):
    return tuple(asarray(x) if isinstance(x, np.ndarray) else x for x in index)


@settings(max_examples=25)
@given(indices((3, 4, 2)), st.integers(0, 9))
def test_reading_and_assigning(index, seed):
    x = sample((3, 4, 2), seed=seed)
    on = scrambled(x, seed)
    try:
        wanted = x[index]
    except IndexError:
        with pytest.raises(IndexError):
            on[on_device(index)]
        return
    assert_matches(on[on_device(index)], wanted)
    x[index] = value = sample(np.shape(wanted)[seed % 3 :], seed=1)
    on[on_device(index) if seed % 2 else index] = asarray(value)
    assert_matches(on, x)


def test_lists_masks_and_numbers(everywhere):
    x = sample((4, 3), "i8")
    on = asarray(x)
    assert_matches((on[[2, 0], 1:], on[True], on[[]]), (x[[2, 0], 1:], x[True], x[[]]))
    for each in (x, on):
        each[each > 0] = 2**40
        each[[3, 1]] = [7, 8, 9]
        each[each[:, 0] < 8] += 1
    assert_matches(on, x)


def test_the_last_of_several_values_wins(everywhere):
    x, places = np.zeros(5, "u1"), sample(200, "u4", most=3)
    on = asarray(x)
    x[places] = on[asarray(places)] = np.arange(200, dtype="u1")
    assert_matches(on, x)


def test_the_value_and_the_indices_are_read_first():
    x = np.random.default_rng(0).permutation(5000).astype("i4")
    on = asarray(x)
    x[x.copy()], on[on] = x[::-1].copy(), on[::-1]
    assert_matches(on, x)


def test_an_index_out_of_range_raises_and_stores_nothing(everywhere):
    on = pywgsl.zeros((2, 3))
    with pytest.raises(IndexError, match="index 3 is out of bounds for axis 1 with size 3"):
        on[:, asarray([0, 3])].numpy()
    with pytest.raises(IndexError, match=f"index {-(2**32)} is out of bounds"):
        on[asarray(np.int64([0, -(2**32)]))] = 1
        pywgsl.synchronize()
    with pytest.raises(IndexError, match=r"index -3 is out of bounds .*\(2, 3\)"):
        on[[1, -3]]
    with pytest.raises(IndexError, match=r"mask of the shape \(3,\) does not match"):
        on[on[0] > 0]
    with pytest.raises(IndexError, match="not float"):
        on[1.0]
    with pytest.raises(ValueError, match=r"\(2,\) cannot be broadcast to \(1, 3\)"):
        on[[1]] = on[:, 0]
    assert not on.numpy().any()


@pytest.mark.parametrize("index", [[True, False, True], [0, 2]])
def test_a_complex_number_is_not_stored_as_a_real_one(index):
    real, both = asarray(np.float32([1, 2, 3])), asarray(np.complex64([1, 2, 3]))
    with pytest.raises(TypeError, match="complex number cannot be stored"):
        real[asarray(np.array(index))] = 1j
    both[asarray(np.array(index))] = 1j
    assert (real.numpy().tolist(), both.numpy().tolist()) == ([1, 2, 3], [1j, 2, 1j])


@pytest.mark.usefixtures("everywhere")
def test_a_kernel_assigns_a_value_with_more_axes_of_length_one():
    @pywgsl.kernel
    def put(x, value):
        x[...] = value

    for shape in ((1, 1), (1, 3), (1, 1, 3)):
        value, x = sample(shape, np.float32), np.zeros(3, np.float32)
        put(x, value)
        assert x.tolist() == np.broadcast_to(value.ravel(), 3).tolist()
    with pytest.raises(ValueError, match=r"\(2, 3\) cannot be broadcast to \(3,\)"):
        put(x, np.ones((2, 3), np.float32))
