"""Joins maps over the same points that read the same arrays, such as several reductions."""

from __future__ import annotations

from ... import ir
from ..code import JUMPS, weight
from .loops import MOST_FOLDS, Nest
from .order import Order
from .producers import HEAVIEST
from .teams import after_folds

NEAR = 8
"""A launch looks for a sibling among so many that follow it."""


def join_siblings(order: Order, host: ir.Function) -> None:
    nests = [x for x in order.nests.values() if x.is_pure and x.entry.array_function]
    for position, first in enumerate(nests, 1):
        for second in nests[position : position + NEAR]:
            if _may_join(order, first, second):
                _join(first, second)
                second.entry.name = host.name
                order.remove(first)
                break


def _may_join(order: Order, first: Nest, second: Nest) -> bool:
    shapes, both = order.shapes, (first, second)
    grids = [[each.bounds[x] for x in each.point] for each in both]
    if grids[0] != grids[1] or bool(first.folds) != bool(second.folds):
        return False
    arrays = [[each.given[x] for x in each.arrays] for each in both]
    roots = [{shapes.chain(x)[0] for x in each} for each in arrays]
    later = (x for each in order.between(first, second) for x in order.touched_by(each))
    return (
        not roots[0].isdisjoint(roots[1])
        and not any(type(x) in JUMPS for x in ir.statements(order.between(first, second)))
        and all(type(shapes.made.get(x)) is ir.Alloc for x in first.written + second.written)
        and not shapes.overlap(first.written, [*arrays[1], *later])
        and not shapes.overlap(second.written, arrays[0])
        and order.may_read_later(first, second, arrays[0])
        and first.folds + second.folds <= MOST_FOLDS
        and weight(first.body) + weight(second.body) <= HEAVIEST
        and second.has_room(arrays[0] + arrays[1], first)
    )


def _join(first: Nest, second: Nest) -> None:
    made = second.taken_over(first, {each: first.given[each] for each in first.arrays})
    made |= zip(first.point, second.point, strict=True)
    body = ir.clone([*first.trivial(first.body), *first.body], made)
    second.put_first(body[: after_folds(body)], body[after_folds(body) :])
    second.before[:0], second.store = first.before, None
