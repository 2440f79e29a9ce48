"""Generates smooth programs on floats, and compares their derivatives with dual numbers in CPython.

No two threads race. A program is passed over if f32 could take another path than float64, or if its
numbers grow so far that rounding would hide a fault.
"""

import itertools
import random

import numpy as np

import pywgsl
from pywgsl.selftest.loops import nested

from ..gradients import duals
from ..gradients.compare import compare, like
from ..support import load_module

ARRAYS, NUMBERS, OWN = ("a", "b", "c"), ("s", "t"), ("u", "v", "w")
STATE = ", ".join(ARRAYS + NUMBERS)
COLUMNS = 3


class _Writer:
    def __init__(self, seed):
        self.random, self.helpers, self.labels = random.Random(seed), [], itertools.count()
        self.callable = []
        self.more = seed >= 10**6  # arrays with constant indices, and shared memory

    def pick(self, *options):
        return self.random.choice(options)

    def number(self, leaves, depth=2):
        if depth == 0 or self.random.random() < 0.2:
            return self.pick(*leaves, *leaves, f"{self.random.uniform(-1, 1):.2f}")
        x, y, z = (self.number(leaves, depth - 1) for _ in range(3))
        return self.pick(
            f"({x} + {y})",
            f"({x} - {y})",
            f"({x} * {y})",
            f"({x} * {y})",
            f"({x} / (1.0 + ({y}) ** 2))",
            f"math.{self.pick('sin', 'cos', 'tanh', 'atan')}({x})",
            f"math.{self.pick('sqrt', 'log')}(0.5 + ({x}) ** 2)",
            f"{self.pick('min', 'max')}({x}, {y} + 0.13)",
            f"abs({x} + 0.07)",
            f"({x} if {y} > {z} + 0.11 else {y})",
            f"select({x}, {y}, {z} > 0.09)",
            *(f"{name}({x}, {y})[{self.pick(0, 1)}]" for name in self.callable),
        )

    def test(self, leaves, counters):
        whole = f"({self.pick(*counters)} + {self.pick(*counters, 1)}) % {self.pick(2, 3)} == 0"
        real = f"{self.number(leaves, 1)} > {self.random.uniform(-0.5, 0.5):.3f}"
        return self.pick(whole, real, real, f"{whole} or {real}", f"{real} and not {whole}")

    def serial(self, depth, places, counters, jumps, effects):
        """A block of one thread. `places(counters)` gives what it may read, and may assign."""
        lines = []
        for _ in range(self.random.randint(1, 3)):
            leaves, targets = places(counters)
            kind, value, label = (
                self.random.randrange(9 if depth else 5),
                self.number(leaves),
                next(self.labels),
            )
            test, counter = self.test(leaves, counters), f"k{label}"
            looped = (*(x for x in jumps if x.startswith("return")), "break", "continue")
            if kind < 3:
                how = self.pick("= math.sin({})", "= 0.5 * {}", "+= 0.3 * {}", "-= 0.3 * {}")
                how = self.pick(how, how, "*= math.cos({})")
                lines.append(f"{self.pick(*targets)} {how.format(value)}")
            elif kind == 3:
                lines.append(self.pick("u, v = v, u", *effects * 2).format(value))
            elif kind == 4:
                lines.append(nested(f"if {test}:", [self.pick(*jumps)]))
            elif kind == 5:
                arms = (self.serial(depth - 1, places, counters, jumps, effects) for _ in range(2))
                lines.append("\n".join(map(nested, (f"if {test}:", "else:"), arms)))
            else:
                body = self.serial(depth - 1, places, (*counters, counter), looped, effects)
                if kind == 6:
                    head = f"{counter} = 0\nwhile {counter} < 3 and ({test}):"
                    lines.append(nested(head, [f"{counter} += 1", *body]))
                    continue
                count = self.pick(
                    "3", f"{self.pick(*counters)} % 4", "5, 0, -2", f"1, {counters[0]} + 1"
                )
                items = self.pick(*[f"range({count})"] * 4, "unroll(range(2))")
                lines.append(nested(f"for {counter} in {items}:", body))
        return lines

    def helper(self):
        name = f"pair{next(self.labels)}"
        body = self.serial(2, lambda _: (OWN, OWN), ("j",), ("return v * w, u",), ())
        self.helpers.append(
            nested(f"def {name}(u, v):", ["w, j = u * v, 1 + (u > 0.21)", *body, "return u, v + w"])
        )
        self.callable.append(name)

    def loop(self):
        written, added, read = self.random.sample(ARRAYS, 3)
        total, other = self.random.sample(NUMBERS, 2)
        scatters, has_local = (self.random.random() < 0.4 for _ in range(2))
        fixed_indices, grouped = (self.more and self.random.random() < x for x in (0.5, 0.25))
        scatters &= not grouped  # in a `workgroups` loop, `+=` is a load and a store

        def places(counters):
            def at():
                return self.pick(0, -1, *(f"{x} % {COLUMNS}" for x in counters))

            def element():
                return [f"own[{self.pick(0, -1) if fixed_indices else at()}]"] * has_local

            row = self.pick("i", "i - 1", f"(i + {counters[-1]}) % n", 0)
            targets = [*OWN, *[f"{written}[i, {at()}]"] * 2, *element() * 2]
            leaves = [*OWN, other, f"{read}[{row}, {at()}]", *element()]
            leaves += [f"{written}[i, {at()}]"] * reads_back + [f"{added}[i, {at()}]"] * (
                not scatters
            )
            return leaves, targets

        reads_back = self.random.random() < 0.4
        reduction = self.pick(
            *(f"{total} {x}= 0.2 * {{}}" for x in "++-"),
            f"{total} *= math.cos({{}})",
            f"{total} = max({total}, {{}} + 0.017 * i)",
        )
        effects = [reduction, *[f"{added}[(i * 2) % n, i % 2] += 0.2 * {{}}"] * scatters]
        body = [f"u, v, w = {read}[i, 0], {other}, {read}[i, 1] * 0.5"]
        body += [f"own = {'shared' if grouped else 'local'}(f32, {COLUMNS})"] * has_local
        body += self.serial(2, places, ("i",), ("continue",), effects)
        body.append(
            self.pick(f"{written}[i, 1] = {{}}", *effects).format(self.number(places(("i",))[0]))
        )
        threads = f"threads({self.pick('n', 'n', 'range(1, n)')})"
        return nested(f"for i in {'workgroups(n, size=1)' if grouped else threads}:", body)

    def statement(self, depth, in_loop):
        x, y, _ = self.random.sample(ARRAYS, 3)
        v, w = self.random.sample(NUMBERS, 2)
        leaves = (*NUMBERS, f"{x}[0, 1]", f"{y}[-1, 0]")
        value, test = self.number(leaves, 1), self.test(leaves, ("n", "m"))
        kind, label = self.random.randrange(10 if depth else 6), next(self.labels)
        if kind < 3:
            return self.loop()
        if kind == 3:
            return self.pick(
                f"{v} = math.sin({value})",
                f"{v}, {w} = {w}, {v}",
                f"{x}[0, 1] = {value}",
                f"{x}[-1, 0] *= {v}",
            )
        if kind == 4:
            return self.pick(
                f"{x}, {y} = {y}, {x}",
                f"{x} = {x}[::-1]",
                f"{x} = zeros_like({y})\n{x}[1:] = {y}[:-1]",
                f"{x}[1:] = {x}[:-1]",
                f"{x}[:, 1] = {v}",
                f"{x}[...] = {y}[0]",
                f"{x}, {y} = ({y}, {x}) if {test} else ({x}, {y})",
            )
        if kind == 5:
            return nested(
                f"if {test}:", [self.pick(f"return {STATE}", *("break", "continue") * 2 * in_loop)]
            )
        if kind == 6:
            arms = (self.block(depth - 1, in_loop, 2) for _ in range(2))
            return "\n".join(map(nested, (f"if {test}:", "else:"), arms))
        body = self.block(depth - 1, True, 3)
        if kind == 7:
            head = f"h{label} = 0\nwhile h{label} < 3 and ({test}):"
            return nested(head, [f"h{label} += 1", *body])
        return nested(f"for h{label} in range({self.pick(2, 'm')}):", body)

    def block(self, depth, in_loop, most):
        return [self.statement(depth, in_loop) for _ in range(self.random.randint(1, most))]


