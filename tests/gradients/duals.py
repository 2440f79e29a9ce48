"""Runs a kernel's text in CPython on dual numbers of float64, which gives its derivatives."""

import itertools
import math
import types

import numpy as np


class NearKink(Exception):
    """Rounding to f32 could make the program take another path."""


def plain(x):
    return plain(x.value) if isinstance(x, Dual) else x


def _lifted(x):
    return x if isinstance(x, Dual) else Dual(x, 0.0)


class Dual:
    """`slope` is a number, or one for each input. Both parts may be dual numbers themselves."""

    __array_ufunc__ = None
    largest = 0.0
    """The greatest size that any value has had."""

    def __init__(self, value, slope):
        self.value, self.slope = value, slope
        if not isinstance(value, Dual):
            Dual.largest = max(Dual.largest, abs(value))

    def __add__(self, other):
        other = _lifted(other)
        return Dual(self.value + other.value, self.slope + other.slope)

    def __mul__(self, other):
        other = _lifted(other)
        return Dual(self.value * other.value, self.slope * other.value + other.slope * self.value)

    def __neg__(self):
        return Dual(-self.value, -self.slope)

    def __pow__(self, exponent):
        if isinstance(exponent, Dual):
            return MATH.exp(MATH.log(self) * exponent)
        return Dual(self.value**exponent, self.slope * (exponent * self.value ** (exponent - 1)))

    def _gap(self, other):
        gap = plain(self) - plain(other)
        if abs(gap) < 1e-4 * max(abs(plain(self)), 1) and self is not other:
            raise NearKink
        return gap

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __truediv__(self, other):
        return self * other**-1

    def __rtruediv__(self, other):
        return self**-1 * other

    def __abs__(self):
        return -self if self < 0 else self

    def __lt__(self, other):
        return self._gap(other) < 0

    def __gt__(self, other):
        return self._gap(other) > 0

    def __le__(self, other):
        return self._gap(other) <= 0

    def __ge__(self, other):
        return self._gap(other) >= 0


def _function(name, slope):
    def function(x):
        if not isinstance(x, Dual):
            return getattr(math, name)(x)
        return Dual(function(x.value), x.slope * slope(x.value))

    return function


MATH = types.SimpleNamespace(
    inf=math.inf,
    sin=_function("sin", lambda x: MATH.cos(x)),
    cos=_function("cos", lambda x: -MATH.sin(x)),
    exp=_function("exp", lambda x: MATH.exp(x)),
    log=_function("log", lambda x: 1 / x),
    sqrt=_function("sqrt", lambda x: 0.5 / MATH.sqrt(x)),
    tanh=_function("tanh", lambda x: 1 - MATH.tanh(x) ** 2),
    atan=_function("atan", lambda x: 1 / (1 + x * x)),
)


class _Array(np.ndarray):
    def broadcast_to(self, shape):
        return np.broadcast_to(self, shape)


def _zeros(shape, dtype=None):
    return np.full(shape, 0 if dtype is int else 0.0, object).view(_Array)


def _threads(*axes):
    packed = len(axes) > 1 or isinstance(axes[0], tuple)
    axes = axes[0] if isinstance(axes[0], tuple) else axes
    points = itertools.product(*(x if isinstance(x, range) else range(x) for x in axes))
    return points if packed else (point[0] for point in points)


def _atomic_add(array, index, value):
    array[index] += value


NAMES = {
    "math": MATH,
    "f32": float,
    "threads": _threads,
    "workgroups": lambda count, size: range(count),  # of one thread
    "local_id": lambda: 0,
    "unroll": tuple,
    "zeros": _zeros,
    "empty": _zeros,
    "zeros_like": lambda x: _zeros(x.shape),
    "empty_like": lambda x: _zeros(x.shape),
    "ascontiguousarray": np.ascontiguousarray,
    **dict.fromkeys(["local", "shared"], lambda dtype, shape: _zeros(shape, dtype)),
    "select": lambda no, yes, test: yes if test else no,
    "atomic_add": _atomic_add,
}


def is_float(value):
    return np.asarray(value).dtype.kind == "f"


def flat(values):
    """The floats in a tuple of numbers and arrays, as one vector."""
    parts = [np.ravel(np.asarray(x, float)) for x in values if x is not None and is_float(x)]
    return np.concatenate([np.zeros(0), *parts])


def derivatives(source, args, tangents, name="f"):
    """The results as one vector, their Jacobian, and the derivative of that along `tangents`."""
    exec(source, scope := dict(NAMES))
    start, along = flat(args), flat(tangents)
    numbers = (
        Dual(Dual(float(x), seed), Dual(float(t), 0 * seed))
        for x, t, seed in zip(start, along, np.eye(len(start)), strict=True)
    )

    def given(arg):
        if not is_float(arg):
            return arg.astype(object) if np.ndim(arg) else arg
        array = _zeros(np.size(arg))
        array[:] = list(itertools.islice(numbers, array.size))
        return array.reshape(np.shape(arg))[()]

    Dual.largest = 0.0
    result = scope[name](*map(given, args))
    parts = result if isinstance(result, tuple) else (result,)
    outputs = [_lifted(x) for part in parts for x in (part.flat if np.ndim(part) else [part])]
    rows = [
        [_lifted(half).slope + 0 * start for half in (each.value, each.slope)] for each in outputs
    ]
    jacobian, second = np.array(rows).reshape(len(rows), 2, len(start)).transpose(1, 0, 2)
    return np.array([plain(each) for each in outputs], float), jacobian, second
