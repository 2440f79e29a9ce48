"""Compares a function's derivatives, in both modes and to second order, with those of `duals`."""

import numpy as np

import pywgsl

from .duals import derivatives, flat, is_float


def like(values, random):
    """Random floats in the same shapes, and None for what has none."""

    def one(x):
        drawn = random.uniform(-1, 1, np.shape(x)).astype(np.float32)
        return None if not is_float(x) else drawn if np.ndim(x) else float(drawn)

    return tuple(map(one, values))


def close(actual, wanted, what, tolerance):
    scale = max(np.abs(wanted).max(initial=0), 1)
    np.testing.assert_allclose(actual, wanted, 0, tolerance * scale, err_msg=what, equal_nan=False)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def along_tangents(f: pywgsl.Const[object], cotangent, tangents, *args):
    """The derivative of the pullback, in forward mode and in reverse mode."""

    def gradients(*own):
        return pywgsl.vjp(f, *own)[1](cotangent)

    return pywgsl.jvp(gradients, args, tangents)[1], pywgsl.vjp(gradients, *args)[1](tangents)


_second = pywgsl.kernel(along_tangents)


def compare(function, source, args, second=False, tolerance=2e-5, seed=0):
    """`source` defines it as `f`. Its results are floats, or arrays of them."""
    random, before = np.random.default_rng(seed), [np.copy(each) for each in args]
    tangents = like(args, random)
    values, jacobian, curvature = derivatives(source, args, tangents)
    result, pullback = pywgsl.vjp(function, *args)
    cotangents = like(as_tuple(result), random)
    cotangent = cotangents if isinstance(result, tuple) else cotangents[0]
    close(flat(as_tuple(result)), values, "the result", tolerance)
    gradient = flat(pullback(cotangent))
    close(gradient, flat(cotangents) @ jacobian, "reverse mode", tolerance)

    again, pushed = pywgsl.jvp(function, args, tangents)
    close(flat(as_tuple(again)), values, "the result of jvp", tolerance)
    close(pushed := flat(as_tuple(pushed)), jacobian @ flat(tangents), "forward mode", tolerance)
    sizes = np.abs(pushed).sum() + np.abs(gradient).sum()
    gap = pushed @ flat(cotangents) - gradient @ flat(tangents)
    assert abs(gap) <= tolerance * max(sizes, 1), "the two modes differ"
    for found in _second(function, cotangent, tangents, *args) if second else ():
        close(flat(found), flat(cotangents) @ curvature, "the second derivative", 5 * tolerance)
    for arg, old in zip(args, before, strict=True):
        np.testing.assert_array_equal(arg, old, "an argument has changed")
