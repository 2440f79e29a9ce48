"""Queued work: noted as plain Python objects, and encoded only when it is submitted.

No wgpu encoder stays open between calls, so an exception at any moment loses nothing.
"""

from __future__ import annotations

from typing import Any

from .clock import Timestamps
from .commands import Clear, Command, Dispatch, Stamp
from .device import UNIFORM_BYTES
from .memory import ALIGNMENT
from .safety import uninterrupted

FIRST_BATCH, LARGEST_BATCH = 4, 256
RING_BYTES = LARGEST_BATCH * UNIFORM_BYTES


class Batch:
    def __init__(self, gpu: Any) -> None:
        self._gpu = gpu
        # Writes to a buffer all land before the batch runs, so each launch gets its own stretch.
        self.ring = gpu.create_buffer(size=RING_BYTES, usage="UNIFORM|COPY_DST")
        self.commands: list[Command | Stamp] = []
        self._timed: list[Timestamps] = []
        self.limit = FIRST_BATCH
        """Starts small so that an idle GPU gets work early, and grows since a submit is slow."""
        self.submits = 0
        """How many batches were submitted since the last wait."""

    def submit(self) -> None:
        if not self.commands:
            return
        encoder, uniforms = self._gpu.create_command_encoder(), bytearray()
        compute = pipeline = timestamps = None
        for command in self.commands:
            if type(command) is Dispatch:
                if compute is None:
                    compute, pipeline = encoder.begin_compute_pass(), None
                _, _, (data, columns, rows, _), wanted, bind_group = command
                if wanted is not pipeline:
                    compute.set_pipeline(pipeline := wanted)
                compute.set_bind_group(0, bind_group, (len(uniforms),))
                compute.dispatch_workgroups(columns, rows)
                uniforms += data
                uniforms += bytes(-len(uniforms) % ALIGNMENT)
                continue
            if compute is not None:
                compute = compute.end()
            if type(command) is Clear:
                encoder.clear_buffer(command.buffer, 0, command.size)
            elif isinstance(command, Stamp):
                stamps = (each for each in self.commands if isinstance(each, Stamp))
                timestamps = timestamps or Timestamps(self._gpu, list(stamps))
                timestamps.write(encoder)
            else:
                encoder.copy_buffer_to_buffer(*command)
        if compute is not None:
            compute.end()
        if uniforms:
            self._gpu.queue.write_buffer(self.ring, 0, uniforms)
        finished = encoder.finish()
        with uninterrupted():  # else the batch could be lost, or run twice
            self.commands = []
            self.submits += 1
            self._timed += [timestamps] if timestamps else []
            self._gpu.queue.submit([finished])
        self.limit = min(2 * self.limit, LARGEST_BATCH)

    def wait(self) -> None:
        self.submit()
        if self.submits:
            self._gpu.queue.on_submitted_work_done_sync()
        self.submits, self.limit = 0, FIRST_BATCH
        while self._timed:
            self._timed.pop().read()
