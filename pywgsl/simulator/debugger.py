"""What pdb sees of a running kernel: the author's names, and none of the simulator's code."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..compiler import ir
from ..compiler.frontend.scopes import Closure
from ..compiler.frontend.text import Text
from ..compiler.frontend.values import ArrayRef, Range, Value, parts_of, with_parts
from ..language.vectors import CLASSES
from .arithmetic import shown

Reader = Callable[[ir.Array], tuple[list[int], list[int], Callable[[int], Any]]]
"""Gives an array's shape, its strides, and the element at a position after its first."""


class ArrayView:
    """An array of a running kernel. Looking at it counts as no access."""

    def __init__(self, reference: ArrayRef, read: Reader) -> None:
        shape, strides, self._element = read(reference.array)
        self._shape, self._strides = shape[reference.depth :], strides[reference.depth :]
        self._start, self._stored = reference.start, reference.array.element
        self.shape = tuple(self._shape[: len(reference.shape)])
        self.dtype, self.ndim = CLASSES[reference.item], len(self.shape)
        self.size = math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        positions = np.full(self._shape, self._start)
        for steps, stride in zip(np.indices(self._shape, sparse=True), self._strides, strict=True):
            positions += steps * stride
        picked = np.asarray(positions[index])
        values = np.array([self._element(position) for position in picked.ravel().tolist()])
        dtype = CLASSES[self._stored.component]
        return values.astype(dtype).reshape(picked.shape + self._stored.shape)[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __repr__(self) -> str:
        return repr(self[...])


def rebuilt(template: Value, values: Sequence[Any], read: Reader) -> Any:
    """A front-end value as a Python one, with `values` for its variables."""
    remaining = iter(values)

    def build(value: Value) -> Any:
        if isinstance(value, ir.Var):
            return shown(next(remaining), value.type)
        if (parts := parts_of(value)) is None:
            return value
        whole = with_parts(value, [build(part) for part in parts.values()])
        if isinstance(whole, ArrayRef):
            return ArrayView(whole, read)
        if isinstance(whole, Text):
            return whole.template.format(*whole.args)
        if isinstance(whole, Closure) and whole.code.name == whole.function.__name__:
            return whole.function
        return range(whole.start, whole.stop, whole.step) if isinstance(whole, Range) else whole

    return build(template)


def skipping(is_hidden: Callable[[str], bool]) -> dict[str, Any]:
    """The attributes that make a pdb step over some modules."""

    def user_exception(frame: Any, exception: Any) -> None:
        # This is how pdb learns that a thread with barriers has ended. It goes on with the next.
        debugger = sys.gettrace().__self__  # type: ignore[union-attr]
        if is_hidden(frame.f_globals.get("__name__")):
            debugger.set_step()
        else:
            type(debugger).user_exception(debugger, frame, exception)

    return {"skip": {"pywgsl"}, "is_skipped_module": is_hidden, "user_exception": user_exception}
