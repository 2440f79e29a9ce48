"""Runs loops: unrolled ones, and those that stay loops in the shader."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from .. import ir
from ..ir.source import assigned_names
from ..language.datatypes import BOOL, I32
from . import names
from .conversions import operand
from .evaluator import Evaluator, rule
from .exits import Exits, run_round
from .iteration import in_rounds, iterate, unrolled
from .launches import parallel_loop
from .places import changed_names
from .statements import branch, rejoin, run
from .values import Counted, Grid, Range, Value


@rule(ast.For)
def _for(e: Evaluator, node: ast.For) -> None:
    b, iterable = e.b, e.visit(node.iter)
    if isinstance(iterable, Grid):
        return parallel_loop(e, node, iterable)
    if isinstance(iterable, Range) or (isinstance(iterable, range) and iterable and not b.folding):
        return _counting_loop(e, node, iterable)
    items = iterate(b, iterable)
    if isinstance(items, Counted):
        if isinstance(items.length, ir.Var) or (items.length and not b.folding):
            return _counting_loop(e, node, Range(0, items.length, 1), items.item)

    def rounds() -> Iterator[None]:
        for item in in_rounds(b, e.span(node), each):
            b.span = e.span(node)
            e.assign(node.target, item)
            yield

    each, around = unrolled(b, items, "this loop"), b.rounds
    try:
        _unrolled_loop(e, node, rounds())
    finally:
        b.rounds = around


def _unrolled_loop(e: Evaluator, node: ast.For | ast.While, rounds: Iterator[None]) -> None:
    """Repeat the body. Advancing `rounds` starts a round."""
    b, frame, whole = e.b, e.frame, ir.Region()
    b.block.append(whole)
    current, around, outside = whole, frame.rounds, b.rounds
    exits = Exits(lambda: [ir.Leave(whole)], lambda: ir.Leave(current))
    with b.inside(whole.blocks[0], nested=False):
        for number, _ in enumerate(rounds):
            frame.rounds, current = (*around, number), ir.Region()
            b.block.append(current)
            with b.inside(current.blocks[0], nested=False):
                onward = run_round(e, node.body, exits)
            rejoin(e, onward)
            if not frame.reachable:
                break
        frame.rounds, b.rounds = around, outside
        run(e, node.orelse)
    rejoin(e, [*exits.breaks, e.scope.names] if frame.reachable else exits.breaks)


def _counting_loop(
    e: Evaluator, node: ast.For, bounds: Range | range, item: Callable[[Value], Value] | None = None
) -> None:
    b = e.b
    name = node.target.id if isinstance(node.target, ast.Name) and not item else "position"
    counter = ir.Var(name, I32, named=True)
    held = b.copy(Range(bounds.start, bounds.stop, bounds.step), name).parts().values()
    start, stop, step = (operand(b, each, I32) for each in held)
    known = all(isinstance(each, int) for each in held)

    def loop(body: ir.Block) -> ir.Stmt:
        return ir.For(counter, start, stop, step, body).at(e.span(node.iter))

    def head(done: list[names.Names]) -> None:
        e.assign(node.target, item(counter) if item else counter)

    _run_time_loop(e, node, loop, head, always_runs=known)


@rule(ast.While)
def _while(e: Evaluator, node: ast.While) -> None:
    def rounds() -> Iterator[None]:
        while e.test(node.test):
            yield

    if e.b.folding:
        return _unrolled_loop(e, node, rounds())

    def head(done: list[names.Names]) -> None:
        def leave() -> None:
            e.b.emit(ir.Break())
            done.append(e.scope.names)
            e.frame.reachable = False

        branch(e, e.test(node.test), lambda: None, leave, node.test)

    _run_time_loop(e, node, lambda body: ir.Loop(body).at(e.b.span), head)


def _run_time_loop(
    e: Evaluator,
    node: ast.For | ast.While,
    loop: Callable[[ir.Block], ir.Stmt],
    head: Callable[[list[names.Names]], None],
    always_runs: bool = False,
) -> None:
    """Run the body once, and again whenever a name that goes round needs a wider type."""
    b, frame, scope = e.b, e.frame, e.scope
    entry = scope.names
    changing = [node.target if isinstance(node, ast.For) else node.test, *node.body]
    going_round = sorted(assigned_names(changing) | changed_names(e, changing))
    expected = frame.expected.setdefault((node, frame.rounds), {})
    finished = b.bind(ir.Const(True, BOOL), "finished") if node.orelse else None

    def on_break() -> list[ir.Stmt]:
        flag = [ir.Assign(finished, ir.Const(False, BOOL))] if finished else []
        return [*flag, ir.Break()]

    returns, doubts, commented = len(frame.returns), len(b.doubts), frame.commented
    b.trials += 1
    while True:
        del frame.returns[returns:], b.doubts[doubts:]
        frame.commented, frame.reachable = set(commented), True
        exits, done = Exits(on_break, ir.Continue), list[names.Names]()
        with b.inside([]) as body:
            slot = b.slot()
            tops = {
                name: names.Definition(
                    names.UNKNOWN,
                    slot,
                    [entry.get(name)],
                    True,
                    expected.get(name, names.UNKNOWN),
                )
                for name in going_round
            }
            scope.names = entry | tops
            head(done)
            onward = run_round(e, node.body, exits)
        wider = {
            name: names.close_loop(b, name, top, [path.get(name) for path in onward])
            for name, top in tops.items()
        }
        wider = {name: each for name, each in wider.items() if each is not names.UNKNOWN}
        if not wider:
            break
        expected |= wider
    b.trials -= 1
    if b.doubts and not b.trials:
        raise b.doubts[0]

    b.block.append(loop(body))
    if isinstance(node, ast.For):
        done = onward if always_runs else [entry, *onward]
    elif not (done or exits.breaks or len(frame.returns) > returns or _escapes(body)):
        raise b.error("this loop never ends", "Give it a condition, or a `break`.")
    if finished and done and exits.breaks:
        _else_clause(e, node, finished, done, exits.breaks)
    elif finished and done:
        rejoin(e, done)
        run(e, node.orelse)
    else:
        rejoin(e, done + exits.breaks)


def _else_clause(
    e: Evaluator,
    node: ast.For | ast.While,
    finished: ir.Var,
    done: list[names.Names],
    breaks: list[names.Names],
) -> None:
    def then() -> None:
        rejoin(e, done)
        run(e, node.orelse)

    branch(e, finished, then, lambda: rejoin(e, breaks), node)


def _escapes(body: ir.Block) -> bool:
    return any(
        isinstance(each, ir.Return) or (isinstance(each, ir.Raise) and not each.fault)
        for each in ir.statements(body)
    )
