"""Turns calls of Python functions into WGSL functions, one for each way of calling them."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from ...errors import CompileError
from ...language.types import Type
from ...language.vectors import type_named_by
from .. import ir
from ..annotations import annotations_of
from ..source import Code, Span, code_of
from . import names, outside, signatures, unsupported
from .builder import MAX_STEPS, LimitError, NeedsRunTime
from .conversions import coerce, operand
from .loops import Loops
from .merging import fill_holes
from .scopes import Closure, Scope, freeze, recursion
from .statements import Frame
from .values import (
    Hole,
    Transient,
    Value,
    is_static,
    key_of,
    leaves,
    map_leaves,
)

FOLDING_STEPS = 50_000
MAX_CALL_DEPTH = 40
_NOT_FOLDED: Any = object()
_WHOLE_FUNCTION = ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal, ast.AsyncFunctionDef


@dataclass
class Specialisation:
    function: ir.Function
    result: Value
    """A template: what is known of the result at compile time, and holes for the rest."""
    steps: int
    raises: ir.Raise | None = None
    """Set if no path returns."""
    trivial: bool = False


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


def new_scope(code: Code, function: FunctionType, parent: Scope | None = None) -> Scope:
    assigned = (node for node in code.nodes if isinstance(node, ast.NamedExpr))
    walrus = frozenset(() if isinstance(code.node, ast.Lambda) else (x.target.id for x in assigned))
    return Scope(code, function, code.locals, parent, walrus=walrus)


class Helpers(Loops):
    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self.specialisations: dict[Any, Specialisation] = {}
        self.folded: dict[Any, Value] = {}
        self.need_constants: set[Any] = set()
        """The calls that only compile if their numbers are known at compile time."""
        self.active: list[Any] = []
        self.closures: dict[FunctionType, Closure] = {}

    def bind_arguments(
        self,
        signature: inspect.Signature,
        name: str,
        args: Sequence[Value],
        keywords: dict[str, Value],
    ) -> inspect.BoundArguments:
        try:
            return signature.bind(*args, **keywords)
        except TypeError as error:
            listed = [each for each in signature.parameters if each != "e"]
            raise self.b.error(
                f"`{name}` cannot be called like this in a kernel: {error}",
                f"Its parameters are {', '.join(listed)}." if len(listed) > 1 else "",
            ) from None

    def closure_of(self, function: FunctionType) -> Closure:
        b = self.b
        if function not in self.closures:
            try:
                code = code_of(function)
            except CompileError as error:
                raise b.error(error.cause, error.hint) from None
            if not code.in_library:
                for attribute in ("__code__", "__defaults__", "__kwdefaults__"):
                    self.guards.read(function, attribute)
                for name in function.__kwdefaults__ or ():
                    self.guards.read(function.__kwdefaults__, name)
            positional = [*code.node.args.posonlyargs, *code.node.args.args]
            last = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
            defaults = {each.arg: value for each, value in last} | (function.__kwdefaults__ or {})
            admitted = {name: outside.admit(b, value, name) for name, value in defaults.items()}
            self.closures[function] = Closure(code, function, admitted)
        return self.closures[function]

    def call_function(
        self, function: FunctionType, args: Sequence[Value], keywords: dict[str, Value]
    ) -> Value:
        if "wgsl_body" in function.__dict__:
            return self.call_wgsl(function, args, keywords)
        return self.call_helper(self.closure_of(function), args, keywords)

    def call_wgsl(
        self, python: FunctionType, args: Sequence[Value], keywords: dict[str, Value]
    ) -> Value:
        b, name, signature = self.b, python.__name__, inspect.signature(python)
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
        if python not in self.specialisations:
            params = [ir.Var(key, found, named=True) for key, found in types.items()]
            function = ir.Function(name, params, [], result, span=b.span)
            function.wgsl, function.python = python.__dict__["wgsl_body"], python
            self.specialisations[python] = Specialisation(function, Hole(result), 1)
        bound = self.bind_arguments(signature, name, args, keywords)
        bound.apply_defaults()
        given = [
            operand(b, value, types[key], f"`{key}` of `{name}`")
            for key, value in bound.arguments.items()
        ]
        return b.bind(ir.Call(self.specialisations[python].function, given), f"{name}_result")

    def call_helper(
        self, closure: Closure, args: Sequence[Value], keywords: dict[str, Value]
    ) -> Value:
        b, code = self.b, closure.code
        self.check_callable(closure)
        bound = self.bind_arguments(signature_of(closure), code.name, args, keywords)
        bound.apply_defaults()
        if isinstance(code.node, ast.Lambda):
            return self.inline(closure, bound.arguments)
        declared = self.declared_types(closure)
        given = {
            name: coerce(b, value, declared[name], f"`{name}` of `{code.name}`")
            if name in declared
            else value
            for name, value in bound.arguments.items()
        }
        if any(isinstance(leaf, Transient) for leaf in leaves(list(given.values()))):
            raise b.error("an iterator cannot be passed to a helper", "Pass a `tuple(...)` of it.")
        request = freeze(b, (closure, *given.values()))
        if is_static(request) and (result := self.fold(request, declared)) is not _NOT_FOLDED:
            return result

        # Numbers are passed at run time, so that one function serves every call. An unannotated
        # int stays a constant, since it is as often a rank or the index into a tuple.
        template = signatures.holes(request)
        annotated = [name in declared for name in given]
        general = (template[0], *map(signatures.generalised, template[1:], annotated))
        if (key := key_of(general)) != key_of(template) and key not in self.need_constants:
            doubts = len(b.doubts)
            try:
                found = self.specialise(general, declared)
                if len(b.doubts) == doubts:
                    return self.emit_call(found, general, request, declared)
            except LimitError:
                raise
            except CompileError:
                self.need_constants.add(key)
            del b.doubts[doubts:]
        return self.emit_call(self.specialise(template, declared), template, request, declared)

    def check_callable(self, closure: Closure) -> None:
        b, code = self.b, closure.code
        # One lambda may well be active twice, as `twice(twice(f))` shows; a `def` is recursing.
        if self.active.count(code.node) > (10 if isinstance(code.node, ast.Lambda) else 0):
            raise recursion(b, code.name)
        if len(self.active) >= MAX_CALL_DEPTH:
            raise b.error(f"calls are nested more than {MAX_CALL_DEPTH} deep here", "", LimitError)
        if code.node.args.kwarg:
            raise b.error(
                f"`{code.name}` takes `**` arguments, which kernels lack", "Name each one."
            )
        self.check_definition(code)

    def check_definition(self, code: Code) -> None:
        """Refuse what changes the meaning of a whole function, even from a dropped branch."""
        for node in (code.node, *code.nodes):
            if isinstance(node, _WHOLE_FUNCTION):
                b = self.b
                b.call_sites.append(b.span)
                b.span = Span(code, node)
                raise b.error(*unsupported.syntax(node), LimitError)

    def is_whole_function(self, closure: Closure) -> bool:
        """Whether this is a Python function object, not a `def` inside the code being compiled."""
        known = self.closures.get(closure.function)
        return known is not None and known.code is closure.code

    def declared_types(self, closure: Closure) -> dict[str, Type]:
        """The parameters, and "return", that are annotated with a value type."""
        code, found = closure.code, dict[str, Type | None]()
        if self.is_whole_function(closure):
            found = {k: type_named_by(v) for k, v in annotations_of(closure.function).items()}
        else:
            around, self.scope = self.scope, closure.surroundings(self.b)
            found = {each.arg: self.annotation(each.annotation) for each in code.parameters}
            found["return"] = self.annotation(getattr(code.node, "returns", None))
            self.scope = around
        if code.node.args.vararg:
            found.pop(code.node.args.vararg.arg, None)
        return {name: each.loaded for name, each in found.items() if each}

    def enter(
        self, closure: Closure, arguments: Sequence[Value], action: Any, inline: bool = False
    ) -> Any:
        """Do `action` in a new scope that holds the arguments."""
        b, code = self.b, closure.code
        outer = self.scope, self.frame, b.span, b.trials
        self.active.append(code.node)
        b.call_sites.append(b.span)
        try:
            self.scope = new_scope(code, closure.function, closure.surroundings(b))
            self.frame = Frame()
            for parameter, value in zip(code.parameters, arguments, strict=True):
                b.span = Span(code, parameter)
                self.bind(parameter.arg, value, not inline)
            b.span = Span(code, code.node)
            return action()
        finally:
            self.scope, self.frame, b.span, b.trials = outer
            self.active.pop()
            b.call_sites.pop()

    def inline(self, closure: Closure, arguments: dict[str, Value]) -> Value:
        def evaluate() -> Value:
            return freeze(self.b, self.visit(closure.code.body[0]))

        return self.enter(closure, list(arguments.values()), evaluate, inline=True)

    def run_body(self, declared: dict[str, Type]) -> list[tuple[Value, ir.Slot]]:
        """Run the current helper, and give each value that it may return."""
        b, frame, code = self.b, self.frame, self.scope.code
        self.run(code.body)
        if frame.reachable:
            frame.returns.append((None, b.slot()))
        returns = []
        for value, slot in frame.returns:
            if "return" in declared and value is not None:
                b.span = slot.span
                with b.inside(slot.blocks[0], nested=False):
                    value = coerce(b, value, declared["return"], f"the result of `{code.name}`")
            returns.append((value, slot))
        return returns

    def fold(self, request: Value, declared: dict[str, Type]) -> Value:
        """Compute a call on compile-time values now, unless it needs the device or runs long."""
        b, key = self.b, key_of(request)
        if key not in self.folded:
            folding, steps = b.folding, b.steps
            start = b.steps if folding else MAX_STEPS - FOLDING_STEPS
            b.folding, b.steps = True, start
            try:
                with b.inside([], nested=False):
                    returns = self.enter(request[0], request[1:], lambda: self.run_body(declared))
                self.folded[key] = returns[0][0]
            except NeedsRunTime:
                self.folded[key] = _NOT_FOLDED
            finally:
                b.folding, b.steps = folding, steps + b.steps - start
        if b.folding and self.folded[key] is _NOT_FOLDED:
            raise NeedsRunTime
        return self.folded[key]

    def specialise(self, template: Value, declared: dict[str, Type]) -> Specialisation:
        b = self.b
        key = key_of(template), b.grid is None
        found = self.specialisations.get(key)
        if isinstance(found, Specialisation):
            b.step(found.steps)  # drivers inline every call
            return found
        closure, steps, doubts, depth = template[0], b.steps, len(b.doubts), b.depth
        code = closure.code
        own = self.is_whole_function(closure)
        function = ir.Function(
            closure.function.__name__ if own else code.name, span=Span(code, code.node)
        )
        function.comment = (ast.get_docstring(code.node) or "").partition("\n\n")[0]

        labels = ["", *(each.arg for each in code.parameters)]
        closure, *arguments = signatures.parameters(function, template, labels)
        made = len(b.arrays)

        def build() -> Specialisation:
            returns = self.run_body(declared)
            result = signatures.finish(b, function, returns, b.arrays[made:])
            return Specialisation(function, result, 0, None if returns else self.frame.last_raise)

        b.depth = 0
        try:
            with b.inside(function.body, nested=False):
                found = self.enter(closure, arguments, build)
        finally:
            b.depth = depth
        names.settle(function.body)
        found.steps, found.trivial = b.steps - steps, signatures.only_rearranges(function)
        if len(b.doubts) == doubts:
            self.specialisations[key] = found
        return found

    def emit_call(
        self, found: Specialisation, template: Value, request: Value, declared: dict[str, Type]
    ) -> Value:
        b, function, args = self.b, found.function, []
        if found.trivial:
            returns = self.enter(request[0], request[1:], lambda: self.run_body(declared), True)
            return b.copy(returns[0][0])
        fill_holes(
            template, [request], "", lambda type, given, _: args.append(operand(b, given[0], type))
        )
        call = ir.Call(function, args)
        if found.raises:
            self.never_returns(function, found.raises)
        if function.result is None:
            b.emit(ir.Eval(call))
            return found.result
        whole = b.bind(call, f"{function.name.strip('_')}_result")
        fields = (
            enumerate(function.result.fields) if isinstance(function.result, ir.Struct) else None
        )

        def part(leaf: Value, name: str) -> Value:
            if not isinstance(leaf, Hole) or fields is None:
                return whole if isinstance(leaf, Hole) else leaf
            position, (label, type) = next(fields)
            return b.bind(ir.Form("member", [whole], type, str(position)), label)

        return map_leaves(found.result, "", part)

    def never_returns(self, function: ir.Function, last: ir.Raise) -> None:
        if self.b.span and self.b.span.node is self.frame.bare_call:
            self.frame.reachable, self.frame.last_raise = False, last
            return
        text = last.template if last.args else last.template.format()
        raise self.b.error(
            f"`{function.name}` never returns here: it raises {last.error.__name__}({text!r})"
        )
