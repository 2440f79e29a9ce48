"""Reverse mode in a thread: a load becomes a sum into the shadow, and a store a load from it."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from ... import ir
from ...analysis.flow import inside
from ...language import operators as ops
from ...language.datatypes import has_derivative
from ...stdlib.slopes import opposite
from .checkpoints import each_element
from .code import Code, zero
from .reverse import Backward, Reverser
from .rules import Term


class DeviceReverser(Reverser):
    """It also serves host code that has no arrays but the states of `Rng`s."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.totals: dict[int, Term] = {}
        """The cotangent of what the launch accumulates."""
        self.origins: dict[ir.Stmt, ir.Load] = {}
        """The load that a statement stands for, which reads the tape in its place."""
        self.unmasked: Container[ir.Array] = ()
        """The arrays whose shadows hold nothing but the caller's cotangents."""
        self.written_once: Container[ir.Array] = ()
        """Those whose shadows need no clearing: nothing earlier looks at them."""
        self.mirrors_helpers = True

    def statement(self, statement: Any, ahead: Code, back: Backward, later: set[Any]) -> None:
        value = self.origins.get(statement) or next(iter(statement.args), None)
        node: Any = value if isinstance(statement, (ir.Assign, ir.Eval)) else statement
        if isinstance(node, ir.Call):
            waits = self.mirrors_helpers and any(type(x) is ir.Barrier for x in inside(node))
            back.block += [ir.Eval(ir.Barrier()).at(back.span)] * waits
            super().statement(statement, ahead, back, later)
            back.block += [ir.Eval(ir.Barrier()).at(back.span)] * waits
            return None
        if not isinstance(node, (ir.Accumulate, ir.Barrier)) and not hasattr(node, "array"):
            return super().statement(statement, ahead, back, later)
        ahead.block.append(statement)
        if isinstance(node, ir.Accumulate):
            if term := self.totals.get(node.number):
                self.add_change(back, node, term)
        elif isinstance(node, ir.Barrier):
            back.emit(ir.Eval(ir.Barrier()))
            if node.array and isinstance(statement, ir.Assign):
                self.scatter(back, ir.Load(node.array, ir.integer(0)), back.take(statement.var))
                back.emit(ir.Eval(ir.Barrier()))
        elif node.array not in self.active.shadows:
            return None
        elif isinstance(node, ir.Load):
            self.scatter(back, node, back.take(statement.var))
        elif isinstance(node, ir.Zero):
            back.emit(ir.Zero(self.active.shadow(node.array)))
        elif isinstance(node, (ir.Store, ir.Update, ir.Atomic)):
            self.gather(back, node)
        return None

    def add_change(self, back: Backward, node: Any, term: Term) -> None:
        if self.active.holds_floats(change := node.args[-1]):
            if getattr(node, "primitive", None) is ops.SUBTRACT:
                term = term._replace(value=back.use(opposite, term.value, None))
            back.add(change, term)

    def gather(self, back: Backward, node: Any) -> None:
        type = node.args[-1].type
        if not has_derivative(type):
            return
        shadow = self.active.shadow(node.array)
        position = self.active.position(back, node.array, node.args[0])
        cotangent = back.bind(ir.Load(shadow, position, node.part), f"{shadow.name}_value")
        self.add_change(back, node, Term(cotangent, node.array not in self.unmasked))
        if isinstance(node, ir.Store) and node.array not in self.written_once:
            back.emit(ir.Store(shadow, position, zero(type))).part = node.part

    def scatter(self, back: Backward, load: ir.Load, term: Term | None) -> None:
        if term is None:
            return
        shadow, value, node = self.active.shadow(load.array), term.value, ir.Stmt()
        position = self.active.position(back, load.array, load.args[0])
        if shadow.memory.space == "local":
            old = back.bind(ir.Load(shadow, position, load.part))
            node = back.emit(ir.Store(shadow, position, back.op(ops.ADD, old, value)))
        elif back.library.size:
            back.emit(ir.Eval(node := ir.Atomic("add", shadow, [position, value], value.type)))  # type: ignore[assignment]
        else:
            node = back.emit(ir.Update(shadow, ops.ADD, [position, value, value]))
        node.part, shadow.collects = load.part, True

    def start(self, code: Code, body: ir.Block) -> None:
        """Clear the shadows of local and shared arrays, and the arrays that are saved unwritten."""
        used = dict.fromkeys(node.array for node in ir.accesses([body]))
        shadows = set(self.active.shadows.values())
        wanted = [x for x in used if x in shadows or x in self.restored]
        shared = [each for each in wanted if each.memory.space == "workgroup"]
        for array in wanted:
            if array.memory.space == "local" and array in shadows:
                code.emit(ir.Zero(array))
        code.block += [ir.Eval(ir.Barrier(restores=True)).at(code.span)] * bool(shared)
        for array in shared:
            nothing = zero(array.element)
            each_element(code, array, lambda inner, at, _: inner.emit(ir.Store(array, at, nothing)))  # noqa: B023
        code.block += [ir.Eval(ir.Barrier(restores=True)).at(code.span)] * bool(shared)


def is_stored_once(body: ir.Block, array: ir.Array) -> bool:
    """Whether a thread stores to no element twice: each loop's counter is an index of its own."""
    made: dict[Any, Any] = {x.var: x.args[0] for x in ir.statements(body) if type(x) is ir.Assign}

    def indices(position: Any) -> list[Any]:
        found = made.get(position)
        if not isinstance(found, (ir.Position, ir.Inside)):
            return []
        own = [made[x].args[0] if type(made.get(x)) is ir.Index else x for x in found.args[1:]]
        return indices(found.args[0]) + own

    def counts_up(loop: Any) -> bool:
        start, _, step = loop.args if isinstance(loop, ir.For) else (None,) * 3
        from_zero = getattr(start, "value", -1) >= 0 or bool(getattr(start, "builtin", ""))
        return from_zero and getattr(step, "value", 0) > 0

    def sites(block: ir.Block, loops: tuple[Any, ...]) -> int:
        """How many stores a path can pass; more than one if one may come again."""
        count = 0
        for each in block:
            if isinstance(each, ir.If):
                count += max(sites(arm, loops) for arm in each.blocks)
            elif each.blocks:
                count += sites(each.blocks[0], (*loops, each))
            elif any(getattr(node, "array", None) is array for node in (each, *each.args[:1])):
                if isinstance(each, ir.Store):
                    own = indices(each.args[0])
                    count += 1 if all(counts_up(x) and x.var in own for x in loops) else 2
                elif not isinstance(each.args[0], (ir.Position, ir.Inside)):
                    count += 2
        return count

    stores = [x for x in ir.statements(body) if isinstance(x, ir.Store) and x.array is array]
    in_loops = (x for each in ir.statements(body) if type(each) is not ir.If for x in each.blocks)
    looped = any(x in stores for block in in_loops for x in ir.statements(block))
    return sites(body, ()) <= 1 and (len(stores) == 1 or not looped)
