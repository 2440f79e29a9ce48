"""How `@elementwise` goes through arrays: in runs of 16 bytes where it can, else one by one."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, cast

import numpy as np

from ..language.datatypes import U32, Type
from ..language.elements import element_of
from ..language.vectors import CLASSES
from ..runtime import strides as views
from ..runtime.array import DeviceArray
from ..runtime.strides import Shape

SHORT = 2**24
"""Up to so many bytes, a launch for the last few elements takes longer than long runs save."""


class View(NamedTuple):
    shape: Shape
    strides: Shape
    offset: int
    dtype: np.dtype[Any]


class Route(NamedTuple):
    """`None` stands for a scalar, and the output comes first."""

    elements: list[View | None]
    runs: list[View | None]
    reads: tuple[tuple[str, Any], ...]
    length: int
    """The elements in a run."""
    covered: int
    """How many elements the runs take care of."""


def view_of(array: DeviceArray) -> View:
    return View(array.shape, array.strides, array.offset, array.dtype)


def run_dtype(element: Type, length: int) -> np.dtype[Any]:
    words = element.nbytes * length // 4
    scalar = U32 if element.packed else element.scalar
    return np.dtype(CLASSES[scalar.shaped((words,)) if words > 1 else U32])


def route_for(given: tuple[View | None, ...]) -> Route:
    arrays = [view for view in given if view]
    shape, strides = views.merged(arrays[0].shape, [x.strides for x in arrays])
    merged = iter(strides)
    elements = [view and view._replace(shape=shape, strides=next(merged)) for view in given]

    if any(view.dtype.itemsize > 4 for view in arrays):  # which fill a run nearly alone
        return Route(elements, [], (), 1, 0)

    def route(length: int) -> Route:
        reads, runs = zip(*(_as_runs(view, length) for view in elements), strict=True)
        covered = math.prod(shape) // length * length if reads[0][0] == "flat" else 0
        return Route(elements, list(runs), reads[1:], length, covered)

    # A longer run is better only if every operand can still be read in the same way.
    shortest, widest = route(4), max(view.dtype.itemsize for view in arrays)
    longer = (route(length) for length in (16, 8) if length * widest <= 16)
    routes = [*(x for x in longer if x.covered and x.reads == shortest.reads), shortest]
    size = math.prod(shape)
    return next((x for x in routes if x.covered == size and size * widest <= SHORT), routes[0])


def _as_runs(view: View | None, length: int) -> tuple[tuple[str, Any], View | None]:
    """The quickest way to read a run of an operand, and the view for that."""
    if view is None:
        return ("scalar", None), None
    shape, strides, offset, dtype = view
    element, size = cast(Type, element_of(dtype)), length * dtype.itemsize
    stored, whole_rows, run = CLASSES[element], shape[-1] % length == 0, run_dtype(element, length)
    if offset % size == 0 and views.is_dense(shape, strides, dtype.itemsize):
        return ("flat", stored), View((math.prod(shape) // length,), (size,), offset, run)
    aligned = not any(each % size for each in (offset, *strides[:-1]))
    if whole_rows and aligned and strides[-1] == dtype.itemsize:
        rows = View((*shape[:-1], shape[-1] // length), (*strides[:-1], size), offset, run)
        return ("rows", stored), rows
    return ("repeated" if whole_rows and not strides[-1] else "scattered", stored), view
