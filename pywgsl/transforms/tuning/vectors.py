"""Where a thread's lanes are neighbours in an array, loads and stores them in one access.

The array is then bound as vectors. A store to a component may write the whole vector, which is only
safe because no other thread writes any of it. The same holds for the words of narrow elements.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from ... import ir
from ...language import operators as ops
from ...language.datatypes import I32, I32_MAX, U32
from ...stdlib import storage, tuning
from ...stdlib.tuning import LANES
from ..code import Compile, is_stored, op, with_callees


@dataclass
class Vectors:
    arrays: dict[ir.Memory, ir.Array]
    """Each as vectors, or as words."""

    @staticmethod
    def of(
        function: ir.Function,
        entry: ir.Entry,
        whole: Container[ir.Array],
        private: Container[ir.Memory],
        flat_only: bool,
    ) -> Vectors | None:
        """None if a write would be slower with lanes that are neighbours."""
        by_memory = defaultdict(list)
        for node in filter(is_stored, with_callees(function.body)):
            by_memory[node.array.memory].append(node)
        certain = {*function.body, *(x.args[0] for x in function.body if type(x) is ir.Assign)}
        arrays = {}
        for memory, nodes in by_memory.items():
            elements, writes = (
                {x.array.element for x in nodes},
                {x for x in nodes if type(x) is not ir.Load},
            )
            is_flat = all(x.args[0] is entry.index and x.array in whole for x in nodes)
            element, kinds = elements.pop(), set(map(type, nodes))
            if (
                is_flat
                and not (elements or element.inner or ir.Atomic in kinds)
                and writes <= certain
            ):
                if writes or not element.packed:
                    held = U32 if element.packed else element.shaped((LANES,))
                    arrays[memory] = ir.Array(memory.name, memory, held, (I32_MAX,), raw=True)
            elif all(isinstance(x.args[0], ir.Const) for x in nodes) or memory in private:
                continue
            elif writes or flat_only:
                return None
        return Vectors(arrays) if arrays else None

    def joined(self, lanes: list[Any], thread: ir.Var, compile: Compile) -> ir.Block:
        """One statement for each lane, or fewer that do the same."""
        first = lanes[0]
        access: Any = first.args[0] if type(first) is ir.Assign else first
        if not is_stored(access) or not (array := self.arrays.get(access.array.memory)):
            return lanes
        element = access.array.element
        if type(access) is ir.Store:
            values = [each.args[1] for each in lanes]
            if not element.packed:
                return [ir.Store(array, thread, ir.Construct(values, array.element)).at(first.span)]
            store = compile(storage.packed_run(element), array, I32, *[element.loaded] * LANES)
            return [ir.Eval(ir.Call(store, [thread, *values])).at(first.span)]
        if element.packed:
            return lanes
        run = ir.Var(f"{array.name}_lanes", array.element)
        for position, each in enumerate(lanes):
            each.args[0] = ir.Member(run, position)
        return [ir.Assign(run, ir.Load(array, thread)).at(first.span), *lanes]

    def finish(self, entry: ir.Entry, compile: Compile) -> None:
        """Make the accesses to single elements that remain reach into the vectors."""

        def vectors_of(node: Any) -> ir.Array | None:
            array = self.arrays.get(node.array.memory) if is_stored(node) else None
            return array if array and array is not node.array and array.element.shape else None

        def loaded(expr: ir.Expr) -> ir.Expr:
            if not (array := vectors_of(expr)):
                return expr
            vector = ir.Load(array, op(ops.QUOTIENT, expr.args[0], LANES))
            return ir.Component(vector, op(ops.REMAINDER, expr.args[0], LANES))

        for block in [x for each in ir.functions(entry) for x in ir.blocks(each.body)]:
            for position, statement in enumerate(block):
                ir.rewrite(statement.args, loaded)
                if array := vectors_of(statement):
                    store = compile(tuning.store_component, array, I32, array.element.scalar)
                    block[position] = ir.Eval(ir.Call(store, statement.args)).at(statement.span)
