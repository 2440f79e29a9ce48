"""Finds accesses that nothing orders.

Workgroups run one after another, and within one, each thread runs on to the next barrier. A *phase*
is the time between two barriers. Two accesses by different threads are ordered only if they are in
different phases of one workgroup. In a `threads` loop all is one phase, so nothing is ordered.
"""

from __future__ import annotations

from typing import Any

Access = tuple[Any, int, Any]
"""The thread, the phase and the site."""


class Now:
    """The thread that is running."""

    __slots__ = ("first_phase", "phase", "thread", "unwritten")

    def __init__(self) -> None:
        self.thread: Any = None
        self.phase = 0
        self.first_phase = 0
        """Of this workgroup."""
        self.unwritten: tuple[Access, int] | None = None
        """The first read of an element that nothing wrote, and its position."""


class History:
    """For each cell of a memory, enough of its accesses of one kind to find any conflict."""

    __slots__ = ("first", "now", "other")

    def __init__(self, now: Now) -> None:
        self.now = now
        self.first: dict[int, Access] = {}
        """The first that is not ordered before the latest."""
        self.other: dict[int, Access] = {}
        """One by another thread than that, in case that thread itself comes back."""

    def note(self, cell: int, site: Any) -> None:
        now, old = self.now, self.first.get(cell)
        if old is None or now.first_phase <= old[1] < now.phase:
            self.first[cell] = now.thread, now.phase, site
        elif old[0] is not now.thread and old[1] == now.phase and now.first_phase:
            self.other[cell] = now.thread, now.phase, site

    def conflict(self, cell: int) -> Access | None:
        now, old = self.now, self.first.get(cell)
        if old is not None and old[0] is now.thread:
            old = self.other.get(cell)
        if old is None or old[0] is now.thread or now.first_phase <= old[1] < now.phase:
            return None
        return old


class Shadow:
    """The accesses to one memory. Reads do not conflict with reads, nor atomics with atomics."""

    def __init__(self, now: Now) -> None:
        reads, writes, updates = History(now), History(now), History(now)
        self.rules = {
            "reads": (reads, (writes, updates)),
            "writes": (writes, (writes, reads, updates)),
            "updates": (updates, (writes, reads)),
        }
        """For each kind of access, where it is noted and what it conflicts with."""

    def clear(self) -> None:
        for history, _ in self.rules.values():
            history.first.clear()
            history.other.clear()
