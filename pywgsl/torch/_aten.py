"""ATen's operators on whole arrays, in the language. Each rule has the name of its operator.

A rule's parameters are those of the operator's schema, with `x` for `self`, and `dtype` for the
type of its result. It serves every overload whose other arguments have their defaults. Floats of
16 bits have become f32 before a rule sees them.
"""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from typing import Any

from .. import ArrayND, ascontiguousarray, cdiv, i64, ops, threads, unroll
from .. import array as xp
from ..array import _indexing
from ..array._axes import moved, replaced
from ..array._function import program
from ..array._programs.maps import converted, generated
from ..array._scalars import cast
from ..array._statistics import extreme_of
from ..stdlib.arrays import apply
from ._kernels import attention as _attention
from ._kernels import pooling

RULES: dict[str, Callable[..., Any]] = {}
VIEWS: set[str] = set()
ALONE: set[str] = set()
"""Those that gain nothing by fusing, and so get a kernel to themselves."""


def rule(*names: str, among: set[str] | None = None) -> Callable[[Any], Any]:
    """`names` are further operators that it serves."""

    def register(function: Any) -> Any:
        made = function if among is ALONE else program(function)
        for name in (function.__name__, *names):
            RULES[name] = made
            (set() if among is None else among).add(name)
        return made

    return register


@program
def each(function: Any, work: Any, dtype: Any, *operands: Any) -> Any:
    """A pointwise operator, which computes in the type `work`."""
    element = lambda *values: cast(function(*[cast(x, work) for x in values]), dtype)
    return apply(element, dtype, None, *operands)


@program
def as_array(value: Any) -> Any:
    """A number that a kernel returns is a tensor to PyTorch."""
    return value if isinstance(value, ArrayND) else generated((), type(value), lambda _: value)


def _axes(x: Any, dim: Any) -> Any:
    """PyTorch lets an array with no axes have one, and takes an empty list for all."""
    return None if dim is None or dim == () or not x.ndim else dim


def _lifted(x: Any) -> Any:
    return x if x.ndim else x[None]


# Views


@rule("_unsafe_view", "reshape", among=VIEWS)
def view(x: Any, size: Any) -> Any:
    return ascontiguousarray(x).reshape(size)


@rule(among=VIEWS)
def permute(x: Any, dims: Any) -> Any:
    return x.transpose(dims) if x.ndim > 1 else x


@rule(among=VIEWS)
def expand(x: Any, size: Any, implicit: bool) -> Any:
    own = (1,) * (len(size) - x.ndim) + x.shape
    return x.broadcast_to(tuple(old if n == -1 else n for n, old in zip(size, own, strict=True)))


@rule(among=VIEWS)
def unsqueeze(x: Any, dim: Any) -> Any:
    return xp.expand_dims(x, dim)


@rule(among=VIEWS)
def squeeze(x: Any, dim: Any) -> Any:
    """`dim` has only axes of length 1."""
    return xp.squeeze(x, dim) if dim else x


@rule(among=VIEWS)
def select(x: Any, dim: Any, index: int) -> Any:
    return moved(x, dim, 0)[index, ...]


@rule(among=VIEWS)
def slice(x: Any, dim: Any, start: Any, end: Any, step: int) -> Any:
    return moved(moved(x, dim, 0)[start:end:step], 0, dim)


@rule(among=VIEWS)
def split_with_sizes(x: Any, split_sizes: Any, dim: Any) -> Any:
    starts = [builtins.sum(split_sizes[:k]) for k in range(len(split_sizes))]
    return tuple(slice(x, dim, a, a + n, 1) for a, n in zip(starts, split_sizes, strict=True))


@rule()
def flip(x: Any, dims: Any) -> Any:
    return clone(xp.flip(x, axis=dims) if x.ndim else x)


@rule()
def diagonal(x: Any, offset: int, dim1: Any, dim2: Any) -> Any:
    rows = moved(x, (dim1, dim2), (-2, -1))
    rest = rows[..., builtins.max(-offset, 0) :, builtins.max(offset, 0) :]
    shape = (*rest.shape[:-2], builtins.min(rest.shape[-2:]))
    return generated(shape, x.dtype, lambda point: rest[(*point, point[-1])])


