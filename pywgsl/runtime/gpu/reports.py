"""Fetches what kernels tell the host: errors, that the driver cut loops short, and `print`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ..channels import LOG_HEADER, LOG_WORDS, LOOP_CAP, REPORT_CUT, REPORT_WORDS
from ..device import Mailbox
from ..shader import Shader
from ..tensors import untraced
from .batch import Batch
from .pipelines import BufferRange
from .transfer import Transfers


class Reports(Mailbox):
    def __init__(self, create: Callable[[int], Any], batch: Batch, transfers: Transfers) -> None:
        self.binding = create(4 * REPORT_WORDS), 0, 4 * REPORT_WORDS
        self.expected: dict[int, Shader] = {}
        """The shaders, by number, that were launched since the report was last read."""
        self._batch, self._transfers = batch, transfers

    def deliver(self) -> None:
        if self.expected:
            untraced(self._read)()

    def _read(self) -> None:
        words = self._transfers.download(*self.binding).view(np.uint32)
        shaders, self.expected = self.expected, {}
        if words.any():
            self._batch.clear(self.binding[0], self.binding[2])
        if words[REPORT_CUT]:
            name = shaders[int(words[REPORT_CUT]) - 1].name
            warnings.warn(f"`{name}`: {LOOP_CAP}", RuntimeWarning, stacklevel=3)
        if words[0]:
            raise shaders[int(words[1])].decoder.error(words)


class Log:
    """Holds one launch's `print`s. Reading it straight after each keeps launches in order."""

    def __init__(self, create: Callable[[int], Any], batch: Batch, transfers: Transfers) -> None:
        self._buffer, self._batch, self._transfers = create(4 * LOG_WORDS), batch, transfers

    def cleared(self) -> BufferRange:
        self._batch.clear(self._buffer, 4 * LOG_HEADER)
        return self._buffer, 0, 4 * LOG_WORDS

    def deliver(self, shader: Shader) -> None:
        if used := int(self._words(1)[0]):
            words = self._words(min(LOG_HEADER + used, LOG_WORDS))
            print(shader.decoder.printed(words, shader.name), end="")

    def _words(self, count: int) -> np.ndarray:
        return self._transfers.download(self._buffer, 0, 4 * count).view(np.uint32)
