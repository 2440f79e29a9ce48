"""Finds bounds for integers, so that `//`, `%` and indexing can be plain WGSL where that is safe.

Overflow, an index out of range and a failed `assert` are faults, so it assumes that none happens.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from .. import ir
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import BOOL, I32, I32_MAX, I32_MIN, U32, RecordType
from ..language.intrinsics import CLAMP, SELECT
from ..language.operators import OPPOSITES, SWAPPED
from ..runtime.limits import MAX_AXIS

Bounds = Any
"""A pair of the least and greatest value, of all components for a vector. A struct has a list."""
State = dict[ir.Expr, Bounds]
Facts = dict[ir.Expr | ir.Stmt, list[Bounds]]
"""For each operation, launch and `for` that can run, the bounds of its operands."""

ANY = (I32_MIN, I32_MAX)


def find_ranges(root: ir.Function) -> Facts:
    analysis = _Analysis()
    analysis.call(root, [param.bounds or ANY for param in root.params])
    return analysis.facts


def _hull(a: Bounds, b: Bounds) -> Bounds:
    if isinstance(a, list) or isinstance(b, list):
        return list(map(_hull, a, b)) if type(a) is type(b) else ANY
    return min(a[0], b[0]), max(a[1], b[1])


def _join(states: Iterable[State | None]) -> State | None:
    joined = None
    for state in states:
        if joined is None:
            joined = state
        elif state is not None:
            joined = {
                v: x if x is state[v] else _hull(x, state[v])
                for v, x in joined.items()
                if v in state
            }
    return joined


def _operate(primitive: Any, args: list[Bounds]) -> Bounds:
    (low, high), (other_low, other_high) = args[0], args[min(1, len(args) - 1)]
    if primitive is ops.ADD:
        return low + other_low, high + other_high
    if primitive is ops.SUBTRACT:
        return low - other_high, high - other_low
    if primitive is ops.MULTIPLY:
        corners = [x * y for x in args[0] for y in args[1]]
        return min(corners), max(corners)
    if primitive is ops.RANGE_LENGTH or (primitive is ops.RANGE_ITEM and min(low, other_low) >= 0):
        return 0, I32_MAX
    if primitive is ops.NEGATE:
        return -high, -low
    if primitive is intrinsics.ABS:
        return 0, max(-low, high)
    if primitive is intrinsics.MIN:
        return min(low, other_low), min(high, other_high)
    if primitive is intrinsics.MAX:
        return max(low, other_low), max(high, other_high)
    if primitive is CLAMP:
        return _operate(intrinsics.MIN, [_operate(intrinsics.MAX, args[:2]), args[2]])
    if primitive is SELECT:
        return _hull(args[0], args[1])
    if primitive is ops.REMAINDER or (primitive is ops.FLOOR_MOD and other_low >= 0):
        return 0, max(other_high - 1, 0)
    if primitive is ops.QUOTIENT or (primitive is ops.FLOOR_DIV and min(low, other_low) >= 0):
        return 0, high // max(other_low, 1)
    if primitive is ops.BIT_AND and max(low, other_low) >= 0:
        return 0, min(each[1] for each in args if each[0] >= 0)
    if primitive in (ops.BIT_OR, ops.BIT_XOR) and min(low, other_low) >= 0:
        return 0, (1 << max(high, other_high).bit_length()) - 1
    if primitive is ops.SHIFT_RIGHT and low >= 0:
        return 0, high
    return ANY


class _Analysis:
    def __init__(self) -> None:
        self.facts: Facts = {}
        self.results: dict[Any, Bounds] = {}
        self.changing: dict[ir.Function, set[ir.Var]] = {}
        self.fixed: State = {}
        """Variables with one assignment. The states hold the others, and what tests have shown."""
        self.made: dict[ir.Expr, Any] = {}
        """The value of each bool and integer that depends on no variable that changes."""
        self.heads: dict[ir.Stmt, State] = {}
        self.mutable: set[ir.Var] = set()
        self.returns: list[Bounds] = []
        self.breaks: list[State | None] = []
        self.continues: list[State | None] = []

    def call(self, function: ir.Function, args: list[Bounds]) -> Bounds:
        key = function, str(args)
        if key not in self.results:
            if function not in self.changing:
                counts = ir.assignments(function.body)
                self.changing[function] = {var for var, count in counts.items() if count > 1}
            outer = self.mutable, self.returns, self.heads
            self.mutable, self.returns, self.heads = self.changing[function], [], {}
            self.fixed.update(zip(function.params, args, strict=True))
            self.block(function.body, {})
            result = self.returns[0] if self.returns else ANY
            for each in self.returns:
                result = _hull(result, each)
            self.results[key] = result
            self.mutable, self.returns, self.heads = outer
        return self.results[key]

    def note(self, node: ir.Expr | ir.Stmt, args: list[Bounds]) -> None:
        self.facts[node] = list(map(_hull, self.facts[node], args)) if node in self.facts else args

    def value(self, expr: ir.Expr, state: State) -> Bounds:
        if isinstance(expr, ir.Var):
            return state.get(expr) or self.fixed.get(expr) or expr.bounds or ANY
        if isinstance(expr, ir.Const):
            if expr.type.shape and expr.type.scalar is I32:
                return int(min(expr.value)), int(max(expr.value))
            return (expr.value, expr.value) if expr.type == I32 else ANY
        if isinstance(expr, ir.Op) and expr.primitive in (ops.AND, ops.OR):
            self.value(expr.args[0], state)
            self.value(expr.args[1], self.assuming(expr.args[0], expr.primitive is ops.AND, state))
            return ANY
        args = [self.value(arg, state) for arg in expr.args]
        if isinstance(expr, ir.Call):
            return self.call(expr.function, args)
        if isinstance(expr, ir.Construct) and isinstance(expr.type, RecordType):
            return args
        is_mixed = isinstance(expr, ir.Op) and expr.primitive in ops.MIXED.values()
        if is_mixed or isinstance(expr, ir.Variant):
            self.note(expr, args)
        if not expr.type or expr.type.scalar is not I32:
            return ANY
        low, high = self.integer(expr, args)
        return min(max(low, I32_MIN), I32_MAX), max(min(high, I32_MAX), I32_MIN)

    def integer(self, expr: ir.Expr, args: list[Bounds]) -> Bounds:
        if isinstance(expr, ir.Op):
            self.note(expr, args)
            return _operate(expr.primitive, args)
        if isinstance(expr, ir.Index):
            if args[0][0] == -1 and self.is_clamped(*expr.args):
                args[0] = 0, args[0][1]
            self.note(expr, args)
            return 0, I32_MAX
        if isinstance(expr, ir.Extent):
            return 0, MAX_AXIS
        if isinstance(expr, ir.Load) and (stored := expr.array.element) in ops.NARROWINGS:
            return stored.scalar.limits
        if isinstance(expr, ir.Member) and isinstance(args[0], list):
            return args[0][expr.positions[0]]
        if isinstance(expr, (ir.Member, ir.Component)) and expr.args[0].type.shape:
            return args[0]
        if isinstance(expr, ir.Construct):
            return functools.reduce(_hull, args or [(0, 0)])
        if isinstance(expr, ir.Pick):
            return min(each[0] for each in args[1:]), max(each[1] for each in args[1:])
        if isinstance(expr, ir.Convert) and (source := expr.args[0].type) in (BOOL, U32):
            return (0, 1) if source == BOOL else (0, args[0][1])
        return ANY

    def is_clamped(self, index: ir.Expr, length: ir.Expr) -> bool:
        """Whether it is only negative by being `length - 1`, where any index is a fault."""
        made = self.made.get(index, index)
        if getattr(made, "primitive", None) not in (intrinsics.MIN, CLAMP):
            return False
        last = ir.Op(ops.SUBTRACT, [length, ir.integer(1)], I32)
        bounded = zip(made.args, self.facts[made], strict=True)
        limits = list(bounded)[made.primitive is CLAMP :]
        return length not in self.mutable and all(
            low >= 0 or ir.same(self.made.get(x, x), last) for x, (low, _) in limits
        )

    def assuming(self, test: ir.Expr, holds: bool, state: State) -> State:
        state = dict(state)
        self.narrow(test, holds, state)
        return state

    def narrow(self, test: ir.Expr, holds: bool, state: State) -> None:
        test = self.made.get(test, test)
        if not isinstance(test, ir.Op):
            return
        primitive = test.primitive
        if primitive is ops.NOT:
            self.narrow(test.args[0], not holds, state)
        elif primitive is (ops.AND if holds else ops.OR):
            for arg in test.args:
                self.narrow(arg, holds, state)
        elif primitive in OPPOSITES and test.args[0].type == I32:
            primitive = primitive if holds else OPPOSITES[primitive]
            left, right = test.args
            for var, how, other in (
                (left, primitive, right),
                (right, SWAPPED.get(primitive), left),
            ):
                if isinstance(var, ir.Var):
                    (low, high), (least, most) = self.value(var, state), self.value(other, state)
                    if how in (ops.GREATER, ops.GREATER_EQUAL, ops.EQUAL):
                        low = max(low, least + (how is ops.GREATER))
                    if how in (ops.LESS, ops.LESS_EQUAL, ops.EQUAL):
                        high = min(high, most - (how is ops.LESS))
                    if how is ops.NOT_EQUAL and least == most == low:
                        low += 1
                    state[var] = low, high

    def block(self, block: ir.Block, start: State) -> State | None:
        """The state after the block, which may be `start` itself; None if it never ends."""
        state: State | None = start
        for statement in block:
            if state is None:
                break
            state = self.statement(statement, state)
        return state

    def statement(self, statement: ir.Stmt, state: State) -> State | None:
        args = [self.value(arg, state) for arg in statement.args]
        if isinstance(statement, ir.Assign):
            self.assign(statement, args[0], state)
        elif isinstance(statement, ir.If):
            arms = zip(statement.blocks, (True, False), strict=True)
            test = statement.args[0]
            return _join(
                [self.block(arm, self.assuming(test, holds, state)) for arm, holds in arms]
            )
        elif isinstance(statement, ir.Launch):
            self.note(statement, args)
        elif isinstance(statement, ir.For):
            self.note(statement, args)
            start, stop, step = args
            upward, downward = (start[0], stop[1] - 1), (stop[0] + 1, start[1])
            either = (
                upward if step[0] >= 0 else downward if step[1] <= 0 else _hull(upward, downward)
            )
            self.fixed[statement.var] = either
            return self.loop(statement, state)
        elif isinstance(statement, ir.Loop):
            return self.loop(statement, state)
        elif isinstance(statement, (ir.Break, ir.Continue, ir.Return, ir.Raise)):
            if isinstance(statement, ir.Return):
                self.returns += args
            elif not isinstance(statement, ir.Raise):
                (self.breaks if isinstance(statement, ir.Break) else self.continues).append(state)
            return None
        return state

    def assign(self, statement: ir.Assign, bounds: Bounds, state: State) -> None:
        var, value = statement.var, statement.args[0]
        if var in self.mutable:
            if var.type == I32:
                state[var] = bounds
            return
        state.pop(var, None)
        self.fixed[var] = bounds
        if var.type in (BOOL, I32) and self.mutable.isdisjoint(ir.subexpressions([value])):
            self.made[var] = value

    def loop(self, loop: ir.Stmt, state: State) -> State | None:
        outer = self.breaks, self.continues
        # Starting from an earlier visit's result keeps nested loops from multiplying the work.
        head = _join([state, self.heads.get(loop)]) or {}
        while True:
            self.breaks, self.continues = [], []
            end = self.block(loop.blocks[0], dict(head))
            reached = _join([head, end, *self.continues]) or {}
            if reached == head:
                break
            head = {var: _widened(head[var], bounds) for var, bounds in reached.items()}
        self.heads[loop] = head
        after = _join([*self.breaks, dict(head) if isinstance(loop, ir.For) else None])
        self.breaks, self.continues = outer
        return after


def _widened(old: Bounds, new: Bounds) -> Bounds:
    low = old[0] if new[0] >= old[0] else 0 if new[0] >= 0 else I32_MIN
    return low, old[1] if new[1] <= old[1] else I32_MAX
