"""Times contenders in turns, so that a drifting clock or temperature meets them all alike."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

import pywgsl

CUDA = torch.cuda.is_available()
PEER = "cuda" if CUDA else "cpu"


class Contender(NamedTuple):
    call: Callable[[], Any]
    wait: Callable[[], None]

    def seconds(self, calls: int = 1) -> float:
        """The wall-clock time of one among so many queued calls."""
        if calls > 1:
            self.call()  # the GPU takes a while to turn from another contender's context
        self.wait()
        start = time.perf_counter()
        for _ in range(calls):
            self.call()
        self.wait()
        return (time.perf_counter() - start) / calls


def ours(call: Callable[[], Any]) -> Contender:
    return Contender(call, pywgsl.synchronize)


def theirs(call: Callable[[], Any]) -> Contender:
    return Contender(call, torch.cuda.synchronize if CUDA else lambda: None)


class Result(NamedTuple):
    microseconds: float
    """The median."""
    spread: float
    """The range of the samples, as a share of that."""


def race(contenders: list[Contender], seconds: float, samples: int) -> list[Result]:
    """Each sample is about `seconds` of queued calls."""
    counts = []
    for contender in contenders:
        contender.seconds()
        count = min(max(round(seconds / contender.seconds()), 1), 20)
        counts.append(max(round(seconds / contender.seconds(count)), 1))
    rounds = [
        [1e6 * each.seconds(count) for each, count in zip(contenders, counts, strict=True)]
        for _ in range(samples)
    ]
    return [
        Result(median := statistics.median(times), (max(times) - min(times)) / median)
        for times in zip(*rounds, strict=True)
    ]


def hardware() -> dict[str, str]:
    device = pywgsl.current_device()
    place = f"CUDA {torch.version.cuda}" if CUDA else "the CPU"
    version = torch.__version__.partition("+")[0]
    return {"device": f"{device.name} ({device.backend})", "peer": f"PyTorch {version} on {place}"}
