"""Conversions between dtypes, on the device."""

from typing import Any

from pywgsl import elementwise, empty_like, i64


@elementwise
def convert(x: Any) -> Any:
    return x


@elementwise
def wrap(x: Any, bits: str) -> int:
    """An integer in so many bits, with a sign if they are written with one."""
    size = abs(int(bits))
    half = 2 ** (size - 1) * (int(bits) < 0)
    return int(((i64(x) & 2**size - 1) ^ half) - half)


def cast(array: Any, dtype: Any) -> Any:
    """`array` as a dtype of the same or a wider kind. Integers wrap, as PyTorch's do."""
    if array.dtype == dtype:
        return array
    out = empty_like(array, dtype)
    if dtype.kind in "iu" and dtype.itemsize <= array.itemsize:
        return wrap(array, f"{'-' * (dtype.kind == 'i')}{8 * dtype.itemsize}", out=out)
    return convert(array, out=out)
