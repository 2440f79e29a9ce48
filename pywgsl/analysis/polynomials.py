"""Integers as polynomials in *atoms*, which may be anything that can be hashed."""

from __future__ import annotations

import itertools
from typing import Any

Polynomial = dict[frozenset[tuple[Any, int]], int]
"""For each product, as pairs of an atom and its power, the coefficient."""


def frozen(p: Polynomial) -> Any:
    return frozenset(p.items())


def atom(value: Any) -> Polynomial:
    return {frozenset([(value, 1)]): 1}


def number(value: int) -> Polynomial:
    return {frozenset(): value} if value else {}


def constant(p: Polynomial) -> int | None:
    return p.get(frozenset(), 0) if p.keys() <= {frozenset()} else None


def add(a: Polynomial, b: Polynomial, sign: int = 1) -> Polynomial:
    terms = {key: a.get(key, 0) + sign * b.get(key, 0) for key in a | b}
    return {key: value for key, value in terms.items() if value}


def product(a: Polynomial, b: Polynomial) -> Polynomial:
    terms: Polynomial = {}
    for (left, x), (right, y) in itertools.product(a.items(), b.items()):
        powers = dict(left)
        for each, power in right:
            powers[each] = powers.get(each, 0) + power
        key = frozenset(powers.items())
        terms[key] = terms.get(key, 0) + x * y
    return {key: value for key, value in terms.items() if value}
