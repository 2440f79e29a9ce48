"""The front end's entry: a kernel's parameters, and its body as a `Program`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple, cast

from .. import ir
from ..ir.source import Span
from ..language.datatypes import ArrayType, Type
from ..stdlib.rng import Rng
from ..transforms.reductions import local_id_of
from . import (  # noqa: F401  (rules)
    attributes,
    calls,
    comprehensions,
    custom_rules,
    derivatives,
    expressions,
    library_forms,
    loops,
    names,
    numpy_forms,
    outside,
    patterns,
    signatures,
)
from .aliases import check_aliases
from .arguments import Argument, ConstArgument, ElementArgument, Signature, TupleArgument
from .assignments import bind_name
from .builder import Builder
from .conversions import operand
from .evaluator import Evaluator
from .guards import Guards
from .helpers import check_definition, closure_of, declared_types, new_scope, run_body, specialise
from .host_arrays import measured
from .launches import launching
from .settings import described_by, summary_of
from .source import code_of
from .tracing import Trace
from .values import (
    ArrayRef,
    Grid,
    Hole,
    HostArray,
    Transient,
    Tree,
    Value,
    assemble,
    describe,
    field_names,
    parts_of,
    type_of,
    with_parts,
)


class Rejected(Exception):
    """For these compile-time values the kernel always raises the error that is its argument."""


class Evaluated(NamedTuple):
    program: ir.Program
    guards: Guards
    result: Value
    """A template of what it returns, with a hole for each value that the host function gives."""
    captured: dict[Any, Callable[[], Any]]
    """What fetches each device array that is no argument."""
    has_shortcuts: bool
    """Whether it would come out differently as a `plain` one, with every loop in it."""
    has_derivatives: bool
    has_array_functions: bool


class Derived(NamedTuple):
    """What a kernel runs in place of its function's body."""

    name: str
    callee: Value
    arguments: Callable[[list[Value]], tuple[Any, dict[str, Value]]]
    """Gives those for the callee. It may take more values than the function has parameters."""


def _result(b: Builder, value: Value, slot: ir.Slot) -> Value:
    """An array is returned without its shape."""
    if isinstance(value, HostArray):
        return HostArray(value.name, value.handle, (None,) * len(value.shape))
    if isinstance(value, (Tree, Transient, Rng)):
        b.span = slot.span
        raise b.error(
            f"a kernel cannot return {describe(value)} like this",
            "Return arrays, numbers, or tuples of them.",
        )
    parts = parts_of(value)
    return with_parts(value, [_result(b, x, slot) for x in parts.values()]) if parts else value


def evaluate_kernel(
    function: FunctionType,
    signature: Signature,
    plain: bool = False,
    derived: Derived | None = None,
    debugging: bool = False,
    traced: Trace | None = None,
) -> Evaluated:
    """The `*args` of a kernel that wraps a function take the names of that one's parameters."""
    code, described = code_of(function), described_by(function)
    e = Evaluator(new_scope(code, function))
    b, host, e.traced, e.library = e.b, e.host, traced, _for_transform
    b.types, b.debugging = dict(signature.types), debugging
    host.name, host.span = (
        derived.name if derived else function.__name__,
        Span(described, described.node),
    )
    host.comment = summary_of(function)
    e.within, e.plain = (function, signature), plain
    if "is_array_function" in function.__dict__:
        e.array_function, e.has_array_functions = host.name, True
    check_definition(e, code)
    values, count = [], len(code.parameters)
    for parameter, argument in zip(code.parameters, signature.arguments, strict=False):
        b.span, labels = Span(code, parameter), None
        if parameter is code.node.args.vararg and described is not code:
            labels = [each.arg for each in described.parameters]
        values.append(_argument(e, parameter.arg, argument, labels))
        bind_name(e, parameter.arg, values[-1])
        if isinstance(argument, ConstArgument):
            e.constants[None, parameter.arg] = values[-1]
    b.span = host.span
    if derived:
        values += (_argument(e, "d_result", each) for each in signature.arguments[count:])
        args, keywords = derived.arguments(values)
        returns = [(e.call(derived.callee, args, keywords), b.slot())]
    else:
        returns = run_body(e, {})
    returns = [(_result(b, value, slot), slot) for value, slot in returns]
    template, _ = signatures.finish(b, host, returns, [])
    statements = ir.reached(host)
    if not any(
        isinstance(x, (ir.Launch, ir.Variant)) for each in statements for x in (each, *each.args)
    ):
        _refuse_serial_loops(b, statements)
        if template is None and not any(isinstance(x, ir.Write) for x in statements):
            _without_loop(e, bool(returns) and not e.frame.reachable)
    host.params += (handle for handle, _ in b.captured.values())
    b.classes.verify()
    names.settle(host)
    for array in b.arrays:
        array.name = array.name or array.memory.name
    if e.changes_values and not (traced or debugging):  # a second run gathers what the check needs
        evaluate_kernel(function, signature, plain, derived, traced=(traced := Trace()))
        check_aliases(traced)
    if e.has_array_functions and e.has_shortcuts and not plain:  # only loops can fuse
        return evaluate_kernel(function, signature, True, derived, debugging, traced)
    if b.has_breakpoint and not debugging:
        return evaluate_kernel(function, signature, plain, derived, debugging=True)
    return Evaluated(
        ir.Program(host),
        e.guards,
        template,
        {key: fetch for key, (_, fetch) in b.captured.items()},
        e.has_shortcuts,
        e.has_derivatives,
        e.has_array_functions,
    )


