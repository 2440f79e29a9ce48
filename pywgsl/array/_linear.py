"""Matrix products."""

from __future__ import annotations

import math
from typing import Any

from ..bulk.creation import empty
from ..language.derivatives import custom_vjp
from ..language.exports import exporting
from ..language.library import at_compile_time, fold
from ..language.parallel import threads
from ..stdlib.arrays import broadcast_shapes
from ..stdlib.numeric import cdiv
from ..stdlib.reductions import add
from ._axes import axes_of, axis_of, moved, require
from ._dtypes import kind_of, result_type, widened
from ._elementwise import conj
from ._function import Array, Axes, composite, program
from ._manipulation import reshape
from ._programs.maps import converted
from ._programs.tiles import LARGE, SMALL, packed, tiled_matmul
from ._scalars import cast
from ._statistics import summed

THIN = 16
"""With fewer rows or columns, most of a tile would be empty."""
ENOUGH = 256
"""So many tiles keep a GPU busy."""
WIDE = 512
"""With so many rows and columns, each element is read often enough to be worth packing."""
DEEPEST = 65536
"""The most products that a thread adds up in a row."""


def _by_folds(a: Any, b: Any, shape: Any, work: Any) -> Any:
    out, depth = empty(shape, work), a.shape[-1]
    for *batch, i, j in threads(out.shape):
        out[(*batch, i, j)] = fold(
            depth,
            lambda k: cast(a[(*batch, i, k)], work) * cast(b[(*batch, k, j)], work),
            add,
            cast(False, work),
        )
    return out


def _by_tiles(a: Any, b: Any, shape: Any, work: Any) -> Any:
    *batches, rows, columns = shape
    depth = a.shape[-1]
    tiles = math.prod(batches) * cdiv(rows, 64) * cdiv(columns, 64)
    parts = max(min(ENOUGH // max(tiles, 1), depth // 256), cdiv(depth, DEEPEST), 1)
    out, turned = empty((parts, *shape), work), moved(a, -1, -2)
    is_large = tiles >= 4 * ENOUGH and min(rows, columns) >= WIDE
    # Only known at run time, so the kernel is compiled when it is needed, and just once.
    lines = LARGE if is_large else SMALL
    if is_large:
        tiled_matmul(
            packed(turned, work), packed(b, work), out, depth, LARGE if exporting() else lines
        )
    else:
        tiled_matmul(turned, b, out, depth, SMALL if exporting() else lines)
    return out[0, ...] if parts == 1 else summed(out, (0,), False, work)


def _adjoint(x: Any) -> Any:
    return moved(conj(x) if kind_of(x.dtype) == "c" else x, -1, -2)


def _product_backward(g: Any, y: Any, a: Any, b: Any, *, wanted: tuple[bool, bool]) -> Any:
    return (
        _product(g, _adjoint(b)) if wanted[0] else None,
        _product(_adjoint(a), g) if wanted[1] else None,
    )


@custom_vjp(_product_backward)
def _product(a: Any, b: Any) -> Any:
    """Of stacks of the same shape, in the type in which it is summed."""
    shape, work = (*a.shape[:-1], b.shape[-1]), widened(result_type(a, b))
    if work.itemsize == 8 or min(shape[-2:]) < THIN or a.shape[-1] == 0:
        return _by_folds(a, b, shape, work)
    return _by_tiles(a, b, shape, work)


@program
def matmul(x1: Array, x2: Array, /) -> Any:
    """The matrix product. Axes before the last two broadcast, and a vector is a row or a column."""
    require(x1.ndim > 0 and x2.ndim > 0, "`matmul` needs arrays with axes")
    a, b = x1[None] if x1.ndim == 1 else x1, x2[:, None] if x2.ndim == 1 else x2
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"the shapes {x1.shape} and {x2.shape} do not match in a matrix product")
    batches, own = broadcast_shapes([a.shape[:-2], b.shape[:-2]]), result_type(x1, x2)
    a, b = (converted(x, own) if kind_of(own) == "c" else x for x in (a, b))
    if batches and b.ndim == 2:  # then all rows of the stack are one matrix
        rows = reshape(a, (math.prod(a.shape[:-1]), a.shape[-1]))
        out = _product(rows, b).reshape((*a.shape[:-1], b.shape[-1]))
    else:
        out = _product(*[x.broadcast_to(batches + x.shape[-2:]) if batches else x for x in (a, b)])
    out = converted(out, own)
    out = out[..., 0] if x2.ndim == 1 else out
    return out if x1.ndim > 1 else out[..., 0] if x2.ndim == 1 else out[..., 0, :]


@at_compile_time
def _paired(axes: Any, first: int, second: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if not isinstance(axes, (tuple, list)):
        if not 0 <= axes <= min(first, second):
            raise ValueError(f"`axes` must be from 0 to {min(first, second)}, not {axes}")
        axes = range(first - axes, first), range(axes)
    return axes_of(axes[0], first), axes_of(axes[1], second)


@composite
def tensordot(x1: Array, x2: Array, /, *, axes: Axes = 2) -> Any:
    """The sum of products over pairs of axes: so many last and first ones, or those named."""
    first, second = _paired(axes, x1.ndim, x2.ndim)
    inner, count = tuple(x1.shape[k] for k in first), len(first)
    if inner != tuple(x2.shape[k] for k in second):
        raise ValueError(f"the shapes {x1.shape} and {x2.shape} differ along the axes {axes}")
    a = moved(x1, first, tuple(range(x1.ndim - count, x1.ndim)))
    b = moved(x2, second, tuple(range(count)))
    rows, columns = a.shape[: a.ndim - count], b.shape[count:]
    a = reshape(a, (math.prod(rows), math.prod(inner)))
    return reshape(matmul(a, reshape(b, (math.prod(inner), math.prod(columns)))), rows + columns)


@program
def vecdot(x1: Array, x2: Array, /, *, axis: Axes = -1) -> Any:
    """The dot products along an axis. A complex `x1` is conjugated."""
    a, b = moved(x1, axis_of(axis, x1.ndim), -1), moved(x2, axis_of(axis, x2.ndim), -1)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"the shapes {x1.shape} and {x2.shape} differ along axis {axis}")
    own = result_type(x1, x2)
    terms = converted(conj(a) if kind_of(a.dtype) == "c" else a, widened(own)) * converted(
        b, widened(own)
    )
    return summed(terms, (terms.ndim - 1,), False, own)
