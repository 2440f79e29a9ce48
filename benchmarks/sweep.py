"""Looks for cliffs: random shapes, layouts and dtypes, each checked and timed beside eager."""

import argparse
import json
import math
import random
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from pywgsl import benchmark

from .calls import Call
from .race import CUDA, PEER, hardware, ours, race, theirs
from .workloads import smooth_flow

CHANNELS = (1, 2, 3, 3, 4, 8, 16, 21, 32, 64, 96, 192, 256, 512)
SIDES = (7, 8, 14, 16, 17, 28, 32, 35, 56, 63, 64, 75, 112, 128, 224, 255, 299, 512)
ROWS = (1, 2, 3, 4, 5, 16, 33, 64, 100, 300, 768, 1024, 4096)
WINDOWS = [(2, 2, 0), (2, 2, 0), (3, 1, 1), (3, 2, 1), (3, 2, 0), (2, 1, 0), (4, 4, 0), (5, 3, 0)]
WINDOWS += [(5, 1, 2), (7, 1, 3), (7, 7, 0), (8, 8, 0), (11, 1, 5), (11, 1, 0), (31, 1, 15)]


class Draw(random.Random):
    """Arguments whose largest array has about `size` elements."""

    def begin(self, shrink: int, integers: bool) -> None:
        self.size = 2 ** self.uniform(23, 25.5) / shrink
        self.dtype = self.choice([torch.float32, torch.float32, torch.float16])
        if integers and self.random() < 0.2:
            self.dtype = self.choice([torch.int32, torch.int64, torch.uint8])

    def data(self, *shape: int, batch: int = 0) -> torch.Tensor:
        batch = batch or max(round(self.size / math.prod(shape)), 1)
        values = torch.randn(batch, *shape)
        return (values if self.dtype.is_floating_point else 40 * values.abs()).to(self.dtype)

    def images(self, least: int = 1) -> torch.Tensor:
        while True:
            channels, height = self.choice(CHANNELS), self.choice(SIDES)
            width = self.choice([height, height, self.choice(SIDES)])
            if min(height, width) >= least and channels * height * width <= self.size:
                break
        if self.random() < 0.1:
            return self.data(channels + 1, height + 2, width + 2)[:, 1:, 1:-1, 1:-1]
        images = self.data(channels, height, width)
        return (
            images.contiguous(memory_format=torch.channels_last) if self.random() < 0.3 else images
        )

    def minimum(self) -> tuple[Any, ...]:
        a = self.images()
        n, c, h, w = a.shape
        shape = self.choice([None, None, (1, c, 1, 1), (n, 1, h, w), (w,), (1,), (n, c, 1, 1)])
        if shape:
            return a, self.data(*shape[1:], batch=shape[0])
        return a, torch.empty_like(a).copy_(self.data(c, h, w, batch=n))

    def index_select(self) -> tuple[Any, ...]:
        if self.random() < 0.5:
            input, dim = self.data(self.choice(ROWS)), 0
        else:
            input, dim = self.images(), self.randrange(4)
        length = input.shape[dim]
        return input, dim, torch.randint(length, (max(round(length * self.uniform(0.4, 1.5)), 1),))

    def avg_pool2d(self) -> tuple[Any, ...]:
        if self.random() < 0.15:
            return (input := self.images()), tuple(input.shape[2:])
        size, stride, pad = self.choice(WINDOWS)
        return self.images(size), size, stride, pad, self.random() < 0.2, self.random() < 0.7

    def grid_sample(self) -> tuple[Any, ...]:
        mode = self.choice(["bilinear", "bilinear", "bilinear", "bicubic", "nearest"])
        input, scale = self.images(14), self.choice([1, 1, 1, 0.5, 1.5])
        if mode != "bicubic" and self.random() < 0.2:
            input = self.data(self.choice((1, 3, 4, 8)), *[self.choice((16, 31, 48))] * 3)
        grid = smooth_flow(len(input), *(round(scale * length) for length in input.shape[2:]))
        grid = grid + 0.0123 if self.random() < 0.75 else torch.rand_like(grid) * 2 - 1
        if mode == "nearest":  # away from the ties, which rounding decides
            sizes = torch.tensor(input.shape[:1:-1])
            grid = (2 * ((grid + 1) / 2 * sizes).floor() + 1) / sizes - 1
        padding = self.choice(["zeros", "zeros", "border", "reflection"])
        return input, grid.to(self.dtype), mode, padding, mode != "nearest" and self.random() < 0.5


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=160, help="each is run in both directions")
    parser.add_argument("--only", default="", help="run the calls whose text contains this")
    parser.add_argument("--shrink", type=int, default=1 if CUDA else 256, help="divide the sizes")
    parser.add_argument("--seconds", type=float, default=0.04, help="the length of a sample")
    parser.add_argument("--json", type=Path, help="also write every figure to this file")
    options = parser.parse_args()

    print("{device}, beside {peer}. Calls under 0.9× eager:".format(**hardware()))
    rows: list[dict[str, Any]] = []
    wrong = 0
    for seed in range(options.first, options.first + options.count):
        draw = Draw(seed)
        draw.begin(min(max(options.shrink, 1), 1024), integers=seed % 4 < 2)
        makers: list[Callable[[], tuple[Any, ...]]]
        makers = [draw.minimum, draw.index_select, draw.avg_pool2d, draw.grid_sample]
        torch.manual_seed(seed)
        with torch.device(PEER):
            arguments = makers[seed % 4]()
        directions = (False, True) if draw.dtype.is_floating_point else (False,)
        for call in (Call(makers[seed % 4].__name__, arguments, x) for x in directions):
            if options.only not in str(call):
                continue
            try:
                call.check()
            except AssertionError as error:
                print(f"Wrong, seed {seed}: {error}", flush=True)
                wrong += 1
            contenders = [ours(call.on_device), theirs(call.in_torch())]
            us, eager = (each.microseconds for each in race(contenders, options.seconds, 1))
            gpu = 1e6 * (
                benchmark(call.on_device, seconds=options.seconds, samples=1).gpu or us / 1e6
            )
            rows.append({"seed": seed, "call": str(call), "pywgsl": us, "gpu": gpu, "eager": eager})
            if eager < 0.9 * us:
                print(f"{eager / us:.2f}×, {eager / gpu:.2f}× in GPU time, seed {seed}: {call}")
            if options.json:
                options.json.write_text(json.dumps(rows, indent=1))

    print("\n| operator | calls | mean | lowest | under 0.9× | lowest by GPU time | under 0.9× |")
    print("|---" + "|--:" * 6 + "|")
    for name in sorted({row["call"].partition("(")[0] for row in rows}):
        own = [row for row in rows if row["call"].startswith(name + "(")]
        wall, device = ([row["eager"] / row[key] for row in own] for key in ("pywgsl", "gpu"))
        worst = (f"{min(x):.2f}× | {sum(each < 0.9 for each in x)}" for x in (wall, device))
        mean = statistics.geometric_mean(wall)
        print(f"| `{name}` | {len(own)} | {mean:.2f}× | {' | '.join(worst)} |")
    if wrong:
        raise SystemExit(f"{wrong} results are wrong")


if __name__ == "__main__":
    main()
