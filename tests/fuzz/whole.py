"""Generates kernels that are whole programs, and compares them with the same text on NumPy.

The arrays `a`, `b` and `c` never overlap, and a loop does not read what it changes, so no threads
race. Each stored number is a small whole number, which f32 holds exactly in any order of sums.
"""

import itertools
import os
import random
from unittest import mock

import numpy as np

import pywgsl
from pywgsl.selftest.loops import nested

from ..support import load_module

ARRAYS, NUMBERS = ("a", "b", "c"), ("s", "t", "u")
STATE = ", ".join(ARRAYS + NUMBERS)
ON_NUMPY = {
    "threads": lambda *axes: (
        point if len(point) > 1 else point[0]
        for point in itertools.product(*(x if isinstance(x, range) else range(x) for x in axes))
    ),
    "zeros_like": np.zeros_like,
    "full_like": np.full_like,
}


class _Writer:
    def __init__(self, seed):
        self.random, self.helpers, self.labels = random.Random(seed), [], itertools.count()

    def pick(self, *options):
        return self.random.choice(options)

    def number(self, arrays, numbers, depth=2):
        if depth == 0 or self.random.random() < 0.3:
            at = self.pick("0", "-1", f"{self.pick(*numbers)} % n")
            return self.pick(
                *numbers,
                str(self.random.randint(-3, 9)),
                f"int({self.pick(*arrays)}[{at}])",
                f"int({self.pick(*arrays)}[{at}])",
            )
        x, y = (self.number(arrays, numbers, depth - 1) for _ in range(2))
        return self.pick(
            f"({x} + {y})",
            f"({x} - {y})",
            f"({x} * {y} % 31)",
            f"max({x}, {y})",
            f"({x} // 3)",
            f"({x} if {self.test(arrays, numbers)} else {y})",
        )

    def test(self, arrays, numbers):
        x, y = (self.number(arrays, numbers, 0) for _ in range(2))
        return self.pick(f"{x} < {y}", f"({x} + {y}) % 2 == 0", f"0 < {x} < 30 or {y} > 20")

    def loop(self):
        written, *read = self.random.sample(ARRAYS, 3)
        total, *others = self.random.sample(NUMBERS, 3)
        count = self.pick(
            "n",
            "n",
            "range(1, n - 1)",
            "range(n - 1, -1, -2)",
            f"{others[0]} % (n + 1)",
            f"range({others[0]} % 3, n)",
        )
        two = self.random.random() < 0.3
        numbers = (*others, "i", "i", *"j" * two)

        def value():
            return f"{self.number(read, numbers)} % 23"

        anywhere = f"{written}[{self.number(read, numbers, 1)} % n]"
        stores = [
            f"{anywhere} += {value()}",
            f"{written}[i] -= {value()}",
            f"{written}[i // 2] += 1",
        ]
        stores += [f"{written}[i] = {value()}", f"{written}[n - 1 - i] = {value()}"] * (not two)
        reduction = self.pick(
            *(f"{total} {x}= {value()}" for x in "+-|^"),
            *(f"{total} = {x}({total}, {value()})" for x in ("min", "max")),
        )
        body = [self.pick(*stores), reduction]
        body = self.random.sample(body, self.random.randint(1, 2))
        if self.random.random() < 0.3:
            body.insert(0, f"if {self.test(read, numbers)}:\n    continue")
        head = (
            f"for i, j in threads({count}, {others[1]} % 4):"
            if two
            else f"for i in threads({count}):"
        )
        return nested(head, body) + f"\n{total} %= 41"

    def statement(self, depth, in_loop):
        x, y, _ = self.random.sample(ARRAYS, 3)
        v, w, _ = self.random.sample(NUMBERS, 3)
        value, test = self.number(ARRAYS, (*NUMBERS, "n")), self.test(ARRAYS, NUMBERS)
        kind = self.random.randrange(10 if depth else 6)
        if kind < 3:
            return self.loop()
        if kind == 3:
            return self.pick(
                f"{v} = {value} % 41",
                f"{v}, {w} = {w}, {value} % 41",
                f"{v} = 5",
                f"{x}[{v} % n] = {value} % 23",
                f"{x}[-1] += {v}",
            )
        if kind == 4:
            return self.pick(
                f"{x}, {y} = {y}, {x}",
                f"{x} = {x}[::-1]",
                f"{x} = zeros_like({y})",
                f"{x} = full_like({y}, {v})",
                f"{x}[1:] = {x}[:-1]",
                f"{x}[0] = {v}\n{x}[...] = {x}[::-1]",
                f"{x}[::2] = {v}",
                f"{x}[: {v} % n] = {y}[0]",
                f"{x}[...] = {y}[::-1]",
                f"{x}, {y} = ({y}, {x}) if {test} else ({x}, {y})",
            )
        if kind == 5:
            return nested(
                f"if {test}:", [self.pick(f"return {STATE}", *("break", "continue") * 2 * in_loop)]
            )
        if kind == 6:
            arms = (self.block(depth - 1, in_loop) for _ in range(2))
            return "\n".join(map(nested, (f"if {test}:", "else:"), arms))
        label = next(self.labels)
        if kind == 7:
            return nested(
                f"for k{label} in range({self.pick('2', f'{v} % 3')}):", self.block(depth - 1, True)
            )
        if kind == 8:
            body = [f"k{label} += 1", *self.block(depth - 1, True)]
            return f"k{label} = 0\n" + nested(f"while k{label} < 3 and ({test}):", body)
        self.helpers.append(self.function(f"helper{label}", depth - 1))
        return f"{STATE} = helper{label}({STATE})"

    def block(self, depth, in_loop, most=3):
        return [self.statement(depth, in_loop) for _ in range(self.random.randint(most // 2, most))]

    def function(self, name, depth, most=3):
        body = ["n = len(a)", *self.block(depth, False, most), f"return {STATE}"]
        return nested(f"def {name}({STATE}):", body)


def source_of(seed):
    writer = _Writer(seed)
    main = writer.function("fuzzed", 2, most=6)
    return "\n\n".join([*writer.helpers, main]) + "\n"


def case(seed):
    """The source, three arrays as the rows of one, and three numbers."""
    source, numbers = source_of(seed), np.random.default_rng(seed)
    length, dtype = (
        numbers.choice([1, 5, 70, 300], p=[0.1, 0.5, 0.3, 0.1]),
        (np.int32, np.float32)[seed % 2],
    )
    arrays, scalars = (
        numbers.integers(-9, 30, (3, length)).astype(dtype),
        numbers.integers(0, 41, 3).tolist(),
    )
    return source, arrays, scalars


def check(seed, devices, folder):
    """Returns how many threads a loop has, and the portable WGSL."""
    source, arrays, scalars = case(seed)
    exec(source, scope := dict(ON_NUMPY))
    wanted = scope["fuzzed"](*(changed := arrays.copy()), *scalars)
    module = load_module(folder / f"fuzzed_{seed}.py", f"from pywgsl import *\n\n{source}")
    # Each turn after the first takes the program from the disk cache, and the last its shaders too.
    for device in (*devices, devices[0]):
        kernel = pywgsl.kernel(module.fuzzed)
        with pywgsl.use_device(device), mock.patch.dict(os.environ, PYWGSL_CACHE=str(folder)):
            found = kernel(*(given := arrays.copy()), *scalars)
        for actual, values in zip((given, *found), (changed, *wanted), strict=True):
            np.testing.assert_array_equal(actual, values, f"seed {seed} on {device}")
    array = pywgsl.Array[arrays.dtype.type]
    return arrays.shape[1], kernel.specialize(a=array, b=array, c=array, s=int, t=int, u=int).wgsl
