"""Numbers the values of a function, so that equal ones have equal numbers.

An i32 is a polynomial, which holds in wrapping arithmetic too. That tells which loads are the same,
which branches are decided, and how far each position lies from one that is already computed.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import ir
from ...analysis import polynomials as poly
from ...analysis.polynomials import Polynomial
from ...language import operators as ops
from ...language.datatypes import BOOL, I32, I32_MAX
from ..code import LOOPS, assigned_in, is_stored, op, with_callees, written_by

MOST_TERMS, MOST_FACTORS = 16, 10
_TRUTHS = {*ops.OPPOSITES, ops.AND, ops.OR, ops.NOT}


def number_values(function: ir.Function, uniforms: Sequence[ir.Var]) -> None:
    _Numbering(function, uniforms).run()


class _Numbering:
    def __init__(self, function: ir.Function, uniforms: Sequence[ir.Var]) -> None:
        self.function, self.counts = function, ir.assignments(function.body)
        self.fresh = itertools.count()
        self.atoms: dict[Any, int] = {}
        self.uniforms = {next(self.fresh): var for var in uniforms}
        self.known: dict[ir.Expr, Polynomial] = {x: poly.atom(k) for k, x in self.uniforms.items()}
        self.versions: dict[ir.Memory, int] = {}
        accesses = filter(is_stored, ir.accesses([function.body]))
        self.positions = {each.args[0] for each in accesses}
        self.dropped: set[ir.Var] = set()
        """What the branches that cannot run would have assigned."""

    def run(self) -> None:
        body, given = self.function.body, [*self.function.params]
        given += [self.function.index] if isinstance(self.function, ir.Entry) else []
        steady = (var for var in given if var.type is I32 and not self.counts[var])
        self.block(body, {self.varying(self.value(var)): var for var in steady})
        # Code that can no longer run may read what nothing assigns now.
        for statement in ir.statements(body) if self.dropped else ():
            for var in ir.variables(statement.args):
                if var in self.dropped:
                    self.dropped.remove(var)
                    body.insert(0, ir.Assign(var, ir.Construct([], var.type)))
            self.dropped.discard(getattr(statement, "var", None))

    def atom(self, *key: Any) -> Polynomial:
        if key not in self.atoms:
            self.atoms[key] = next(self.fresh)
        return poly.atom(self.atoms[key])

    def value(self, expr: Any) -> Polynomial:
        kind = type(expr)
        if kind is ir.Var:
            if expr not in self.known:
                self.known[expr] = poly.atom(next(self.fresh))
            return self.known[expr]
        if kind is ir.Const:
            if expr.type is I32 or expr.type is BOOL:
                return poly.number(int(expr.value))
            return self.atom(expr.type, repr(np.asarray(expr.value).tolist()))
        args = [self.value(each) for each in expr.args]
        _fix_index(expr, args)
        if kind is ir.Op and (found := self.operation(expr, args)) is not None:
            return found
        if kind is ir.Load:
            what: Any = expr.array.memory, expr.array.element, self.versions.get(expr.array.memory)
        elif kind is ir.Op or kind is ir.Index or kind in ir.PLAIN:
            what = kind, getattr(expr, "primitive", None), getattr(expr, "positions", None)
        else:
            return poly.atom(next(self.fresh))
        return self.atom(what, expr.type, *map(poly.frozen, args))

    def operation(self, expr: ir.Op, args: list[Polynomial]) -> Polynomial | None:
        primitive, found = expr.primitive, None
        if primitive.collective:
            return poly.atom(next(self.fresh))
        if primitive in _TRUTHS and expr.args[0].type in (I32, BOOL):
            numbers = list(map(poly.constant, args))
            if None not in numbers:
                return poly.number(int(primitive.host(*numbers)))
            deciding = {ops.AND: 0, ops.OR: 1}.get(primitive, 2)
            return (
                poly.number(deciding) if expr.args[0].type is BOOL and deciding in numbers else None
            )
        if expr.type is not I32:
            return None
        if primitive in (ops.ADD, ops.SUBTRACT, ops.NEGATE):
            left, right = [{}, *args][-2:]
            found = poly.add(left, right, 1 if primitive is ops.ADD else -1)
        elif primitive is ops.MULTIPLY:
            found = poly.product(*args)
        elif primitive is ops.REMAINDER:  # so that `t / w * w + t % w` is `t`
            quotient = self.atom((ir.Op, ops.QUOTIENT, None), I32, *map(poly.frozen, args))
            found = poly.add(args[0], poly.product(quotient, args[1]), -1)
        if found is None or len(found) > MOST_TERMS:
            return None
        fits = (
            abs(x) <= I32_MAX and sum(n for _, n in term) <= MOST_FACTORS
            for term, x in found.items()
        )
        return found if all(fits) else None

    def varying(self, p: Polynomial) -> Any:
        """The terms that are not the same in all threads."""
        return frozenset(x for x in p.items() if not all(a in self.uniforms for a, _ in x[0]))

    def forget(self, statement: ir.Stmt) -> None:
        """What it may change."""
        for var in assigned_in([statement]) if statement.blocks else ():
            self.known.pop(var, None)
        for memory in written_by(with_callees([statement])):
            self.versions[memory] = next(self.fresh)

    def block(self, block: ir.Block, holders: dict[Any, ir.Var]) -> None:
        """`holders` has a variable for each load so far, and for each position's varying terms."""
        pending, done = block[::-1], []
        while pending:
            statement = pending.pop()
            args = [self.value(each) for each in statement.args]
            _fix_index(statement, args)
            if isinstance(statement, ir.If) and (truth := poly.constant(args[0])) is not None:
                self.dropped |= assigned_in(statement.blocks[truth])
                pending += reversed(statement.blocks[not truth])
                continue
            for node in filter(is_stored, ir.nodes(statement)):
                if type(position := node.args[0]) is ir.Var:
                    holder = holders.get(self.varying(own := self.value(position)))
                    node.args[0] = holder if holder and self.value(holder) == own else position
                    node.args[0] = holders.get((None, poly.frozen(own)), node.args[0])
            if isinstance(statement, ir.Assign):
                self.assign(statement, args[0], holders)
            if isinstance(statement, LOOPS):
                self.forget(statement)
            for inner in statement.blocks:
                before = dict(self.known), dict(self.versions)
                self.block(inner, dict(holders))
                self.known, self.versions = before
            self.forget(statement)
            done.append(statement)
            if ir.ends_in_jump([statement]):
                self.dropped |= assigned_in(pending)
                break
        block[:] = done

    def assign(self, statement: ir.Assign, value: Polynomial, holders: dict[Any, ir.Var]) -> None:
        var, source = statement.var, statement.args[0]
        self.known[var] = value
        if self.counts[var] > 1:
            return
        if type(source) is ir.Load:
            holder = holders.setdefault((None, poly.frozen(value)), var)
            statement.args[0] = source if holder is var else holder
        elif var in self.positions and var.type is I32:
            holders.setdefault((None, poly.frozen(value)), var)
            base: Any = holders.setdefault(key, var) if (key := self.varying(value)) else var
            if base is not var and len(gap := poly.add(value, self.value(base), -1)) <= 3:
                statement.args[0] = functools.reduce(self.added, self.terms(gap), base)

    def terms(self, p: Polynomial) -> list[tuple[list[int], int]]:
        """In an order that does not depend on hashing, with the constant last."""
        listed = [(sorted(a for a, n in term for _ in range(n)), x) for term, x in p.items()]
        return sorted(listed, reverse=True)

    def added(self, total: ir.Expr, term: tuple[list[int], int]) -> ir.Expr:
        atoms, coefficient = term
        factors: list[Any] = [abs(coefficient)] * (abs(coefficient) > 1 or not atoms)
        factors += (self.uniforms[each] for each in atoms)
        product = functools.reduce(functools.partial(op, ops.MULTIPLY), factors)
        return op(ops.ADD if coefficient > 0 else ops.SUBTRACT, total, product)


def _fix_index(node: Any, args: list[Polynomial]) -> None:
    """Write a known index as a literal. WGSL refuses one out of range, even where it never runs."""
    if type(node) in (ir.Load, ir.Store, ir.Atomic):
        position, length = 0, node.array.memory.length or 2**24
    elif type(node) is ir.Pick:
        position, length = 0, len(args) - 1
    elif type(node) is ir.Component:
        position, length = 1, node.args[0].type.shape[0]
    else:
        return
    index = poly.constant(args[position])
    if index is not None and (index < length or not is_stored(node)):
        node.args[position] = ir.integer(min(max(index, 0), length - 1))
