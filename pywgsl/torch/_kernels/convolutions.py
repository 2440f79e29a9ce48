"""Convolutions of any rank. Images are (batch, channels, *sizes), and weights as in `products`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ... import ascontiguousarray, cdiv, empty, select, threads, unroll, vec4f
from ...array._programs.tiles import Side, lines_of, multiply
from ...language.library import unravel
from .products import added_up, finishing, parts_for, weights_side

UNROLLED = 49
"""The most taps that the direct kernel writes out."""


class Window(NamedTuple):
    """Each of the first five has a number for each axis."""

    size: Any
    stride: Any
    padding: Any
    dilation: Any
    extra: Any
    """A transposed convolution's `output_padding`; else None."""
    channels: int
    """Of the result."""

    def sizes_for(self, sizes: Any) -> tuple[int, ...]:
        axes = tuple(zip(sizes, self.size, self.stride, self.padding, self.dilation, strict=True))
        if self.extra is not None:
            return tuple(
                (n - 1) * s - 2 * p + d * (k - 1) + 1 + e
                for (n, k, s, p, d), e in zip(axes, self.extra, strict=True)
            )
        found = tuple((n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in axes)
        if min(found) < 1:
            raise RuntimeError(f"a window of {self.size} does not fit in an image of {sizes}")
        return found

    def corner(self, point: Any) -> tuple[int, ...]:
        """Where the first tap of a point of the result lies."""
        axes = tuple(zip(point, self.stride, self.padding, strict=True))
        return tuple(at * s - p if self.extra is None else at + p for at, s, p in axes)

    def source(self, corner: Any, tap: Any, sizes: Any) -> tuple[int, bool]:
        """The position in its plane of the pixel under a tap, and whether there is one."""
        flat, exists = 0, True
        for at, k, s, d, n in zip(corner, tap, self.stride, self.dilation, sizes, strict=True):
            index = at + k * d if self.extra is None else max(at - k * d, 0) // s
            exists &= (index >= 0) & (index < n)
            if self.extra is not None:
                exists &= index * s == at - k * d
            flat = flat * n + index
        return max(select(0, flat, exists), 0), exists


def grouped(weight: Any, groups: int, transposed: Any) -> Any:
    """PyTorch's weights as (groups, channels, depth), where they are not known beforehand."""
    first, second, *taps = weight.shape
    parts = ascontiguousarray(weight).reshape(groups, first // groups, second, math.prod(taps))
    own = ascontiguousarray(parts.transpose(0, 2, 1, 3)) if transposed else parts
    return own.reshape(groups, own.shape[1], own.shape[2] * own.shape[3])


def tiled(x: Any, weight: Any, window: Window, tile: Any, finish: Any, *extras: Any) -> Any:
    """A matrix product whose columns are all pixels of the batch, gathered as they are needed."""
    (batch, given, *sizes), groups, (tall, wide) = x.shape, len(weight), tile
    own, taps, plane = window.sizes_for(x.shape[2:]), math.prod(window.size), math.prod(sizes)
    shape = batch, window.channels, math.prod(own)
    rows, columns, depth = window.channels // groups, batch * shape[2], given // groups * taps
    parts = parts_for(groups * cdiv(rows, tall) * cdiv(columns, wide), depth)
    sums, finished = empty((parts, *shape)), finishing(finish, extras, shape)
    pixels, images, stride = (
        ascontiguousarray(x).reshape(x.size),
        given * plane,
        given // groups * plane,
    )
    point_at = lambda column: divmod(column, max(shape[2], 1))

    def line(group: int, column: int) -> Any:
        image, pixel = point_at(column)
        return image * images + group * stride, window.corner(unravel(pixel, own))

    def load(lines: Any, k: int) -> Any:
        channel, tap = divmod(max(k, 0), taps)
        found = [window.source(corner, unravel(tap, window.size), sizes) for _, corner in lines]
        values = [
            pixels[max(first + channel * plane + at, 0)]
            for (first, _), (at, _) in zip(lines, found, strict=True)
        ]
        return vec4f(
            *[select(0.0, value, exists) for value, (_, exists) in zip(values, found, strict=True)]
        )

    def store(part: int, group: Any, row: int, at: Any, total: float) -> None:
        point = at[0], group[0] * rows + row, at[1]
        sums[(part, *point)] = total if parts > 1 else finished(total, point)

    locate = lambda group, number, q: [
        line(group[0], each) for each in lines_of(wide, number, q, columns)
    ]
    left, right = weights_side(weight, tall, lambda group: group[0]), Side(wide, locate, load)
    multiply(left, right, (parts, groups, rows, columns), depth, vec4f, point_at, store)
    return added_up(sums, finished).reshape(batch, window.channels, *own)


def direct(x: Any, weight: Any, window: Window, finish: Any, *extras: Any) -> Any:
    """For groups with few channels, where most of a tile would be empty."""
    (batch, given, *sizes), (groups, rows, _) = x.shape, weight.shape
    own, taps = window.sizes_for(x.shape[2:]), math.prod(window.size)
    out, count = empty((batch, window.channels, math.prod(own))), given // groups
    planes = ascontiguousarray(x).reshape(batch, given, math.prod(sizes))
    finished = finishing(finish, extras, out.shape)
    for image, channel, pixel in threads(out.shape):
        (group, row), total = divmod(channel, max(rows, 1)), 0.0
        corner = window.corner(unravel(pixel, own))
        for k in range(count):
            for tap in unroll(range(taps)) if taps <= UNROLLED else range(taps):
                at, exists = window.source(corner, unravel(tap, window.size), sizes)
                value = select(0.0, planes[image, group * count + k, at], exists)
                total += value * weight[group, row, k * taps + tap]
        out[image, channel, pixel] = finished(total, (image, channel, pixel))
    return out.reshape(batch, window.channels, *own)
