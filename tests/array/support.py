"""NumPy as the oracle of the array functions."""

import numpy as np
from hypothesis import strategies as st

import pywgsl

DTYPES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 c8".split()  # noqa: SIM905
_NARROWER = {np.dtype("f8"): np.dtype("f4"), np.dtype("c16"): np.dtype("c8")}


def sample(shape, dtype="f4", seed=0, most=None):
    """Floats near zero, or integers from their whole range or up to `most`."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        bounds = (low, high) if most is None else (max(low, -most), min(high, most))
        return np.asarray(random.integers(*bounds, shape, dtype, endpoint=True))
    values = random.standard_normal(shape) + 1j * random.standard_normal(shape)
    values = values if dtype.kind == "c" else values.real > 0 if dtype.kind == "b" else values.real
    return np.asarray(values).astype(dtype)


def scrambled(array, seed):
    """The same values on the device, with gaps, an offset, and axes in some order and direction."""
    random = np.random.default_rng(seed)
    order, steps = random.permutation(array.ndim), random.choice([1, 2, -1], array.ndim)
    index = (*(slice(1, None, 2) if x == 2 else slice(None, None, x) for x in steps), ...)
    shape = [array.shape[k] * abs(step) for k, step in zip(order, steps, strict=True)]
    (base := np.zeros(shape, array.dtype))[index] = array.transpose(order)
    return pywgsl.asarray(base)[index].transpose(np.argsort(order).tolist())


def shapes(least=0, most=3):
    return st.lists(st.integers(0, 5), min_size=least, max_size=most).map(tuple)


def assert_matches(found, wanted, dtype=None, rtol=1e-5, atol=1e-6):
    """`dtype` is the result's where it is not NumPy's own, or the 32-bit form of that."""
    if isinstance(wanted, (tuple, list)):
        for pair in zip(found, wanted, strict=True):
            assert_matches(*pair, dtype, rtol, atol)
        return
    assert isinstance(found, pywgsl.DeviceArray)
    found, wanted = found.numpy(), np.asarray(wanted)
    own = np.dtype(dtype) if dtype else _NARROWER.get(wanted.dtype, wanted.dtype)
    assert (found.shape, found.dtype) == (wanted.shape, own)
    if own.kind in "biu":
        np.testing.assert_array_equal(found, wanted.astype(own))
    else:
        rtol, atol = (2e-3, 2e-3) if own == np.float16 else (rtol, atol)
        np.testing.assert_allclose(found, wanted.astype(own), rtol, atol)
