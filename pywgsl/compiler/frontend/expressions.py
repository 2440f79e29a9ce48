"""Evaluates expressions."""

from __future__ import annotations

import ast
import builtins
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ... import language
from ...language import operators as ops
from ...language.intrinsics import SAME, transpose
from ...language.primitive import PRIMITIVES
from ...language.types import BOOL, F32
from ...language.vectors import CLASSES, swizzle_indices
from .. import ir
from ..source import Code, Span
from . import arithmetic, names, outside, text, unsupported
from .builder import Builder
from .comparisons import compare
from .conversions import static_int, static_value, truth
from .indexing import subscript
from .iteration import unrolled
from .merging import Mismatch, merge
from .outside import MISSING, Guards, did_you_mean
from .scopes import Closure, Scope, Unreadable
from .values import (
    ArrayRef,
    Method,
    Range,
    Stream,
    Transient,
    Tree,
    Value,
    describe,
    field_names,
    is_static,
    type_of,
)

Thunk = Callable[[], Value]

_METHODS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"}
_METHODS |= {ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitOr: "or"}
_METHODS |= {ast.BitAnd: "and", ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift"}


class Expressions:
    def __init__(self, scope: Scope) -> None:
        self.b = Builder()
        self.guards = Guards()
        self.scope = scope

    def call(self, callee: Value, args: Sequence[Value], keywords: dict[str, Value]) -> Value:
        raise NotImplementedError

    def assign(self, target: ast.expr, value: Value, named: bool = True) -> None:
        raise NotImplementedError

    def visit(self, node: ast.AST, *args: Any, kind: str = "") -> Any:
        """Dispatch on the node's class. Errors and statements meanwhile point at the node."""
        b = self.b
        outer, b.span = b.span, Span(self.scope.code, node)
        try:
            b.step()
            method = getattr(self, kind + type(node).__name__, None)
            if method is None:
                raise b.error(*unsupported.syntax(node))
            return method(node, *args)
        finally:
            b.span = outer

    def test(self, node: ast.expr) -> Value:
        """Evaluate for its truth alone, so that the operands of `and` need no common type."""
        if isinstance(node, ast.BoolOp):
            return self.visit(node, self.test)
        value = self.visit(node)
        outer, self.b.span = self.b.span, Span(self.scope.code, node)
        result = truth(self.b, value)
        self.b.span = outer
        return result

    def choose(self, test: Value, then: Thunk, orelse: Thunk) -> Value:
        """`then() if test else orelse()`: only the chosen one runs."""
        if not isinstance(test, ir.Var):
            return then() if test else orelse()
        b, scope, before = self.b, self.scope, self.scope.names
        branch = b.emit(ir.If(test, [], [], expression=True))
        paths, afters = [], []
        for block, thunk in zip(branch.blocks, (then, orelse), strict=True):
            scope.names = dict(before) if scope.walrus else before
            with b.inside(block):
                paths.append((thunk(), b.slot()))
            afters.append(scope.names)
        if scope.walrus:
            scope.names = names.join(b, afters)
        try:
            return merge(b, paths, "test" if type_of(paths[0][0]) == BOOL else "chosen")
        except Mismatch as mismatch:
            raise b.error(
                f"this is {mismatch}",
                "Only numbers and vectors of one type can be chosen at run time. Use an `if` "
                "statement, and do the work in its branches.",
            ) from None

    def items(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += unrolled(self.b, self.visit(node.value), "`*`")
            else:
                values.append(self.visit(node))
        return values

    def Constant(self, node: ast.Constant) -> Value:
        if isinstance(node.value, complex):
            raise self.b.error(
                "kernels have no complex numbers", "Use a `vec2f` for the two parts."
            )
        return node.value

    def Name(self, node: ast.Name) -> Value:
        b, name = self.b, node.id
        if owner := self.scope.owner_of(name):
            value = names.read(b, name, owner.names.get(name))
            if isinstance(value, Unreadable):
                raise b.error(value.error.cause, value.error.hint)
            return b.copy(value) if name in owner.walrus else value
        function = self.scope.function
        value = outside.free_name(b, self.watch(), function, self.scope.code.mangled(name))
        if value is MISSING:
            known = [*self.scope.locals, *function.__globals__, *dir(builtins)]
            hint = unsupported.HABITS.get(name) or did_you_mean(name, known)
            if name in vars(math) and name not in unsupported.HABITS:
                hint = f"Write `math.{name}`, after `import math`."
            if name in language.__all__:
                hint = f"Import it: `from pywgsl import {name}`."
            raise b.error(f"`{name}` is not defined", hint)
        return value

    def watch(self) -> Guards:
        """Where to note reads of the outside. The library's own globals never change."""
        return Guards() if self.scope.code.in_library else self.guards

    def NamedExpr(self, node: ast.NamedExpr) -> Value:
        if node.target.id not in self.scope.walrus:
            raise self.b.error(
                "`:=` cannot be used in a comprehension or a lambda",
                "Write a `for` loop or a `def`.",
            )
        value = self.b.copy(self.visit(node.value))
        self.assign(node.target, value)
        return value

    def Tuple(self, node: ast.Tuple) -> Value:
        return tuple(self.items(node.elts))

    def List(self, node: ast.List) -> Value:
        return self.items(node.elts)

    def BinOp(self, node: ast.BinOp) -> Value:
        return self.binary(node.op, self.visit(node.left), self.visit(node.right))

    def own_method(self, value: Value, name: str) -> Value:
        """An operator that a named tuple or dataclass defines, or None."""
        if field_names(type(value)) is not None:
            found = self.watch().read(type(value), f"__{name}__")
            if isinstance(found, FunctionType):
                return Method(found, value)
        return None

    def binary(
        self, operator: ast.operator, left: Value, right: Value, in_place: bool = False
    ) -> Value:
        b, name = self.b, _METHODS[type(operator)]
        if type_of(left) is None or type_of(right) is None:
            if method := (in_place and self.own_method(left, "i" + name)) or self.own_method(
                left, name
            ):
                return self.call(method, [right], {})
            if method := self.own_method(right, "r" + name):
                return self.call(method, [left], {})
            for kind in (tuple, list, str):
                if name == "add" and isinstance(left, kind) and isinstance(right, kind):
                    b.step(len(left) + len(right))
                    return left + right  # type: ignore[operator]
                for items, times in ((left, right), (right, left)):
                    if name == "mul" and isinstance(items, kind):
                        times = static_int(b, times, "the number of repeats")
                        b.step(max(times, 0) * max(len(items), 1))
                        return items * times
            if name == "or" and isinstance(right, type) and isinstance(left, type | tuple):
                return (left, right)  # a union, which only `isinstance` can use
        return arithmetic.apply(b, arithmetic.BINARY[type(operator)], left, right)

    def UnaryOp(self, node: ast.UnaryOp) -> Value:
        b = self.b
        if isinstance(node.op, ast.Not):
            return arithmetic.logical_not(b, self.test(node.operand))
        value = self.visit(node.operand)
        name = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}[type(node.op)]
        if method := self.own_method(value, name):
            return self.call(method, [], {})
        if name == "neg":
            return arithmetic.negate(b, value)
        return arithmetic.apply(b, SAME if name == "pos" else ops.INVERT, value)

    def BoolOp(
        self, node: ast.BoolOp, evaluate: Callable[[ast.expr], Value] | None = None
    ) -> Value:
        evaluate = evaluate or self.visit
        decisive = isinstance(node.op, ast.Or)

        def rest(position: int) -> Value:
            value = evaluate(node.values[position])
            if position + 1 == len(node.values):
                return value
            decided = decisive if type_of(value) == BOOL else value
            arms = (lambda: decided, lambda: rest(position + 1))
            return self.choose(truth(self.b, value), *(arms if decisive else arms[::-1]))

        return rest(0)

    def Compare(self, node: ast.Compare) -> Value:
        b = self.b

        def rest(left: Value, position: int) -> Value:
            operator, other = node.ops[position], node.comparators[position]
            in_set = isinstance(other, ast.Set) and isinstance(operator, ast.In | ast.NotIn)
            right = self.items(other.elts) if in_set else self.visit(other)  # type: ignore[attr-defined]
            holds = compare(b, operator, left, right)
            before = node.comparators[position - 1] if position else node.left
            if type_of(left) == F32 and isinstance(operator, ast.Eq | ast.NotEq):
                if ast.dump(before) == ast.dump(other):
                    holds = _nan_test(b, operator, left, right, holds)
            if position + 1 == len(node.ops):
                return holds
            return self.choose(holds, lambda: rest(right, position + 1), lambda: False)

        return rest(self.visit(node.left), 0)

    def IfExp(self, node: ast.IfExp) -> Value:
        test = self.test(node.test)
        return self.choose(test, lambda: self.visit(node.body), lambda: self.visit(node.orelse))

    def Subscript(self, node: ast.Subscript) -> Value:
        base = self.visit(node.value)
        sliced = [base] if isinstance(node.slice, ast.Slice) else []
        return subscript(self.b, base, self.visit(node.slice, *sliced))

    def Slice(self, node: ast.Slice, base: Value = None) -> Value:
        if not isinstance(base, tuple | list | str | range):
            return slice(None)  # refused by whatever is indexed
        parts = [each and self.visit(each) for each in (node.lower, node.upper, node.step)]
        bounds = [x if x is None else static_int(self.b, x, "a bound of a slice") for x in parts]
        if bounds[2] == 0:
            raise self.b.error("the step of a slice cannot be zero")
        return slice(*bounds)

    def Attribute(self, node: ast.Attribute) -> Value:
        b, base, name = self.b, self.visit(node.value), self.scope.code.mangled(node.attr)
        value = self.attribute(base, name)
        if value is MISSING:
            known = ["shape", "ndim", "size", "dtype"] if isinstance(base, ArrayRef) else dir(base)
            hint = did_you_mean(name, [] if isinstance(base, ir.Var) else known)
            if not isinstance(base, ModuleType):
                hint = unsupported.HABITS.get(name, hint)
            if type_of(base) and name in ("astype", "to", "item"):
                hint = "An element is a plain number. Convert it with `int(...)` or `float(...)`."
            raise b.error(f"{describe(base)} has no attribute `{name}` in a kernel", hint)
        return value

    def attribute(self, base: Value, name: str) -> Value:
        b, found = self.b, type_of(base)
        if isinstance(base, ArrayRef):
            if name == "size":
                return arithmetic.multiply(b, *base.shape)
            facts = {"shape": base.shape, "ndim": len(base.shape), "dtype": CLASSES[base.item]}
            return facts.get(name, MISSING)
        if found and len(found.shape) == 1 and (picked := swizzle_indices(name, found.shape[0])):
            if isinstance(base, ir.Var):
                return arithmetic.swizzle(b, base, picked)
            return (
                getattr(base, name)
                if len(picked) > 1
                else static_value(base[picked[0]], found.component)
            )
        if found and len(found.shape) == 2 and name == "T":
            return arithmetic.apply(b, PRIMITIVES[transpose], base)
        if isinstance(base, Range):
            return base.parts().get(name, MISSING)
        if name in (field_names(type(base)) or ()):
            return getattr(base, name)
        if isinstance(base, ir.Var | Tree | Transient | list) or (found and found.shape):
            return MISSING
        member = inspect.getattr_static(type(base), name, None)
        if isinstance(member, property) and not is_static(base):
            self.watch().read(type(base), name)
            return self.call(member.fget, [base], {})
        if field_names(type(base)) is not None and not isinstance(member, property):
            value = outside.attribute(b, self.watch(), type(base), name)
            return Method(value, base) if isinstance(member, FunctionType) else value
        return outside.attribute(b, self.watch(), base, name)

    def Call(self, node: ast.Call) -> Value:
        callee, args = self.visit(node.func), self.items(node.args)
        keywords = {}
        for keyword in node.keywords:
            if keyword.arg is None:
                raise self.b.error(
                    "`**` arguments cannot be used in a kernel", "Name each keyword."
                )
            keywords[keyword.arg] = self.visit(keyword.value)
        return self.call(callee, args, keywords)

    def Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Value:
        arguments, scope = node.args, self.scope
        positional = [*arguments.posonlyargs, *arguments.args]
        given = [
            *zip(
                positional[len(positional) - len(arguments.defaults) :],
                arguments.defaults,
                strict=True,
            ),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        defaults = {each.arg: self.visit(default) for each, default in given if default}
        return Closure(
            Code(scope.code.file, node, scope.code.owner), scope.function, defaults, scope
        )

    def ListComp(self, node: ast.ListComp) -> Value:
        return list(self.GeneratorExp(node).items)

    def GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp) -> Stream:
        b, outer = self.b, self.scope
        targets = [each.target for each in node.generators]
        bound = {x.id for target in targets for x in ast.walk(target) if isinstance(x, ast.Name)}
        scope = Scope(outer.code, outer.function, bound, outer)

        def within(action: Callable[..., Value], *args: Any) -> Value:
            around, self.scope = self.scope, scope
            try:
                return action(*args)
            finally:
                self.scope = around

        def keeps(condition: ast.expr) -> bool:
            if isinstance(holds := within(self.test, condition), ir.Var):
                b.span = Span(scope.code, condition)
                raise b.error(
                    "the condition of a comprehension must be known at compile time",
                    "Move it into the item, as in `v if test else 0`, or write a `for` loop.",
                )
            return bool(holds)

        def generate(level: int, items: Iterator[Value]) -> Iterator[Value]:
            clause = node.generators[level]
            for item in items:
                within(self.assign, clause.target, item, False)
                if not all(map(keeps, clause.ifs)):
                    continue
                if level + 1 == len(node.generators):
                    yield b.copy(within(self.visit, node.elt))
                else:
                    inner = within(self.visit, node.generators[level + 1].iter)
                    yield from generate(level + 1, unrolled(b, inner, "a comprehension"))

        first = unrolled(b, self.visit(node.generators[0].iter), "a comprehension")
        return Stream(generate(0, first))

    def JoinedStr(self, node: ast.JoinedStr) -> Value:
        whole = text.joined(text.shown(self.b, self.visit(part)) for part in node.values)
        return whole if whole.args else whole.template.format()

    def FormattedValue(self, node: ast.FormattedValue) -> Value:
        value = self.visit(node.value)
        spec = self.visit(node.format_spec) if node.format_spec else ""
        if not isinstance(spec, str):
            # Python 3.11 does not say where in the string a field is, only where its value is.
            self.b.span = Span(self.scope.code, node.value)
            raise self.b.error("a width or precision must be known at compile time")
        convert = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(node.conversion)
        shown = text.shown(self.b, value, spec, convert)
        return shown if shown.args else shown.template.format()


def _nan_test(b: Builder, operator: ast.cmpop, left: Value, right: Value, holds: Value) -> Value:
    """`x != x` is how people ask for NaN, and drivers fold it away."""
    is_nan = arithmetic.apply(b, PRIMITIVES[np.isnan], left)
    if isinstance(operator, ast.NotEq):
        return is_nan if left is right else arithmetic.apply(b, ops.OR, is_nan, holds)
    is_number = arithmetic.logical_not(b, is_nan)
    return is_number if left is right else arithmetic.apply(b, ops.AND, is_number, holds)
