"""Turns calls of Python functions into WGSL functions, one for each way of calling them."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from .. import ir
from ..errors import CompileError
from ..ir.source import Code, Span
from ..language.annotations import annotations_of
from ..language.datatypes import U32, RecordType, Type
from ..language.elements import type_named_by
from ..stdlib.rng import Rng
from . import names, outside, signatures, unsupported
from .assignments import annotated_type, bind_name
from .builder import MAX_STEPS, Builder, LimitError, NeedsRunTime
from .conversions import coerce, operand
from .elements import Element, load, own_array, store
from .evaluator import Evaluator, Frame, Specialisation
from .merging import fill_holes
from .scopes import Closure, Scope, freeze, recursion
from .source import code_of
from .statements import Raised, run
from .values import (
    Hole,
    Transient,
    Value,
    arrays_in,
    assemble,
    is_static,
    key_of,
    leaves,
    map_leaves,
    parts_of,
    with_parts,
)

FOLDING_STEPS = 50_000
MAX_CALL_DEPTH = 40
_NOT_FOLDED: Any = object()
_WHOLE_FUNCTION = ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal, ast.AsyncFunctionDef


def signature_of(closure: Closure) -> inspect.Signature:
    arguments, kind = closure.code.node.args, inspect.Parameter
    groups = [
        (arguments.posonlyargs, kind.POSITIONAL_ONLY),
        (arguments.args, kind.POSITIONAL_OR_KEYWORD),
        ([arguments.vararg] if arguments.vararg else [], kind.VAR_POSITIONAL),
        (arguments.kwonlyargs, kind.KEYWORD_ONLY),
    ]
    return inspect.Signature(
        [
            inspect.Parameter(each.arg, how, default=closure.defaults.get(each.arg, kind.empty))
            for group, how in groups
            for each in group
        ]
    )


@functools.lru_cache(maxsize=1024)
def _nodes_of(code: Code, kinds: Any) -> list[Any]:
    return [node for node in (code.node, *code.nodes) if isinstance(node, kinds)]


def new_scope(code: Code, function: FunctionType, parent: Scope | None = None) -> Scope:
    assigned = _nodes_of(code, ast.NamedExpr)
    walrus = frozenset(() if isinstance(code.node, ast.Lambda) else (x.target.id for x in assigned))
    return Scope(code, function, code.locals, parent, walrus=walrus)


def bind_arguments(
    e: Evaluator,
    signature: inspect.Signature,
    name: str,
    args: Sequence[Value],
    keywords: dict[str, Value],
) -> inspect.BoundArguments:
    try:
        return signature.bind(*args, **keywords)
    except TypeError as error:
        listed = [each for each in signature.parameters if each != "e"]
        raise e.b.error(
            f"`{name}` cannot be called like this in a kernel: {error}",
            f"Its parameters are {', '.join(listed)}." if len(listed) > 1 else "",
        ) from None


def closure_of(e: Evaluator, function: FunctionType) -> Closure:
    b = e.b
    if function not in e.closures:
        try:
            code = code_of(function)
        except CompileError as error:
            raise b.error(error.cause, error.hint) from None
        guards = e.guards_for(function)
        for attribute in ("__code__", "__defaults__", "__kwdefaults__"):
            guards.read(function, attribute)
        for name in function.__kwdefaults__ or ():
            guards.read(function.__kwdefaults__, name)
        positional = [*code.node.args.posonlyargs, *code.node.args.args]
        last = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
        defaults = {each.arg: value for each, value in last} | (function.__kwdefaults__ or {})
        e.closures[function] = Closure(code, function, defaults)
    found = e.closures[function]
    return Closure(
        found.code, function, {x: outside.admit(b, y, x) for x, y in found.defaults.items()}
    )


def call_as_written(
    e: Evaluator, function: FunctionType, args: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    if "wgsl_body" in function.__dict__:
        return _call_wgsl(e, function, args, keywords)
    return call_helper(e, closure_of(e, function), args, keywords)


def _call_wgsl(
    e: Evaluator, python: FunctionType, args: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    b, name, signature = e.b, python.__name__, inspect.signature(python)
    annotations = annotations_of(python)
    types: dict[str, Any] = {
        key: type_named_by(annotations.get(key)) for key in (*signature.parameters, "return")
    }
    for key, found in types.items():
        if found is None or found != found.loaded:
            raise b.error(
                f"`{name}` has a WGSL body, so `{key}` needs a scalar, vector or matrix type",
                f"Annotate it, as in `def {name}(x: f32) -> f32`.",
            )
    result = types.pop("return")
    if python not in e.specialisations:
        params = [ir.Var(key, found, named=True) for key, found in types.items()]
        function = ir.Function(name, params, [], result, span=b.span)
        function.wgsl, function.python = python.__dict__["wgsl_body"], python
        e.specialisations[python] = Specialisation(function, Hole(result), [], 1)
    bound = bind_arguments(e, signature, name, args, keywords)
    bound.apply_defaults()
    given = [
        operand(b, value, types[key], f"`{key}` of `{name}`")
        for key, value in bound.arguments.items()
    ]
    return b.bind(ir.Call(e.specialisations[python].function, given), f"{name}_result")


def call_helper(
    e: Evaluator, closure: Closure, args: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    b, code = e.b, closure.code
    _check_callable(e, closure)
    e.trace(b.span and b.span.node, code)
    bound = bind_arguments(e, signature_of(closure), code.name, args, keywords)
    bound.apply_defaults()
    if isinstance(code.node, ast.Lambda):
        return _inline(e, closure, bound.arguments)
    declared = declared_types(e, closure)
    given = {
        name: coerce(b, e.unboxed(value), declared[name], f"`{name}` of `{code.name}`")
        if name in declared
        else value
        for name, value in bound.arguments.items()
    }
    if any(isinstance(leaf, Transient) for leaf in leaves(list(given.values()))):
        raise b.error("an iterator cannot be passed to a helper", "Pass a `tuple(...)` of it.")
    request = freeze(b, (closure, *given.values()))
    if is_static(request) and (result := _fold(e, request, declared)) is not _NOT_FOLDED:
        return result

    # Numbers are passed at run time, so that one function serves every call. An unannotated
    # int stays a constant, since it is as often a rank or the index into a tuple.
    template = signatures.holes(request)
    annotated = [name in declared for name in given]
    general = (template[0], *map(signatures.generalised, template[1:], annotated))
    if (key := key_of(general)) != key_of(template) and key not in e.need_constants:
        doubts = len(b.doubts)
        try:
            found = specialise(e, general, declared)
            if len(b.doubts) == doubts:
                return _emit_call(e, found, general, request, declared)
        except LimitError:
            raise
        except CompileError:
            e.need_constants.add(key)
        del b.doubts[doubts:]
    return _emit_call(e, specialise(e, template, declared), template, request, declared)


def _check_callable(e: Evaluator, closure: Closure) -> None:
    b, code = e.b, closure.code
    # One lambda may well be active twice, as `twice(twice(f))` shows; a `def` is recursing.
    if e.active.count(code.node) > (10 if isinstance(code.node, ast.Lambda) else 0):
        raise recursion(b, code.name)
    if len(e.active) >= MAX_CALL_DEPTH:
        raise b.error(f"calls are nested more than {MAX_CALL_DEPTH} deep here", "", LimitError)
    if code.node.args.kwarg:
        raise b.error(f"`{code.name}` takes `**` arguments, which kernels lack", "Name each one.")
    check_definition(e, code)


def check_definition(e: Evaluator, code: Code) -> None:
    """Refuse what changes the meaning of a whole function, even from a dropped branch."""
    for node in _nodes_of(code, _WHOLE_FUNCTION):
        b = e.b
        b.call_sites.append(b.span)
        b.span = Span(code, node)
        raise b.error(*unsupported.syntax(node), LimitError)


def _is_whole_function(e: Evaluator, closure: Closure) -> bool:
    """Whether this is a Python function object, not a `def` inside the code being compiled."""
    known = e.closures.get(closure.function)
    return known is not None and known.code is closure.code


def declared_types(e: Evaluator, closure: Closure) -> dict[str, Type]:
    """The parameters, and "return", that are annotated with a value type."""
    code, found = closure.code, dict[str, Type | None]()
    if _is_whole_function(e, closure):
        found = {k: type_named_by(v) for k, v in annotations_of(closure.function).items()}
    else:
        around, e.scope = e.scope, closure.surroundings(e.b)
        found = {each.arg: annotated_type(e, each.annotation) for each in code.parameters}
        found["return"] = annotated_type(e, getattr(code.node, "returns", None))
        e.scope = around
    if code.node.args.vararg:
        found.pop(code.node.args.vararg.arg, None)
    return {name: each.loaded for name, each in found.items() if each}


def _enter(
    e: Evaluator, closure: Closure, arguments: Sequence[Value], action: Any, inline: bool = False
) -> Any:
    """Do `action` in a new scope that holds the arguments."""
    b, code = e.b, closure.code
    outer = e.scope, e.frame, b.span, b.trials
    e.active.append(code.node)
    b.call_sites.append(b.span)
    try:
        e.scope = new_scope(code, closure.function, closure.surroundings(b))
        e.frame = Frame()
        for parameter, value in zip(code.parameters, arguments, strict=True):
            b.span = e.span(parameter)
            bind_name(e, parameter.arg, value, not inline)
        b.span = e.span(code.node)
        return action()
    finally:
        e.scope, e.frame, b.span, b.trials = outer
        e.active.pop()
        b.call_sites.pop()


def _inline(e: Evaluator, closure: Closure, arguments: dict[str, Value]) -> Value:
    def evaluate() -> Value:
        return freeze(e.b, e.visit(closure.code.body[0]))

    return _enter(e, closure, list(arguments.values()), evaluate, inline=True)


def run_body(e: Evaluator, declared: dict[str, Type]) -> list[tuple[Value, ir.Slot]]:
    """Run the current helper, and give each value that it may return."""
    b, frame, code = e.b, e.frame, e.scope.code
    if isinstance(code.node, ast.Lambda):
        frame.block = b.block
        with contextlib.suppress(Raised):
            return [(e.visit(code.node.body), b.slot())]
        return []
    run(e, code.body)
    if frame.reachable:
        frame.returns.append((None, b.slot()))
    returns = []
    for value, slot in frame.returns:
        if "return" in declared and value is not None:
            b.span = slot.span
            with b.inside(slot.blocks[0], nested=False):
                value = coerce(
                    b, e.unboxed(value), declared["return"], f"the result of `{code.name}`"
                )
        returns.append((value, slot))
    return returns


def _fold(e: Evaluator, request: Value, declared: dict[str, Type]) -> Value:
    """Compute a call on compile-time values now, unless it needs the device or runs long."""
    b, key = e.b, key_of(request)
    if key not in e.folded:
        folding, steps = b.folding, b.steps
        start = b.steps if folding else MAX_STEPS - FOLDING_STEPS
        b.folding, b.steps = True, start
        try:
            with b.inside([], nested=False):
                returns = _enter(e, request[0], request[1:], lambda: run_body(e, declared))
            e.folded[key] = returns[0][0]
        except NeedsRunTime:
            e.folded[key] = _NOT_FOLDED
        finally:
            b.folding, b.steps = folding, steps + b.steps - start
    if b.folding and e.folded[key] is _NOT_FOLDED:
        raise NeedsRunTime
    return e.folded[key]


def specialise(e: Evaluator, template: Value, declared: dict[str, Type]) -> Specialisation:
    b = e.b
    key = key_of(template), b.grid, e.differentiating, e.array_function
    found = e.specialisations.get(key)
    if isinstance(found, Specialisation):
        b.step(found.steps)  # drivers inline every call
        return found
    closure, steps, doubts, depth = template[0], b.steps, len(b.doubts), b.depth
    code = closure.code
    own = _is_whole_function(e, closure)
    function = ir.Function(
        (closure.function.__name__ if own else code.name), span=Span(code, code.node)
    )
    function.array_function = "" if b.grid else e.array_function
    if not isinstance(code.node, ast.Lambda):
        function.comment = (ast.get_docstring(code.node) or "").partition("\n\n")[0]

    labels = ["", *(each.arg for each in code.parameters)]
    closure, *arguments = signatures.parameters(function, template, labels)
    made = len(b.arrays)
    if e.differentiating:
        function.given = [each.array for each in arrays_in(template)]
    for param in function.params:
        b.classes.also(param, [])

    def build() -> Specialisation:
        returns = run_body(e, declared)
        result, choices = signatures.finish(b, function, returns, b.arrays[made:])
        raises = None if returns else e.frame.last_raise
        return Specialisation(function, result, choices, 0, raises, own=b.arrays[made:])

    b.depth = 0
    try:
        with b.inside(function.body, nested=False):
            found = _enter(e, closure, arguments, build)
    finally:
        b.depth = depth
    names.settle(function)
    found.steps, found.trivial = b.steps - steps, signatures.only_rearranges(function)
    if len(b.doubts) == doubts:
        e.specialisations[key] = found
    return found


def _emit_call(
    e: Evaluator, found: Specialisation, template: Value, request: Value, declared: dict[str, Type]
) -> Value:
    b, function, args = e.b, found.function, []
    if found.trivial:
        returns = _enter(e, request[0], request[1:], lambda: run_body(e, declared), True)
        return b.copy(returns[0][0])
    params = iter(function.params)

    def argument(type: Type, given: Sequence[Value], _: str) -> None:
        args.append(operand(b, given[0], type))
        b.classes.also(next(params), given)

    fill_holes(template, [request], "", argument)
    call = ir.Call(function, args)
    if found.raises:
        _never_returns(e, call, found.raises)
    if function.result is None:
        b.emit(ir.Eval(call))
        return _taken_over(b, found.result, found.own)
    whole, columns = b.bind(call, f"{function.name.strip('_')}_result"), enumerate(found.choices)

    def part(leaf: Value, name: str) -> Value:
        if not isinstance(leaf, Hole):
            return leaf
        (position, choices), var = next(columns), whole
        if isinstance(whole.type, RecordType):
            var = b.bind(ir.Member(whole, position), whole.type.fields[position][0])
        return b.classes.note(var, "one of", choices)

    return _taken_over(b, map_leaves(found.result, "", part), found.own)


def _taken_over(b: Builder, value: Value, arrays: Sequence[ir.Array]) -> Value:
    """With a copy of each `Rng` that the helper made, since its next call makes that one anew."""
    if isinstance(value, Rng) and value.state.array in arrays:
        state = own_array(b, U32, value.state.shape, "rng")
        for k in range(value.state.shape[0]):
            store(b, Element(state.array, k, U32), load(b, Element(value.state.array, k, U32)))
        return assemble(Rng, [state])
    parts = parts_of(value) if arrays else None
    return (
        with_parts(value, [_taken_over(b, x, arrays) for x in parts.values()]) if parts else value
    )


def _never_returns(e: Evaluator, call: ir.Call, last: ir.Raise) -> None:
    if e.b.span and e.b.span.node is e.frame.bare_call:
        e.frame.reachable, e.frame.last_raise = False, last
        return
    if not e.b.grid and e.b.block is e.frame.block:  # so the whole statement ends here
        e.b.emit(ir.Eval(call))
        e.frame.reachable, e.frame.last_raise = False, last
        raise Raised
    text = last.template if last.args else last.template.format()
    raise e.b.error(
        f"`{call.function.name}` never returns here: it raises {last.error.__name__}({text!r})"
    )
