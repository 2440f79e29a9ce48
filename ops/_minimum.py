"""`minimum`: the smaller of two arrays, element by element."""

from typing import Any

import numpy as np

from pywgsl import elementwise, planned

from ._arrays import floats, run


@elementwise
def smaller(a: float, b: float) -> float:
    return np.minimum(a, b)


@planned
def minimum(input: Any, other: Any) -> Any:
    """The element-wise minimum, with broadcasting. A NaN on either side gives NaN."""
    a, b = floats(input, "input"), floats(other, "other")
    for axis, (left, right) in enumerate(zip(a.shape[::-1], b.shape[::-1], strict=False), 1):
        if left != right and 1 not in (left, right):
            raise RuntimeError(
                f"the shapes {a.shape} and {b.shape} cannot be broadcast: they differ on axis "
                f"{-axis}"
            )
    return run(smaller, (input, other), a, b)
