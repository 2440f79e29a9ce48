"""Reads a kernel's annotations, and checks each call's arguments against them."""

from __future__ import annotations

import numbers
import operator
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ..backends.python.numbers import held
from ..errors import counted
from ..frontend.arguments import Argument, ConstArgument, ElementArgument, TupleArgument
from ..frontend.values import (
    as_record,
    assemble,
    field_names,
    key_of,
    leaves,
    map_leaves,
    parts_of,
    record_class,
    type_of,
    users_class,
)
from ..language.annotations import Unresolved, annotations_of
from ..language.datatypes import (
    BOOL,
    C64,
    F32,
    I32,
    I32_MAX,
    I32_MIN,
    I64,
    StructType,
    Type,
    array_of,
    widens_to,
)
from ..language.elements import (
    dtype_of,
    element_named_by,
    element_of,
    is_record_class,
    type_named_by,
)
from ..language.primitive import host_value
from ..language.types import COMPILE_TIME, ArrayND
from ..language.vectors import CLASSES, Composite
from ..runtime.array import DeviceArray, storable
from ..runtime.tensors import host_array
from .stand_ins import StandIn, example_array


class BadAnnotation(Exception):
    """Its arguments are the cause and the hint of a CompileError."""


class ArrayArgument(NamedTuple):
    name: str
    array: Any
    """A DeviceArray, or a NumPy array over `given`."""
    element: Type
    given: Any


class Gathered:
    """What is gathered from one call's arguments."""

    __slots__ = ("guesses", "inputs", "types")

    def __init__(self, types: dict[Any, Type], guesses: dict[Any, Type] | None = None) -> None:
        self.types = types
        self.guesses = guesses
        """If given, scalars only suggest a type for their type variable, here."""
        self.inputs: list[Any] = []
        """The numbers and each `ArrayArgument`, in the order of the program's parameters."""

    @property
    def arrays(self) -> list[ArrayArgument]:
        return [each for each in self.inputs if type(each) is ArrayArgument]


class Parameter:
    def take(self, value: Any, name: str, call: Gathered) -> Argument:
        raise NotImplementedError

    def example(self, name: str, types: dict[Any, Type]) -> Any:
        """A value of this kind, for compiling without a call."""
        raise NotImplementedError


def _open(name: str, example: str) -> BadAnnotation:
    return BadAnnotation(
        f"there is a shader for each `{name}`, so one has to be chosen",
        f"Write `.specialize({name}={example}).wgsl`.",
    )


def _chosen(element: Any, types: dict[Any, Type]) -> Type:
    if isinstance(element, TypeVar) and element not in types:
        raise _open(element.__name__, "f32")
    return types.get(element, element)


def _bind(variable: Any, found: Type, name: str, call: Gathered) -> Type:
    allowed = [type_named_by(each) for each in variable.__constraints__]
    if allowed and found not in allowed:
        raise TypeError(f"`{name}` must hold {' or '.join(map(str, allowed))}, not {found}")
    return call.types.setdefault(variable, found)


class Constant(Parameter):
    def __init__(self, expected: Any) -> None:
        self.expected = expected

    def take(self, value: Any, name: str, call: Gathered) -> Argument:
        expected = self.expected
        if type(value) is not expected:
            if expected in (int, float, bool) or (
                type_named_by(expected) and not isinstance(value, type)
            ):
                value = _scalar(value, type_named_by(expected) or F32, name, wide=expected is int)
                value = value if expected in (int, float, bool) else expected(value)
            elif expected is str and not isinstance(value, str):
                raise TypeError(f"`{name}` must be a str, not {type(value).__name__}")
            elif isinstance(value, list):
                value = tuple(value)
        if any(isinstance(each, Composite) for each in leaves(value)):
            # Its owner may change it before the last shader is compiled.
            value = map_leaves(value, "", lambda x, _: x.copy() if isinstance(x, Composite) else x)
        return ConstArgument(value, key_of(value), expected is np.int64)

    def example(self, name: str, types: dict[Any, Type]) -> Any:
        raise _open(name, "...")


