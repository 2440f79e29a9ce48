"""How arrays lie in memory, and how work is cut. All of it runs in kernels and as plain Python."""

from typing import Any

from pywgsl import cdiv, current_device, exporting


def memory_order(array: Any) -> tuple[list[int], list[int]]:
    """The axes from the slowest to the fastest, and the order that puts them back."""
    if exporting():  # whose arrays are mostly in C order
        return list(range(array.ndim)), list(range(array.ndim))
    axes, steps = range(array.ndim), [abs(stride) for stride in array.strides]
    repeats = any(step == 0 for step in steps)
    # An axis of length 1 may have any stride, and stays where it is.
    moves = [length > 1 and not repeats for length in array.shape]
    ranks = [sum(moves[j] & (steps[j] + (j < k) > steps[k]) for j in axes) for k in axes]
    places = [sum(moves[:k]) for k in axes]
    back = [
        sum(j * (moves[j] & (places[j] == ranks[k])) for j in axes) if moves[k] else k for k in axes
    ]
    return [sum(k * (back[k] == place) for k in axes) for place in axes], back


def span(array: Any, first_axis: Any = 0) -> int:
    """The bytes from the first element to the last, along the axes from this one on."""
    axes = tuple(zip(array.shape, array.strides, strict=True))[first_axis:]
    return array.itemsize + sum(abs(stride) * (length - 1) for length, stride in axes)


def can_bind(size: int) -> bool:
    """Whether so many bytes fit in one binding, wherever they start."""
    return size + 256 <= current_device().limits["max-storage-buffer-binding-size"]


def evenly(count: int, most: int) -> int:
    """The size of the most even parts of `count`, when they are as few as `most` allows."""
    return cdiv(count, cdiv(count, most)) if count else 1
