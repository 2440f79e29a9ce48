"""Works out where to cut arrays that are too large for one binding."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from . import strides as views
from .array import DeviceArray
from .limits import BINDING_SIZE
from .memory import ALIGNMENT
from .strides import Shape


class Part(NamedTuple):
    shape: Shape
    strides: Shape
    offset: int
    itemsize: int


def part_of(array: DeviceArray, part: Part) -> DeviceArray:
    whole = part.shape == array.shape
    return array if whole else DeviceArray(array._memory, *part[:3], array.dtype)


def cut(arrays: Sequence[DeviceArray], labels: tuple[str, ...]) -> list[tuple[Part, ...]]:
    """For each piece, the part of each array. Axes with the same letter are cut alike."""
    wholes = tuple(Part(x.shape, x.strides, x.offset, x.dtype.itemsize) for x in arrays)
    return _cut(wholes, labels, arrays[0].device.limits[BINDING_SIZE] // 4 * 4)


@functools.lru_cache(maxsize=256)
def _cut(parts: tuple[Part, ...], labels: tuple[str, ...], most: int) -> list[tuple[Part, ...]]:
    def fits(part: Part) -> bool:
        low, high = views.extent(*part)
        return high - low // ALIGNMENT * ALIGNMENT <= most

    choices = [
        (abs(stride) * length, letter, length)
        for part, letters in zip(parts, labels, strict=True)
        if not fits(part)
        for letter, length, stride in zip(letters, part.shape, part.strides, strict=False)
        if letter != "." and length > 1 and stride
    ]
    if not choices:
        return [parts]
    _, letter, length = max(choices)
    # A round number keeps the second half aligned, so that it can use the same shader.
    middle = length // 2 // ALIGNMENT * ALIGNMENT or length // 2

    def sliced(half: slice, part: Part, letters: str) -> Part:
        index = (slice(None),) * letters.index(letter) + (half,) if letter in letters else ()
        shape, strides, offset = views.indexed(part.shape, part.strides, index)
        return Part(shape, strides, part.offset + offset, part.itemsize)

    halves = (functools.partial(sliced, x) for x in (slice(middle), slice(middle, None)))
    return [x for half in halves for x in _cut(tuple(map(half, parts, labels)), labels, most)]