class Scalar(Parameter):
    def __init__(self, type: Any) -> None:
        self.type = type
        self.kind = None if isinstance(type, TypeVar) else type.loaded
        self.plain = {F32: float}.get(type)

    def take(self, value: Any, name: str, call: Gathered) -> Argument:
        kind = self.kind
        if type(value) is DeviceArray and not value.shape and not value.dtype.names:
            own = element_of(value.dtype)
            widens = kind and own and widens_to(own.loaded, kind)
            array = cast(
                Any, ArrayParameter(own if widens else self.type, 0).take(value, name, call)
            )
            return ElementArgument(array, kind or array.element.loaded)
        if kind is None:
            value = plain_number(value)
            own = type_of(value) or type_named_by(getattr(value, "dtype", None))
            own = I32 if own is I64 else own
            own = own or (I32 if isinstance(value, numbers.Integral) else F32)
            if call.guesses is not None:
                call.guesses[self.type] = F32 if call.guesses.get(self.type) == F32 else own
                return own
            kind = _bind(self.type, call.types[self.type], name, call).loaded
        elif self.type.packed and self.type is not BOOL:
            value = _narrow(value, self.type, name)
        value = value if type(value) is self.plain else held(_scalar(value, kind, name), kind, True)
        call.inputs.append(value)
        return kind

    def example(self, name: str, types: dict[Any, Type]) -> Any:
        return CLASSES[_chosen(self.type, types).loaded](0)


def _narrow(value: Any, type: Type, name: str) -> Any:
    value = _scalar(value, type.loaded, name)
    if type.loaded is I32 and not type.scalar.limits[0] <= value <= type.scalar.limits[1]:
        raise OverflowError(f"`{name}` is {value}, which does not fit in {type}")
    with np.errstate(over="ignore"):
        return CLASSES[type](value).item()


def plain_number(value: Any) -> Any:
    """NumPy's 64-bit scalars, such as a mean, as the Python numbers that they stand for."""
    return value.item() if isinstance(value, np.float64 | np.int64 | np.complex128) else value


def _scalar(value: Any, type: Type, name: str, wide: bool = False) -> Any:
    """`value` as the `host_value` of `type`."""
    if value.__class__ is int and type == I32 and I32_MIN <= value <= I32_MAX:
        return value
    if type.shape:
        given = np.asarray(value)
        if given.shape != type.shape or given.dtype.kind not in (
            "biuf" if type.scalar == F32 else "biu"
        ):
            raise TypeError(
                f"`{name}` must be a {type}, or numbers of shape {type.shape}, not {value!r}"
            )
        return CLASSES[type](given)
    if getattr(value, "shape", None) == () and not isinstance(value, DeviceArray):
        value = value.item()
    if not isinstance(
        value, {F32: numbers.Real, C64: numbers.Complex}.get(type.scalar, numbers.Integral)
    ):
        hint = "; convert it with int()" if isinstance(value, numbers.Real) else ""
        if getattr(value, "shape", None):
            hint = f"; annotate it `Array[{type}]` to pass an array"
        raise TypeError(f"`{name}` must be {type}, not {value.__class__.__name__}{hint}")
    low, high = type.scalar.limits
    if type not in (F32, C64) and not wide and not low <= operator.index(value) <= high:  # type: ignore[arg-type]
        raise OverflowError(f"`{name}` is {value}, which does not fit in {type}")
    return host_value(value, type)


