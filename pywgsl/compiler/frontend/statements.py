"""Runs statements other than loops."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...errors import CompileError
from ...language.types import Type
from ...language.vectors import type_named_by
from .. import ir
from ..source import Span
from . import names, text
from .arithmetic import logical_not
from .comparisons import combine, compare
from .conversions import coerce
from .expressions import Expressions
from .indexing import SLICE_HINT, Element, load, locate, store
from .iteration import unrolled
from .scopes import Scope, freeze
from .values import ArrayRef, Value, describe, parts_of, type_of


@dataclass(eq=False)
class Frame:
    """The state of the function whose statements are being run."""

    is_kernel: bool = False
    reachable: bool = True
    loops: list[Any] = field(default_factory=list)
    returns: list[tuple[Value, ir.Slot]] = field(default_factory=list)
    declared: dict[str, Type] = field(default_factory=dict)
    """The names that were annotated with a type."""
    sealed: set[str] = field(default_factory=set)
    """The prologue's names, while the parallel loop is being run."""
    commented: set[ast.stmt] = field(default_factory=set)
    rounds: tuple[int, ...] = ()
    """Which round each unrolled loop is in."""
    expected: dict[Any, dict[str, Value]] = field(default_factory=dict)
    """For each run-time loop, the types that its names were found to need."""
    last_raise: ir.Raise | None = None
    bare_call: ast.expr | None = None
    """The expression whose value the current statement discards."""


