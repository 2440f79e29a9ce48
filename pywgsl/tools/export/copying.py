"""The kernel with which a package's runtime copies any view."""

from __future__ import annotations

from ...jit.kernel import kernel
from ...language import Array, extract_bits, threads, u32

Axes = tuple[int, int, int, int, int, int, int, int, int, int, int, int]


@kernel
def gather(
    source: Array[u32],
    copy: Array[u32],
    start: int,
    size: int,
    unit: int,
    rank: int,
    shape: Axes,
    strides: Axes,
) -> None:
    """Copies `size` bytes of a view, `unit` at a time. Its fastest axis comes first."""
    for word in threads(len(copy)):
        bits = u32(0)
        for byte in range(0, min(size - 4 * word, 4), unit):
            rest, at = (4 * word + byte) // unit, start
            for axis in range(rank):
                rest, k = divmod(rest, shape[axis])
                at += k * strides[axis]
            bits |= extract_bits(source[at // 4], 8 * (at % 4), 8 * unit) << 8 * byte
        copy[word] = bits
