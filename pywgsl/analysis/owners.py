"""Proves that no two threads of a `threads` loop update the same element.

Each index is worked out as a polynomial. Its *atoms* are the thread's number, quotients and
remainders of that, loop counters, and values that all threads share. An element has one owner if
its indices tell which thread it was.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from .. import ir
from ..language import operators as ops
from ..language.datatypes import I32, RecordType
from . import polynomials as poly
from .polynomials import Polynomial
from .ranges import ANY, Facts, find_ranges

THREAD = ("thread",)


class Counting(NamedTuple):
    """The atom for a loop's counter, which runs from 0 up to `stop`."""

    loop: ir.For
    stop: Any


def _varies(atom: Any) -> bool:
    return isinstance(atom, Counting) or (isinstance(atom, tuple) and atom[0] == "thread")


def _is_uniform(p: Polynomial | None) -> bool:
    return p is not None and not any(_varies(atom) for term in p for atom, _ in term)


def _is_never_negative(p: Polynomial) -> bool:
    """What the thread's number is divided by is a count, as `w` is in `y * w + x`."""
    atoms = {atom for term in p for atom, _ in term}
    own = {atom for atom in atoms if _varies(atom)}
    counts = {divisor for x in own if not isinstance(x, Counting) for _, divisor in x[1:]}
    return all(x > 0 for x in p.values()) and all(
        poly.frozen(poly.atom(x)) in counts for x in atoms - own
    )


def contended(entry: ir.Entry) -> set[ir.Array]:
    """The arrays with an `Update` for which there is no proof."""
    if isinstance(entry.count, ir.Const) and entry.count.value <= 1 and not entry.grouped:
        return set()
    walk = _Walk(entry, lambda node: isinstance(node, ir.Update))
    return {array for array, sites in walk.sites.items() if not _has_one_owner(sites)}


def word_owners(entry: ir.Entry) -> dict[ir.Array, int]:
    """For arrays of elements that share words: when no two threads store into one word.

    That holds if the array is contiguous, and each sub-array below so many axes is whole words.
    """

    def is_packed(node: Any) -> bool:
        stores = isinstance(node, (ir.Store, ir.Update)) and node.array.memory.space == "storage"
        return stores and (node.part or node.array.element).packed

    if any(isinstance(x, ir.Identify) and x.grouped for x in ir.reached(entry)):
        return {}
    found: dict[ir.Array, int] = {}
    for array, sites in _Walk(entry, is_packed).sites.items():
        rank, count = len(array.shape), 4 // array.element.nbytes * array.element.packed
        if not all(isinstance(each, tuple) and each for each in sites):
            continue
        axes = [k for k in range(rank + (not count)) if _has_one_owner([x[:k] for x in sites])]
        if count and not axes and (words := [_word_of(each, count) for each in sites]):
            if all(words) and _has_one_owner([x for each in words for x in each]):
                axes = [max(rank - 1, 1)]
        found |= {array: axes[0]} if axes else {}
    return found


