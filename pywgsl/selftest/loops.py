"""Generates loops that provoke the tuning passes, and compares their results with CPython's.

An iteration stores only at its own point, and changes the bins by one commutative operation, so no
threads race. All numbers are small and whole, which f32 holds exactly in any order of sums.
"""

import itertools
import math
import operator
import random
import runpy
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import Kernel, asarray, kernel, threads

Names = tuple[str, ...]
Shape = tuple[int, ...]
COMBINE: dict[str, Any] = {"add": operator.add, "min": min, "max": max}
COMBINE |= {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
ELEMENTS = [np.float32] * 5 + [np.int32] * 3 + [np.uint32, np.uint8, np.int16, np.float16, bool]
LENGTHS = (0, 1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 33, 67, 259, 1031)
NAMES = "a", "v", "out", "other", "bins", "more"


def nested(head: str, body: Sequence[str]) -> str:
    return head + "\n" + textwrap.indent("\n".join(body), "    ")


class Writer:
    def __init__(self, seed: int) -> None:
        self.random, self.labels = random.Random(seed), itertools.count()
        self.helpers: list[str] = []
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

    def pick(self, *options: Any) -> Any:
        return self.random.choice(options)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def load(self, counters: Names) -> str:
        if self.chance(0.5):
            return f"int(a[{self.point}])"
        index = self.pick("0", "-1", "s", "x", "x // 32", self.axes[0], *counters, *counters)
        if self.chance(0.15):
            self.helpers.append("def item(v, k):\n    return int(v[k % len(v)])")
            return f"item(v, {index})"
        return f"int(v[({index}) % len(v)])" if index not in ("0", "-1") else f"int(v[{index}])"

    def number(self, counters: Names, depth: int = 2) -> str:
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

    def test(self, counters: Names) -> str:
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

    def stencil(self, counters: Names) -> str:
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
        return nested(f"if {inside}:", [f"t += int(a[{', '.join(moved)}])"])

    def write(self, counters: Names) -> str:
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

    def statement(self, depth: int, counters: Names, jumps: Names) -> str:
        kind = self.random.randrange(11 if depth else 7)
        if kind < 3:
            return self.write(counters)
        if kind < 5:
            return self.stencil(counters)
        if kind == 5:
            return f"t = {self.number(counters)} % 41"
        if kind == 6:
            return nested(f"if {self.test(counters)}:", [self.pick(*jumps)])
        if kind == 7:
            heads = (f"if {self.test(counters)}:", "else:")[: self.pick(1, 2)]
            return "\n".join(nested(x, self.block(depth - 1, counters, jumps)) for x in heads)
        k = f"k{next(self.labels)}"
        body = self.block(depth - 1, (*counters, k), ("break", "continue"))
        if kind == 8 and self.chance(0.5):
            return f"{k} = -1\n" + nested(f"while {k} < x % 11:", [f"{k} += 1", *body])
        short = ("2", "3", "-1, 2", "2, -1, -1", "0")
        long = ("s", "s", "1, s + 9, 2", "x % 10", "s, 3", "35")
        return nested(
            f"for {k} in range({self.pick(*short, *long[: 6 - 3 * len(counters)])}):", body
        )

    def block(self, depth: int, counters: Names, jumps: Names) -> list[str]:
        return [self.statement(depth, counters, jumps) for _ in range(self.pick(1, 1, 2, 3))]

    def source(self) -> str:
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
            nested(f"for {self.point} in threads({', '.join(ranges)}{size}):", body),
            "return total",
        ]
        functions = [*set(self.helpers), nested(f"def fuzzed({', '.join(NAMES)}, s):", main)]
        return "\n\n".join(functions) + "\n"

    def views(self) -> tuple[list[Shape], Callable[[list[Any], Shape], list[Any]]]:
        """Shapes for `out`, and a function from the base arrays and a shape to the arguments."""
        lengths = {name: self.pick(1, 3, 8, 40, 130, 2050, 4100) for name in ("v", "bins", "more")}
        ways = {x: self.pick(*[(0, 1)] * 6, (1, 1), (4, 1), (64, 1), (3, 2)) for x in NAMES}
        bases = {name: k for k, name in enumerate(NAMES)}
        if self.in_place:
            bases["a"], ways["a"] = bases["out"], ways["out"]
        if self.bins_overlap:
            bases["more"] = bases["bins"]
        if self.types["other"] is self.types["out"] and self.chance(0.2):
            bases["other"], ways["other"] = bases["out"], (4500, 1)
        shapes: list[Shape] = []
        while len(shapes) < 3:
            shape = tuple(self.pick(*LENGTHS[len(shapes) > 0 :]) for _ in self.axes)
            shapes += [shape] * (math.prod(shape) <= (1100 if shapes else 100))

        def view(base: Any, name: str, shape: Shape) -> Any:
            own, (start, step) = (lengths[name],) if name in lengths else shape, ways[name]
            return base[start : start + step * math.prod(own) : step].reshape(own)

        return shapes, lambda arrays, shape: [view(arrays[bases[x]], x, shape) for x in NAMES]


def _atomic(combine: Any) -> Callable[..., None]:
    def update(array: Any, index: int, value: Any) -> None:
        array[index] = combine(int(array[index]), int(value))

    return update


class Case:
    """One program with its inputs. Its source is written into `folder`."""

    def __init__(self, seed: int, folder: Path) -> None:
        writer, numbers = Writer(seed), np.random.default_rng(seed)
        source, (self.shapes, self.views) = writer.source(), writer.views()
        scope: dict[str, Any] = {f"atomic_{kind}": _atomic(x) for kind, x in COMBINE.items()}
        exec(source, scope := scope | {"threads": threads, "u32": np.uint32})
        self.in_python = scope["fuzzed"]
        path = folder / f"fuzzed_{seed}.py"
        path.write_text(f"from pywgsl import *\n\n{source}", encoding="utf-8")
        self.kernel: Kernel[Any] = kernel(runpy.run_path(str(path))["fuzzed"])
        self.bases = [
            numbers.integers(0, 2 if x is bool else 30, 8300).astype(x)
            for x in writer.types.values()
        ]
        self.scalar = int(numbers.integers(0, 12))

    def expected(self) -> Iterator[tuple[Shape, list[Any]]]:
        """For each shape, the base arrays after the call, and its result."""
        for shape in self.shapes:
            bases = [each.copy() for each in self.bases]
            yield shape, [*bases, self.in_python(*self.views(bases, shape), self.scalar)]

    def compare(self, shape: Shape, expected: list[Any], label: str = "") -> None:
        bases = list(map(asarray, self.bases))
        result = self.kernel._call((*self.views(bases, shape), self.scalar), {})  # with no plan
        for actual, values in zip((*bases, result), expected, strict=True):
            np.testing.assert_array_equal(actual, values, f"for {shape} {label}")


def check(seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        case = Case(seed, Path(folder))
        for shape, expected in case.expected():
            case.compare(shape, expected)
