"""`minimum`: broadcasting and PyTorch's type promotion."""

import functools
from typing import Any

import numpy as np

from pywgsl import DeviceArray, empty, planned

from .._arrays import Operand, gradient, memory_order, operand, refuse, run
from .._casts import cast, halves
from .._sums import sum_to_shape
from .kernels import share, smaller, smaller_low_word

NATIVE = tuple(map(np.dtype, ("float32", "float16", "int32", "int64", "uint8", "bool")))
NARROW = (np.dtype("int8"), np.dtype("int16"))
"""Host arrays of these are computed as int32."""
KINDS = {"b": 0, "u": 1, "i": 1, "f": 2}


def _promoted(a: Operand, b: Operand) -> np.dtype[Any]:
    """A higher kind wins. Within a kind, an array wins over a 0-d one, and else the wider."""
    for name, each in (("input", a), ("other", b)):
        if each.dtype not in (*NATIVE, *NARROW, np.float64):
            raise refuse(each.dtype, name, "of real numbers or bools")
    first, second = ((KINDS[each.dtype.kind], each.ndim > 0) for each in (a, b))
    if first == second:
        return np.promote_types(a.dtype, b.dtype)
    return a.dtype if first > second else b.dtype


def _checked(input: Any, other: Any) -> tuple[Operand, Operand, tuple[int, ...], np.dtype[Any]]:
    a, b = operand(input, "input"), operand(other, "other")
    for axis, (left, right) in enumerate(zip(a.shape[::-1], b.shape[::-1], strict=False), 1):
        if left != right and 1 not in (left, right):
            raise RuntimeError(
                f"the shapes {a.shape} and {b.shape} cannot be broadcast: "
                f"they differ on axis {-axis}"
            )
    dtype = _promoted(a, b)
    on_device = any(isinstance(each, DeviceArray) for each in (a, b))

    def prepared(array: Operand, name: str) -> Operand:
        usable = dtype in NATIVE or (dtype in NARROW and not on_device)
        if isinstance(array, DeviceArray):
            if usable and array.dtype in NATIVE:
                return array
        elif usable:
            with np.errstate(over="ignore"):
                converted = array.astype(dtype, copy=False)
            return converted.astype(np.int32) if dtype in NARROW else converted
        unusable = name if array.dtype not in NATIVE else "other" if name == "input" else "input"
        raise refuse(
            array.dtype if unusable == name else dtype,
            unusable,
            "float32, float16, int32, int64, uint8 or bool",
        )

    return prepared(a, "input"), prepared(b, "other"), np.broadcast_shapes(a.shape, b.shape), dtype


@planned
def forward(input: Any, other: Any) -> Any:
    a, b, _, dtype = _checked(input, other)
    if dtype in NARROW:
        return run(smaller, a, b).astype(dtype)
    return run(functools.partial(_forward, dtype), a, b)


def _forward(dtype: np.dtype[Any], a: DeviceArray, b: DeviceArray) -> DeviceArray:
    a, b = cast(a, dtype), cast(b, dtype)
    if dtype.kind == "f":
        return smaller(a, b)
    out = empty(np.broadcast_shapes(a.shape, b.shape), dtype)
    if dtype != np.int64:
        return smaller(a, b, out=out)
    low, high = halves(out)
    smaller_low_word(*halves(a), *halves(b), out=low)
    smaller(halves(a)[1], halves(b)[1], out=high)
    return out


@planned
def backward(
    grad_output: Any, input: Any, other: Any, wanted: tuple[bool, bool]
) -> tuple[Any, Any]:
    a, b, shape, dtype = _checked(input, other)
    if dtype.kind != "f":
        raise TypeError(f"the minimum of two {dtype} arrays has no gradient")
    own = [operand(each, "input").dtype for each in (input, other)]
    dtypes = [x if want and x.kind == "f" else None for x, want in zip(own, wanted, strict=True)]

    def compute(grad: DeviceArray, a: DeviceArray, b: DeviceArray) -> tuple[Any, ...]:
        a, b = cast(a, dtype), cast(b, dtype)
        return tuple(
            None if to is None else _gradient(grad, *pair, to if to in NATIVE else dtype)
            for pair, to in zip(((a, b), (b, a)), dtypes, strict=True)
        )

    return run(compute, gradient(grad_output, shape), a, b)


def _gradient(
    grad: DeviceArray, own: DeviceArray, other: DeviceArray, dtype: np.dtype[Any]
) -> DeviceArray:
    # In the order in which the arrays lie, which for `channels_last` is not that of their axes.
    model = max(own, other, grad, key=lambda array: array.size)
    order, back = memory_order(model.broadcast_to(grad.shape))
    arrays = [x[(None,) * (grad.ndim - x.ndim)].transpose(order) for x in (grad, own, other)]
    shares = share(*arrays, out=empty(arrays[0].shape, dtype if own.size == grad.size else float))
    total = cast(sum_to_shape(shares, arrays[1].shape), dtype).transpose(back)
    return total[(0,) * (grad.ndim - own.ndim)]
