"""Arrays in host code: new ones, views, single elements, and those that a kernel captures."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .. import ir
from ..language.datatypes import BOOL, I32, StructType, Type, array_of
from ..language.elements import element_named_by, element_of
from ..runtime.limits import DEFAULT_LIMITS
from .builder import Builder, NeedsRunTime
from .conversions import as_int, operand, static_int
from .unsupported import did_you_mean
from .values import AnyArray, Counted, HostArray, Value, a_type, axis_labels, describe, is_static


def measured(b: Builder, name: str, handle: ir.Var) -> HostArray:
    labels = enumerate(axis_labels(handle.type.rank))
    shape = tuple(b.bind(ir.Extent(handle, axis), f"{name}_{label}") for axis, label in labels)
    for length in shape:
        length.is_size = True
    return HostArray(name, handle, shape)


def _shaped(b: Builder, name: str, handle: ir.Var, wanted: Sequence[Value]) -> HostArray:
    """A length that is a variable may be the device's, so it is read from the array."""
    pairs = zip(wanted, measured(b, name, handle).shape, strict=True)
    return HostArray(
        name, handle, tuple(x if isinstance(x, int) and x >= 0 else y for x, y in pairs)
    )


def _lengths(b: Builder, shape: Value, what: str) -> list[Value]:
    return [
        as_int(b, each, what) for each in (shape if isinstance(shape, (tuple, list)) else [shape])
    ]


def element_for(b: Builder, dtype: Value) -> Type | None:
    try:
        return element_named_by(dtype)
    except TypeError as error:
        raise b.error(str(error)) from None


def allocate(b: Builder, shape: Value, dtype: Value, zeroed: bool) -> HostArray:
    b.need_host(
        "making an array", "Make it before the loop. A thread's own array is `local(f32, n)`."
    )
    model = shape if isinstance(shape, AnyArray) else None
    element = model.item if model and dtype is None else element_for(b, dtype)
    if element is None:
        raise b.error(
            f"a kernel cannot make an array of {getattr(dtype, '__name__', describe(dtype))}",
            "Use a number such as f32, a vector, a matrix or a record.",
        )
    lengths = list(model.shape) if model else _lengths(b, shape, "a length")
    handle = ir.Var("array", array_of(element, len(lengths)))
    b.emit(ir.Alloc(handle, [operand(b, each, I32) for each in lengths], zeroed))
    if not model:
        return _shaped(b, "", handle, lengths)
    array = HostArray("", handle, model.shape)
    return (
        beside(b, "held_like", array, model) if len(element.shape) == 1 and dtype is None else array
    )


def beside(b: Builder, method: str, array: HostArray, other: Value) -> HostArray:
    """A view of the same shape, which depends on another array."""
    b.need_host("copying an array", "Do it before the loop.")
    made = ir.View(method, (ir.View.OPERAND,), [array.handle, other.handle], array.handle.type)
    return HostArray(array.name, b.bind(made, array.name or "array"), array.shape)


def view(
    b: Builder,
    array: HostArray,
    method: str,
    parts: Sequence[Value],
    shape: Sequence[Value],
    element: Type | None = None,
) -> HostArray:
    """`shape` has None, or a variable, for each length that is not known."""
    args = [array.handle]

    def pattern(part: Value) -> Any:
        if isinstance(part, slice):
            bounds = (
                x if x is None else as_int(b, x, "a bound of a slice")
                for x in (part.start, part.stop, part.step)
            )
            return slice(*map(pattern, bounds))
        if isinstance(part, ir.Var):
            args.append(part)
            return ir.View.OPERAND
        return part

    made = ir.View(
        method, tuple(map(pattern, parts)), args, array_of(element or array.item, len(shape))
    )
    return _shaped(b, array.name, b.bind(made, array.name or "view"), shape)


def sliced(b: Builder, array: HostArray, parts: Sequence[Value]) -> HostArray:
    """Basic indexing with slices, None or an ellipsis."""
    taken = sum(part is not None and part is not ... for part in parts)
    if taken > len(array.shape) or sum(part is ... for part in parts) > 1:
        raise b.error(
            f"these are too many indices for `{array.name}`, whose rank is {len(array.shape)}"
        )
    plain = [
        x if x is None or x is ... or isinstance(x, slice) else as_int(b, x, "an index")
        for x in parts
    ]
    dropped = sum(isinstance(x, (int, ir.Var)) for x in plain)
    return view(
        b,
        array,
        "index",
        plain,
        [None] * (len(array.shape) - dropped + len(parts) - taken - sum(x is ... for x in parts)),
    )


def field(b: Builder, array: HostArray, name: str) -> HostArray:
    """`array[name]`, of an array of records."""
    item = array.item
    types = {key: x.type for key, x in item.fields.items()} if isinstance(item, StructType) else {}
    if name not in types:
        raise b.error(f"{a_type(item)} has no field {name!r}", did_you_mean(name, types))
    made = ir.View("field", (name,), [array.handle], array_of(types[name], len(array.shape)))
    return HostArray(label := f"{array.name}_{name}", b.bind(made, label), array.shape)