class Statements(Expressions):
    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self.frame = Frame(is_kernel=True)

    def run(self, statements: Sequence[ast.stmt]) -> None:
        block, frame = self.b.block, self.frame
        for statement in statements:
            if not frame.reachable:
                return
            start = len(block)
            self.statement(statement)
            comments = self.scope.code.comments_on(statement)
            emitted = any(not isinstance(each, ir.Slot) for each in block[start:])
            if comments and emitted and statement not in frame.commented:
                frame.commented.add(statement)
                span = Span(self.scope.code, statement)
                block[start:start] = (ir.Comment(text).at(span) for text in comments)

    def statement(self, node: ast.stmt) -> None:
        self.visit(node)

    def rejoin(self, paths: Sequence[names.Names]) -> None:
        self.frame.reachable = bool(paths)
        if paths:
            self.scope.names = names.join(self.b, paths)

    def branch(
        self, test: Value, then: Callable[[], None], orelse: Callable[[], None], at: ast.AST
    ) -> None:
        if not isinstance(test, ir.Var):
            return then() if test else orelse()
        b, before, paths = self.b, self.scope.names, []
        statement = b.emit(ir.If(test, [], [])).at(Span(self.scope.code, at))
        for block, action in zip(statement.blocks, (then, orelse), strict=True):
            self.scope.names, self.frame.reachable = dict(before), True
            with b.inside(block):
                action()
            if self.frame.reachable:
                paths.append(self.scope.names)
        self.rejoin(paths)

    def Pass(self, node: ast.Pass) -> None:
        pass

    def Expr(self, node: ast.Expr) -> None:
        self.frame.bare_call = node.value
        self.visit(node.value)

    def FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise self.b.error(
                "a function inside a kernel cannot have decorators",
                "Helpers need none. Remove it, or define the function outside the kernel.",
            )
        self.bind(node.name, self.Lambda(node))

    def If(self, node: ast.If) -> None:
        test = self.test(node.test)
        self.branch(test, lambda: self.run(node.body), lambda: self.run(node.orelse), node.test)

    def Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        if len(node.targets) > 1 or parts_of(value):
            value = self.b.copy(value)
        for target in node.targets:
            self.assign(target, value)

    def AnnAssign(self, node: ast.AnnAssign) -> None:
        if isinstance(node.target, ast.Name) and (declared := self.annotation(node.annotation)):
            self.frame.declared[node.target.id] = declared
        if node.value:
            self.assign(node.target, self.b.copy(self.visit(node.value)))

    def annotation(self, node: ast.expr | None) -> Type | None:
        """The value type that an annotation names. As in Python, any other is ignored."""
        if (
            isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and node.value.isidentifier()
        ):
            node = ast.copy_location(ast.Name(node.value, ast.Load()), node)
        if not isinstance(node, ast.Name | ast.Attribute):
            return None
        try:
            found = type_named_by(self.visit(node))
        except CompileError:
            return None
        return found and found.loaded

    def AugAssign(self, node: ast.AugAssign) -> None:
        b, target = self.b, node.target
        if isinstance(target, ast.Name):
            self.check_unsealed(target.id)
            old = self.visit(target)
            if isinstance(old, list):
                raise b.error("a list cannot be changed in a kernel", "Use a tuple.")
            self.assign(
                target, b.copy(self.binary(node.op, old, self.visit(node.value), in_place=True))
            )
            new = self.scope.names[target.id].value
            if isinstance(old, ir.Var) and isinstance(new, ir.Var) and old.type == new.type:
                if target.id not in self.scope.walrus:
                    names.share(old, new)
        else:
            element = self.visit(target, kind="element_of_")
            store(b, element, self.binary(node.op, load(b, element), self.visit(node.value)))

    def assign(self, target: ast.expr, value: Value, named: bool = True) -> None:
        self.visit(target, value, named, kind="assign_")

    def check_unsealed(self, name: str) -> None:
        if name in self.frame.sealed:
            value = self.scope.names[name].value
            hint = (
                "Keep the sum in an array and write `atomic_add(out, 0, value)`, or use a new name."
            )
            if isinstance(value, ArrayRef):
                hint = f"To write to the array, index it: `{name}[i] = ...`."
            raise self.b.error(
                f"`{name}` is set before the parallel loop, so threads cannot assign to it", hint
            )

    def bind(self, name: str, value: Value, named: bool = True) -> None:
        if named:
            self.check_unsealed(name)
            if declared := self.frame.declared.get(name):
                value = coerce(self.b, value, declared, f"`{name}`")
        if isinstance(value, ArrayRef) and not value.array.name:
            value.array.name = value.array.memory.name = name
        binding = self.scope.names[name] = names.bind(self.b, name, value, named)
        if named:
            self.b.announce(name, binding.value)

    def assign_Name(self, node: ast.Name, value: Value, named: bool) -> None:
        self.bind(node.id, value, named)

    def assign_Tuple(self, node: ast.Tuple | ast.List, value: Value, named: bool) -> None:
        b, targets = self.b, node.elts
        if (found := type_of(value)) and not found.shape:
            raise b.error(
                f"{describe(value)} cannot be unpacked into {len(targets)} names",
                "A parallel loop yields one index for each count: `for y, x in threads(h, w):`.",
            )
        items = list(unrolled(b, value, "unpacking"))
        star = next((k for k, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
        if star is not None and len(items) >= len(targets) - 1:
            stop = len(items) - (len(targets) - 1 - star)
            items[star:stop] = [items[star:stop]]
        if len(items) != len(targets):
            raise b.error(f"{len(items)} values cannot be unpacked into {len(targets)} names")
        for target, item in zip(targets, items, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item, named)

    assign_List = assign_Tuple

    def assign_Subscript(self, node: ast.Subscript, value: Value, named: bool) -> None:
        store(self.b, self.element_of_Subscript(node), value)

    def assign_Attribute(self, node: ast.Attribute, value: Value, named: bool) -> None:
        self.element_of_Attribute(node)

    def element_of_Subscript(self, node: ast.Subscript) -> Element:
        base = self.visit(node.value)
        if not isinstance(base, ArrayRef):
            raise self.immutable(base)
        found = locate(self.b, base, self.visit(node.slice))
        if not isinstance(found, Element):
            raise self.b.error(f"a whole row of `{base.array.name}` cannot be assigned", SLICE_HINT)
        return found

    def element_of_Attribute(self, node: ast.Attribute) -> Element:
        raise self.immutable(self.visit(node.value))

    def immutable(self, value: Value) -> Exception:
        hint = "Only array elements can be written. For a scratch array, use `local(f32, n)`."
        if (found := type_of(value)) and found.shape:
            hint = f"Build a new one with `{found}(...)`, and assign that."
        return self.b.error(f"{describe(value)} cannot be changed in a kernel", hint)

    def Return(self, node: ast.Return) -> None:
        b, frame = self.b, self.frame
        value = self.visit(node.value) if node.value else None
        if not frame.is_kernel:
            frame.returns.append((freeze(b, value), b.slot()))
        elif value is not None:
            raise b.error("a kernel returns nothing", "Write the result to an array parameter.")
        elif b.grid:
            raise b.error(
                "`return` would leave the parallel loop, which all threads run at once",
                "To end this thread, write `continue`.",
            )
        else:
            b.emit(ir.Return())
        frame.reachable = False

    def Raise(self, node: ast.Raise) -> None:
        b, raised = self.b, node.exc
        call = raised if isinstance(raised, ast.Call) else None
        error = raised and self.visit(call.func if call else raised)
        simple = not node.cause and not (call and (call.keywords or len(call.args) > 1))
        if not (simple and isinstance(error, type) and issubclass(error, BaseException)):
            raise b.error("this form of `raise` cannot be used", 'Write `raise SomeError("text")`.')
        given = self.visit(call.args[0]) if call and call.args else ""
        statement = self.frame.last_raise = b.emit(ir.Raise(error, *text.message(b, given)))
        statement.bare = isinstance(given, ir.Var) and not given.type.shape
        self.frame.reachable = False

    def Assert(self, node: ast.Assert) -> None:
        b = self.b
        failed = logical_not(b, self.test(node.test))
        if failed is False:
            return
        block = b.emit(ir.If(failed, [], [])).blocks[0] if failed is not True else b.block
        before = self.scope.names
        self.scope.names = dict(before)
        with b.inside(block):
            given = self.visit(node.msg) if node.msg else ast.unparse(node.test)
            statement = ir.Raise(AssertionError, *text.message(b, given), fault=bool(b.grid))
            b.emit(statement)
        self.scope.names = before
        if failed is True and not b.grid:
            self.frame.last_raise, self.frame.reachable = statement, False

    def Match(self, node: ast.Match) -> None:
        b = self.b
        subject = b.copy(self.visit(node.subject))

        def from_case(position: int) -> None:
            if position == len(node.cases):
                return
            case, captures = node.cases[position], dict[str, Value]()
            test = self.visit(case.pattern, subject, captures)

            def capture() -> None:
                for name in list(captures):
                    self.bind(name, captures.pop(name))

            if case.guard and test is not False:
                if captures and test is not True:
                    raise b.error("a case cannot both compare and capture before its `if`")
                capture()
                test = self.choose(test, lambda: self.test(case.guard), lambda: False)  # type: ignore[arg-type]

            def then() -> None:
                capture()
                self.run(case.body)

            self.branch(test, then, lambda: from_case(position + 1), case.pattern)

        from_case(0)

    def MatchValue(self, node: ast.MatchValue, subject: Value, captures: dict[str, Value]) -> Value:
        return compare(self.b, ast.Eq(), subject, self.visit(node.value))

    def MatchSingleton(self, node: ast.MatchSingleton, subject: Value, captures: Any) -> Value:
        alike = type_of(subject) == type_of(node.value)
        return alike and compare(self.b, ast.Is(), subject, node.value)

    def MatchAs(self, node: ast.MatchAs, subject: Value, captures: dict[str, Value]) -> Value:
        if node.name:
            captures[node.name] = subject
        return self.visit(node.pattern, subject, captures) if node.pattern else True

    def MatchOr(self, node: ast.MatchOr, subject: Value, captures: dict[str, Value]) -> Value:
        inner: dict[str, Value] = {}
        tests = [self.visit(each, subject, inner) for each in node.patterns]
        if inner:
            raise self.b.error("alternatives cannot capture names", "Write a case for each.")
        return combine(self.b, tests, True)

    def MatchSequence(self, node: ast.MatchSequence, subject: Value, captures: Any) -> Value:
        for star in (each for each in node.patterns if isinstance(each, ast.MatchStar)):
            self.visit(star)
        if not isinstance(subject, tuple | list | range) or len(subject) != len(node.patterns):
            return False
        pairs = zip(node.patterns, subject, itertools.repeat(captures))
        return combine(self.b, itertools.starmap(self.visit, pairs), False)
