"""Works out how a kernel sees a device array: its layout, its uniforms and its binding."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..errors import DeviceError
from ..ir.target import Layout
from ..language.datatypes import StructType, Type
from ..runtime import strides as views
from ..runtime.array import DeviceArray
from ..runtime.limits import BINDING_SIZE, DEFAULT_LIMITS, MAX_AXIS
from ..runtime.memory import ALIGNMENT
from ..runtime.strides import Shape

_USUAL_BINDING = DEFAULT_LIMITS[BINDING_SIZE]


class Placement(NamedTuple):
    layout: Layout
    geometry: tuple[int, ...]
    """The numbers that `layout` says a launch supplies."""
    range: tuple[int, int]
    """The start and size of the binding."""
    element: Type
    end: int
    """The byte of the binding after the last element."""
    broadcast: bool


def is_addressable(element: Type) -> bool:
    """Whether an array of WGSL's has these elements of several words laid out as NumPy's has."""
    return element.inner in ((2,), (4,)) and not isinstance(element, StructType)


def place(
    array: DeviceArray,
    element: Type,
    start: int | None = None,
    gather: bool = False,
    strided: bool = False,
) -> Placement:
    """`array` as elements of this type, which its dtype and last axes are known to fit."""
    layout, geometry, start, end, broadcast = _arrange(
        array.shape, array.strides, array._offset, array.dtype, element, start, gather, strided
    )
    memory = array._memory
    # A view of a huge array is bound as a browser could bind it, so that it can be exported.
    largest = memory.device.largest_binding
    most = min(largest, _USUAL_BINDING) if end <= _USUAL_BINDING else largest
    size = min(memory.size - start, most)
    if end + -end % 16 > size:
        layout = layout._replace(ragged=True)
    return Placement(layout, geometry, (start, size), element, end, broadcast)


@functools.lru_cache(maxsize=1024)
def _arrange(
    shape: Shape,
    strides: Shape,
    first: int,
    dtype: Any,
    element: Type,
    start: int | None,
    gather: bool,
    strided: bool,
) -> tuple[Layout, tuple[int, ...], int, int, bool]:
    size = dtype.itemsize
    if dtype.names or element.paired:  # open it up into an axis of words
        shape, strides, size = (*shape, size // 4), (*strides, 4), 4
    if wide := size == 8:
        size = 4
    steps = [stride for length, stride in zip(shape, strides, strict=True) if length > 1]
    empty = 0 in shape
    if not empty and any(each % size for each in (first, *steps)):
        raise ValueError(f"a kernel cannot use this {dtype} view: its elements are not aligned")
    low, high = views.extent(shape, strides, first, size << wide)
    gathered = bool(element.inner)
    if is_addressable(element) and not gather:
        whole = element.nbytes
        if empty or (strides[-1] == 4 and not any(each % whole for each in (first, *steps[:-1]))):
            shape, strides, size, gathered = shape[:-1], strides[:-1], whole, False
    if start is None:
        start = low // ALIGNMENT * ALIGNMENT
    offset = 0 if empty else (first - start) // size
    strided = strided or not views.is_dense(shape, strides, size)
    geometry: tuple[int, ...] = ()
    if strided:
        geometry += tuple(
            stride // size if length > 1 else 0
            for length, stride in zip(shape, strides, strict=True)
        )
    if strided or offset:
        geometry += (offset,)
    if max((*shape, *geometry), default=0) > MAX_AXIS or (high - start) // size > MAX_AXIS:
        raise DeviceError(f"an array of shape {shape} is more than a 32-bit index can reach")
    layout = Layout(strided, strided or bool(offset), gathered, wide)
    return layout, geometry, start, high - start, views.repeats(shape, strides)


def share_bindings(
    arrays: Sequence[DeviceArray],
    placements: list[Placement],
    written: Sequence[bool],
    gathered: Sequence[bool],
) -> None:
    """Put the views of a buffer that is written into one binding, as WebGPU demands."""
    for memory in dict.fromkeys(
        array._memory for array, writes in zip(arrays, written, strict=True) if writes
    ):
        group = [k for k, array in enumerate(arrays) if array._memory is memory]
        start = min(placements[k].range[0] for k in group)
        gather = len({(placements[k].element, placements[k].layout.gathered) for k in group}) > 1
        gather = gather or any(gathered[k] for k in group)
        for k in group:
            placed = place(arrays[k], placements[k].element, start, gather)
            shares = None if k == group[0] else group[0]
            placements[k] = placed._replace(layout=placed.layout._replace(shares=shares))
