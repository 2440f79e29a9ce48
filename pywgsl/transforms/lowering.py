"""Replaces what Python means with what WGSL has, calling the language's library for the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Container
from typing import Any, NamedTuple

import numpy as np

from .. import ir
from ..analysis.ranges import ANY, Facts
from ..language import intrinsics
from ..language import operators as ops
from ..language.datatypes import BOOL, F16, F32, I32, I32_MAX, U32, Type
from ..language.elements import dtype_of
from ..language.vectors import CLASSES
from ..stdlib import arithmetic, storage
from .pairs import lower_pair

_COMPARISONS = {mixed: plain for plain, mixed in ops.MIXED.items()}


class Library:
    """The library functions that one kernel needs, each compiled once."""

    def __init__(self, compile: Callable[..., ir.Function]) -> None:
        self._compile = compile
        self._functions: dict[Any, ir.Function] = {}
        self._words: dict[tuple[ir.Memory, Type], ir.Array] = {}

    def call(
        self,
        python: Callable[..., Any],
        *args: ir.Expr,
        array: ir.Array | None = None,
        to: Any = None,
    ) -> ir.Call:
        """`array` is the function's first argument, and the class of the type `to` its last."""
        key = python, *([array] if array else []), *(arg.type for arg in args)
        key += (CLASSES[to],) if to else ()
        if key not in self._functions:
            self._functions[key] = self._compile(*key)
        return ir.Call(self._functions[key], args)

    def words(self, array: ir.Array, element: Type = U32) -> ir.Array:
        """The memory of `array` as a flat run of 32-bit words."""
        memory = array.memory
        flat = ir.Array(array.name, memory, element, (I32_MAX,), raw=True)
        return self._words.setdefault((memory, element), flat)


def drop_needless_bounds(block: ir.Block, facts: Facts) -> None:
    """Turn `max(n, 0)` into `n` where `n` cannot be negative, and so on."""

    def simpler(expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Op) and expr.primitive is intrinsics.MAX and expr in facts:
            first, second = facts[expr]
            if first[0] >= second[1]:
                return expr.args[0]
        return expr

    for statement in ir.statements(block):
        ir.rewrite(statement.args, simpler)


def settle_signs(block: ir.Block, facts: Facts) -> None:
    """Make indices and divisions plain arithmetic where their signs are known."""
    for statement in ir.statements(block):
        ir.rewrite(statement.args, lambda expr: _by_its_sign(expr, facts))


def _by_its_sign(expr: ir.Expr, facts: Facts) -> ir.Expr:
    if isinstance(expr, ir.Index):
        (index, length), (low, high) = expr.args, facts.get(expr, [ANY])[0]
        return ir.Op(ops.ADD, [length, index], I32) if high < 0 else index if low >= 0 else expr
    if not isinstance(expr, ir.Op) or expr.primitive not in (ops.FLOOR_DIV, ops.FLOOR_MOD):
        return expr
    if expr.type.paired:
        return expr
    divides, (left, right) = expr.primitive is ops.FLOOR_DIV, expr.args
    if expr.type == U32 or all(low >= 0 for low, _ in facts.get(expr, [ANY])):
        return ir.Op(ops.QUOTIENT if divides else ops.REMAINDER, expr.args, expr.type)
    if isinstance(right, ir.Const) and right.value > 0 and right.value.bit_count() == 1:
        if divides:
            return ir.Op(ops.SHIFT_RIGHT, [left, ir.Const(right.value.bit_length() - 1, U32)], I32)
        return ir.Op(ops.BIT_AND, [left, ir.integer(right.value - 1)], I32)
    return expr


class Shortcuts(NamedTuple):
    """Those that need less than the portable way to write them."""

    float_atomics: Container[ir.Memory] = ()
    halves: Container[ir.Memory] = ()
    """Declared as f16."""
    owned: Container[ir.Memory] = ()
    """No two threads write the same word."""


