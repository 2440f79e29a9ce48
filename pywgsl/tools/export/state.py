"""The device arrays that exported kernels capture, and `weights.safetensors`, which holds them."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...analysis.views import Origin
from ...backends.js.text import Code, call, literal
from ...backends.wgsl.names import Namer
from ...language.elements import element_of
from ...runtime import strides
from ...runtime.array import DeviceArray
from .signatures import stored_as

_CODES = {"bool": "BOOL", "bfloat16": "BF16", "complex64": "C64"}


def _extent(x: DeviceArray) -> tuple[int, int]:
    return strides.extent(x.shape, x.strides, x.offset, x.dtype.itemsize)


def _view(x: DeviceArray) -> Any:
    return x._memory, x.shape, x.strides, x.offset, x.dtype


class State:
    """Views that overlap are stored as one array, so that they still do."""

    def __init__(self, captured: Iterable[tuple[str, DeviceArray]]) -> None:
        views: dict[Any, tuple[str, DeviceArray]] = {}
        for name, array in captured:
            views.setdefault(_view(array), (name, array))
        groups: list[list[tuple[str, DeviceArray]]] = []
        for pair in views.values():
            (low, high), joined = _extent(pair[1]), [pair]
            for group in list(groups):
                spans = (_extent(x) for _, x in group if x._memory is pair[1]._memory)
                if any(start < high and low < stop for start, stop in spans):
                    joined, groups = group + joined, [x for x in groups if x is not group]
            groups.append(joined)
        self.arrays: dict[str, DeviceArray] = {}
        self._places: dict[Any, str] = {}
        namer = Namer((), ())
        for group in groups:
            name, whole = group[0] if len(group) == 1 else _covering(group)
            self.arrays[name := namer.claim(name)] = whole
            self._places |= {_view(x): name for _, x in group}

    def reach(self, array: DeviceArray) -> tuple[Code, Origin]:
        """How host code gets a captured array."""
        whole = self.arrays[name := self._places[_view(array)]]
        code, is_part = call("gpu.state", literal(name)), _view(whole) != _view(array)
        if is_part:
            layout = array.shape, array.strides, array.offset - whole.offset, array.dtype.itemsize
            code = call(f"{code}.with", *map(literal, layout))
        elif stored_as(element_of(array.dtype))[1]:
            code = call(f"{code}.with", *map(literal, (array.shape, None, 0, array.dtype.itemsize)))
        return code, Origin(frozenset([name]), is_part)

    def listed(self) -> list[tuple[str, str, tuple[int, ...]]]:
        """Each array's name, dtype and shape in JavaScript."""
        kinds = (stored_as(element_of(each.dtype)) for each in self.arrays.values())
        pairs = zip(self.arrays.items(), kinds, strict=True)
        return [(name, dtype, x.shape + inner) for (name, x), (dtype, inner) in pairs]

    def safetensors(self) -> bytes:
        """The widest come first, so that all are aligned. A record is one more axis of bytes."""
        tensors = {
            name: np.ascontiguousarray(x.components.numpy()).reshape(x.components.shape)
            for name, x in self.arrays.items()
        }
        tensors = {
            name: x[..., None].view(np.uint8) if x.dtype.names else x for name, x in tensors.items()
        }
        header, data, at = {}, [], 0
        for name, x in sorted(tensors.items(), key=lambda pair: -pair[1].itemsize):
            code = _CODES.get(x.dtype.name) or f"{x.dtype.kind.upper()}{8 * x.itemsize}"
            header[name] = {
                "dtype": code,
                "shape": x.shape,
                "data_offsets": [at, at := at + x.nbytes],
            }
            data.append(x.tobytes())
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        return b"".join([len(text).to_bytes(8, "little"), text, *data])


def _covering(group: list[tuple[str, DeviceArray]]) -> tuple[str, DeviceArray]:
    """One of the views if that has all the bytes in order, and else a flat array of them."""
    lows, highs = zip(*(_extent(x) for _, x in group), strict=True)
    low, high, (name, first) = min(lows), max(highs), group[0]
    for pair in group:
        if pair[1].contiguous and _extent(pair[1]) == (low, high) and not low % 4:
            return pair
    low = low // 8 * 8  # which keeps every element aligned
    return name, DeviceArray(first._memory, (high - low,), (1,), low, np.dtype(np.uint8))
