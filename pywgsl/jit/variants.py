"""A kernel that another calls with a `Const` which is only known at run time."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .. import ir
from ..backends.python.numbers import held
from ..caches import remember
from ..errors import CompileError, DeviceError
from ..frontend.arguments import Argument, ElementArgument, Signature, TupleArgument
from ..frontend.source import code_of
from ..frontend.values import (
    Hole,
    Tree,
    Value,
    describe,
    is_static,
    key_of,
    leaves,
    map_leaves,
    parts_of,
    type_of,
)
from ..frontend.variants import Deferred, Inlined
from ..language.datatypes import ArrayType, Type, array_of
from ..language.elements import dtype_of
from ..language.primitive import host_value
from ..runtime.array import DeviceArray, upload
from ..runtime.commands import calling
from ..runtime.device import Driver
from .parameters import Constant, Gathered
from .stand_ins import stand_in

if TYPE_CHECKING:
    from .kernel import Kernel

TRIED = (1, 2, 16, 256, 3)
"""Values for the constants, with which to find out what a kernel returns."""
MAX_VARIANTS = 512


@dataclass(eq=False)
class Variants:
    """What host code calls, as the `run` of an `ir.Variant`."""

    is_stored_as_data = True
    kernel: Kernel
    signature: Signature
    """It is right but for the constants that vary."""
    varying: dict[int, Value]
    """By position, the value of each of those parameters, with a variable for each number."""
    constants: list[ir.Var]
    template: Value = None
    types: Sequence[Type] = ()
    known: dict[Any, Any] = field(default_factory=dict)

    def signature_for(self, numbers: Sequence[Any], boxed: frozenset[int]) -> Signature:
        given = (host_value(x, var.type) for x, var in zip(numbers, self.constants, strict=True))
        positions = itertools.count(len(self.constants))

        def placed(argument: Argument) -> Argument:
            if isinstance(argument, TupleArgument):
                return argument._replace(items=tuple(map(placed, argument.items)))
            if isinstance(argument, Type) and next(positions) in boxed:
                return ElementArgument(array_of(argument, 0), argument)
            return argument

        arguments = list(map(placed, self.signature.arguments))
        for k, open_value in self.varying.items():
            value = map_leaves(
                open_value, "", lambda x, _: next(given) if isinstance(x, ir.Var) else x
            )
            name, parameter = self.kernel._interface.parameters[k]
            arguments[k] = parameter.take(value, name, Gathered({}))
        return self.signature._replace(arguments=tuple(arguments))

    def compiled_for(self, numbers: Sequence[Any], boxed: frozenset[int]) -> Any:
        compiled = self.kernel._compiled_for(self.signature_for(numbers, boxed))
        own = compiled.template
        if own is not None and key_of(_general(own)) != key_of(self.template):
            raise TypeError(
                f"what `{self.kernel.__name__}` returns depends on a `Const` that is only known at "
                "run time; branch on that, or have it fill an array that it is passed"
            )
        return compiled

    def __call__(self, device: Driver, boxed: frozenset[int], *args: Any) -> Any:
        kernel, count = self.kernel, len(self.constants)
        compiled = self.known.get(key := (boxed, repr(args[:count])))
        if compiled is None or not compiled.still_valid():
            compiled = self.compiled_for(args[:count], boxed)
            remember(self.known, key, compiled, MAX_VARIANTS)
        captured = [fetch() for fetch in compiled.captured]
        if any(each.device is not device for each in captured):
            raise DeviceError(f"`{kernel.__name__}` reaches arrays that are not on {device}")
        with calling(kernel.__name__, None, compiled.still_valid, compiled.obstacle):
            results = compiled.results(device, *args[count:], *captured)
        pairs = zip(_with_numbers(compiled.template, results), self.types, strict=False)
        return [_as(device, *pair) for pair in pairs]


def deferred_call(kernel: Kernel, values: Sequence[Value], signature: Signature) -> Inlined:
    """`signature` is right but for those constants."""
    parameters = kernel._interface.parameters
    varying = {
        k: values[k]
        for k, (_, x) in enumerate(parameters)
        if isinstance(x, Constant) and not is_static(values[k])
    }
    constants = [x for value in varying.values() for x in leaves(value) if isinstance(x, ir.Var)]
    for k in varying:
        if not _is_data(values[k]):
            raise CompileError(
                f"`{parameters[k][0]}` of `{kernel.__name__}` is a `Const`, and cannot be "
                f"{describe(values[k])} that is only known at run time",
                "Pass numbers, or tuples or records of them.",
            )
    run = Variants(kernel, signature, varying, constants)
    if constants:
        model = _model(kernel, lambda k: run.signature_for([k] * len(constants), frozenset()))
    else:
        model = kernel._compiled_for(signature)
    run.template = model and _general(model.template)
    kinds = _with_numbers(model.template, model.result_types) if model else []
    run.types = [each if isinstance(each, Type) else cast(Type, type_of(each)) for each in kinds]
    inputs = [x for pair in zip(values, signature.arguments, strict=True) for x in _inputs(*pair)]
    deferred = Deferred(run, constants, inputs, run.template, run.types)
    return Inlined(deferred=deferred, guards=model.guards if model else None)


class Separate:
    """A kernel that its callers do not inline. It is compiled once, however often they call it."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.__name__ = kernel, kernel.__name__

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.kernel(*args, **keywords)

    def _made_of(self) -> Any:
        return self.kernel

    def _inside_kernel(self, args: Sequence[Any], keywords: dict[str, Any], on_host: bool) -> Any:
        values = (interface := self.kernel._interface).bind(*args, **keywords)
        return deferred_call(self.kernel, values, interface.take(list(map(stand_in, values)))[0])


