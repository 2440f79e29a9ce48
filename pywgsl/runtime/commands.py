"""Everything that can happen to a device's memory, as a list of commands.

A device carries out each `Work`. Whoever has a `Capture` open is given those, and the notes of what
else took place. Recordings, plans, profiles and exports are all made from that one list.

Each command starts with the memory that it uses, so that it can be repeated on other memory.
"""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, Self

import numpy as np

from ..errors import DeviceError
from ..language.datatypes import I32_MAX, I32_MIN
from .contexts import setting
from .memory import Allocation, Contents
from .shader import Shader

Memories = tuple[Allocation, ...]
MAX_COLUMNS = 65535
UNPACKABLE = struct.error, OverflowError, TypeError
"""What `Shader.prepare` raises for a value that does not fit, or a count that the device has."""


class Dispatch(NamedTuple):
    memories: Memories
    shader: Shader
    ranges: tuple[tuple[int, int], ...]
    """The start and size of what is bound of each memory."""
    values: tuple[Any, ...]
    """The count, the entry point's parameters, the arrays' layouts, the shader's number, and 0."""
    uniforms: bytes
    columns: int
    rows: int
    """0 if the device has these counts itself, in one more memory."""


class Clear(NamedTuple):
    memories: Memories
    size: int


class Copy(NamedTuple):
    """From the first memory to the second."""

    memories: Memories
    source_offset: int
    target_offset: int
    size: int


class Detour(NamedTuple):
    """A copy from the first memory to the second that only the host can make."""

    memories: Memories
    action: Callable[[Allocation, Allocation], None]


Work = Dispatch | Clear | Copy | Detour


class Allocated(NamedTuple):
    memories: Memories


class Transferred(NamedTuple):
    memories: Memories
    upward: bool


def always_valid() -> bool:
    return True


class Called(NamedTuple):
    """A function was called, whether or not it then launches anything."""

    memories: Memories
    name: str
    arguments: Any
    """None if it was called by another such function."""
    still_valid: Callable[[], bool] = always_valid
    """Whether the globals that it read are unchanged."""
    obstacle: str = ""
    """What it does on the host besides queueing work, which no plan or export could repeat."""


Command = Work | Allocated | Transferred | Called


class Routine:
    """Work that is queued again and again on one device, each time with other memories."""

    def __init__(
        self, steps: list[tuple[Any, list[int], Any]], temporaries: list[tuple[int, Contents]]
    ) -> None:
        self.steps = steps
        """A class of `Work`, its memories and the rest of it. A memory is named by its place among
        those that are given, and then the temporaries."""
        self.temporaries = temporaries
        """What to allocate for each."""
        self.prepared: dict[Any, Any] = {}
        """What the device keeps for the buffers that it was given before."""
        self.needs_host = any(
            cls is Detour or (cls is Dispatch and rest[0].prints) for cls, _, rest in steps
        )
        """Whether the host has more to do than to queue the steps."""

    def on(self, memories: Sequence[Allocation]) -> list[Work]:
        return [
            tuple.__new__(cls, (tuple([memories[k] for k in places]), *rest))
            for cls, places, rest in self.steps
        ]


def routine_of(works: Iterable[Work]) -> tuple[Routine, list[Allocation]]:
    """And the memories on which it is that work."""
    places: dict[Allocation, int] = {}
    steps = [
        (type(work), [places.setdefault(x, len(places)) for x in work.memories], work[1:])
        for work in works
    ]
    return Routine(steps, []), list(places)


class Capture:
    """The commands of a `with` block."""

    def __init__(self) -> None:
        self.commands: list[Command] = []

    def __enter__(self) -> Self:
        self._token = captures.set((*captures.get(), self))
        return self

    def __exit__(self, *error: Any) -> bool | None:
        captures.reset(self._token)
        return None

    def before(self, device: Any, work: Work) -> None:
        """The work is about to be queued, and other work can still go before it."""

    def add(self, command: Command) -> None:
        self.commands.append(command)

    @property
    def work(self) -> list[Work]:
        return [each for each in self.commands if isinstance(each, Work)]


class Writes(Capture):
    """Which of some memories the commands of a `with` block write."""

    def __init__(self, memories: Iterable[Allocation]) -> None:
        super().__init__()
        self.unwritten = set(memories)

    def add(self, command: Command) -> None:
        if isinstance(command, Dispatch):
            bound = zip(command.shader.arrays, command.shader.storage, strict=False)
            self.unwritten -= {command.memories[k] for (k, _), x in bound if x.access != "read"}
        elif isinstance(command, Work):
            self.unwritten.discard(command.memories[-1])


captures: ContextVar[tuple[Capture, ...]] = ContextVar("captures", default=())


def note(command: Command) -> None:
    for capture in captures.get():
        capture.add(command)


def folded(workgroups: int) -> tuple[int, int]:
    """Columns and rows, since more than 65,535 workgroups do not fit on one axis."""
    rows = -(-workgroups // MAX_COLUMNS)
    return -(-workgroups // rows), rows


def dispatch_of(
    memories: Memories, shader: Shader, ranges: Any, values: tuple[Any, ...]
) -> Dispatch:
    """The count must be positive, or None if the last memory says how many workgroups to run."""
    with contextlib.suppress(*UNPACKABLE):
        columns, uniforms = shader.prepare(values)
        if columns <= MAX_COLUMNS and values[0] <= I32_MAX:
            return Dispatch(memories, shader, ranges, values, uniforms, columns, 1)
    unit = 1 if shader.grouped else shader.workgroup_size
    columns, rows = folded(shader.workgroups(values)) if values[0] else (0, 0)
    if rows and (rows * columns * unit > I32_MAX or values[0] > I32_MAX):
        raise DeviceError(
            f"`{shader.name}` would run {values[0]:,} "
            f"{'workgroups' if shader.grouped else 'threads'}, "
            "more than a 32-bit index can count; let each do several elements, or launch in parts"
        )
    uniforms = shader.layout.pack(*_fitted(shader, shader.uniform_values(values)))
    return Dispatch(memories, shader, ranges, values, uniforms, columns, rows)


def _fitted(shader: Shader, values: Sequence[Any]) -> list[Any]:
    """Floats that are too large for f32 become inf. An int that does not fit is an error."""
    for (name, *_), value in zip(shader.uniforms, values, strict=True):
        if type(value) is int and not I32_MIN <= value <= I32_MAX:
            raise OverflowError(
                f"`{name}` in `{shader.name}` is {value}, which does not fit in an i32"
            )
    with np.errstate(over="ignore"):
        return [np.float32(value) if type(value) is float else value for value in values]


is_nested: ContextVar[bool] = ContextVar("nested", default=False)


@contextlib.contextmanager
def calling(name: str, arguments: Any, *more: Any) -> Iterator[None]:
    """Note a call, of which `more` gives the other fields of `Called`, and run it in the block."""
    note(Called((), name, None if is_nested.get() else arguments, *more))
    with setting(is_nested, True):
        yield
