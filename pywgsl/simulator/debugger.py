"""What pdb sees of a running kernel: the author's names, and none of the simulator's code."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ir
from ..language.elements import class_of, dtype_of

Reader = Callable[[ir.Array], tuple[list[int], list[int], Callable[[int], Any]]]
"""Gives an array's shape, its strides, and the element at a position after its first."""


class ArrayView:
    """An array of a running kernel. Looking at it counts as no access."""

    def __init__(self, array: ir.Array, read: Reader, depth: int, start: int) -> None:
        shape, strides, self._element = read(array)
        self._shape, self._strides = shape[depth:], strides[depth:]
        self._start, self._stored = start, array.element
        self.shape = tuple(
            self._shape[: len(self._shape) - len(array.item.inner if array.item else ())]
        )
        self._item = array.item or array.element
        self.dtype, self.ndim = class_of(self._item), len(self.shape)
        self.size = math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        positions = np.full(self._shape, self._start)
        for steps, stride in zip(np.indices(self._shape, sparse=True), self._strides, strict=True):
            positions += steps * stride
        picked = np.asarray(positions[index])
        values = np.array([self._element(position) for position in picked.ravel().tolist()])
        words = values.astype(dtype_of(self._stored.scalar)).reshape(
            picked.shape + self._stored.shape
        )
        is_whole = self._item is self._stored or self._item.shape
        return (words if is_whole else words.view(dtype_of(self._item))[..., 0])[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __repr__(self) -> str:
        return repr(self[...])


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
