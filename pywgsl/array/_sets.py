"""Unique elements and membership. They sort, and each NaN counts as an element of its own."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..bulk.creation import empty
from ..language.parallel import threads
from ..language.types import ArrayND, Const, i32
from ..stdlib.arrays import apply
from ._creation import full
from ._cumulative import cumulative_sum
from ._dtypes import exact_type
from ._function import Array, Operand, composite, program
from ._indexing import nonzero, select, take
from ._manipulation import reshape
from ._programs.maps import flattened, generated
from ._scalars import cast, equal
from ._sorting import argsort, insertion_point, sort


class UniqueAllResult(NamedTuple):
    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCountsResult(NamedTuple):
    values: Any
    counts: Any


class UniqueInverseResult(NamedTuple):
    values: Any
    inverse_indices: Any


@program
def _starts_run(ordered: Array) -> Any:
    return generated(
        ordered.shape,
        bool,
        lambda p: (p[0] == 0) | (not equal(ordered[p], ordered[max(p[0] - 1, 0)])),
    )


@program
def _lengths(starts: Array, total: int) -> Any:
    count = len(starts)
    end = lambda k: starts[min(k + 1, count - 1)] if k + 1 < count else total
    return generated((count,), i32, lambda point: end(point[0]) - starts[point])


@program
def _inverse(order: Array, runs: Array) -> Any:
    out = empty(len(order), i32)
    for k in threads(len(order)):
        out[order[k]] = runs[k] - 1
    return out


@composite
def unique_values(x: Array, /) -> Any:
    """The distinct elements, sorted. It waits for their count, as the other three do."""
    ordered = sort(reshape(x, -1))
    return select(ordered, (_starts_run(ordered),), (0,), 0)


@composite
def unique_counts(x: Array, /) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs."""
    ordered = sort(reshape(x, -1))
    (starts,) = nonzero(_starts_run(ordered))
    return UniqueCountsResult(take(ordered, starts), _lengths(starts, len(ordered)))


@composite
def unique_all(x: Array, /) -> UniqueAllResult:
    """The distinct elements, where each is first, which each of `x` is, and their counts."""
    flat = reshape(x, -1)
    order = argsort(flat)
    flags = _starts_run(take(flat, order))
    (starts,) = nonzero(flags)
    first, inverse = take(order, starts), _inverse(order, cumulative_sum(flags))
    counts = _lengths(starts, len(flat))
    return UniqueAllResult(take(flat, first), first, inverse.reshape(x.shape), counts)


@composite
def unique_inverse(x: Array, /) -> UniqueInverseResult:
    """The distinct elements, and for each element of `x` its index among them."""
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


@program
def isin(x1: Operand, x2: Operand, /, *, invert: Const[bool] = False) -> Any:
    """Whether each element of `x1` is among those of `x2`."""
    common = exact_type(x1, x2)
    known = sort(flattened(x2)) if isinstance(x2, ArrayND) else full(1, x2, dtype=common)

    def is_known(value: Any) -> bool:
        k = insertion_point(known, value, False, common)
        return k < len(known) and equal(cast(known[k], common), cast(value, common))

    return apply(lambda value: is_known(value) != invert, bool, None, x1)
