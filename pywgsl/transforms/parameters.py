"""Tells each entry point what the host knows of its parameters: names, bounds and twins."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from .. import ir
from ..analysis.ranges import ANY, Facts
from ..language import operators as ops
from ..language.datatypes import I32


def settle_parameters(program: ir.Program, facts: Facts) -> None:
    """`facts` are the host's. Parameters come in the order in which it makes their values."""
    order: dict[ir.Expr, int] = {}
    for function in ir.functions(program.host):
        assigned = (x.var for x in ir.statements(function.body) if hasattr(x, "var"))
        for var in (*function.params, *assigned):
            order.setdefault(var, len(order))
    for launch in ir.launches(program):
        entry, count = launch.entry, launch.args[0]
        bounds = facts.get(launch, [ANY] * len(launch.args))
        entry.index.bounds = 0, max(bounds[0][1] - 1, 0)
        first: dict[ir.Expr, Any] = {}
        twins = {}
        # The loop of a helper or of another kernel keeps the names that it has there.
        is_inlined = bool(entry.span and entry.span != program.host.span)
        for own, arg, known in zip(
            [*entry.params, *entry.arrays], launch.args[1:], bounds[1:], strict=True
        ):
            if (earlier := first.setdefault(arg, own)) is not own:
                twins[own] = earlier
                if is_inlined and isinstance(own, ir.Var) and own.named and not earlier.named:
                    earlier.name, earlier.named = own.name, True
            elif isinstance(own, ir.Var) and isinstance(arg, ir.Var):
                if not is_inlined:
                    own.name, own.named = arg.name, arg.named
                own.is_size = arg.is_size
                own.bounds = known if own.type is I32 and known != ANY else None
        numbers = sorted((x for x in first if x.type.scalar), key=lambda x: order.get(x, 0))
        arrays = sorted((x for x in first if not x.type.scalar), key=order.__getitem__)
        entry.params, entry.arrays = ([first[x] for x in each] for each in (numbers, arrays))
        launch.args = [count, *numbers, *arrays]
        if twins:
            replace_twins(entry, twins)


def equate_sizes(host: ir.Function) -> None:
    """After `assert a.shape == (rows, depth)`, a launch gets `rows` in place of `a`'s own size."""
    counts, better = ir.assignments(host.body), dict[ir.Expr, ir.Expr]()
    for statement in host.body:
        for each in ir.statements([statement]) if better else ():
            if isinstance(each, ir.Launch):
                each.args = [better.get(arg, arg) for arg in each.args]
        if isinstance(statement, ir.If) and ir.Raise in map(type, statement.blocks[0][-1:]):
            if not any(isinstance(x, ir.Return) for x in ir.statements(statement.blocks[0])):
                for pair in _equal_if(statement.args[0], False):
                    plain, named = sorted(pair, key=lambda var: var.named)
                    if (
                        all(x.is_size and counts[x] == 1 for x in pair)
                        and named.named > plain.named
                    ):
                        better.setdefault(plain, named)


def _equal_if(test: ir.Expr, holds: bool) -> list[Any]:
    if not isinstance(test, ir.Op):
        return []
    if test.primitive is ops.NOT:
        return _equal_if(test.args[0], not holds)
    if test.primitive is (ops.AND if holds else ops.OR):
        return [pair for arg in test.args for pair in _equal_if(arg, holds)]
    is_plain = all(isinstance(arg, ir.Var) for arg in test.args)
    return [test.args] * (is_plain and test.primitive is (ops.EQUAL if holds else ops.NOT_EQUAL))


def replace_twins(entry: ir.Entry, twins: dict[Any, Any]) -> None:
    entry.count = twins.get(entry.count, entry.count)
    entry.parted = [twins.get(each, each) for each in entry.parted]
    for array in entry.arrays:
        array.shape = tuple(twins.get(each, each) for each in array.shape)

    def change(node: Any) -> Any:
        if isinstance(node, ir.Index):
            node.shape = tuple(twins.get(each, each) for each in node.shape)
        elif isinstance(node, ir.Name):
            node.arrays = [twins.get(each, each) for each in node.arrays]
        elif getattr(node, "array", None) in twins:
            node.array = twins[node.array]
        return twins.get(node, node)

    for function in ir.functions(entry):
        for statement in ir.statements(function.body):
            ir.rewrite(change(statement).args, change)


def number_entries(program: ir.Program) -> None:
    """Tell apart the entry points that come from different loops of one function."""
    entries, loops = (
        [each.entry for each in ir.launches(program)],
        defaultdict[str, list[Any]](list),
    )
    for entry in entries:
        entry.loop = entry.loop and entry.loop._replace(rounds=())
        loops[entry.name] += [entry.loop] * (entry.loop not in loops[entry.name])
    for entry in entries:
        own = loops[entry.name]
        entry.name += f"_{own.index(entry.loop) + 1}" * (len(own) > 1)
