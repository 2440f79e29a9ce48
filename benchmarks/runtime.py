"""Times the runtime beside raw wgpu: launches, transfers, the import, the compiler, the simulator.

python -m benchmarks.runtime [--launches N]
"""

import argparse
import os
import resource
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import pywgsl
from ops._grid_sample.kernels import sample
from ops._grid_sample.slopes import sample_slopes
from ops._grid_sample.taps import Sampling
from pywgsl import Array, Array5D, f32, kernel, ops, threads

BATCH = 256


@kernel
def saxpy(a: f32, x: Array[f32], y: Array[f32]) -> None:
    assert len(x) == len(y)
    for i in threads(len(y)):
        y[i] += a * x[i]


@kernel
def many_steps(x: Array[f32], y: Array[f32]) -> None:
    for _ in range(BATCH):
        saxpy(2.0, x, y)


_TRICUBIC: dict[str, Any] = {"Point": f32, "Out": f32, "input": Array5D[f32]}
_TRICUBIC |= {"how": Sampling("bicubic", "reflection", True), "abreast": 1, "width": None}
COMPILED: dict[str, tuple[Any, dict[str, Any]]] = {
    "saxpy": (saxpy, {}),
    "tricubic sampling": (sample, _TRICUBIC | {"together": 2, "repeats": 1}),
    "its gradient for the grid": (
        sample_slopes,
        _TRICUBIC | {"together": 1, "totals": None, "noted": None},
    ),
}


def medians(*actions: Callable[[], Any], rounds: int = 9) -> list[float]:
    """Interleaved, after one round to warm up. Waiting for the GPU afterwards is not counted."""
    samples: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds + 1):
        for action, times in zip(actions, samples, strict=True):
            start = time.perf_counter()
            action()
            times.append(time.perf_counter() - start)
            pywgsl.synchronize()
    return [statistics.median(times[1:]) for times in samples]


def raw_dispatches(gpu: Any, batches: int, count: int = BATCH) -> Callable[[], None]:
    """saxpy by hand: `count` in a pass, with one bind group and a dynamic offset; then a read."""
    ring = gpu.create_buffer(size=256 * BATCH, usage="UNIFORM|COPY_DST")
    buffers = [ring, *(gpu.create_buffer(size=256, usage="STORAGE|COPY_SRC") for _ in "xy")]
    staging = gpu.create_buffer(size=256, usage="MAP_READ|COPY_DST")
    kinds = [
        {"type": "uniform", "has_dynamic_offset": True},
        {"type": "read-only-storage"},
        {"type": "storage"},
    ]
    layout = gpu.create_bind_group_layout(
        entries=[{"binding": k, "visibility": "COMPUTE", "buffer": x} for k, x in enumerate(kinds)]
    )
    entries = [
        {"binding": k, "resource": {"buffer": x, "size": 256}} for k, x in enumerate(buffers)
    ]
    group = gpu.create_bind_group(layout=layout, entries=entries)
    pipeline = gpu.create_compute_pipeline(
        layout=gpu.create_pipeline_layout(bind_group_layouts=[layout]),
        compute={"module": gpu.create_shader_module(code=saxpy.wgsl), "entry_point": "saxpy"},
    )
    uniforms = bytearray(256 * count)

    def run() -> None:
        for _ in range(batches):
            encoder = gpu.create_command_encoder()
            compute = encoder.begin_compute_pass()
            compute.set_pipeline(pipeline)
            for offset in range(0, 256 * count, 256):
                struct.pack_into("fi", uniforms, offset, 2.0, 64)
                compute.set_bind_group(0, group, [offset])
                compute.dispatch_workgroups(1)
            compute.end()
            encoder.copy_buffer_to_buffer(buffers[-1], 0, staging, 0, 256)
            gpu.queue.write_buffer(ring, 0, uniforms)
            gpu.queue.submit([encoder.finish()])
        staging.map_sync("READ_NOSYNC")
        staging.read_mapped()
        staging.unmap()

    return run


def launches(gpu: Any, batches: int = 16) -> None:
    count = batches * BATCH
    x, y, image = pywgsl.zeros(64), pywgsl.zeros(64), pywgsl.zeros((1, 1, 8, 8))

    def repeated(call: Callable[[], Any], times: int = count) -> Callable[[], None]:
        def run() -> None:
            for _ in range(times):
                call()
            pywgsl.synchronize()

        return run

    with pywgsl.record() as recording:
        repeated(lambda: saxpy(2.0, x, y), BATCH)()
    calls = {
        "a kernel": repeated(lambda: saxpy(2.0, x, y)),
        "an operator": repeated(lambda: ops.avg_pool2d(image, 2)),
        "a launch in a program": repeated(lambda: many_steps(x, y), batches),
        "a replayed launch": repeated(recording.replay, batches),
    }
    raw, *ours = medians(raw_dispatches(gpu, batches), *calls.values())
    for name, seconds in zip(calls, ours, strict=True):
        own, other = (f"{1e6 * each / count:.1f} µs" for each in (seconds, raw))
        row(f"queueing {name}", own, other, seconds / raw)


