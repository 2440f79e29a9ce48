"""Cuts arrays that are too large for one binding into views that fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..runtime import strides as views
from ..runtime.array import DeviceArray
from ..runtime.limits import BINDING_SIZE
from ..runtime.memory import ALIGNMENT


def _fits(array: DeviceArray) -> bool:
    low, high = views.extent(array.shape, array.strides, array.offset, array.dtype.itemsize)
    return high - low // ALIGNMENT * ALIGNMENT <= array.device.limits[BINDING_SIZE] // 4 * 4


def pieces(*labelled: tuple[Any, str]) -> Iterator[tuple[Any, ...]]:
    """Matching views of some device arrays, small enough for a kernel to take.

    Each array comes with a letter for each of its first axes. Axes with the same letter are cut at
    the same places; those with "." or no letter are not cut. Other values are passed on.

        for image_part, sums_part in pieces((images, "nc"), (sums, "nc")):
            plane_sums(image_part, sums_part)

    Arrays that fit come back whole. So does one that cannot be cut, and its launch names the limit.
    """
    cuts = [
        (abs(stride) * length, letter, length)
        for array, letters in labelled
        if isinstance(array, DeviceArray) and not _fits(array)
        for letter, length, stride in zip(letters, array.shape, array.strides, strict=False)
        if letter != "." and length > 1 and stride
    ]
    if not cuts:
        yield tuple(array for array, _ in labelled)
        return
    _, letter, length = max(cuts)
    # A round number keeps the second half aligned, so that it can use the same shader.
    middle = length // 2 // ALIGNMENT * ALIGNMENT or length // 2
    for half in (slice(middle), slice(middle, None)):
        yield from pieces(*((_cut(array, axes, letter, half), axes) for array, axes in labelled))


def _cut(array: Any, letters: str, letter: str, part: slice) -> Any:
    if not isinstance(array, DeviceArray) or letter not in letters:
        return array
    return array[(slice(None),) * letters.index(letter) + (part,)]


def matching_pieces(*arrays: Any) -> Iterator[tuple[Any, ...]]:
    """`pieces` of arrays of one shape, which may be cut along any axis."""
    letters = "".join(chr(ord("a") + axis) for axis in range(arrays[0].ndim))
    return pieces(*((array, letters) for array in arrays))