class Lowering:
    def __init__(
        self,
        library: Library,
        facts: Facts,
        memories: Shortcuts,
        exact_halves: bool,
        signless: Container[ir.Expr],
    ) -> None:
        self.signless = signless
        """The powers whose base is never negative."""
        self.loads = storage.LOADS | ({} if exact_halves else {F16: storage.load_f16_number})
        self.library, self.facts, self.memories = library, facts, memories

    def block(self, block: ir.Block) -> None:
        for position, statement in enumerate(block):
            ir.rewrite(statement.args, self.expression)
            for inner in statement.blocks:
                self.block(inner)
            if isinstance(statement, ir.For):
                self.counting(statement)
            elif isinstance(statement, ir.Store) and self.is_packed(statement.array):
                block[position] = self.packed_store(statement).at(statement.span)

    def packed_store(self, store: ir.Store) -> ir.Stmt:
        array, library = store.array, self.library
        if array.memory in self.memories.halves:
            store.args[1] = library.call(storage.exact_half, store.args[1])
            return store
        helper = storage.packed_store(array.element, array.memory in self.memories.owned)
        return ir.Eval(library.call(helper, *store.args, array=library.words(array)))

    @staticmethod
    def is_packed(array: ir.Array) -> bool:
        return array.element.packed and array.memory.space == "storage"

    def counting(self, loop: ir.For) -> None:
        (start, stop, step), counter = loop.args, loop.var
        _, stops, steps = self.facts.get(loop, [ANY] * 3)
        if isinstance(step, ir.Const):
            steps = step.value, step.value
        test: ir.Expr
        if steps[0] > 0 or steps[1] < 0:
            test = ir.Op(ops.LESS if steps[0] > 0 else ops.GREATER, [counter, stop], BOOL)
        else:
            test = self.library.call(arithmetic.in_range, counter, stop, step)
        overshoots = steps[1] > 0 and stops[1] - 1 + steps[1] > ANY[1]
        undershoots = steps[0] < 0 and stops[0] + 1 + steps[0] < ANY[0]
        following: ir.Expr = ir.Op(ops.ADD, [counter, step], I32)
        if overshoots or undershoots:
            following = self.library.call(arithmetic.advance, counter, stop, step)
        loop.args = [start, test, following]

    def expression(self, expr: ir.Expr) -> ir.Expr:
        library = self.library
        if (plain := _by_its_sign(expr, self.facts)) is not expr:
            return plain
        if isinstance(expr, ir.Const):
            return self.constant(expr)
        if isinstance(expr, ir.Index):
            return library.call(arithmetic.wrap_index, *expr.args)
        if isinstance(expr, (ir.Op, ir.Convert)) and (expr.type.paired or expr.args[0].type.paired):
            return lower_pair(expr, library.call)
        if isinstance(expr, ir.Op) and expr.primitive.body:
            return (
                self.plain_modulo(expr)
                or self.root(expr)
                or library.call(expr.primitive.body, *expr.args)
            )
        if isinstance(expr, ir.Op) and expr.primitive in _COMPARISONS:
            return self.comparison(expr)
        if isinstance(expr, ir.Load) and self.is_packed(expr.array):
            if expr.array.memory in self.memories.halves:
                return expr
            load = self.loads[expr.array.element.scalar]
            return library.call(load, *expr.args, array=library.words(expr.array))
        if isinstance(expr, ir.Atomic):
            if self.is_packed(expr.array):
                packed = storage.packed_update(expr.kind, expr.array.element)
                return library.call(packed, *expr.args, array=library.words(expr.array))
            if expr.kind == "compare_exchange":
                words = library.words(expr.array, expr.type)
                return library.call(storage.compare_exchange, *expr.args, array=words)
            update = expr.type == F32 and storage.FLOAT_ATOMICS.get(expr.kind)
            if update and expr.array.memory not in self.memories.float_atomics:
                return library.call(update, *expr.args, array=library.words(expr.array))
        return expr

    def comparison(self, expr: ir.Op) -> ir.Expr:
        """Of an integer with a float. Up to 2²⁴ the integer converts exactly."""
        (whole, real), (low, high) = expr.args, self.facts.get(expr, [ANY])[0]
        args = [ir.Convert(whole, F32), real]
        if max(-low, high) > 2**24:
            args = [self.library.call(arithmetic.excess, whole, real), ir.Const(0.0, F32)]
        return ir.Op(_COMPARISONS[expr.primitive], args, BOOL)

    def plain_modulo(self, expr: ir.Op) -> ir.Expr | None:
        if expr.primitive is ops.FLOAT_MOD and isinstance(divisor := expr.args[1], ir.Const):
            if math.frexp(divisor.value)[0] == 0.5 and 1 <= divisor.value <= 2**24:
                return self.library.call(arithmetic.mod_power_of_two, *expr.args)
        return None

    def root(self, expr: ir.Op) -> ir.Expr | None:
        if expr.primitive is ops.POWER and isinstance(exponent := expr.args[1], ir.Const):
            if 0 < exponent.value < 2**23 and np.float32(exponent.value) % 1:
                helper = arithmetic.root if expr in self.signless else arithmetic.checked_root
                return self.library.call(helper, *expr.args)
        return None

    def constant(self, const: ir.Const) -> ir.Expr:
        if (type := const.type).paired:
            words = intrinsics.bitcast(np.array(const.value, dtype_of(type)), CLASSES[type.held])
            return ir.Bitcast(self.constant(ir.Const(words, type.held)), type)
        if type.scalar != F32 or (
            np.isfinite(np.asarray(const.value)).all() if type.shape else math.isfinite(const.value)
        ):
            return const
        if type.shape:
            parts = (ir.Const(each, F32.shaped(type.shape[1:])) for each in const.value)
            return ir.Construct(list(map(self.constant, parts)), type)
        return self.library.call(
            arithmetic.from_bits, ir.Const(intrinsics.bitcast(const.value, np.uint32), U32)
        )
