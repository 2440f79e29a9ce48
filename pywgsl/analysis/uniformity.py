"""Checks that every thread of a workgroup reaches each barrier, by WGSL's own rules.

wgpu accepts a barrier that only some threads reach; browsers refuse it, and on a GPU it can hang.
The check runs on the finished IR, so it sees what a WGSL compiler will see.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from .. import ir
from ..errors import CompileError
from ..ir.source import Span
from .scopes import own_arrays


class Divergence(NamedTuple):
    """Why threads may disagree: what a value depends on, and the condition that then used it."""

    source: str
    condition: Span | None = None


Taint = Divergence | None
Variables = dict[ir.Expr | ir.Memory, Divergence]


class State(NamedTuple):
    control: Taint
    variables: Variables


def check_uniformity(entry: ir.Entry) -> bool:
    """Says whether there was anything to check."""
    blocks = [each.body for each in ir.functions(entry)]
    if found := any(_collective(expr) for block in blocks for expr in ir.expressions(block)):
        _Analysis(own_arrays(blocks)).body(entry.body, {}, None)
    return found


def _collective(expr: ir.Expr) -> str:
    if isinstance(expr, ir.Op) and expr.primitive.collective not in ("", "active"):
        return expr.primitive.name
    return "barrier" if isinstance(expr, ir.Barrier) else ""


def _first(taints: Iterable[Taint]) -> Taint:
    return next(filter(None, taints), None)


def _join(states: Iterable[State | None]) -> State | None:
    reached = [state for state in states if state]
    variables: Variables = {}
    for state in reversed(reached):
        variables |= state.variables
    return State(_first(state.control for state in reached), variables) if reached else None


def _jumps(block: ir.Block, kinds: Any) -> bool:
    """Whether the block has one of these jumps, other than within a loop of its own."""
    return any(
        isinstance(each, kinds)
        or any(
            _jumps(inner, kinds if isinstance(each, ir.If) else ir.Return) for inner in each.blocks
        )
        for each in block
    )


class _Analysis:
    def __init__(self, own: set[ir.Memory]) -> None:
        self.own = own
        """The arrays that are variables of one function, and so as uniform as what goes in."""
        self.results: dict[Any, Taint] = {}
        self.spans: list[Span | None] = []
        self.heads: dict[ir.Stmt, State] = {}
        self.returns: list[Taint] = []
        self.breaks: list[State] = []
        self.continues: list[State] = []

    def body(self, block: ir.Block, variables: Variables, control: Taint) -> Taint:
        outer = self.returns, self.heads
        self.returns, self.heads = [], {}
        self.spans.append(None)
        self.block(block, State(control, variables))
        self.spans.pop()
        result = _first(self.returns)
        self.returns, self.heads = outer
        return result

    def value(self, expr: ir.Expr, state: State) -> Taint:
        args = [self.value(arg, state) for arg in expr.args]
        if name := _collective(expr):
            if state.control:
                raise self.error(expr, state.control)
            return None if isinstance(expr, ir.Barrier) else Divergence(f"`{name}`")
        if isinstance(expr, ir.Call) and not expr.function.wgsl:
            key = expr.function, bool(state.control), tuple(map(bool, args))
            if key not in self.results:
                given: Variables = {
                    var: x for var, x in zip(expr.function.params, args, strict=True) if x
                }
                self.results[key] = self.body(expr.function.body, given, state.control)
            return self.results[key] or state.control
        own = state.variables.get(expr)
        if isinstance(expr, ir.Var) and expr.builtin:
            own = Divergence("`local_id()`" if "local" in expr.builtin else "the subgroup")
        elif isinstance(expr, (ir.Load, ir.Atomic)):
            memory = expr.array.memory
            if memory in self.own:
                own = state.variables.get(memory)
            elif memory.written or memory.space != "storage":
                kind = {"workgroup": "the shared array", "local": "the local array"}.get(
                    memory.space
                )
                said = (
                    f"{kind} `{memory.name}`"
                    if kind
                    else f"`{memory.name}`, whose memory the kernel writes"
                )
                own = Divergence("a `raise` in a helper" if memory.name == "raised" else said)
        return _first((own, *args, state.control))

    def block(self, block: ir.Block, start: State) -> State | None:
        state: State | None = start
        for statement in block:
            if state is None:
                break
            self.spans[-1] = statement.span or self.spans[-1]
            state = self.statement(statement, state)
        return state

    def statement(self, statement: ir.Stmt, state: State) -> State | None:
        if isinstance(statement, (ir.Loop, ir.For)):
            return self.loop(statement, state)
        taint = _first([self.value(arg, state) for arg in statement.args])
        if isinstance(statement, (ir.Assign, ir.Put)):  # the second reads its variable too
            self.assign(statement.var, taint, state)
        elif isinstance(statement, (ir.Store, ir.Zero)) and statement.array.memory in self.own:
            if taint := taint or state.control:
                state.variables[statement.array.memory] = taint
        elif isinstance(statement, ir.If):
            control = state.control or (taint and Divergence(taint.source, statement.span))
            after = _join(
                [self.block(arm, State(control, dict(state.variables))) for arm in statement.blocks]
            )
            if after and not _jumps([statement], (ir.Break, ir.Continue, ir.Return)):
                return State(state.control, after.variables)
            return after and State(after.control or control, after.variables)
        elif isinstance(statement, ir.Return):
            self.returns.append(taint)
            return None
        elif isinstance(statement, (ir.Break, ir.Continue)):
            (self.breaks if isinstance(statement, ir.Break) else self.continues).append(state)
            return None
        return state

    @staticmethod
    def assign(var: ir.Var, taint: Taint, state: State) -> None:
        if taint:
            state.variables[var] = taint
        else:
            state.variables.pop(var, None)

    def loop(self, loop: ir.Loop | ir.For, state: State) -> State | None:
        outer = self.breaks, self.continues
        if isinstance(loop, ir.For):
            self.assign(loop.var, self.value(loop.args[0], state), state)
        head = _join([state, self.heads.get(loop)]) or state
        while True:
            self.breaks, self.continues = [], []
            inside = State(head.control, dict(head.variables))
            if isinstance(loop, ir.For):
                taint = self.value(loop.args[1], inside)
                control = inside.control or (taint and Divergence(taint.source, loop.span))
                self.breaks.append(State(control, head.variables))
                inside = State(control, inside.variables)
            end = _join([self.block(loop.blocks[0], inside), *self.continues])
            if end and isinstance(loop, ir.For):
                self.assign(loop.var, self.value(loop.args[2], end), end)
            reached = _join([head, end]) or head
            if (bool(reached.control), len(reached.variables)) == (
                bool(head.control),
                len(head.variables),
            ):
                break
            head = reached
        self.heads[loop] = head
        after = _join(self.breaks)
        self.breaks, self.continues = outer
        if after and not _jumps([loop], ir.Return):
            return State(state.control, after.variables)
        return after and State(after.control or head.control, after.variables)

    def error(self, expr: ir.Expr, why: Divergence) -> CompileError:
        spans = [span for span in reversed(self.spans) if span]
        inner = [span for span in spans if span.code.in_library]
        name = inner[-1].code.name if inner else _collective(expr)
        where = why.condition.location() if why.condition else None
        condition = (
            f"`{where.text[where.start : where.end]}` (line {where.line})" if where else "a branch"
        )
        problem = f"not every thread may reach this `{name}`"
        hint = (
            "Move it out of the branch or loop, and guard the work around it instead. If all "
            "threads do agree on the value, pass that through `workgroup_uniform(...)`."
        )
        if isinstance(expr, ir.Barrier) and expr.restores:
            problem = "this loop overwrites a shared array, so its gradient needs all threads to "
            problem += "take the same rounds"
            hint = "Guard the work inside the loop instead, or keep the values in a `local` array."
        return CompileError(
            f"{problem}: {condition} depends on {why.source}",
            hint,
            tuple(span.location() for span in spans if span not in inner),
        )
