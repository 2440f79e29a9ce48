"""What depends on what, across host code and the loops that it launches.

The nodes are statements, variables, arrays, and the `contents` of memory. All arrays that may
share memory have the same contents, and the order of statements plays no part.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .. import ir
from ..language.datatypes import ArrayType, RecordType

Edges = defaultdict[Any, list[Any]]


def reach(edges: Mapping[Any, list[Any]], roots: Iterable[Any]) -> set[Any]:
    pending = list(dict.fromkeys(roots))
    found = set(pending)
    for node in pending:
        for other in edges.get(node, ()):
            if other not in found:
                found.add(other)
                pending.append(other)
    return found


def is_array(expr: Any) -> bool:
    return isinstance(expr.type, ArrayType)


def from_outside(host: ir.Function) -> list[ir.Var]:
    """The variables for what it has not made itself. Any two arrays among them may overlap."""
    calls = (x for x in ir.statements(host.body) if type(x) is ir.Assign)
    return [*host.params, *(x.var for x in calls if type(x.args[0]) is ir.Variant)]


def everywhere(block: ir.Block) -> Iterator[ir.Stmt]:
    """Every statement of a block, and of the entry points that it launches."""
    for statement in ir.statements(block):
        yield statement
        if isinstance(statement, ir.Launch):
            yield from ir.statements(statement.entry.body)


def inside(call: ir.Call) -> list[Any]:
    """The nodes of a helper that matter to its caller. One with a rule hides its own memory."""
    function = call.function
    found = [node for each in ir.reached(function) for node in ir.nodes(each)]
    if not function.rule:
        return found
    if any(isinstance(node, (ir.Launch, ir.Variant, ir.View)) for node in found):
        return []
    return [
        node
        for node in found
        if isinstance(node, (ir.Var, ir.Barrier, ir.Index, ir.Print, ir.Raise))
        or ((x := getattr(node, "array", None)) and (x in function.given or not x.memory.length))
    ]


class Flow:
    def __init__(self, block: ir.Block, around: Flow | None = None) -> None:
        """`around` knows which of the arrays from outside the block share memory."""
        self._leaders: dict[Any, Any] = dict(around._leaders) if around else {}
        self.needs: Edges = defaultdict(list)
        """What each node cannot do without. A barrier is the node `(its statement,)` too."""
        self.acting: list[ir.Stmt] = []
        """The statements that print, raise or return."""
        self.barriers: list[tuple[ir.Stmt]] = []
        """Those that are in no launch of the block."""
        self._callees: dict[ir.Function, list[Any]] = {}
        for statement in ir.statements(block):
            self._group(statement)
        self._visit(block, None, None, None)

    def contents(self, array: Any) -> Any:
        """Of a variable of the host, or an array of a loop."""
        node = array.memory if isinstance(array, ir.Array) else array
        while node in self._leaders:
            node = self._leaders[node]
        return "contents", node

    def _join(self, first: Any, *others: Any) -> None:
        for other in others:
            if (old := self.contents(other)) != (new := self.contents(first)):
                self._leaders[old[1]] = new[1]

    def _group(self, statement: Any) -> None:
        value: Any = statement.args[0] if statement.args else None
        if isinstance(statement, ir.Launch):
            for pair in zip(statement.arrays, statement.entry.arrays, strict=True):
                self._join(*pair)
        elif isinstance(statement, ir.Store) and is_array(statement.args[1]):
            self._join(statement.args[1], ("in", statement.array))
        elif isinstance(statement, ir.Assign) and isinstance(value, ir.Variant):
            self._join(statement.var, *filter(is_array, value.args))
        elif isinstance(statement, ir.Assign) and is_array(statement.var):
            if isinstance(value, ir.Load):
                self._join(statement.var, ("in", value.array))
            elif isinstance(value, (ir.View, ir.Member)):
                self._join(statement.var, *value.args[: not getattr(value, "is_new", False)])
            elif isinstance(value, ir.Var):
                self._join(value, statement.var)

    def _visit(self, block: ir.Block, parent: Any, loop: Any, launch: ir.Launch | None) -> None:
        needs, sums = self.needs, list[ir.Accumulate]()
        for statement in block:
            own = needs[statement]
            own += [parent] * bool(parent)
            if var := getattr(statement, "var", None):
                needs[var].append(statement)
            if isinstance(statement, ir.Launch):
                self._launch(statement)
                sums = [x for x in ir.statements(statement.entry.body) if type(x) is ir.Accumulate]
                continue
            if isinstance(statement, (ir.Break, ir.Continue)):
                needs[loop].append(statement)
            elif isinstance(statement, ir.Leave):
                needs[statement.region].append(statement)
            elif isinstance(statement, (ir.Return, ir.Identify, ir.Name)):
                (needs[launch] if launch else self.acting).append(statement)
                own += (self.contents(x) for x in ir.variables(statement.args) if is_array(x))
            for node in ir.nodes(statement):
                if isinstance(node, ir.Total):
                    own += (each for each in sums if each.number == node.number)
                if isinstance(node, ir.Call):
                    own += (self.contents(x) for x in node.args if is_array(x))
                    if node.function not in self._callees:
                        self._callees[node.function] = inside(node)
                for each in (node, *self._callees.get(getattr(node, "function", None), ())):  # type: ignore[arg-type]
                    self._node(each, statement, parent, launch)
            is_loop = isinstance(statement, (ir.Loop, ir.For))
            for inner in statement.blocks:
                self._visit(inner, statement, statement if is_loop else loop, launch)

    def _launch(self, launch: ir.Launch) -> None:
        entry = launch.entry
        self.needs[launch] += launch.args[0], entry.count
        for own, given in zip([*entry.params, *entry.arrays], launch.args[1:], strict=True):
            self.needs[own].append(given)
        self._visit(entry.body, launch, None, launch)

    def _node(self, node: Any, statement: ir.Stmt, parent: Any, launch: ir.Launch | None) -> None:
        needs, own = self.needs, self.needs[statement]
        if isinstance(node, ir.Var):
            own.append(node)
        elif isinstance(node, (ir.Print, ir.Raise, ir.Breakpoint, ir.Variant)):
            self.acting.append(statement)
            own += (self.contents(x) for x in node.args if is_array(x))
        elif isinstance(node, (ir.Index, ir.Name)):
            own += node.shape if isinstance(node, ir.Index) else node.arrays
        elif isinstance(node, ir.Read) or (isinstance(node, ir.View) and node.may_copy):
            own.append(self.contents(node.args[0]))
        elif isinstance(node, ir.Write) or (isinstance(node, ir.View) and node.writes):
            needs[self.contents(node.args[0])].append(statement)
            own += (self.contents(x) for x in node.args[1:] if is_array(x))
        elif isinstance(node, ir.Barrier):
            needs[statement,] += [parent] * bool(parent)
            (needs[launch] if launch else self.barriers).append((statement,))
        if array := getattr(node, "array", None):
            own += array, *array.shape
            gives = isinstance(node, ir.Atomic) and not isinstance(statement, ir.Eval)
            if gives or isinstance(node, (ir.Load, ir.Barrier)):
                own.append(self.contents(array))
            if isinstance(node, (ir.Store, ir.Update, ir.Zero, ir.Atomic)):
                needs[self.contents(array)].append(statement)

    def needed_by(self, roots: Iterable[Any]) -> set[Any]:
        return reach(self.needs, [*roots, *self.barriers])


def holds_arrays(function: ir.Function) -> bool:
    """Whether a function of the host takes or gives any."""
    result = function.result
    types = [x for _, x in result.fields] if isinstance(result, RecordType) else [result]
    return any(isinstance(x, ArrayType) for x in (*types, *(x.type for x in function.params)))
