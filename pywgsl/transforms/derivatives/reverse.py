"""Reverse mode: goes through a block from its end, and writes each statement's backward part."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

from ... import ir
from ...analysis.flow import is_array
from ...language import operators as ops
from ...language.datatypes import RecordType
from ...stdlib.gradients import magnitude
from ...stdlib.slopes import CHOICES
from .activity import Activity
from .code import Code, Library, derived_name, zero
from .rules import Term, guarded, pulled


class Backward(Code):
    """The backward part of one block, and the cotangents of the variables that it `owns`."""

    def __init__(
        self, library: Library, owns: Collection[Any], around: Backward | None, gated: bool
    ) -> None:
        super().__init__(library, around.span if around else None)
        self.owns, self.around, self.gated = owns, around, gated
        self.terms: defaultdict[Any, list[Term]] = defaultdict(list)
        self.sums: dict[Any, Term] = {}
        """The variables to which inner blocks add."""
        self.fixed: dict[Any, Term | None] = around.fixed if around else {}
        """The cotangents that are complete before their variables are reached."""

    def add(self, var: Any, term: Term) -> None:
        if var in self.fixed:
            return
        owner, masked = self, term.masked
        while var not in owner.owns and owner.around:
            owner, masked = owner.around, masked or owner.gated
        if owner is self:
            return self.terms[var].append(term)
        if var not in owner.sums:
            owner.sums[var] = Term(owner.bind(zero(var.type), derived_name(var), True), True)
        total: Any = owner.sums[var].value
        owner.sums[var] = Term(total, masked and owner.sums[var].masked)
        self.emit(ir.Assign(total, ir.Op(ops.ADD, [total, self.whole(var, [term])], var.type)))

    def whole(self, var: ir.Var, terms: list[Term]) -> ir.Expr:
        values = [term.value for term in terms if term.position is None]
        if len(values) < len(terms):
            rows = ([x.value for x in terms if x.position == k] for k in range(var.type.shape[0]))
            parts = [self.sum(row) or zero(var.type.part) for row in rows]
            values.append(self.bind(ir.Construct(parts, var.type)))
        return self.sum(values)

    def take(self, var: ir.Var) -> Term | None:
        """The variable's cotangent, once all its uses have been passed."""
        if var in self.fixed:
            return self.fixed[var]
        terms = [*([self.sums.pop(var)] if var in self.sums else []), *self.terms.pop(var, ())]
        if not terms:
            return None
        total = self.variable(self.whole(var, terms))
        if var.named and not total.named:
            total.name, total.named = derived_name(var), True
        parts = [term.masked for term in terms if term.position is not None]
        wholes = [term.masked for term in terms if term.position is None]
        return Term(total, all(wholes) and (not parts or any(parts)))


def merged_by(branch: ir.Stmt) -> list[ir.Var]:
    then, orelse = ([x.var for x in arm if isinstance(x, ir.Assign)] for arm in branch.blocks)
    return [var for var in then if var in orelse]


def owned_by(block: ir.Block) -> set[Any]:
    merged = (var for each in block if isinstance(each, ir.If) for var in merged_by(each))
    return {*merged, *(each.var for each in block if isinstance(each, ir.Assign))}


