"""`benchmark()` and `profile()`: how long work takes, by the host's clock and by the device's."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..runtime.commands import Capture, Command, Dispatch, Work
from ..runtime.contexts import context
from ..runtime.device import LARGEST_BATCH, Driver, Stamp
from ..runtime.selection import current_driver, synchronize


def _duration(seconds: float) -> str:
    unit, scale = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{seconds * scale:.{1 if unit == 'µs' else 2}f} {unit}"


class Timing(NamedTuple):
    """What `benchmark` gives. Times are seconds a call, and the median of the samples.

    - `wall` is of calls that are queued one after another: the slower of the host and the device.
    - `gpu` is between timestamps around the queued work. None if there is none, or no timestamps.
    - `spread` is the range of the samples of `wall`, as a share of it.
    """

    wall: float
    gpu: float | None
    spread: float

    def __str__(self) -> str:
        gpu = "" if self.gpu is None else f", {_duration(self.gpu)} on the GPU"
        return f"{_duration(self.wall)} a call (spread {self.spread:.0%}){gpu}"


class _Counter(Capture):
    def __init__(self) -> None:
        self.devices: list[Driver] = []
        """One entry for each piece of work."""

    def before(self, device: Driver, work: Work) -> None:
        self.devices.append(device)

    def add(self, command: Command) -> None:
        pass


def benchmark(function: Callable[[], Any], *, seconds: float = 0.2, samples: int = 5) -> Timing:
    """Time `function()`, which launches kernels, for about `seconds` after one call to warm up.

        print(benchmark(lambda: saxpy(2.0, x, y)))

    With host arrays, both times include the transfers.
    """
    if not callable(function):
        raise TypeError("benchmark takes a function to call: write `benchmark(lambda: f(x))`")
    if samples < 1 or not 0 <= seconds < float("inf"):
        raise ValueError("benchmark needs at least one sample, and a finite number of seconds")
    with _Counter() as counter:
        function()
    device = counter.devices[-1] if counter.devices else current_driver()

    def wall(calls: int) -> float:
        synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            function()
        synchronize()
        return (time.perf_counter() - start) / calls

    def gpu(calls: int) -> float:
        device.wait(hold=True)
        start = device.stamp(starts=True)
        for _ in range(calls):
            function()
        end = device.stamp(starts=False)
        device.synchronize()
        return (end.seconds - start.seconds) / calls

    # One call alone is mostly the wait for it, so the count grows until it fills a sample.
    share, calls = seconds / samples / 2, 1
    while (taken := calls * wall(calls)) < share / 2:
        calls = max(round(calls * min(share / taken, 16)), calls + 1)
    walls = [wall(calls) for _ in range(samples)] if taken < seconds or samples > 1 else [taken]
    median = float(np.median(walls))
    on_gpu = None
    if counter.devices and device.has_timestamps:
        held = min(calls, (LARGEST_BATCH - 3) // len(counter.devices))
        on_gpu = float(np.median([gpu(max(held, 1)) for _ in range(samples)]))
    return Timing(median, on_gpu, (max(walls) - min(walls)) / median)


class Entry(NamedTuple):
    """The launches of one kernel, or all clears or all copies."""

    name: str
    calls: int
    seconds: float


class Profile:
    """What `profile()` gives. Print it, or read `entries`, once its block has ended."""

    __module__ = "pywgsl"

    def __init__(self) -> None:
        self._intervals: defaultdict[str, list[tuple[Stamp, Stamp]]] = defaultdict(list)

    @property
    def entries(self) -> list[Entry]:
        """Each kernel's `.name`, `.calls` and total `.seconds` on the device, slowest first."""
        synchronize()
        found = [
            Entry(name, len(pairs), sum(end.seconds - start.seconds for start, end in pairs))
            for name, pairs in self._intervals.items()
        ]
        return sorted(found, key=lambda entry: -entry.seconds)

    def __str__(self) -> str:
        entries = self.entries
        total = sum(entry.seconds for entry in entries) or 1.0
        width = max([len("kernel"), *(len(entry.name) for entry in entries)])
        lines = [f"{'kernel':<{width}}{'calls':>8}{'each':>12}{'total':>12}{'share':>7}"]
        for name, calls, seconds in entries:
            times = f"{_duration(seconds / calls):>12}{_duration(seconds):>12}"
            lines.append(f"{name:<{width}}{calls:>8}{times}{seconds / total:>7.0%}")
        return "\n".join(lines)


class _Profiler(Capture):
    def __init__(self, result: Profile) -> None:
        self.result, self.starts = result, dict[int, tuple[Driver, Stamp]]()

    def before(self, device: Driver, work: Work) -> None:
        self.starts[id(work)] = device, device.stamp(starts=True)

    def add(self, command: Command) -> None:
        if isinstance(command, Work):
            device, start = self.starts.pop(id(command))
            kind = f"({type(command).__name__.lower()})"
            name = command.shader.name if isinstance(command, Dispatch) else kind
            self.result._intervals[name].append((start, device.stamp(starts=False)))


@context
def profile() -> Iterator[Profile]:
    """Time each launch in the `with` block on its device. Transfers are not part of it."""
    result = Profile()
    with _Profiler(result):
        yield result
