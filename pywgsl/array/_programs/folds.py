"""The reduction: one fold for each element of the result."""

from __future__ import annotations

import math
from typing import Any

from ...bulk.creation import empty
from ...language.library import at_compile_time, fold, unravel
from ...language.parallel import threads
from .._axes import index_with


@at_compile_time
def _sources(axes: tuple[int, ...], keepdims: bool, ndim: int) -> tuple[int, ...]:
    """For each axis, the place of its index among a point's and then those along `axes`."""
    kept = [k for k in range(ndim) if keepdims or k not in axes]
    return tuple(len(kept) + axes.index(k) if k in axes else kept.index(k) for k in range(ndim))


def count_of(x: Any, axes: tuple[int, ...]) -> int:
    return math.prod(x.shape[k] for k in axes)


def folded(
    x: Any,
    axes: tuple[int, ...],
    keepdims: bool,
    dtype: Any,
    term: Any,
    combine: Any,
    start: Any,
    finish: Any,
) -> Any:
    """`term` takes an element and its position among those that are combined."""
    lengths, count = tuple(x.shape[k] for k in axes), count_of(x, axes)
    shape = [1 if k in axes else n for k, n in enumerate(x.shape) if keepdims or k not in axes]
    out, sources = empty(shape, dtype), _sources(axes, keepdims, x.ndim)
    pick = lambda indices: x[tuple(indices[k] for k in sources)]
    for point in threads(out.shape):
        out[point] = finish(
            fold(count, lambda k: term(pick(point + unravel(k, lengths)), k), combine, start)
        )
    return out


def with_dims(reduced: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    """As if it had been made with `keepdims`."""
    return reduced if keepdims else reduced[index_with(None, axes, reduced.ndim + len(axes))]
