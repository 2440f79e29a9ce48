"""Takes a call's host arrays to the device, overlaps and all, and its results back."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import DeviceError
from ..language.datatypes import I32, I64, StructType
from ..runtime import strides as views
from ..runtime.array import DeviceArray, storable, upload
from ..runtime.commands import Writes
from ..runtime.device import Driver
from ..runtime.selection import current_driver
from ..runtime.tensors import as_tensor, is_tensor
from .parameters import ArrayArgument, Gathered
from .results import on_the_host


def device_of(arrays: Sequence[ArrayArgument]) -> Driver:
    """Where a call on these arrays runs."""
    device, first = None, ""
    for name, array, *_ in arrays:
        if type(array) is DeviceArray:
            if device is None:
                device, first = array._memory.device, name
            elif array._memory.device is not device:
                raise DeviceError(
                    f"`{first}` is on {device} but `{name}` is on {array.device}; "
                    "move one with `asarray` inside `use_device`"
                )
    return device or current_driver()


def run_with_transfers(compiled: Any, device: Driver, call: Gathered) -> Any:
    arguments = call.arrays
    on_host = [k for k, each in enumerate(arguments) if type(each.array) is not DeviceArray]
    outputs = [k for k in on_host if compiled.written[k]]
    for k in outputs:
        check_writable(arguments[k])
    gives_host_arrays = compiled.template is not None and 0 < len(on_host) == len(arguments)
    unknown = [True] * len(arguments) if compiled.has_variants and on_host else []
    arrays = uploaded(device, arguments, unknown or compiled.written, unknown or compiled.read)
    remaining = iter(arrays)
    inputs = [next(remaining) if type(each) is ArrayArgument else each for each in call.inputs]
    if unknown:
        with Writes(arrays[k]._memory for k in on_host) as writes:
            result = compiled.run(device, *inputs)
        written = [k for k in on_host if arrays[k]._memory not in writes.unwritten]
        # Of overlapping arrays, one that is read-only was not the one to be written.
        shared = {arrays[k]._memory for k in written if arguments[k].array.flags.writeable}
        outputs = [
            k
            for k in written
            if arguments[k].array.flags.writeable or arrays[k]._memory not in shared
        ]
        for k in outputs:
            check_writable(arguments[k])
    else:
        result = compiled.run(device, *inputs)
    if on_host:
        device.deliver()
    if gives_host_arrays:
        result = on_the_host(result, arguments, arrays)
    # Everything comes down before anything is written, so a failure leaves the arrays as they were.
    for k, values in [(k, arrays[k].numpy()) for k in outputs]:
        write_back(arguments[k], values)
    return result


def uploaded(
    device: Driver,
    arguments: Sequence[ArrayArgument],
    written: Sequence[bool],
    read: Sequence[bool],
) -> list[DeviceArray]:
    """Each argument on the device. Those that overlap one that is written share their memory."""
    arrays = [argument.array for argument in arguments]
    on_host = [k for k, array in enumerate(arrays) if type(array) is not DeviceArray]
    for group in _overlapping(arrays, on_host, [k for k in on_host if written[k]]):
        sent = _upload(device, [arguments[k] for k in group], any(read[k] for k in group))
        for k, array in zip(group, sent, strict=True):
            arrays[k] = array
    return arrays


def check_writable(argument: ArrayArgument) -> None:
    array, given = argument.array, argument.given
    problem = ""
    if is_tensor(given):
        problem = "a tensor that requires grad; pass `.detach()`" if given.requires_grad else ""
        if given.is_inference() and not sys.modules["torch"].is_inference_mode_enabled():
            problem = "an inference tensor; pass a `.clone()`"
    elif (
        not isinstance(given, np.ndarray) and array.flags.owndata and array is not np.asarray(given)
    ):
        problem = f"a {type(given).__name__} that only lends a copy of itself; pass a NumPy array"
    if views.repeats(array.shape, array.strides):
        problem = "a broadcast view; pass a copy"
    elif not array.flags.writeable:
        problem = "read-only; pass a copy"
    if problem:
        raise ValueError(f"the kernel writes `{argument.name}`, which is {problem}")


def write_back(argument: ArrayArgument, result: np.ndarray) -> None:
    if is_tensor(argument.given):  # this also reaches other devices, and autograd's version counter
        argument.given.copy_(as_tensor(result))
    else:
        argument.array[...] = result


def _overlapping(arrays: Sequence[Any], on_host: list[int], outputs: list[int]) -> list[list[int]]:
    """The host arrays in groups, each of which has to stay one piece of memory."""
    groups = {k: [k] for k in on_host}
    for k in outputs:
        for other in on_host:
            if groups[other] is not groups[k] and _overlap(arrays[k], arrays[other]):
                merged = sorted(groups[k] + groups[other])
                groups.update(dict.fromkeys(merged, merged))
    return [group for k, group in groups.items() if k == group[0]]


def _overlap(a: np.ndarray, b: np.ndarray) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=10_000))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def narrowed(argument: ArrayArgument, read: bool = True) -> np.dtype[Any]:
    """The dtype to upload a host array in: int64 that binds as i32 becomes that, if it all fits.

    If one does not but nothing reads it, the array goes as it is, and stores write both words.
    """
    name, array, element, _ = argument
    dtype = element.dtype if isinstance(element, StructType) else storable(array.dtype)
    if dtype != np.int64 or element is I64:
        return dtype
    try:
        check_fits(array, np.dtype(np.int32), name)
    except OverflowError:
        if read:
            raise
        return dtype
    return np.dtype(np.int32)


def check_fits(array: np.ndarray, dtype: np.dtype[Any], name: str) -> None:
    """Refuse integers that would wrap in an integer dtype."""
    if array.size and not np.can_cast(array.dtype, dtype):
        for extreme in (int(array.min()), int(array.max())):
            if not np.iinfo(dtype).min <= extreme <= np.iinfo(dtype).max:
                raise OverflowError(f"`{name}` holds {extreme}, which does not fit in {dtype}")


def _upload(device: Driver, group: list[ArrayArgument], read: bool) -> list[DeviceArray]:
    arrays = [each.array for each in group]
    starts = [array.__array_interface__["data"][0] for array in arrays] if len(group) > 1 else [0]
    if (
        len({(start, x.shape, x.strides, x.dtype) for start, x in zip(starts, arrays, strict=True)})
        == len({each.element is I64 for each in group})
        == 1
    ):
        sent = upload(device, arrays[0], narrowed(group[0], read))
        sent._memory.repacked = not arrays[0].flags.c_contiguous
        sent._memory.narrowed = arrays[0].itemsize == 8 and group[0].element is I32
        return [sent] * len(group)
    if any(narrowed(each) != each.array.dtype for each in group):
        names = " and ".join(f"`{each.name}`" for each in group)
        raise ValueError(
            f"{names} overlap, so they cannot be converted one by one; convert their base array"
        )
    extents = [
        views.extent(x.shape, x.strides, start, x.itemsize)
        for start, x in zip(starts, arrays, strict=True)
    ]
    low, high = min(low for low, _ in extents), max(high for _, high in extents)
    low -= low % 8  # which keeps each array aligned, and stays within the same page
    whole = upload(device, np.asarray(_Bytes(low, high - low)), np.dtype(np.uint8))
    return [
        DeviceArray(whole._memory, x.shape, x.strides, start - low, x.dtype)
        for start, x in zip(starts, arrays, strict=True)
    ]


class _Bytes:
    """The host memory that some overlapping arrays span."""

    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {
            "data": (address, True),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }
