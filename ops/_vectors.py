"""Several floats as one array element, since memory is only fast when a thread moves many bytes.

Two or four f32 are a vec2f or a vec4f. Two or four f16 are a u32 or a vec2u.
"""

from typing import Any

from pywgsl import (
    Const,
    empty_like,
    exporting,
    f16,
    f32,
    kernel,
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


def widest(array: Any, *lengths: int) -> int:
    """The most lanes in which an array's last axis can be read, and that divide `lengths`."""
    if exporting():  # which would need a shader for each
        return 1
    size, bits = array.itemsize, array.shape[-1] | array.offset // array.itemsize
    for length in lengths:
        bits |= length
    for length, stride in zip(array.shape[:-1], array.strides, strict=False):
        bits |= stride // size if length > 1 else 0
    return 1 if array.strides[-1] != size or bits % 2 else 2 if bits % 4 else 4


def as_vectors(array: Any, count: Any) -> Any:
    types = (u32, vec2u) if array.dtype == f16 else (vec2f, vec4f)
    return array if count == 1 else array.view(types[count // 4])


@kernel
def in_lanes(function: Const[Any], counts: Const[tuple[int, ...]], *args: Any) -> None:
    """Call a function with its first arguments as vectors. Each choice is compiled when needed."""
    function(*[as_vectors(*pair) for pair in zip(args, counts, strict=False)], *args[len(counts) :])


@kernel
def filling(function: Const[Any], counts: Const[tuple[int, ...]], *args: Any) -> None:
    """The same, for a function that fills the last of them.

    In standard WGSL a lone f16 takes atomics to store, so there f32 stands in for that.
    """
    last = len(counts) - 1
    if exporting() and args[last].dtype == f16 and counts[last] == 1:
        wide = empty_like(args[last], f32)
        in_lanes(function, counts, *args[:last], wide, *args[last + 1 :])
        convert(wide, out=args[last])
    else:
        in_lanes(function, counts, *args)
