"""`ArrayFunction`: one source, which a kernel inlines and which queues its work outside one."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Annotated, Any, TypeAlias, TypeVar, cast

import numpy as np

from ..bulk import creation
from ..errors import CompileError
from ..frontend.values import AnyArray, describe
from ..frontend.variants import Inlined
from ..jit.kernel import Kernel
from ..jit.planning import Planner
from ..language.annotations import annotations_of
from ..language.datatypes import I64
from ..language.types import Const
from ..runtime.array import DeviceArray
from ..runtime.commands import calling
from ..runtime.contexts import setting
from ..runtime.selection import chosen, current_device, use_device
from ..runtime.tensors import host_array
from ._dtypes import narrowest, result_type

F = TypeVar("F", bound=Callable[..., Any])

# The annotations that say what is uploaded outside a kernel.
Array: TypeAlias = Annotated[Any, "an array"]
Operand: TypeAlias = Annotated[Any, "an array or a number"]
Arrays: TypeAlias = Annotated[Any, "arrays"]
Axes: TypeAlias = Const[Any]
DType: TypeAlias = Const[Any]
Device: TypeAlias = Const[Any]

_NUMBERS = int, float, complex, np.generic


def on_device(value: Any, dtype: Any = None) -> DeviceArray:
    """On the current device, unless it is on one. 64-bit floats lose half of their bits."""
    if type(value) is DeviceArray:
        return value
    if isinstance(value, _NUMBERS):
        return creation.full((), value, result_type(value) if dtype is None else dtype)
    array = host_array(value)
    if array is None and not isinstance(value, (list, tuple, range)):
        raise TypeError(f"an array is needed, not {type(value).__name__}")
    if dtype is None:
        found = (np.asarray(value) if array is None else array).dtype
        if array is not None or found.kind != "i":
            dtype = narrowest(found)
    return creation.asarray(value if array is None else array, dtype)


def _operand(value: Any) -> Any:
    if type(value) is int and value > I64.limits[1]:
        return np.uint64(value) if value < 2**64 else float(value)
    if isinstance(value, np.generic) and type(value) is not np.uint64:
        return value.item()
    return value if value is None or isinstance(value, _NUMBERS) else on_device(value)


def _each_on_device(values: Any) -> tuple[DeviceArray, ...]:
    return tuple(map(on_device, values))


def _listed(value: Any) -> Any:
    return tuple(map(_listed, value)) if isinstance(value, list) else value


_CONVERSIONS: dict[Any, Callable[[Any], Any]] = {
    Array: on_device,
    Operand: _operand,
    Arrays: _each_on_device,
}


def arrays_in(values: Any) -> list[DeviceArray]:
    nested = (x if isinstance(x, (tuple, list)) else (x,) for x in values)
    return [x for each in nested for x in each if type(x) is DeviceArray]


class ArrayFunction:
    """Outside a kernel it is compiled as one if it `is_program`, and else runs as Python."""

    __name__: str

    def __init__(self, function: FunctionType, is_program: bool) -> None:
        functools.update_wrapper(self, function)
        self._function, self._is_program = function, is_program
        self._planner = Planner(self._run, function.__name__, eager=False)
        self.in_pieces: Callable[..., Any] | None = None
        """What to call instead if an array is too large for one binding. It may return None."""

    def __repr__(self) -> str:
        return f"<array function {self.__name__}>"

    def __reduce__(self) -> str:
        return self.__name__

    def _made_of(self) -> Any:
        """pywgsl's version is in every key of the disk cache."""
        return self.__module__

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self)

    @property
    def _usage(self) -> str:
        plain = (x.replace(annotation=x.empty) for x in self._signature.parameters.values())
        return f"{self.__name__}{inspect.Signature(list(plain))}"

    def __get__(self, instance: Any, owner: Any = None) -> ArrayFunction:
        """With this, `help` shows it as a function. Like a built-in, it is never bound."""
        return self

    @functools.cached_property
    def _kinds(self) -> dict[str, Any]:
        return annotations_of(self._function)

    @functools.cached_property
    def _kernel(self) -> Kernel:
        """Of a copy that has this one's name, since several may share their source."""
        own = self._function
        named = FunctionType(own.__code__, own.__globals__, argdefs=own.__defaults__)
        functools.update_wrapper(named, own)
        del named.__dict__["__wrapped__"]
        named.__name__, named.__kwdefaults__ = self.__name__, own.__kwdefaults__
        named.__dict__["is_array_function"] = True
        return Kernel(named, {})

    def _inside_kernel(self, args: Sequence[Any], keywords: dict[str, Any], on_host: bool) -> Any:
        for name, value in self._signature.bind(*args, **keywords).arguments.items():
            if self._kinds.get(name) == Array and not isinstance(value, AnyArray):
                raise TypeError(f"`{name}` must be an array, not {describe(value)}")
        return Inlined(self._function, args, keywords, is_array_function=True)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._planner(args, keywords)

    def _run(self, args: Any, keywords: dict[str, Any]) -> Any:
        try:
            bound = self._signature.bind(*args, **keywords)
        except TypeError as error:
            raise TypeError(f"`{self._usage}` cannot be called like this: {error}") from None
        given, device = bound.arguments, bound.arguments.pop("device", None)
        if device is None:
            device = next((x.device for x in arrays_in(given.values())), None) or current_device()
        else:
            with use_device(device) as device:
                pass
        with setting(chosen, device), calling(self.__name__, (args, keywords)):
            for name, value in given.items():
                given[name] = _CONVERSIONS.get(self._kinds.get(name), _listed)(value)
            try:
                result = self.in_pieces and self.in_pieces(self, *bound.args, **bound.kwargs)
                return self._evaluate(bound.args, bound.kwargs) if result is None else result
            except (CompileError, ValueError, IndexError, TypeError, OverflowError) as error:
                raise self._explained(error, given.values()) from None

    def _evaluate(self, args: Any, keywords: dict[str, Any]) -> Any:
        if not self._is_program:
            return self._function(*args, **keywords)
        return self._kernel._run(self._kernel._interface.bind(*args, **keywords), None)

    def _explained(self, error: Exception, values: Any) -> Exception:
        """With the shapes, and without a line of the library."""
        if isinstance(error, CompileError):
            refusal = TypeError(f"`{self.__name__}` cannot take these arguments: {error.cause}")
            error = error.reason or refusal
        error.__dict__.pop("__notes__", None)
        wide = [x.dtype for x in arrays_in(values) if narrowest(x.dtype) != x.dtype]
        if wide and isinstance(error, TypeError):
            return TypeError(
                f"`{self.__name__}` cannot compute with a device array of {wide[0]}; convert it "
                f"with `.astype(np.{narrowest(wide[0])})`"
            )
        shapes = " and ".join(str(each.shape) for each in arrays_in(values)[:4])
        if shapes and isinstance(error, ValueError) and not re.search(r"\(\d*,|\(\)", str(error)):
            return type(error)(f"{error}; `{self.__name__}` was given {shapes}")
        return error


def program(function: F) -> F:
    """Decorate an array function that has loops, or that gains by being fused."""
    return cast(F, ArrayFunction(cast(FunctionType, function), True))


def composite(function: F) -> F:
    """Decorate one that only takes views and calls others, and so needs no compiling."""
    return cast(F, ArrayFunction(cast(FunctionType, function), False))
