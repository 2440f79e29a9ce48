"""`minimum` and its gradients."""

import math
from typing import Any, TypeVar

import numpy as np

from pywgsl import Array, elementwise, kernel, threads

from .._vectors import floats_in, narrowed, vector, widened

T = TypeVar("T")


@elementwise
def smaller(a: Any, b: Any) -> Any:
    return a & b if isinstance(a, bool) else np.minimum(a, b)


@elementwise
def share(grad: float, own: float, other: float) -> float:
    """The part of the gradient that goes to `own`."""
    if math.isnan(own) or math.isnan(other) or own < other:
        return grad
    return 0.5 * grad if own == other else 0.0


def shares(grad: Any, own: Any, other: Any) -> Any:
    return vector(
        [
            share(*each)
            for each in zip(floats_in(grad), floats_in(own), floats_in(other), strict=True)
        ]
    )


@kernel
def share_between(grad: Array[T], a: Array[T], b: Array[T], to_a: Array[T], to_b: Array[T]) -> None:
    """Both gradients from one reading of arrays that are laid out alike."""
    for i in threads(len(grad)):
        whole, first, second = widened(grad[i]), widened(a[i]), widened(b[i])
        to_a[i] = narrowed(shares(whole, first, second), to_a.dtype)
        to_b[i] = narrowed(shares(whole, second, first), to_b.dtype)
