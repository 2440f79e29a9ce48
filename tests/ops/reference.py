"""Oracles for the operators, in float64."""

import operator

import numpy as np
import torch
from hypothesis import strategies as st

from pywgsl import DeviceArray, asarray


def exact(array):
    return torch.from_numpy(np.asarray(array).astype(np.float64))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def assert_close(actual, expected, tolerance):
    actual = actual.numpy() if isinstance(actual, DeviceArray) else actual
    assert (actual.shape, actual.dtype) == (tuple(expected.shape), np.float32)
    np.testing.assert_allclose(actual, np.asarray(expected), rtol=0, atol=tolerance)


def _spaced(array):
    wide = np.zeros([2 * length + 1 for length in array.shape], array.dtype)
    index = (*[slice(-2, None, -2)] * array.ndim, ...)
    wide[index] = array
    return wide, index


def _spaced_on_device(array):
    wide, index = _spaced(array)
    return asarray(wide)[index]


def layouts():
    """Functions that give an array's values in another layout, on the host or the device."""
    return st.sampled_from(
        [
            np.asarray,
            asarray,
            lambda x: np.array(x, order="F"),
            lambda x: asarray(np.array(x).T).T,
            lambda x: operator.getitem(*_spaced(x)),
            _spaced_on_device,
        ]
    )
