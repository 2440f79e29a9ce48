"""Writes derived code: statements, calls of the library, and functions with several results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ... import ir
from ...errors import CompileError
from ...ir.source import Span
from ...language import operators as ops
from ...language.datatypes import (
    BOOL,
    F32,
    ArrayType,
    RecordType,
    Type,
    array_of,
    has_derivative,
)
from ...language.primitive import Primitive, host_value
from ..jumps import remove_regions

Mask = tuple[bool, ...]


class Library:
    """Compiles the functions of `stdlib` for types and constants, on one side of a launch."""

    def __init__(self, compile: Callable[..., ir.Function], size: int | None, root: Any = None):
        self.compile, self.size = compile, size
        """The threads of a `workgroups` loop, 0 in a `threads` loop, and None on the host."""
        self.made: dict[Any, ir.Function] = {}
        self.root: Library = root or self
        self._sides = {size: self}

    def within(self, entry: ir.Entry) -> Library:
        size = entry.size * entry.grouped
        return self._sides.setdefault(size, Library(self.compile, size, self))

    def function(self, python: Any, *arguments: Any, collective: bool = False) -> ir.Function:
        """A new one. With an array among the arguments it is host code."""
        function = self.compile(python, *arguments, size=self.size if collective else 0)
        for each in ir.functions(function):
            remove_regions(each.body)
        return function


def refusal(span: Span | None, cause: str, hint: str = "") -> CompileError:
    return CompileError(cause, hint, (span.location(),) if span else ())


def shadow_type(type: Any) -> Any:
    """That of a tangent or cotangent. Those of 16-bit floats are summed as f32."""
    if isinstance(type, ArrayType):
        return array_of(shadow_type(type.element), type.rank)
    return F32 if type.packed else type


def zero(type: Type) -> ir.Const:
    return ir.Const(host_value(0, type) if type.scalar else None, type)


def derived_name(var: ir.Var) -> str:
    return f"d_{var.name}"


def result_types(function: ir.Function) -> list[Type]:
    result = function.result
    if isinstance(result, RecordType):
        return [type for _, type in result.fields]
    return [result] * bool(result)


def duplicate(node: Any, renamed: dict[Any, Any] | None = None) -> Any:
    """A copy of a function or a block. What it only refers to stays as it is, unless `renamed`."""
    block, params = (node.body, node.params) if isinstance(node, ir.Function) else (node, [])
    nodes = [each for statement in ir.statements(block) for each in ir.nodes(statement)]
    own = {*params, *(each.var for each in nodes if hasattr(each, "var"))}
    outside = [each for each in nodes if isinstance(each, ir.Var) and each not in own]
    for name in ("array", "function"):
        outside += filter(None, (getattr(each, name, None) for each in nodes))
    outside += (
        x for each in nodes if isinstance(each, ir.Index) for x in each.shape if x not in own
    )
    return ir.clone(node, {each: each for each in outside} | (renamed or {}))


def rename(block: ir.Block, names: dict[Any, Any]) -> None:
    for statement in ir.statements(block):
        ir.rewrite(statement.args, lambda expr: names.get(expr, expr))
        if isinstance(statement, ir.Assign):
            statement.var = names.get(statement.var, statement.var)


def assembled(
    name: str, params: Sequence[ir.Var], code: Code, results: Sequence[ir.Expr], like: ir.Function
) -> ir.Function:
    """The function whose body is `code`, and which then returns these values."""
    function = ir.Function(name, list(params), code.block, span=like.span)
    if len(results) > 1:
        fields = [(x.name if getattr(x, "named", False) else "value", x.type) for x in results]  # type: ignore[attr-defined]
        function.result = RecordType(name.title().replace("_", "") + "Result", fields)
        results = [ir.Construct(results, function.result)]
    elif results:
        function.result = results[0].type
    code.emit(ir.Return(*results))
    return function


class Code:
    """A block that is being written."""

    def __init__(self, library: Library, span: Span | None = None) -> None:
        self.library, self.span = library, span
        self.block: ir.Block = []

    def nested(self) -> Code:
        return Code(self.library, self.span)

    def emit(self, statement: ir.Stmt) -> Any:
        statement.trusted = True
        self.block.append(statement.at(self.span))
        return statement

    def bind(self, expr: ir.Expr, name: str = "value", named: bool = False) -> ir.Var:
        self.emit(ir.Assign(var := ir.Var(name, expr.type, named), expr))
        return var

    def variable(self, expr: ir.Expr) -> ir.Var:
        return expr if isinstance(expr, ir.Var) else self.bind(expr, "constant", named=True)

    def op(self, primitive: Primitive, *args: Any, name: str = "value") -> ir.Var:
        """On operands of one type, or ints."""
        given = [ir.integer(x) if isinstance(x, int) else x for x in args]
        type = BOOL if primitive.result == "bool" else given[0].type
        return self.bind(ir.Op(primitive, given, type), name)

    def sum(self, values: Iterable[ir.Expr]) -> Any:
        """None if there are none."""
        total = None
        for value in values:
            total = value if total is None else self.op(ops.ADD, total, value, name="sum")
        return total

    def view(self, method: str, array: ir.Expr, *parts: Any, type: Any = None) -> Any:
        pattern = tuple(ir.View.OPERAND if isinstance(x, ir.Expr) else x for x in parts)
        args = [array, *(x for x in parts if isinstance(x, ir.Expr))]
        view = ir.View(method, pattern, args, type or array.type)
        if view.writes:
            return self.emit(ir.Eval(view))
        return self.bind(view, getattr(array, "name", "array"))

    def zeros_like(self, array: ir.Var) -> ir.Var:
        type = shadow_type(array.type)
        made = self.view("zeroed", array, type.element, type=type)
        made.name, made.named = derived_name(array), True
        return made

    def call(self, function: ir.Function, args: Sequence[ir.Expr]) -> list[ir.Var]:
        call = ir.Call(function, args)
        if not function.result:
            self.emit(ir.Eval(call))
            return []
        whole = self.bind(call, f"{function.name}_result")
        if not isinstance(whole.type, RecordType):
            return [whole]
        return [self.bind(ir.Member(whole, k), x) for k, (x, _) in enumerate(whole.type.fields)]

    def inline(self, function: ir.Function, args: Sequence[ir.Expr]) -> list[Any]:
        """Its statements, as if they were written here. One with several `return`s is called."""
        statements = ir.statements(function.body)
        assigned = ir.assignments(function.body).keys() & set(function.params)
        if assigned or [x for x in statements if isinstance(x, ir.Return)] != function.body[-1:]:
            return self.call(function, args)
        *body, last = duplicate(function.body, dict(zip(function.params, args, strict=True)))
        for statement in ir.statements(body):
            if not statement.span or statement.span.code.in_library:
                statement.span = self.span
        self.block += body
        whole = last.args[0] if last.args else None
        return list(whole.args if whole and isinstance(whole.type, RecordType) else last.args)

    def function(self, python: Any, *args: Any, collective: bool = False) -> Any:
        """A library function, and what to pass it. Float constants are compiled in."""
        kinds, passed = [], []
        for arg in args:
            if isinstance(arg, ir.Const) and has_derivative(arg.type):
                kinds.append(arg.value)
            elif isinstance(arg, ir.Expr):
                kinds.append(arg.type)
                passed.append(arg)
            else:
                kinds.append(arg)
        made, key = self.library.made, (python, repr(kinds), *kinds)
        if key not in made or collective:
            made[key] = self.library.function(python, *kinds, collective=collective)
        return made[key], passed

    def use(self, python: Any, *args: Any, collective: bool = False) -> Any:
        """What a library function gives, with its statements written out."""
        return next(iter(self.inline(*self.function(python, *args, collective=collective))), None)

    def helper(self, python: Any, *args: Any) -> ir.Var:
        """The same, as a call."""
        return self.call(*self.function(python, *args))[0]
