"""A kernel's parameters as a whole: binds a call's arguments, and tells which kind they are."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, TypeVar

from ..errors import CompileError
from ..frontend.arguments import Signature
from ..frontend.source import code_of
from ..ir.source import Code, Span
from ..language.annotations import annotations_of
from ..language.datatypes import BOOL, F32, I32, I32_MAX, I32_MIN, Type
from ..language.elements import element_named_by
from ..runtime.array import DeviceArray
from ..runtime.selection import chosen
from .parameters import (
    ArrayParameter,
    BadAnnotation,
    Constant,
    Gathered,
    Operand,
    Optional,
    Parameter,
    Record,
    parameter_for,
)


class Interface:
    """A kernel's parameters, once its annotations and what `specialize` chose are read."""

    def __init__(
        self, function: FunctionType, nearby: Mapping[str, Any], choices: dict[str, Any]
    ) -> None:
        self.function = function
        self.signature = inspect.signature(function, follow_wrapped=False)
        self.parameters: list[tuple[str, Parameter]] = []
        self.fixed: dict[str, Any] = {}
        self.types: dict[Any, Type] = {}
        self.generic_scalars = False
        self.settable: dict[str, bool] = {}
        """What `specialize` takes, each with whether it has to be a string."""
        self.choices, self.unused = choices, set(choices)
        annotations = annotations_of(function, nearby)
        for position, (name, declared) in enumerate(self.signature.parameters.items()):
            try:
                is_self = not position and name in ("self", "cls") and bool(self.code.owner)
                self.parameters.append((name, self.read(declared, annotations.get(name), is_self)))
            except BadAnnotation as bad:
                raise self.error(position, bad) from None
            except RecursionError:
                endless = BadAnnotation(f"the type of `{name}` contains itself", "Use an array.")
                raise self.error(position, endless) from None
        if self.unused:
            raise TypeError(
                f"`{self.code.name}` has no parameter or type variable called {min(self.unused)!r}"
            )
        kept = [x for x in self.signature.parameters.values() if x.name not in self.fixed]
        self.free = inspect.Signature(kept)
        """What a call passes."""
        self.bind = _binder(function, self.signature, kept, self.fixed)
        is_plain = not self.fixed and all(x.kind <= x.POSITIONAL_OR_KEYWORD for x in kept)
        self.positional = len(kept) if is_plain else None
        """So many arguments, and no keywords, are their own values."""
        self.recognise = _recogniser([None if x in self.fixed else y for x, y in self.parameters])
        self.recognised: dict[Any, tuple[Any, Any]] = {}
        """For each key of `recognise`, whether its program is still valid, and what runs it."""

    @property
    def code(self) -> Code:
        """Found only when it is needed, since a kernel from the disk cache is never parsed."""
        return code_of(self.function)

    def error(self, position: int, bad: BadAnnotation) -> CompileError:
        return CompileError(
            *bad.args, (Span(self.code, self.code.parameters[position]).location(),)
        )  # type: ignore[call-arg]

    def read(self, declared: inspect.Parameter, annotation: Any, is_self: bool) -> Parameter:
        name = declared.name
        if declared.kind is declared.VAR_KEYWORD:
            raise BadAnnotation("a kernel cannot take `**` arguments", "Name each one.")
        parameter = (
            Constant(object) if is_self else parameter_for(annotation, name, self.note_variable)
        )
        if declared.kind is declared.VAR_POSITIONAL:
            parameter = Record(tuple, [parameter], any_length=True)
        self.settable[name] = isinstance(parameter, Constant) and parameter.expected is str
        if name in self.choices:
            self.unused.discard(name)
            choice = self.choices[name]
            if not isinstance(parameter, Constant) and not (
                choice is None and isinstance(parameter, Optional)
            ):
                return parameter_for(choice, name, self.note_variable)
            self.fixed[name] = choice
        return parameter

    def note_variable(self, variable: TypeVar, scalar: bool) -> None:
        self.generic_scalars |= scalar
        self.settable[variable.__name__] = False
        if (name := variable.__name__) in self.choices:
            self.unused.discard(name)
            if (element := element_named_by(self.choices[name])) is None:
                raise TypeError(f"`{name}` must be a type such as f32, not {self.choices[name]!r}")
            self.types[variable] = element

    def take(self, values: Any) -> tuple[Signature, Gathered]:
        pairs, types = list(zip(self.parameters, values, strict=True)), self.types.copy()
        if self.generic_scalars:  # arrays decide a type variable, wherever they stand
            guesses: dict[Any, Type] = {}
            survey = Gathered(types, guesses)
            for (name, parameter), value in pairs:
                parameter.take(value, name, survey)
            types = guesses | types
        call = Gathered(types)
        kinds = [parameter.take(value, name, call) for (name, parameter), value in pairs]
        return Signature(tuple(kinds), tuple(types.items())), call

    def arguments(self, values: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The call that `bind` turns into these values, with its defaults written out."""
        pairs = zip(self.signature.parameters, values, strict=False)
        bound = inspect.BoundArguments(self.free, {x: y for x, y in pairs if x not in self.fixed})
        return bound.args, bound.kwargs

    def examples(self) -> list[Any]:
        values = []
        for position, (name, parameter) in enumerate(self.parameters):
            default = self.fixed.get(name, self.signature.parameters[name].default)
            known = name in self.fixed or (
                default is not inspect.Parameter.empty and default is not None
            )
            try:
                values.append(
                    default
                    if known or (isinstance(parameter, Constant) and default is None)
                    else parameter.example(name, self.types)
                )
            except BadAnnotation as bad:
                raise self.error(position, bad) from None
        return values


def _binder(
    function: FunctionType,
    signature: inspect.Signature,
    kept: list[inspect.Parameter],
    fixed: dict[str, Any],
) -> Any:
    """A function with the kernel's parameters that returns their values.

    Python then binds the arguments itself: several times faster than `inspect`, in its own words.
    """
    bare = [each.replace(annotation=each.empty, default=each.empty) for each in kept]
    bind = eval(
        _binder_code(str(inspect.Signature(bare))[1:-1], tuple(signature.parameters)), dict(fixed)
    )
    defaults = [each for each in kept if each.default is not each.empty]
    bind.__defaults__ = tuple(
        each.default for each in defaults if each.kind is not each.KEYWORD_ONLY
    )
    bind.__kwdefaults__ = {
        each.name: each.default for each in defaults if each.kind is each.KEYWORD_ONLY
    }
    bind.__qualname__ = function.__qualname__
    return bind


@functools.lru_cache(maxsize=1024)
def _binder_code(parameters: str, names: tuple[str, ...]) -> Any:
    return compile(
        f"lambda {parameters}: ({''.join(f'{name}, ' for name in names)})", "<arguments>", "eval"
    )


_SCALARS: dict[Any, str] = {
    F32: "type({0}) is float",
    I32: f"type({{0}}) is int and {I32_MIN} <= {{0}} <= {I32_MAX}",
    BOOL: "type({0}) is bool",
}


@functools.lru_cache(maxsize=1024)
def _function(source: str) -> Any:
    return eval(source, {"DeviceArray": DeviceArray, "chosen": chosen.get})


def _recogniser(parameters: Sequence[Parameter | None]) -> Callable[..., Any]:
    """A quick function from a call's values to a key, and the program's inputs.

    The key is for their kind and the chosen device. There is none unless they are device arrays
    and plain scalars, which need no converting.
    """
    tests, keys, inputs = [], ["chosen()"], []
    for position, parameter in enumerate(parameters):
        name = f"p{position}"
        if parameter is None:  # which is fixed
            continue
        if isinstance(parameter, Constant):
            tests.append(f"type({name}) in (int, str, bool)")
            keys += name, f"type({name})"
            continue
        inputs.append(name)
        if isinstance(parameter, ArrayParameter):
            tests.append(f"type({name}) is DeviceArray")
            keys.append(f"{name}._key or {name}._layout_key()")
        elif isinstance(parameter, Operand):
            tests.append(f"(type({name}) in (DeviceArray, float) or {_SCALARS[I32].format(name)})")
            keys.append(
                f"{name}._key or {name}._layout_key() if type({name}) is DeviceArray else "
                f"type({name})"
            )
        else:
            tests.append(_SCALARS.get(vars(parameter).get("type"), "False").format(name))
    names = ", ".join(f"p{position}" for position in range(len(parameters)))
    result = ", ".join(f"({''.join(f'{x}, ' for x in part)})" for part in (keys, inputs))
    return _function(f"lambda {names}: ({result}) if {' and '.join(['True', *tests])} else None")
