"""`minimum`: broadcasting and PyTorch's type promotion."""

import math
from typing import Any

import numpy as np

from pywgsl import (
    ArrayND,
    Const,
    DeviceArray,
    cdiv,
    current_device,
    custom_vjp,
    empty,
    exporting,
    f16,
    f32,
    i8,
    i16,
    i32,
    i64,
    jvp,
    kernel,
    pieces,
    threads,
    u8,
)

from .._arrays import Operand, are_ready, check_gradient, dtype_name, floats, operand, refuse, run
from .._casts import cast
from .._layout import can_bind, memory_order, span
from .._sums import TERMS, sum_to_shape
from .kernels import share, share_and_fold, share_between, smaller

NAMES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64")
TYPES = (bool, u8, i8, i16, i32, i64, f16, f32, np.float64)
NATIVE = {np.dtype(each) for each in TYPES[:-1]}


def _promoted(a: Any, b: Any) -> Any:
    """A higher kind wins. Within a kind, an array wins over a 0-d one, and else the wider."""
    for name, each in (("input", a), ("other", b)):
        if dtype_name(each) not in NAMES:
            raise NotImplementedError(
                f"`{name}` must be one of {', '.join(NAMES[:-1])}, not {dtype_name(each)}"
            )
    first, second = NAMES.index(dtype_name(a)), NAMES.index(dtype_name(b))
    ranks = [((k > 0) + (k > 5), each.ndim > 0) for k, each in ((first, a), (second, b))]
    if ranks[0] != ranks[1]:
        return TYPES[first if ranks[0] > ranks[1] else second]
    return i16 if (first, second) in ((1, 2), (2, 1)) else TYPES[max(first, second)]


def _prepared(input: Any, other: Any) -> list[Operand]:
    """A float64 that does not decide the result's type, such as a mean, is converted on the
    host."""
    pair = [operand(input, "input"), operand(other, "other")]
    if pair[0].dtype not in NATIVE or pair[1].dtype not in NATIVE:
        dtype = _promoted(*pair)
        for k, name in enumerate(("input", "other")):
            if pair[k].dtype not in NATIVE:
                if dtype is np.float64 or isinstance(pair[k], DeviceArray):
                    raise refuse(pair[k].dtype, name, "")
                with np.errstate(over="ignore"):
                    pair[k] = pair[k].astype(dtype)
    return pair


def forward(input: Any, other: Any) -> Any:
    if are_ready(input, NATIVE, other, NATIVE):
        return minimum(input, other)
    return run(minimum, _prepared(input, other))


def backward(grad_output: Any, input: Any, other: Any, wanted: tuple[bool, bool]) -> Any:
    pair = _prepared(input, other)
    return run(gradients, [floats(grad_output, "grad_output"), *pair], wanted)


def _padded(array: Any, rank: Any) -> Any:
    return array[(None,) * (rank - array.ndim) + (...,)]


def _broadcast(a: Any, b: Any) -> tuple[int, ...]:
    if not (isinstance(a, ArrayND) and isinstance(b, ArrayND)):
        raise TypeError("`minimum` takes two arrays; `x[k, ...]` is one element as an array")
    rank = max(a.ndim, b.ndim)
    pairs = tuple(zip(*[(1,) * (rank - x.ndim) + x.shape for x in (a, b)], strict=True))
    for axis, (left, right) in enumerate(pairs[::-1], 1):
        if left != right and 1 not in (left, right):
            raise RuntimeError(
                f"the shapes {a.shape} and {b.shape} cannot be broadcast: "
                f"they differ on axis {-axis}"
            )
    return tuple(right if left == 1 else left for left, right in pairs)


def _order_of_larger(a: Any, b: Any, shape: tuple[int, ...]) -> tuple[list[int], list[int]]:
    if exporting() or a.size >= b.size:
        return memory_order(a.broadcast_to(shape))
    return memory_order(b.broadcast_to(shape))


def _minimum_rule(grad: Any, result: Any, input: Any, other: Any, *, wanted: Any) -> Any:
    return gradients(grad, input, other, wanted)


def plain(input: Any, other: Any) -> Any:
    """For floats, as its formula reads."""
    out = empty(_broadcast(input, other))
    a, b = input.broadcast_to(out.shape), other.broadcast_to(out.shape)
    for point in threads(out.shape):
        out[point] = np.minimum(float(a[point]), float(b[point]))
    return out


def _gradients_rule(cotangents: Any, result: Any, grad: Any, input: Any, other: Any, _: Any) -> Any:
    return jvp(plain, (input, other), cotangents)[1], None, None, None