def source_of(seed):
    """A third are one parallel loop, a third have host code, and the rest only compute numbers."""
    writer = _Writer(seed)
    if seed % 3 == 2 or writer.random.random() < 0.3:
        writer.helper()
    if seed % 3 == 2:
        body = [
            nested(
                "for i in threads(n):",
                [f"a[i, 0], a[i, 1] = {writer.callable[0]}(b[i, 0], c[i, 1])"],
            )
        ]
        body.append(f"s, t = {writer.callable[0]}(s, t)")
    else:
        body = writer.block(2, False, 2) if seed % 3 else [writer.loop()]
    main = nested(f"def f({STATE}, m):", ["n = len(a)", *body, f"return {STATE}"])
    return "\n\n".join([*writer.helpers, main]) + "\n"


def check(seed, devices, folder):
    """Returns how many threads a loop has, and the portable WGSL; or 0 and None."""
    source, numbers = source_of(seed), np.random.default_rng(seed)
    for _ in range(3):
        length = int(numbers.integers(2, 5))
        arrays = numbers.uniform(-1, 1, (3, length, COLUMNS)).astype(np.float32)
        args = (
            *arrays,
            *numbers.uniform(-1, 1, 2).astype(np.float32).tolist(),
            int(numbers.integers(6)),
        )
        try:
            _, *slopes = duals.derivatives(source, args, like(args, np.random.default_rng(0)))
        except duals.NearKink:
            continue
        if duals.Dual.largest < 30 and np.abs(slopes).max() < 100:
            break
    else:
        return 0, None
    module = load_module(
        folder / f"fuzzed_{seed}.py", f"import math\nfrom pywgsl import *\n\n{source}{_LOSS}"
    )
    try:
        for device in devices:
            with pywgsl.use_device(device):
                compare(module.f, source, args, second=seed % 10 == 0, tolerance=2e-4)
        # This also compiles the launches that the calls above did not reach.
        return length, pywgsl.grad(module.loss, (0, 1, 2, 3, 4)).wgsl if seed % 5 == 0 else ""
    except pywgsl.CompileError as error:
        if not any(each in str(error) for each in _REFUSALS):
            raise
        return 0, None


_REFUSALS = "each element would take a launch", "its gradient needs all threads"
"""Limits that the manual states, and that a few random programs pass."""

_LOSS = f"""
def loss(a: Array2D[f32], b: Array2D[f32], c: Array2D[f32], s: float, t: float, m: int):
    {STATE} = f({STATE}, m)
    return a[0, 1] + b[0, 1] + c[0, 1] + s + t
"""
