"""Arrays in the simulator: every access is checked for races, and every read for a write."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import ir
from ..backends.python.numbers import held, to_bits
from ..ir.source import Span
from ..language import operators as ops
from ..language.datatypes import BF16, C64, F16, F32, Type
from ..language.elements import dtype_of
from ..language.intrinsics import bitcast
from ..runtime.sim import Buffer
from ..stdlib.arithmetic import from_bits
from ..stdlib.storage import bfloat_bits
from .atomics import ATOMICS
from .races import Access, Now, Shadow


class Site(NamedTuple):
    """A place in the source that "reads", "writes" or "updates" an array."""

    kind: str
    array: ir.Array
    span: Span


class Race(Exception):
    """Its arguments are the earlier access, the later one, and the later one's position."""


def _codec(element: Type, data: Any) -> tuple[Callable[[int], Any], Callable[[int, Any], None]]:
    """Functions that read and write an element at a byte offset."""
    if element is C64:
        read, write = _codec(C64.held, data)
        return lambda at: complex(*read(at)), lambda at, z: write(at, (z.real, z.imag))
    if element.shape:
        part = element.part
        (get, put), step = _codec(part, data), part.nbytes
        offsets = range(0, element.nbytes, step)

        def put_all(at: int, values: Sequence[Any]) -> None:
            for offset, value in zip(offsets, values, strict=True):
                put(at + offset, value)

        return lambda at: tuple([get(at + offset) for offset in offsets]), put_all
    plain, word = (
        struct.Struct("H" if element is BF16 else dtype_of(element).char),
        struct.Struct("I"),
    )
    unpack, pack = plain.unpack_from, plain.pack_into

    def get_float(at: int) -> float:
        value: float = unpack(data, at)[0]
        return value if value == value else from_bits(word.unpack_from(data, at)[0])

    def put_float(at: int, value: float) -> None:
        if value == value:
            pack(data, at, value)
        else:
            word.pack_into(data, at, to_bits(value))

    if element == F32:
        return get_float, put_float
    if element is BF16:
        return (
            lambda at: from_bits(unpack(data, at)[0] << 16),
            lambda at, x: pack(data, at, bfloat_bits(bitcast(np.uint32(to_bits(x)), float))),
        )
    if element == F16:  # NumPy keeps a NaN's bits, and rounds what is too large to inf
        halves = np.frombuffer(data, np.float16)
        return (
            lambda at: from_bits(int(np.float32(halves[at // 2]).view(np.uint32))),
            lambda at, x: halves.put(at // 2, np.uint32(to_bits(x)).view(np.float32)),
        )
    return lambda at: unpack(data, at)[0], lambda at, value: pack(data, at, value)


class Watched:
    """One memory during one launch."""

    def __init__(self, now: Now, buffer: Buffer, start: int, sites: Sequence[Site]) -> None:
        self.now, self.buffer, self.start = now, buffer, start
        self.shadow = Shadow(now)
        self.kinds = {site.kind for site in sites}
        self.unit = min((site.array.element.nbytes for site in sites), default=1)
        """The bytes in a cell of the shadow: those of the smallest element that is used."""

    def forget(self) -> None:
        """Make it as new, for the next workgroup."""
        self.buffer.written[:] = False
        self.shadow.clear()

    def peek(self, element: Type, position: int) -> Any:
        get, _ = _codec(element, self.buffer.data.data)
        return get(self.start + position * element.nbytes)

    def _watcher(self, site: Site) -> Callable[[int], None] | None:
        rules, now = self.shadow.rules, self.now
        own, others = rules[site.kind]
        others = tuple(rules[kind][0] for kind in sorted(self.kinds) if rules[kind][0] in others)
        cells = site.array.element.nbytes // self.unit

        first, rivals = own.first, [(each.first, each.other, each.conflict) for each in others]

        def watch_cell(cell: int) -> None:
            thread = now.thread
            for firsts, more, conflict in rivals:
                if cell in firsts and (more or firsts[cell][0] is not thread):
                    if earlier := conflict(cell):
                        later: Access = thread, now.phase, site
                        raise Race(earlier, later, cell // cells)
            if cell in first:
                own.note(cell, site)
            else:
                first[cell] = thread, now.phase, site

        def watch_cells(position: int) -> None:
            for cell in range(position * cells, (position + 1) * cells):
                watch_cell(cell)

        return None if not others else watch_cell if cells == 1 else watch_cells

    def accessor(self, site: Site, atomic: str = "") -> Callable[..., Any]:
        """The function that a site calls with a position, and the values to store there."""
        element, now, start = site.array.element, self.now, self.start
        get, put = _codec(element, self.buffer.data.data)
        size, flags, watch = element.nbytes, self.buffer.flags, self._watcher(site)
        ones = b"\1" * size

        def load(position: int) -> Any:
            if watch:
                watch(position)
            at = start + position * size
            if not flags.startswith(ones, at) and not now.unwritten and atomic != "exchange":
                # It is not raised yet: the write may still come, and make this a race.
                now.unwritten = (now.thread, now.phase, site), position
            return get(at)

        def store(position: int, value: Any) -> None:
            if watch:
                watch(position)
            at = start + position * size
            flags[at : at + size] = ones
            put(at, value)

        def update(position: int, *values: Any) -> Any:
            old = load(position)
            new = held(ATOMICS[atomic](old, *values), element.loaded)
            store(position, held(new, element) if element in ops.NARROWINGS else new)
            return old

        return update if atomic else load if site.kind == "reads" else store
