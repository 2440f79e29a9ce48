"""Generates unrolled loops, lists and named constants, which the plain translation puts back.

Rounds are alike more often than not, and sometimes differ in one place. All numbers are small and
whole, so f32 holds them exactly.
"""

import itertools
import random

import numpy as np

import pywgsl
from pywgsl.selftest.loops import nested

from ..support import load_module
from .forms import in_form

THREADS, COLUMNS = 9, 8
AROUND = """\
from typing import NamedTuple

TILE, HALF, SCALE = 3, 2, 2.0
WEIGHTS = (1, 2, 1)
SIGNED = (0, -1, 1)
TABLE = ((1, 0, 2), (3, 0, -4))

class Pair(NamedTuple):
    first: int
    second: int

def fetch(a, i, k):
    return int(a[i, k]) if 0 <= k < a.shape[1] else 0

def dotted(values, factors):
    return sum(value * factor for value, factor in zip(values, factors)) % 53

def spread(value):
    return [value + k for k in range(TILE)]
"""


class _Writer:
    def __init__(self, seed):
        self.random, self.labels = random.Random(seed), itertools.count()

    def pick(self, *options):
        return self.random.choice(options)

    def place(self, counters):
        """A position in a list of three."""
        known = [x for x in counters if x[0] == "k"]
        return self.pick("0", "-1", *known, *known, *(f"2 - {x}" for x in known))

    def number(self, counters, depth=2):
        k, at = self.pick("1", *counters, *counters), self.place(counters)
        if depth == 0 or self.random.random() < 0.25:
            return self.pick(
                *("t", "u", "i", "s", k, k, "TILE", "(TILE * HALF - 1)", f"WEIGHTS[{at}]"),
                *(f"row[{at}]", f"row[{at}]", f"grid[{at}][{self.place(counters)}]"),
                *(f"int(a[i, {at}])", f"fetch(a, i, s + {k})", f"pairs[{at}].second", "int(f)"),
            )
        p, q = (self.number(counters, depth - 1) for _ in range(2))
        return self.pick(
            *(f"({p} + {q})", f"({p} - {q})", f"({p} + {k})", f"({p} - {k})", f"({k} - {p})"),
            *(f"{k} * {p}", f"{p} * SIGNED[{at}]", f"({p} * {q} % 31)", f"max({p}, {q})"),
            *(f"({p} // HALF * HALF + {p} % HALF)", f"({p} if {self.test(counters)} else {q})"),
            f"fetch(a, i, {p} % 9 + {k} * 2)",
            f"row[{p} % 3]",
            self.pick(f"SIGNED[{p} % 3]", *(f"TABLE[{p} % 2][{x}]" for x in (at, f"{q} % 3"))),
            f"dotted(row, {self.pick('WEIGHTS', f'grid[{at}]', f'spread({p})')})",
        )

    def test(self, counters):
        p, q = (self.number(counters, 0) for _ in range(2))
        k = self.pick("s", *counters)
        return self.pick(f"{p} < {q}", f"{p} % 2 == 0", f"{k} == 1", f"0 <= i + {k} < s")

    def statement(self, depth, counters, jumps):
        kind, k = self.random.randrange(16 if depth else 10), f"k{next(self.labels)}"
        value, at = self.number(counters), self.place(counters)
        item = f"{self.number((*counters, k))} % 43"
        if kind < 4:
            return self.pick(
                *(f"{x} {y}= {value} % 41" for x in "tu" for y in ("", "+", "+", "-")),
                f"t, u = u, {value} % 41",
                f"f = f % 16 * SCALE + {value} % 7",
                "u = t",
            )
        if kind < 6:
            return self.pick(
                f"row = [{value} % 41 if {k} == {at} else row[{k}] for {k} in range(3)]",
                f"row = [(row[{k}] + {item}) % 47 for {k} in range(3)]",
                f"grid = [[grid[{k}][j] + {item} for j in range(3)] for {k} in range(3)]",
                f"row = [row[{at}], *row[:2]]",
            )
        if kind < 8:
            return self.pick(
                f"row = [{item} for {k} in range(TILE)]",
                f"t = sum({item} for {k} in range(3))",
                f"u += sum(({item} for {k} in range(3) for _ in range(2)), {self.pick(0, 't')})",
                f"t = int(sum(f * ({self.number((*counters, 'w'))} % 43) for w in range(5))) % 41",
                f"u = max({item} for {k} in range(3) if {k} != {self.pick(1, 5)})",
                f"grid = [[{item} + j * t for j in range(3)] for {k} in range(3)]",
                f"pairs = [Pair({k}, {item}) for {k} in range(3)]",
                f"row = spread({value} % 41)",
            )
        if kind == 8:
            return f"out[i, {self.pick(at, f'{value} % {COLUMNS}')}] += {value} % 41"
        if kind == 9:
            return nested(f"if {self.test(counters)}:", [self.pick("u += 1", *jumps)])
        if kind == 10:
            heads = (f"if {self.test(counters)}:", "else:")[: self.pick(1, 2)]
            return "\n".join(nested(x, self.block(depth - 1, counters, jumps)) for x in heads)
        w = k.replace("k", "w")
        head, names = self.pick(
            *[(f"{k} in unroll(range(TILE))", [k])] * 3,
            (f"{k} in unroll(range(2, -1, -1))", [k]),
            (f"{k} in (2, 0)", [k]),
            (f"{w} in (-1, 0, 1)", [w]),
            (f"{w} in (t, u, s)", [w]),
            (f"{w} in tuple(row)", [w]),
            (f"{k}, {w} in enumerate({self.pick('WEIGHTS', 'SIGNED', 'spread(t)')})", [k, w]),
            (f"{w} in range(s % 3)", [w]),
        )
        body = self.block(depth - 1, (*counters, *names), ("break", "continue"))
        return nested(f"for {head}:", body)

    def block(self, depth, counters, jumps):
        return [self.statement(depth, counters, jumps) for _ in range(self.pick(1, 1, 2, 3))]

    def source(self):
        body = [
            f"t, u, f = {self.pick('0', '1', 'i')}, {self.pick('0', 's')}, 0.0",
            f"row = {self.pick('[0] * 3', '[int(a[i, k]) for k in range(3)]', 'spread(i)')}",
            f"grid = [[{self.pick('0', 's + j * k')} for j in range(3)] for k in range(3)]",
            "pairs = [Pair(k, i * k) for k in range(3)]",
            *(each for _ in range(3) for each in self.block(2, (), ())),
            "out[i, 0] += t + 3 * u + int(f) + pairs[1].second",
            "for k in unroll(range(3)):\n    out[i, k + 1] += row[k] + dotted(grid[k], WEIGHTS)",
        ]
        loop = nested("for i in threads(len(a)):", body)
        return f"{AROUND}\n{nested('def fuzzed(a, out, s):', [loop])}\n"


def source_of(seed):
    return _Writer(seed).source()


def check(seed, devices, folder):
    """Returns how many threads were compared, and the plain WGSL."""
    source, numbers = source_of(seed), np.random.default_rng(seed)
    a, wanted = numbers.integers(-9, 30, (2, THREADS, COLUMNS), np.int32)
    before, s = wanted.copy(), int(numbers.integers(0, 9))
    exec(source, scope := {"threads": range, "unroll": iter, "__name__": __name__})
    scope["fuzzed"](a, wanted, s)
    function = load_module(folder / f"fuzzed_{seed}.py", f"from pywgsl import *\n{source}").fuzzed
    for form, device in (*(("tuned", each) for each in devices), ("plain", devices[0])):
        kernel = pywgsl.kernel(function)
        with pywgsl.use_device(device), in_form(form):
            kernel(a, found := before.copy(), s)
        np.testing.assert_array_equal(found, wanted, f"{form} {seed} on {device}")
    array = pywgsl.Array2D[pywgsl.i32]
    return THREADS, kernel.specialize(a=array, out=array, s=int).wgsl
