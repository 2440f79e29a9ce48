"""Calls of `@custom_vjp` functions and of `stop_gradient`, in code that is being differentiated."""

from __future__ import annotations

import ast
import inspect
import itertools
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from .. import ir
from ..analysis.flow import is_array
from ..analysis.overwrites import overwrites
from ..errors import counted
from ..language.derivatives import stop_gradient
from ..transforms.derivatives.code import Mask, duplicate, shadow_type
from ..transforms.derivatives.functions import Rule
from ..transforms.derivatives.normal import inline_calls
from . import outside
from .cotangents import as_derivative, from_derivative, has_floats, paired, variable_of
from .evaluator import Evaluator, rule
from .helpers import bind_arguments, call_as_written
from .outlines import (
    emit_call,
    filled,
    items_of,
    map_items,
    outline,
    placeholders,
    resumable,
    variables_in,
)
from .signatures import holes
from .values import ArrayRef, HostArray, Value, describe, parts_of, with_parts


@rule(ast.Call, role="with a rule")
def _call_with_rule(
    e: Evaluator, python: FunctionType, args: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    b, name = e.b, python.__name__
    signature = inspect.signature(python, follow_wrapped=False)
    bound = bind_arguments(e, signature, name, args, keywords)
    bound.apply_defaults()
    values, count = [*bound.args, *bound.kwargs.values()], len(bound.args)
    if not variables_in(values):
        return call_as_written(e, python, args, keywords)

    def primal(*own: Value) -> Value:
        result = call_as_written(
            e, python, own[:count], dict(zip(bound.kwargs, own[count:], strict=True))
        )
        return _unshared(e, result, [x for x in variables_in(own) if is_array(x)])

    differentiating, e.differentiating = e.differentiating, False
    try:
        function, passed, result = outline(e, name, values, primal)
    finally:
        e.differentiating = differentiating
    _refuse_writes(e, function, f"`{name}` has a rule")
    template, resume = holes(values), resumable(e)

    def backward(called: ir.Function, wanted: Mask) -> ir.Function:
        with resume():
            arguments = _with_arrays(placeholders(template), iter(called.given))
            return _backward(e, python, placeholders(result), arguments, called.params, wanted)

    function.rule = Rule(None if python is stop_gradient else backward)
    return filled(result, iter(emit_call(b, function, passed)))


def _unshared(e: Evaluator, result: Value, others: list[ir.Var]) -> Value:
    """Each array gets memory of its own, as its derivative has."""

    def alone(item: Value) -> Value:
        if not isinstance(item, HostArray):
            return item
        pattern = (ir.View.OPERAND,) * len(others)
        view = ir.View("unshared", pattern, [item.handle, *others], item.handle.type)
        others.append(e.b.bind(view, item.name))
        return HostArray(item.name, others[-1], item.shape)

    return map_items(result, alone)


def _refuse_writes(e: Evaluator, function: ir.Function, why: str) -> None:
    if any(map(is_array, function.params)):
        inline_calls((twin := duplicate(function)).body)
        written = set().union(*overwrites(twin.body).values())
        for param in (each for each in twin.params if each in written):
            raise e.b.error(
                f"{why}, so it cannot change `{param.name}`", "Make a new array, and return that."
            )


def _with_arrays(value: Value, arrays: Any) -> Value:
    """A loop has been copied since the call, and its arrays with it."""
    if isinstance(value, ArrayRef):
        return ArrayRef(next(arrays), value.depth, value.start)
    parts = parts_of(value)
    return with_parts(value, [_with_arrays(x, arrays) for x in parts.values()]) if parts else value


def _backward(
    e: Evaluator, python: Any, result: Value, arguments: Value, params: list[ir.Var], wanted: Mask
) -> ir.Function:
    b, name, backward = e.b, python.__name__, python.__dict__["backward"]
    results, passed = variables_in(result), variables_in(arguments)
    floats = [x for x in items_of(result) if has_floats(x) and isinstance(variable_of(x), ir.Var)]
    cotangents = [ir.Var("d_result", shadow_type(variable_of(each).type)) for each in floats]
    captured = [ir.Var(each.name, each.type) for each in params[len(passed) :]]
    chosen = list(itertools.compress([*passed, *captured], wanted))
    direct = {variable_of(each) for each in items_of(arguments)}
    if any(each not in direct for each in chosen):
        hidden = next(
            x
            for x, y, z in zip(params, [*passed, *captured], wanted, strict=True)
            if z and y not in direct
        )
        raise b.error(
            f"`{name}` depends on `{hidden.name}`, which is not one of its arguments, so its rule "
            "cannot give that a gradient",
            "Pass it as an argument.",
        )

    def gradients(given: Value, own_result: Value, own: Value, _: Value) -> Value:
        remaining, twins = iter(given), dict(zip(passed, variables_in(own), strict=True))
        asked = {twins[each] for each in chosen}

        def cotangent(item: Value) -> Value:
            if not has_floats(item):
                return None
            is_fixed = not isinstance(variable_of(item), ir.Var)
            return type(item)(0) if is_fixed else from_derivative(e, item, next(remaining))

        keywords = {}
        if "wanted" in inspect.getfullargspec(getattr(backward, "_function", backward)).kwonlyargs:
            keywords["wanted"] = tuple(not asked.isdisjoint(variables_in(each)) for each in own)
        found = e.call(
            outside.admit(b, backward, name),
            [map_items(own_result, cotangent), own_result, *own],
            keywords,
        )
        if len(own) == 1 and not (type(found) in (tuple, list) and len(found) == 1):
            found = (found,)
        if not isinstance(found, (tuple, list)) or len(found) != len(own):
            raise b.error(
                f"the rule of `{name}` must return {counted(len(own), 'gradient')}, "
                f"not {describe(found)}",
                "Return one for each argument, or None for an argument that has none.",
            )
        what = f"a gradient from the rule of `{name}`"
        pairs = (
            x
            for pair in zip(own, found, strict=True)
            if not asked.isdisjoint(variables_in(pair[0]))
            for x in paired(e, *pair, what)
        )
        return [as_derivative(e, x, y, what) for x, y in pairs if variable_of(x) in asked]

    count = len(cotangents) + len(results) + len(params)
    function, used, _ = outline(
        e, f"{name}_backward", [cotangents, result, arguments, captured], gradients
    )
    for param, handle in zip(function.params[count:], used[count:], strict=True):
        function.body.insert(0, ir.Assign(param, handle))  # what only the rule captures
    del function.params[count:]
    _refuse_writes(e, function, f"this is the rule of `{name}`")
    return function
