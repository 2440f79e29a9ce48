"""The kernels behind `@elementwise`.

Memory is only used at full speed if a thread moves four elements at once, a *quad*.
"""

import math
from collections.abc import Callable
from typing import Any

from .intrinsics import unpack2x16float
from .numeric import pack2x16float
from .parallel import threads
from .types import Array, ArrayND, Const, f16, u8, u32
from .vectors import vec2f, vec2u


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


def unpack_quad(quad: Any, dtype: Any) -> tuple[Any, ...]:
    if dtype is f16:
        return (*unpack2x16float(quad.x), *unpack2x16float(quad.y))
    if dtype is u8:
        return tuple(int(quad >> 8 * k & 0xFF) for k in range(4))
    return tuple(quad >> 8 * k & 0xFF != 0 for k in range(4))


def pack_quad(values: list[Any], dtype: Any) -> Any:
    if dtype is f16:
        return vec2u(pack2x16float(vec2f(values[:2])), pack2x16float(vec2f(values[2:])))
    return sum(u32(u8(value)) << 8 * k for k, value in enumerate(values))


def map_elements(
    function: Const[Callable[..., Any]], start: int, out: ArrayND[Any], *operands: Any
) -> None:
    for i in threads(math.prod(out.shape) - start):
        point = unravel(max(start, 0) + i, out.shape)
        out[point] = function(*[x[point] if isinstance(x, ArrayND) else x for x in operands])


def map_quads(
    function: Const[Callable[..., Any]],
    reads: Const[tuple[tuple[str, Any], ...]],
    dtype: Const[Any],
    shape: tuple[int, ...],
    out: Array[Any],
    *operands: Any,
) -> None:
    for i in threads(len(out)):
        first = unravel(4 * i, shape)
        second = next_point(first, shape)
        third = next_point(second, shape)
        points = first, second, third, next_point(third, shape)
        quads: tuple[Any, ...] = ()
        for operand, (how, stored) in zip(operands, reads, strict=True):
            if how == "scalar":
                quad = (operand,) * 4
            elif how == "repeated":
                quad = (operand[first],) * 4
            elif how == "scattered":
                quad = tuple(operand[point] for point in points)
            else:
                quad = operand[i] if how == "flat" else operand[(*first[:-1], first[-1] // 4)]
                if stored in (f16, u8, bool):
                    quad = unpack_quad(quad, stored)
            quads = (*quads, quad)
        results = [function(*[quad[k] for quad in quads]) for k in range(4)]
        out[i] = pack_quad(results, dtype) if dtype in (f16, u8, bool) else out.dtype(results)
