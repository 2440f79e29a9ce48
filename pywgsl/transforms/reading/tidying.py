"""Small changes: no call of the library's one-liners, no plain copies, and early returns."""

from __future__ import annotations

import copy
import itertools
from typing import Any

from ... import ir
from ...analysis.effects import Effects
from ...analysis.scopes import own_arrays
from ..expressions import negation


def inline_one_liners(functions: list[ir.Function], effects: Effects) -> None:
    """`add(a, b)` is `a + b`. `functions` come callees first."""
    formulas: dict[ir.Function, ir.Expr] = {}

    def inlined(expr: ir.Expr) -> ir.Expr:
        if not isinstance(expr, ir.Call) or expr.function not in formulas:
            return expr
        if not all(ir.variables([arg]) for arg in expr.args):
            return expr  # WGSL refuses some operations on literals, such as one that gives NaN
        given = dict[ir.Expr, ir.Expr](zip(expr.function.params, expr.args, strict=True))
        ir.rewrite(result := [ir.copied(formulas[expr.function])], lambda x: given.get(x, x))
        return result[0]

    for function in functions:
        for statement in ir.statements(function.body) if formulas else ():
            ir.rewrite(statement.args, inlined)
        only = function.body[0] if len(function.body) == 1 else None
        if isinstance(only, ir.Return) and only.args and function.span:
            formula = only.args[0]
            is_simple = not any(each.args for each in formula.args) and not effects.acts(formula)
            uses = [x for x in ir.variables([formula]) if x in function.params]
            is_simple = is_simple and isinstance(formula, (ir.Op, ir.Call))
            is_linear = len(uses) == len(set(uses)) == len(function.params)
            if function.span.code.in_library and is_simple and is_linear:
                formulas[function] = formula


def drop_copies(function: ir.Function) -> None:
    """`let a = b;`, where neither changes. A name for an array of zeros goes too."""
    counts, originals = ir.assignments(function.body), dict[ir.Expr, ir.Expr]()
    zeros = dict[ir.Expr, ir.Expr]()
    for statement in ir.statements(function.body):
        ir.rewrite(statement.args, lambda x: copy.copy(zeros[x]) if x in zeros else x)
        ir.rewrite(statement.args, lambda expr: originals.get(expr, expr))
        if isinstance(statement, ir.Assign) and counts[statement.var] == 1:
            if isinstance(source := statement.args[0], ir.Var) and counts[source] == 1:
                originals[statement.var] = source
            elif isinstance(source, ir.Construct) and not source.args:
                originals[statement.var] = zeros[statement.var] = source
    ir.remove(function.body, lambda each: isinstance(each, ir.Assign) and each.var in originals)


def drop_dead_zeros(entry: ir.Entry) -> None:
    """A thread's total that starts from another number need not be zeroed first."""
    declared = own_arrays([each.body for each in ir.functions(entry)])
    for zero, store in itertools.pairwise(entry.body[:]):
        if isinstance(zero, ir.Zero) and isinstance(store, ir.Store) and store.array is zero.array:
            memory = zero.array.memory
            is_plain = not ir.variables(store.args) and len(ir.accesses([[store]])) == 1
            if memory.scalar and memory not in declared and is_plain:
                entry.body.remove(zero)


def return_early(function: ir.Function) -> None:
    """`var r = a; if test { r = b; } return r;` as `if test { return b; } return a;`."""
    for block in ir.blocks(function.body):
        while len(block) > 1 and isinstance(last := block[-1], ir.Return) and last.args:
            var, branch = last.args[0], block[-2]
            if not isinstance(var, ir.Var) or var.named or not isinstance(branch, ir.If):
                break
            test, (then, orelse) = branch.args[0], branch.blocks
            test, then, orelse = (test, then, orelse) if then else (negation(test), orelse, then)
            has_default = bool(then) and not orelse and len(block) > 2 and _sets(block[-3], var)
            has_default = has_default and isinstance(block[-3].args[0], ir.Const)
            has_default = has_default and _sets(then[-1], var) and var not in ir.variables([test])
            if not _can_return(then, var) or not (has_default or _can_return(orelse, var)):
                break
            orelse = [block.pop(-3)] if has_default else orelse
            block[-2] = ir.If(test, _returning(then, var), []).at(branch.span)
            block[-1:] = _returning(orelse, var)


def _sets(statement: Any, var: ir.Var) -> bool:
    return isinstance(statement, ir.Assign) and statement.var is var


def _can_return(arm: ir.Block, var: ir.Var) -> bool:
    return bool(arm) and var not in ir.expressions(arm)


def _returning(arm: ir.Block, var: ir.Var) -> ir.Block:
    if _sets(arm[-1], var):
        return [*arm[:-1], ir.Return(*arm[-1].args).at(arm[-1].span)]
    return [*arm, ir.Return(var).at(arm[-1].span)]