def _argument(
    e: Evaluator, name: str, argument: Argument, labels: list[str] | None = None
) -> Value:
    if isinstance(argument, ConstArgument):
        return argument.value if argument.is_typed else outside.admit(e.b, argument.value, name)
    if isinstance(argument, ElementArgument):
        read = ir.Read(cast(HostArray, _argument(e, name, argument.array)).handle, [])
        return operand(e.b, e.b.bind(read, name), argument.number)
    if isinstance(argument, TupleArgument):
        outside.check_class(e.b, argument.cls)
        if argument.cls is Rng:
            raise e.b.error("an `Rng` cannot be passed to a kernel", "Pass a seed, and make one.")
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


def _refuse_serial_loops(b: Builder, statements: list[ir.Stmt]) -> None:
    for loop in (each for each in statements if isinstance(each, ir.For) and not each.trusted):
        if any(isinstance(each, ir.Write) for each in ir.statements(loop.blocks[0])):
            b.span = loop.span
            raise b.error(
                "this kernel has no parallel loop, so each element would take a launch of its own",
                "Write a loop such as `for i in threads(len(out)):`.",
            )


def _without_loop(e: Evaluator, returns: bool) -> None:
    b, last, name = e.b, e.frame.last_raise, e.host.name
    b.span = e.host.span
    if returns:  # for these compile-time values the kernel does nothing
        with b.inside([]) as launch, launching(e, Grid((0,), False, (1,), False)):
            pass
        b.block[:0] = launch
    elif e.frame.reachable or not last:
        raise b.error(
            f"`{name}` has no parallel loop, and returns nothing",
            "Write a loop such as `for i in threads(len(out)):`.",
        )
    elif not last.args:
        raise Rejected(last.exception(()))


def _on_device(function: FunctionType) -> Evaluator:
    e = Evaluator(new_scope(code_of(function), function))
    e.b.grid, e.library = Grid((), False, (1,), False), _for_transform
    return e


def _for_transform(function: FunctionType, *arguments: Any, size: int) -> ir.Function:
    """Host code if it takes an array. With a `size`, it works with a workgroup of that many."""
    if any(isinstance(each, ArrayType) for each in arguments):
        kinds = (x if isinstance(x, Type) else ConstArgument(x, None) for x in arguments)
        return evaluate_kernel(function, Signature(tuple(kinds), ())).program.host
    group = ir.Entry("", index=ir.ZERO, count=None, size=size, grouped=True) if size else None
    return library_function(function, *arguments, within=group)


def library_function(
    function: FunctionType, *arguments: Any, within: ir.Entry | None = None
) -> ir.Function:
    """One of the library's functions, for values of these types, and these arrays and constants.

    If it works with the other threads of a workgroup, `within` is the entry point that calls it.
    """
    if within or any(isinstance(each, ir.Array) for each in arguments):
        return _library_function.__wrapped__(function, *arguments, within=within)
    return ir.clone(_library_function(function, *arguments))


@functools.cache
def _library_function(
    function: FunctionType, *arguments: Any, within: ir.Entry | None = None
) -> ir.Function:
    e = _on_device(function)
    if within:
        e.b.grid, thread = Grid((), False, (within.size,), True), local_id_of(within)
        e.b.inputs[thread.builtin] = thread
    closure = closure_of(e, function)
    given = [
        ArrayRef(x) if isinstance(x, ir.Array) else Hole(x) if isinstance(x, Type) else x
        for x in arguments
    ]
    if closure.code.node.args.vararg:
        count = len(closure.code.parameters) - 1
        given[count:] = [tuple(given[count:])]
    found = specialise(e, (closure, *given), declared_types(e, closure)).function
    for array in e.b.arrays:
        array.name = array.name or array.memory.name
    return found


def result_type(function: FunctionType, arguments: Sequence[Any]) -> tuple[Type, Guards]:
    """What a function returns for these constants, types of scalars, and types of arrays' elements.

    The second result has what that depends on.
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
    return found, e.guards
