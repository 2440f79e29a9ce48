"""The built-ins that only a GPU has: the parallel loops, their arrays, barriers and atomics."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ir
from ..language import intrinsics, parallel, subgroups
from ..language import operators as ops
from ..language.datatypes import BOOL, F32, I32, U32, RecordType, Type
from ..language.elements import type_named_by
from ..stdlib.arithmetic import unknown_zero
from . import host_arrays
from .arithmetic import component, construct, unravel
from .builder import Builder
from .conversions import (
    as_int,
    coerce,
    constant,
    numeric_type,
    operand,
    static_int,
    static_value,
)
from .elements import Element, declared_array, position_of, stored_arrays
from .evaluator import Evaluator
from .forms import form
from .indexing import locate
from .iteration import count, unrolled
from .values import AnyArray, ArrayRef, Grid, Range, Value, a_type, is_literal

MAX_LOCAL_BYTES = 16384
MAX_SHARED_BYTES = 2**20

form(unknown_zero)(lambda e: ir.ZERO if e.b.grid else np.uint32(0))
form(parallel.new_array)(
    lambda e, shape, dtype, zeroed: host_arrays.allocate(e.b, shape, dtype, zeroed)
)
form(parallel.host_pieces)(lambda e, *labelled: host_arrays.pieces(e.b, labelled))
form(parallel.host_device)(lambda e: host_arrays.HostDevice())
form(parallel.packed)(lambda e, array: host_arrays.beside(e.b, "packed", array, array))
form(parallel.apart)(lambda e, array, other: host_arrays.beside(e.b, "apart", array, other))
for _method in host_arrays.METHODS.values():
    form(_method)(lambda e, *args, method=_method: _viewed(e, method, args))
form(parallel.unroll)(lambda e, items, /: tuple(unrolled(e.b, items, "`unroll`")))


def _viewed(e: Evaluator, method: Callable[..., Value], args: Sequence[Value]) -> Value:
    try:
        inspect.signature(method).bind(e.b, *args)
    except TypeError as error:
        raise e.b.error(f"this method cannot be called like this: {error}") from None
    return method(e.b, *args)


def _sizes(b: Builder, value: Value, what: str) -> tuple[int, ...]:
    listed = value if isinstance(value, (tuple, list)) else [value]
    sizes = tuple(static_int(b, each, what) for each in listed)
    if not sizes or min(sizes) < 1:
        raise b.error(f"{what} must be at least 1")
    return sizes


def _grid(name: str) -> Callable[..., Value]:
    def grid(e: Evaluator, first: Value, /, *more: Value, size: Value = 256) -> Value:
        b, packed = e.b, not more and isinstance(first, (tuple, list))
        counts = list(map(e.unboxed, first if packed else (first, *more)))
        if isinstance(first, AnyArray) and first.shape:
            array = first.name
            raise b.error(
                f"`{name}` takes counts, not an array",
                f"Write `{name}(len({array}))` or `{name}({array}.shape)`.",
            )
        axes = [count(b, each) if isinstance(each, (range, Range)) else None for each in counts]
        pairs = list(zip(counts, axes, strict=True))
        extents = tuple(
            axis.length if axis else as_int(b, x, f"a count of `{name}`") for x, axis in pairs
        )
        sizes = _sizes(b, size, "the workgroup `size`")
        if math.prod(sizes) > 2**16:
            raise b.error("no device has workgroups this large", "Every device allows 256 threads.")
        return Grid(
            extents,
            packed or bool(more),
            sizes,
            name == "workgroups",
            tuple(x if axis else None for x, axis in pairs),
        )

    return grid


form(parallel.threads)(_grid("threads"))
form(parallel.workgroups)(_grid("workgroups"))


def local_id(b: Builder, what: str = "`local_id`") -> Value:
    grid = b.need_workgroup(what)
    index = b.builtin_input("local_invocation_index", "local_id", I32)
    index.bounds = 0, math.prod(grid.size) - 1
    return index


form(parallel.local_id)(lambda e: local_id(e.b))
form(parallel.workgroup_size)(lambda e: math.prod(e.b.need_workgroup("`workgroup_size`").size))


@form(parallel.local_ids)
def _local_ids(e: Evaluator) -> Value:
    return unravel(e.b, local_id(e.b, "`local_ids`"), e.b.need_workgroup("`local_ids`").size)


def _subgroup_input(wgsl: str, name: str) -> Callable[..., Value]:
    def read(e: Evaluator) -> Value:
        e.b.need_workgroup(f"`{name}`")
        var = e.b.builtin_input(wgsl, name, I32)
        var.bounds = 0, 128
        return var

    return read


form(subgroups.subgroup_size)(_subgroup_input("subgroup_size", "subgroup_size"))
form(subgroups.subgroup_lane)(_subgroup_input("subgroup_invocation_id", "subgroup_lane"))


@form(parallel.barrier)
def _barrier(e: Evaluator) -> None:
    e.b.need_workgroup("`barrier`")
    e.b.emit(ir.Eval(ir.Barrier()))


form(parallel.uniform_load)(lambda e, ref: e.b.bind(ir.Barrier(ref.array), "result"))


def byte_size(element: Type) -> int:
    """The room that WGSL gives an array element: three components take as much as four."""
    *rows, columns = element.inner or (1,)
    return 4 * math.prod(rows) * (4 if columns == 3 else columns)


def _new_array(b: Builder, space: str, dtype: Value, shape: Value, limit: int) -> ir.Array:
    name = "shared" if space == "workgroup" else "local"
    element = host_arrays.element_for(b, dtype)
    if element is None or element != element.loaded:
        raise b.error(
            f"`{name}` takes a number of 32 bits or more, a bool, a vector, a matrix or a record",
            f"Write `{name}(f32, 64)`.",
        )
    array = declared_array(b, space, element, _sizes(b, shape, f"the shape of a `{name}` array"))
    total = sum(each.memory.length * byte_size(each.element) for each in stored_arrays(array))
    if total > limit:
        raise b.error(
            f"this `{name}` array takes {total:,} bytes, and the limit is {limit:,}",
            "Pass a scratch array to the kernel instead.",
        )
    return array


@form(parallel.local)
def _local(e: Evaluator, dtype: Value, shape: Value) -> Value:
    e.b.need_device("a `local` array")
    array = _new_array(e.b, "local", dtype, shape, MAX_LOCAL_BYTES)
    for each in stored_arrays(array):
        e.b.emit(ir.Zero(each))
    return ArrayRef(array)


@form(parallel.shared)
def _shared(e: Evaluator, dtype: Value, shape: Value, zero: Value = True) -> Value:
    b = e.b
    array = _new_array(b, "workgroup", dtype, shape, MAX_SHARED_BYTES)
    zero = bool(static_int(b, zero, "`zero`"))
    if b.grid is None and not b.folding:
        b.prologue_shared.append((array, zero, b.span))
        return ArrayRef(array)
    b.need_workgroup("a `shared` array")
    if zero:
        _barrier(e)
        zero_shared(b, array)
        _barrier(e)
    return ArrayRef(array)


def zero_shared(b: Builder, array: ir.Array) -> None:
    """WGSL promises zeroed workgroup memory, but drivers do not keep the promise."""
    if array.fields:
        for each in stored_arrays(array):
            zero_shared(b, each)
        return
    size, length = math.prod(b.need_workgroup("this").size), array.memory.length
    thread, zero = local_id(b), constant(b, 0, array.element)

    def cleared(k: ir.Var) -> ir.Block:
        at = ir.Var("index", I32)
        flat = ir.Position(array, len(array.shape) - 1, ir.integer(0), [k])
        return [ir.Assign(at, flat).at(b.span), ir.Store(array, at, zero).at(b.span)]

    if length > size:
        k = ir.Var("k", I32)
        b.emit(ir.For(k, thread, ir.integer(length), ir.integer(size), cleared(k)))
    elif length < size:
        inside = b.bind(ir.Op(ops.LESS, [thread, ir.integer(length)], BOOL))
        b.emit(ir.If(inside, cleared(thread), []))
    else:
        b.block += cleared(thread)


def _atomic(kind: str, floats: bool = False) -> Callable[..., Value]:
    what = f"`atomic_{kind}`"

    def update(e: Evaluator, array: Value, index: Value, *values: Value) -> Value:
        b = e.b
        b.need_device(what)
        element = locate(b, array, index) if isinstance(array, ArrayRef) else None
        if not isinstance(element, Element):
            raise b.error(
                f"{what} takes an array and the index of one element",
                f"Write `atomic_{kind}(counts, i, ...)`, or `(y, x)` for two axes.",
            )
        item = array.item
        if item.shape and kind != "try_exchange":
            return by_component(e, element, values)
        return on_scalar(e, element, values)

    def by_component(e: Evaluator, element: Element, values: Sequence[Value]) -> Value:
        b, whole = e.b, element.item
        given = [coerce(b, value, whole, f"the value for {what}") for value in values]
        olds = [
            (by_component if whole.part.shape else on_scalar)(
                e, element.component(k), [component(b, value, k) for value in given]
            )
            for k in range(whole.shape[0])
        ]
        return construct(b, whole, olds)

    def on_scalar(e: Evaluator, element: Element, values: Sequence[Value]) -> Value:
        b, array, item = e.b, element.array, element.item
        if item not in ((I32, U32, F32) if floats else (I32, U32)):
            kinds = "i32, u32 or f32" if floats else "i32 or u32"
            hint = "`+=` on an element is atomic for every type." if kind == "add" else ""
            raise b.error(
                f"{what} needs an array of {kinds}, and `{array.name}` holds {item}", hint
            )
        if array.memory.space == "table":
            raise b.error(f"`{array.name}` is read-only")
        if array.memory.space == "local":
            raise b.error(f"{what} is not needed on a `local` array", "Only this thread sees it.")
        args = [position_of(b, element)]
        args += (operand(b, value, item, f"the value for {what}") for value in values)
        if kind != "try_exchange":
            atomic = ir.Atomic(kind, array, args, item)
            return b.bind(element.marked(atomic), "old")
        fields = [("old_value", item), ("exchanged", BOOL)]
        attempt = b.bind(ir.Atomic(kind, element.array, args, RecordType("", fields)), "attempt")
        return b.bind(ir.Member(attempt, 0)), b.bind(ir.Member(attempt, 1))

    if kind.endswith("_exchange"):
        return lambda e, array, index, expected, value: update(e, array, index, expected, value)
    return lambda e, array, index, value: update(e, array, index, value)


for _kind in ("add", "min", "max", "exchange", "and", "or", "xor", "compare_exchange"):
    form(getattr(parallel, f"atomic_{_kind}"))(
        _atomic(_kind, _kind in ("add", "min", "max", "exchange"))
    )
form(parallel.try_exchange)(_atomic("try_exchange"))


@form(intrinsics.bitcast)
def _bitcast(e: Evaluator, x: Value, to: Any) -> Value:
    b = e.b
    source, target = numeric_type(b, x, "`bitcast`"), type_named_by(to)
    if target is None or target.packed or source.packed or len(source.shape) > 1:
        raise b.error("`bitcast` works between numbers of 32 or 64 bits, and their vectors")
    if source.nbytes != target.nbytes:
        raise b.error(f"{a_type(source)} and {a_type(target)} differ in size")
    if is_literal(x) and source == I32 and x >= 0:
        source = U32
    value = operand(b, x, source)
    if isinstance(value, ir.Const):
        return static_value(intrinsics.bitcast(static_value(value.value, source), to), target)
    return value if source == target else b.bind(ir.Bitcast(value, target), "bits")


@form(parallel.own_elements)
def _own_elements(e: Evaluator, first: Value, length: Value) -> None:
    ir.remove(e.b.block, lambda statement: isinstance(statement, ir.Identify))
    e.b.emit(ir.Identify([operand(e.b, first, I32)], grouped=False)).elements = length
