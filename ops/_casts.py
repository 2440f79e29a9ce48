"""Conversions between dtypes, on the device."""

from typing import Any

import numpy as np

from pywgsl import DeviceArray, bitcast, elementwise, empty_like, i32, u32


@elementwise
def convert(x: Any) -> Any:
    return x


@elementwise
def low_byte(x: int) -> int:
    return x & 0xFF


@elementwise
def high_word(x: int) -> int:
    return x >> 31


@elementwise
def long_to_float(low: int, high: int) -> float:
    if high == low >> 31:
        return float(low)
    return high * 2.0**32 + float(bitcast(low, u32))


def halves(array: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
    """The low and the high words of an int64 array."""
    words = array[..., None].view(i32)
    return words[..., 0], words[..., 1]


def cast(array: DeviceArray, dtype: Any) -> DeviceArray:
    """`array` as a dtype of the same or a wider kind. Integers wrap, as PyTorch's do."""
    if array.dtype == dtype:
        return array
    out = empty_like(array, dtype)
    if array.dtype == np.int64:
        array, high = halves(array)
        if out.dtype.kind == "f":
            return long_to_float(array, high, out=out)
    if out.dtype == np.int64:
        low, high = halves(out)
        convert(array, out=low)
        high_word(array, out=high)
        return out
    return (low_byte if out.dtype == np.uint8 else convert)(array, out=out)