@kernel
@custom_vjp(_minimum_rule)
def minimum(input: Any, other: Any) -> Any:
    shape, dtype = _broadcast(input, other), _promoted(input, other)
    a, b = cast(input, dtype), cast(other, dtype)
    if dtype.kind == "f":
        return smaller(a, b)
    order, back = _order_of_larger(a, b, shape)
    a, b = a.broadcast_to(shape).transpose(order), b.broadcast_to(shape).transpose(order)
    return smaller(a, b, out=empty(a.shape, dtype)).transpose(back)


@kernel
@custom_vjp(_gradients_rule)
def gradients(grad: Any, input: Any, other: Any, wanted: Const[tuple[bool, bool]]) -> Any:
    shape, dtype = _broadcast(input, other), _promoted(input, other)
    if dtype.kind != "f":
        raise TypeError(f"the minimum of two {dtype.name} arrays has no gradient")
    check_gradient(grad, shape)
    a, b = cast(input, dtype), cast(other, dtype)
    if not exporting() and all(wanted) and grad.dtype == input.dtype == other.dtype:
        (whole, first, second), back = _in_order(grad, a, b)
        if first.shape == second.shape and all(x.contiguous for x in (whole, first, second)):
            to_a, to_b = empty(whole.shape, dtype), empty(whole.shape, dtype)
            for piece in pieces(
                *[(x.reshape(-1), "i") for x in (whole, first, second, to_a, to_b)]
            ):
                share_between(*piece)
            return _like(to_a, back, a), _like(to_b, back, b)
        own, rival = (first, second) if a.size < b.size else (second, first)
        if grad.ndim > 1 and (axis := _fold_axis(whole, own, rival)) >= 0:
            to_own, to_rival = _folded(whole, own, rival, axis)
            to_a, to_b = (to_own, to_rival) if a.size < b.size else (to_rival, to_own)
            return _like(to_a, back, a), _like(to_b, back, b)
    return (
        _gradient(grad, a, b, input.dtype) if wanted[0] and input.dtype.kind == "f" else None,
        _gradient(grad, b, a, other.dtype) if wanted[1] and other.dtype.kind == "f" else None,
    )


def _in_order(grad: Any, own: Any, other: Any) -> tuple[list[Any], list[int]]:
    """The three with their axes as they lie in memory, and the order that puts those back."""
    if exporting() or max(own.size, other.size) < grad.size:
        order, back = memory_order(grad)
    else:
        order, back = _order_of_larger(own, other, grad.shape)
    return [_padded(each, grad.ndim).transpose(order) for each in (grad, own, other)], back


def _like(gradient: Any, back: list[int], argument: Any) -> Any:
    return gradient.transpose(back)[(0,) * (gradient.ndim - argument.ndim) + (...,)]


def _gradient(grad: Any, own: Any, other: Any, dtype: Any) -> Any:
    arrays, back = _in_order(grad, own, other)
    if arrays[1].shape == arrays[0].shape:
        return _like(share(*arrays, out=empty(arrays[0].shape, dtype)), back, own)
    shares = share(*arrays, out=empty(arrays[0].shape))
    return _like(cast(sum_to_shape(shares, arrays[1].shape), dtype), back, own)


def _fold_axis(grad: Any, own: Any, other: Any) -> int:
    """An axis that repeats `own` several times, above enough neighbours in memory; or -1."""
    best, most = -1, 3
    for axis, length in enumerate(grad.shape):
        terms = min(length, TERMS)
        if own.shape[axis] == 1 and terms > most and math.prod(grad.shape[axis + 1 :]) >= 8:
            best, most = axis, terms
    fits = can_bind(max(4 * grad.size, span(grad), span(own), span(other)))
    return best if fits and other.shape == grad.shape else -1


def _folded(grad: Any, own: Any, other: Any, axis: int) -> tuple[Any, Any]:
    """Both gradients from one reading, where `own` is repeated and `other` is not."""
    sums = empty(tuple(cdiv(n, TERMS) if k == axis else n for k, n in enumerate(grad.shape)))
    to_other = empty(grad.shape, grad.dtype)
    # Large workgroups share fewer lines of the cache, where rows start inside those.
    row = math.prod(n if k > axis else 1 for k, n in enumerate(grad.shape))
    most = 1024 if exporting() or row % 32 else 256
    size = min(current_device().limits["max-compute-invocations-per-workgroup"], most)
    share_and_fold(grad, own.broadcast_to(grad.shape), other, sums, to_other, axis, size)
    return cast(sum_to_shape(sums, own.shape), grad.dtype), to_other
