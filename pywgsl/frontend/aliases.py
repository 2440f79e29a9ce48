"""Refuses an assignment to a component or a field that Python would show through another name.

In a kernel vectors and records are values, so `v.x = 1` changes `v` alone. In Python it changes an
object, which others may hold too. This follows the objects through each function's syntax.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ..errors import CompileError
from ..ir.source import Code, Span, assigned_names
from .tracing import Trace

Route = tuple[str, ...]
"""Attributes and indices, one after the other."""
ANY, NUMPYS, MAX_STEPS = "*", "an array of NumPy's", 6


class Site(NamedTuple):
    """Where an object comes from. `kind` is "new", "older", "parameter", "outside" or "element"."""

    kind: str
    node: Any = None
    text: str = ""
    """The parameter, the element as it was written, or `NUMPYS`."""


class Holds(NamedTuple):
    """What lies at `inner` of a value is what lies at `route` of the object from `site`."""

    inner: Route
    site: Site
    route: Route = ()
    replaced: frozenset[Route] = frozenset()
    """The parts of that which have been assigned since."""


class Debt(NamedTuple):
    """A change at `route` of an array's element, which still has to be stored back."""

    site: Site
    route: Route
    change: Any


Objects = frozenset[Holds]
State = frozenset[tuple[str, Any]]
"""For a name, each `Holds` and each assignment that made it stale. For "", each `Debt`."""


def check_aliases(trace: Trace) -> None:
    results: dict[ast.AST, Objects] = {}
    for code in trace.codes.values():
        _returned_by(code, trace, results)


def _returned_by(code: Code, trace: Trace, results: dict[ast.AST, Objects]) -> Objects:
    if code.node not in results:
        results[code.node] = frozenset()
        results[code.node] = _Function(code, trace, results).run()
    return results[code.node]


def _may_be_same(a: str, b: str) -> bool:
    """A named tuple's field has both a name and a position."""
    return a == b or ANY in (a, b) or a.isdigit() != b.isdigit()


def _starts(route: Route, start: Route) -> bool:
    pairs = zip(route, start, strict=False)
    return len(start) <= len(route) and all(itertools.starmap(_may_be_same, pairs))


def _part(objects: Iterable[Holds], *route: str) -> Objects:
    for key in route:
        objects = [
            x._replace(inner=x.inner[1:])
            if x.inner
            else Holds(
                (), x.site, (*x.route, key), frozenset(r[1:] for r in x.replaced if r[0] == key)
            )
            for x in objects
            if (_starts(x.inner, (key,)) if x.inner else (key,) not in x.replaced)
        ]
    return frozenset(x for x in objects if len(x.route) <= MAX_STEPS)


def _within(objects: Iterable[Holds], *route: str) -> Objects:
    return frozenset(x._replace(inner=route + x.inner) for x in objects if len(x.inner) < MAX_STEPS)


def _deep_copy(objects: Objects, site: Site) -> Objects:
    """Two parts that were one object still are. Each is known by the first place that holds it."""
    found = set[Holds]()
    for x in objects:
        holders = (y for y in objects if y.site == x.site and _starts(x.route, y.route))
        first = min(holders, key=lambda y: (len(y.route), y.inner))
        route = (str(first.inner), *x.route[len(first.route) :])
        found |= _within(_part([Holds((), site)], *route), *x.inner)
    return frozenset(found)


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _copier(route: Route) -> str:
    """What copies enough to change this part."""
    return "copy.deepcopy" if len(set(route) - {ANY}) > 1 else "copy.copy"


def _key(node: Any) -> str:
    if isinstance(node, ast.Attribute):
        return node.attr
    return str(node.slice.value) if isinstance(node.slice, ast.Constant) else ANY


