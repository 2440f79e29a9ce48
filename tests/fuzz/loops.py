"""Generates loops that provoke the tuning passes, and compares tuned, plain and CPython.

An iteration stores only at its own point, and changes the bins by one commutative operation, so no
threads race. All numbers are small and whole, which f32 holds exactly in any order of sums.
"""

import itertools
import math
import operator
import random
from unittest import mock

import numpy as np

import pywgsl
from pywgsl.ir.target import Target
from pywgsl.jit import launch
from pywgsl.stdlib import tuning

from ..support import load_module
from .whole import _nested

COMBINE = {"add": operator.add, "min": min, "max": max}
COMBINE |= {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
ELEMENTS = [np.float32] * 5 + [np.int32] * 3 + [np.uint32, np.uint8, np.int16, np.float16, bool]
LENGTHS = (0, 1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 33, 67, 259, 1031)
NAMES = "a", "v", "out", "other", "bins", "more"
FORMS = {
    "plain": {"tuned": False},
    "tuned": {},
    "tuned for a browser": {"subgroups": False, "float_atomics": False, "halves": False},
}


class _Writer:
    def __init__(self, seed):
        self.random, self.labels, self.helpers = random.Random(seed), itertools.count(), []
        self.rank = self.pick(1, 1, 1, 2, 2, 3)
        self.axes = ["z", "y", "x"][-self.rank :]
        self.point = ", ".join(self.axes)
        self.in_place, self.bins_overlap = self.chance(0.15), self.chance(0.2)
        self.kinds = [self.pick("add", "add", "add", *COMBINE) for _ in range(2)]
        self.kinds[1] = self.kinds[0] if self.bins_overlap else self.kinds[1]
        self.types = {name: self.pick(*ELEMENTS) for name in NAMES[:4]}
        counted = (
            np.int32,
            np.uint32,
            *[np.float32] * 2 * ({*self.kinds} <= {"add", "min", "max"}),
        )
        self.types |= dict.fromkeys(NAMES[4:], self.pick(*counted))
        self.types["a"] = self.types["out" if self.in_place else "a"]
        self.writes = self.pick(*[["store"]] * 3, ["atomic"], ["atomic"], ["store", "atomic"])
        self.reduces = self.chance(0.1)

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, share):
        return self.random.random() < share

    def load(self, counters):
        if self.chance(0.5):
            return f"int(a[{self.point}])"
        index = self.pick("0", "-1", "s", "x", "x // 32", self.axes[0], *counters, *counters)
        if self.chance(0.15):
            self.helpers.append("def item(v, k):\n    return int(v[k % len(v)])")
            return f"item(v, {index})"
        return f"int(v[({index}) % len(v)])" if index not in ("0", "-1") else f"int(v[{index}])"

    def number(self, counters, depth=2):
        if depth == 0 or self.chance(0.3):
            names = (*self.axes, "s", "t", "t", str(self.random.randint(-3, 9)), *counters)
            return self.load(counters) if self.chance(0.5) else self.pick(*names)
        p, q = (self.number(counters, depth - 1) for _ in range(2))
        return self.pick(
            f"({p} + {q})",
            f"({p} - {q})",
            f"({p} % 7 * {q} % 31)",
            f"max({p}, {q})",
            f"({p} // {self.pick(2, 3)})",
            f"({p} if {self.test(counters)} else {q})",
            f"(3, 1, 4)[{p} % 3]",
        )

    def test(self, counters):
        axis, k = self.pick(*self.axes), self.pick("s", *counters, *counters)
        p, q = (self.number(counters, 0) for _ in range(2))
        return self.pick(
            f"{axis} > {self.pick(0, 1, 5)}",
            f"0 < {axis} < {axis}_count - 1",
            f"{axis} % 3 == 0",
            f"{k} {self.pick('<', '==', '!=', '>=')} {self.pick(0, 1, 2)}",
            f"{p} < {q}",
            f"{p} > 2 {self.pick('and', 'or')} {q} < 9",
        )

    def stencil(self, counters):
        shifts = (self.pick("0", "0", "1", "-1", "2", *counters, *counters) for _ in self.axes)
        moved = [
            x if shift == "0" else f"{x} + {shift}"
            for x, shift in zip(self.axes, shifts, strict=True)
        ]
        if self.in_place:
            return f"t += {self.load(counters)}"
        pairs = list(zip(moved, self.axes, strict=True))
        if self.chance(0.3):
            return f"t += int(a[{', '.join(f'min(max({x}, 0), {n}_count - 1)' for x, n in pairs)}])"
        inside = " and ".join(f"0 <= {x} < {n}_count" for x, n in pairs)
        return _nested(f"if {inside}:", [f"t += int(a[{', '.join(moved)}])"])

    def write(self, counters):
        value = f"{self.number(counters)} % 23"
        if self.pick(*self.writes) == "store":
            name = self.pick("out", "out", "other")
            own = f"{name}[{self.point}]"
            if self.types[name] is bool:
                return f"{own} = {value} > 9"
            if self.types[name] is np.uint32:
                return f"{own} = u32({value})"
            sums = [f"{own} += {value}"] * (self.types[name] in (np.float32, np.int32))
            return self.pick(f"{own} = {value}", f"{own} = (int({own}) + {value}) % 50", *sums)
        which = self.pick(0, 0, 1)
        name, kind = NAMES[4 + which], self.kinds[which]
        index = self.pick("0", "s", "x // 32", self.number(counters, 1), *self.axes, *counters)
        index = "0" if index == "0" else f"({index}) % len({name})"
        value = f"u32({value})" if self.types[name] is np.uint32 else value
        symbol = {"add": "+", "and": "&", "or": "|", "xor": "^"}.get(kind)
        if symbol and self.chance(0.5):
            return f"{name}[{index}] {symbol}= {value}"
        return f"atomic_{kind}({name}, {index}, {value})"

    def statement(self, depth, counters, jumps):
        kind = self.random.randrange(11 if depth else 7)
        if kind < 3:
            return self.write(counters)
        if kind < 5:
            return self.stencil(counters)
        if kind == 5:
            return f"t = {self.number(counters)} % 41"
        if kind == 6:
            return _nested(f"if {self.test(counters)}:", [self.pick(*jumps)])
        if kind == 7:
            heads = (f"if {self.test(counters)}:", "else:")[: self.pick(1, 2)]
            return "\n".join(_nested(x, self.block(depth - 1, counters, jumps)) for x in heads)
        k = f"k{next(self.labels)}"
        body = self.block(depth - 1, (*counters, k), ("break", "continue"))
        if kind == 8 and self.chance(0.5):
            return f"{k} = -1\n" + _nested(f"while {k} < x % 11:", [f"{k} += 1", *body])
        short = ("2", "3", "-1, 2", "2, -1, -1", "0")
        long = ("s", "s", "1, s + 9, 2", "x % 10", "s, 3", "35")
        return _nested(
            f"for {k} in range({self.pick(*short, *long[: 6 - 3 * len(counters)])}):", body
        )

    def block(self, depth, counters, jumps):
        return [self.statement(depth, counters, jumps) for _ in range(self.pick(1, 1, 2, 3))]

    def source(self):
        counts = [f"{axis}_count" for axis in self.axes]
        ranges = [
            self.pick(*[x] * 8, f"range(1, {x} - 1)", f"range({x} - 1, -1, -2)") for x in counts
        ]
        body = ["t = 1", *self.block(self.pick(0, 1, 1, 2), (), ("continue",)), self.write(())]
        body += ["total += t % 5"] * self.reduces
        size = self.pick("", "", ", size=3", ", size=32", ", size=64")
        main = [
            f"{', '.join(counts)}, = out.shape",
            "total = 0",
            _nested(f"for {self.point} in threads({', '.join(ranges)}{size}):", body),
            "return total",
        ]
        functions = [*set(self.helpers), _nested(f"def fuzzed({', '.join(NAMES)}, s):", main)]
        return "\n\n".join(functions) + "\n"

    def views(self):
        """For each argument its base array's number, and a function from that to the argument."""
        lengths = {name: self.pick(1, 3, 8, 40, 130, 2050, 4100) for name in ("v", "bins", "more")}
        ways = {x: self.pick(*[(0, 1)] * 6, (1, 1), (4, 1), (64, 1), (3, 2)) for x in NAMES}
        bases = {name: k for k, name in enumerate(NAMES)}
        if self.in_place:
            bases["a"], ways["a"] = bases["out"], ways["out"]
        if self.bins_overlap:
            bases["more"] = bases["bins"]
        if self.types["other"] is self.types["out"] and self.chance(0.2):
            bases["other"], ways["other"] = bases["out"], (4500, 1)
        shapes = []
        while len(shapes) < 3:
            shape = tuple(self.pick(*LENGTHS[len(shapes) > 0 :]) for _ in self.axes)
            shapes += [shape] * (math.prod(shape) <= (1100 if shapes else 100))

        def view(base, name, shape):
            own, (start, step) = (lengths[name],) if name in lengths else shape, ways[name]
            return base[start : start + step * math.prod(own) : step].reshape(own)

        return shapes, lambda arrays, shape: [view(arrays[bases[x]], x, shape) for x in NAMES]