@rule()
def unfold(x: Any, dimension: Any, size: int, step: int) -> Any:
    source = _lifted(x)
    axis = dimension % source.ndim
    shape = (*replaced(source.shape, axis, (source.shape[axis] - size) // step + 1), size)
    out = generated(
        shape, x.dtype, lambda p: source[replaced(p[:-1], axis, p[axis] * step + p[-1])]
    )
    return out if x.ndim else out[0]


# New arrays


@rule("lift_fresh_copy")
def clone(x: Any) -> Any:
    return generated(x.shape, x.dtype, lambda point: x[point])


@rule()
def _to_copy(x: Any, dtype: Any) -> Any:
    return generated(x.shape, dtype, lambda point: cast(x[point], dtype))


@rule()
def copy(x: Any, src: Any, dtype: Any) -> Any:
    return _to_copy(src.broadcast_to(x.shape), dtype)


@rule()
def full(size: Any, fill_value: Any, dtype: Any) -> Any:
    return generated(size, dtype, lambda _: cast(fill_value, dtype))


@rule()
def full_like(x: Any, fill_value: Any, dtype: Any) -> Any:
    return full(x.shape, fill_value, dtype)


@rule()
def scalar_tensor(s: Any, dtype: Any) -> Any:
    return full((), s, dtype)


@rule()
def empty(size: Any, dtype: Any) -> Any:
    return full(size, 0, dtype)


@rule()
def arange(end: Any, dtype: Any, start: Any = 0, step: Any = 1) -> Any:
    span = end - start
    count = cdiv(span, step) if isinstance(span * step, int) else math.ceil(span / step)
    return generated((count,), dtype, lambda point: cast(start + point[0] * step, dtype))


@rule()
def repeat(x: Any, repeats: Any) -> Any:
    return xp.tile(x, repeats)


@rule()
def cat(tensors: Any, dim: Any, dtype: Any) -> Any:
    """A few arrays are joined by a map, which fuses."""
    rank = builtins.max(x.ndim for x in tensors)
    parts, axis = [x for x in tensors if x.ndim == rank], dim % rank
    if len(parts) > 3:
        return converted(xp.concat(parts, axis=axis), dtype)

    def element(point: Any) -> Any:
        value, k = cast(False, dtype), point[axis]
        for x in unroll(parts):
            if 0 <= k < x.shape[axis]:
                value = cast(x[replaced(point, axis, k)], dtype)
            k -= x.shape[axis]
        return value

    shape = replaced(parts[0].shape, axis, builtins.sum(x.shape[axis] for x in parts))
    return generated(shape, dtype, element)


@rule()
def constant_pad_nd(x: Any, pad: Any, value: Any) -> Any:
    pads = ((0, 0),) * (x.ndim - len(pad) // 2) + tuple(zip(pad[-2::-2], pad[::-2], strict=True))

    def element(point: Any) -> Any:
        own = tuple(k - before for k, (before, _) in zip(point, pads, strict=True))
        is_inside = all(0 <= k < n for k, n in zip(own, x.shape, strict=True))
        return x[own] if is_inside else cast(value, x.dtype)

    return generated(
        tuple(n + a + b for n, (a, b) in zip(x.shape, pads, strict=True)), x.dtype, element
    )


# Reductions


@rule()
def sum(x: Any, dtype: Any, dim: Any = None, keepdim: Any = False) -> Any:
    return xp.sum(x, axis=_axes(x, dim), dtype=dtype, keepdims=keepdim)


@rule()
def prod(x: Any, dtype: Any, dim: Any = None, keepdim: Any = False) -> Any:
    return xp.prod(x, axis=_axes(x, dim), dtype=dtype, keepdims=keepdim)


@rule()
def mean(x: Any, dtype: Any, dim: Any = None, keepdim: Any = False) -> Any:
    return xp.mean(converted(x, dtype), axis=_axes(x, dim), keepdims=keepdim)


@rule()
def var(x: Any, dim: Any, correction: Any, keepdim: Any) -> Any:
    less = 1 if correction is None else correction
    return xp.var(x, axis=_axes(x, dim), correction=less, keepdims=keepdim)


@rule()
def any(x: Any, dtype: Any, dim: Any = None, keepdim: Any = False) -> Any:
    return converted(xp.any(x, axis=dim if x.ndim else None, keepdims=keepdim), dtype)


@rule()
def amax(x: Any, dim: Any, keepdim: Any) -> Any:
    return xp.max(x, axis=_axes(x, dim), keepdims=keepdim)


@rule()
def amin(x: Any, dim: Any, keepdim: Any) -> Any:
    return xp.min(x, axis=_axes(x, dim), keepdims=keepdim)


@rule()
def argmax(x: Any, dim: Any, keepdim: Any) -> Any:
    return converted(xp.argmax(x, axis=_axes(x, dim), keepdims=keepdim), i64)


@rule()
def argmin(x: Any, dim: Any, keepdim: Any) -> Any:
    return converted(xp.argmin(x, axis=_axes(x, dim), keepdims=keepdim), i64)


@rule()
def max(x: Any, dim: Any = None, keepdim: Any = False) -> Any:
    return (
        amax(x, dim, keepdim) if dim is None else (amax(x, dim, keepdim), argmax(x, dim, keepdim))
    )


@rule()
def min(x: Any, dim: Any = None, keepdim: Any = False) -> Any:
    return (
        amin(x, dim, keepdim) if dim is None else (amin(x, dim, keepdim), argmin(x, dim, keepdim))
    )


@rule()
def cumsum(x: Any, dim: Any, dtype: Any) -> Any:
    return xp.cumulative_sum(_lifted(x), axis=dim, dtype=dtype).reshape(x.shape)


def _highest(x: Any, dim: Any) -> Any:
    """The axis may be empty."""
    return extreme_of(x, (dim % x.ndim,) if x.ndim else (), True, True)


@rule()
def _softmax(x: Any, dim: Any, half_to_float: bool) -> Any:
    weights = xp.exp(x - _highest(x, dim))
    return weights / sum(weights, x.dtype, dim, True)


@rule()
def _log_softmax(x: Any, dim: Any, half_to_float: bool) -> Any:
    shifted = x - _highest(x, dim)
    return shifted - xp.log(sum(xp.exp(shifted), x.dtype, dim, True))


@rule()
def native_layer_norm(input: Any, normalized_shape: Any, weight: Any, bias: Any, eps: float) -> Any:
    axes = tuple(range(-len(normalized_shape), 0))
    centre = xp.mean(input, axis=axes, keepdims=True)
    centred = input - centre
    factor = 1 / xp.sqrt(xp.mean(centred * centred, axis=axes, keepdims=True) + eps)
    scaled = centred * factor if weight is None else centred * factor * weight
    return scaled if bias is None else scaled + bias, centre, factor


@rule(among=ALONE)
def sort(x: Any, dim: Any, descending: Any, stable: Any = None) -> Any:
    order = xp.argsort(_lifted(x), axis=dim, descending=descending)
    values = xp.take_along_axis(_lifted(x), order, axis=dim)
    return values.reshape(x.shape), converted(order, i64).reshape(x.shape)


@rule(among=ALONE)
def topk(x: Any, k: int, dim: Any, largest: Any, sorted: bool) -> Any:
    return tuple(slice(each, dim, 0, k, 1) if x.ndim else each for each in sort(x, dim, largest))


# Indices


@rule(among=ALONE)
def embedding(
    weight: Any, indices: Any, dtype: Any, padding_idx: int, scale_grad_by_freq: bool, sparse: bool
) -> Any:
    """`weight` keeps its own dtype, and may be larger than a binding."""
    rows = ops.index_select(weight, 0, clone(indices).reshape(indices.size))
    return view(converted(rows, dtype), (*indices.shape, weight.shape[1]))


@rule()
def index_select(x: Any, dim: Any, index: Any) -> Any:
    return xp.take(x, _lifted(index), axis=dim) if x.ndim else clone(x)


@rule()
def gather(x: Any, dim: Any, index: Any, sparse_grad: bool) -> Any:
    source, picks = _lifted(x), _lifted(index)
    if source.ndim != picks.ndim:  # which PyTorch allows if there are none
        return empty(index.shape, x.dtype)
    for axis in unroll(range(picks.ndim)):
        source = (
            source if axis == dim % picks.ndim else slice(source, axis, 0, picks.shape[axis], 1)
        )
    return xp.take_along_axis(source, picks, axis=dim).reshape(index.shape)


def _selection(indices: Any) -> Any:
    """The arrays, their axes, and where those stand in the result. None stands for a whole axis."""
    arrays: Any = ()
    axes: Any = ()
    at = gaps = 0
    for each in unroll(indices):
        count = each.ndim if each is not None and each.dtype == bool else 1
        if each is not None:
            gaps += len(axes) > 0 and axes[-1] != at - 1
            arrays, axes = (*arrays, each), (*axes, *range(at, at + count))
        at += count
    return arrays, axes, 0 if gaps else axes[0]


@rule("_unsafe_index")
def index(x: Any, indices: Any) -> Any:
    return _indexing.select(x, *_selection(indices))


@rule("_unsafe_index_put")
def index_put(x: Any, indices: Any, values: Any) -> Any:
    out = clone(x)
    arrays, axes, position = _selection(indices)
    _indexing.scatter(out, arrays, axes, position, values)
    return out


@rule()
def slice_scatter(x: Any, src: Any, dim: Any, start: Any, end: Any, step: int) -> Any:
    out = clone(x)
    moved(out, dim, 0)[start:end:step] = moved(src, dim, 0)
    return out


@rule()
def select_scatter(x: Any, src: Any, dim: Any, index: int) -> Any:
    out = clone(x)
    moved(out, dim, 0)[index, ...] = src
    return out


def _scattered(x: Any, dim: Any, index: Any, source: Any, adds: bool) -> Any:
    out, picks = clone(_lifted(x)), _lifted(index)
    values, axis = _lifted(source) if isinstance(source, ArrayND) else source, dim % out.ndim
    if picks.ndim == out.ndim:
        for point in threads(picks.shape):
            if not 0 <= picks[point] < out.shape[axis]:
                raise IndexError(
                    f"index {picks[point]} is out of bounds for size {out.shape[axis]}"
                )
            at = replaced(point, axis, int(picks[point]))
            value = cast(values[point] if isinstance(values, ArrayND) else values, x.dtype)
            if adds:
                out[at] += value
            else:
                out[at] = value
    return out.reshape(x.shape)


@rule()
def scatter(x: Any, dim: Any, index: Any, src: Any = None, value: Any = None) -> Any:
    return _scattered(x, dim, index, value if src is None else src, False)


@rule()
def scatter_add(x: Any, dim: Any, index: Any, src: Any) -> Any:
    return _scattered(x, dim, index, src, True)


# Layers. `_layers` has convolutions, and the products of f32 matrices.


@rule("mm", among=ALONE)
def bmm(x: Any, mat2: Any) -> Any:
    return xp.matmul(x, mat2)


@rule(among=ALONE)
def _scaled_dot_product_flash_attention_for_cpu(
    query: Any, key: Any, value: Any, is_causal: Any, attn_mask: Any, scale: Any, widths: Any
) -> Any:
    factor = widths[0] ** -0.5 if scale is None else scale
    return _attention.attention(query, key, value, attn_mask, is_causal, factor, widths), None


def _windows(rank: int, size: Any, stride: Any, *more: Any) -> Any:
    return tuple(zip(*[x * (rank // len(x)) for x in (size, stride or size, *more)], strict=True))


@rule("max_pool3d_with_indices", among=ALONE)
def max_pool2d_with_indices(
    x: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: Any,
    rank: Any,
    wanted: Any,
) -> Any:
    return pooling.max_pool(
        x, _windows(rank, kernel_size, stride, padding, dilation), ceil_mode, wanted[1]
    )


@rule("_adaptive_avg_pool3d", among=ALONE)
def _adaptive_avg_pool2d(x: Any, output_size: Any) -> Any:
    return pooling.adaptive_avg_pool(x, output_size)


@rule("avg_pool3d", among=ALONE)
def avg_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: Any,
    count_include_pad: Any,
    divisor_override: Any,
    rank: Any,
    is_fixed: Any,
) -> Any:
    """The operator is faster, but has a shader for each size of image."""
    options = ceil_mode, count_include_pad, divisor_override
    if rank == 2 and is_fixed:
        return ops.avg_pool2d(x, kernel_size, stride or None, padding, *options)
    return pooling.avg_pool(x, _windows(rank, kernel_size, stride, padding, (1,)), *options)


@rule("grid_sampler_3d", among=ALONE)
def grid_sampler_2d(
    input: Any, grid: Any, interpolation_mode: Any, padding_mode: Any, align_corners: Any
) -> Any:
    mode = ("bilinear", "nearest", "bicubic")[interpolation_mode]
    return ops.grid_sample(
        input, grid, mode, ("zeros", "border", "reflection")[padding_mode], align_corners
    )