def _word_of(indices: tuple[Any, ...], count: int) -> list[tuple[Any, ...]]:
    """The indices of the first and last word that a site can reach, at `count` elements a word."""
    if type(indices[-1]) is not dict or (parts := _split(indices[-1])) is None:
        return []
    least = most = indices[-1].get(frozenset(), 0)
    for counter, factor in parts[1].items():
        step, stop = poly.constant(factor), poly.constant(dict(counter.stop))
        if step is None or stop is None or step < 0:
            return []
        most += step * (stop - 1)
    rest = {k: x for k, x in indices[-1].items() if k and not any(a in parts[1] for a, _ in k)}
    if any(each % count for each in rest.values()):
        return []
    word = {term: coefficient // count for term, coefficient in rest.items()}
    return [(*indices[:-1], poly.add(word, poly.number(each // count))) for each in (least, most)]


class _Walk:
    def __init__(self, entry: ir.Entry, wanted: Callable[[Any], bool]) -> None:
        self.wanted = wanted
        self.entry, self.sites = entry, defaultdict[ir.Array, list[Any]](list)
        """For each wanted store, the polynomial of each index, or None where there is none."""
        self.updating: set[ir.Function] = set()
        for function in ir.functions(entry):
            nodes = (node for each in ir.statements(function.body) for node in (each, *each.args))
            if any(wanted(x) or getattr(x, "function", None) in self.updating for x in nodes):
                self.updating.add(function)
        if entry in self.updating:
            # A loop that accumulates calls its body for each iteration.
            body = next((each for each in self.updating if each.is_iteration), entry)
            self.function(
                body, {entry.index if body is entry else body.params[0]: poly.atom(THREAD)}
            )

    @functools.cached_property
    def facts(self) -> Facts:
        return find_ranges(self.entry)

    def function(self, function: ir.Function, known: dict[ir.Expr, Any]) -> Any:
        counts, results = ir.assignments(function.body), []
        known = {param: poly.atom(param) for param in self.entry.params} | known
        for statement in ir.statements(function.body):
            args = [self.value(arg, known) for arg in statement.args]
            if isinstance(statement, ir.Assign):
                known[statement.var] = args[0] if counts[statement.var] == 1 else None
            elif isinstance(statement, ir.For):
                known[statement.var] = self.counter(statement, *args)
            elif isinstance(statement, (ir.Update, ir.Store)) and self.wanted(statement):
                self.sites[statement.array].append(args[0])
            elif isinstance(statement, ir.Return):
                results += args
        return results[0] if len(results) == 1 else None

    def counter(self, loop: ir.For, start: Any, stop: Any, step: Any) -> Polynomial | None:
        if (
            None in (start, stop)
            or step != poly.number(1)
            or not _is_uniform(length := poly.add(stop, start, -1))
        ):
            return None
        return poly.add(start, poly.atom(Counting(loop, poly.frozen(length))))

    def value(self, expr: ir.Expr, known: dict[ir.Expr, Any]) -> Any:
        """A polynomial; a tuple of them for a position or a record; or None."""
        if isinstance(expr, (ir.Var, ir.Const)):
            is_int = isinstance(expr, ir.Const) and expr.type is I32
            return poly.number(cast(ir.Const, expr).value) if is_int else known.get(expr)
        args = [self.value(arg, known) for arg in expr.args]
        if isinstance(expr, ir.Call):
            wanted = (
                expr.function in self.updating
                or expr.type is I32
                or isinstance(expr.type, RecordType)
            )
            given: Any = zip(expr.function.params, args, strict=True)
            return self.function(expr.function, dict(given)) if wanted else None
        if isinstance(expr, ir.Position):
            start = args[0] if isinstance(args[0], tuple) else (None,) * expr.axis
            return (*start, *args[1:])
        if isinstance(expr, ir.Inside):
            return args[0]
        if isinstance(expr, ir.Construct):
            return tuple(args) if isinstance(expr.type, RecordType) else None
        if isinstance(expr, ir.Member):
            return args[0][expr.positions[0]] if isinstance(args[0], tuple) else None
        if isinstance(expr, ir.Index):  # a negative index and a positive one may be the same
            plain = args[0] is not None and _is_never_negative(args[0])
            low, high = (0, 0) if plain else self.facts.get(expr, [ANY])[0]
            return args[0] if low >= 0 else None if high >= 0 or None in args else poly.add(*args)
        if (
            not isinstance(expr, ir.Op)
            or expr.type is not I32
            or not all(type(x) is dict for x in args)
        ):
            return None
        return self.operation(expr.primitive, args)

    def operation(self, primitive: Any, args: list[Polynomial]) -> Polynomial | None:
        if primitive in (ops.ADD, ops.SUBTRACT, ops.NEGATE):
            left, right = [{}, *args][-2:]
            return poly.add(left, right, 1 if primitive is ops.ADD else -1)
        if primitive is ops.MULTIPLY and len(args[0]) * len(args[1]) <= 16:
            return poly.product(*args)
        if all(map(_is_uniform, args)):
            return poly.atom(("uniform", primitive, *map(poly.frozen, args)))
        halves = {ops.QUOTIENT: "//", ops.FLOOR_DIV: "//", ops.REMAINDER: "%", ops.FLOOR_MOD: "%"}
        if primitive in halves and _is_uniform(args[1]) and len(args[0]) == 1:
            whole = next(iter(next(iter(args[0]))))[0]
            if args[0] == poly.atom(whole) and not isinstance(whole, Counting):
                return poly.atom((*whole, (halves[primitive], poly.frozen(args[1]))))
        return None


def _has_one_owner(sites: list[Any]) -> bool:
    if not all(isinstance(each, tuple) for each in sites):
        return False
    told = {atom for indices in zip(*sites, strict=True) for atom in _told_by(indices)}

    def is_told(whole: tuple[Any, ...]) -> bool:
        divisors = {x[len(whole)][1] for x in told if x[: len(whole)] == whole != x}
        return whole in told or any(
            all(is_told((*whole, (half, d))) for half in ("//", "%")) for d in divisors
        )

    return is_told(THREAD)


def _told_by(indices: Sequence[Any]) -> list[Any]:
    """The thread's atoms that can be read back from an index, whichever of these made it."""
    if not all(type(each) is dict for each in indices) or None in (
        parts := list(map(_split, indices))
    ):
        return []
    factors, _, rest = parts[0]  # type: ignore[misc]
    spread: list[Polynomial] = []
    """How far each index may lie above the first one's least value."""
    for others, counters, remainder in parts:  # type: ignore[misc]
        if others != factors or poly.constant(least := poly.add(remainder, rest, -1)) is None:
            return []
        most = least
        for counter, factor in counters.items():
            if (poly.constant(factor) or 0) <= 0:
                return []
            most = poly.add(
                most, poly.product(factor, poly.add(dict(counter.stop), poly.number(1), -1))
            )
        spread += least, most
    numbers = [poly.constant(each) for each in spread]
    widths = {
        poly.frozen(poly.add(each, poly.number(1)))
        for each in spread
        if poly.constant(each) is None
    }
    if len(widths) > 1 or (widths and any(numbers)):
        return []
    reach = dict(widths.pop()) if widths else poly.number(max(numbers) - min(numbers) + 1)  # type: ignore[operator,type-var]
    # Like the digits of a number, each atom has to step over all that those below it can add.
    remaining = dict(factors)
    while remaining:
        fits = [x for x, factor in remaining.items() if _steps_over(factor, reach)]
        atom = min(
            fits,
            key=lambda x: (x[-1][0] != "%", poly.constant(remaining[x]) or 2**40),
            default=None,
        )
        if atom is None or (len(remaining) > 1 and atom[-1][0] != "%"):
            return []
        factor = remaining.pop(atom)
        reach = poly.product(factor, dict(atom[-1][1])) if remaining else {}
    return list(factors)


def _steps_over(factor: Polynomial, reach: Polynomial) -> bool:
    step, span = poly.constant(factor), poly.constant(reach)
    return factor == reach if step is None or span is None else abs(step) >= span > 0


def _split(
    index: Polynomial,
) -> tuple[dict[Any, Polynomial], dict[Any, Polynomial], Polynomial] | None:
    """The factor of each of the thread's atoms, that of each counter, and the rest."""
    own: tuple[dict[Any, Polynomial], dict[Any, Polynomial]] = {}, {}
    rest = {}
    for term, coefficient in index.items():
        varying = [pair for pair in term if _varies(pair[0])]
        if sum(power for _, power in varying) > 1:
            return None
        if not varying:
            rest[term] = coefficient
            continue
        factors = own[isinstance(atom := varying[0][0], Counting)]
        factors[atom] = poly.add(factors.get(atom, {}), {term - {*varying}: coefficient})
    return *own, rest