def source_of(seed):
    return _Writer(seed).source()


def _atomic(combine):
    def update(array, index, value):
        array[index] = combine(int(array[index]), int(value))

    return update


def _in_form(form):
    """Launches that take several turns would else need millions of threads."""
    real = launch.target_for
    return mock.patch.object(
        launch, "target_for", lambda *args: real(*args)._replace(**{"tuned": True} | FORMS[form])
    ), mock.patch.object(tuning, "BUSY", 2)


def check(seed, devices, folder):
    """Returns how many iterations were compared, and the tuned WGSL for a browser."""
    writer, numbers = _Writer(seed), np.random.default_rng(seed)
    source, (shapes, views) = writer.source(), writer.views()
    scope = {f"atomic_{kind}": _atomic(combine) for kind, combine in COMBINE.items()}
    exec(source, scope := scope | {"threads": pywgsl.threads, "u32": np.uint32})
    function = load_module(folder / f"fuzzed_{seed}.py", f"from pywgsl import *\n\n{source}").fuzzed
    bases = [
        numbers.integers(0, 2 if x is bool else 30, 8300).astype(x) for x in writer.types.values()
    ]
    kernel, s = pywgsl.kernel(function), int(numbers.integers(0, 12))
    gpus = [each for each in devices if each != "sim"]
    for shape in shapes:
        total = scope["fuzzed"](*views(wanted := [x.copy() for x in bases], shape), s)
        for device, form in itertools.product(gpus, FORMS):
            target, turns = _in_form(form)
            with pywgsl.use_device(device), target, turns:
                for compiled in itertools.chain(*kernel._programs.values()):
                    for launcher in compiled.launchers.values():
                        launcher._placed.clear()
                found = list(map(pywgsl.asarray, bases))
                result = kernel._call((*views(found, shape), s), {})
            label = f"seed {seed}, {form} on {device}, for {shape}"
            for actual, values in zip((*found, result), (*wanted, total), strict=True):
                np.testing.assert_array_equal(actual, values, label)
    example = [*views(bases, shapes[-1]), s]
    return sum(map(math.prod, shapes)), kernel._example(Target(tuned=True), example).wgsl
