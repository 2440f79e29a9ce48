"""What can be iterated over, and whether its length is known at compile time."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from .. import ir
from ..ir.source import Round, Span
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import I32_MAX
from ..language.vectors import Composite
from .arithmetic import add, apply, component, multiply, subtract
from .builder import Builder
from .indexing import subscript
from .values import AnyArray, Counted, Grid, Range, Stream, Value, describe, is_static


def iterate(b: Builder, value: Value) -> Stream | Counted:
    """Python's `iter(value)`."""
    if isinstance(value, (Stream, Counted)):
        return value
    if isinstance(value, (range, str)):
        return Stream(iter(value))
    if isinstance(value, Grid):
        raise b.error(
            "a parallel loop must be a `for` statement of its own",
            "Write `for i in threads(n):` in the kernel. It already yields the indices.",
        )
    held = b.copy(value)
    if isinstance(held, (tuple, list)):
        return Stream(iter(held))
    if isinstance(held, Composite) or (isinstance(held, ir.Var) and held.type.shape):
        return Stream(component(b, held, k) for k in range(held.type.shape[0]))
    if isinstance(held, AnyArray) and held.shape:
        return Counted(held.shape[0], lambda k: subscript(b, held, k))
    if isinstance(held, Range):
        return count(b, held)
    hint = "To count up to a number, write `range(n)`." if isinstance(value, (int, ir.Var)) else ""
    raise b.error(f"{describe(value)} cannot be iterated over", hint)


def count(b: Builder, bounds: Range | range) -> Counted:
    """A range as an iterator that is stepped through at run time."""
    start, stop, step = bounds.start, bounds.stop, bounds.step
    if isinstance(bounds, range):
        length = ops.RANGE_LENGTH.host(start, stop, step)
    elif isinstance(start, int) and start >= 0 and step == 1:
        length = subtract(b, apply(b, intrinsics.MAX, stop, start), start)
    else:
        length = apply(b, ops.RANGE_LENGTH, start, stop, step)

    def item(k: Value) -> Value:
        # The item fits in an i32, but `k * step` may not.
        short = isinstance(bounds, range) and abs(stop - start) <= I32_MAX
        if short or step in (1, -1) or is_static((start, step, k)):
            return add(b, start, multiply(b, k, step))
        return apply(b, ops.RANGE_ITEM, start, step, k)

    return Counted(length, item)


def in_rounds(b: Builder, loop: Span, items: Iterator[Value]) -> Iterator[Value]:
    """What is emitted from one item to the next is marked as a round of `loop`."""
    for number in itertools.count():
        b.rounds = *loop.rounds, (current := Round(loop, number))
        if (item := next(items, current)) is current:
            break
        current.item = item if type(item) is int else None
        yield item
    b.rounds = loop.rounds


def unrolled(b: Builder, value: Value, what: str) -> Iterator[Value]:
    """The items of something whose length must be known at compile time."""
    found = iterate(b, value)
    if isinstance(found, Stream):
        items = found.items
    elif isinstance(found.length, int):
        items = map(found.item, range(found.length))
    elif isinstance(value, AnyArray):
        raise b.error(
            f"{what} cannot take the whole array `{value.name}`",
            f"Loop over it: `for j in range(len({value.name})):`. A parallel loop can "
            "add to a name from outside it.",
        )
    else:
        raise b.error(
            f"{what} needs a length that is known at compile time",
            "Write a plain `for` loop, or make the length a `Const[int]` parameter.",
        )

    def counting() -> Iterator[Value]:
        for item in items:
            b.step()
            yield item

    return counting()
