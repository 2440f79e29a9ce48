"""What `grad`, `value_and_grad`, `vjp` and `jvp` mean in a kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import MethodType
from typing import Any

from .. import ir
from ..analysis.flow import is_array
from ..language import derivatives
from ..language.datatypes import F32, I32
from ..transforms.derivatives import functions, normal
from ..transforms.derivatives.code import Library
from . import outside
from .builder import NeedsRunTime
from .conversions import operand
from .cotangents import as_derivative, from_derivative, has_floats, paired, variable_of
from .evaluator import Evaluator, rule
from .forms import form
from .outlines import (
    Outline,
    differentiating,
    emit_call,
    filled,
    items_of,
    map_items,
    outline,
    placeholders,
    variables_in,
)
from .scopes import freeze
from .values import (
    ArrayRef,
    Derivative,
    HostArray,
    Tree,
    Value,
    describe,
    gradient_of,
    parts_of,
    type_of,
    with_parts,
)


def name_of(function: Value) -> str:
    if isinstance(function, Derivative):
        return f"{name_of(function.function)}_{function.kind}"
    code = getattr(function, "code", None)
    return (code.name if code else getattr(function, "__name__", "function")).strip("<>")


@dataclass(eq=False, repr=False)
class _Traced(Tree):
    """A call, as a function of the IR. With a `result`, it is the pullback that `vjp` gives."""

    outline: Outline
    args: Sequence[ir.Var]
    chosen: Value
    """The arguments, or parts of them, that are differentiated."""
    places: list[int]
    """For each of their items that has floats, its position among `args`."""
    result: Value = None
    description = "a function"

    def parts(self) -> dict[str, Value]:
        return {"args": self.args, "chosen": self.chosen, "result": self.result}

    def with_parts(self, parts: Sequence[Value]) -> _Traced:
        return _Traced(self.outline, parts[0], parts[1], self.places, parts[2])

    def key(self) -> Any:
        return self.outline.function

    def derived(self, e: Evaluator, transform: Callable[..., Any], *args: Any, **how: Any) -> Any:
        b, wrt = e.b, tuple(k in self.places for k in range(len(self.args)))
        library = Library(e.library, math.prod(b.grid.size) * b.grid.grouped if b.grid else None)
        with differentiating(e):
            function = transform(self.outline.function, wrt, *args, library, **how)
        if b.grid:
            normal.share_inputs(function, b.inputs)
            b.parted |= dict.fromkeys(normal.parted_arrays(function))
        return function

    def gradients(self, e: Evaluator, found: Sequence[ir.Var]) -> Value:
        """`found` are in the order of `args`."""
        ordered = map(dict(zip(sorted(self.places), found, strict=True)).__getitem__, self.places)
        return map_items(
            self.chosen, lambda x: from_derivative(e, x, next(ordered)) if has_floats(x) else None
        )


def _trace(e: Evaluator, derivative: Derivative, args: Sequence[Value], keywords: Any) -> _Traced:
    b, function, chosen = e.b, derivative.function, list[Value]()
    name = name_of(function)
    if b.folding:
        raise NeedsRunTime

    def varying(item: Value) -> Value:
        if isinstance(item, ArrayRef) and derivative.kind != "value":
            raise b.error(
                f"inside a parallel loop, the array `{item.name}` cannot get a derivative",
                "Differentiate the whole kernel, or pass the elements that the function needs.",
            )
        if not has_floats(item):
            return item
        if isinstance(item, HostArray):
            return HostArray(item.name, b.bind(item.handle, item.name or "array"), item.shape)
        return b.bind(operand(b, item, type_of(item) or F32), getattr(item, "name", "x"))

    def marked(value: Value, path: Sequence[int]) -> Value:
        if not path:
            chosen.append(map_items(value, varying))
            return chosen[-1]
        parts = list((parts_of(value) or {}).values())
        parts[path[0]] = marked(parts[path[0]], path[1:])
        return with_parts(value, parts)

    def call(callee: Value, own: Value) -> Value:
        return e.call(callee, own[: len(args)], dict(zip(keywords, own[len(args) :], strict=True)))

    function = outside.admit(b, function, name) if isinstance(function, MethodType) else function
    function, values = freeze(b, (function, (*args, *keywords.values())))
    for path in derivative.paths:
        if derivative.kind.endswith("grad"):
            if not -len(args) <= path[0] < len(args):
                raise b.error(f"`argnums` has {path[0]}, but `{name}` gets {len(args)} by position")
            path = (path[0] % len(args),)
        values = marked(values, path)
    with differentiating(e):
        found = outline(e, name, [function, values], call)
    places = [found.args.index(variable_of(x)) for x in items_of(chosen) if has_floats(x)]
    return _Traced(found, found.args, tuple(chosen), places)


@rule(Derivative, role="apply")
def _call(e: Evaluator, derivative: Derivative, args: Sequence[Value], keywords: Any) -> Value:
    if derivative.kind not in ("pullback", "pushforward"):
        traced = _trace(e, derivative, args, keywords)
        return _value(e, traced) if derivative.kind == "value" else _gradient(e, derivative, traced)
    traced = _trace(e, derivative, args[1:], keywords)
    return (_pullback if derivative.kind == "pullback" else _pushforward)(e, traced, args[0])


def _value(e: Evaluator, traced: _Traced) -> Value:
    derived = traced.derived(e, functions.unchanging)
    return filled(traced.outline.result, iter(emit_call(e.b, derived, traced.args)))


def _gradient(e: Evaluator, derivative: Derivative, traced: _Traced) -> Value:
    b, name, template = e.b, traced.outline.function.name, traced.outline.result
    loss = result = placeholders(template)
    if derivative.has_aux:
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise b.error(f"with `has_aux`, `{name}` must return a pair, not {describe(result)}")
        loss = result[0]
    is_boxed = isinstance(loss, HostArray) and not loss.shape
    if (loss.item.loaded if is_boxed else type_of(loss)) is not F32:
        hint = "Return a sum, or use `vjp`. A kernel must return its results, not only write them."
        raise b.error(
            f"`grad` needs a function that returns one float, but `{name}` gives {describe(loss)}",
            "Pass floats, as in `3.0`, or return one." if type_of(loss) is I32 else hint,
        )
    for (position,), value in zip(derivative.paths, traced.chosen, strict=True):
        if not any(map(has_floats, items_of(value))):
            kind = f"an array of {value.item}" if isinstance(value, HostArray) else describe(value)
            raise b.error(
                f"argument {position} of `{name}` is {kind}, and only floats have gradients",
                "Pass a float, as in `2.0`, or choose another argument with `argnums`.",
            )
    seeded = tuple(each is variable_of(loss) for each in variables_in(result))
    seeds = [as_derivative(e, loss, 1.0, "the cotangent")] if any(seeded) else []
    values = derivative.kind == "value_and_grad" or derivative.has_aux
    derived = traced.derived(e, functions.pullback, seeded, values=values, quiet=False)
    derived.name = name_of(derivative)
    found = emit_call(b, derived, [*traced.args, *seeds])
    gradients = traced.gradients(e, found[len(seeded) * values :])
    gradients = gradients if derivative.several else gradients[0]
    if not values:
        return gradients
    value = filled(template, iter(found))
    return (gradients, value[1]) if derivative.kind == "grad" else (value, gradients)


def _pullback(e: Evaluator, traced: _Traced, cotangent: Value) -> Value:
    """Without a result at hand, the caller has checked the cotangent's shapes."""
    what, seeds = f"the cotangent of `{traced.outline.function.name}`", {}
    result = placeholders(traced.outline.result)
    actual = paired(e, result if traced.result is None else traced.result, cotangent, what)
    for (own, _), (like, given) in zip(paired(e, result, None, what), actual, strict=True):
        if given is not None and isinstance(variable_of(own), ir.Var):
            if (
                traced.result is None
                and isinstance(like, HostArray)
                and isinstance(given, HostArray)
            ):
                like = HostArray(like.name, like.handle, given.shape[: len(like.shape)])
            seeds[variable_of(own)] = as_derivative(e, like, given, what)
    seeded = tuple(each in seeds for each in variables_in(result))
    derived = traced.derived(e, functions.pullback, seeded, values=False)
    return traced.gradients(e, emit_call(e.b, derived, [*traced.args, *seeds.values()]))


