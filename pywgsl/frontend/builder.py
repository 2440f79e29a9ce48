"""Where the front end is: the block that it fills, the source that it reads, the limits."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

from .. import ir
from ..errors import CompileError
from ..ir.source import Round, Span
from .classes import Classes
from .guards import Guards
from .values import Grid, HostArray, Value, is_long_table, map_leaves

MAX_STEPS = 200_000
"""Expressions and statements in one kernel, once loops are unrolled and helpers inlined."""
MAX_DEPTH = 60
"""Nested run-time branches and loops in one function. WGSL compilers stop at 127."""


_LENGTH = re.compile(r"\.(len|rows|columns|shape\d+)$")


class LimitError(CompileError):
    """A limit was passed. No second attempt at the same code can help."""


class NeedsRunTime(Exception):
    """A call that was being computed at compile time turned out to need the device."""


class Builder:
    def __init__(self) -> None:
        self.guards = Guards()
        self.block: ir.Block = []
        self.span: Span | None = None
        self.rounds: tuple[Round, ...] = ()
        self.call_sites: list[Span | None] = []
        self.depth = 0
        self.steps = 0
        self.types: dict[Any, Any] = {}
        """What the kernel's type variables stand for."""
        self.grid: Grid | None = None
        """The parallel loop around the code; None on the host."""
        self.boundary: Any = None
        """What brings the host's values into that loop."""
        self.captured: dict[Any, tuple[ir.Var, Callable[[], Any]]] = {}
        """The parameter for each device array that is no argument, and what fetches it."""
        self.classes = Classes()
        self.typed: dict[Any, list[ir.Var]] = {}
        """For each function, the variables of which it took the `type()`."""
        self.tables: dict[Any, Any] = {}
        """The table that was made of each constant array or tuple, by its id."""
        self.rows: dict[ir.Var, tuple[HostArray, tuple[Value, ...]]] = {}
        """For a host array that is `whole[indices]`: those. A loop reaches it through `whole`."""
        self.arrays: list[ir.Array] = []
        """The shared and local arrays made so far."""
        self.whole_tests: set[ir.Var] = set()
        """The results of `==` and `!=` on vectors."""
        self.host_arrays: set[ir.Array] = set()
        """Those of them that belong to host code: the states of `Rng`s."""
        self.parted: dict[ir.Array, None] = {}
        """The arrays of vectors or matrices whose components the loop has reached one by one."""
        self.inputs: dict[str, ir.Var] = {}
        """The built-in inputs in use, by their WGSL names."""
        self.prologue_shared: list[tuple[ir.Array, bool, Span | None]] = []
        """The shared arrays that the prologue makes, each with whether to zero it."""
        self.folding = False
        """Whether a call is being computed at compile time, with its loops run out."""
        self.has_breakpoint = False
        self.debugging = False
        """Whether to note what each of the author's names holds."""
        self.trials = 0
        """How many loops around the code are being tried with a literal taken as an i32."""
        self.doubts: list[CompileError] = []
        """Errors that stand unless a trial ends with that literal becoming a u32."""

    def error(self, cause: str, hint: str = "", kind: Any = CompileError) -> CompileError:
        """An error at the current source, or at the user's call if that is in the library."""
        return kind(cause, hint, tuple(span.location() for span in self.authors_spans()))

    def authors_spans(self) -> list[Span]:
        """The current one, and the calls that led there. The library's count only if all are."""
        spans = [span for span in (self.span, *reversed(self.call_sites)) if span]
        spans = [span for span in spans if not span.code.in_library] or spans
        # A derivative calls its function from that function's own `def`.
        callers = [x for inner, x in itertools.pairwise(spans) if x.node is not inner.code.node]
        return list({span.node: span for span in (*spans[:1], *callers)}.values())

    def step(self, count: int = 1) -> None:
        self.steps += count
        if self.steps > MAX_STEPS:
            if self.folding:
                raise NeedsRunTime
            raise self.error(
                f"the kernel passes the limit of {MAX_STEPS:,} operations once it is unrolled",
                "Use a plain `for k in range(n)` loop, and a `local` array for a long tuple.",
                LimitError,
            )

    def emit(self, statement: ir.Stmt) -> Any:
        if self.folding:
            raise NeedsRunTime
        statement.span = self.span
        self.block.append(statement)
        return statement

    def slot(self) -> ir.Slot:
        slot = ir.Slot()
        slot.span = self.span
        self.block.append(slot)
        return slot

    def bind(self, expr: ir.Expr, name: str = "value", named: bool = False) -> ir.Var:
        """Evaluate `expr` here, into a new variable."""
        var = ir.Var(name, expr.type, named)
        self.emit(ir.Assign(var, expr))
        self.classes.made[var] = expr
        return var

    def copy(self, value: Value, name: str = "", named: bool = False) -> Value:
        """`value` in variables of its own, so that no later assignment can change it."""

        def fresh(leaf: Value, path: str) -> Value:
            self.step()
            if not isinstance(leaf, ir.Var):
                return leaf
            # An array's own lengths are no names of the author's.
            var = self.bind(leaf, path if name else leaf.name, named and not _LENGTH.search(path))
            var.literal = leaf.literal
            if leaf in self.rows:
                self.rows[var] = self.rows[leaf]
            return var

        return value if is_long_table(value) else map_leaves(value, name, fresh)

    @contextlib.contextmanager
    def inside(self, block: ir.Block, nested: bool = True) -> Iterator[ir.Block]:
        """Emit into another block."""
        outer = self.block, self.depth
        self.block, self.depth = block, self.depth + nested
        try:
            if self.depth > MAX_DEPTH:
                raise self.error(
                    f"branches and loops are nested more than {MAX_DEPTH} deep here",
                    "Each `elif` and `case` counts. Look the value up in a tuple, or use a helper.",
                    LimitError,
                )
            yield block
        finally:
            self.block, self.depth = outer

    def builtin_input(self, wgsl: str, name: str, type: Any) -> ir.Var:
        if wgsl not in self.inputs:
            self.inputs[wgsl] = ir.Var(name, type)
            self.inputs[wgsl].builtin = wgsl
        return self.inputs[wgsl]

    def need_device(self, what: str, hint: str = "") -> None:
        if self.folding:
            raise NeedsRunTime
        if self.grid is None:
            raise self.error(
                f"{what} belongs inside a parallel loop: the code around it runs on the host",
                hint or "Move it into `for i in threads(n):`.",
            )

    def need_host(self, what: str, hint: str) -> None:
        if self.folding:
            raise NeedsRunTime
        if self.grid is not None:
            raise self.error(f"{what} belongs outside the parallel loop", hint)

    def need_workgroup(self, what: str) -> Grid:
        if self.folding:
            raise NeedsRunTime
        if self.grid is None or not self.grid.grouped:
            # Name the function that the user called, not the part of the library that it uses.
            entered = [span for span in (*self.call_sites, self.span) if span]
            what = next((f"`{s.code.name}`" for s in entered if s.code.in_library), what)
            raise self.error(
                f"{what} only works inside a `workgroups` loop",
                "Write `for group in workgroups(n, size=256):`, and tell threads apart with "
                "`local_id()`.",
            )
        return self.grid
