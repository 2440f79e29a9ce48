"""A launch as fusion sees it: a grid of points, and what it does at each."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from ... import ir
from ...analysis.access import entry_access
from ...language import operators as ops
from ...language.datatypes import I32
from ...runtime.limits import DEFAULT_LIMITS
from ..code import assigned_in, everything_in, named, op, placed, with_callees
from ..copies import propagate_copies
from ..parameters import replace_twins
from .shapes import ONE, Shapes, Size
from .teams import after_folds, spread_loops

MOST_ARRAYS = DEFAULT_LIMITS["max-storage-buffers-per-shader-stage"]
MOST_FOLDS = 6
"""Each kind of total takes up to 4 KiB of shared memory."""
_EFFECTS = {ir.Update, ir.Atomic, ir.Raise, ir.Print, ir.Barrier, ir.Accumulate, ir.Breakpoint}
_EFFECTS |= {ir.Name}


class Nest:
    """`given` has the host's value for each parameter and array, and `finish` puts that back."""

    def __init__(self, launch: ir.Launch, shapes: Shapes) -> None:
        self.launch, self.shapes = launch, shapes
        entry = self.entry = launch.entry = ir.clone(launch.entry)
        pairs = list(zip([*entry.params, *entry.arrays], launch.args[1:], strict=True))
        self.given: dict[Any, Any] = {}
        self._by_key: dict[Hashable, Any] = {}
        twins = {own: self._passed(own, value) for own, value in pairs}
        replace_twins(entry, {x: y for x, y in twins.items() if x is not y})
        self.before: ir.Block = []
        """What the host has to do first."""
        self.bounds: dict[ir.Expr, Size] = {entry.index: shapes.size(launch.args[0])}
        """The variables that count from 0 up to a size."""
        self._tidy()
        identity = next((x for x in entry.body if type(x) is ir.Identify), None)
        self.header = entry.body[: entry.body.index(identity) + 1] if identity else []
        self.point: list[ir.Expr] = self.varying(identity.args if identity else ())
        self.store = self._only_store() if self._is_grid() else None
        """If it is a map."""
        self.is_pure = self.store is not None
        """Whether it is a map, or was made of some."""

    def _passed(self, own: Any, value: Any) -> Any:
        own = self._by_key.setdefault(self.shapes.key(value), own)
        self.given.setdefault(own, value)
        return own

    def parameter(self, value: Any) -> ir.Var:
        return self._passed(ir.Var(getattr(value, "name", "length"), value.type), value)

    def array(self, handle: Any, shape: tuple[Any, ...]) -> ir.Array:
        memory = ir.Memory(handle.name, "storage", handle.type.element)
        return self._passed(ir.Array(handle.name, memory, memory.element, shape), handle)

    @property
    def arrays(self) -> list[ir.Array]:
        return [each for each in self.given if type(each) is ir.Array]

    @property
    def written(self) -> list[Any]:
        return [self.given[x] for x in entry_access(self.entry).written if x in self.given]

    @property
    def folds(self) -> int:
        return sum(bool(each.combine) for each in spread_loops(self.entry.body))

    @property
    def body(self) -> ir.Block:
        return self.entry.body[len(self.header) :]

    def size(self, length: Any) -> Size | None:
        is_known = type(length) is ir.Const or length in self.given
        return self.shapes.size(self.given.get(length, length)) if is_known else None

    def varying(self, indices: Iterable[ir.Expr]) -> list[ir.Expr]:
        """Without those that can only be 0."""
        return [x for x in indices if getattr(x, "value", 1) != 0 and self.bounds.get(x) != ONE]

    def _tidy(self) -> None:
        """Find the `bounds`, and leave out the check of an index that they show to be in range."""
        for function in ir.functions(self.entry):
            propagate_copies(function)
        body, bounds = self.entry.body, self.bounds
        counts = ir.assignments(body)
        for statement in ir.statements(body):
            value: Any = next(iter(statement.args), None)
            if type(statement) is ir.For and statement.is_spread:
                if size := self.size(statement.args[1]):
                    bounds[statement.var] = size
            if type(statement) is not ir.Assign or counts[statement.var] > 1:
                continue
            primitive = getattr(value, "primitive", None)
            if value.args[1:] and value.args[0] in bounds and (size := self.size(value.args[1])):
                if type(value) is ir.Index and bounds[value.args[0]] == size:
                    statement.args = value.args[:1]
                elif primitive is ops.REMAINDER:
                    bounds[statement.var] = size
                elif primitive is ops.QUOTIENT and (rest := bounds[value.args[0]].over(size)):
                    bounds[statement.var] = rest
        propagate_copies(self.entry)
        read = set(ir.expressions(body))
        ir.remove(body, lambda x: _is_copy(x) and x.var not in read)  # type: ignore[attr-defined]

    def _is_grid(self) -> bool:
        """Whether its iterations are the points, and know nothing else of their place."""
        whole = ONE
        for index in self.point:
            whole = whole.times(self.bounds.get(index, Size(0)))
        made = {self.entry.index, *ir.assignments(self.header)}
        hidden = set(self.varying(made)) - set(self.point)
        return (
            not self.entry.grouped
            and whole == self.bounds[self.entry.index] != Size(0)
            and len(set(self.point)) == len(self.point)
            and hidden.isdisjoint(ir.expressions(self.body))
        )

    def _only_store(self) -> ir.Store | None:
        nodes = with_callees(self.entry.body)
        stores = [x for x in nodes if type(x) is ir.Store and x.array.memory.space != "local"]
        if len(stores) != 1 or stores[0] not in self.entry.body or self.entry.parted:
            return None
        if _EFFECTS & set(map(type, nodes)) or ir.Return in map(type, everything_in(self.body)):
            return None
        indices = positions(self.entry).get(stores[0].args[0])
        if indices is None or stores[0].part or stores[0].array not in self.given:
            return None
        used, lengths = self.varying(indices), self.shapes.shape(self.given[stores[0].array])
        sizes = [self.bounds.get(x) if x in used else ONE for x in indices]
        self.indices = indices
        """Those of the map's store."""
        is_onto = sizes == lengths and len(used) == len(self.point) and set(used) == set(self.point)
        return stores[0] if is_onto else None

    def has_room(self, arrays: Iterable[Any], other: Nest) -> bool:
        """In a browser, for these arrays of the host and what it takes over from another."""
        nodes = {type(x) for each in (self, other) for x in with_callees(each.entry.body)}
        numbers = [*self.given.values(), *other.given.values()]
        more = 1 + (ir.Raise in nodes) + (ir.Print in nodes)  # the first is for partial results
        more += not self.shapes.on_device.isdisjoint(numbers)
        return len(set(map(self.shapes.key, arrays))) + more <= MOST_ARRAYS

    def taken_over(self, other: Nest, arrays: dict[ir.Array, Any]) -> dict[Any, Any]:
        """What `ir.clone` needs to bring in another's statements, with these arrays for its own."""
        numbers = ((x, y) for x, y in other.given.items() if type(x) is ir.Var)
        made: dict[Any, Any] = {own: self.parameter(value) for own, value in numbers}
        for array, handle in arrays.items():
            made[array] = self.array(handle, ir.clone(array.shape, made))
        return made

    def spread_out(self, rows: Sequence[ir.Expr]) -> None:
        """Keep only these of the grid's axes, and go through the others in a loop."""
        entry, body = self.entry, self.body
        columns, k = [each for each in self.point if each not in rows], named("k")
        loop = ir.For(k, ir.integer(0), ir.integer(0), ir.integer(1), [])
        loop.args[1], loop.is_spread = (
            self.parameter(self._unravel(k, columns, loop.blocks[0])),
            True,
        )
        loop.blocks[0].extend(body)
        self.point, self.header = [each for each in self.point if each in rows], []
        unused = self.trivial(body)
        entry.index = named("row")
        self.launch.args[0] = self._unravel(entry.index, self.point, self.header)
        entry.count = self.parameter(self.launch.args[0])
        self.header.append(ir.Identify(list(self.point), grouped=False))
        entry.body, self.store = placed([*self.header, *unused, loop], entry.loop), None

    def trivial(self, body: ir.Block) -> ir.Block:
        """Assignments of the indices that can only be 0."""
        own = assigned_in(body)
        read = dict.fromkeys(x for x in ir.expressions(body) if x not in own)
        found: list[Any] = [each for each in read if self.bounds.get(each) == ONE]
        for each in found:
            each.named = True  # or WGSL would compute with it, and refuse what overflows
        return [ir.Assign(each, ir.integer(0)) for each in found]

    def _unravel(self, flat: ir.Expr, point: Sequence[Any], block: ir.Block) -> ir.Expr:
        """Assign the point from its number. Gives the host's count of such points."""
        assert self.store
        handle, count = self.given[self.store.array], None
        for index in reversed(point):
            length = self.on_host(self.shapes.length(handle, self.indices.index(index)))
            count = self.on_host(op(ops.MULTIPLY, count, length)) if count else length
            if index is not point[0]:
                block.append(ir.Assign(index, op(ops.REMAINDER, flat, self.parameter(length))))
                rest = op(ops.QUOTIENT, flat, self.parameter(length))
                block.append(ir.Assign(flat := ir.Var("rest", I32), rest))
        block += [ir.Assign(each, flat) for each in point[:1]]
        return count or self.on_host(ir.integer(1))

    def on_host(self, value: ir.Expr, name: str = "count") -> ir.Expr:
        return self.shapes.bound(value, name, self.before)

    def put_first(self, head: ir.Block, tail: Sequence[ir.Stmt] = ()) -> None:
        """`head` may have folds. `tail` comes after all of them."""
        body = self.entry.body
        body[len(self.header) : len(self.header)] = head
        end = max(after_folds(body), len(self.header) + len(head))
        body[end:end] = tail

    def drop_unused(self) -> None:
        used = {each.array for each in ir.accesses(x.body for x in ir.functions(self.entry))}
        for array in (each for each in self.arrays if each not in used):
            del self._by_key[self.shapes.key(self.given.pop(array))]

    def finish(self, host: ir.Function) -> None:
        propagate_copies(entry := self.entry)
        if entry.array_function and entry.span and entry.span.code.in_library:
            entry.span, entry.comment = host.span, host.comment
            for array in self.arrays:
                array.name = array.memory.name = self.shapes.chain(self.given[array])[0].name  # type: ignore[attr-defined]
        entry.params, entry.arrays = [x for x in self.given if type(x) is ir.Var], self.arrays
        self.launch.args[1:] = map(self.given.__getitem__, (*entry.params, *entry.arrays))


def _is_copy(statement: ir.Stmt) -> bool:
    return type(statement) is ir.Assign and type(statement.args[0]) is ir.Var


def positions(function: ir.Function) -> dict[ir.Expr, list[ir.Expr]]:
    """The indices for each variable that holds the position of a whole element."""
    counts, found = ir.assignments(function.body), {}
    for statement in ir.statements(function.body):
        if type(statement) is ir.Assign and type(at := statement.args[0]) is ir.Position:
            if len(at.args) - 1 == len(at.array.shape) and counts[statement.var] == 1:
                found[statement.var] = at.args[1:]
    return found  # type: ignore[return-value]
