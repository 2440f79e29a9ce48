"""What host code shows of its arrays' shapes, and which of its views and lengths are the same.

Every array function broadcasts its operands at run time. Most of that changes nothing, which only
shows once equal lengths have one *key*.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from ... import ir
from ...analysis.flow import Flow, from_outside, is_array
from ...analysis.residence import device_values
from ...language import operators as ops
from ...language.datatypes import I32
from ...language.intrinsics import MAX
from ...language.primitive import PRIMITIVES
from ...stdlib.arrays import clash, stretched

PLAIN_VIEWS = "index", "transpose", "broadcast_to", "reshape"
_STRETCHED, _CLASH, _WHOLE = PRIMITIVES[stretched], PRIMITIVES[clash], slice(None)


class Size(NamedTuple):
    """A product: of a number, and of lengths by their keys."""

    number: int
    lengths: frozenset[tuple[Hashable, int]] = frozenset()

    def times(self, other: Size) -> Size:
        both = Counter(dict(self.lengths)) + Counter(dict(other.lengths))
        return Size(self.number * other.number, frozenset(both.items()))

    def over(self, other: Size) -> Size | None:
        rest = Counter(dict(self.lengths)) - Counter(dict(other.lengths))
        found = Size(self.number // (other.number or 1), frozenset(rest.items()))
        return found if other.number and found.times(other) == self else None


ONE = Size(1)


class Step(NamedTuple):
    """How a view's axes come from those of its array."""

    sources: list[int | None]
    """None for one that is new, or that is no whole axis of the array."""
    is_exact: bool
    """Whether it has every element, at the same indices but for axes of length 1."""


