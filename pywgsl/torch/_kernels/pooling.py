"""Pooling over the last axes of an array, of which there are as many as a window has."""

from __future__ import annotations

import math
from typing import Any

from ... import cdiv, empty, i64, threads, unroll
from ...language.library import unravel

UNROLLED = 27


def _count(n: int, axis: Any, ceil_mode: bool) -> int:
    size, stride, pad, dilation = axis
    count = (n + 2 * pad - dilation * (size - 1) - 1 + (stride - 1) * ceil_mode) // stride + 1
    count -= ceil_mode and (count - 1) * stride >= n + pad  # it would start in the padding
    if count < 1:
        raise RuntimeError(f"a window of {size} does not fit in {n} pixels")
    return count


def max_pool(x: Any, axes: Any, ceil_mode: bool, with_indices: Any) -> Any:
    """Each of `axes` has a size, a stride, a padding and a dilation. A NaN wins."""
    rank, window = len(axes), [each[0] for each in axes]
    sizes, taps = x.shape[-rank:], math.prod(window)
    shape = (
        *x.shape[:-rank],
        *[_count(n, each, ceil_mode) for n, each in zip(sizes, axes, strict=True)],
    )
    out, indices = empty(shape, x.dtype), empty(shape, i64) if with_indices else None
    for point in threads(shape):
        corner = [at * s - p for at, (_, s, p, _) in zip(point[-rank:], axes, strict=True)]
        # A tap outside the image goes to the nearest one inside, which changes nothing.
        bounds = [
            (cdiv(max(-at, 0), d), (n - 1 - at) // d)
            for at, n, (*_, d) in zip(corner, sizes, axes, strict=True)
        ]

        def pixel(tap: int) -> Any:
            steps = tuple(zip(corner, unravel(tap, window), bounds, axes, strict=True))
            return [
                max(at + min(max(k, low), high) * each[3], 0) for at, k, (low, high), each in steps
            ]

        best, winner = x[(*point[:-rank], *pixel(0))], 0
        for tap in unroll(range(1, taps)) if taps <= UNROLLED else range(1, taps):
            value = x[(*point[:-rank], *pixel(tap))]
            if (value > best) | (isinstance(value, float) and math.isnan(value)):
                best, winner = value, tap
        out[point] = best
        if indices is not None:
            flat = 0
            for at, n in zip(pixel(winner), sizes, strict=True):
                flat = flat * n + at
            indices[point] = flat
    return out, indices


def _mean(x: Any, shape: Any, rank: Any, span: Any) -> Any:
    """`span(axis, index)` gives a window's start and stop, and its share of the divisor."""
    out = empty(shape)
    for point in threads(out.shape):
        spans = [span(axis, point[axis - rank]) for axis in range(rank)]
        lengths, total = [max(stop - start, 0) for start, stop, _ in spans], 0.0
        for tap in range(math.prod(lengths)):
            own = [each[0] + k for each, k in zip(spans, unravel(tap, lengths), strict=True)]
            total += x[(*point[:-rank], *own)]
        out[point] = total / math.prod(each[2] for each in spans)
    return out


def adaptive_avg_pool(x: Any, counts: Any) -> Any:
    rank = len(counts)

    def span(axis: Any, index: int) -> Any:
        n, count = x.shape[axis - rank], counts[axis]
        start, stop = index * n // count, cdiv((index + 1) * n, count)
        return start, stop, stop - start

    return _mean(x, (*x.shape[:-rank], *counts), rank, span)


def avg_pool(x: Any, axes: Any, ceil_mode: bool, with_padding: bool, divisor: Any) -> Any:
    rank = len(axes)

    def span(axis: Any, index: int) -> Any:
        n, (size, stride, pad, _) = x.shape[axis - rank], axes[axis]
        start = index * stride - pad
        low, high = max(start, 0), min(start + size, n)
        count = min(start + size, n + pad) - start if with_padding else high - low
        return low, high, count if divisor is None else 1 if axis else divisor

    counts = [_count(n, each, ceil_mode) for n, each in zip(x.shape[-rank:], axes, strict=True)]
    return _mean(x, (*x.shape[:-rank], *counts), rank, span)
