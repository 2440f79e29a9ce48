"""Oracles for the operators, in float64."""

import numpy as np
import torch

from pywgsl import DeviceArray


def exact(array):
    return torch.from_numpy(np.array(array, np.float64))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def assert_close(actual, expected, tolerance):
    actual = actual.numpy() if isinstance(actual, DeviceArray) else actual
    assert (actual.shape, actual.dtype) == (tuple(expected.shape), np.float32)
    np.testing.assert_allclose(actual, np.asarray(expected), rtol=0, atol=tolerance)
