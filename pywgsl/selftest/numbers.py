"""The functions of one float, beside CPython's in float64."""

import math
from typing import Any

import numpy as np

from .. import elementwise, f32, fract, inverse_sqrt, saturate

SMALL, WIDE = np.geomspace(1e-12, 0.9, 40), np.linspace(-9.3, 9.1, 47)
UNIT, POSITIVE = np.linspace(-0.97, 0.97, 41), np.geomspace(1e-20, 1e20, 41)
SIGNED = np.concatenate([SMALL, -SMALL, WIDE])

# The function, where to try it, and its relative and absolute error. Those of WGSL's own functions
# are the specification's; the others are for functions that the library builds.
_ROWS: list[Any] = [
    (math.sqrt, POSITIVE, 1e-6, 0),
    (math.exp, WIDE, 3e-6, 0),
    (math.exp2, WIDE, 3e-6, 0),
    (math.log, POSITIVE, 1e-6, 5e-7),
    (math.log2, POSITIVE, 1e-6, 5e-7),
    (math.log10, POSITIVE, 1e-6, 5e-7),
    (math.sin, WIDE, 0, 5e-4),
    (math.cos, WIDE, 0, 5e-4),
    (math.tan, UNIT, 0, 2e-3),
    (math.asin, UNIT, 0, 5e-4),
    (math.acos, UNIT, 0, 5e-4),
    (math.atan, WIDE, 5e-4, 0),
    (math.sinh, SIGNED, 3e-6, 0),
    (math.cosh, WIDE, 3e-6, 0),
    (math.tanh, [*SIGNED, 100, -1e30], 3e-6, 0),
    (math.asinh, [*SIGNED, -1e25], 3e-6, 0),
    (math.acosh, [*(1 + SMALL), 5, 1e25], 3e-6, 0),
    (math.atanh, [*UNIT, 1e-9], 3e-6, 0),
    (math.log1p, [*SMALL, *-SMALL, 2e-9, 50], 3e-6, 0),
    (math.expm1, SIGNED, 3e-6, 0),
    (math.cbrt, [*SIGNED, 0], 1e-6, 0),
    (math.erf, SIGNED, 2e-6, 0),
    (math.erfc, WIDE[:-2], 2e-5, 0),
    (math.gamma, [*SMALL, *WIDE, 20], 2e-3, 0),
    (math.lgamma, [*WIDE, *POSITIVE], 2e-6, 2e-3),
    (math.degrees, WIDE, 1e-6, 0),
    (math.radians, WIDE, 1e-6, 0),
    (math.fabs, WIDE, 0, 0),
    (math.floor, WIDE, 0, 0),
    (math.ceil, WIDE, 0, 0),
    (math.trunc, WIDE, 0, 0),
    (int, WIDE, 0, 0),
    (round, np.arange(-4, 4, 0.25), 0, 0),
    (np.rint, np.arange(-4, 4, 0.25), 0, 0),
    (np.sign, [-2, 0, 3], 0, 0),
    (np.square, WIDE, 1e-6, 0),
    (np.float16, WIDE, 0, 0),
    (fract, WIDE, 0, 1e-6),
    (saturate, WIDE, 0, 0),
    (inverse_sqrt, POSITIVE, 1e-6, 0),
]
UNARY = {row[0].__name__: row for row in _ROWS}


def check(name: str) -> None:
    function, where, relative, absolute = UNARY[name]
    x = np.array(where, f32)
    found = elementwise(lambda value: function(value))(x)
    np.testing.assert_allclose(found, [float(function(v)) for v in x.tolist()], relative, absolute)
