"""The few shaders that between them serve a launch, for whatever arrays it may get.

Python compiles one for each layout that it meets. An export has up to four forms: for plain arrays
of which some are small, for plain arrays, for strided ones, and for ones that share memory.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from ...analysis.views import Origin
from ...ir.target import Layout
from ...jit.launch import Launcher, Slot, layouts_for, strided_layout


def forms_of(
    launcher: Launcher, origins: Sequence[Origin], tuned: bool
) -> list[tuple[Layout, ...]]:
    """The quickest come first."""
    return list(dict.fromkeys(_forms(launcher.slots, launcher.plain_layouts, origins, tuned)))


def _forms(
    slots: Sequence[Slot], plain: tuple[Layout, ...], origins: Sequence[Origin], tuned: bool
) -> Iterator[tuple[Layout, ...]]:
    if tuned:
        yield plain
    yield (plain := tuple(each._replace(room=0) for each in plain))
    yield (general := layouts_for(slots, plain, origins))
    leaders = _leaders(slots, origins)

    def sharing(k: int) -> Layout:
        group = [slot for slot, leader in zip(slots, leaders, strict=True) if leader == leaders[k]]
        if len(group) == 1:
            return general[k]
        rivals = sum(each.updated for each in group) > 1 or slots[k].collects
        layout = strided_layout(slots[k], slots[k].updated and rivals)
        return layout._replace(shares=None if leaders[k] == k else leaders[k])

    yield tuple(map(sharing, range(len(slots))))


def _leaders(slots: Sequence[Slot], origins: Sequence[Origin]) -> list[int]:
    """For each array, the first of those with which WebGPU may want it in one binding."""
    leaders = list(range(len(slots)))
    for j, k in itertools.combinations(range(len(slots)), 2):
        if (slots[j].written or slots[k].written) and origins[j].memories & origins[k].memories:
            first, second = sorted((leaders[j], leaders[k]))
            leaders = [first if each == second else each for each in leaders]
    return leaders
