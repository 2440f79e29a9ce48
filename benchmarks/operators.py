"""Measures one workload beside PyTorch eager and `torch.compile`."""

import time
from typing import Any

import torch
import torch._functorch.config

import pywgsl
from pywgsl import Array, kernel, threads, vec4u

from .calls import Call
from .race import PEER, ours, race, theirs
from .workloads import Workload

SAMPLES = 5
torch._functorch.config.donated_buffer = False  # else a compiled backward pass runs only once


@kernel
def copy(source: Array[vec4u], target: Array[vec4u]) -> None:
    for i in threads(len(target)):
        target[i] = source[i]


def copy_ceiling(size: int, seconds: float) -> float:
    """The GB/s, read and written, of a plain copy of so many bytes."""
    source = pywgsl.asarray(torch.rand(size // 16 * 4)).view(vec4u)
    target = pywgsl.empty_like(source)
    (result,) = race([ours(lambda: copy(source, target))], seconds, SAMPLES)
    return 2 * source.nbytes / result.microseconds / 1e3


def measure(workload: Workload, backward: bool, seconds: float, compiled: bool) -> dict[str, Any]:
    """Times are microseconds."""
    torch.manual_seed(0)
    with torch.device(PEER):
        call = Call(workload.operator, workload.arguments(), backward)
    first = ours(call.on_device).seconds()
    moved = call.check()

    contenders = {"pywgsl": ours(call.on_device)}
    if call.has_peer:
        contenders["eager"] = theirs(call.in_torch())
    if call.has_peer and compiled:
        torch.compiler.reset()
        function = torch.compile(lambda *args: call.function(*args), dynamic=False)
        contenders["compiled"] = theirs(call.in_torch(function))
    results = dict(zip(contenders, race(list(contenders.values()), seconds, SAMPLES), strict=True))
    gpu = pywgsl.benchmark(call.on_device, seconds=2 * seconds, samples=3).gpu
    with pywgsl.checked(), pywgsl.record(portable=False) as recording:
        call.on_device()
    checked = ours(recording.replay).seconds(max(round(1e6 * seconds / results["pywgsl"][0]), 1))

    on_host = call.on_host()
    on_host()
    start = time.perf_counter()
    on_host()
    return {
        "name": workload.name,
        "pass": "backward" if backward else "forward",
        "call": str(call),
        **{name: result.microseconds for name, result in results.items()},
        "spread": {name: result.spread for name, result in results.items()},
        "gpu": gpu and 1e6 * gpu,
        "checked": 1e6 * checked,
        "first_call": 1e6 * first,
        "numpy": 1e6 * (time.perf_counter() - start),
        "bytes": moved,
    }
