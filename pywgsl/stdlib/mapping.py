"""The kernels behind `@elementwise` and `ascontiguousarray`.

Memory is only used at full speed if a thread moves 16 bytes at once, a *run* of elements.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..language.intrinsics import bitcast, extract_bits, unpack2x16float
from ..language.parallel import (
    barrier,
    local_id,
    own_elements,
    shared,
    threads,
    unroll,
    workgroup_size,
    workgroups,
)
from ..language.types import Array, ArrayND, Const, bf16, f16, i8, i16, i64, u8, u16, u32, u64
from ..language.vectors import vec2f, vec2u
from .numeric import cdiv, pack2x16float
from .storage import packed_bits, unpacked


def unravel(flat: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    point: tuple[int, ...] = ()
    for length in reversed(shape[1:]):
        flat, point = flat // max(length, 1), (flat % max(length, 1), *point)
    return (flat, *point)


def next_point(point: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    following: tuple[int, ...] = ()
    carry = True
    for index, length in reversed(tuple(zip(point, shape, strict=True))):
        moved = index + carry
        carry = moved == length
        following = (0 if carry else moved, *following)
    return following


PER_WORD = (bool, u8, i8, f16, bf16, i16, u16)
"""Of the first three, four share a word. Of the others, two do."""


def per_word(dtype: Any) -> int:
    return 4 if dtype in PER_WORD[:3] else 2 if dtype in PER_WORD else 1


def unpack_run(run: Any, dtype: Any) -> tuple[Any, ...]:
    words = (run,) if isinstance(run, u32) else tuple(run)
    if dtype is f16:
        return tuple(value for word in words for value in unpack2x16float(word))
    shifts = range(0, 32, 32 // per_word(dtype))
    return tuple(unpacked(word >> shift, dtype) for word in words for shift in shifts)


def pack_word(values: list[Any], dtype: Any) -> u32:
    if dtype is f16:
        return pack2x16float(vec2f(values))
    fitted = values if dtype is bf16 else [dtype(value) for value in values]
    return sum(packed_bits(x, dtype) << 32 // len(values) * k for k, x in enumerate(fitted))


def copy(x: Any) -> Any:
    return x


def as_words(n: Any) -> vec2u:
    return bitcast(n if isinstance(n, i64 | u64) else i64(n), vec2u)


def wrapped(n: Any, name: str) -> Any:
    if name[1:] == "64":
        return bitcast(as_words(n), i64 if name == "i64" else u64)
    low = as_words(n).x if isinstance(n, i64 | u64) else bitcast(+n, u32)
    bits = int(name[1:])
    if bits == 32:
        return low if name == "u32" else bitcast(low, int)
    return extract_bits(bitcast(low, int), 0, bits) if name[0] == "i" else int(low & 2**bits - 1)


def convert(x: Any, to: str) -> Any:
    # NumPy's cast to the type of this name. Integers wrap, unless "exactly" follows the name.
    name = to.split()[0]
    if name == "complex":
        return complex(x)
    if name == "bool":
        return np.isnan(x) or x != 0 if isinstance(x, float | complex) else x != 0
    if name in ("f32", "f16", "bf16"):
        return float(x.real)
    if isinstance(x, float | complex):
        whole = u64 if name == "u64" else i64 if name in ("i64", "u32") else int
        return wrapped(whole(x.real), name)
    result = wrapped(x, name)
    if to != name and (as_words(result) != as_words(x) or (result < 0) != (x < 0)):
        raise OverflowError(f"`x` holds {x}, which does not fit in {name}")
    return result


def kernels_for(function: Callable[..., Any]) -> tuple[Callable[..., None], ...]:
    """The two that apply `function`: to one element a thread, and to one run."""

    def map_elements(start: int, out: ArrayND[Any], *operands: Any) -> None:
        for i in threads(math.prod(out.shape) - start):
            own_elements(start + i, 1)
            point = unravel(max(start, 0) + i, out.shape)
            out[point] = function(*[x[point] if isinstance(x, ArrayND) else x for x in operands])

    def map_runs(
        reads: Const[tuple[tuple[str, Any], ...]],
        dtype: Const[Any],
        length: Const[int],
        shape: tuple[int, ...],
        out: Array[Any],
        *operands: Any,
    ) -> None:
        for i in threads(len(out)):
            own_elements(length * i, length)
            first = unravel(length * i, shape)
            points: tuple[Any, ...] = (first,)
            for _ in unroll(range(length - 1)):
                points += (next_point(points[-1], shape),)

            runs: tuple[Any, ...] = ()
            for operand, (how, stored) in zip(operands, reads, strict=True):
                if how == "scalar":
                    run = (operand,) * length
                elif how == "repeated":
                    run = (operand[first],) * length
                elif how == "scattered":
                    run = tuple(operand[point] for point in points)
                else:
                    run = (
                        operand[i] if how == "flat" else operand[(*first[:-1], first[-1] // length)]
                    )
                    if per_word(stored) > 1:
                        run = unpack_run(run, stored)
                runs += (run,)

            results = [function(*[run[k] for run in runs]) for k in range(length)]
            count = per_word(dtype)
            if count > 1:
                results = [
                    pack_word(results[k : k + count], dtype) for k in range(0, length, count)
                ]
            out[i] = out.dtype(*results)

    return map_elements, map_runs


def transpose_tiles(
    source: ArrayND[u32], out: ArrayND[u32], rows: Const[int], columns: Const[int]
) -> None:
    """A workgroup reads a tile down its columns, and writes it along its rows."""
    *outer, height, width = out.shape
    assert height > 0 and width > 0
    # The padding puts what neighbouring threads write in different banks.
    tile = shared(u32, (rows, columns + max(32 // rows, 1)), zero=False)
    for *point, down, across in workgroups((*outer, cdiv(height, rows), cdiv(width, columns))):
        top, left = down * rows, across * columns
        slots = [first + local_id() for first in range(0, rows * columns, workgroup_size())]
        plane = source[tuple(point)] if outer else source
        loaded = [
            plane[min(top + slot % rows, height - 1), min(left + slot // rows, width - 1)]
            for slot in slots
        ]
        for slot, value in zip(slots, loaded, strict=True):
            tile[slot % rows, slot // rows] = value
        barrier()
        for slot in slots:
            y, x = divmod(slot, columns)
            if top + y < height and left + x < width:
                out[(*point, top + y, left + x)] = tile[y, x]
