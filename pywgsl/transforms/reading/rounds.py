"""Which rounds of unrolled loops a statement lies in, and which a variable lives in."""

from __future__ import annotations

from ... import ir
from ...ir.source import Round

Rounds = tuple[Round, ...]


def rounds_of(statement: ir.Stmt) -> Rounds:
    return statement.span.rounds if statement.span else ()


def moved_to(rounds: Rounds, statement: ir.Stmt, beside: ir.Stmt) -> ir.Stmt:
    return statement.at(beside.span and beside.span._replace(rounds=rounds))


def mentioned(statement: ir.Stmt) -> list[ir.Var]:
    """The variables that a statement itself reads or assigns."""
    own = [statement.var] if isinstance(statement, (ir.Assign, ir.Put, ir.For)) else []
    return ir.variables(statement.args) + own


def homes(body: ir.Block) -> dict[ir.Var, Rounds]:
    """For each variable, the rounds that hold every statement with it."""
    found: dict[ir.Var, Rounds] = {}
    for statement in ir.statements(body):
        rounds = rounds_of(statement)
        for var in mentioned(statement):
            home = found.setdefault(var, rounds)
            while home != rounds[: len(home)]:
                found[var] = home = home[:-1]
    return found


def escaping(body: ir.Block) -> dict[ir.Var, Rounds]:
    """The variables that outlive a round that assigns them, each with the rounds that it leaves."""
    home = homes(body)
    return {
        each.var: left
        for each in ir.statements(body)
        if isinstance(each, ir.Assign) and (left := rounds_of(each)[len(home[each.var]) :])
    }
