"""Runs the checks in another process, since a driver's fault may crash or hang it."""

from __future__ import annotations

import contextlib
import functools
import itertools
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

from .. import use_device
from . import loops, numbers, operators, traps

PROGRAMS = "random programs"
MAX_PROGRAMS = 100
PATIENCE = 20.0
"""The seconds that one check may take."""


class Check(NamedTuple):
    group: str
    name: str
    run: Callable[[], object]


class Outcome(NamedTuple):
    check: Check
    problem: str
    """Empty if it passed."""


def all_checks() -> list[Check]:
    """The groups take turns, so that a slow machine gets through some of each."""
    groups = [
        [Check(group, each.__name__.replace("_", " "), each) for each in module.CHECKS]
        for group, module in (("driver traps", traps), ("operators", operators))
    ]
    groups += [
        [Check("numeric helpers", x, functools.partial(numbers.check, x)) for x in numbers.UNARY]
    ]
    programs = [
        Check(PROGRAMS, f"seed {seed}", functools.partial(loops.check, seed))
        for seed in range(MAX_PROGRAMS)
    ]
    turns = itertools.zip_longest(*groups, programs[:5])
    return [*filter(None, itertools.chain(*turns)), *programs[5:]]


def _serve(connection: Any, device: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    os.environ["PYWGSL_CACHE"] = "0"
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            run, problem = connection.recv(), ""
            try:
                with use_device(device):
                    run()
            except Exception as error:
                problem = f"{type(error).__name__}: {str(error).strip()}"
            connection.send(problem)


@contextlib.contextmanager
def _worker(device: str) -> Iterator[tuple[Any, Any]]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, device), daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours, process
    finally:
        process.kill()
        process.join(5)


def outcomes(checks: list[Check], device: str, seconds: float) -> Generator[Outcome]:
    """Of the checks that end within `seconds`. After a crash, the next gets a new process."""
    deadline, waiting = time.monotonic() + seconds, checks[::-1]
    while waiting:
        with _worker(device) as (connection, process):
            while waiting:
                check, left = waiting.pop(), max(deadline - time.monotonic(), 0)
                try:
                    connection.send(check.run)
                    problem = connection.recv() if connection.poll(min(left, PATIENCE)) else None
                except (EOFError, ConnectionError):
                    process.join(5)
                    yield Outcome(check, f"the process died, with status {process.exitcode}")
                    break
                if problem is None and left < PATIENCE:
                    return
                if problem is None:
                    yield Outcome(check, f"no answer within {PATIENCE:g} s")
                    break
                yield Outcome(check, problem)
