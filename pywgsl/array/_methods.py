"""The operators and methods of arrays, for `runtime.namespace`."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ..bulk.creation import ascontiguousarray
from ..runtime.array import DeviceArray
from ..runtime.contexts import setting
from ..runtime.device import may_transfer
from ..runtime.namespace import selection
from ..runtime.selection import chosen
from ..runtime.tensors import host_array
from . import _creation, _elementwise, _indexing, _statistics
from ._elementwise import update
from ._function import on_device
from ._linear import matmul
from ._manipulation import matrix_transpose

VERSIONS = "2021.12", "2022.12", "2023.12", "2024.12", "2025.12"


def _namespace(version: str | None) -> Any:
    if version is not None and version not in VERSIONS:
        raise ValueError(f"there is no version {version!r} of the array API; use one of {VERSIONS}")
    return sys.modules[__package__]


def _operators(name: str, function: Any) -> dict[str, Any]:
    return {
        f"__{name}__": function,
        f"__r{name}__": lambda x, other: function(other, x),
        f"__i{name}__": lambda x, other: update(function, x, other),
    }


def _reduction(function: Any) -> Any:
    """As NumPy's method, `axis` may be given by position."""
    return lambda x, axis=None, *, keepdims=False: function(x, axis=axis, keepdims=keepdims)


def _total(function: Any) -> Any:
    return lambda x, axis=None, dtype=None, *, keepdims=False: function(
        x, axis=axis, dtype=dtype, keepdims=keepdims
    )


def _spread(function: Any) -> Any:
    return lambda x, axis=None, *, ddof=0, keepdims=False: function(
        x, axis=axis, correction=ddof, keepdims=keepdims
    )


def _fill(x: Any, value: Any) -> None:
    x[...] = value


def _item(x: Any) -> Any:
    """In a kernel."""
    if x.size != 1:
        raise ValueError(f"an array of the shape {x.shape} has no single item")
    return x[(0,) * x.ndim]


def _selection(x: DeviceArray, index: Any) -> Any:
    """Arrays that come from the host are checked here, since the device only raises later."""
    given = index if isinstance(index, tuple) else (index,)
    parts = [_index_part(each) for each in given]
    covered = [
        (each.ndim if each.dtype == bool else 1) if hasattr(each, "ndim") else None
        for each in parts
    ]
    if covered.count(None) == len(covered):
        return x[tuple(parts)], (), (), 0
    basic, arrays, axes, position = selection(parts, covered, x.ndim)
    view, remaining = x[basic], iter(axes)
    for each in arrays:
        own = [next(remaining) for _ in range(max(each.ndim, 1) if each.dtype == bool else 1)]
        if isinstance(each, np.ndarray) and each.size and each.dtype.kind in "iu":
            for extreme in (int(each.min()), int(each.max())):
                if not -view.shape[own[0]] <= extreme < view.shape[own[0]]:
                    raise IndexError(
                        f"index {extreme} is out of bounds for axis {own[0]} of the shape {x.shape}"
                    )
    return view, arrays, axes, position


def _index_part(part: Any) -> Any:
    if isinstance(part, (DeviceArray, slice)) or part is None or part is ...:
        return part
    if isinstance(part, (bool, np.bool_, list, tuple, range)):
        listed = np.asarray(part)
        return listed if listed.size else listed.astype(np.int32)
    if (array := host_array(part)) is not None and (array.ndim or array.dtype == bool):
        return array
    if not hasattr(part, "__index__") or (array is not None and array.dtype.kind not in "iu"):
        raise IndexError(
            "an index must be an int, a slice, None, ... or an array of integers or bools, not "
            + type(part).__name__
        )
    return part.__index__()


def _getitem(x: DeviceArray, index: Any) -> Any:
    # The device idles while this runs, since no plan can span the wait for a mask's count.
    if type(index) is DeviceArray and index.dtype == bool and index.shape == x.shape != ():
        return _indexing.masked(x, index)
    view, arrays, *rest = _selection(x, index)
    return _indexing.select(view, arrays, *rest) if arrays else view


