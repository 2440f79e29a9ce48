"""Reads and checks the arguments of `avg_pool2d`."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsIndex

from .kernels import Axis

Pair = int | Sequence[int]


class Window(NamedTuple):
    down: Axis
    across: Axis
    ceil_mode: bool
    with_padding: bool
    divisor: float | None

    def output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if len(shape) not in (3, 4) or 0 in shape[-3:]:
            raise (IndexError if len(shape) < 3 else RuntimeError)(
                f"`input` must be (C, H, W) or (N, C, H, W), where only N may be 0, not {shape}"
            )
        return (
            *shape[:-2],
            self._windows(self.down, shape[-2]),
            self._windows(self.across, shape[-1]),
        )

    def _windows(self, axis: Axis, length: int) -> int:
        size, stride, pad = axis
        count = (length + 2 * pad - size + (stride - 1 if self.ceil_mode else 0)) // stride + 1
        if self.ceil_mode and (count - 1) * stride >= length + pad:
            count -= 1  # the last window would start in the padding
        if count < 1:
            raise RuntimeError(
                f"a window of {size} does not fit in {length} pixels with a padding of {pad}"
            )
        return count


def pairs(kernel_size: Pair, stride: Pair | None, padding: Pair) -> list[list[int]]:
    """The three, each as two ints."""
    is_empty = stride is None or (isinstance(stride, Sequence) and not stride)
    return [
        _pair(kernel_size, "kernel_size"),
        _pair(kernel_size if is_empty else stride, "stride"),
        _pair(padding, "padding"),
    ]


def _pair(value: Any, name: str) -> list[int]:
    items = value if isinstance(value, Sequence) else (value,)
    if len(items) not in (1, 2):
        raise RuntimeError(f"`{name}` must be one int or two, not {value}")
    if not all(isinstance(each, SupportsIndex) for each in items):
        raise TypeError(f"`{name}` must be made of ints, not {value!r}")
    return [operator.index(items[0]), operator.index(items[-1])]


def read_window(
    kernel_size: Pair,
    stride: Pair | None,
    padding: Pair,
    ceil_mode: Any,
    with_padding: Any,
    divisor: int | None,
) -> Window:
    axes = tuple(zip(*pairs(kernel_size, stride, padding), strict=True))
    for size, step, pad in axes:
        if not (0 < size < 2**30 and 0 < step < 2**30):
            raise RuntimeError(
                f"`kernel_size` and `stride` must be positive and below 2**30, not {size} and "
                f"{step}"
            )
        if not 0 <= pad <= size // 2:
            raise RuntimeError(
                f"`padding` must be from 0 to half of the window's size {size}, not {pad}"
            )
    if divisor is not None and not isinstance(divisor, SupportsIndex):
        raise TypeError(f"`divisor_override` must be an int, not {divisor!r}")
    if divisor is not None and divisor == 0:
        raise RuntimeError("`divisor_override` cannot be zero")
    down, across = [Axis(int(size), int(step), int(pad)) for size, step, pad in axes]
    by = None if divisor is None else float(divisor)
    return Window(down, across, bool(ceil_mode), bool(with_padding), by)
