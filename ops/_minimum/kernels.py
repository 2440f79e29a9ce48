"""`minimum` and its gradients."""

import math
from typing import Any, TypeVar

import numpy as np

from pywgsl import Array, Const, elementwise, kernel, threads

from .._sums import TERMS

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


@kernel
def share_between(grad: Array[T], a: Array[T], b: Array[T], to_a: Array[T], to_b: Array[T]) -> None:
    """Both gradients from one reading of arrays that are laid out alike."""
    for i in threads(len(grad)):
        to_a[i], to_b[i] = share(grad[i], a[i], b[i]), share(grad[i], b[i], a[i])


@kernel
def share_and_fold(
    grad: Any, own: Any, other: Any, sums: Any, to_other: Any, axis: Const[int], size: Const[int]
) -> None:
    """For an `own` that is repeated along an axis, whose shares it sums in runs.

    The same reading gives the gradient for `other`.
    """
    length = grad.shape[axis]
    assert length > 0
    for point in threads(sums.shape, size=size):
        before, run, after = point[:axis], point[axis], point[axis + 1 :]
        total, value = 0.0, own[(*before, 0, *after)]
        for first in range(run * TERMS, min((run + 1) * TERMS, length), 8):
            places = [(*before, min(first + k, length - 1), *after) for k in range(8)]
            loaded = [(grad[place], other[place]) for place in places]  # all in flight together
            for k, (whole, rival) in enumerate(loaded):
                if first + k < length:
                    total += share(whole, value, rival)
                    to_other[places[k]] = share(whole, rival, value)
        sums[point] = total