def row(b: Builder, whole: HostArray, indices: Sequence[Value]) -> HostArray:
    """`whole[indices]`, for fewer indices than axes. They are in range."""
    shape = whole.shape[len(indices) :]
    handle = view(b, whole, "index", indices, shape).handle
    b.rows[handle] = b.copy((whole, tuple(indices)))
    return HostArray(whole.name, handle, shape)


def _reshape(b: Builder, array: HostArray, *shape: Value) -> Value:
    lengths = _lengths(b, shape[0] if len(shape) == 1 else shape, "a length")
    return view(b, array, "reshape", lengths, lengths)


def _broadcast_to(b: Builder, array: HostArray, shape: Value) -> Value:
    lengths = _lengths(b, shape, "a length")
    return view(b, array, "broadcast_to", lengths, lengths)


def transpose(b: Builder, array: HostArray, *axes: Value) -> Value:
    rank, given = len(array.shape), _lengths(b, axes[0] if len(axes) == 1 else axes, "an axis")
    if len(given) == rank and not is_static(given):
        return view(b, array, "transpose", given, [None] * rank)
    given = [static_int(b, each, "an axis") for each in given]
    order = [axis + rank * (axis < 0) for axis in given] or list(range(rank))[::-1]
    if sorted(order) != list(range(rank)):
        raise b.error(f"{tuple(given)} is not an order of the axes of a {rank}-D array")
    shape = tuple(array.shape[axis] for axis in order)
    return HostArray(array.name, view(b, array, "transpose", order, shape).handle, shape)


def _as_dtype(b: Builder, array: HostArray, dtype: Value) -> Value:
    element = element_for(b, dtype)
    if element is None or len(element.shape) == 2 or not array.shape:
        raise b.error("`view` takes the type of a scalar or a vector, and an array with axes")
    return view(b, array, "view", [element], [None] * len(array.shape), element)


@dataclass(eq=False)
class HostDevice:
    """The device on which the call runs, or its `limits`."""

    is_limits: bool = False


def limit(b: Builder, name: Value) -> Value:
    b.need_host("reading a limit of the device", "Read it before the loop.")
    if not isinstance(name, str) or name not in DEFAULT_LIMITS:
        raise b.error(
            f"a kernel cannot read the limit {name!r}", f"It has {', '.join(DEFAULT_LIMITS)}."
        )
    return b.bind(ir.View("limit", (name,), [], I32), "limit")


def layout_fact(b: Builder, array: AnyArray, name: str) -> Value:
    """`strides`, `offset` or `contiguous`, as the device holds the array."""
    if not isinstance(array, HostArray) or b.grid:
        raise b.error(f"`.{name}` belongs outside the parallel loop", "Read it before the loop.")
    if name == "strides":
        axes = range(len(array.shape))
        return tuple(b.bind(ir.View("stride", (k,), [array.handle], I32), "stride") for k in axes)
    type = BOOL if name == "contiguous" else I32
    return b.bind(ir.View("described", (name,), [array.handle], type), name)


def pieces(b: Builder, labelled: Sequence[Value]) -> Counted:
    b.need_host("`pieces`", "Put the parallel loop inside the loop over the pieces.")
    if not all(isinstance(x, tuple) and len(x) == 2 and isinstance(x[1], str) for x in labelled):
        raise b.error("`pieces` takes pairs of an array and its letters", 'Write `(images, "nc")`.')
    labelled = b.copy(tuple(labelled))
    handles = [x.handle for x, _ in labelled if isinstance(x, HostArray)]
    labels = tuple(letters for x, letters in labelled if isinstance(x, HostArray))
    operands = (ir.View.OPERAND,) * len(handles)

    def item(k: Value) -> Value:
        def part(x: HostArray) -> HostArray:
            pattern = labels, next(positions), ir.View.OPERAND, *operands
            made = ir.View(
                "piece", pattern, [x.handle, operand(b, k, I32), *handles], x.handle.type
            )
            return measured(b, x.name, b.bind(made, x.name or "piece"))

        positions = itertools.count()
        return tuple(part(x) if isinstance(x, HostArray) else x for x, _ in labelled)

    count = ir.View("piece_count", (labels, *operands[1:]), handles, I32)
    return Counted(b.bind(count, "piece_count") if handles else 1, item)


METHODS: dict[str, Callable[..., Value]] = {
    "reshape": _reshape,
    "broadcast_to": _broadcast_to,
    "transpose": transpose,
    "view": _as_dtype,
}


@dataclass(eq=False)
class Captured:
    """A device array that a kernel reaches through `self`, a global or a closure."""

    key: Any
    fetch: Callable[[], Any]


def captured(b: Builder, found: Captured, name: str) -> Value:
    """It becomes one more parameter of the program."""
    array = found.fetch()
    if (element := element_of(array.dtype)) is None:
        raise b.error(
            f"`{name}` holds {array.dtype}, which kernels lack", "Pass a `.view(u32)` of it."
        )
    if b.folding:
        raise NeedsRunTime
    kind = array_of(element, array.ndim)
    handle, _ = b.captured.setdefault(found.key, (ir.Var(name, kind, named=True), found.fetch))
    if b.grid is None:
        return measured(b, name, handle)
    if b.boundary is None:
        raise b.error(f"the array `{name}` cannot be used here", "Write a @kernel, which can.")
    with b.inside(b.boundary.before.blocks[0], nested=False):
        outside = measured(b, name, handle)
    return b.boundary.crossed(outside)
