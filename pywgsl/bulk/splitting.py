"""Cuts arrays that are too large for one binding into views that fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..language import parallel
from ..runtime.array import DeviceArray
from ..runtime.cuts import cut, part_of
from ..runtime.selection import current_device
from ..stdlib.numeric import SUBSTITUTES


def pieces(*labelled: tuple[Any, str]) -> Iterator[tuple[Any, ...]]:
    """Matching views of some device arrays, small enough for a kernel to take.

    Each array comes with a letter for each of its first axes. Axes with the same letter are cut at
    the same places; those with "." or no letter are not cut. Other values are passed on.

        for image_part, sums_part in pieces((images, "nc"), (sums, "nc")):
            plane_sums(image_part, sums_part)

    Arrays that fit come back whole. So does one that cannot be cut, and its launch names the limit.
    """
    arrays = [pair for pair in labelled if isinstance(pair[0], DeviceArray)]
    for parts in cut(*zip(*arrays, strict=True)) if arrays else [()]:
        remaining = iter(parts)
        yield tuple(
            part_of(x, next(remaining)) if isinstance(x, DeviceArray) else x for x, _ in labelled
        )


SUBSTITUTES.update({pieces: parallel.host_pieces, current_device: parallel.host_device})


def matching_pieces(*arrays: Any) -> Iterator[tuple[Any, ...]]:
    """`pieces` of arrays of one shape, which may be cut along any axis."""
    letters = "".join(chr(ord("a") + axis) for axis in range(arrays[0].ndim))
    return pieces(*((array, letters) for array in arrays))
