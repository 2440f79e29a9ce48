"""Times the operators' forward passes beside PyTorch eager, after checking their results.

    python -m benchmarks.forward [--only TEXT] [--json FILE]

Without CUDA it compares with PyTorch on the CPU, at smaller sizes.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import pywgsl

from .workloads import Workload, tricubic, workloads

CUDA = torch.cuda.is_available()
SAMPLES = 7
# Sampling positions are f32, so an error grows with the image's size; PyTorch's does too.
TOLERANCES = {"minimum": 0.0, "index_select": 0.0, "avg_pool2d": 1e-5, "grid_sample": 5e-4}

Contender = tuple[Callable[[], Any], Callable[[], None]]
"""A call, and the function that waits for it."""


def seconds_per_call(contender: Contender, calls: int) -> float:
    call, wait = contender
    wait()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    wait()
    return (time.perf_counter() - start) / calls


def race(contenders: list[Contender], seconds: float) -> list[list[float]]:
    """Interleaved samples of each one's wall-clock microseconds a call, with the data resident."""
    for contender in contenders:
        seconds_per_call(contender, 3)
    counts = [max(round(seconds / seconds_per_call(each, 5)), 1) for each in contenders]
    rounds = [
        [1e6 * seconds_per_call(*pair) for pair in zip(contenders, counts, strict=True)]
        for _ in range(SAMPLES)
    ]
    return [list(samples) for samples in zip(*rounds, strict=True)]


def converted(arguments: tuple[Any, ...], change: Callable[[torch.Tensor], Any]) -> list[Any]:
    return [change(each) if isinstance(each, torch.Tensor) else each for each in arguments]


def measure(workload: Workload, seconds: float) -> dict[str, Any]:
    torch.manual_seed(0)
    arguments = workload.arguments()
    ours = converted(arguments, pywgsl.asarray)
    theirs = converted(arguments, lambda x: x.cuda() if CUDA else x)
    exact = converted(tuple(theirs), lambda x: x.double() if x.is_floating_point() else x)
    has_peer = workload.name != "tricubic"
    expected = workload.theirs(*exact) if has_peer else tricubic(*exact[:2])
    result = workload.ours(*ours).torch().to(expected.device)
    error = float((result - expected).abs().max())
    if result.shape != expected.shape or not error <= TOLERANCES[workload.operator]:
        raise SystemExit(f"{workload.name}: the result is wrong, by up to {error:.3g}")
    del exact, expected, result

    contenders: list[Contender] = [(lambda: workload.ours(*ours), pywgsl.synchronize)]
    if has_peer:
        contenders.append(
            (lambda: workload.theirs(*theirs), torch.cuda.synchronize if CUDA else lambda: None)
        )
    samples = race(contenders, seconds)
    medians = [statistics.median(each) for each in samples]
    return {
        "name": workload.name,
        "pywgsl_us": medians[0],
        "eager_us": medians[1] if has_peer else None,
        "speedup": medians[1] / medians[0] if has_peer else None,
        "spread": (max(samples[0]) - min(samples[0])) / medians[0],
        "error": error,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the operators beside PyTorch eager.")
    parser.add_argument("--only", default="", help="run the rows whose name contains this")
    parser.add_argument(
        "--shrink", type=int, default=1 if CUDA else 32, help="divide each batch by this"
    )
    parser.add_argument("--seconds", type=float, default=0.1, help="the length of one sample")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args()
    chosen = [each for each in workloads(max(options.shrink, 1)) if options.only in each.name]
    if not chosen:
        parser.error(f"no row's name contains {options.only!r}")

    peer = f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if CUDA else 'the CPU'}"
    print(f"pywgsl on {pywgsl.current_device()}, {peer}\n")
    print("| case | pywgsl µs | eager µs | speed-up | spread | error |\n|---|--:|--:|--:|--:|--:|")
    rows = []
    for workload in chosen:
        rows.append(row := measure(workload, options.seconds))
        against = f"{row['eager_us']:.0f} | {row['speedup']:.2f}×" if row["speedup"] else " | "
        print(
            f"| {row['name']} | {row['pywgsl_us']:.0f} | {against} | {row['spread']:.0%} | "
            f"{row['error']:.0e} |",
            flush=True,
        )
    if speedups := [row["speedup"] for row in rows if row["speedup"]]:
        print(
            f"\ngeometric mean {statistics.geometric_mean(speedups):.2f}×, lowest "
            f"{min(speedups):.2f}×"
        )
    if options.json:
        report = {"device": pywgsl.current_device().name, "peer": peer, "rows": rows}
        options.json.write_text(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
