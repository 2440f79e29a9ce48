"""Queued work: noted as plain Python objects, and encoded only when it is submitted.

No wgpu encoder stays open between calls, so an exception at any moment loses nothing.
"""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

from ..device import LARGEST_BATCH, UNIFORM_BYTES, Stamp
from . import adapter
from .adapter import guarded
from .clock import Timestamps

IDLE, HELD = (4, 1), (LARGEST_BATCH, LARGEST_BATCH)
"""Values of `Batch.limits`: after a wait, and for work that has to run without gaps."""
MOST_LARGE = 64
"""Large launches take the GPU about as long as the host, so it would run dry behind more."""
WRITE_BYTES = 2**14
"""What a write is taken to hold besides its data."""
RING_BYTES = LARGEST_BATCH * UNIFORM_BYTES


class Encoded(NamedTuple):
    """A method of the command encoder, and its arguments. A plain tuple is a dispatch."""

    method: str
    args: tuple[Any, ...]


def copying(source: Any, start: int, target: Any, offset: int, size: int) -> Encoded:
    return Encoded("copy_buffer_to_buffer", (source, start, target, offset, size))


def clearing(buffer: Any, size: int) -> Encoded:
    return Encoded("clear_buffer", (buffer, 0, size))


class Batch:
    def __init__(self, gpu: Any) -> None:
        self._gpu = gpu
        # Writes to a buffer all land before the batch runs, so each launch gets its own stretch.
        self.ring = gpu.create_buffer(size=RING_BYTES, usage="UNIFORM|COPY_DST")
        self.steps: list[Any] = []
        self.idle: tuple[Any, ...] = ()
        """A dispatch that does nothing, for a pass that would else be empty."""
        self._timed: list[Timestamps] = []
        self.limits = IDLE
        """With how many steps it is due, if the last is small and if that is a large launch.

        They start low so that an idle GPU gets work early, and grow since a submit is slow.
        """
        self.submits = 0
        """How many batches were submitted since the last wait."""
        self.written = 0
        """What the writes since the last submit hold of the host's memory."""

    def write(self, buffer: Any, offset: int, data: Any) -> None:
        if self.steps:  # which it would overtake
            self.submit()
        with guarded("an upload"):
            self.written += len(data) + WRITE_BYTES
            adapter.write(self._gpu, buffer, offset, data)

    def copy(self, source: Any, start: int, target: Any, offset: int, size: int) -> None:
        self.steps.append(copying(source, start, target, offset, size))

    def clear(self, buffer: Any, size: int) -> None:
        self.steps.append(clearing(buffer, size))

    def submit(self) -> None:
        if not self.steps and not self.written:
            return
        steps = self.steps
        # Submitting to a lost device aborts the process, but finishing an encoder raises first.
        with guarded("submitting work"):
            encoder, uniforms = self._gpu.create_command_encoder(), bytearray()
            stamps = [each for each in steps if type(each) is Stamp]
            timestamps = Timestamps(self._gpu, stamps) if stamps else None
            for group in _passes(steps):
                if type(group[0]) is Encoded:
                    getattr(encoder, group[0].method)(*group[0].args)
                    continue
                compute = encoder.begin_compute_pass(
                    timestamp_writes=timestamps and timestamps.writes(group)
                )
                adapter.encode(
                    compute, [x for x in group if type(x) is tuple] or [self.idle], uniforms
                )
                compute.end()
            if timestamps:
                timestamps.resolve(encoder)
            if uniforms:
                adapter.write(self._gpu, self.ring, 0, uniforms)
            self._gpu.queue.submit([encoder.finish()])
            self.steps, self.written, self.submits = [], 0, self.submits + 1
            self._timed += [timestamps] if timestamps else []
        if steps:
            grown = 2 * self.limits[0]
            self.limits = min(grown, LARGEST_BATCH), min(grown, MOST_LARGE)

    def wait(self) -> None:
        self.submit()
        if self.submits:
            adapter.wait_for_queue(self._gpu)
        self.submits, self.limits = 0, IDLE
        while self._timed:
            with guarded("reading timestamps"):
                self._timed.pop(0).read()


def _passes(steps: list[Any]) -> list[list[Any]]:
    """Neighbouring dispatches share a pass. A stamp is at the start of one, or at its end."""
    groups: list[list[Any]] = []
    is_open = False
    for kind, run in itertools.groupby(steps, type):
        for group in [list(run)] if kind is tuple else ([step] for step in run):
            if is_open and (kind is tuple or (kind is Stamp and not group[0].starts)):
                groups[-1] += group
            else:
                groups.append(group)
            is_open = kind is tuple or (kind is Stamp and group[0].starts)
    return groups
