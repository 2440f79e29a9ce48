"""One launch of an entry point: binds its arrays, picks the shader for their layout, queues it."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from ..analysis.views import Origin
from ..caches import remember
from ..errors import DeviceError
from ..ir.target import Layout, Target
from ..language.datatypes import Type
from ..runtime.array import DeviceArray
from ..runtime.device import Driver
from ..runtime.selection import is_checked
from ..runtime.shader import Shader
from ..runtime.sim import SimulatedDevice
from ..runtime.strides import repeats
from .placement import is_addressable, place, share_bindings

MAX_LAYOUTS = 512
SMALL_ROOM = 1024
"""Words. With 4,096 an H200 runs fewer workgroups at once, and a sum takes 1.7× as long."""
OPTIMIZE = os.environ.get("PYWGSL_OPTIMIZE", "1") != "0"
reuses_shaders: ContextVar[bool] = ContextVar("reuses shaders", default=False)
"""Whether a shader for strided arrays also serves plain ones, rather than compile another.

A view that is strided at most sizes may be plain at some, such as a batch of 1. Nor does a
shader then rely on rows of bytes being whole words.
"""


class Slot(NamedTuple):
    """What an entry point does with one of its arrays."""

    name: str
    element: Type
    rank: int
    written: bool
    updated: bool
    """Whether threads add to its elements, or the like."""
    contended: bool
    """Whether several may do that to one element."""
    parted: bool
    """Whether it writes single components of elements."""
    owner_axes: int | None
    """What `word_owners` found for it."""
    collects: bool
    """Whether it may be a broadcast view even if it is written."""
    room: int
    """If it takes atomics, the words of workgroup memory that the entry point leaves free."""

    def owns_words(self, array: DeviceArray) -> bool:
        if self.owner_axes is None or not self.element.packed:
            return self.owner_axes is not None
        row = math.prod(array.shape[self.owner_axes :] or (4,)) * array.dtype.itemsize
        return array.contiguous and not (array.offset | row) % 4


def target_for(device: Driver, checked: bool) -> Target:
    if isinstance(device, SimulatedDevice):
        return Target(simulated=not device.dry)
    return Target(
        float_atomics="shader-float32-atomic" in device.features,
        halves="shader-f16" in device.features,
        immediates=device.immediate_bytes,
        subgroups="subgroup" in device.features,
        tuned=OPTIMIZE,
        standard=False,
        clamp_indices=device.backend == "gl",
        llvmpipe="llvmpipe" in device.name,
        nvidia="NVIDIA" in device.name,
        checked=checked,
    )


@functools.cache
def _key_function(count: int) -> Callable[..., Any]:
    """From a device and so many arrays to all that their placement depends on, and their memories.

    It is written out, since a loop over the arrays would take a tenth of a launch's time.
    """
    names = [f"a{k}" for k in range(count)]
    layouts = "".join(f"{x}._key or {x}._layout_key(), " for x in names)
    memories = f"(memories := ({''.join(f'{x}._memory, ' for x in names)}))"
    twice = f"{memories}[0] is memories[1]" if count == 2 else f"len({{*{memories}}}) < {count}"
    shared = f"{twice} and tuple(map(memories.index, memories))"
    result = f"(device, checked(), {layouts}{shared}), memories"
    return eval(f"lambda {', '.join(['device', *names])}: ({result})", {"checked": is_checked.get})


class _NotCompiled(Exception):
    pass


class Launcher:
    """Host code calls `launch` with the device, the count and the parameters, and the arrays."""

    def __init__(self, slots: list[Slot], compile: Callable[..., Shader]) -> None:
        self.slots, self._compile = slots, compile
        self._key = _key_function(len(slots))
        self._shaders: dict[Any, Shader] = {}
        self._placed: dict[Any, tuple[Shader, Any, tuple[int, ...]]] = {}

    def launch(self, device: Driver, values: tuple[Any, ...], *arrays: DeviceArray) -> None:
        key, memories = self._key(device, *arrays)
        shader, ranges, rest = self._placed.get(key) or remember(
            self._placed, key, self._place(device, arrays), MAX_LAYOUTS
        )
        if type(count := values[0]) is DeviceArray:
            memories, values = (*memories, count._memory), (None, *values[1:])
        elif count <= 0:
            return
        device.launch(memories, shader, ranges, values + rest)

    def shader(self, layouts: tuple[Layout, ...], target: Target) -> Shader:
        def portable(**options: bool) -> Shader:
            return self.shader(layouts, Target(checked=target.checked)._replace(**options))

        if (layouts, target) not in self._shaders:
            self._shaders[layouts, target] = self._compile(layouts, target, portable)
        return self._shaders[layouts, target]

    @property
    def plain_layouts(self) -> tuple[Layout, ...]:
        """Those of contiguous arrays, of which any with one axis is taken to be short."""
        rooms = self._rooms([1 if x.rank <= 1 else math.inf for x in self.slots])
        return tuple(
            Layout(
                gathered=bool(x.element.inner)
                and (x.contended or x.parted or not is_addressable(x.element)),
                # Whether a row is whole words depends on its length.
                owned=x.owner_axes is not None
                and not x.contended
                and (not x.element.packed or x.owner_axes == x.rank),
                contended=x.contended,
                room=room,
            )
            for x, room in zip(self.slots, rooms, strict=True)
        )

    def _rooms(self, sizes: Sequence[float]) -> list[int]:
        """Equal shares of workgroup memory, for the arrays of these words that fit in theirs."""
        pairs = list(zip(sizes, self.slots, strict=True))
        count = sum(0 < size <= slot.room for size, slot in pairs) or 1
        shares = (slot.room // count // 4 * 4 for slot in self.slots)
        return [
            0 if not 0 < size <= share else min(share, SMALL_ROOM) if size <= SMALL_ROOM else share
            for size, share in zip(sizes, shares, strict=True)
        ]

    def _place(
        self, device: Driver, arrays: Sequence[DeviceArray], strided: Sequence[bool] = ()
    ) -> tuple[Shader, Any, tuple[int, ...]]:
        """If some arrays are to count as `strided`, only a shader that exists will do."""
        slots = self.slots
        # What is proved of each array alone does not hold for two that overlap.
        updated = Counter(x._memory for x, slot in zip(arrays, slots, strict=True) if slot.updated)
        contended = [
            slot.contended
            or (slot.updated and (updated[x._memory] > 1 or repeats(x.shape, x.strides)))
            for x, slot in zip(arrays, slots, strict=True)
        ]
        gathered = [x or slot.parted for x, slot in zip(contended, slots, strict=True)]
        placements = [
            place(x, slot.element, gather=y, strided=bool(z))
            for x, slot, y, z in itertools.zip_longest(arrays, slots, gathered, strided)
        ]
        share_bindings(arrays, placements, [slot.written for slot in slots], gathered)
        for placed, slot in zip(placements, slots, strict=True):
            name = slot.name
            if slot.written and placed.broadcast and not slot.collects:
                raise ValueError(
                    f"the kernel writes `{name}`, which is a broadcast view; pass a copy"
                )
            if placed.end > device.largest_binding:
                raise DeviceError(
                    f"`{name}` spans {placed.end:,} bytes, over this device's "
                    f"max-storage-buffer-binding-size of {device.largest_binding:,}; pass it in "
                    "`pieces`"
                )
        writers = Counter(x._memory for x, slot in zip(arrays, slots, strict=True) if slot.written)
        owned = (
            writers[x._memory] == 1
            and slot.owns_words(x)
            and not (slot.element.packed and reuses_shaders.get())
            for x, slot in zip(arrays, slots, strict=True)
        )
        sizes = [
            0 if y.layout.strided or y.layout.wide or writers[x._memory] != 1 else x.nbytes // 4
            for x, y in zip(arrays, placements, strict=True)
        ]
        layouts = tuple(
            x.layout._replace(contended=y, owned=z and not y, room=room)
            for x, y, z, room in zip(placements, contended, owned, self._rooms(sizes), strict=True)
        )
        target = target_for(device, is_checked.get())
        if reuses_shaders.get() and not strided and (layouts, target) not in self._shaders:
            for known in [x for x, own in self._shaders if own == target]:
                wanted = [each.strided for each in known]
                if any(wanted) and all(x.shares is None for x in (*known, *layouts)):
                    with contextlib.suppress(_NotCompiled):
                        return self._place(device, arrays, wanted)
        if strided and (layouts, target) not in self._shaders:
            raise _NotCompiled
        device.admit(shader := self.shader(layouts, target))
        geometry = (number for each in placements for number in each.geometry)
        return shader, tuple(each.range for each in placements), (*geometry, shader.number, 0)


def strided_layout(slot: Slot, contended: bool) -> Layout:
    """One that serves any array."""
    gathered = bool(slot.element.inner)
    return Layout(
        strided=gathered or slot.rank > 0,
        offset=True,
        gathered=gathered,
        contended=slot.contended or contended,
    )


def layouts_for(
    slots: Sequence[Slot], plain: Sequence[Layout], origins: Iterable[Origin]
) -> tuple[Layout, ...]:
    """`plain`, but for the arrays that may have gaps."""
    return tuple(
        strided_layout(slot, slot.updated and slot.collects) if origin.strided else layout
        for slot, layout, origin in zip(slots, plain, origins, strict=True)
    )