class _Function:
    def __init__(self, code: Code, trace: Trace, results: dict[ast.AST, Objects]) -> None:
        self.code, self.trace, self.results = code, trace, results
        self.state: State = frozenset(
            (x.arg, Holds((), Site("parameter", text=x.arg))) for x in code.parameters
        )
        self.returned: Objects = frozenset()
        self.wanted: dict[ast.AST, str] = {}
        """For a node of which only one attribute is read, that."""
        self.jumps: dict[type, list[State]] = {ast.Break: [], ast.Continue: []}
        self.tops: dict[ast.AST, State] = {}
        """What each loop settled on. Going on from there keeps nested loops from multiplying."""
        self.nested = {x.name: x for x in code.nodes if isinstance(x, ast.FunctionDef)}
        for each in code.nodes:
            if isinstance(each, ast.Assign) and isinstance(each.value, ast.Lambda):
                self.nested[ast.unparse(each.targets[0])] = each.value  # type: ignore[assignment]

    def run(self) -> Objects:
        if isinstance(self.code.node, ast.Lambda):
            return self.value(self.code.node.body)
        if self.block(self.code.body):
            self.settle()
        return self.returned

    def error(self, node: ast.AST, through: str, hint: str = "") -> CompileError:
        return CompileError(
            f"in Python this would also change {through}, but a kernel's vectors and records are "
            "values",
            hint
            or "Give one of them a copy, with `copy.copy(...)`, or store the changed value back.",
            (Span(self.code, node).location(),),
        )

    def facts(self, name: str, kind: type) -> list[Any]:
        return [fact for owner, fact in self.state if owner == name and isinstance(fact, kind)]

    def settle(self, wanted: Callable[[Debt], bool] = lambda debt: True) -> None:
        for debt in sorted(filter(wanted, self.facts("", Debt)), key=lambda x: x.change.lineno):
            text = debt.site.text
            hint = (
                f"Store it back with `{text} = ...` on every path, or change"
                if isinstance(debt.site.node, ast.Subscript)
                else "Change"
            )
            raise self.error(
                debt.change, f"the element `{text}`", f"{hint} a `{_copier(debt.route)}` of it."
            )

    def new(self, node: ast.AST, kind: str = "new", text: str = "") -> Objects:
        """What came from here in an earlier round of a loop is another object."""
        site = Site(kind, node, text)
        self.settle(lambda debt: debt.site == site)
        older = site._replace(kind="older") if kind == "new" else site
        self.state = frozenset(
            (name, x._replace(site=older) if isinstance(x, Holds) and x.site == site else x)
            for name, x in self.state
        )
        return frozenset([Holds((), site)])

    def read(self, node: ast.Name, seen: tuple[str, ...] = ()) -> Objects:
        for change in self.facts(node.id, ast.AST):
            raise self.error(change, f"`{node.id}`, which is read on line {node.lineno}")
        if node.id in self.nested and node.id not in seen:
            for each in ast.walk(self.nested[node.id]):
                if isinstance(each, ast.Name) and each.id not in assigned_names(
                    ast.iter_child_nodes(self.nested[node.id])
                ):
                    self.read(each, (*seen, node.id))
        held = frozenset(self.facts(node.id, Holds))
        return (
            held if held or node.id in self.code.locals else frozenset([Holds((), Site("outside"))])
        )

    def value(self, node: Any) -> Objects:
        found = (
            self.evaluated(node)
            if node in self.trace.reached or isinstance(node, (ast.Starred, ast.BoolOp))
            else frozenset()
        )
        return (
            found if node in self.trace.changeable or isinstance(node, ast.Starred) else frozenset()
        )

    def evaluated(self, node: Any) -> Objects:
        trace, base = self.trace, self.trace.bases.get(node)
        if isinstance(node, ast.Name):
            return self.read(node)
        if isinstance(node, ast.Attribute):
            self.wanted[node.value] = node.attr
        if isinstance(node, ast.NamedExpr):
            self.bind(node.target, found := self.value(node.value))
            return found
        if isinstance(node, (ast.ListComp, ast.GeneratorExp)):
            before = self.state
            for clause in node.generators:
                self.bind(clause.target, _part(self.value(clause.iter), ANY))
            found, self.state = _within(self.value(node.elt), ANY), before
            return found
        children = [
            getattr(x, "value", x) if isinstance(x, ast.keyword) else x
            for x in ast.iter_child_nodes(node)
        ]
        given = {
            x: self.value(x)
            for x in children
            if isinstance(x, ast.expr) and not isinstance(node, ast.Lambda)
        }
        everything: Objects = frozenset().union(*given.values())
        if node in trace.functions and not trace.callees.get(node):
            return _within(everything | self.defaults(node), ANY)
        is_view = "transpose" in (
            name := ast.unparse(getattr(node, "func", node))
        ) or name.endswith((".T", ".diag"))
        if is_view and any(each.site.text == NUMPYS for each in everything):
            return everything
        if trace.callees.get(node):
            return frozenset().union(
                *(self.called(node, x, given) for x in trace.callees[node].values())
            )
        if isinstance(node, (ast.Attribute, ast.Subscript)):
            if base == "array":
                text, key = ast.unparse(node), self.wanted.get(node, ANY)
                self.settle(lambda x: x.site.text == text and _may_be_same(x.route[0], key))
                return self.new(node, "element", ast.unparse(node))
            if base == "object":
                return frozenset([Holds((), Site("outside"))])
            if base is None or isinstance(node, ast.Subscript):
                found = _part(given[node.value], ANY if base else _key(node))
                is_slice = isinstance(getattr(node, "slice", None), ast.Slice) and not base
                return (
                    _within(found, ANY)
                    if is_slice
                    else given[node.value]
                    if base == "vector"
                    else found
                )
        if isinstance(node, (ast.IfExp, ast.BoolOp, ast.Starred)):
            return _part(everything, ANY) if isinstance(node, ast.Starred) else everything
        is_array = bool(everything) and all(each.site.text == NUMPYS for each in everything)
        made = self.new(node, text=NUMPYS * (node in trace.numpys or is_array))
        if name.endswith("deepcopy"):
            return _deep_copy(everything, Site("new", node))
        if isinstance(node, (ast.Tuple, ast.List)) or node in trace.made:
            items = node.args if isinstance(node, ast.Call) else node.elts
            keys = trace.fields.get(node) or map(str, range(len(items)))
            spread = any(isinstance(each, ast.Starred) for each in items)
            for key, item in zip(keys, items, strict=False):
                made |= _within(given[item], ANY if spread else key)
        elif trace.fields.get(node):
            # A copy, or `replace`, whose other fields are the same objects.
            source = given[node.args[0]] if getattr(node, "args", None) else self.receiver(node)
            for key in set(trace.fields[node]) - {x.arg for x in getattr(node, "keywords", ())}:
                made |= _within(_part(source, key), key)
        elif trace.fields.get(node) == ():  # `+`, `tuple`, `zip` and their like
            made |= _within(items := _part(everything, ANY), ANY) | _within(items, ANY, ANY)
        for keyword in getattr(node, "keywords", ()) if trace.fields.get(node) else ():
            made |= _within(given[keyword.value], keyword.arg)
        return made

    def defaults(self, node: Any) -> Objects:
        given = getattr(getattr(node, "args", None), "defaults", ())
        return frozenset().union(*map(self.value, given))

    def receiver(self, node: Any) -> Objects:
        function = getattr(node, "func", None)
        return self.value(function.value) if isinstance(function, ast.Attribute) else frozenset()

    def called(self, node: Any, callee: Code, given: dict[Any, Objects]) -> Objects:
        """What a helper returns, in terms of what it was given."""
        passed: dict[str, Objects] = {}
        if isinstance(node, ast.Call) and not any(isinstance(x, ast.Starred) for x in node.args):
            is_method = callee.owner and [x.arg for x in callee.parameters[:1]] == ["self"]
            if callee.name == getattr(node.func, "attr", getattr(node.func, "id", "")):
                values = [self.receiver(node)] * bool(is_method) + [given[x] for x in node.args]
                own = (x.arg for x in callee.parameters if x is not callee.node.args.vararg)
                passed = dict(zip(own, values, strict=False))
                passed |= {x.arg: given[x.value] for x in node.keywords if x.arg}
        held = _part(given.get(getattr(node, "func", None), ()), ANY)
        anything = held.union(self.receiver(node), *given.values())
        made, found = self.new(node), set[Holds]()
        for inner, site, route, _ in _returned_by(callee, self.trace, self.results):
            if site.kind == "parameter":
                found |= _within(_part(passed.get(site.text, anything), *route), *inner)
            elif site.kind == "element":
                found |= _within(
                    _part(self.new(node, "element", ast.unparse(node)), *route), *inner
                )
            else:
                found |= _within(
                    [Holds((), site)]
                    if site.kind == "outside"
                    else _part(made, str(id(site.node)), *route),
                    *inner,
                )
        return frozenset(found)

    def bind(self, target: Any, objects: Objects) -> None:
        if isinstance(target, ast.Name):
            self.settle(lambda debt: target.id in _names_in(debt.site.node))
            kept = {each for each in self.state if each[0] != target.id}
            self.state = frozenset(kept | {(target.id, each) for each in objects})
        elif isinstance(target, (ast.Tuple, ast.List)):
            spread = any(isinstance(each, ast.Starred) for each in target.elts)
            # A name has its object by the time that a part of that is assigned.
            needed = {
                x for each in target.elts if not isinstance(each, ast.Name) for x in _names_in(each)
            }
            for position, each in sorted(
                enumerate(target.elts), key=lambda x: bool(_names_in(x[1]) & needed)
            ):
                self.bind(each, _part(objects, ANY if spread else str(position)))
        elif isinstance(target, ast.Starred):
            self.bind(target.value, _within(objects, ANY))
        else:
            self.change(target, objects)

    def change(self, target: Any, objects: Objects) -> None:
        """Assign to a part of something."""
        node, route = target, list[str]()
        while isinstance(node, (ast.Attribute, ast.Subscript)):
            base = self.trace.bases.get(node)
            if isinstance(node, ast.Subscript):
                self.value(node.slice)
            if base == "array":
                return self.stored(target, node, tuple(route))
            # A matrix's rows are objects too, and assigning to it changes them.
            node, route = node.value, [*[ANY] * (base == "matrix"), _key(node), *route]
        if not isinstance(node, ast.Name):
            return
        changed = [x for x in _part(self.read(node), *route[:-1]) if not x.inner]
        for _, site, at, _ in changed:
            if site.kind in ("parameter", "outside"):
                whose = (
                    "what the caller passed" if site.kind == "parameter" else "a value from outside"
                )
                hint = f"Change a copy: `{node.id} = {_copier((*at, route[-1]))}({node.id})`."
                raise self.error(target, whose, hint)
            self.state |= (
                {("", Debt(site, (*at, route[-1]), target))} if site.kind == "element" else set()
            )
            self.spoil(target, site, at, node.id, tuple(route[:-1]))
        if self.trace.bases.get(target):  # a vector or matrix holds numbers, not objects
            return
        if ANY not in route:
            self.state = frozenset(
                (
                    name,
                    self.replaced(x, tuple(route))
                    if name == node.id and isinstance(x, Holds)
                    else x,
                )
                for name, x in self.state
            ) - {(node.id, None)}
        self.state |= {(node.id, each) for each in _within(objects, *route)}

    @staticmethod
    def replaced(held: Holds, route: Route) -> Holds | None:
        if held.inner[: len(route)] == route:
            return None
        inside = route[: len(held.inner)] == held.inner
        return (
            held._replace(replaced=held.replaced | {route[len(held.inner) :]}) if inside else held
        )

    def spoil(
        self,
        target: ast.AST,
        site: Site,
        at: Route,
        name: str = "",
        through: Route = (),
    ) -> None:
        """Make each name stale that holds the object `at` a site, but for `name` on that route."""
        for other, held in self.state:
            if isinstance(held, Holds) and held.site == site and _starts(at, held.route):
                rest = at[len(held.route) :]
                is_gone = any(rest[: len(each)] == each for each in held.replaced)
                way = held.inner + rest
                is_own = other == name and len(way) == len(through) and _starts(way, through)
                if not is_gone and not is_own:
                    self.state |= {(other, target)}

    def stored(self, target: ast.AST, element: ast.AST, route: Route) -> None:
        text = ast.unparse(element)
        debts = (x for x in self.facts("", Debt) if x.site.text == text)
        paid = [x for x in debts if x.route[: len(route)] == route and ANY not in route]
        self.state -= {("", each) for each in paid}
        payers = {each.site for each in paid}
        for site in {x.site for _, x in self.state if isinstance(x, Holds) and x.site.text == text}:
            if site.kind == "element" and site not in payers:
                for at in [each.route[:-1] for each in paid] or [route[:-1]] * bool(route):
                    self.spoil(target, site, at)

    def block(self, statements: Iterable[ast.stmt]) -> bool:
        """Says whether it can run to its end."""
        return all(each in self.trace.reached and self.statement(each) for each in statements)

    def paths(self, blocks: Iterable[list[ast.stmt]]) -> bool:
        before, ends = self.state, []
        for each in blocks:
            self.state = before
            if self.block(each):
                ends.append(self.state)
        self.state = frozenset().union(*ends)
        return bool(ends)

    def statement(self, node: Any) -> bool:
        if isinstance(node, (ast.For, ast.While)):
            return self.loop(node)
        if isinstance(node, ast.If):
            self.value(node.test)
            return self.paths((node.body, node.orelse))
        if isinstance(node, ast.Match):
            subject = self.value(node.subject)
            for name in assigned_names(case.pattern for case in node.cases):
                self.bind(ast.Name(name), subject | _part(subject, ANY))
            return self.paths([*(case.body for case in node.cases), []])
        if isinstance(node, (ast.Break, ast.Continue)):
            self.jumps[type(node)].append(self.state)
            return False
        if isinstance(node, ast.AugAssign):
            objects = self.value(node.value)
            old = self.read(node.target) if isinstance(node.target, ast.Name) else frozenset()
            held = (
                _within(_part(old | objects, ANY), ANY)
                if node.target in self.trace.fields
                else frozenset()
            )
            arrays = [x for x in old if x.site.text == NUMPYS and not x.inner]
            for each in arrays:
                self.spoil(node.target, each.site, each.route, node.target.id)  # type: ignore[union-attr]
            self.bind(node.target, self.new(node) | held | frozenset(arrays))
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            objects = self.value(node.value)
            for target in getattr(node, "targets", None) or [node.target]:  # type: ignore[union-attr]
                self.bind(target, objects)
        elif isinstance(node, ast.FunctionDef):
            self.bind(ast.Name(node.name), _within(self.defaults(node), ANY))
        else:
            given = [self.value(x) for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
            if isinstance(node, ast.Return):
                self.returned = self.returned.union(*given)
                self.settle()
        return not isinstance(node, (ast.Return, ast.Raise))

    def loop(self, node: ast.For | ast.While) -> bool:
        outer = self.jumps
        whole = self.value(node.iter) if isinstance(node, ast.For) else frozenset()
        # The loop goes on reading what it was given.
        source = ast.Name(
            f"for ... in {ast.unparse(getattr(node, 'iter', node))}", lineno=node.lineno
        )
        self.bind(
            source, whole if isinstance(getattr(node, "iter", None), ast.Name) else frozenset()
        )
        top: State | None = None
        self.state |= self.tops.get(node, frozenset())
        while self.state != top:
            top, self.jumps = self.state, {ast.Break: [], ast.Continue: []}
            if isinstance(node, ast.For):
                self.read(source)
                self.bind(node.target, _part(whole, ANY))
            else:
                self.value(node.test)
            if self.block(node.body):
                self.jumps[ast.Continue].append(self.state)
            self.state = top.union(*self.jumps[ast.Continue])
        breaks, self.jumps, self.tops[node] = self.jumps[ast.Break], outer, self.state
        if self.block(node.orelse):
            breaks.append(self.state)
        self.state = frozenset().union(*breaks)
        return bool(breaks)
