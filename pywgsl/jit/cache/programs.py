"""Finds, for a function and a kind of arguments, what an earlier process compiled."""

from __future__ import annotations

import contextlib
from typing import Any

from ...frontend.guards import Guards
from ...language.exports import is_exporting
from . import files
from .encoding import decode, encode
from .world import Uncacheable, World

MOST_VERSIONS = 4
"""For so many sets of values of its globals, one kernel keeps programs."""
_IMMUTABLE = str, bytes, int, float, complex, range, tuple


class Shelf:
    """The place on disk of one program, and of what is made from it.

    Describing a user's objects runs their code, such as properties. So any error is only a miss.
    """

    def __init__(self, *roots: Any) -> None:
        self.name = ""
        """Once the program was found or stored: a digest of all that it depends on."""
        self._roots, self._world = roots, World()
        self._key = None
        if not is_exporting.get():  # which needs the whole of each program
            with contextlib.suppress(Exception):
                self._key = files.folder() and files.digest(self._world.describe(roots))

    def find(self) -> tuple[Any, Guards] | None:
        """A program whose reads, made again in their order, all give what they gave."""
        for age, (reads, name) in enumerate((self._key and files.load(self._key)) or ()):
            with contextlib.suppress(Exception):
                world, guards = self._world.copy(), Guards()
                if all(world.describe(guards.read(world.objects[k], x)) == y for k, x, y in reads):
                    program = decode(files.load(name), world)
                    self._world, self.name = world, name
                    if age:
                        self._list_first(reads)
                    return program, guards
        return None

    def keep(self, program: Any, guards: Guards) -> None:
        with contextlib.suppress(Exception):
            reads = self._described(guards)
            files.store(name := files.digest([self._key, reads]), encode(program, self._world))
            self.name = name
            self._list_first(reads)

    def confirm(self, guards: Guards) -> None:
        """After compiling what was found: if anything has changed since, store nothing more."""
        with contextlib.suppress(Exception):
            now = Shelf(*self._roots)
            if files.digest([now._key, now._described(guards)]) == self.name:
                return
        self.name = ""

    def _described(self, guards: Guards) -> list[Any]:
        if not (self._key and guards.tells_all):
            raise Uncacheable
        world = self._world
        return [
            [world.numbers[id(holder)], name, world.describe(value)]
            for holder, name, value in guards.reads
            if id(holder) in world.numbers or type(holder) not in _IMMUTABLE
        ]

    def _list_first(self, reads: list[Any]) -> None:
        others = [each for each in files.load(self._key) or () if each[1] != self.name]
        files.store(self._key, [(reads, self.name), *others][:MOST_VERSIONS])

    def load(self, *key: Any) -> Any:
        """Something that was made from the program; None if there is none."""
        with contextlib.suppress(Exception):
            return decode(files.load([self.name, key]), self._world) if self.name else None
        return None

    def store(self, value: Any, *key: Any) -> None:
        if self.name:
            with contextlib.suppress(Exception):
                files.store([self.name, key], encode(value, self._world))
