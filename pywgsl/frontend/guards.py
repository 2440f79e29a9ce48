"""Notes what some code read of the world, to tell later whether that has changed."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from types import CodeType
from typing import Any

from ..language.vectors import Composite
from ..runtime.commands import always_valid
from .values import key_of, leaves

MISSING: Any = object()


class Guards:
    """Everything outside the kernel that a compilation depended on."""

    def __init__(self) -> None:
        self._reads: dict[tuple[int, str], tuple[Any, str, Any]] = {}
        self._loose: dict[tuple[int, str], tuple[Any, ...]] = {}
        self.tells_all = True
        """Whether another process can tell by `reads` that it would compile the same."""

    def __len__(self) -> int:
        return len(self._reads)

    @property
    def reads(self) -> list[tuple[Any, str, Any]]:
        """Each holder, name and value. One that leads to a holder comes before those from it."""
        return list(self._reads.values())

    def include(self, other: Guards) -> None:
        """The reads of another compilation, on whose result this one depends."""
        self._reads |= other._reads
        self._loose |= other._loose
        self.tells_all &= other.tells_all

    def read(self, holder: Any, name: str) -> Any:
        """An entry of a dict, or an attribute of anything else; MISSING if there is none."""
        value = fetch(holder, name)
        self._reads[id(holder), name] = holder, name, value
        return value

    def loosen(self, holder: Any, name: str, summary: Callable[[Any], Any]) -> None:
        """Of what was read there, only the `summary` has to stay. The value itself is not kept."""
        self.tells_all = False
        self._loose[id(holder), name] = (
            holder,
            name,
            summary,
            summary(self._reads.pop((id(holder), name))[2]),
        )

    def checker(self) -> Callable[[], bool]:
        """A quick function that tells whether every read would still give the same value.

        Unless there are none, it has these as its `guards`.
        """
        if not (self._reads or self._loose):
            return always_valid
        reads = list(self._reads.values())
        keys = [key_of(value) for _, _, value in reads]

        def equal() -> bool:
            pairs = zip(reads, keys, strict=True)
            return all(key_of(fetch(holder, name)) == key for (holder, name, _), key in pairs)

        scope: dict[str, Any] = {"equal": equal, "fetch": fetch, "MISSING": MISSING}
        tests = ["True"]
        if any(isinstance(x, Composite) for *_, value in reads for x in leaves(value)):
            scope["changes"] = Composite.changes
            tests.append(f"changes[0] == {Composite.changes[0]}")
        for n, (holder, name, value) in enumerate(reads):
            scope |= {f"h{n}": holder, f"v{n}": value}
            read = f"{'fetch' if name == 'cell_contents' else 'getattr'}(h{n}, {name!r}, MISSING)"
            if type(holder) is dict:
                read = f"h{n}.get({name!r}, MISSING)"
            tests.append(f"{read} is v{n}")
        same, loose = (
            eval(_compiled(" and ".join(tests)), scope),
            list(self._loose.values()),
        )

        def alike() -> bool:
            return same() and all(
                summary(fetch(x, name)) == then for x, name, summary, then in loose
            )

        (test := alike if loose else same).guards = self  # type: ignore[union-attr]
        return test


@functools.lru_cache(maxsize=1024)
def _compiled(tests: str) -> CodeType:
    return compile(f"lambda: {tests} or equal()", "<guards>", "eval")


def fetch(holder: Any, name: str, default: Any = MISSING) -> Any:
    if type(holder) is dict:
        return holder.get(name, default)
    with contextlib.suppress(AttributeError, ValueError):  # an empty cell raises ValueError
        return getattr(holder, name)
    return default
