"""The front end's entry: a kernel's parameters, its prologue and its parallel loop."""

from __future__ import annotations

import ast
import contextlib
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from ...errors import CompileError
from ...language import intrinsics
from ...language.types import I32, Type
from .. import ir
from ..arguments import MAX_AXIS, Argument, ConstArgument, Layout, ScalarArgument, Signature
from ..source import Code, Span, code_of
from . import names, outside
from .arithmetic import apply, multiply, unravel
from .calls import Calls
from .conversions import operand
from .gpu_forms import local_id, zero_shared
from .helpers import new_scope
from .loops import Exits
from .values import ArrayRef, Grid, Hole, Value, assemble, describe, field_names, type_of

_ONE_LOOP = "A kernel is a prologue and one loop, such as `for i in threads(len(out)):`."


@dataclass
class Program:
    """A kernel in the IR. `main` takes the launch's inputs, and ends in the `Parallel` loop."""

    main: ir.Function
    arrays: list[ir.Array]
    """The array arguments, in order."""
    still_valid: Callable[[], bool]
    """Whether the globals that it read are unchanged."""
    library: Callable[..., ir.Function]
    """Compiles one of the language's own functions for arguments of these types or arrays."""


class KernelEvaluator(Calls):
    def __init__(self, code: Code, function: FunctionType, signature: Signature) -> None:
        super().__init__(new_scope(code, function))
        self.main = ir.Function(function.__name__, body=self.b.block, span=Span(code, code.node))
        self.mapped: FunctionType | None = function.__dict__.get("mapped")
        """The author's function, if this kernel is one that `@elementwise` made for it."""
        if self.mapped:
            function, code = self.mapped, code_of(self.mapped)
            self.main.span = Span(code, code.node)
        self.main.comment = (function.__doc__ or "").strip().partition("\n\n")[0]
        self.arrays: list[ir.Array] = []
        self.layouts = signature.layouts
        self.b.types = dict(signature.types)
        self.loop: ir.Parallel | None = None

    def input(self, name: str, type: Type, bounds: tuple[int, int] | None = None) -> ir.Var:
        self.main.params.append(var := ir.Var(name, type, named=bounds is None))
        var.bounds = bounds
        return var

    def argument(self, name: str, argument: Argument) -> Value:
        if isinstance(argument, ScalarArgument):
            return self.input(name, argument.type)
        if isinstance(argument, ConstArgument):
            return outside.admit(self.b, argument.value, name)
        if isinstance(argument, str):
            return self.array(name, self.layouts[len(self.arrays)])
        outside.check_class(self.b, argument.cls)
        if self.mapped and name == "operands":
            listed = [each.arg for each in code_of(self.mapped).parameters]
            labels = itertools.chain(listed, itertools.repeat(listed[-1] if listed else ""))
            return tuple(map(self.argument, labels, argument.items))
        fields = field_names(argument.cls) or range(len(argument.items))
        pairs = zip(fields, argument.items, strict=True)
        return assemble(argument.cls, [self.argument(f"{name}_{key}", item) for key, item in pairs])

    def array(self, name: str, layout: Layout) -> ArrayRef:
        element = layout.element
        hidden = element.shape if layout.gathered else ()
        labels = ["len"] if layout.rank == 1 else [f"shape{axis}" for axis in range(layout.rank)]
        shape = (*(self.input(f"{name}_{each}", I32, (0, MAX_AXIS)) for each in labels), *hidden)
        stored = element.component if hidden else element
        memory = ir.Memory(name, "storage", stored)
        if layout.shares is not None:
            memory = self.arrays[layout.shares].memory
        array = ir.Array(name, memory, stored, shape, item=element if hidden else None)
        if layout.strided:
            labels = [f"{name}_stride{axis}" for axis in range(len(shape))]
            array.strides = tuple(self.input(each, I32, (-MAX_AXIS, MAX_AXIS)) for each in labels)
        if layout.offset:
            array.offset = self.input(f"{name}_offset", I32, (0, MAX_AXIS))
        self.arrays.append(array)
        return ArrayRef(array)

    def statement(self, node: ast.stmt) -> None:
        bare = isinstance(node, ast.Pass) or (isinstance(node, ast.Return) and not node.value)
        if self.loop is None or bare:
            super().statement(node)
        else:
            self.b.span = Span(self.scope.code, node)
            raise self.b.error(
                "nothing can follow the parallel loop",
                "Move this to the caller, or into a second kernel.",
            )

    def Return(self, node: ast.Return) -> None:
        b = self.b
        if b.block is not self.main.body or node.value or not self.frame.is_kernel:
            return super().Return(node)
        if self.loop is None:  # for these compile-time values the kernel does nothing
            self.loop = b.emit(ir.Parallel(ir.Var("thread", I32), ir.integer(0), 1, False, []))
        self.frame.reachable = False

    def parallel_loop(self, node: ast.For, grid: Grid) -> None:
        b, frame, scope = self.b, self.frame, self.scope
        b.span = Span(scope.code, node.iter)
        if b.grid:
            raise b.error(
                "a parallel loop cannot stand inside another",
                "Give one loop several counts, as in `for y, x in threads(h, w):`, or use `range`.",
            )
        if b.block is not self.main.body or not frame.is_kernel or node.orelse:
            raise b.error(
                "the parallel loop must stand in the kernel itself, outside loops and run-time "
                "branches, with no `else`",
                "To repeat it, call the kernel in a loop. To skip it, `return` from the prologue.",
            )
        for target, extent in zip(
            getattr(node.target, "elts", ())[::-1], grid.extents[::-1], strict=False
        ):
            if isinstance(target, ast.Name) and isinstance(extent, ir.Var):
                if not extent.named and not extent.is_size:
                    extent.name = f"{target.id}_count"
        extents = [apply(b, intrinsics.MAX, extent, 0) for extent in grid.extents]
        count = operand(b, multiply(b, *extents), I32)
        if isinstance(count, ir.Var) and count is not grid.extents[0]:
            count.name = "workgroup_count" if grid.grouped else "thread_count"
        flat = ir.Var("group" if grid.grouped else "thread", I32)
        loop = b.emit(ir.Parallel(flat, count, math.prod(grid.size), grid.grouped, []))

        def on_break() -> Any:
            raise b.error(
                "`break` would leave the parallel loop, which all threads run at once",
                "To end this thread, write `continue`.",
            )

        b.grid = grid
        with b.inside(loop.blocks[0]):
            point = unravel(b, flat, grid.extents)
            identity = (*point, local_id(b)) if grid.grouped else point
            b.emit(ir.Identify([operand(b, each, I32) for each in identity], grid.grouped))
            self.start_workgroup(grid)
            for name, binding in scope.names.items() if b.debugging else ():
                with contextlib.suppress(CompileError):  # it has no value on some path
                    b.announce(name, names.read(b, name, binding))
            scope.names = {name: each for name, each in scope.names.items() if name != "_"}
            prologue = set(scope.names)
            self.assign(node.target, point if grid.yields_tuples else point[0])
            frame.sealed = prologue - {
                x.id for x in ast.walk(node.target) if isinstance(x, ast.Name)
            }
            self.run_round(node.body, Exits(on_break, ir.Return))
        self.loop, frame.reachable = loop, True

    def start_workgroup(self, grid: Grid) -> None:
        b, outer = self.b, self.b.span
        for array, zero, span in b.prologue_shared:
            b.span = span
            b.need_workgroup("a `shared` array")
            if zero:
                zero_shared(b, array)
        if any(zero for _, zero, _ in b.prologue_shared):
            b.emit(ir.Eval(ir.Barrier()))
        b.span = outer

    def library(self, function: FunctionType, *arguments: Type | ir.Array) -> ir.Function:
        self.specialisations, self.loop, self.b.steps = {}, None, 0
        closure = self.closure_of(function)
        given = [ArrayRef(each) if isinstance(each, ir.Array) else Hole(each) for each in arguments]
        return self.specialise((closure, *given), self.declared_types(closure)).function


