"""Elements and atomics that WGSL lacks, written in the language over an array's u32 `words`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..language.datatypes import BOOL, F16, U8, Type
from ..language.intrinsics import bitcast, select, unpack2x16float
from ..language.parallel import atomic_and, atomic_or, try_exchange
from ..language.types import Array, f32, u32
from .numeric import half_bits


def load_u8(words: Array[u32], index: int) -> int:
    return int(words[index >> 2] >> (index & 3) * 8 & 0xFF)


def load_bool(words: Array[u32], index: int) -> bool:
    return load_u8(words, index) != 0


def load_f16_number(words: Array[u32], index: int) -> float:
    return unpack2x16float(words[index >> 1] >> (index & 1) * 16).x


def load_f16(words: Array[u32], index: int) -> float:
    half = words[index >> 1] >> (index & 1) * 16
    # inf and NaN keep their bits.
    special = (half & 0x8000) << 16 | 0x7F800000 | (half & 0x3FF) << 13
    ordinary = bitcast(unpack2x16float(half).x, u32)
    return bitcast(select(ordinary, special, half & 0x7C00 == 0x7C00), f32)


def store_bits(words: Array[u32], index: int, mask: u32, bits: u32) -> None:
    # Other threads write the rest of this word, so a plain store would undo their work.
    atomic_and(words, index, ~mask | bits)
    atomic_or(words, index, bits)


def store_u8(words: Array[u32], index: int, value: int) -> None:
    shift = (index & 3) * 8
    store_bits(words, index >> 2, u32(0xFF) << shift, u32(value & 0xFF) << shift)


def store_bool(words: Array[u32], index: int, value: bool) -> None:
    store_u8(words, index, int(value))


def store_f16(words: Array[u32], index: int, value: float) -> None:
    shift = (index & 1) * 16
    store_bits(words, index >> 1, u32(0xFFFF) << shift, half_bits(value) << shift)


LOADS: dict[Type, Callable[..., Any]] = {U8: load_u8, BOOL: load_bool, F16: load_f16}
STORES: dict[Type, Callable[..., None]] = {U8: store_u8, BOOL: store_bool, F16: store_f16}


def compare_exchange(words: Array[Any], index: int, expected: Any, value: Any) -> Any:
    # WGSL's compare-exchange may fail even though the element matched.
    while True:
        old, exchanged = try_exchange(words, index, expected, value)
        if exchanged or old != expected:
            return old


def _float_atomic(name: str, combine: Callable[[Any, Any], Any]) -> Callable[..., float]:
    def update(words: Array[u32], index: int, value: float) -> float:
        # WGSL has no atomics on floats: retry until no other thread comes between.
        old = words[index]
        while True:
            new = bitcast(combine(bitcast(old, f32), value), u32)
            old, exchanged = try_exchange(words, index, old, new)
            if exchanged:
                return bitcast(old, f32)

    update.__name__ = f"atomic_{name}_f32"
    return update


FLOAT_ATOMICS = {
    "add": _float_atomic("add", np.add),
    "min": _float_atomic("min", np.minimum),
    "max": _float_atomic("max", np.maximum),
}


@functools.cache
def packed_update(kind: str, element: Type) -> Callable[..., None]:
    """The atomic of this kind for an f16, a u8 or a bool."""
    bits = element.scalar.bits
    combine = {"add": np.add, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}[
        kind
    ]
    is_half = element is F16

    def update(words: Array[u32], index: int, value: Any) -> None:
        # Retry until no other thread comes between.
        at, shift, mask = index // (32 // bits), index % (32 // bits) * bits, u32((1 << bits) - 1)
        old = words[at]
        while True:
            if is_half:
                new = half_bits(combine(unpack2x16float(old >> shift).x, value))
            else:
                new = combine(old >> shift, bitcast(int(value), u32)) & mask
            old, exchanged = try_exchange(words, at, old, old & ~(mask << shift) | new << shift)
            if exchanged:
                return

    update.__name__ = f"atomic_{kind}_{element}"
    return update
