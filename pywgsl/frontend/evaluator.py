"""The evaluator's state, and how it finds the rule for a node of the syntax."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from .. import ir
from ..ir.source import Span
from ..language.datatypes import BOOL, Type
from . import names, unsupported
from .arguments import Signature
from .builder import Builder
from .conversions import truth
from .guards import Guards
from .indexing import subscript
from .merging import Mismatch, merge
from .scopes import Closure, Scope
from .tracing import Trace
from .values import AnyArray, Value, type_of

Thunk = Callable[[], Value]


RULES: dict[Any, Callable[..., Any]] = {}
"""What evaluates each class of node, in each role. A rule takes the evaluator, then the node."""


def rule(*subjects: Any, role: str = "") -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update({(subject, role): function for subject in subjects})
        return function

    return register


@dataclass(eq=False)
class Frame:
    """The state of the function whose statements are being run."""

    reachable: bool = True
    loops: list[Any] = field(default_factory=list)
    returns: list[tuple[Value, ir.Slot]] = field(default_factory=list)
    declared: dict[str, Type] = field(default_factory=dict)
    """The names that were annotated with a type."""
    sealed: names.Names = field(default_factory=dict)
    """The host's names, while a parallel loop is being run."""
    reduced: dict[str, list[tuple[ir.Accumulate, Value]]] = field(default_factory=dict)
    """The updates of each of those names."""
    launching: bool = False
    """Whether the statements are those of a parallel loop in this function."""
    commented: set[ast.stmt] = field(default_factory=set)
    rounds: tuple[int, ...] = ()
    """Which round each unrolled loop is in."""
    expected: dict[Any, dict[str, Value]] = field(default_factory=dict)
    """For each run-time loop, the types that its names were found to need."""
    last_raise: ir.Raise | None = None
    bare_call: ast.expr | None = None
    """The expression whose value the current statement discards."""
    block: ir.Block | None = None
    """The one in which the current statement stands."""


@dataclass
class Specialisation:
    function: ir.Function
    result: Value
    """A template: what is known of the result at compile time, and holes for the rest."""
    choices: Sequence[Sequence[Value]]
    """For each hole, what the function may return there."""
    steps: int
    raises: ir.Raise | None = None
    """Set if no path returns."""
    trivial: bool = False
    own: Sequence[ir.Array] = ()
    """The arrays that it makes."""


class Evaluator:
    def __init__(self, scope: Scope) -> None:
        self.b = Builder()
        self.guards = self.b.guards
        self.scope, self.frame = scope, Frame()
        self.host = ir.Function("", body=self.b.block)
        self.within: tuple[FunctionType, Signature] | None = None
        """The kernel whose code is being run, which may be one that the first called."""
        self.plain = self.has_shortcuts = False
        """Whether to inline a call that has a quicker way, and whether there was one."""
        self.active: list[Any] = []
        """The definitions of the functions that are being run."""
        self.closures: dict[FunctionType, Closure] = {}
        self.specialisations: dict[Any, Specialisation] = {}
        self.folded: dict[Any, Value] = {}
        self.need_constants: set[Any] = set()
        """The calls that only compile if their numbers are known at compile time."""
        self.changes_values = False
        """Whether a component or a field is assigned anywhere."""
        self.calls_numpy = False
        """Whether it calls a function of NumPy's, which in Python may give an array."""
        self.constants: ir.Constants = {}
        self.traced: Trace | None = None
        self.differentiating = self.has_derivatives = False
        """Whether a derivative will be taken of the code that is being run, and of any."""
        self.array_function, self.has_array_functions = "", False
        """The name of the outermost one whose code is being run, and whether any was."""
        self.library: Any = None
        """Compiles a function of `stdlib` for a transform."""

    def span(self, node: ast.AST) -> Span:
        return Span(self.scope.code, node, self.b.rounds)

    def trace(self, node: ast.AST | None, detail: Any) -> None:
        """Tell the check of `aliases` what a node called, or of what it took a part."""
        if self.traced and node:
            self.traced.note(node, detail)

    def call(self, callee: Value, args: Sequence[Value], keywords: dict[str, Value]) -> Value:
        return RULES[ast.Call, "apply"](self, callee, args, keywords)

    def assign(self, target: ast.expr, value: Value, named: bool = True) -> None:
        self.visit(target, value, named, role="assign")

    def unboxed(self, value: Value) -> Value:
        """The element of an array of rank 0, such as a sum, where a number is needed."""
        is_boxed = isinstance(value, AnyArray) and not value.shape
        return subscript(self.b, value, ()) if is_boxed else value

    def visit(self, node: ast.AST, *args: Any, role: str = "") -> Any:
        """Dispatch on the node's class. Errors and statements meanwhile point at the node."""
        b = self.b
        outer, b.span = b.span, Span(self.scope.code, node, b.rounds)
        try:
            b.step()
            found = RULES.get((type(node), role))
            if found is None:
                raise b.error(*unsupported.syntax(node))
            result = found(self, node, *args)
            if self.traced:
                self.traced.visited(self.scope.code, node, result)
            return result
        finally:
            b.span = outer

    def test(self, node: ast.expr) -> Value:
        """Evaluate for its truth alone, so that the operands of `and` need no common type."""
        if isinstance(node, ast.BoolOp):
            return self.visit(node, self.test)
        value = self.visit(node)
        outer, self.b.span = self.b.span, self.span(node)
        result = truth(self.b, self.unboxed(value))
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

    def watch(self) -> Guards:
        """Where to note reads of the outside."""
        return self.guards_for(self.scope.function)

    def guards_for(self, function: FunctionType) -> Guards:
        """pywgsl's own globals never change."""
        is_own = function.__globals__.get("__name__", "").startswith("pywgsl.")
        return Guards() if is_own else self.guards
