"""Runs loops: unrolled ones, and those that stay loops in the shader."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ...language.types import BOOL, I32
from .. import ir
from ..source import Span, assigned_names
from . import names
from .conversions import operand
from .iteration import iterate, unrolled
from .statements import Statements
from .values import Counted, Grid, Range, Value


@dataclass
class Exits:
    """What `break` and `continue` become in a loop, and the names at each one."""

    on_break: Callable[[], list[ir.Stmt]]
    on_continue: Callable[[], ir.Stmt]
    breaks: list[names.Names] = field(default_factory=list)
    continues: list[names.Names] = field(default_factory=list)


class Loops(Statements):
    def parallel_loop(self, node: ast.For, grid: Grid) -> None:
        raise NotImplementedError

    def Break(self, node: ast.Break) -> None:
        exits = self.frame.loops[-1]
        self.b.block += (each.at(self.b.span) for each in exits.on_break())
        exits.breaks.append(self.scope.names)
        self.frame.reachable = False

    def Continue(self, node: ast.Continue) -> None:
        exits = self.frame.loops[-1]
        self.b.block.append(exits.on_continue().at(self.b.span))
        exits.continues.append(self.scope.names)
        self.frame.reachable = False

    def run_round(self, body: list[ast.stmt], exits: Exits) -> list[names.Names]:
        """Run a loop's body once. Returns the names on each path that reaches the next round."""
        self.frame.loops.append(exits)
        self.run(body)
        self.frame.loops.pop()
        onward, exits.continues = exits.continues, []
        return [*onward, self.scope.names] if self.frame.reachable else onward

    def For(self, node: ast.For) -> None:
        b, iterable = self.b, self.visit(node.iter)
        if isinstance(iterable, Grid):
            return self.parallel_loop(node, iterable)
        if isinstance(iterable, Range) or (
            isinstance(iterable, range) and iterable and not b.folding
        ):
            return self.counting_loop(node, iterable)
        items = iterate(b, iterable)
        if isinstance(items, Counted):
            if isinstance(items.length, ir.Var) or (items.length and not b.folding):
                return self.counting_loop(node, Range(0, items.length, 1), items.item)

        def rounds() -> Iterator[None]:
            for item in each:
                self.assign(node.target, item)
                yield

        each = unrolled(b, items, "this loop")
        self.unrolled_loop(node, rounds())

    def unrolled_loop(self, node: ast.For | ast.While, rounds: Iterator[None]) -> None:
        """Repeat the body. Advancing `rounds` starts a round."""
        b, frame, whole = self.b, self.frame, ir.Region()
        b.block.append(whole)
        current, around = whole, frame.rounds
        exits = Exits(lambda: [ir.Leave(whole)], lambda: ir.Leave(current))
        with b.inside(whole.blocks[0], nested=False):
            for number, _ in enumerate(rounds):
                frame.rounds, current = (*around, number), ir.Region()
                b.block.append(current)
                with b.inside(current.blocks[0], nested=False):
                    onward = self.run_round(node.body, exits)
                self.rejoin(onward)
                if not frame.reachable:
                    break
            frame.rounds = around
            self.run(node.orelse)
        self.rejoin([*exits.breaks, self.scope.names] if frame.reachable else exits.breaks)

    def counting_loop(
        self, node: ast.For, bounds: Range | range, item: Callable[[Value], Value] | None = None
    ) -> None:
        b = self.b
        name = node.target.id if isinstance(node.target, ast.Name) and not item else "position"
        counter = ir.Var(name, I32, named=True)
        held = b.copy(Range(bounds.start, bounds.stop, bounds.step), name).parts().values()
        start, stop, step = (operand(b, each, I32) for each in held)
        known = all(isinstance(each, int) for each in held)

        def loop(body: ir.Block) -> ir.Stmt:
            return ir.For(counter, start, stop, step, body).at(Span(self.scope.code, node.iter))

        def head(done: list[names.Names]) -> None:
            self.assign(node.target, item(counter) if item else counter)

        self.run_time_loop(node, loop, head, always_runs=known)

    def While(self, node: ast.While) -> None:
        def rounds() -> Iterator[None]:
            while self.test(node.test):
                yield

        if self.b.folding:
            return self.unrolled_loop(node, rounds())

        def head(done: list[names.Names]) -> None:
            def leave() -> None:
                self.b.emit(ir.Break())
                done.append(self.scope.names)
                self.frame.reachable = False

            self.branch(self.test(node.test), lambda: None, leave, node.test)

        self.run_time_loop(node, lambda body: ir.Loop(body).at(self.b.span), head)

    def run_time_loop(
        self,
        node: ast.For | ast.While,
        loop: Callable[[ir.Block], ir.Stmt],
        head: Callable[[list[names.Names]], None],
        always_runs: bool = False,
    ) -> None:
        """Run the body once, and again whenever a name that goes round needs a wider type."""
        b, frame, scope = self.b, self.frame, self.scope
        entry = scope.names
        changing = [node.target if isinstance(node, ast.For) else node.test, *node.body]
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
                    name: names.Binding(
                        names.UNKNOWN,
                        slot,
                        [entry.get(name)],
                        True,
                        expected.get(name, names.UNKNOWN),
                    )
                    for name in sorted(assigned_names(changing))
                }
                scope.names = entry | tops
                head(done)
                onward = self.run_round(node.body, exits)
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
            self.else_clause(node, finished, done, exits.breaks)
        elif finished and done:
            self.rejoin(done)
            self.run(node.orelse)
        else:
            self.rejoin(done + exits.breaks)

    def else_clause(
        self,
        node: ast.For | ast.While,
        finished: ir.Var,
        done: list[names.Names],
        breaks: list[names.Names],
    ) -> None:
        def then() -> None:
            self.rejoin(done)
            self.run(node.orelse)

        self.branch(finished, then, lambda: self.rejoin(breaks), node)


def _escapes(body: ir.Block) -> bool:
    return any(
        isinstance(each, ir.Return) or (isinstance(each, ir.Raise) and not each.fault)
        for each in ir.statements(body)
    )
