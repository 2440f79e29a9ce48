"""`minimum`: broadcasting and PyTorch's type promotion."""

import functools
import string
from typing import Any

import numpy as np

from pywgsl import DeviceArray, empty, empty_like, pieces, planned, vec2i

from .._arrays import Operand, gradient, memory_order, operand, refuse, run
from .._casts import cast
from .._sums import sum_to_shape
from .._vectors import as_vectors, widest
from .kernels import share, share_between, smaller, smaller_longs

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
    # In the order in which the larger array lies.
    shape = np.broadcast_shapes(a.shape, b.shape)
    order, back = memory_order(max(a, b, key=lambda array: array.size).broadcast_to(shape))
    arrays = [each.broadcast_to(shape).transpose(order) for each in (a, b)]
    out = empty_like(arrays[0])
    if dtype != np.int64:
        return smaller(*arrays, out=out).transpose(back)
    arrays.append(out)
    if all(each.contiguous for each in arrays):
        arrays = [each.reshape(-1) for each in arrays]
    letters = string.ascii_letters[: arrays[0].ndim]
    for piece in pieces(*((each[..., None].view(vec2i)[..., 0], letters) for each in arrays)):
        smaller_longs(*piece)
    return out.transpose(back)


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
        if all(each is not None and each == dtype for each in (grad.dtype, *dtypes)) and (
            both := _both(grad, a, b)
        ):
            return both
        return tuple(
            None if to is None else _gradient(grad, *pair, to if to in NATIVE else dtype)
            for pair, to in zip(((a, b), (b, a)), dtypes, strict=True)
        )

    return run(compute, gradient(grad_output, shape), a, b)


def _both(grad: DeviceArray, a: DeviceArray, b: DeviceArray) -> tuple[DeviceArray, ...]:
    """The two gradients in one launch; or none, unless all three are alike and whole vectors."""
    order, back = memory_order(grad)
    if not grad.shape == a.shape == b.shape or not grad.size:
        return ()
    arrays = [each.transpose(order) for each in (grad, a, b)]
    if not all(each.contiguous and widest(each.reshape(-1)) == 4 for each in arrays):
        return ()
    results = empty_like(arrays[0]), empty_like(arrays[0])
    for piece in pieces(*((as_vectors(each.reshape(-1), 4), "i") for each in (*arrays, *results))):
        share_between(*piece)
    return tuple(each.transpose(back) for each in results)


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
