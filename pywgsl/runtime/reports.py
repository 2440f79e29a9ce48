"""What kernels tell the host: an error that one raised, or that the driver cut its loops short."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from ..compiler.shader import LOOP_CAP, REPORT_CUT, REPORT_HEADER, REPORT_WORDS, Shader
from .batch import Batch, Clear
from .transfer import Transfers


class Reports:
    """The report of one Python thread, so that an error does not surface in another's call."""

    def __init__(self, buffer: Any, batch: Batch, transfers: Transfers) -> None:
        self.binding = buffer, 0, 4 * REPORT_WORDS
        self.expected: dict[int, Shader] = {}
        """The shaders, by number, that were launched since the report was last read."""
        self._batch, self._transfers = batch, transfers
        self._warned = False

    def deliver(self) -> None:
        if not self.expected:
            return
        words = self._transfers.download(*self.binding).view(np.uint32)
        shaders, self.expected = self.expected, {}
        if words.any():
            self._batch.commands.append(Clear(self.binding[0], self.binding[2]))
        if words[REPORT_CUT] and not self._warned:
            self._warned = True
            name = shaders[int(words[REPORT_CUT]) - 1].name
            warnings.warn(f"`{name}`: {LOOP_CAP}", RuntimeWarning, stacklevel=2)
        if words[0]:
            site = shaders[int(words[1])].raises[words[2] - 1]
            values = zip(site.args, words[REPORT_HEADER:], strict=False)
            raise site.exception([_decoded(word, arg.type.scalar) for arg, word in values])


def _decoded(word: np.uint32, scalar: str) -> Any:
    if scalar == "f32":
        return float(str(word.view(np.float32)))
    return bool(word) if scalar == "bool" else int(word.view(np.int32) if scalar == "i32" else word)
