"""Times kernels in the language beside twins in hand-written WGSL, and under `checked()`."""

import argparse
from collections.abc import Callable
from typing import Any

import torch

import pywgsl
from examples.matmul import matmul
from pywgsl import Array, Array2D, cdiv, f32, kernel, local_id, vec4f, workgroup_sum, workgroups

from . import handwritten
from .race import CUDA, PEER, Contender, hardware, ours, race, theirs
from .runtime import saxpy

REPEATS = 20 if CUDA else 1


@kernel
def row_sums(x: Array2D[vec4f], out: Array[f32]) -> None:
    rows, columns = x.shape
    for row in workgroups(rows, size=256):
        total = vec4f(0.0)
        for column in range(local_id(), columns, 256):
            total += x[row, column]
        whole = workgroup_sum(sum(total))
        if local_id() == 0:
            out[row] = whole


def compare(
    name: str,
    launch: Callable[..., None],
    twin: tuple[str, list[float], tuple[int, int]],
    peer: Callable[..., Any],
    tensors: list[torch.Tensor],
    seconds: float,
) -> None:
    """The last tensor is the output, which `peer` returns."""
    expected = peer(*(each.double() for each in tensors)).cpu()
    own, other = ([pywgsl.asarray(each) for each in tensors] for _ in range(2))
    code, uniforms, groups = twin
    launch(*own)
    handwritten.launcher(code, uniforms, other, groups, 1)()
    for result in (own[-1], other[-1]):
        torch.testing.assert_close(result.torch().double(), expected, rtol=0, atol=2e-3)

    def repeated(call: Callable[[], Any]) -> Callable[[], Any]:
        return lambda: [call() for _ in range(REPEATS)]

    with pywgsl.checked(), pywgsl.record(portable=False) as with_checks:
        launch(*own)
    wait = pywgsl.current_device().wgpu.queue.on_submitted_work_done_sync
    contenders = [
        ours(repeated(lambda: launch(*own))),
        Contender(handwritten.launcher(code, uniforms, other, groups, REPEATS), wait),
        theirs(repeated(lambda: peer(*tensors))),
        ours(repeated(with_checks.replay)),
    ]
    python, hand, eager, checks = (x.microseconds / REPEATS for x in race(contenders, seconds, 7))
    print(
        f"| {name} | {python:.0f} | {hand:.0f} | {python / hand - 1:+.1%} | {eager:.0f} | "
        f"{checks / python:.2f}× |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.twins", description=__doc__)
    parser.add_argument("--size", type=int, default=4096 if CUDA else 256, help="a multiple of 128")
    parser.add_argument("--seconds", type=float, default=0.1, help="the length of one sample")
    options = parser.parse_args()
    n, seconds = max(options.size // 128, 1) * 128, options.seconds
    torch.backends.cuda.matmul.allow_tf32 = False

    def data(*shapes: tuple[int, ...]) -> list[torch.Tensor]:
        return [torch.randn(shape, device=PEER) for shape in shapes]

    print("{device}, beside {peer}\n".format(**hardware()))
    print("| kernel | Python µs | by hand µs | difference | PyTorch µs | under `checked()` |")
    print("|---|--:|--:|--:|--:|--:|")
    count = 4 * n * n
    compare(
        f"saxpy, {count:,} elements",
        lambda x, y: saxpy(2.0, x, y),
        (handwritten.SAXPY, [2.0, count], (n // 64 * n // 32, 32)),
        lambda x, y: y.add_(x, alpha=2.0),
        data((count,), (count,)),
        seconds,
    )
    compare(
        f"row sums, {n} × {4 * n}",
        lambda x, out: row_sums(x.view(vec4f), out),
        (handwritten.ROW_SUMS, [n], (n, 1)),
        lambda x, out: x.sum(1),
        data((n, 4 * n), (n,)),
        seconds,
    )
    compare(
        f"matmul, {n}³",
        lambda *arrays: matmul(*(each.view(vec4f) for each in arrays)),
        (handwritten.MATMUL, [n, n // 4, n // 4], (cdiv(n, 128), cdiv(n, 128))),
        lambda a, b, out: a @ b,
        data((n, n), (n, n), (n, n)),
        seconds,
    )


if __name__ == "__main__":
    main()