def evaluate_kernel(
    code: Code, function: FunctionType, signature: Signature, debugging: bool = False
) -> Program:
    e = KernelEvaluator(code, function, signature)
    b, e.b.debugging = e.b, debugging
    e.check_definition(code)
    for parameter, argument in zip(code.parameters, signature.arguments, strict=True):
        b.span = Span(code, parameter)
        e.bind(parameter.arg, e.argument(parameter.arg, argument))
    e.main.params.sort(key=lambda var: var.bounds is not None)
    e.run(code.body)
    if e.loop is None:
        _refuse_without_loop(e)
    names.settle(e.main.body)
    for array in b.arrays:
        array.name = array.name or array.memory.name
    return Program(e.main, e.arrays, e.guards.checker(), e.library)


def result_type(
    function: FunctionType, arguments: Sequence[Any]
) -> tuple[Type, Callable[[], bool]]:
    """What a function returns for these types or constants, and whether it still does."""
    code = code_of(function)
    e = Calls(new_scope(code, function))
    e.b.grid = Grid((), False, (1,), False)
    result = e.call(
        function, [ir.Var("argument", x) if isinstance(x, Type) else x for x in arguments], {}
    )
    found = type_of(result)
    if found is None or found.shape:
        e.b.span = Span(code, code.node)
        raise e.b.error(f"`{code.name}` must return one number, not {describe(result)}")
    return found, e.guards.checker()


def _refuse_without_loop(e: KernelEvaluator) -> None:
    b, last = e.b, e.frame.last_raise
    if not e.frame.reachable and last and not last.args:
        # The prologue rejects these compile-time values, as it would on every call.
        raise last.exception(())
    if e.frame.reachable or not last:
        b.span = e.main.span
        raise b.error(f"`{e.main.name}` has no parallel loop", _ONE_LOOP)
    b.span = last.span
    raise b.error(f"`{e.main.name}` always raises {last.error.__name__} before its loop")
