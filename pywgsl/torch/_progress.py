"""Tells the user that a long first call is still compiling."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator, Sequence

from ..jit.kernel import Kernel

PATIENCE = 5.0
"""Seconds."""


@contextlib.contextmanager
def reporting(name: str, kernels: Sequence[Kernel]) -> Iterator[None]:
    """It reports nothing without `kernels`."""
    if not kernels:
        yield
        return
    done, start = threading.Event(), time.monotonic()

    def report() -> None:
        while not done.wait(PATIENCE):
            programs = [
                [x for own in list(each._programs.values()) for x in own] for each in kernels
            ]
            read = sum(map(bool, programs))
            built = sum(any("_function" in vars(x) for x in own) for own in programs)
            text = f"{read} of {len(kernels)} kernels translated, {built} started"
            print(
                f"pywgsl: compiling {name} for {time.monotonic() - start:.0f} s: {text}",
                file=sys.stderr,
            )

    threading.Thread(target=report, name="pywgsl-progress", daemon=True).start()
    try:
        yield
    finally:
        done.set()
