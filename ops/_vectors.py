"""Several floats as one array element, since memory is only fast when a thread moves many bytes.

Two or four f32 are a vec2f or a vec4f. Two or four f16 are a u32 or a vec2u.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from pywgsl import (
    DeviceArray,
    empty_like,
    f16,
    f32,
    pack2x16float,
    u32,
    unpack2x16float,
    vec2f,
    vec2u,
    vec4f,
)

from ._casts import convert


def lanes(dtype: Any) -> int:
    return 4 if dtype in (vec4f, vec2u) else 2 if dtype in (vec2f, u32) else 1


def widened(element: Any) -> Any:
    """An element as f32: a scalar or a vector."""
    if isinstance(element, vec2u):
        return vec4f(unpack2x16float(element.x), unpack2x16float(element.y))
    return unpack2x16float(element) if isinstance(element, u32) else element


def narrowed(value: Any, dtype: Any) -> Any:
    if dtype is vec2u:
        return vec2u(pack2x16float(value.xy), pack2x16float(value.zw))
    return pack2x16float(value) if dtype is u32 else value


def floats_in(value: Any) -> tuple[float, ...]:
    return (value,) if isinstance(value, float) else tuple(value)


def vector(floats: Any) -> Any:
    return vec4f(floats) if len(floats) == 4 else vec2f(floats) if len(floats) == 2 else floats[0]


def zero(dtype: Any) -> Any:
    return vector([0.0] * lanes(dtype))


def widest(array: DeviceArray, *lengths: int) -> int:
    """The most lanes in which an array's last axis can be read, and that divide `lengths`."""
    size = array.dtype.itemsize
    if array.strides[-1] != size:
        return 1
    steps = (
        stride
        for length, stride in zip(array.shape, array.strides[:-1], strict=False)
        if length > 1
    )
    counts = [array.shape[-1], *lengths, *(each // size for each in (array.offset, *steps))]
    return next(count for count in (4, 2, 1) if not any(each % count for each in counts))


def as_vectors(array: DeviceArray, count: int) -> DeviceArray:
    types = (f16, u32, vec2u) if array.dtype == f16 else (f32, vec2f, vec4f)
    return array.view(types[count // 2])


@contextlib.contextmanager
def writing(out: DeviceArray, count: int) -> Iterator[DeviceArray]:
    """`as_vectors`, for a kernel that fills `out`. A lone f16 is slow to store: f32 stands in."""
    if out.dtype == f16 and count == 1:
        yield (wide := empty_like(out, f32))
        convert(wide, out=out)
    else:
        yield as_vectors(out, count)
