"""`DeviceArray`: a typed, strided view of a buffer."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..language import elements
from ..language.datatypes import VectorType
from ..language.elements import element_of
from ..language.vectors import Matrix
from . import strides as views
from .commands import Clear
from .device import Device, Driver, may_transfer
from .gpu.adapter import pygfx_buffer
from .memory import Allocation
from .namespace import METHODS, OPERATORS, array_function, instead_of
from .strides import Shape
from .tensors import as_tensor, untraced

_HINT = "use `pywgsl.array` or a kernel, or fetch it with `.numpy()`"
_BASIC = frozenset((int, slice, type(None), type(...)))


@functools.lru_cache(maxsize=4096)
def _token(*facts: Any) -> object:
    return object()


if TYPE_CHECKING:  # in a kernel it stands for any `Array`, and its elements are numbers
    from typing import Any as _Base
else:
    _Base = object


class DeviceArray(_Base):  # type: ignore[misc]
    """An array in a device's memory. `asarray`, `empty`, `zeros` and `full` make one.

    It has NumPy's `shape`, `dtype` and `strides`. Indexing, `reshape`, `view` and `transpose` give
    views of the same memory, as in NumPy.
    Operators and methods such as `sum` queue the functions of `pywgsl.array`.
    """

    __slots__ = ("__weakref__", "_key", "_memory", "_offset", "dtype", "shape", "strides")
    __module__ = "pywgsl"
    _assign: ClassVar[Callable[[DeviceArray, Any], None]]
    """It takes kernels, so `bulk.copying` supplies it."""

    def __init__(
        self, memory: Allocation, shape: Shape, strides: Shape, offset: int, dtype: np.dtype[Any]
    ) -> None:
        self._memory, self._offset = memory, offset
        self._key: Any = None
        self.shape, self.dtype = shape, dtype
        self.strides = strides
        """In bytes, as in NumPy."""

    @property
    def device(self) -> Device:
        """The device that holds it."""
        return self._memory.device

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes in its elements."""
        return self.size * self.dtype.itemsize

    @property
    def offset(self) -> int:
        """Where the first element lies in `buffer`, in bytes."""
        return self._offset

    @property
    def contiguous(self) -> bool:
        """Whether the elements lie side by side in C order."""
        return views.is_dense(self.shape, self.strides, self.dtype.itemsize)

    @property
    def buffer(self) -> Any:
        """The `wgpu.GPUBuffer`, with all queued work submitted. It may be longer than the array."""
        return self._memory.device.share(self._memory).buffer

    def _layout_key(self) -> object:
        """The same object for arrays that a launch treats alike. `_key` keeps it."""
        memory = self._memory
        self._key = _token(
            self.shape,
            self.strides,
            self._offset,
            element_of(self.dtype) or self.dtype,
            memory.size,
            memory.device,
        )
        return self._key

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d array has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        return array_function("__repr__")(self)

    def __eq__(self, other: object) -> Any:
        return (
            self.numpy() == other if may_transfer.get() else array_function("__eq__")(self, other)
        )

    __hash__ = object.__hash__

    def __ne__(self, other: object) -> Any:
        return (
            self.numpy() != other if may_transfer.get() else array_function("__ne__")(self, other)
        )

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            hint = f"use `{instead}`" if (instead := instead_of(name)) else _HINT
            raise AttributeError(f"a DeviceArray has no `{name}`; {hint}")

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        return array_function("__array_namespace__")(api_version)

    def to_device(self, device: Any, /, *, stream: Any = None) -> DeviceArray:
        """The array on another device, or itself if it is there already."""
        if stream is not None:
            raise ValueError("a device has no streams")
        return array_function("asarray")(self, device=device)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError(f"an array of {self.dtype} with the shape {self.shape} is no integer")
        return self.item()

    def __complex__(self) -> complex:
        return complex(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec and not self.shape else super().__format__(spec)

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __round__(self, ndigits: int | None = None) -> Any:
        if self.shape:
            raise TypeError("`round` takes one number; use `pywgsl.array.round` for an array")
        return round(self.item(), ndigits)

    def item(self) -> Any:
        """Its one element as a Python number. This waits for the GPU."""
        return self.numpy().item()

    def tolist(self) -> Any:
        """Its elements as nested lists. This waits for the GPU."""
        return self.numpy().tolist()

    def __reduce__(self) -> Any:
        raise TypeError("a DeviceArray cannot be pickled or copied this way; use `.numpy()`")

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self._field(index)
        if not _is_basic(index):
            return array_function("__getitem__")(self, index)
        shape, strides, offset = views.indexed(self.shape, self.strides, index)
        return DeviceArray(self._memory, shape, strides, self._offset + offset, self.dtype)

    def _field(self, name: str) -> DeviceArray:
        fields: Any = self.dtype.fields or {}
        if name not in fields:
            raise ValueError(f"there is no field {name!r} among {list(fields)}")
        inner, offset = fields[name][:2]
        strides = self.strides + views.dense(inner.shape, inner.base.itemsize)
        shape, offset = self.shape + inner.shape, self._offset + offset
        return DeviceArray(self._memory, shape, strides, offset, inner.base)

    def reshape(self, *shape: Any) -> DeviceArray:
        """A view with another shape. It raises ValueError where NumPy would copy."""
        wanted = views.completed(views.as_shape(shape[0] if len(shape) == 1 else shape), self.size)
        size = self.dtype.itemsize
        strides = (
            views.dense(wanted, size)
            if self.contiguous
            else views.reshaped(self.shape, self.strides, wanted, size)
        )
        if strides is None:
            raise ValueError(
                f"this view cannot take the shape {wanted} in place; use `ascontiguousarray` first"
            )
        return DeviceArray(self._memory, wanted, strides, self._offset, self.dtype)

    def transpose(self, *axes: Any) -> DeviceArray:
        """A view with its axes in the given order, or else reversed."""
        order = views.as_shape(axes[0] if len(axes) == 1 else axes) or range(self.ndim)[::-1]
        if sorted(axis + self.ndim * (axis < 0) for axis in order) != list(range(self.ndim)):
            raise ValueError(f"{tuple(order)} is not an order of the axes of a {self.ndim}-D array")
        shape, strides = (
            tuple(each[axis] for axis in order) for each in (self.shape, self.strides)
        )
        return DeviceArray(self._memory, shape, strides, self._offset, self.dtype)

    @property
    def T(self) -> DeviceArray:
        """A view with its axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> DeviceArray:
        """A view with its last two axes swapped."""
        return array_function("mT")(self)

    def broadcast_to(self, shape: Any) -> DeviceArray:
        """A view that repeats this array by NumPy's rules. It cannot be written."""
        wanted = views.as_shape(shape)
        return DeviceArray(
            self._memory,
            wanted,
            views.broadcast(self.shape, self.strides, wanted),
            self._offset,
            self.dtype,
        )

    def view(self, dtype: Any) -> DeviceArray:
        """The same bytes as another dtype. A different size changes the last axis."""
        dtype, shape, strides = storable(dtype), self.shape, self.strides
        old, new = self.dtype.itemsize, dtype.itemsize
        if new != old:
            if (
                not shape
                or not views.is_dense(shape[-1:], strides[-1:], old)
                or shape[-1] * old % new
            ):
                raise ValueError(
                    f"a view as {dtype} needs a contiguous last axis whose bytes divide by {new}"
                )
            shape, strides = (*shape[:-1], shape[-1] * old // new), (*strides[:-1], new)
        return DeviceArray(self._memory, shape, strides, self._offset, dtype)

    @property
    def components(self) -> DeviceArray:
        """A view of an array of vectors with their components as one more axis."""
        return (
            self[..., None].view(self.dtype[0])
            if self.dtype.names and isinstance(element_of(self.dtype), VectorType)
            else self
        )

    def _words(self) -> tuple[int, int]:
        """The start and size of the whole words that hold the elements."""
        low, high = views.extent(self.shape, self.strides, self._offset, self.dtype.itemsize)
        return low // 4 * 4, -(-high // 4) * 4 - low // 4 * 4

    def numpy(self) -> np.ndarray:
        """Wait for the queued work, and copy the elements to a new NumPy array."""
        return untraced(self._downloaded)()

    def _downloaded(self) -> np.ndarray:
        start, size = self._words()
        if not size:
            self.device.synchronize()
            return np.empty(self.shape, self.dtype)
        data = self._memory.device.download(self._memory, start, size)
        view = np.ndarray(self.shape, self.dtype, data, self._offset - start, self.strides)
        snug = size - self.nbytes in range(4) and not views.repeats(self.shape, self.strides)
        return view if snug and start == self._offset else view.copy()

    def torch(self) -> Any:
        """The same as a new CPU tensor."""
        return as_tensor(self.numpy())

    def pygfx(self) -> Any:
        """A `pygfx.Buffer` over the same memory, such as the positions of a geometry."""
        array = self.components
        if array.ndim not in (1, 2) or not array.contiguous or array.offset or not array.size:
            raise ValueError(
                "pygfx needs an array of numbers or of short rows that fills its buffer from the "
                f"start, not a view of shape {array.shape} with the strides {array.strides}"
            )
        columns = f"{array.shape[1]}x" if array.ndim == 2 else ""
        format = columns + array.dtype.str[1:]
        return pygfx_buffer(
            self.device.wgpu, self.buffer, nitems=len(array), nbytes=array.nbytes, format=format
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a DeviceArray has to be copied to reach the host")
        return np.asarray(self.numpy(), dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        """NumPy's functions get NumPy arrays, or they would call methods such as `sum`."""
        plain = getattr(function, "_implementation", function)
        if function in (np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj):
            return plain(*args, **keywords)
        targets = keywords.get("out"), *args[: function in _WRITE_FIRST]
        if DeviceArray in map(type, targets):  # what it wrote to a copy would be lost
            return plain(*args, **keywords)
        return plain(*_fetched(args), **{key: _fetched(x) for key, x in keywords.items()})

    @property
    def __array_priority__(self) -> float:
        """`np.float32(2) * x` fetches `x`, as NumPy's functions do, unless that is forbidden."""
        return -1e6 if may_transfer.get() else 100.0

    def __dlpack__(self, **options: Any) -> Any:
        return self.__array__(copy=options.get("copy")).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # the host, to which `__dlpack__` copies

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, str) or _is_basic(index):
            DeviceArray._assign(self[index], value)
        else:
            array_function("__setitem__")(self, index, value)


def _method(name: str) -> Callable[..., Any]:
    def method(self: DeviceArray, *args: Any, **keywords: Any) -> Any:
        return array_function(name)(self, *args, **keywords)

    def operator(self: DeviceArray, *other: Any) -> Any:
        is_known = all(isinstance(x, _OPERANDS) or hasattr(x, "__array__") for x in other)
        return array_function(name)(self, *other) if is_known else NotImplemented

    made = operator if name in OPERATORS else method
    made.__name__, made.__qualname__ = name, f"DeviceArray.{name}"
    made.__doc__ = f"As NumPy's `{name}`, on the device."
    return made


_OPERANDS = DeviceArray, int, float, complex, list, tuple
_WRITE_FIRST = np.copyto, np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal
for _name in (*OPERATORS, *METHODS):
    setattr(DeviceArray, _name, _method(_name))


def _is_basic(index: Any) -> bool:
    parts = index if isinstance(index, tuple) else (index,)
    return all(type(x) in _BASIC or isinstance(x, np.integer) for x in parts)


def _fetched(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_fetched, value))
    return value.numpy() if type(value) is DeviceArray else value


def as_bytes(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def storable(dtype: Any) -> np.dtype[Any]:
    """The dtype in which a device holds `dtype`. As in kernels, `float` is f32 and `int` is i32."""
    found = dtype if isinstance(dtype, np.dtype) else elements.dtype(dtype)
    if found.hasobject or not found.itemsize or found.subdtype:
        raise TypeError(f"a device cannot hold the dtype {found}: it needs items of a fixed size")
    return found if found.isnative else found.newbyteorder("=")


def allocate(device: Driver, shape: Shape, dtype: Any) -> DeviceArray:
    """NumPy has no dtype for a matrix, so its rows and columns become axes."""
    if not (isinstance(dtype, np.dtype) and element_of(dtype)):
        inner = dtype.type.shape if isinstance(dtype, type) and issubclass(dtype, Matrix) else ()
        shape, dtype = shape + inner, storable(float if inner else dtype)
    if min(shape, default=0) < 0:
        raise ValueError(f"a shape cannot be negative: {shape}")
    memory = device.allocate(math.prod(shape) * dtype.itemsize, (shape, dtype))
    return DeviceArray(memory, shape, views.dense(shape, dtype.itemsize), 0, dtype)


def upload(device: Driver, array: np.ndarray, dtype: np.dtype[Any]) -> DeviceArray:
    result = allocate(device, array.shape, dtype)
    if array.size:
        device.upload(result._memory, 0, as_bytes(array.astype(dtype, order="C", copy=False)))
    return result


def cleared(array: DeviceArray) -> DeviceArray:
    """A new array, set to zeros."""
    if size := array._words()[1]:
        array._memory.device.queue(Clear((array._memory,), size))
    return array