def _setitem(x: DeviceArray, index: Any, value: Any) -> None:
    view, arrays, axes, position = _selection(x, index)
    if not arrays:
        view[...] = value
        return
    if isinstance(value, (list, tuple, np.ndarray)):
        with setting(chosen, x.device):
            value = on_device(np.asarray(value, x.dtype))
    _indexing.scatter(view, arrays, axes, position, value)


def _repr(x: DeviceArray) -> str:
    """Of a large array only the edges are fetched."""
    tail = f"dtype={x.dtype}, device={x.device.name!r})"
    if not may_transfer.get() or not x.size:
        return f"DeviceArray(shape={x.shape}, {tail}"
    options = np.get_printoptions()
    edge, is_cut = options["edgeitems"], x.size > options["threshold"]
    long = [is_cut and length > 2 * edge for length in x.shape]
    axes = [
        pair
        for length, stride, cut in zip(x.shape, x.strides, long, strict=True)
        for pair in ([(2, (length - edge) * stride), (edge, stride)] if cut else [(length, stride)])
    ]
    lengths, steps = (tuple(each[k] for each in axes) for k in (0, 1))
    edges = DeviceArray(x._memory, lengths, steps, x.offset, x.dtype)
    values = (ascontiguousarray(edges) if is_cut else edges).numpy()
    values = values.reshape([2 * edge if cut else n for n, cut in zip(x.shape, long, strict=True)])
    for axis in np.flatnonzero(long):  # NumPy leaves out the element in the middle
        values = values.take([*range(edge + 1), *range(edge, 2 * edge)], axis)
    text = np.array2string(
        values, separator=", ", prefix="DeviceArray(", threshold=0 if is_cut else None
    )
    return f"DeviceArray({text}, {f'shape={x.shape}, ' * is_cut}{tail}"


TABLE: dict[str, Any] = {
    "__abs__": _elementwise.abs,
    "__array_namespace__": _namespace,
    "__eq__": _elementwise.equal,
    "__ge__": _elementwise.greater_equal,
    "__getitem__": _getitem,
    "__gt__": _elementwise.greater,
    "__invert__": _elementwise.bitwise_invert,
    "__le__": _elementwise.less_equal,
    "__lt__": _elementwise.less,
    "__ne__": _elementwise.not_equal,
    "__neg__": _elementwise.negative,
    "__pos__": _elementwise.positive,
    "__repr__": _repr,
    "__setitem__": _setitem,
    **_operators("add", _elementwise.add),
    **_operators("and", _elementwise.bitwise_and),
    **_operators("floordiv", _elementwise.floor_divide),
    **_operators("lshift", _elementwise.bitwise_left_shift),
    **_operators("matmul", matmul),
    **_operators("mod", _elementwise.remainder),
    **_operators("mul", _elementwise.multiply),
    **_operators("or", _elementwise.bitwise_or),
    **_operators("pow", _elementwise.pow),
    **_operators("rshift", _elementwise.bitwise_right_shift),
    **_operators("sub", _elementwise.subtract),
    **_operators("truediv", _elementwise.divide),
    **_operators("xor", _elementwise.bitwise_xor),
    **{x: _total(getattr(_statistics, x)) for x in ("sum", "prod")},
    **{x: _spread(getattr(_statistics, x)) for x in ("var", "std")},
    **{x: _reduction(getattr(_statistics, x)) for x in ("mean", "min", "max", "any", "all")},
    **{x: _reduction(getattr(_statistics, x)) for x in ("argmin", "argmax")},
    "asarray": _creation.asarray,
    "astype": _creation.astype,
    "copy": lambda x: _creation.asarray(x, copy=True),
    "fill": _fill,
    "item": _item,
    "mT": matrix_transpose,
    "scatter": _indexing.scatter,
    "select": _indexing.select,
}
