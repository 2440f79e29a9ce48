"""Outside a kernel, cuts the work on arrays that are too large for one binding.

Each rule calls its function again on parts, and gives None if nothing is too large or can be cut.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..bulk import creation
from ..runtime.array import DeviceArray
from ..runtime.limits import BINDING_SIZE
from ..runtime.memory import ALIGNMENT
from ..runtime.selection import current_device
from ..stdlib.arrays import broadcast_shapes
from . import _creation, _cumulative, _elementwise, _indexing, _manipulation, _sorting, _statistics
from ._axes import as_shape, axes_of, axis_of, between, replaced
from ._dtypes import F32, dtype_for, floating, kind_of, real_type, result_type, total_type, widened
from ._elementwise import update
from ._linear import matmul
from ._manipulation import concat, reshape

Rule = Callable[..., Any]


def _rule(*functions: Any) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for each in functions:
            each.in_pieces = rule
        return rule

    return register


def _room() -> int:
    return current_device().limits[BINDING_SIZE] - 2 * ALIGNMENT


def _is_large(x: Any, itemsize: int = 0) -> bool:
    """Or would be, as a new array with items of this size."""
    return type(x) is DeviceArray and max(x._words()[1], x.size * itemsize) > _room()


def _widest(x: DeviceArray, axes: Sequence[int]) -> int | None:
    """The one of these axes that spans the most memory, unless none can be cut."""
    long = (k for k in axes if x.shape[k] > 1)
    return max(long, key=lambda k: (x.shape[k] * abs(x.strides[k]), -k), default=None)


def _cut_axis(shape: Sequence[int], itemsize: int, arrays: Sequence[Any]) -> int | None:
    """For a new array, and operands of its shape."""
    if math.prod(shape) * itemsize > _room():
        return next(k for k, length in enumerate(shape) if length > 1)
    return next((_widest(x, range(x.ndim)) for x in arrays if _is_large(x)), None)


def _halves(length: int) -> Iterator[tuple[int, int]]:
    middle = length // 2 // ALIGNMENT * ALIGNMENT or length // 2
    return iter(((0, middle), (middle, length)))


def _parts(x: Any, axis: int) -> list[Any]:
    return [between(x, axis, *half) for half in _halves(x.shape[axis])]


def _broadcast(operands: Sequence[Any]) -> tuple[tuple[int, ...], list[Any]]:
    shape = broadcast_shapes([x.shape for x in operands if type(x) is DeviceArray])
    return shape, [x.broadcast_to(shape) if type(x) is DeviceArray else x for x in operands]


def _part_of(operands: Sequence[Any], axis: int, half: tuple[int, int]) -> list[Any]:
    return [between(x, axis, *half) if type(x) is DeviceArray else x for x in operands]


@_rule(*(x for x in vars(_elementwise).values() if isinstance(x, _elementwise.Map)))
def _map(function: Any, *operands: Any) -> Any:
    shape, given = _broadcast(operands)
    if math.prod(shape) * 8 <= _room() and not any(map(_is_large, operands)):
        return None
    if (axis := _cut_axis(shape, function.result_type(*operands).itemsize, given)) is None:
        return None
    return concat([function(*_part_of(given, axis, x)) for x in _halves(shape[axis])], axis=axis)


@_rule(update)
def _update(function: Any, how: Any, x: DeviceArray, other: Any) -> Any:
    if not (_is_large(x, 8) or _is_large(other)):
        return None
    result = how(x, other)
    _elementwise.check_update(result, x)
    x[...] = result
    return x


@_rule(_manipulation.copied)
def _copy(function: Any, x: DeviceArray) -> Any:
    return _creation.asarray(x, copy=True) if _is_large(x, x.itemsize) else None


@_rule(_manipulation.place)
def _place(function: Any, x: DeviceArray, out: DeviceArray, axis: int, offset: int) -> Any:
    if not (_is_large(x) or _is_large(out)):
        return None
    between(out, axis, offset, offset + x.shape[axis])[...] = x
    return out


@_rule(_creation.full)
def _full(function: Any, shape: Any, fill_value: Any, *, dtype: Any = None) -> Any:
    own = dtype_for(dtype, result_type(fill_value))
    if math.prod(as_shape(shape)) * own.itemsize <= _room():
        return None
    (out := creation.empty(shape, own))[...] = function((), fill_value, dtype=own)
    return out


@_rule(_creation.arange)
def _arange(
    function: Any, start: Any, stop: Any = None, step: Any = 1, *, dtype: Any = None
) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    if not all(type(x) is int for x in (start, stop, step)) or not step:
        return None
    own, values = dtype_for(dtype, result_type(start, stop, step)), range(start, stop, step)
    if len(values) * own.itemsize <= _room():
        return None
    out = creation.empty(len(values), own)
    for first in range(0, len(values), count := _room() // own.itemsize // ALIGNMENT * ALIGNMENT):
        part = values[first : first + count]
        out[first : first + count] = function(part.start, part.stop, step, dtype=own)
    return out


@_rule(*(getattr(_statistics, x) for x in ("sum", "prod", "max", "min", "all", "any")))
@_rule(_statistics.count_nonzero)
def _reduction(
    function: Any, x: DeviceArray, *, axis: Any = None, keepdims: bool = False, **more: Any
) -> Any:
    axes = axes_of(axis, x.ndim)
    shape = [1 if k in axes else n for k, n in enumerate(x.shape)]
    if (cut := _cut_axis(shape, 8, [x])) is None:
        return None
    is_total = function in (_statistics.sum, _statistics.prod)
    own = total_type(x, more.get("dtype")) if is_total else None
    options = {"dtype": widened(own) if kind_of(own) == "f" else own} if is_total else {}
    parts = [function(each, axis=axes, keepdims=True, **options) for each in _parts(x, cut)]
    result = concat(parts, axis=cut)
    if cut in axes:
        combine = _statistics.sum if function is _statistics.count_nonzero else function
        result = combine(result, axis=cut, keepdims=True, **options)
    result = result if keepdims else _manipulation.squeeze(result, axes)
    return _creation.asarray(result, dtype=own)


@_rule(_statistics.mean)
def _mean(function: Any, x: DeviceArray, *, axis: Any = None, keepdims: bool = False) -> Any:
    if not _is_large(x, 4):
        return None
    own, count = floating(x.dtype), math.prod(x.shape[k] for k in axes_of(axis, x.ndim))
    total = _statistics.sum(x, axis=axis, dtype=widened(own), keepdims=keepdims)
    return _creation.asarray(total / float(count), dtype=own)


@_rule(_statistics.var, _statistics.std)
def _spread(
    function: Any, x: DeviceArray, *, axis: Any = None, correction: Any = 0, keepdims: bool = False
) -> Any:
    if not _is_large(x, 4):
        return None
    wide = _creation.asarray(x, dtype=widened(floating(x.dtype)))
    squares = _elementwise.square(abs(wide - _statistics.mean(wide, axis=axis, keepdims=True)))
    count = math.prod(x.shape[k] for k in axes_of(axis, x.ndim))
    result = _statistics.sum(squares, axis=axis, keepdims=keepdims) / max(count - correction, 0.0)
    result = _elementwise.sqrt(result) if function is _statistics.std else result
    return _creation.asarray(result, dtype=real_type(floating(x.dtype)))


@_rule(_statistics.argmax, _statistics.argmin)
def _winner(function: Any, x: DeviceArray, *, axis: Any = None, keepdims: bool = False) -> Any:
    if not _is_large(x):
        return None
    if axis is None:
        return function(reshape(x, -1), axis=0).reshape((1,) * x.ndim * keepdims)
    along, cut = axis_of(axis, x.ndim), _widest(x, range(x.ndim))
    assert cut is not None
    parts = _parts(x, cut)
    found = [function(each, axis=along, keepdims=True) for each in parts]
    if cut == along:
        extreme = _statistics.max if function is _statistics.argmax else _statistics.min
        best = _manipulation.stack([extreme(each, axis=along, keepdims=True) for each in parts])
        result = _elementwise.where(
            function(best, axis=0), found[1] + parts[0].shape[cut], found[0]
        )
    else:
        result = concat(found, axis=cut)
    return result if keepdims else _manipulation.squeeze(result, along)


@_rule(_sorting.sort, _sorting.argsort)
def _sort(function: Any, x: DeviceArray, *, axis: Any = -1, **more: Any) -> Any:
    others = [k for k in range(x.ndim) if k != axis_of(axis, x.ndim)]
    if not _is_large(x, max(x.itemsize, 4)):
        return None
    if (cut := _widest(x, others)) is None:
        return None if x.contiguous else function(x.copy(), axis=axis, **more)
    return concat([function(each, axis=axis, **more) for each in _parts(x, cut)], axis=cut)


@_rule(_cumulative.cumulative_sum, _cumulative.cumulative_prod)
def _running(
    function: Any, x: DeviceArray, *, axis: Any = None, dtype: Any = None, include_initial: Any = 0
) -> Any:
    own = total_type(x, dtype)
    if not _is_large(x, own.itemsize) or (axis is None and x.ndim > 1):
        return None
    along, cut = axis_of(axis or 0, x.ndim), _widest(x, range(x.ndim))
    assert cut is not None
    run = functools.partial(function, axis=along, dtype=F32 if kind_of(own) == "f" else own)
    before, after = _parts(x, cut)
    first = run(before, include_initial=bool(include_initial))
    second = run(after, include_initial=bool(include_initial) and cut != along)
    if cut == along:
        combine = (
            _elementwise.add if function is _cumulative.cumulative_sum else _elementwise.multiply
        )
        second = combine(between(first, along, -1, None), second)
    return _creation.asarray(concat([first, second], axis=cut), dtype=own)


@_rule(matmul)
def _matmul(function: Any, x1: DeviceArray, x2: DeviceArray) -> Any:
    if not (x1.ndim and x2.ndim) or x1.shape[-1] != x2.shape[-min(x2.ndim, 2)]:
        return None
    a, b = x1[None] if x1.ndim == 1 else x1, x2[:, None] if x2.ndim == 1 else x2
    batches = broadcast_shapes([a.shape[:-2], b.shape[:-2]])
    shape, rank = (*batches, a.shape[-2], b.shape[-1]), len(batches)
    # A packed copy is up to a quarter larger than its matrix.
    size = max(result_type(a, b).itemsize, 5)
    large = [x for x in (a, b) if _is_large(x, size)]
    if not large and math.prod(shape) * size <= _room():
        return None
    a, b = (x.broadcast_to(batches + x.shape[-2:]) for x in (a, b))
    if math.prod(batches) > 1:
        cut = next(k for k, length in enumerate(batches) if length > 1)
        result = concat(list(map(function, _parts(a, cut), _parts(b, cut))), axis=cut)
    elif large and _widest(x := a if _is_large(a, size) else b, (rank, rank + 1)) == rank + (
        x is a
    ):
        result = _elementwise.add(*map(function, _parts(a, rank + 1), _parts(b, rank)))
    elif _is_large(a, size) or (not large and shape[-2] >= shape[-1]):
        result = concat([function(each, b) for each in _parts(a, rank)], axis=-2)
    else:
        result = concat([function(a, each) for each in _parts(b, rank + 1)], axis=-1)
    return result[(..., *[0 if x.ndim == 1 else slice(None) for x in (x1, x2)])]


@_rule(_indexing.masked)
def _masked(function: Any, x: DeviceArray, mask: DeviceArray) -> Any:
    if not (_is_large(x, x.itemsize) or _is_large(mask, 1)):
        return None
    return concat(list(map(function, _parts(reshape(x, -1), 0), _parts(reshape(mask, -1), 0))))


@_rule(_indexing.fill_where)
def _fill_where(function: Any, x: DeviceArray, mask: DeviceArray, axes: Any, value: Any) -> Any:
    if not (_is_large(x) or _is_large(mask)):
        return None
    flags = reshape(mask, tuple(n if k in axes else 1 for k, n in enumerate(x.shape)))
    x[...] = _elementwise.where(flags, _creation.full((), value, dtype=x.dtype), x)
    return x


@_rule(_indexing.nonzero)
def _nonzero(function: Any, x: DeviceArray) -> Any:
    if not _is_large(x, 4):
        return None
    first, second = _parts(reshape(x, -1), 0)
    flat = concat([function(first)[0], function(second)[0] + len(first)])
    return tuple(flat // math.prod(x.shape[k + 1 :]) % n for k, n in enumerate(x.shape))


@_rule(_indexing.gather)
def _gather(function: Any, x: DeviceArray, indices: Any, axis: int, names: Any) -> Any:
    try:
        own, given = _broadcast(indices)
    except ValueError:
        return None
    stop = axis + len(indices)
    shape = (*x.shape[:axis], *own, *x.shape[stop:])
    if (cut := _cut_axis(shape, x.itemsize, ())) is None:
        cut = _cut_axis(own, 0, given)
        cut = cut if cut is None else cut + axis
    if cut is not None and cut - axis in range(len(own)):
        parts = (_part_of(given, cut - axis, half) for half in _halves(shape[cut]))
        return concat([function(x, each, axis, names) for each in parts], axis=cut)
    shift = len(own) - len(indices)
    inner = cut if cut is None or cut < axis else cut - shift
    if inner is None and (not _is_large(x) or (inner := _widest(x, range(x.ndim))) is None):
        return None
    first, second = _parts(x, inner)
    if not axis <= inner < stop:
        parts = (function(each, given, axis, names) for each in (first, second))
        return concat(list(parts), axis=inner + shift * (inner >= stop))
    # Each half gives its own elements, and its first in place of the others.
    middle, index = first.shape[inner], _creation.asarray(given[inner - axis], dtype=np.int64)
    index = _elementwise.where(index < 0, index + x.shape[inner], index)
    is_later = index >= middle
    early = _elementwise.where(is_later, 0, _elementwise.where(index < 0, middle, index))
    found = [
        function(half, replaced(tuple(given), inner - axis, pick), axis, names)
        for half, pick in ((first, early), (second, _elementwise.maximum(index - middle, 0)))
    ]
    return _elementwise.where(is_later[(..., *[None] * (x.ndim - stop))], *found[::-1])