def _pushforward(e: Evaluator, traced: _Traced, tangents: Value) -> Value:
    pairs = paired(e, traced.chosen, tangents, "the tangents")
    seeds = dict(
        zip(traced.places, (as_derivative(e, *x, "a tangent") for x in pairs), strict=True)
    )
    derived = traced.derived(e, functions.pushforward)
    found = iter(emit_call(e.b, derived, [*traced.args, *map(seeds.__getitem__, sorted(seeds))]))
    result = filled(traced.outline.result, found)

    def tangent(item: Value) -> Value:
        if not has_floats(item):
            return None
        is_fixed = not isinstance(variable_of(item), ir.Var)
        return type(item)(0) if is_fixed else from_derivative(e, item, next(found))

    return result, map_items(result, tangent)


def _gradient_form(kind: str) -> Callable[..., Value]:
    def grad(e: Evaluator, function: Value, argnums: Value = 0, has_aux: Value = False) -> Value:
        try:
            return gradient_of(function, kind, argnums, has_aux)
        except TypeError as error:
            raise e.b.error(str(error), "It has to be known at compile time.") from None

    return grad


form(derivatives.grad)(_gradient_form("grad"))
form(derivatives.value_and_grad)(_gradient_form("value_and_grad"))


def _everything(function: Value, kind: str, args: Sequence[Value]) -> Derivative:
    return Derivative(function, kind, tuple((k,) for k in range(len(args))))


@form(derivatives.jvp)
def _jvp(e: Evaluator, function: Value, primals: Value, tangents: Value) -> Value:
    if not isinstance(primals, (tuple, list)):
        raise e.b.error(f"`jvp` takes its primals as a tuple, not {describe(primals)}")
    return e.call(_everything(function, "pushforward", primals), [tangents, *primals], {})


@form(derivatives.vjp)
def _vjp(e: Evaluator, function: Value, /, *args: Value) -> Value:
    """The pullback holds copies of the arrays, which the kernel may go on to change."""
    traced = _trace(e, _everything(function, "value", args), args, {})
    traced.result = _value(e, traced)
    traced.args = [
        e.b.bind(ir.View("snapshot", (), [x], x.type) if is_array(x) else x, x.name)
        for x in traced.args
    ]
    return traced.result, traced


@rule(_Traced, role="apply")
def _pull(e: Evaluator, traced: _Traced, args: Sequence[Value], keywords: Any) -> Value:
    if len(args) != 1 or keywords:
        raise e.b.error("a pullback takes one argument, the cotangent of the result")
    return _pullback(e, traced, args[0])
