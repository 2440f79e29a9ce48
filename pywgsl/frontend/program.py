"""The front end's entry: a kernel's parameters, and its body as a `Program`."""

from __future__ import annotations

import enum
import functools
import inspect
import numbers
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from .. import ir
from ..ir.source import Code, Span
from ..language.datatypes import ArrayType, Type
from ..language.vectors import Composite, type_named_by
from . import attributes, calls, comprehensions, expressions, loops, names, outside, patterns  # noqa: F401  (rules)
from .arguments import Argument, ConstArgument, Signature, TupleArgument
from .assignments import bind_name
from .builder import Builder
from .evaluator import Evaluator
from .helpers import check_definition, closure_of, declared_types, new_scope, specialise
from .launches import launching
from .source import code_of
from .statements import run
from .values import (
    ArrayRef,
    Grid,
    Hole,
    HostArray,
    Value,
    assemble,
    axis_labels,
    describe,
    field_names,
    type_of,
)

_ONE_LOOP = "A kernel is a prologue and one loop, such as `for i in threads(len(out)):`."


class Rejected(Exception):
    """For these compile-time values the kernel always raises the error that is its argument."""


def evaluate_kernel(
    function: FunctionType, signature: Signature, debugging: bool = False
) -> tuple[ir.Program, Callable[[], bool]]:
    """The program, and a test of whether the globals that it read are unchanged.

    A kernel that `functools.wraps` a function is described as that one, and its `*args` take the
    names of that one's parameters.
    """
    code, wrapped = code_of(function), inspect.unwrap(function)
    described = code_of(wrapped) if isinstance(wrapped, FunctionType) else code
    e = Evaluator(new_scope(code, function))
    b, host = e.b, e.host
    b.types, b.debugging = dict(signature.types), debugging
    host.name, host.span = function.__name__, Span(described, described.node)
    host.comment = (function.__doc__ or "").strip().partition("\n\n")[0]
    e.settings = _settings(code, described, signature)
    check_definition(e, code)
    for parameter, argument in zip(code.parameters, signature.arguments, strict=True):
        b.span, labels = Span(code, parameter), None
        if parameter is code.node.args.vararg and described is not code:
            labels = [each.arg for each in described.parameters]
        bind_name(e, parameter.arg, _argument(e, parameter.arg, argument, labels))
    run(e, code.body)
    if not e.launches:
        _without_loop(e)
    b.classes.verify()
    names.settle(host.body)
    for array in b.arrays:
        array.name = array.name or array.memory.name
    if b.has_breakpoint and not debugging:
        return evaluate_kernel(function, signature, debugging=True)
    return ir.Program(host), e.guards.checker()


def _argument(
    e: Evaluator, name: str, argument: Argument, labels: list[str] | None = None
) -> Value:
    if isinstance(argument, ConstArgument):
        return outside.admit(e.b, argument.value, name)
    if isinstance(argument, TupleArgument):
        outside.check_class(e.b, argument.cls)
        keys = field_names(argument.cls) or range(len(argument.items))
        parts = [
            labels[min(k, len(labels) - 1)] if labels else f"{name}_{key}"
            for k, key in enumerate(keys)
        ]
        return assemble(
            argument.cls, list(map(functools.partial(_argument, e), parts, argument.items))
        )
    e.host.params.append(var := ir.Var(name, argument, named=True))
    return measured(e.b, name, var) if isinstance(argument, ArrayType) else var


def measured(b: Builder, name: str, handle: ir.Var) -> HostArray:
    labels = enumerate(axis_labels(handle.type.rank))
    shape = tuple(b.bind(ir.Extent(handle, axis), f"{name}_{label}") for axis, label in labels)
    for length in shape:
        length.is_size = True
    return HostArray(name, handle, shape)


def _settings(code: Code, described: Code, signature: Signature) -> list[str]:
    """The compile-time arguments as `name=value`, in the same words on every run."""

    def shown(value: object) -> str:
        if fields := getattr(value, "_fields", None):
            listed = ", ".join(f"{name}={shown(getattr(value, name))}" for name in fields)
            return f"{type(value).__name__}({listed})"
        if isinstance(value, tuple):
            return f"({', '.join(map(shown, value))}{',' * (len(value) == 1)})"
        if value is None or isinstance(value, str | numbers.Number | enum.Enum | Composite):
            return repr(value) if isinstance(value, str) else str(value)
        name: str = getattr(value, "__name__", type(value).__name__)
        return str(type_named_by(value) or name)

    pairs = zip(code.parameters, signature.arguments, strict=True)
    own = {each.arg for each in described.parameters}
    constants = [
        f"{x.arg}={shown(y.value)}"
        for x, y in pairs
        if isinstance(y, ConstArgument) and x.arg in own
    ]
    return [f"{variable.__name__}={type}" for variable, type in signature.types] + constants


def _without_loop(e: Evaluator) -> None:
    b, last, name = e.b, e.frame.last_raise, e.host.name
    if e.frame.reachable:
        b.span = e.host.span
        raise b.error(f"`{name}` has no parallel loop", _ONE_LOOP)
    if last and not last.args and not e.frame.returned:
        raise Rejected(last.exception(()))
    if last and not e.frame.returned:
        b.span = last.span
        raise b.error(f"`{name}` always raises {last.error.__name__} before its loop")
    with launching(e, Grid((0,), False, (1,), False)):
        pass  # for these compile-time values the kernel does nothing


def _on_device(function: FunctionType) -> Evaluator:
    e = Evaluator(new_scope(code_of(function), function))
    e.b.grid = Grid((), False, (1,), False)
    return e


def library_function(function: FunctionType, *arguments: Type | ir.Array) -> ir.Function:
    """One of the library's functions, for values of these types and for these arrays."""
    if any(isinstance(each, ir.Array) for each in arguments):
        return _library_function.__wrapped__(function, *arguments)
    return ir.clone(_library_function(function, *arguments))


@functools.cache
def _library_function(function: FunctionType, *arguments: Type | ir.Array) -> ir.Function:
    e = _on_device(function)
    closure = closure_of(e, function)
    given = [ArrayRef(each) if isinstance(each, ir.Array) else Hole(each) for each in arguments]
    return specialise(e, (closure, *given), declared_types(e, closure)).function


def result_type(
    function: FunctionType, arguments: Sequence[Any]
) -> tuple[Type, Callable[[], bool]]:
    """What a function returns for these constants, types of scalars, and types of arrays' elements.

    The second result tells whether it still does.
    """
    e = _on_device(function)

    def given(kind: Any) -> Value:
        if isinstance(kind, ArrayType):
            return e.b.classes.note(ir.Var("element", kind.element.loaded), "NumPy's")
        return ir.Var("argument", kind) if isinstance(kind, Type) else kind

    result = e.call(function, list(map(given, arguments)), {})
    found, code = type_of(result), e.scope.code
    if found is None or found.shape:
        e.b.span = Span(code, code.node)
        raise e.b.error(f"`{code.name}` must return one number, not {describe(result)}")
    return found, e.guards.checker()