class ArrayParameter(Parameter):
    def __init__(self, element: Any, rank: int | None) -> None:
        self.element, self.rank = element, rank

    def take(self, value: Any, name: str, call: Gathered) -> Argument:
        array = value if type(value) in (DeviceArray, StandIn) else host_array(value)
        if array is None:
            hint = ", or a tuple of several" * isinstance(value, list | dict)
            raise TypeError(
                f"`{name}` must be an array, not {type(value).__name__}; pass a NumPy array, a "
                f"tensor or a DeviceArray{hint}"
            )
        own, element = (
            element_of(storable(array.dtype)) if not array.dtype.hasobject else None,
            self.element,
        )
        if type(array) is StandIn:
            own = array.element
        elif own is I64 and type(array) is not DeviceArray:
            own = I64 if call.types.get(element, element) is I64 else I32
        if isinstance(element, StructType) and array.dtype == element.dtype:
            own = element
        if own and not isinstance(element, Type):
            element = own if element is Any else _bind(element, own, name, call)
        if own != element and not (own and own is element.scalar):
            raise self.wrong_dtype(array, element, name)
        inner = () if own == element else element.shape
        if inner and type(array) is StandIn:
            raise TypeError(
                f"`{name}` must hold {element}, not {own}; from a kernel, pass "
                f"`{name}.view({element})`, without the axis of length 1 that this leaves"
            )
        if (inner and array.shape[-len(inner) :] != inner) or self.rank not in (
            None,
            array.ndim - len(inner),
        ):
            axes = ["..."] if self.rank is None else [f"n{axis}" for axis in range(self.rank)]
            wanted = ", ".join(map(str, (*axes, *inner))) + "," * (len(axes) + len(inner) == 1)
            raise TypeError(
                f"`{name}` must have the shape ({wanted}), not {_shape_of(array)}; reshape "
                f"it, or annotate it `{_annotation_for(array.ndim - len(inner))}[{element}]`"
            )
        call.inputs.append(ArrayArgument(name, array, element, value))
        return array_of(element, array.ndim - len(inner))

    def wrong_dtype(self, array: Any, element: Any, name: str) -> TypeError:
        if isinstance(element, StructType) or (array.dtype.names and element is Any):
            record = str(element) if element is not Any else "Record"
            return TypeError(
                f"`{name}` must be laid out as `pywgsl.dtype({record})`, not {array.dtype}; make "
                f"it with that dtype, or convert it with `.astype(pywgsl.dtype({record}))`"
            )
        if isinstance(array, StandIn):
            return TypeError(
                f"`{name}` must hold {element}, not {array.element}"
                + "; an int64 host array is only an `Array[i64]` where it is annotated so"
                * (element is I64)
            )
        known = isinstance(element, Type)
        wanted = dtype_of(element.scalar if known else C64 if array.dtype.kind == "c" else F32).name
        fix = f"`np.asarray({name}, np.{wanted})`, or `.to(torch.{wanted})` for a tensor"
        if isinstance(array, DeviceArray):
            fix = f"`asarray({name}, np.{wanted})`"
        if (
            array.dtype.kind == "c" and wanted != "complex64"
        ):  # a cast would drop the imaginary part
            return TypeError(
                f"`{name}` must hold {element}, not {array.dtype}; annotate it "
                f"`Array[complex]`, or pass `{name}.real`"
            )
        expected = (
            element.scalar if known else "integers, bools, complex64 or floats of up to 32 bits"
        )
        return TypeError(
            f"`{name}` must hold {expected}, not {array.dtype}; make it with that dtype, or if the "
            f"kernel only reads it, convert it with {fix}"
        )

    def example(self, name: str, types: dict[Any, Type]) -> Any:
        if self.rank is None or self.element is Any:
            raise _open(name, "Array2D[f32]")
        element = _chosen(self.element, types)
        return example_array(element, self.rank)


def _shape_of(array: Any) -> str:
    is_real = not isinstance(array, StandIn)
    return str(tuple(array.shape)) if is_real else f"one of rank {array.ndim}"


def _annotation_for(rank: int) -> str:
    return "Array" if rank == 1 else f"Array{rank}D" if 1 < rank <= 5 else "ArrayND"


class Record(Parameter):
    """A tuple, named tuple or frozen dataclass. If `any_length`, its one item repeats."""

    def __init__(self, cls: type, items: Sequence[Parameter], any_length: bool = False) -> None:
        self.cls, self.items, self.any_length = cls, items, any_length
        self.fields = field_names(cls)

    def take(self, value: Any, name: str, call: Gathered) -> Argument:
        extra = set(getattr(value, "__dict__", ())) - set(self.fields or ())
        value, own = as_record(value), users_class(self.cls)
        named = self.fields and field_names(type(value)) and not isinstance(value, own)
        plain = isinstance(value, tuple | list) and issubclass(self.cls, tuple) and not named
        if not plain and not isinstance(value, own):
            raise TypeError(f"`{name}` must be a {self.cls.__name__}, not {type(value).__name__}")
        if self.fields and extra:
            raise TypeError(f"`{name}` has attributes that are no fields of {self.cls.__name__}")
        values = value if plain else list((parts_of(value) or {}).values())
        items = [self.items[0]] * len(values) if self.any_length else self.items
        if len(values) != len(items):
            raise TypeError(f"`{name}` must have {counted(len(items), 'item')}, not {len(values)}")
        labels = (
            [f".{x}" for x in self.fields] if self.fields else [f"[{k}]" for k in range(len(items))]
        )
        taken = [
            item.take(each, name + label, call)
            for item, each, label in zip(items, values, labels, strict=True)
        ]
        return TupleArgument(
            type(value) if self.fields and isinstance(value, own) else self.cls, tuple(taken)
        )

    def example(self, name: str, types: dict[Any, Type]) -> Any:
        if self.any_length:
            raise _open(name, "tuple[int, int]")
        return assemble(self.cls, [item.example(name, types) for item in self.items])