class Reverser:
    """What is the same on both sides of a launch."""

    def __init__(self, active: Activity, of_call: Callable[..., Any], of_loop: Any) -> None:
        """`of_call(code, function, args, results, terms, wanted)` gives the wanted gradients."""
        self.active, self.of_call, self.of_loop = active, of_call, of_loop
        self.fields: defaultdict[Any, dict[int, ir.Var]] = defaultdict(dict)
        """The variables that hold the results of each call."""
        self.initial: dict[Any, ir.Expr] = {}
        """The first value of each cell, until its loop is entered."""
        self.reads_back = False
        """Whether a launch may read what it writes."""
        self.restored: dict[Any, None] = {}
        """The arrays that the backward part sets to what they were earlier."""

    def written_by(self, statement: ir.Stmt) -> set[Any]:
        """The arrays that it may change, of those that are put back to go through a loop again."""
        nodes = ir.accesses([[statement]])
        stores = (x for x in nodes if isinstance(x, (ir.Store, ir.Zero, ir.Atomic)))
        return {x.array for x in stores if x.array.memory.space != "storage"}

    def block(self, block: ir.Block, back: Backward, later: set[Any]) -> ir.Block:
        """Gives the forward part. `later` has what is written before the backward part starts."""
        parts = []
        self.initial |= {x.var: x.args[0] for x in block if isinstance(x, ir.Assign)}
        for statement in reversed(block):
            back.span, written = statement.span or back.span, self.written_by(statement)
            ahead = back.nested()
            if isinstance(statement, (ir.Loop, ir.For)):
                self.of_loop(self, statement, ahead, back, later | written)
            elif isinstance(statement, ir.If):
                self.branch(statement, back, later)
                ahead.block.append(statement)
            else:
                self.statement(statement, ahead, back, later)
            parts.append(ahead.block)
            later = later | written
        return [each for part in reversed(parts) for each in part]

    def branch(self, branch: ir.If, back: Backward, later: set[Any]) -> None:
        merged = merged_by(branch)
        back.fixed.update({var: back.take(var) for var in merged})
        arms = [Backward(back.library, owned_by(x) - {*merged}, back, True) for x in branch.blocks]
        for block, arm in zip(branch.blocks, arms, strict=True):
            block[:] = self.block(block, arm, later)
        if any(arm.block for arm in arms):
            back.emit(ir.If(branch.args[0], arms[0].block, arms[1].block))

    def statement(self, statement: Any, ahead: Code, back: Backward, later: set[Any]) -> None:
        """One that has no blocks. It goes into `ahead` itself."""
        ahead.block.append(statement)
        if not isinstance(statement, ir.Assign):
            return
        var, value = statement.var, statement.args[0]
        if isinstance(value, ir.Member) and isinstance(value.args[0].type, RecordType):
            self.fields[value.args[0]][value.positions[0]] = var
        elif isinstance(value, ir.Call):
            self.call(var, value, ahead, back, later)
        elif not isinstance(value, ir.Const) and (term := back.take(var)):
            for operand, part in pulled(back, value, var, term, self.active):
                self.give(back, operand, part)

    def give(self, back: Backward, value: ir.Expr, term: Term) -> None:
        if self.active.holds_floats(value):
            back.add(value, term)

    def cotangent(self, back: Backward, result: ir.Var) -> Term | None:
        if not is_array(result):
            return back.take(result)
        return Term(self.active.twin(result), True) if self.active.holds_floats(result) else None

    def call(
        self, var: ir.Var, call: ir.Call, ahead: Code, back: Backward, later: set[Any]
    ) -> None:
        several = isinstance(var.type, RecordType)
        used = list(map(self.fields[var].get, range(len(var.type.fields)))) if several else [var]
        terms = [self.cotangent(back, each) if each else None for each in used]
        wanted = tuple(map(self.active.holds_floats, call.args))
        if var not in self.active or not any(terms) or not any(wanted):
            return

        def kept(value: Any, overwritten: bool) -> ir.Expr:
            return ahead.view("saved", value) if overwritten else value

        values = [ahead.bind(ir.Member(var, k)) for k in range(len(used))] if several else [var]
        results = [kept(x, y in later) for x, y in zip(values, used, strict=True)]
        args = [kept(arg, arg in later) for arg in call.args]
        gradients = self.of_call(back, call.function, args, results, terms, wanted)
        given = [term for term in terms if term]
        # A function that the compiler differentiated has its own guards.
        guards = call.function.rule and all(x.masked and not is_array(x.value) for x in given)
        size = back.sum(back.use(magnitude, x.value) for x in given) if guards else None
        for arg, gradient in zip(itertools.compress(call.args, wanted), gradients, strict=True):
            if is_array(arg):
                back.view("add", self.active.twin(arg), gradient)  # type: ignore[arg-type]
            else:
                masked = any(x.masked for x in given) or not all(terms) or _chooses(call.function)
                back.add(arg, Term(guarded(back, size, gradient) if size else gradient, masked))


def is_choice(node: Any) -> bool:
    return isinstance(node, (ir.If, ir.Pick)) or getattr(node, "primitive", None) in CHOICES


def _chooses(function: ir.Function) -> bool:
    return any(is_choice(node) for each in ir.reached(function) for node in ir.nodes(each))
