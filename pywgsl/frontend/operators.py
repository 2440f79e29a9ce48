"""Evaluates Python's operators, for numbers, tuples and records that define their own."""

from __future__ import annotations

import ast
from collections.abc import Callable
from types import FunctionType

import numpy as np

from .. import ir
from ..language import operators as ops
from ..language.datatypes import BOOL, F32
from ..language.intrinsics import SAME
from ..language.primitive import PRIMITIVES
from . import arithmetic, whole_arrays
from .builder import Builder
from .comparisons import compare
from .conversions import common_type, static_int, truth
from .evaluator import Evaluator, rule
from .expressions import spread
from .values import HostArray, Method, Value, field_names, type_of

_METHODS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"}
_METHODS |= {ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitOr: "or"}
_METHODS |= {ast.BitAnd: "and", ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift"}
_COMPARISONS = {ast.Lt: ("lt", "gt"), ast.LtE: ("le", "ge"), ast.Eq: ("eq", "eq")}
_COMPARISONS |= {ast.Gt: ("gt", "lt"), ast.GtE: ("ge", "le"), ast.NotEq: ("ne", "ne")}


@rule(ast.BinOp)
def _binary(e: Evaluator, node: ast.BinOp) -> Value:
    return binary(e, node.op, e.visit(node.left), e.visit(node.right))


def own_method(e: Evaluator, value: Value, name: str) -> Value:
    """An operator that a named tuple or dataclass defines, or None."""
    if field_names(type(value)) is not None:
        found = e.watch().read(type(value), f"__{name}__")
        if isinstance(found, FunctionType):
            return Method(found, value)
    return None


def binary(
    e: Evaluator, operator: ast.operator, left: Value, right: Value, in_place: bool = False
) -> Value:
    b, name = e.b, _METHODS[type(operator)]
    if type_of(left) is None or type_of(right) is None:
        if method := (in_place and own_method(e, left, "i" + name)) or own_method(e, left, name):
            return e.call(method, [right], {})
        if method := own_method(e, right, "r" + name):
            return e.call(method, [left], {})
        own = "i" * in_place + name
        if (result := whole_arrays.operate(e, own, "r" + name, left, right)) is not None:
            return result
        left, right = e.unboxed(left), e.unboxed(right)
        for kind in (tuple, list, str):
            if name == "add" and isinstance(left, kind) and isinstance(right, kind):
                b.step(len(left) + len(right))
                return left + right  # type: ignore[operator]
            for items, times in ((left, right), (right, left)):
                if name == "mul" and isinstance(items, kind):
                    times = static_int(b, times, "the number of repeats")
                    b.step(max(times, 0) * max(len(items), 1))
                    return items * times
        if name == "or" and isinstance(right, type) and isinstance(left, (type, tuple)):
            return (left, right)  # a union, which only `isinstance` can use
    primitive = arithmetic.BINARY[type(operator)]
    if primitive in ops.PRECISE and "is_precise" in e.scope.function.__dict__:
        if common_type(b, [left, right], f"`{primitive.name}`").scalar is F32:
            primitive = ops.PRECISE[primitive]
    return arithmetic.apply(b, primitive, left, right)


@rule(ast.UnaryOp)
def _unary(e: Evaluator, node: ast.UnaryOp) -> Value:
    b = e.b
    if isinstance(node.op, ast.Not):
        return arithmetic.logical_not(b, e.test(node.operand))
    value = e.visit(node.operand)
    name = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}[type(node.op)]
    if method := own_method(e, value, name):
        return e.call(method, [], {})
    if isinstance(value, HostArray):
        return whole_arrays.call_method(e, f"__{name}__", value)
    value = e.unboxed(value)
    if name == "pos":
        return arithmetic.apply(b, SAME, value)
    return arithmetic.negate(b, value) if name == "neg" else arithmetic.invert(b, value)


@rule(ast.BoolOp)
def _and_or(
    e: Evaluator, node: ast.BoolOp, evaluate: Callable[[ast.expr], Value] | None = None
) -> Value:
    evaluate = evaluate or e.visit
    decisive, operands = isinstance(node.op, ast.Or), []

    def rest(position: int) -> Value:
        operands.append(value := evaluate(node.values[position]))
        if position + 1 == len(node.values):
            return value
        decided = decisive if type_of(value) == BOOL else value
        arms = (lambda: decided, lambda: rest(position + 1))
        return e.choose(truth(e.b, value), *(arms if decisive else arms[::-1]))

    return _one_of(e, rest(0), operands)


def _one_of(e: Evaluator, result: Value, operands: list[Value]) -> Value:
    """The branches chose a literal where Python would give the operand that decided."""
    if type_of(result) is BOOL and not any(result is each for each in operands):
        e.b.classes.note(result, "one of", operands)
    return result


@rule(ast.Compare)
def _compare(e: Evaluator, node: ast.Compare) -> Value:
    b, tests = e.b, []

    def rest(left: Value, position: int) -> Value:
        operator, other = node.ops[position], node.comparators[position]
        in_set = isinstance(other, ast.Set) and isinstance(operator, (ast.In, ast.NotIn))
        right = spread(e, other.elts) if in_set else e.visit(other)  # type: ignore[attr-defined]
        if names := _COMPARISONS.get(type(operator)):
            if len(node.ops) == 1 and (mask := whole_arrays.operate(e, *names, left, right)):
                return mask
            left, right = e.unboxed(left), e.unboxed(right)
        holds = compare(b, operator, left, right)
        if isinstance(holds, ir.Var) and arithmetic.shape_of(left) and not holds.type.shape:
            b.whole_tests.add(holds)
        before = node.comparators[position - 1] if position else node.left
        if type_of(left) == F32 and isinstance(operator, (ast.Eq, ast.NotEq)):
            if ast.dump(before) == ast.dump(other):
                holds = _nan_test(b, operator, left, right, holds)
        numbers = type_of(left) and type_of(right) and not isinstance(operator, (ast.Is, ast.IsNot))
        tests.append(b.classes.note(holds, "its own", [left, right] if numbers else []))
        if position + 1 == len(node.ops):
            return holds
        return e.choose(holds, lambda: rest(right, position + 1), lambda: False)

    return _one_of(e, rest(e.visit(node.left), 0), tests)


def _nan_test(b: Builder, operator: ast.cmpop, left: Value, right: Value, holds: Value) -> Value:
    """`x != x` is how people ask for NaN, and drivers fold it away."""
    is_nan = arithmetic.apply(b, PRIMITIVES[np.isnan], left)
    if isinstance(operator, ast.NotEq):
        return is_nan if left is right else arithmetic.apply(b, ops.OR, is_nan, holds)
    is_number = arithmetic.logical_not(b, is_nan)
    return is_number if left is right else arithmetic.apply(b, ops.AND, is_number, holds)