class Operand(Parameter):
    """`Any`: an array of any rank and dtype, a scalar of any type, a string, None or a tuple."""

    def take(self, value: Any, name: str, call: Gathered) -> Argument:
        value = plain_number(value)
        if value is None or isinstance(value, str):
            return ConstArgument(value, value)
        if isinstance(value, np.generic) and (narrow := element_of(value.dtype)) and narrow.packed:
            value = value.item()
        if own := type_of(value):
            if own is I32 and not I32_MIN <= value <= I32_MAX:
                own = I64
            return Scalar(own).take(value, name, call)
        if isinstance(record := as_record(value), tuple) or field_names(type(record)):
            return Record(type(record), [self] * len(parts_of(record) or ())).take(
                value, name, call
            )
        return ArrayParameter(Any, None).take(value, name, call)

    def example(self, name: str, types: dict[Any, Type]) -> Any:
        raise _open(name, "Array[f32]")


class Optional(Parameter):
    """`X | None`. Whether it is None is known at compile time."""

    def __init__(self, present: Parameter) -> None:
        self.present = present

    def take(self, value: Any, name: str, call: Gathered) -> Argument:
        return ConstArgument(None, None) if value is None else self.present.take(value, name, call)

    def example(self, name: str, types: dict[Any, Type]) -> Any:
        return self.present.example(name, types)


def _shown(annotation: Any) -> str:
    return str(getattr(annotation, "__name__", annotation))


def parameter_for(annotation: Any, name: str, found: Callable[[TypeVar, bool], None]) -> Parameter:
    """Calls `found` with each type variable, and whether a scalar has it."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)

    def inner(each: Any) -> Parameter:
        return parameter_for(each, name, found)

    if isinstance(annotation, Unresolved):
        raise BadAnnotation(
            f"the annotation of `{name}` cannot be evaluated: {annotation.reason}",
            "Import the names in it at run time, not only under TYPE_CHECKING.",
        )
    if origin is typing.Annotated:
        return Constant(arguments[0]) if COMPILE_TIME in arguments[1:] else inner(arguments[0])
    if isinstance(annotation, TypeVar):
        found(annotation, True)
        return Scalar(annotation)
    if annotation is Any or annotation is None:
        return Operand()
    if scalar := type_named_by(annotation):
        return Scalar(scalar)
    if isinstance(origin, type) and issubclass(origin, ArrayND):
        try:
            element = element_named_by(arguments[0])
        except TypeError as error:
            raise BadAnnotation(str(error), "") from None
        if isinstance(arguments[0], TypeVar):
            found(arguments[0], False)
        elif arguments[0] is not Any and not element:
            raise BadAnnotation(
                f"the elements of `{name}` cannot be {_shown(arguments[0])}",
                "Use a number such as f32, a vector, a matrix, a `NamedTuple` or a dataclass.",
            )
        return ArrayParameter(element or arguments[0], origin.rank)
    if origin is tuple:
        repeats = arguments[-1:] == (...,)
        return Record(tuple, [inner(each) for each in arguments if each is not ...], repeats)
    if (
        origin in (typing.Union, types.UnionType)
        and len(arguments) == 2
        and type(None) in arguments
    ):
        return Optional(inner(next(each for each in arguments if each is not type(None))))
    if is_record_class(annotation):
        annotations, cls = annotations_of(annotation), record_class(annotation)
        return Record(cls, [inner(annotations.get(field)) for field in field_names(cls) or ()])
    hint = f"Write `{name}: Array[f32]`, `{name}: float`, `{name}: int` or `{name}: Const[int]`."
    shown = _shown(annotation)
    if annotation in (str, Callable, typing.Callable) or origin is Callable:
        hint = f"It can only be known at compile time: write `{name}: Const[{shown}]`."
    raise BadAnnotation(f"a kernel cannot take `{name}` as `{shown}`", hint)
