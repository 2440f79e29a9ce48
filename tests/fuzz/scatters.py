"""Generates loops that read at sums of their indices, whose gradients the compiler may gather.

The oracle is that of `gradients`. Many programs have something that rules a gather out.
"""

import random

import numpy as np

import pywgsl
from pywgsl.selftest.loops import nested

from ..gradients.compare import compare
from ..support import load_module

SHAPE = 7, 8
"""Of `x` and `y`, at least. No index that has no test around it is outside -7 to 6."""


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.is_stencil = seed % 3 == 0
        """Whether each axis of an array goes with that of the loop, and counts from the start."""
        self.axes = ("i", "j")[: 2 if self.is_stencil else self.pick(1, 2, 2)]
        self.is_pure = seed % 3 < 2
        """Whether all its indices are of the kinds that can be gathered."""

    def pick(self, *options):
        return self.random.choice(options)

    def index(self, axis, counter):
        """Axes and counters lie within -1 to 3, and `m` within 0 to 2."""
        if self.is_stencil:
            return f"{axis} + {self.pick(0, 1, *[f'{counter} + 1'] * 3 * bool(counter))}"
        plain = [axis, f"{axis} - 1", f"{axis} + 1", f"{axis} + m", f"{axis} - m", "2", "-1", "m"]
        counted = [f"{axis} + {counter}", f"{axis} - {counter}", f"{counter} + {axis} - m"] * 3
        counted += [counter, f"{counter} + 1"] * 2
        unfit = [f"2 * {axis}", f"{axis} // 2", f"3 - {axis}", f"{self.axes[0]} + {axis}"]
        return self.pick(*plain, *counted * bool(counter), *unfit * (not self.is_pure))

    def term(self, counters):
        """A statement that adds to `t`."""
        axes = self.axes if self.is_stencil else self.random.sample([*self.axes, "0"][:2], 2)
        own = self.random.sample([*counters, "", ""][: max(2, len(counters))], 2)
        array, other = self.pick("xy", "yx", "xx")
        first, second = map(self.index, axes, own)
        if padded := self.random.random() < 0.3:
            first = f"{first} + {self.pick(-2, 3, 'far', '-far')}"
        value = f"{array}[{first}, {second}]"
        weight = f"{other}[{', '.join(map(self.index, axes[::-1], own))}]"
        value = self.pick(value, f"{value} * {weight}", f"math.sin({value} * u)", f"{value} ** 2")
        line = self.pick(*[f"t += {value}"] * 6, f"t -= {value}", f"u = math.cos(u + {value})")
        if self.is_pure and line.startswith("u"):
            line = f"t += {value} * s"
        if self.random.random() < 0.2:
            test = f"({self.pick(*self.axes)} + {self.pick(*counters, 'm')}) % 3"
            line = nested(f"if {test}:", [line]) + self.pick("", f"\nelse:\n    t += {weight}")
        low = self.pick(0, 0, f"-len({array})")
        return nested(f"if {low} <= {first} < len({array}):", [line]) if padded else line

    def block(self, counters):
        lines = []
        for _ in range(self.random.randint(1, 3 - len(counters) // 2)):
            if len(counters) == 3 or self.random.random() < 0.3 + 0.2 * len(counters):
                lines.append(self.term(counters))
                continue
            counter = "abc"[len(counters)]
            fit = "3", "m", "m + 1", "-1, 2", "-(m // 2), m + 1", "2, m"
            unfit = f"{self.axes[0]} + 1", "2, -1, -1", "0, 4, 2"
            rounds = self.pick(*fit, *unfit * (not self.is_pure))
            body = self.block((*counters, counter))
            if not self.is_pure and self.random.random() < 0.15:
                body.append(nested(f"if {counter} == m:", [self.pick("break", "continue")]))
            lines.append(nested(f"for {counter} in range({rounds}):", body))
        return lines

    def passes(self):
        """A workgroup goes through its row several times, as a norm does."""
        body = ["t, u = 0.0, s"]
        for _ in range(self.random.randint(2, 3)):
            x, y = (f"{self.pick(*'xxy')}[i, {self.pick(*['a'] * 5, 'a - m')}]" for _ in range(2))
            line = self.pick(
                *[f"t += {x} * {y} * u", f"t += math.sin({x} + u)", f"out[i, a] = {x} * u"] * 2,
                f"u = math.cos(u + {x})",
                f"out[i, a] += out[i, a] * {x}",
            )
            rounds = self.pick(*["range(local_id(), n, 1)"] * 4, "range(3)")
            body += nested(f"for a in {rounds}:", [line]), self.pick("u = math.cos(t)", "pass")
        return nested("for i in workgroups(n, size=1):", [*body, "total += t * u"])

    def loop(self):
        if self.random.random() < 0.15:
            return self.passes()
        point = f"{self.axes[0]}, {self.axes[-1] if self.axes[1:] else 0}"
        sizes = (self.pick("4", "n", "n - 2", "range(1, n)") for _ in self.axes)
        last = self.pick(f"out[{point}] = t * u", f"out[{point}] += t + u", "total += t * u")
        first = self.pick("s", f"y[{point}]", f"out[{point}]" if "out" in last else "0.5")
        body = [f"t, u = 0.0, {first}", *self.block(()), last]
        return nested(f"for {', '.join(self.axes)} in threads({', '.join(sizes)}):", body)


def source_of(seed):
    writer = _Writer(seed)
    views = "y = x", "y = x[::-1]", "x = x.T", "x, y = y[:, 1:], x", "y = y * 2"
    body = [writer.pick(*views, *["pass"] * 6), "out, total = zeros((4, 4)), 0.0", writer.loop()]
    if writer.random.random() < 0.25:
        body.append(writer.loop())
    if writer.random.random() < 0.15:
        body[2:] = [nested("for _ in range(2):", [*body[2:], "x[:4, :4] = out * 0.1"])]
    return nested("def f(x, y, s, n, m, far):", [*body, "return out, total"]) + "\n"


def check(seed, devices, folder):
    """Returns how many threads a loop has at most, and the portable WGSL."""
    source, numbers = source_of(seed), np.random.default_rng(seed)
    x, y = numbers.uniform(-0.5, 0.5, (2, *SHAPE)).astype(np.float32)
    sizes = (int(numbers.choice(each)) for each in ([0, 1, 3, 4, 4, 4], 3, [1, 5, 10**9]))
    args = x, y, 0.625, *sizes
    module = load_module(
        folder / f"scattering_{seed}.py", f"import math\nfrom pywgsl import *\n\n{source}{_LOSS}"
    )
    for device in devices:
        with pywgsl.use_device(device):
            compare(module.f, source, args, second=seed % 10 == 0, tolerance=2e-4)
    return 16, pywgsl.grad(module.loss, (0, 1, 2)).wgsl if seed % 5 == 0 else ""


_LOSS = """
def loss(x: Array2D[f32], y: Array2D[f32], s: float, n: int, m: int, far: int):
    out, total = f(x, y, s, n, m, far)
    return out[1, 0] + total
"""
