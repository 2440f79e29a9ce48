"""Reverses a loop of any length, in bounded memory.

The backward part of a round first computes that round again. If it needs nothing from the rounds
before, that is all. Otherwise the loop is run again from checkpoints: a thread keeps one for each
set bit of the round's number, and the host keeps 2√n.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from ... import ir
from ...analysis.flow import Flow, everywhere, is_array
from ...language import intrinsics
from ...language import operators as ops
from ...language.datatypes import I32
from ...stdlib import gradients
from ..pruning import keep, prune
from .checkpoints import ALL_SLOTS, Checkpoints, slots_for
from .code import Code, derived_name, duplicate, rename, zero
from .normal import exit_of
from .reverse import Backward, Reverser, is_choice, owned_by
from .rules import Term


def reverse_loop(
    reverser: Reverser, loop: Any, ahead: Code, back: Backward, later: set[Any]
) -> None:
    """`later` has what the loop writes too."""
    _Loop(reverser, loop, ahead, back).run(later)


def running_sum(body: ir.Block, cell: ir.Var) -> list[ir.Var]:
    """The variables that a cell goes through, if each round only adds to it; else none."""
    chain, reads = [cell], Counter(ir.expressions(body))

    def follow(block: ir.Block, var: Any) -> Any:
        for statement in block:
            if statement.blocks:
                if var in (*ir.expressions([statement]), *ir.assignments([statement])):
                    ends = {follow(inner, var) for inner in statement.blocks}
                    var = ends.pop() if len(ends) == 1 else None
            elif isinstance(statement, ir.Assign) and _adds_to(statement.args[0], var):
                reads[var] -= 1
                chain.append(var := statement.var)
            elif isinstance(statement, ir.Assign) and statement.var is var:
                return None
        return var

    return chain if follow(body, cell) is cell and not any(reads[x] for x in chain) else []


def _adds_to(value: Any, var: Any) -> bool:
    if isinstance(value, ir.Op) and var and value.type is var.type:
        return var in value.args[: {ops.ADD: 2, ops.SUBTRACT: 1}.get(value.primitive, 0)]
    return value is var


class _Loop:
    def __init__(self, reverser: Reverser, loop: Any, ahead: Code, back: Backward) -> None:
        self.reverser, self.loop, self.ahead, self.back = reverser, loop, ahead, back
        self.active, self.on_host = reverser.active, back.library.size is None
        self.replayed = {cell: ir.clone(cell) for cell in loop.cells}
        """The cells of the rounds that are computed again."""
        self.initial = {cell: reverser.initial[cell] for cell in loop.cells}
        self.read: list[ir.Var] = []
        """Those of them that are arrays whose contents are needed."""
        self.breaks = bool(exit_of(loop))
        self.body = loop.blocks[0][: -1 if self.breaks else None]
        self.written = reverser.written_by(loop)

    def run(self, later: set[Any]) -> None:
        loop, back, reverser = self.loop, self.back, self.reverser
        (forward,) = duplicate([loop], {cell: cell for cell in loop.cells})
        self.counter = ir.clone(loop.var) if isinstance(loop, ir.For) else None
        self.step = duplicate(self.body, self.replayed | {getattr(loop, "var", None): self.counter})
        starts = {x.args[0]: x.var for x in self.body if x.args and x.args[0] in self.replayed}
        inner = Backward(back.library, owned_by(self.body), back, self.breaks)
        carried = self.carry_cotangents(inner)
        handed = self.hand_on_shadows(inner)
        again = reverser.block(self.body, inner, set())
        for cell, total in carried.items():
            term = inner.take(cell)
            inner.emit(ir.Assign(total, term.value if term else zero(cell.type)))
        if not inner.block:
            return self.ahead.block.append(forward)

        flow = Flow(again + inner.block, self.active.flow)
        needed = flow.needed_by(everywhere(inner.block))
        keep(again, needed)
        cells = [cell for cell in loop.cells if cell in needed]
        arrays = [x for x in self.reached(again + inner.block) if flow.contents(x) in needed]
        rename(again + inner.block, self.replayed)

        # The state at the start of the first round.
        for cell in cells:
            self.ahead.emit(ir.Assign(self.replayed[cell], self.initial[cell]))
        dirty = any(starts.get(cell) in self.written for cell in cells)
        own = [x for x in cells if is_array(x) and x not in handed and flow.contents(x) in needed]
        self.read = [self.replayed[x] for x in own]
        changing = [x for x in arrays if x in self.written]
        changing += [self.replayed[x] for x in own if dirty]
        first = [x for x in arrays if x in later]
        first += [self.replayed[x] for x in own if dirty or self.initial[x] in later]
        if first:
            start = self.checkpoints(self.ahead, 1, [], first)
            start.keep(self.ahead, ir.integer(0))
            start.recall(back, ir.integer(0))
            reverser.restored |= dict.fromkeys([*(x for x in arrays if x in later), *own])

        if cells or changing:
            rounds = self.rounds(forward)
            self.replay(rounds, [self.replayed[x] for x in cells], changing, again + inner.block)
        elif isinstance(loop, ir.For) and not (carried or self.breaks or self.is_ordered(inner)):
            self.ahead.block.append(forward)
            begin, stop, step = loop.args
            back.emit(ir.For(loop.var, begin, stop, step, again + inner.block))
        else:
            code, target = back.nested(), ir.Var("round", I32, named=True)
            self.count(code, getattr(loop, "var", None), target)
            self.count_down(target, self.rounds(forward), code.block + again + inner.block)

    def carry_cotangents(self, inner: Backward) -> dict[ir.Var, ir.Var]:
        """Gives the variable for each cell's cotangent, but for those of running sums."""
        back, carried = self.back, {}
        chooses = any(is_choice(x) for each in everywhere(self.body) for x in ir.nodes(each))
        for cell in self.loop.cells:
            if is_array(cell) or not self.active.holds_floats(cell) or cell in back.fixed:
                continue
            term = back.take(cell)
            if chain := running_sum(self.body, cell):
                back.fixed.update(dict.fromkeys(chain, term))
                continue
            total = carried[cell] = back.bind(
                term.value if term else zero(cell.type), derived_name(cell), True
            )
            masked = chooses or bool(term and term.masked)
            back.add(cell, Term(total, masked))
            inner.add(cell, Term(inner.bind(total, total.name), masked))
        return carried

    def hand_on_shadows(self, inner: Backward) -> list[ir.Var]:
        """A round that is computed again makes new arrays, whose shadows start as the last did."""
        shadows = self.active.shadows
        cells = [shadows[x] for x in self.loop.cells if is_array(x) and x in shadows]
        for cell in cells:
            following = self.back.bind(cell, f"next_{cell.name}", named=True)
            self.body.insert(0, ir.Assign(entering := ir.clone(cell), cell).at(self.loop.span))
            inner.view("restore", cell, following)
            inner.emit(ir.Assign(following, entering))
        return cells

    def reached(self, block: ir.Block) -> list[Any]:
        """The arrays from before the round that it uses."""
        made = {*self.loop.cells, *ir.assignments(block)}
        found: dict[Any, bool] = {
            x: True for x in ir.variables(ir.expressions(block)) if is_array(x)
        }
        for node in ir.accesses([block]):
            found.setdefault(node.array, not isinstance(node, ir.Zero))
        return [each for each, is_older in found.items() if is_older and each not in made]

    def is_ordered(self, inner: Backward) -> bool:
        """Whether the backward parts of the rounds have to run from the last to the first."""
        nodes = [node for each in ir.statements(inner.block) for node in ir.nodes(each)]
        ordered = ir.Store, ir.Zero, ir.Barrier, ir.Launch, ir.Write, ir.View
        added = {x.array for x in nodes if isinstance(x, (ir.Update, ir.Atomic))}
        return self.reverser.reads_back or any(
            isinstance(x, ordered) or (isinstance(x, ir.Load) and x.array in added) for x in nodes
        )

    def rounds(self, forward: Any) -> ir.Expr:
        """Emit the forward loop, and give how many rounds it took."""
        ahead = self.ahead
        if self.breaks or self.on_host or isinstance(forward, ir.Loop):
            rounds, code = ahead.bind(ir.integer(0), "rounds", named=True), ahead.nested()
            code.emit(ir.Assign(rounds, ir.Op(ops.ADD, [rounds, ir.integer(1)], I32)))
            forward.blocks[0][:0] = code.block
            ahead.block.append(forward)
            return rounds
        ahead.block.append(forward)
        start, stop, step = (getattr(each, "value", each) for each in forward.args)
        if all(isinstance(each, int) for each in (start, stop, step)):
            return ir.integer(len(range(start, stop, step)))
        simple = (intrinsics.MAX, stop, 0) if (start, step) == (0, 1) else None
        rounds = ahead.op(*simple or (ops.RANGE_LENGTH, start, stop, step), name="rounds")
        rounds.named = True
        return rounds

    def count(self, code: Code, counter: ir.Var | None, round: ir.Var) -> None:
        """Give the loop's counter the value that it has in a round."""
        if counter:
            start, _, step = (getattr(each, "value", each) for each in self.loop.args)
            value = round if step == 1 else code.op(ops.RANGE_ITEM, start, step, round)
            moved = step == 1 and start != 0
            code.emit(ir.Assign(counter, code.op(ops.ADD, start, value) if moved else value))

    def count_down(self, target: ir.Var, rounds: ir.Expr, body: ir.Block) -> None:
        known = isinstance(rounds, ir.Const) and ir.integer(rounds.value - 1)
        last = known or self.back.op(ops.SUBTRACT, rounds, 1)
        self.back.emit(ir.For(target, last, ir.integer(-1), ir.integer(-1), body))

    def checkpoints(
        self, code: Code, slots: int, cells: list[Any], arrays: list[Any]
    ) -> Checkpoints:
        state = [*cells, *(each for each in arrays if isinstance(each, ir.Array))]
        contents = [each for each in arrays if isinstance(each, ir.Var)]
        return Checkpoints(code, 0 if self.on_host else slots, state, contents)

    def replay(self, rounds: ir.Expr, cells: list[Any], arrays: list[Any], round: ir.Block) -> None:
        back, flow = self.back, self.active.flow
        prune(
            self.step, [*cells, *map(Flow(self.step, flow).contents, [*arrays, *self.read])], flow
        )
        resume, slot_for = gradients.resume_by_roots, gradients.slot_by_roots
        slots, limit = 0, None
        if not self.on_host:
            resume, slot_for = gradients.resume_by_bits, gradients.slot_by_bits
            most = rounds.value.bit_length() + 1 if isinstance(rounds, ir.Const) else ALL_SLOTS
            slots = min(slots_for(back, cells, arrays), most)
            limit = slots if slots < most else None
        saved = self.checkpoints(back, slots, cells, arrays)
        saved.keep(back, ir.integer(0))
        target, earlier = (ir.Var(name, I32, named=True) for name in ("round", "earlier"))
        code, step = back.nested(), back.nested()

        code.emit(ir.Comment("Go on from the last checkpoint before this round."))
        first = code.use(resume, target, rounds, limit)
        saved.recall(code, code.use(slot_for, first, target, rounds, limit))
        self.count(step, self.counter, earlier)
        step.block += self.step
        slot = step.use(slot_for, step.op(ops.ADD, earlier, 1), target, rounds, limit)
        if self.on_host or limit:
            saved.keep(kept := step.nested(), slot)
            step.emit(ir.If(step.op(ops.GREATER_EQUAL, slot, 0), kept.block, []))
        else:
            saved.keep(step, slot)
        code.emit(ir.For(earlier, first, target, ir.integer(1), step.block))
        self.count(code, getattr(self.loop, "var", None), target)
        self.count_down(target, rounds, code.block + round)
        if self.on_host:
            saved.clear(back)