def _general(template: Value) -> Value:
    """A number that one variant knows at compile time may be another in the next."""
    return map_leaves(template, "", lambda x, _: Hole(found) if (found := type_of(x)) else x)


def _with_numbers(template: Value, values: Sequence[Any]) -> list[Any]:
    """What goes into each hole of the general template, given what goes into its own."""
    remaining = iter(values)
    return [
        next(remaining) if isinstance(leaf, Hole) else leaf
        for leaf in leaves(template)
        if type_of(leaf)
    ]


def _is_data(value: Value) -> bool:
    parts = (parts_of(value) or {}).values()
    return is_static(value) or (not isinstance(value, Tree) and all(map(_is_data, parts)))


def _inputs(value: Value, argument: Argument) -> Iterator[tuple[Value, Type]]:
    if isinstance(argument, TupleArgument):
        for pair in zip((parts_of(value) or {}).values(), argument.items, strict=True):
            yield from _inputs(*pair)
    elif isinstance(argument, Type):
        yield value, argument


def _model(kernel: Kernel, signature_for: Callable[[int], Signature]) -> Any:
    """One variant, which shows what all return; None if they return nothing."""
    code = code_of(kernel._function)
    if not isinstance(code.node, ast.Lambda):
        if not any(isinstance(node, ast.Return) and node.value for node in code.nodes):
            return None
    errors = []
    for number in TRIED:
        try:
            compiled = kernel._compiled_for(signature_for(number))
            if compiled.template is not None:
                return compiled
        except Exception as error:  # which may be the kernel's own answer to that number
            errors.append(error)
    raise CompileError(
        f"`{code.name}` gets a `Const` that is only known at run time, and what it returns cannot "
        f"be found out with any of {TRIED} for that",
        "Have it fill an array that it is passed."
        + "".join(f" One try gave: {x}" for x in errors[:1]),
    )


def _as(device: Driver, value: Any, type: Type) -> Any:
    """A number may be on the device in one variant, and on the host in another."""
    if isinstance(value, DeviceArray) == isinstance(type, ArrayType):
        return value if isinstance(value, DeviceArray) else held(value, type, True)
    if isinstance(value, DeviceArray):
        return held(value.components.numpy()[()], type, True)
    element = cast(ArrayType, type).element
    return upload(device, np.asarray(value), dtype_of(element.scalar))
