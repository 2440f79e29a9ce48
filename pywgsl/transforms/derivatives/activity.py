"""Finds what is *active*: it depends on the chosen arguments, and the results depend on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ... import ir
from ...analysis.flow import Flow, everywhere, inside, is_array, reach
from ...language.datatypes import BOOL, RecordType, has_derivative
from ...stdlib import slopes
from .code import Code, derived_name, refusal, shadow_type

_NO_RULE = "Give the function around it a `@custom_vjp`, or cut the path with `stop_gradient`."


class Activity:
    def __init__(self, body: ir.Block, chosen: Iterable[ir.Expr], results: Iterable[ir.Expr]):
        self.flow = Flow(body)
        self.sources: defaultdict[Any, list[Any]] = defaultdict(list)
        self._visit(body)
        users = defaultdict(list)
        for node, sources in self.sources.items():
            for source in sources:
                users[source].append(node)
        self.active = reach(users, map(self.node, chosen))
        self.active &= reach(self.sources, map(self.node, results))
        self.read_again = {x for x in self.active if not self.active.isdisjoint(users[x])}
        """What something active is computed from."""
        self.shadows: dict[Any, Any] = {}
        """For each active array, and each position in one, the same for its derivative."""
        for statement in everywhere(body):
            self._check(statement)

    def node(self, value: Any) -> Any:
        return (
            self.flow.contents(value) if isinstance(value, ir.Array) or is_array(value) else value
        )

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, ir.Array):
            return value in self.shadows or self.node(value) in self.active
        return isinstance(value, ir.Var) and self.node(value) in self.active

    def holds_floats(self, value: Any) -> bool:
        """Whether it is active, and not just in the same memory as something that is."""
        return value in self and has_derivative(getattr(value, "element", None) or value.type)

    def follow(self, made: dict[Any, Any]) -> None:
        """Know the same of the copies that `ir.clone` has made."""
        for old, new in made.items():
            if old in self.active:
                self.active.add(new)
            if old in self.shadows and self.shadows[old] in made:
                self.shadows[new] = made[self.shadows[old]]
            elif old in self.shadows and isinstance(old, ir.Array):  # all its indices are constant
                self.shadow(new)

    def _visit(self, block: ir.Block) -> None:
        sums: list[Any] = []
        for statement in ir.statements(block):
            value: Any = statement.args[0] if statement.args else None
            if isinstance(statement, ir.Launch):
                entry = statement.entry
                for param, given in zip(entry.params, statement.args[1:], strict=False):
                    self.sources[param].append(given)
                sums = [x for x in ir.statements(entry.body) if isinstance(x, ir.Accumulate)]
                self._visit(entry.body)
            elif isinstance(statement, (ir.Store, ir.Update)):
                self.sources[self.node(statement.array)].append(statement.args[-1])
            elif isinstance(statement, ir.Write):
                self.sources[self.node(value)].append(statement.args[-1])
            elif isinstance(value, ir.Atomic):
                self.sources[self.node(value.array)] += value.args[1:]
            elif isinstance(value, ir.View) and value.writes:
                self.sources[self.node(value.args[0])].append(self.node(value.args[1]))
            if isinstance(value, ir.Total):
                own = (each.args[0] for each in sums if each.number == value.number)
                self.sources[statement.var] += own  # type: ignore[attr-defined]
            elif isinstance(statement, ir.Assign) and value.type.scalar is not BOOL:
                self.sources[self.node(statement.var)] += self._operands(value)
                if isinstance(value.type, RecordType):  # the arrays among its fields
                    self.sources[self.flow.contents(statement.var)].append(statement.var)

    def _operands(self, value: Any) -> Iterator[Any]:
        """Integers count too, since they may be a float's bits."""
        if isinstance(value, (ir.Load, ir.Atomic, ir.Barrier)):
            if has_derivative(value.type) or not has_derivative(value.array.element):  # type: ignore[union-attr]
                yield self.node(value.array)
        elif isinstance(value, ir.Read) or getattr(value, "method", "") == "copied":
            yield self.node(value.args[0])
        elif isinstance(value, ir.Call):
            if not (value.function.rule and value.function.rule.backward is None):
                if has_derivative(value.type) or isinstance(value.type, RecordType):
                    yield from map(self.node, value.args)
                    yield from (self.node(x.array) for x in inside(value) if type(x) is ir.Load)
        elif isinstance(value, ir.Op):
            rule = slopes.ELEMENTWISE.get(value.primitive) or slopes.OTHERS.get(value.primitive)
            pairs = zip(value.args, rule or value.args, strict=False)
            yield from (arg for arg, slope in pairs if slope)
        elif isinstance(value, ir.Member) and isinstance(value.args[0].type, RecordType):
            yield from value.args[: has_derivative(value.type)]
        elif isinstance(value, ir.Convert):
            if has_derivative(value.type) == has_derivative(value.args[0].type):
                yield value.args[0]
        elif isinstance(value, (ir.Bitcast, ir.Construct, ir.Member, ir.Component)):
            yield from value.args[: None if isinstance(value, ir.Construct) else 1]
        elif not is_array(value):
            yield from _choices(value)

    def _check(self, statement: ir.Stmt) -> None:
        value: Any = statement.args[0] if statement.args else None
        var, problem = getattr(statement, "var", None), ""
        if isinstance(value, ir.Atomic):
            if var in self or (self.holds_floats(value.array) and value.kind != "add"):
                problem = f"{'the result of ' * (var in self)}`atomic_{value.kind}`"
        elif var not in self and not (var and self.flow.contents(var) in self.active):
            return
        elif isinstance(value, ir.Bitcast) and has_derivative(value.type):
            problem = "a float that is made from the bits of another"
        elif isinstance(value, ir.Op) and has_derivative(value.type):
            if value.primitive not in slopes.ELEMENTWISE and value.primitive not in slopes.OTHERS:
                problem = f"`{value.primitive.name}`"
        elif isinstance(value, ir.View) and value.method == "view":
            elements = value.type.element, value.args[0].type.element
            if not all(x.scalar and has_derivative(x) and not x.packed for x in elements):
                problem = "a view of {1} as {0}".format(*elements)
        elif isinstance(value, ir.View) and value.method == "field":
            if has_derivative(value.type) and value.type.element.packed:
                problem = f"a view of a field of {value.type.element}"
        elif isinstance(value, ir.Call):
            name = value.function.name
            if value.function.wgsl and not value.function.rule:
                raise refusal(
                    statement.span,
                    f"`{name}` has a WGSL body, whose derivative the compiler cannot know",
                    "Give it a `@custom_vjp`, or cut the path with `stop_gradient`.",
                )
            for node in inside(value):
                if isinstance(node, ir.Load) and node.array in self:
                    raise refusal(
                        statement.span,
                        f"the rule of `{name}` cannot give a gradient for the array "
                        f"`{node.array.name}` inside a parallel loop",
                        "Pass it the elements that it needs.",
                    )
        if problem:
            raise refusal(
                statement.span,
                f"{problem} has no derivative, and the result depends on it",
                _NO_RULE,
            )

    def cast_shadows(self, code: Code, zeroed: bool = True) -> None:
        """Beside each statement that makes an active array, or a position in one, put its twin."""
        for access in ir.accesses([code.block]):
            if self.holds_floats(access.array):
                self.shadow(access.array)
        for statement in ir.statements(code.block):
            if isinstance(statement, ir.Assign) and self.is_position(statement.args[0]):
                self.twin(statement.var)
        self._spread_positions(code.block)
        for block in ir.blocks(code.block):
            done = code.nested()
            for statement in block:
                done.span = statement.span
                done.block.append(statement)
                self._cast(statement, done, zeroed)
            block[:] = done.block

    def is_position(self, expr: ir.Expr) -> bool:
        return isinstance(expr, (ir.Position, ir.Inside)) and self.holds_floats(expr.array)

    def _spread_positions(self, body: ir.Block) -> None:
        users = defaultdict(list)
        for statement in ir.statements(body):
            if isinstance(statement, ir.Assign):
                for source in _choices(statement.args[0]):
                    users[source].append(statement.var)
        for var in reach(users, [x for x in users if x in self.shadows and not is_array(x)]):
            self.twin(var)

    def twin(self, var: ir.Var) -> ir.Var:
        if var not in self.shadows:
            named = var.named or is_array(var)
            self.shadows[var] = ir.Var(derived_name(var), shadow_type(var.type), named)
        return self.shadows[var]

    def shadow(self, array: Any) -> ir.Array:
        if array not in self.shadows:
            name, element, memory = f"d_{array.name}", shadow_type(array.element), array.memory
            own = ir.Memory(name, memory.space, element, memory.length)
            self.shadows[array] = ir.Array(name, own, element, array.shape, raw=array.raw)
        return self.shadows[array]

    def position(self, code: Code, array: ir.Array, position: ir.Expr) -> ir.Expr:
        """In the shadow of `array`."""
        if isinstance(position, ir.Const) and array.element.paired:  # which may lie word by word
            last = len(array.shape) - 1
            return code.bind(ir.Position(self.shadow(array), last, ir.integer(0), [position]))
        return self.shadows.get(position, position)

    def _cast(self, statement: Any, code: Code, zeroed: bool) -> None:
        var, value = getattr(statement, "var", None), next(iter(statement.args), None)
        if isinstance(statement, ir.Launch):
            entry = statement.entry
            for own, given in list(zip(entry.arrays, statement.arrays, strict=True)):
                if self.holds_floats(own):
                    entry.arrays.append(self.shadow(own))
                    statement.args.append(self.twin(given))  # type: ignore[arg-type]
            (body := code.nested()).block = entry.body
            self.cast_shadows(body)
        elif isinstance(statement, (ir.Loop, ir.For)):
            cells = [x for x in statement.cells if x in self.shadows or self.needs_shadow(x)]
            statement.cells = [*statement.cells, *map(self.twin, cells)]
        elif var is None or not (var in self.shadows or self.needs_shadow(var)):
            return
        elif isinstance(statement, ir.Alloc):
            code.emit(ir.Alloc(self.twin(var), statement.args, zeroed or statement.zeroed))
        elif isinstance(value, (ir.Call, ir.Member)) or getattr(value, "is_new", False):
            element = (twin := self.twin(var)).type.element
            code.emit(ir.Assign(twin, ir.View("zeroed", (element,), [var], twin.type)))
        else:
            code.emit(ir.Assign(self.twin(var), self._mirrored(value, self.twin(var))))

    def needs_shadow(self, var: ir.Var) -> bool:
        return is_array(var) and self.holds_floats(var)

    def _mirrored(self, value: Any, twin: ir.Var) -> ir.Expr:
        def own(x: Any) -> ir.Expr:
            if isinstance(x, ir.Const):
                return ir.Const(x.value, twin.type)
            return self.twin(x) if is_array(x) else self.shadows.get(x, x)

        if not value.args:
            return own(value)
        new: Any = ir.copied(value)
        if isinstance(value, (ir.View, ir.Position, ir.Inside)):
            new.args[0], new.type = own(value.args[0]), twin.type
        else:
            new.args = [own(x) if x in _choices(value) else x for x in value.args]
        if not isinstance(value, (ir.View, ir.Op, ir.Pick)):
            new.array = self.shadow(value.array)
        return new


def _choices(value: ir.Expr) -> list[ir.Expr]:
    """The operands of which it is one."""
    if isinstance(value, ir.Op):
        return value.args[:2] if value.primitive.name == "select" else []
    return value.args[1:] if isinstance(value, ir.Pick) else [value][: isinstance(value, ir.Var)]
