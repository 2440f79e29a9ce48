"""Elements and atomics that WGSL lacks, written in the language over an array's u32 `words`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..language.datatypes import BF16, BOOL, F16, I8, I16, U8, U16, Type
from ..language.intrinsics import bitcast, extract_bits, select, unpack2x16float
from ..language.parallel import atomic_and, atomic_or, try_exchange
from ..language.types import Array, bf16, f16, f32, i8, i16, u8, u16, u32
from ..language.vectors import CLASSES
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


def load_i8(words: Array[u32], index: int) -> int:
    return extract_bits(bitcast(words[index >> 2], int), (index & 3) * 8, 8)


def load_u16(words: Array[u32], index: int) -> int:
    return int(words[index >> 1] >> (index & 1) * 16 & 0xFFFF)


def load_i16(words: Array[u32], index: int) -> int:
    return extract_bits(bitcast(words[index >> 1], int), (index & 1) * 16, 16)


def load_bf16(words: Array[u32], index: int) -> float:
    return bitcast(words[index >> 1] >> (index & 1) * 16 << 16, f32)


LOADS: dict[Type, Callable[..., Any]] = {U8: load_u8, BOOL: load_bool, F16: load_f16}
LOADS |= {I8: load_i8, U16: load_u16, I16: load_i16, BF16: load_bf16}


def bfloat_bits(x: float) -> u32:
    # Rounds to the nearest, and a tie to even. A NaN has to stay one.
    bits = bitcast(x, u32)
    nan = bits >> 16 | u32(bits & 0x7F0000 == 0) << 6
    return select(bits + 0x7FFF + (bits >> 16 & 1) >> 16, nan, math.isnan(x))


def packed_bits(value: Any, element: Any) -> u32:
    if element is f16 or element is bf16:
        return half_bits(value) if element is f16 else bfloat_bits(value)
    return bitcast(int(value), u32) & (0xFFFF if element in (i16, u16) else 0xFF)


def unpacked(bits: u32, element: Any) -> Any:
    # The element in the low bits.
    if element is f16 or element is bf16:
        return unpack2x16float(bits).x if element is f16 else bitcast(bits << 16, f32)
    if element is i8 or element is i16:
        return extract_bits(bitcast(bits, int), 0, 8 if element is i8 else 16)
    return bits & 0xFF != 0 if element is bool else int(bits & (0xFF if element is u8 else 0xFFFF))


def exact_half(value: float) -> float:
    # A driver may round any way when it converts to f16, so this leaves it nothing to round.
    return unpack2x16float(half_bits(value)).x


@functools.cache
def packed_store(element: Type, owned: bool) -> Callable[..., None]:
    """`owned` says that no other thread writes the same word."""
    bits, cls, halvings = element.scalar.bits, CLASSES[element], 3 - element.nbytes

    def store(words: Array[u32], index: int, value: Any) -> None:
        at, shift = index >> halvings, (index & (1 << halvings) - 1) * bits
        mask, placed = u32((1 << bits) - 1) << shift, packed_bits(value, cls) << shift
        if owned:
            words[at] = words[at] & ~mask | placed
        else:
            # Other threads write the rest of this word, so a plain store would undo their work.
            atomic_and(words, at, ~mask | placed)
            atomic_or(words, at, placed)

    store.__name__ = f"store_{element}"
    return store


@functools.cache
def packed_run(element: Type) -> Callable[..., None]:
    """The store of the four elements from `4 * run` on, which are one word or two."""
    bits, cls, count = element.scalar.bits, CLASSES[element], element.nbytes

    def store(words: Array[u32], run: int, a: Any, b: Any, c: Any, d: Any) -> None:
        for k, own in enumerate([(a, b), (c, d)] if count == 2 else [(a, b, c, d)]):
            words[count * run + k] = sum(packed_bits(x, cls) << bits * n for n, x in enumerate(own))

    store.__name__ = f"store_four_{element}"
    return store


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
            wanted = bitcast(combine(bitcast(old, f32), value), u32)
            old, exchanged = try_exchange(words, index, old, wanted)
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
    """The atomic of this kind for an element of less than a word."""
    bits = element.scalar.bits
    combine = {"add": np.add, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}[
        kind
    ]
    cls = CLASSES[element]

    def update(words: Array[u32], index: int, value: Any) -> None:
        # Retry until no other thread comes between.
        at, shift, mask = index // (32 // bits), index % (32 // bits) * bits, u32((1 << bits) - 1)
        old = words[at]
        while True:
            if isinstance(value, float):
                new = packed_bits(combine(unpacked(old >> shift, cls), value), cls)
            else:
                new = combine(old >> shift, bitcast(int(value), u32)) & mask
            old, exchanged = try_exchange(words, at, old, old & ~(mask << shift) | new << shift)
            if exchanged:
                return

    update.__name__ = f"atomic_{kind}_{element}"
    return update


def as_stored(value: Any, dtype: Any) -> Any:
    """What a load gives, once `value` is stored in an element of this narrow type."""
    return dtype(value)
