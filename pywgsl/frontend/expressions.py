"""Evaluates names, literals, subscripts, calls, lambdas and f-strings."""

from __future__ import annotations

import ast
import builtins
import math
from collections.abc import Sequence

from .. import language, stdlib
from ..ir.source import Code, Span
from . import names, outside, text, unsupported, whole_arrays
from .conversions import static_int
from .evaluator import Evaluator, rule
from .guards import MISSING
from .indexing import subscript
from .iteration import unrolled
from .scopes import Closure, Unreadable
from .unsupported import did_you_mean
from .values import (
    Value,
    is_literal,
)


def spread(e: Evaluator, nodes: Sequence[ast.expr]) -> list[Value]:
    values: list[Value] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            values += unrolled(e.b, e.visit(node.value), "`*`")
        else:
            values.append(e.visit(node))
    return values


@rule(ast.Constant)
def _constant(e: Evaluator, node: ast.Constant) -> Value:
    return node.value


@rule(ast.Name)
def _name(e: Evaluator, node: ast.Name) -> Value:
    b, name = e.b, node.id
    if owner := e.scope.owner_of(name):
        value = names.read(b, name, owner.names.get(name))
        if isinstance(value, Unreadable):
            raise b.error(value.error.cause, value.error.hint)
        return b.copy(value) if name in owner.walrus else value
    function = e.scope.function
    value = outside.free_name(b, e.watch(), function, e.scope.code.mangled(name))
    if value is MISSING:
        known = [*e.scope.locals, *function.__globals__, *dir(builtins)]
        hint = unsupported.HABITS.get(name) or did_you_mean(name, known)
        if name in vars(math) and name not in unsupported.HABITS:
            hint = f"Write `math.{name}`, after `import math`."
        if name in (*language.__all__, *stdlib.__all__):
            hint = f"Import it: `from pywgsl import {name}`."
        raise b.error(f"`{name}` is not defined", hint)
    e.constants[e.scope.code.file, name] = value
    return value


@rule(ast.NamedExpr)
def _walrus(e: Evaluator, node: ast.NamedExpr) -> Value:
    if node.target.id not in e.scope.walrus:
        raise e.b.error(
            "`:=` cannot be used in a comprehension or a lambda",
            "Write a `for` loop or a `def`.",
        )
    value = e.b.copy(e.visit(node.value))
    e.assign(node.target, value)
    return value


@rule(ast.Tuple)
def _tuple(e: Evaluator, node: ast.Tuple) -> Value:
    return tuple(spread(e, node.elts))


@rule(ast.List)
def _list(e: Evaluator, node: ast.List) -> Value:
    return spread(e, node.elts)


@rule(ast.IfExp)
def _conditional(e: Evaluator, node: ast.IfExp) -> Value:
    test = e.test(node.test)
    return e.choose(test, lambda: e.visit(node.body), lambda: e.visit(node.orelse))


@rule(ast.Subscript)
def _subscript(e: Evaluator, node: ast.Subscript) -> Value:
    base = e.visit(node.value)
    sliced = [base] if isinstance(node.slice, ast.Slice) else []
    e.trace(node, base)
    index = e.visit(node.slice, *sliced)
    if picked := whole_arrays.selected(e, base, index):
        return whole_arrays.call_method(e, "select", *picked)
    return subscript(
        e.b, base, tuple(map(e.unboxed, index)) if type(index) is tuple else e.unboxed(index)
    )


@rule(ast.Slice)
def _slice(e: Evaluator, node: ast.Slice, base: Value = None) -> Value:
    parts = [each and e.unboxed(e.visit(each)) for each in (node.lower, node.upper, node.step)]
    if isinstance(base, (tuple, list, str, range)):
        parts = [x if x is None else static_int(e.b, x, "a bound of a slice") for x in parts]
    if is_literal(parts[2]) and parts[2] == 0:
        raise e.b.error("the step of a slice cannot be zero")
    return slice(*parts)


@rule(ast.Call)
def _call(e: Evaluator, node: ast.Call) -> Value:
    callee, args = e.visit(node.func), spread(e, node.args)
    keywords = {}
    for keyword in node.keywords:
        if keyword.arg is None:
            raise e.b.error("`**` arguments cannot be used in a kernel", "Name each keyword.")
        keywords[keyword.arg] = e.visit(keyword.value)
    return e.call(callee, args, keywords)


@rule(ast.Lambda)
def nested_function(e: Evaluator, node: ast.Lambda | ast.FunctionDef) -> Value:
    arguments, scope = node.args, e.scope
    positional = [*arguments.posonlyargs, *arguments.args]
    given = [
        *zip(
            positional[len(positional) - len(arguments.defaults) :],
            arguments.defaults,
            strict=True,
        ),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    defaults = {each.arg: e.visit(default) for each, default in given if default}
    return Closure(Code(scope.code.file, node, scope.code.owner), scope.function, defaults, scope)


@rule(ast.JoinedStr)
def _f_string(e: Evaluator, node: ast.JoinedStr) -> Value:
    whole = text.joined(text.shown(e.b, e.visit(part)) for part in node.values)
    return whole if whole.args else whole.template.format()


@rule(ast.FormattedValue)
def _field(e: Evaluator, node: ast.FormattedValue) -> Value:
    value = e.unboxed(e.visit(node.value))
    spec = e.visit(node.format_spec) if node.format_spec else ""
    if not isinstance(spec, str):
        # Python 3.11 does not say where in the string a field is, only where its value is.
        e.b.span = Span(e.scope.code, node.value)
        raise e.b.error("a width or precision must be known at compile time")
    convert = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(node.conversion)
    shown = text.shown(e.b, value, spec, convert)
    return shown if shown.args else shown.template.format()
