"""The exceptions that pywgsl adds to Python's own, and the parts of their messages."""

from __future__ import annotations

from typing import NamedTuple


class Location(NamedTuple):
    """A stretch of one line of the user's source. `start` and `end` are columns of `text`."""

    file: str
    line: int
    function: str
    text: str
    start: int
    end: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}, in {self.function}"

    def excerpt(self, thread: str = "") -> str:
        """The place, the thread if any, the source line, and carets under the stretch."""
        if not self.text:
            return str(self)
        carets = " " * self.start + "^" * max(self.end - self.start, 1)
        return f"{self}{thread and ', '}{thread}\n        {self.text}\n        {carets}"


class CompileError(Exception):
    """A kernel uses something that the language lacks, or that would not mean what Python means.

    `cause` says what is wrong and `hint` what to write instead. `locations` starts with the
    offending source and goes on with the calls that led there.
    """

    __module__ = "pywgsl"
    reason: Exception | None = None
    """What an array function raises for the same mistake outside a kernel."""

    def __init__(self, cause: str, hint: str = "", locations: tuple[Location, ...] = ()) -> None:
        super().__init__(cause, hint, locations)
        self.cause = cause
        self.hint = hint
        self.locations = locations

    def __str__(self) -> str:
        lines = [self.cause]
        for depth, location in enumerate(self.locations):
            lines.append(("called from " if depth else "") + location.excerpt())
        if self.hint:
            lines.append(self.hint)
        return "\n  ".join(lines)


class DeviceError(RuntimeError):
    """There is no such device, or the work would pass one of its limits."""

    __module__ = "pywgsl"


class RaceError(RuntimeError):
    """In the simulator, two threads used one element with no barrier between, and one wrote it."""

    __module__ = "pywgsl"


class UninitializedError(RuntimeError):
    """In the simulator, a thread read an element that nothing had written."""

    __module__ = "pywgsl"


def counted(count: int, one: str, many: str = "") -> str:
    """A count with its noun, for a message: "1 axis", "2 axes"."""
    return f"{count} {one if count == 1 else many or one + 's'}"
