"""What tuned shaders call, and the formulas by which the host sizes their launches."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..language import intrinsics, parallel
from ..language import operators as ops
from ..language.datatypes import F32, Type
from ..language.intrinsics import bitcast
from ..language.primitive import PRIMITIVES, Primitive
from ..language.types import Array, u32
from .numeric import cdiv
from .reductions import COMBINERS, MOST, ROUNDS

LANES = 4
"""The iterations of one thread. On an H100, eight gain nothing, and slow a stencil by a fifth."""
BUSY = 1024
COMMUTING = {
    "add": ops.ADD,
    "min": intrinsics.MIN,
    "max": intrinsics.MAX,
    "and": ops.BIT_AND,
    "or": ops.BIT_OR,
    "xor": ops.BIT_XOR,
}
"""The kinds of atomics that may be regrouped."""


def primitive_for(kind: str, type: Type) -> Primitive:
    keeping_nan = {"min": np.minimum, "max": np.maximum}
    return PRIMITIVES[keeping_nan[kind]] if type is F32 and kind in keeping_nan else COMMUTING[kind]


def threads_apart(count: int, gap: int) -> int:
    """How many threads have a first iteration, if theirs lie `gap` apart."""
    whole, rest = divmod(count, LANES * gap)
    return whole * gap + (rest if rest < gap else gap)


def rows_in(count: int, width: int) -> int:
    return count // width


def threads_in_rows(count: int, height: int) -> int:
    return count // height * cdiv(height, LANES)


def fewer_threads(count: int, size: int) -> int:
    """Enough to keep any GPU busy. Each workgroup ends with atomics of its own, so no more."""
    needed = cdiv(count, size)
    return min(needed, max(BUSY, cdiv(needed, ROUNDS)), MOST) * size


def words_in(*shape: int) -> int:
    return math.prod(shape)


def copy_count(room: int, *shape: int) -> int:
    """A power of two. Workgroup memory has 32 banks, so more would not spread threads further."""
    fitting = room // max(math.prod(shape), 1)
    return 1 << sum(fitting >= n for n in (2, 4, 8, 16, 32))


def whole_rounds(start: int, stop: int, stride: int) -> int:
    # Where the last whole stride ends.
    end = max(start, stop)
    spare = (bitcast(end, u32) - bitcast(start, u32)) % u32(stride)
    return min(max(end - int(spare), start), end)


def store_component(vectors: Array[Any], index: int, value: Any) -> None:
    old = vectors[index // LANES]
    vectors[index // LANES] = type(old)(
        *[value if index % LANES == k else old[k] for k in range(LANES)]
    )


def clear_copies(copies: Array[Any], thread: int, count: int, neutral: Any, size: Any) -> None:
    for slot in range(thread, count, size):
        copies[slot] = neutral


def flush_copies(
    copies: Array[Any],
    array: Array[Any],
    thread: int,
    words: int,
    count: int,
    offset: int,
    neutral: Any,
    size: Any,
    combine: Any,
    atomic: Any,
) -> None:
    for word in range(thread, words, size):
        total = neutral
        for copy in range(count):
            # Each thread starts at another copy, and so in another bank.
            total = combine(total, copies[word * count + (word + copy & count - 1)])
        if bitcast(total, u32) != bitcast(neutral, u32):
            atomic(array, offset + word, total)


def functions_for(kind: str, type: Type) -> tuple[Any, Any]:
    """The last two arguments of `flush_copies`."""
    return COMBINERS[primitive_for(kind, type)], getattr(parallel, f"atomic_{kind}")


def piece_length(terms: int, elements: int, rounds: int) -> int:
    """How many terms of a sum, of so many `rounds` each, one thread takes to keep any GPU busy."""
    pieces = cdiv(256 * BUSY, max(elements, 1))
    return min(max(cdiv(terms, pieces), cdiv(32, rounds)), cdiv(1024, rounds))
