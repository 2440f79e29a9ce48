"""Makes the variables that have one name the same variable, as they are in Python.

Two can be merged unless one is assigned while the other's value is still needed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from ... import ir
from ...analysis.scopes import declarations
from .rounds import Rounds, escaping, homes


def merge_carried(function: ir.Function) -> None:
    """Those of a name that goes from one round of an unrolled loop to the next."""
    home, places = homes(function.body), defaultdict[str, set[Rounds]](set)
    for var in escaping(function.body):
        places[var.name].add(home[var])

    def outermost(var: ir.Var) -> Rounds | None:
        around = (home[var][:depth] for depth in range(len(home[var]) + 1))
        return next((each for each in around if each in places[var.name]), None)

    found = {var: outermost(var) for var in home}
    _merge(function.body, lambda var, first: found[var] == found[first] is not None)


def merge_hidden(function: ir.Function) -> None:
    """Those that would be declared where an earlier one can still be seen."""
    seen = hidden(function.body, ())
    _merge(function.body, lambda var, first: first in seen[var])


def hidden(body: ir.Block, params: Iterable[ir.Var]) -> dict[ir.Var, set[ir.Var]]:
    """For each variable, those of its name that can be seen where it is declared."""
    declared = declarations(body, ir.assignments(body))
    seen: dict[ir.Var, set[ir.Var]] = {}

    def visit(block: ir.Block, around: dict[str, set[ir.Var]]) -> None:
        visible = dict(around)
        for statement in block:
            for var in declared.get(statement, ()):
                seen[var] = visible.get(var.name, set())
                visible[var.name] = seen[var] | {var}
            for inner in statement.blocks:
                visit(inner, visible)

    visit(body, {each.name: {each} for each in params})
    return seen


def _merge(body: ir.Block, wanted: Callable[[ir.Var, ir.Var], bool]) -> None:
    groups: defaultdict[Any, list[ir.Var]] = defaultdict(list)
    for var in ir.assignments(body):
        groups[var.name, var.type].append(var)
    rivals = {var: set(group) for group in groups.values() if group[1:] for var in group}
    clashes, merged = _Liveness(rivals).clashes(body), dict[Any, ir.Var]()
    for group in groups.values():
        classes: list[list[ir.Var]] = []
        for var in group:
            for members in reversed(classes):
                if wanted(var, members[0]) and clashes[var].isdisjoint(members):
                    members.append(var)
                    merged[var] = members[0]
                    break
            else:
                classes.append([var])
    for statement in ir.statements(body) if merged else ():
        ir.rewrite(statement.args, lambda expr: merged.get(expr, expr))
        if isinstance(statement, (ir.Assign, ir.Put)):
            statement.var = merged.get(statement.var, statement.var)
    ir.remove(body, lambda each: isinstance(each, ir.Assign) and each.args[0] is each.var)


class _Liveness:
    def __init__(self, rivals: dict[ir.Var, set[ir.Var]]) -> None:
        self.rivals = rivals
        self.found: defaultdict[ir.Var, set[ir.Var]] = defaultdict(set)
        self.heads: defaultdict[ir.Stmt, set[ir.Var]] = defaultdict(set)

    def clashes(self, body: ir.Block) -> defaultdict[ir.Var, set[ir.Var]]:
        if self.rivals:
            self.block(body, set(), {})
        return self.found

    def read(self, exprs: Iterable[ir.Expr]) -> set[ir.Var]:
        return {var for var in ir.variables(exprs) if var in self.rivals}

    def block(self, block: ir.Block, after: set[ir.Var], jumps: dict[Any, set[ir.Var]]) -> Any:
        """What is needed before a block. `jumps` has what is needed where each kind leads."""
        live = set(after)
        for statement in reversed(block):
            if isinstance(statement, (ir.Break, ir.Continue, ir.Return)):
                live = set(jumps.get(type(statement), ()))
            elif isinstance(statement, ir.If):
                live = set().union(*(self.block(arm, live, jumps) for arm in statement.blocks))
            elif isinstance(statement, (ir.Loop, ir.For)):
                live = self.loop(statement, live)
            elif isinstance(statement, (ir.Assign, ir.Put)) and statement.var in self.rivals:
                var = statement.var
                for other in live & self.rivals[var] - {var, statement.args[0]}:
                    self.found[var].add(other)
                    self.found[other].add(var)
                live.discard(var)
            live |= self.read(statement.args)
        return live

    def loop(self, loop: ir.Stmt, after: set[ir.Var]) -> set[ir.Var]:
        head = self.heads[loop]  # an earlier visit's keeps nested loops from multiplying the work
        head |= after | self.read(loop.args)
        jumps = {ir.Break: after, ir.Continue: head}
        while not (needed := self.block(loop.blocks[0], head, jumps)) <= head:
            head |= needed
        return set(head)
