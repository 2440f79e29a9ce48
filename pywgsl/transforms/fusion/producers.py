"""Replaces the loads of a temporary array with the body of the map that makes it, its *producer*.

A load may go through views. Most producers read their operands at their own point, and then the
operands simply take the same views. For any other, the view's indices are turned into its point.

A producer with a fold is computed once for each row of its consumer, which then goes through its
other axes in a loop.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, cast

from ... import ir
from ...analysis.access import entry_access
from ...analysis.flow import is_array
from ...ir.source import Span
from ...language import operators as ops
from ...language.datatypes import BOOL, I32, array_of
from ...language.elements import class_of
from ...language.intrinsics import MAX, MIN
from ...stdlib import storage
from ..code import LOOPS, Compile, assigned_in, bind, op, placed, weight, with_callees
from .loops import MOST_FOLDS, Nest, positions
from .order import Order, only_describes
from .shapes import ONE, Shapes

LIGHT, FEW_LOADS, MOST_COPIES = 100, 3, 4
"""A producer of at most this `weight` and so many loads may be computed so many times over."""
HEAVIEST = 4000
"""A consumer does not grow past this `weight`."""


def fuse_producers(order: Order, host: ir.Function, compile: Compile) -> None:
    """Consumers go first, so that a producer is still as it was written when its turn comes."""
    shapes, statements = order.shapes, ir.statements(host.body)
    read = set(ir.subexpressions(x for each in statements for x in each.args))
    elsewhere = {
        shapes.chain(array)[0]
        for each in statements
        if not (_is_followed(each, shapes) or each in order.nests or _is_unread_copy(each, read))
        for array in filter(is_array, ir.variables(each.args))
    }
    for producer in reversed(list(order.nests.values())):
        made = producer.store and shapes.made.get(producer.given[producer.store.array])
        if type(made) is ir.Alloc and made in order.places and made.var not in elsewhere:
            elsewhere.update(_fuse(order, producer, made, host, compile))


def _is_followed(statement: Any, shapes: Shapes) -> bool:
    return only_describes(statement) and (
        not is_array(statement.var) or statement.var in shapes.made
    )


def _is_unread_copy(statement: Any, read: set[ir.Expr]) -> bool:
    is_copy = type(statement) is ir.Assign and type(statement.args[0]) is ir.Var
    return is_copy and statement.var not in read


def _roots(nest: Nest) -> set[ir.Expr]:
    return {nest.shapes.chain(nest.given[each])[0] for each in nest.arrays}


def _fuse(order: Order, producer: Nest, made: ir.Alloc, host: ir.Function, compile: Compile) -> Any:
    """Gives the arrays that the host may now copy."""
    assert producer.store
    if producer.store.array in entry_access(producer.entry).read:
        return []
    readers = [x for x in order.nests.values() if x is not producer and made.var in _roots(x)]
    joins = [_Join(order, producer, each, made.var) for each in readers]
    if not all(each.is_possible() for each in joins):
        return []
    nodes, copies = with_callees(producer.body), sum(each.copies for each in joins)
    if copies > 1 or any(each.repeats for each in joins):
        loads = sum(type(x) is ir.Load for x in nodes)
        is_light = weight(producer.body) <= LIGHT and not any(isinstance(x, LOOPS) for x in nodes)
        if not (is_light and loads <= FEW_LOADS and copies <= MOST_COPIES):
            return []
    for each in joins:
        each.run(compile)
        if each.consumer.entry.span and each.consumer.entry.span.code.in_library:
            each.consumer.entry.name = host.name
    order.remove(producer)
    made.is_phantom = True
    return [x for each in joins for x in each.copied]


class _Site(NamedTuple):
    """A load of the temporary."""

    statement: ir.Assign
    block: ir.Block
    array: ir.Array
    indices: list[ir.Expr]
    repeats: bool
    """Whether it is in a loop or a helper."""
    in_fold: bool
    twin: Any
    """The variable of an earlier one that has the same element."""


class _Join:
    def __init__(self, order: Order, producer: Nest, consumer: Nest, temporary: ir.Var) -> None:
        self.order, self.producer, self.consumer = order, producer, consumer
        self.shapes: Shapes = order.shapes
        chains = {x: self.shapes.chain(consumer.given[x]) for x in consumer.arrays}
        self.views = {x: views for x, (root, views) in chains.items() if root is temporary}
        """For each of the consumer's arrays that is a view of the temporary."""
        self.temporary, self.lengths = temporary, self.shapes.shape(temporary)
        self.inputs = [x for x in producer.arrays if x is not producer.store.array]  # type: ignore[union-attr]
        self.aligned = self._aligned()
        self.sites = [x for each in ir.functions(consumer.entry) for x in self._sites(each)]
        self.before: ir.Block = []
        self.operands: dict[ir.Stmt, dict[ir.Array, Any]] = {}
        """For each site, the host's array for each of the producer's."""
        self.copied: list[ir.Expr] = []
        self.copies, self.repeats = 1, False

    def _aligned(self) -> set[ir.Array] | None:
        """The operands that are read at the producer's own point; None if that has other uses."""
        producer, found = self.producer, set()
        point, others = set(producer.point), set()
        for statement in ir.statements(producer.body):
            at: Any = next(iter(statement.args), None)
            if type(at) is ir.Position and at.array in producer.given:
                has_shape = self.shapes.shape(producer.given[at.array]) == self.lengths
                own = producer.varying(at.args[1:]) == producer.varying(producer.indices)
                if has_shape and own and len(at.args) - 1 == len(self.lengths):
                    found.add(at.array)
                    continue
                others.add(at.array)
            if not point.isdisjoint(ir.variables(statement.args)):
                return None
        helpers = ir.accesses(each.body for each in ir.functions(producer.entry)[:-1])
        return None if found & {*others, *(x.array for x in helpers)} else found

    def _sites(self, function: ir.Function) -> Iterator[_Site]:
        found, counts = positions(function), ir.assignments(function.body)

        def visit(block: ir.Block, known: dict[Any, Any], repeats: bool, in_fold: bool) -> Any:
            for each in block:
                load: Any = each.args[0] if type(each) is ir.Assign else None
                if type(load) is ir.Load and load.array in self.views and not load.part:
                    if (indices := found.get(load.args[0])) is not None:
                        key = load.array, *(getattr(x, "value", x) for x in indices)
                        own: Any = each
                        yield _Site(
                            own, block, load.array, indices, repeats, in_fold, known.get(key)
                        )
                        if all(counts[x] <= 1 for x in (*indices, own.var)):  # type: ignore[index]
                            known.setdefault(key, own.var)
                loops = isinstance(each, LOOPS) and not getattr(each, "is_spread", False)
                folds = bool(getattr(each, "combine", None))
                for inner in each.blocks:
                    yield from visit(inner, dict(known), repeats or loops, in_fold or folds)

        return visit(function.body, {}, function is not self.consumer.entry, False)

    def is_possible(self) -> bool:
        order, producer, consumer = self.order, self.producer, self.consumer
        nodes = ir.accesses(each.body for each in ir.functions(consumer.entry))
        uses = [x for x in nodes if x.array in self.views and type(x) is not ir.Position]
        sources = [producer.given[each] for each in self.inputs]
        if (
            not (producer.entry.array_function or consumer.entry.array_function)
            or (consumer.entry.grouped and not consumer.entry.array_function)
            or order.places[consumer.launch] < order.places[producer.launch]
            or len(uses) != len(self.sites)
            or any(type(each) is ir.Name for each in ir.reached(consumer.entry))
            or self.shapes.overlap([self.temporary], sources)
            or not order.may_read_later(producer, consumer, sources)
        ):
            return False
        sites = [each for each in self.sites if not each.twin]
        if producer.folds:
            if not self._fits_rows():
                return False
            sites = sites[:1]
        else:
            self.copies, self.repeats = len(sites), any(map(self._repeats, sites))
        if weight(consumer.entry.body) + len(sites) * weight(producer.body) > HEAVIEST:
            return False
        for site in sites:
            if (operands := self._operands(site)) is None:
                return False
            self.operands[site.statement] = operands
        arrays = [consumer.given[x] for x in consumer.arrays if x not in self.views]
        arrays += (x for each in self.operands.values() for x in each.values())
        return consumer.has_room(arrays, producer)

    def _axes(self, array: ir.Array) -> list[int | None] | None:
        """For each axis of the temporary that is longer than 1, the view's that it has become."""
        axes: list[int | None] = [k if x != ONE else None for k, x in enumerate(self.lengths)]
        for view in self.views[array]:
            if not (step := self.shapes.step(view)) or not step.is_exact:
                return None
            axes = [None if k is None else step.sources.index(k) for k in axes]
        return axes

    def _used(self, site: _Site) -> list[ir.Expr]:
        """Those of its indices on which the element depends."""
        axes = self._axes(site.array)
        indices = site.indices if axes is None else [site.indices[k] for k in axes if k is not None]
        return self.consumer.varying(indices)

    def _repeats(self, site: _Site) -> bool:
        """Whether the consumer is known to read elements more than once."""
        used, consumer = self._used(site), self.consumer
        is_plain = all(each in consumer.bounds for each in used)
        return (
            site.repeats
            or len(used) < len(consumer.varying(site.indices))
            or (is_plain and not set(consumer.point) <= set(used))
        )

    def _fits_rows(self) -> bool:
        """Whether all loads are of one element for each row that the consumer can be given."""
        consumer = self.consumer
        if not consumer.is_pure or consumer.folds + self.producer.folds > MOST_FOLDS:
            return False
        in_entry = set(ir.statements(consumer.entry.body))
        if not all(x.statement in in_entry and self._axes(x.array) is not None for x in self.sites):
            return False
        points = {tuple(self._point_keys(each)) for each in self.sites}
        rows, point = set(self._used(self.sites[0])) if self.sites else None, set(consumer.point)
        if len(points) != 1 or rows is None or not rows <= point:
            return False
        return rows == point or bool(consumer.store and not consumer.folds)

    def _point_keys(self, site: _Site) -> Iterator[Any]:
        shape = self.shapes.shape(self.consumer.given[site.array])
        for axis, length in zip(self._axes(site.array) or (), self.lengths, strict=True):
            varying = [] if axis is None else self.consumer.varying([site.indices[axis]])
            yield (varying[0], shape[axis] == length) if varying else None  # type: ignore[index]

    def _is_pushed(self, array: ir.Array) -> bool:
        methods = {each.method for each in self.views[array]}
        return self.aligned is not None and not self.producer.folds and "reshape" not in methods

    def _operands(self, site: _Site) -> dict[ir.Array, Any] | None:
        """None if the consumer overwrites one of them."""
        consumer, shapes, found = self.consumer, self.shapes, {}
        for array in self.inputs:
            handle = self.producer.given[array]
            is_aligned = self._is_pushed(site.array) and array in (self.aligned or ())
            name, (root, _) = handle.name, shapes.chain(handle)
            for view in self.views[site.array] if is_aligned else ():
                type = array_of(array.element, view.type.rank)
                again = ir.View(view.method, view.pattern, [handle, *view.args[1:]], type)
                handle = shapes.bound(again, name, self.before)
            # A thread may read the element that it is about to store.
            is_own = is_aligned and consumer.is_pure and not site.in_fold
            is_own = is_own and len(consumer.written) == 1 and site.indices == consumer.indices
            for target in consumer.written:
                if not shapes.overlap([target], [handle]):
                    continue
                if is_own and shapes.key(target) == shapes.key(handle):
                    continue
                if shapes.chain(target)[0] is root:
                    return None
                method = "apart" if is_own else "unshared"
                copy = ir.View(method, (ir.View.OPERAND,), [handle, target], handle.type)
                handle = shapes.bound(copy, name, self.before)
                self.copied.append(root)
            found[array] = handle
        return found

    def run(self, compile: Compile) -> None:
        producer, consumer = self.producer, self.consumer
        consumer.before += self.before
        if producer.folds:
            if set(rows := self._used(self.sites[0])) != set(consumer.point):
                consumer.spread_out(rows)
                self.sites = list(self._sites(consumer.entry))
            head, value = self._inlined(self.sites[0], compile)
            consumer.put_first(head)
            for site in self.sites:
                site.statement.args = [value]
        for site in () if producer.folds else self.sites:
            block, value = ([], site.twin) if site.twin else self._inlined(site, compile)
            at, site.statement.args = site.block.index(site.statement), [value]
            site.block[at:at] = block
        for function in ir.functions(consumer.entry):
            ir.remove(
                function.body, lambda x: any(getattr(y, "array", 0) in self.views for y in x.args)
            )
        consumer.entry.array_function = (
            consumer.entry.array_function or producer.entry.array_function
        )
        consumer.drop_unused()

    def _inlined(self, site: _Site, compile: Compile) -> tuple[ir.Block, ir.Expr]:
        """The statements that compute the element, and its variable."""
        producer, consumer, block = self.producer, self.consumer, list[ir.Stmt]()
        assert producer.store
        operands, pushed = self.operands[site.statement], set[ir.Array]()
        if self._is_pushed(site.array):
            pushed = set(self.inputs) & (self.aligned or set())
        made = consumer.taken_over(producer, {x: y for x, y in operands.items() if x not in pushed})
        made |= {
            x: consumer.array(operands[x], site.array.shape) for x in self.inputs if x in pushed
        }
        point = [] if self._is_pushed(site.array) else self._point(site, made, block)
        for own, index in zip(producer.indices, point, strict=False):
            if own in producer.point:
                made[own] = index if type(index) is ir.Var else bind(block, "index", index)
        trivial = producer.trivial(producer.body)
        for statement in (*trivial, *producer.body):
            at: Any = next(iter(statement.args), None)
            if (
                statement is not producer.store
                and getattr(at, "array", 0) is not producer.store.array
            ):
                block.append(ir.clone(statement, made))
        for old in ir.statements(producer.body):
            if type(at := next(iter(old.args), None)) is ir.Position and at.array in pushed:
                new = next(x for x in ir.statements(block) if getattr(x, "var", 0) is made[old.var])  # type: ignore[attr-defined]
                new.args[0].args[1:] = site.indices
        inner = assigned_in(producer.body)
        consumer.bounds |= {
            made[x]: y for x, y in producer.bounds.items() if x in inner and x in made
        }
        value, element = ir.clone(producer.store.args[1], made), producer.store.array.element
        if element.packed and element is not BOOL:
            value = ir.Call(compile(storage.as_stored, value.type, class_of(element)), [value])
        is_authors = self.temporary.named and not cast(Span, producer.entry.loop).code.in_library
        name = self.temporary.name if is_authors else "value"
        result = ir.Var(name, value.type, is_authors or type(value) is ir.Const)
        block.append(ir.Assign(result, value))
        return placed(block, producer.entry.loop), result

    def _point(self, site: _Site, made: dict[Any, Any], block: ir.Block) -> list[ir.Expr]:
        """The indices of the site's element in the temporary."""
        consumer, handle = self.consumer, self.consumer.given[site.array]
        lengths = [
            ir.integer(x) if isinstance(x, int) else made[x]
            for x in self.producer.store.array.shape  # type: ignore[union-attr]
        ]
        if (axes := self._axes(site.array)) is not None:
            shape = self.shapes.shape(handle)
            return [
                ir.integer(0)
                if axis is None
                else site.indices[axis]
                if shape[axis] == size
                else op(MAX, op(MIN, site.indices[axis], op(ops.SUBTRACT, length, 1)), 0)
                for axis, size, length in zip(axes, self.lengths, lengths, strict=True)
            ]

        def described(method: str, what: Any) -> ir.Expr:
            view = ir.View(method, (what,), [handle], I32)
            return consumer.parameter(consumer.on_host(view, f"{handle.name}_{method}"))

        is_flat = all(each.method == "reshape" for each in self.views[site.array])
        flat = ir.integer(0) if is_flat else described("described", "offset")
        for axis, (index, length) in enumerate(zip(site.indices, site.array.shape, strict=True)):
            if is_flat:
                flat = op(ops.ADD, op(ops.MULTIPLY, flat, length), index) if axis else index
            else:
                flat = op(ops.ADD, flat, op(ops.MULTIPLY, index, described("stride", axis)))
        flat = bind(block, "index", flat if is_flat else op(MAX, flat, 0))
        point: list[ir.Expr] = []
        for length in lengths[:0:-1]:
            point.insert(0, op(ops.REMAINDER, flat, length))
            flat = bind(block, "index", op(ops.QUOTIENT, flat, length))
        return [flat, *point]
