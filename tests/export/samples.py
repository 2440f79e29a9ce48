"""Kernels and inputs that the tests of exported packages share."""

import numpy as np

UNIT = """
@kernel
def unit(x: Array[f32]):
    total = 0.0
    for i in threads(len(x)):
        total += x[i] * x[i]
    out = empty_like(x)
    for i in threads(len(x)):
        out[i] = x[i] / math.sqrt(total)
    return out
"""
POWER = """
@kernel
def power(x: Array[f32], exponent: Const[int]):
    assert exponent != 2, "no squares"
    total = 0.0
    for i in threads(len(x)):
        total += math.prod(x[i] for _ in range(exponent))
    return (total if exponent else -1.0), exponent

def pick(n):
    return 1 if n < 2 else 3

@kernel
def chosen(x: Array[f32], n: int):
"""
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def close(found, wanted, tolerance=1e-5):
    assert np.shape(found) == np.shape(wanted)
    np.testing.assert_allclose(found, wanted, tolerance, tolerance)