class Shapes:
    """Making one rewrites the host code, so that each length and view has one variable."""

    def __init__(self, host: ir.Function) -> None:
        self.on_device, flow = device_values(host), Flow(host.body)
        self._counts, self._flow = ir.assignments(host.body), flow
        given = from_outside(host)
        self.outside = [each for each in given if is_array(each)]
        """Arrays that stand for all that the program has not made itself."""
        self._outside = set(map(flow.contents, given))
        self.made: dict[ir.Expr, Any] = {}
        """The expression or the `Alloc` of each variable that is known to keep its value."""
        self._copies: dict[ir.Expr, ir.Expr] = {}
        self._ages: dict[ir.Expr, int] = dict.fromkeys(host.params, 0)
        """The order in which variables get their values."""
        self._keys: dict[ir.Expr, Hashable] = {}
        self._numbers: dict[Hashable, int] = {}
        self._counted: set[Hashable] = set()
        """The keys of what cannot be negative."""
        self._simplify(host.body, {each: each for each in host.params}, {})

    def overlap(self, these: Iterable[Any], those: Iterable[Any]) -> bool:
        """Whether some arrays may share memory with others. Any two arguments may."""
        first, second = ({self.chain(x)[0] for x in each} for each in (these, those))
        for a, b in itertools.product(first, second):
            later = max(a, b, key=lambda x: self._ages.get(x, math.inf))
            is_new = type(self.made.get(later)) is ir.Alloc
            if a is b or (not is_new and self._memory(a) == self._memory(b)):
                return True
        return False

    def _memory(self, array: ir.Expr) -> Hashable:
        while array in self._copies:
            array = self._copies[array]
        found = self._flow.contents(array)
        return None if found in self._outside else found

    def key(self, expr: Any) -> Hashable:
        if type(expr) is ir.Var:
            return self._keys.get(expr, expr)
        if type(expr) is ir.Const:
            return expr.type, repr(expr.value)
        if type(expr) not in (ir.Op, ir.Extent, ir.View):
            return expr
        keys = tuple(map(self.key, expr.args))
        if getattr(expr, "primitive", None) is _STRETCHED:
            sets = (x if isinstance(x, frozenset) else {x} for x in keys if x != (I32, "1"))
            members = frozenset().union(*sets) or frozenset(keys[:1])
            return members if len(members) > 1 else next(iter(members))
        facts = [getattr(expr, name, None) for name in ("primitive", "axis", "method")]
        whole = *facts, repr(getattr(expr, "pattern", None)), expr.type, *keys
        return self._numbers.setdefault(whole, len(self._numbers))

    def size(self, length: Any) -> Size:
        made = self.made.get(length, length)
        if type(made) is ir.Const:
            return Size(made.value)
        if getattr(made, "primitive", None) is ops.MULTIPLY:
            return self.size(made.args[0]).times(self.size(made.args[1]))
        return Size(1, frozenset({(self.key(length), 1)}))

    def length(self, array: ir.Expr, axis: int) -> ir.Expr:
        """In terms of what the array was made from, as far as that can be told."""
        made = self.made.get(array)
        if type(made) is ir.Alloc:
            if not made.args[axis].args and made.args[axis] not in self.on_device:
                return made.args[axis]
        elif type(made) is ir.View:
            if made.method in ("broadcast_to", "reshape"):
                given = _filled(made)[axis]
                given = ir.integer(given) if isinstance(given, int) else given
                is_length = made.method == "broadcast_to" or self._is_count(given)  # not -1
                if is_length and not given.args and given not in self.on_device:
                    return given
            elif made.may_copy or made.method == "zeroed":
                return self.length(made.args[0], axis)
            elif (step := self.step(made)) and (source := step.sources[axis]) is not None:
                return self.length(made.args[0], source)
            elif made.method == "index" and _expanded(made, False)[axis] is None:
                return ir.integer(1)
        return ir.Extent(array, axis)

    def shape(self, array: ir.Expr) -> list[Size]:
        return [self.size(self.length(array, axis)) for axis in range(array.type.rank)]

    def step(self, view: ir.View) -> Step | None:
        """None if the elements' indices change in any other way."""
        rank = view.args[0].type.rank
        if view.method == "transpose" and len(view.args) == 1:
            return Step(list(view.pattern), True)
        if view.method == "broadcast_to":
            return Step([*[None] * (view.type.rank - rank), *range(rank)], True)
        if view.method != "index":
            return None
        sources, axes, is_exact = list[int | None](), iter(range(rank)), True
        for part in _expanded(view, True):
            axis = None if part is None else next(axes)
            if axis is not None and part != _WHOLE:
                is_exact &= part == 0 and self.size(self.length(view.args[0], axis)) == ONE
            if part is None or isinstance(part, slice):
                sources.append(axis if part == _WHOLE else None)
        return Step(sources, is_exact)

    def chain(self, array: ir.Expr) -> tuple[ir.Expr, list[ir.View]]:
        """The array of which it is a view, and the views that lead from there."""
        views: list[ir.View] = []
        while isinstance(made := self.made.get(array), ir.View) and made.method in PLAIN_VIEWS:
            views.insert(0, made)
            array = views[0].args[0]
        return array, views

    def bound(self, value: Any, name: str, block: ir.Block) -> ir.Expr:
        """A variable for a new view or number. Any statement for it goes in the block."""
        if type(found := self._simplified(value)) in (ir.Var, ir.Const):
            return found
        block.append(ir.Assign(var := ir.Var(name, value.type), found))
        if is_array(var):
            self._copies[var] = value.args[0]
        self._note(var, found)
        return var

    def _is_count(self, expr: Any) -> bool:
        return expr.value >= 0 if type(expr) is ir.Const else self.key(expr) in self._counted

    def _simplified(self, expr: Any) -> ir.Expr:
        if type(expr) is ir.Var:
            return expr
        if type(expr) is ir.Extent:
            return self.length(expr.args[0], expr.axis)
        if getattr(expr, "primitive", None) is MAX and self.size(expr.args[1]) == Size(0):
            return expr.args[0] if self._is_count(expr.args[0]) else expr
        if type(expr) is not ir.View or not expr.args:
            return expr
        array, *others = expr.args
        if expr.method in ("broadcast_to", "reshape", "matching") and expr.type is array.type:
            given = _filled(expr)[2 * (expr.method == "matching") :]
            wanted = [self.size(ir.integer(x) if isinstance(x, int) else x) for x in given]
            if wanted == self.shape(array):
                return array
        made = self.made.get(array)
        if expr.method == "broadcast_to" == getattr(made, "method", ""):
            expr.args[0] = made.args[0]  # type: ignore[union-attr]
            return self._simplified(expr)
        if expr.method in ("apart", "unshared"):
            return expr if self.overlap([array], others) else array
        if expr.method == "packed":
            root, views = self.chain(array)
            is_new = type(self.made.get(root)) is ir.Alloc
            return array if is_new and all(x.method == "reshape" for x in views) else expr
        step = self.step(expr)
        is_same = step and step.is_exact and step.sources == list(range(array.type.rank))
        return array if is_same and expr.method != "broadcast_to" else expr

    def _note(self, var: ir.Var, value: Any) -> None:
        is_pure = type(value) in (ir.Const, ir.Extent, ir.Op)
        if is_pure or getattr(value, "method", "") in PLAIN_VIEWS:
            self._keys[var] = self.key(value)
        self.made[var] = value
        is_product = getattr(value, "primitive", None) in (ops.MULTIPLY, ops.ADD, _STRETCHED)
        if (
            type(value) is ir.Extent
            or (is_product and all(map(self._is_count, value.args)))
            or (type(value) is ir.Const and value.type is I32 and value.value >= 0)
        ):
            self._counted.add(self.key(var))

    def _simplify(self, block: ir.Block, names: dict[Any, Any], known: dict[Any, Any]) -> None:
        """`names` has a variable that keeps the value of each, and `known` one for each key."""
        done: ir.Block = []
        passed: set[Any] = set()
        """The tests of lengths that are known to broadcast."""

        def is_followed(var: Any) -> bool:
            return (var.type is I32 or is_array(var)) and var not in self.on_device

        def lasting(var: Any) -> ir.Var:
            self._copies[twin := ir.clone(var)] = var
            return twin

        def renamed(expr: Any) -> ir.Expr:
            if type(expr) is not ir.Var or not is_followed(expr):
                return expr
            if expr not in names:
                names[expr] = lasting(expr)
                self._ages[names[expr]] = len(self._ages)
                done.append(ir.Assign(names[expr], expr))
            return names[expr]

        for statement in block:
            ir.rewrite(statement.args, renamed)
            var, value = getattr(statement, "var", None), next(iter(statement.args), None)
            if getattr(value, "primitive", None) is _CLASH:
                both = self.key(ir.Op(_STRETCHED, value.args, I32))  # type: ignore[union-attr]
                passed |= {var} if both in map(self.key, value.args) else set()  # type: ignore[union-attr]
            if type(statement) is ir.If and value in passed and not statement.blocks[1]:
                continue
            if statement.blocks:
                changed = ir.assignments([statement])
                kept = {x: y for x, y in names.items() if x not in changed}
                for inner in statement.blocks:
                    own = names if isinstance(statement, ir.If) else kept
                    self._simplify(inner, own | {var: var}, dict(known))
                names = kept
            elif var is not None and is_followed(var):
                statement.var = once = var if self._counts[var] == 1 else lasting(var)  # type: ignore[attr-defined]
                self._ages[once] = len(self._ages)
                done.append(statement := self._defined(statement, known))
                source = next(iter(statement.args), None) if type(statement) is ir.Assign else None
                is_copy = type(source) is ir.Var and is_followed(source)
                names[var] = source if is_copy else once
                done += [ir.Assign(var, names[var]).at(statement.span)] * (once is not var)
                continue
            done.append(statement)
        block[:] = done

    def _defined(self, statement: Any, known: dict[Any, Any]) -> ir.Stmt:
        var, value = statement.var, next(iter(statement.args), None)
        if isinstance(value, ir.View) and value.method == "zeroed":
            if type(model := self.made.get(value.args[0])) is ir.Alloc:
                statement = ir.Alloc(var, list(map(ir.copied, model.args)), zeroed=True).at(
                    statement.span
                )
        if type(statement) is ir.Alloc:
            self.made[var] = statement
            for length in (each for each in statement.args if type(each) is ir.Var):
                if length not in self.on_device:  # from here on it cannot be negative
                    known[self.key(ir.Op(MAX, [length, ir.integer(0)], I32))] = length
            return statement
        operands = [] if value is None else ir.variables([value])
        if all(x.type is I32 or is_array(x) for x in operands) and self.on_device.isdisjoint(
            operands
        ):
            if type(value := self._simplified(value)) is not ir.Var:
                self._note(var, value)
                for each in value.args if type(value) is ir.Op else ():
                    known.setdefault(self.key(each), each)
                if (earlier := known.setdefault(self.key(var), var)) is not var:
                    value = earlier
            statement.args = [value]
        return statement


def _filled(view: ir.View) -> list[Any]:
    """The pattern of a view that has no slices, with its operands in it."""
    operands = iter(view.args[1:])
    return [next(operands) if each == ir.View.OPERAND else each for each in view.pattern]


def _expanded(view: ir.View, with_ints: bool) -> list[Any]:
    """The parts of an index, with a whole slice for each axis that it leaves out."""
    parts = [*view.pattern, *[...] * (... not in view.pattern)]
    taken, at = sum(x is not None and x is not ... for x in parts), parts.index(...)
    parts[at : at + 1] = [_WHOLE] * (view.args[0].type.rank - taken)
    return [x for x in parts if with_ints or x is None or isinstance(x, slice)]
