"""`record()`: notes the work that a block of code queues, to look at it, repeat it or export it."""

from __future__ import annotations

import itertools
import operator
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from ..runtime.array import DeviceArray
from ..runtime.commands import Dispatch, Routine, routine_of
from ..runtime.contexts import context, setting
from ..runtime.device import Driver, is_portable
from ..runtime.memory import Allocation

if TYPE_CHECKING:
    from .journal import Journal


class Launch(NamedTuple):
    """One launch of a kernel, with its shader in standard WGSL."""

    name: str
    wgsl: str


class Recording:
    """What `record()` gives. It keeps the arrays that its launches use alive."""

    __module__ = "pywgsl"

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._repeated: tuple[int, list[tuple[Driver, Routine, list[Allocation]]]] = 0, []
        """So many commands, as one routine for each run of them on one device."""

    @property
    def launches(self) -> list[Launch]:
        """Each launch's `.name` and `.wgsl`, in order."""
        shaders = (x.shader.portable() for x in self._journal.work if isinstance(x, Dispatch))
        return [Launch(shader.name, shader.wgsl) for shader in shaders]

    def replay(self) -> None:
        """Queue the same work again, on the same device arrays with the same scalars.

        Transfers to and from the host are not part of it.
        """
        if self._repeated[0] != len(self._journal.commands):
            pairs = list(zip(self._journal.devices, self._journal.work, strict=False))
            runs = itertools.groupby(pairs, operator.itemgetter(0))
            self._repeated = len(pairs), [(x, *routine_of(y for _, y in run)) for x, run in runs]
        for device, routine, memories in self._repeated[1]:
            device.repeat(routine, memories)

    def export(
        self,
        folder: str | os.PathLike[str],
        inputs: Mapping[str, DeviceArray] | None = None,
        outputs: Mapping[str, DeviceArray] | None = None,
        *,
        optimize: bool = True,
    ) -> None:
        """Write the shaders, a `manifest.json`, and a `run.js` that runs them in a browser.

        `inputs` and `outputs` name the arrays that JavaScript passes and gets. Other arrays whose
        contents matter are saved with the rest. Without them, the arrays that the work reads are
        its inputs and those that it leaves are its outputs, named after the kernels' parameters.
        The shaders are tuned for speed, unless `optimize` is False.
        """
        from .export.folder import write_folder

        write_folder(self._journal, folder, inputs, outputs, optimize)


@context
def record(portable: bool = True) -> Iterator[Recording]:
    """Run the `with` block, and note each launch in it.

    If `portable`, the block is made ready for `export`: devices claim only WebGPU's default limits,
    so that the operators choose launches that any browser can run, and arrays are copied before
    the block first uses them. Pass False for a recording that is only replayed.
    """
    from .journal import Journal

    journal = Journal(portable)
    with journal, setting(is_portable, portable):
        yield Recording(journal)