def round_trip(gpu: Any) -> None:
    x, y = np.ones((2, 64), np.float32)
    ours, raw = medians(lambda: saxpy(2.0, x, y), raw_dispatches(gpu, 1, 1), rounds=201)
    row(
        "a small call from NumPy to NumPy",
        f"{1e6 * ours:.0f} µs",
        f"{1e6 * raw:.0f} µs",
        ours / raw,
    )


def transfers(gpu: Any, size: int) -> None:
    data = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    buffer = gpu.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")
    up, down = (
        gpu.create_buffer(size=size, usage=x) for x in ("MAP_WRITE|COPY_SRC", "MAP_READ|COPY_DST")
    )
    array = pywgsl.asarray(data)

    def copy(source: Any, target: Any) -> None:
        encoder = gpu.create_command_encoder()
        encoder.copy_buffer_to_buffer(source, 0, target, 0, size)
        gpu.queue.submit([encoder.finish()])
        gpu.queue.on_submitted_work_done_sync()

    def raw_upload() -> None:
        up.map_sync("WRITE")
        up.write_mapped(data)
        up.unmap()
        copy(up, buffer)

    def raw_download() -> np.ndarray:
        copy(buffer, down)
        down.map_sync("READ")
        result = np.frombuffer(down.read_mapped(copy=False), np.uint8).copy()
        down.unmap()
        return result

    def upload() -> None:
        pywgsl.asarray(data)
        pywgsl.synchronize()

    for name, ours, raw in (
        ("upload", upload, raw_upload),
        ("download", array.numpy, raw_download),
    ):
        a, b = medians(ours, raw)
        row(
            f"{name} of {size // 10**6} MB",
            f"{size / a / 1e9:.1f} GB/s",
            f"{size / b / 1e9:.1f} GB/s",
            a / b,
        )
    if not np.array_equal(array.numpy(), raw_download()):
        raise SystemExit("a transfer changed the data")


def imports() -> None:
    """With bytecode cached, as it is for an installed package."""
    variables = {key: x for key, x in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}

    def seconds(module: str) -> float:
        script = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return float(subprocess.check_output([sys.executable, "-c", script], env=variables))

    pairs = [(seconds("pywgsl"), seconds("numpy")) for _ in range(9)]
    ours, theirs = (statistics.median(each) for each in zip(*pairs, strict=True))
    row(
        "`import pywgsl`, beside `import numpy`",
        f"{1e3 * ours:.0f} ms",
        f"{1e3 * theirs:.0f} ms",
        ours / theirs,
    )


def compilation() -> None:
    """From Python to WGSL in a new process, once the compiler is imported and has run."""

    def milliseconds(name: str, cache: str) -> float:
        script = f"from benchmarks.runtime import compile_once; compile_once({name!r}, {cache!r})"
        runs = (subprocess.check_output([sys.executable, "-c", script]) for _ in range(5))
        return statistics.median(map(float, runs))

    print("\n| kernel | Python to WGSL, ms | from the disk cache, ms |\n|---|--:|--:|")
    for name in COMPILED:
        with tempfile.TemporaryDirectory() as cache:
            print(f"| {name} | {milliseconds(name, '0'):.1f} | {milliseconds(name, cache):.1f} |")


def compile_once(name: str, cache: str) -> None:
    os.environ["PYWGSL_CACHE"] = cache
    original, fixed = COMPILED[name]
    assert many_steps.wgsl
    start = time.perf_counter()
    assert original.specialize(**fixed).wgsl
    print(1e3 * (time.perf_counter() - start))


def simulator(count: int = 200_000) -> None:
    with pywgsl.use_device("sim"):
        x, y = pywgsl.zeros(count), pywgsl.zeros(count)
    (seconds,) = medians(lambda: saxpy(2.0, x, y), rounds=3)
    print(f"\nThe simulator runs {count / seconds:,.0f} threads of saxpy a second.")


def memory(count: int) -> None:
    pywgsl.empty_cache()
    print("\n| launches of changing size | peak host MiB | device MiB | buffers made |")
    print("|--:|--:|--:|--:|")
    for done in range(1, count + 1):
        length = done * 7919 % 4093 + 1
        saxpy(1.0, pywgsl.empty(length), pywgsl.empty(length))
        if done % max(count // 5, 1) == 0:
            stats = pywgsl.memory_stats()
            host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
                2**20 if sys.platform == "darwin" else 2**10
            )
            held = (stats["used_bytes"] + stats["cached_bytes"]) / 2**20
            print(
                f"| {done:,} | {host:.0f} | {held:.2f} | {stats['buffers_created']} |", flush=True
            )


def row(name: str, ours: str, theirs: str, ratio: float) -> None:
    print(f"| {name} | {ours} | {theirs} | {ratio:.2f}× |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the runtime beside raw wgpu.")
    parser.add_argument("--launches", type=int, default=1_000_000, help="for the test of memory")
    parser.add_argument("--megabytes", type=int, default=256, help="the size of a transfer")
    options = parser.parse_args()
    device = pywgsl.current_device()
    print(device)
    memory(options.launches)  # first, so that the peak is its own
    print("\n| | pywgsl | raw | time taken |\n|---|--:|--:|--:|")
    launches(device.wgpu)
    round_trip(device.wgpu)
    transfers(device.wgpu, options.megabytes * 10**6)
    imports()
    compilation()
    simulator()


if __name__ == "__main__":
    main()
