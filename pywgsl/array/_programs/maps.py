"""The map: one element of the result for each thread."""

from __future__ import annotations

import math
from typing import Any

from ...bulk.creation import ascontiguousarray, empty
from ...language.library import at_compile_time
from ...language.parallel import threads
from ...language.types import ArrayND, bf16, f16
from ...stdlib.arrays import apply
from .._dtypes import dtype_for, may_not_fit
from .._scalars import cast


def generated(shape: tuple[int, ...], dtype: Any, element: Any) -> Any:
    """The array that has `element(point)` at each point."""
    out = empty(shape, dtype)
    for point in threads(out.shape):
        out[point] = element(point)
    return out


def converted(x: Any, dtype: Any) -> Any:
    """`x` itself if it has this dtype."""
    return x if x.dtype == dtype_for(dtype) else apply(lambda v: cast(v, dtype), dtype, None, x)


def flattened(x: Any) -> Any:
    return x if x.ndim == 1 else ascontiguousarray(x).reshape(math.prod(x.shape))


@at_compile_time
def _name(dtype: Any) -> str:
    return str(dtype)


def number_as(value: Any, dtype: Any) -> Any:
    """As an element of this dtype holds it. An integer has to fit."""
    if may_not_fit(value, dtype):
        held = cast(value, dtype)
        if (cast(held, type(value)) != value) | ((held < 0) != (value < 0)):
            raise OverflowError(f"the integer {value} does not fit in {_name(dtype)}")
    return dtype(cast(value, dtype)) if dtype in (f16, bf16) else cast(value, dtype)


def mapped(function: Any, types: tuple[Any, ...], result: Any, *operands: Any) -> Any:
    """`function` of operands that are cast to `types`. Without an array it gives a number."""
    element = lambda *values: cast(
        function(*[cast(*pair) for pair in zip(values, types, strict=True)]), result
    )
    if not any(isinstance(each, ArrayND) for each in operands):
        return element(*operands)
    return apply(element, result, None, *operands)
