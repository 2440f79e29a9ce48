"""Which pixels a position samples, with what weights, and how those change as it moves.

Interpolation is separable: each axis has one, two or four taps, and a sample is the sum over all
their combinations.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pywgsl import clamp, custom_vjp, select, u32

A = -0.75
"""The parameter of Keys' cubic kernel."""
FAR = 1e9
"""Further out than any image reaches, and within the range of an int."""


class Sampling(NamedTuple):
    mode: str
    padding: str
    align_corners: bool

    @property
    def width(self) -> int:
        """How many taps an axis has."""
        return 1 if self.mode == "nearest" else 2 if self.mode == "bilinear" else 4


class Tap(NamedTuple):
    """One pixel along one axis. Its index is always in range; it counts as 0 unless `inside`."""

    index: int  # type: ignore[assignment]
    inside: bool
    weight: float


def pixel_position(coordinate: float, size: int, how: Sampling) -> float:
    """From -1 ... 1 to pixels."""
    if how.align_corners:
        return (coordinate + 1.0) * 0.5 * (size - 1)
    return (coordinate + 1.0) * 0.5 * size - 0.5


def reflection(position: float, size: int, how: Sampling) -> tuple[float, float]:
    """The distance from the first mirror, and the period of the reflections."""
    if how.align_corners:
        return position, 2.0 * max(size - 1, 1)
    return position + 0.5, 2.0 * size


def phase_of(distance: float, period: float) -> float:
    # `%` would be exact, which takes a long division, and a position needs no more than this.
    return abs(distance) - period * np.floor(abs(distance) / period)


def _padding_rule(grad: float, padded: float, position: float, size: int, how: Sampling) -> Any:
    """As in PyTorch, and unlike in `clamp`, a position on the border itself has no slope."""
    return grad * padding_slope(position, size, how), None, None


@custom_vjp(_padding_rule)
def padded_position(position: float, size: int, how: Sampling) -> float:
    """Move a position that lies outside onto the pixels."""
    if how.padding == "reflection":
        distance, period = reflection(position, size, how)
        phase = phase_of(distance, period)
        position = min(phase, period - phase) - (0.0 if how.align_corners else 0.5)
    return 0.0 if math.isnan(position) else clamp(position, 0.0, size - 1.0)


def cubic_index(index: int, size: int, how: Sampling) -> int:
    """Bicubic sampling pads each tap, not the position."""
    if how.padding == "reflection":
        period = max(2 * size - 2, 1) if how.align_corners else 2 * size
        phase = index % period
        return min(phase, period - phase - (not how.align_corners))
    return index


def cubic_weights(t: float) -> tuple[float, ...]:
    """Keys' kernel at the four pixels around a position that is `t` past the second."""
    s = 1.0 - t
    near = [((A + 2.0) * x - (A + 3.0)) * x * x + 1.0 for x in (t, s)]
    return A * t * s * s, *near, A * s * t * t


def taps_at(position: float, size: int, how: Sampling) -> list[Tap]:
    if how.mode != "bicubic" and how.padding != "zeros":
        position = padded_position(position, size, how)
    base = np.rint(position) if how.mode == "nearest" else np.floor(position)
    first = int(-FAR if math.isnan(base) else clamp(base, -FAR, FAR))
    t = position - base
    if how.mode == "bicubic":
        indices = [cubic_index(first + k, size, how) for k in range(-1, 3)]
        weights = cubic_weights(t)
    elif how.mode == "bilinear":
        indices, weights = [first, first + 1], (1.0 - t, t)
    else:
        indices, weights = [first], (1.0,)
    padded = how.mode == "bicubic" and how.padding != "zeros"
    return [
        Tap(clamp(index, 0, size - 1), padded or 0 <= index < size, weight)
        for index, weight in zip(indices, weights, strict=True)
    ]


def merged(taps: list[Tap], how: Sampling) -> list[Tap]:
    """Of neighbours that padding has put on one pixel, the last takes all their weight."""
    if how.mode != "bicubic" or how.padding != "border":
        return taps
    done = [taps[0]]
    for tap in taps[1:]:
        before, is_same = done[-1], done[-1].index == tap.index
        weight = tap.weight + (before.weight if is_same else 0.0)
        done = [*done[:-1], before._replace(inside=not is_same), tap._replace(weight=weight)]
    return done


def cell_along(taps: list[Tap]) -> int:
    """Where the last tap lies, even past the edge; or -1 if that does not tell all their pixels.

    It does not if none is inside, or if padding has moved some.
    """
    ends = [tap.index + len(taps) - 1 - k if tap.inside else -1 for k, tap in enumerate(taps)]
    end = max([-1, *ends])
    return end if all(each == end or each < 0 for each in ends) else -1


def padding_slope(position: float, size: int, how: Sampling) -> float:
    """The derivative of `padded_position`."""
    padded, slope = padded_position(position, size, how), 1.0
    if how.padding == "reflection":
        distance, period = reflection(position, size, how)
        slope = 1.0 if (distance < 0.0) == (phase_of(distance, period) >= 0.5 * period) else -1.0
    return slope if 0.0 < padded < size - 1.0 else 0.0


def cubic_slopes(t: float) -> tuple[float, ...]:
    """The derivatives of `cubic_weights`."""
    s = 1.0 - t
    left, right = [(3.0 * (A + 2.0) * x - 2.0 * (A + 3.0)) * x for x in (t, s)]
    return A * s * (s - 2.0 * t), left, -right, A * t * (2.0 * s - t)


def slopes_at(position: float, size: int, how: Sampling) -> tuple[float, ...]:
    """The derivatives of the taps' weights by the grid's coordinate."""
    scale = 0.5 * (size - 1 if how.align_corners else size)
    if how.mode == "bicubic":
        return tuple(scale * slope for slope in cubic_slopes(position - np.floor(position)))
    if how.padding != "zeros":
        scale *= padding_slope(position, size, how)
    return -scale, scale


def nan_bits(positions: list[float], how: Sampling) -> u32:
    """What to `|` into a result. Drivers may simplify away the NaN weights of such a position."""
    if how.mode == "bicubic" or (how.mode, how.padding) == ("bilinear", "zeros"):
        return u32(0) if all(math.isfinite(each) for each in positions) else u32(0x7FC00000)
    return u32(0)


def weighted(values: Sequence[Any], taps: list[Tap]) -> Any:
    nothing = type(values[0])(0.0)
    return sum(tap.weight * select(nothing, values[k], tap.inside) for k, tap in enumerate(taps))


def blend(values: list[Any], axes: list[list[Tap]]) -> Any:
    """The sample, from a value for each combination of taps, last axis fastest."""
    for taps in reversed(axes):
        starts = range(0, len(values), len(taps))
        values = [weighted(values[k : k + len(taps)], taps) for k in starts]
    return values[0]
