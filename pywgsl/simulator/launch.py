"""Runs the threads of one launch, and says what went wrong in the author's terms."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any

import numpy as np

from .. import ir
from ..backends.python import numbers
from ..errors import RaceError, UninitializedError
from ..ir.messages import output
from ..language.parallel import local_id
from ..runtime import strides as views
from ..runtime.channels import MAX_PRINTS
from ..runtime.commands import Dispatch
from ..runtime.sim import Buffer
from ..runtime.strides import index_at
from . import debugger
from .memory import Race, Site, Watched
from .races import Access, Now
from .subgroups import SUBGROUP_SIZE, exchange
from .translate import Translation

_NO_ARRAYS: dict[ir.Memory, list[Any]] = {}
"""Each `local` array gives its thread a new dict."""


class _Thread:
    __slots__ = ("arrays", "identity", "local", "number")
    identity: tuple[int, ...]

    def __init__(self, number: int, local: int) -> None:
        self.number, self.local, self.arrays = number, local, _NO_ARRAYS


class _Failure(Exception):
    """Its arguments are an `ir.Raise` and the values for its message."""


def simulate(translation: Translation, dispatch: Dispatch) -> BaseException | None:
    """Run a launch, print what it prints, and give its error."""
    launch = _Launch(translation, dispatch)
    try:
        with np.errstate(all="ignore"):
            launch.run()
    except (_Failure, Race) as stop:
        launch.stopped(stop)
    finally:
        launch.flush()
        launch.running = False
    return launch.error


class _Launch:
    def __init__(self, translation: Translation, dispatch: Dispatch) -> None:
        self.translation, entry, self.now = translation, translation.entry, Now()
        self.error: BaseException | None = None
        self.texts: list[tuple[int, int, str]] = []
        self.calls, self.running = 0, True
        self.count, *values = dispatch.values
        if not dispatch.rows:
            columns, rows = dispatch.memories[-1].buffer.data[:8].view(np.int32).tolist()
            self.count = columns * rows * (1 if entry.grouped else entry.size)
        self.uniforms = {
            var: numbers.held(value, var.type)
            for var, value in zip(entry.params, values, strict=False)
        }
        self.sites: dict[ir.Memory, list[Site]] = defaultdict(list)
        for site, _ in translation.sites.values():
            self.sites[site.array.memory].append(site)
        self.memories = {
            array.memory: Watched(self.now, memory.buffer, start, self.sites[array.memory])
            for array, memory, (start, _) in zip(
                entry.arrays, dispatch.memories, dispatch.ranges, strict=False
            )
        }

    def watched(self, memory: ir.Memory) -> Watched:
        if memory not in self.memories:
            buffer = Buffer(memory.length * memory.element.nbytes)
            self.memories[memory] = Watched(self.now, buffer, 0, self.sites[memory])
        return self.memories[memory]

    def function(self) -> Callable[[int], Any]:
        translation = self.translation
        scope: dict[str, Any] = translation.scope | {"_wnow": self.now, "_wfail": _fail}
        scope |= {"_wprint": self.print, "_wname": self.rebuild}

        def is_hidden(module: str) -> bool:
            inside = self.running or str(module).startswith("pywgsl.")
            return inside and module != scope.get("__name__")

        scope["_wskipping"] = debugger.skipping(is_hidden)
        if scope.get("local_id") is local_id:
            scope["local_id"] = lambda: self.now.thread.local
        scope |= {translation.name(var): value for var, value in self.uniforms.items()}
        for name, (site, atomic) in translation.sites.items():
            scope[name] = self.watched(site.array.memory).accessor(site, atomic)
        for code in translation.codes:
            exec(code, scope)
        return scope[translation.name(translation.entry)]

    def run(self) -> None:
        entry, now, loop = self.function(), self.now, self.translation.entry
        for number in range(self.count):
            if loop.grouped:
                self.workgroup(entry, number, loop.size)
                continue
            now.thread = _Thread(number, 0)
            try:
                entry(number)
            except _Failure as failure:
                self.raised(failure)
        self.error = self.error or self.unwritten()

    def workgroup(self, entry: Callable[[int], Any], number: int, size: int) -> None:
        now = self.now
        now.first_phase = now.phase = now.phase + 1
        for memory, watched in self.memories.items():
            if memory.space == "workgroup":
                watched.forget()

        def to_the_end() -> Any:
            yield from entry(number) or ()

        running = {_Thread(number, local): to_the_end() for local in range(size)}
        replies: dict[_Thread, Any] = {}
        while running:
            requests = {}
            for now.thread, steps in list(running.items()):
                try:
                    requests[now.thread] = steps.send(replies.get(now.thread))
                    continue
                except StopIteration:
                    pass
                except _Failure as failure:
                    self.raised(failure)
                del running[now.thread]
            # The compiler has made sure that all threads are at the same barrier or function.
            replies = _answers(requests) if any(requests.values()) else {}
            now.phase += not replies

    def raised(self, failure: _Failure) -> None:
        """A `raise` ends its thread, and a fault the launch."""
        if failure.args[0].fault:
            raise failure
        self.stopped(failure)

    def stopped(self, stop: _Failure | Race) -> None:
        if self.error:
            return
        frames = _authors_frames(stop.__traceback__)
        if isinstance(stop, Race):
            error: BaseException | None = self.race(*stop.args)
        elif not (error := self.unwritten()):  # which would be the cause of the failure
            site, values = stop.args
            shown = map(numbers.shown, values, (arg.type for arg in site.args))
            span = self.translation.caller(frames) if site.span.code.in_library else None
            error = site.exception(list(shown), self.who(self.now.thread), span)
        else:
            frames = None
        self.error = error and error.with_traceback(frames)

    def who(self, thread: _Thread) -> str:
        return str(self.translation.identity.text(thread.identity))

    def known(self, values: Sequence[Any]) -> list[int]:
        return [self.uniforms.get(each, each) for each in values]

    def element(self, array: ir.Array, position: int) -> str:
        position = position * array.element.nbytes // 4 if array.item else position
        position -= self.known([array.offset])[0]
        index = index_at(position, self.known(array.shape), self.known(array.strides or ()))
        index = index[: len(index) - (len(array.item.inner) if array.item else 0)]
        return f"`{array.name}[{', '.join(map(str, index)) or '()'}]`"

    def noted(self, error: Exception, *accesses: Access) -> Exception:
        for thread, _, site in accesses:
            error.add_note(f"  {site.span.location().excerpt(f'{self.who(thread)} {site.kind}')}")
        return error

    def race(self, earlier: Access, later: Access, position: int) -> Exception:
        first, second = earlier[2], later[2]
        alias = f" (as `{first.array.name}`)" if first.array.name != second.array.name else ""
        error = RaceError(
            f"{self.who(later[0])} {second.kind} {self.element(second.array, position)} at "
            f"{_line(second)}, and {self.who(earlier[0])} {first.kind} it{alias} at "
            f"{_line(first)}, with no barrier between"
        )
        self.noted(error, earlier, later)
        if earlier[0].number == later[0].number and first is second:
            error.add_note(
                "  Every thread of a workgroup runs this line. Tell them apart with `local_id()`, "
                "or loop over `threads(...)`."
            )
        elif earlier[0].number == later[0].number:
            error.add_note("  Put a `barrier()` between them, or use atomics for both.")
        else:
            error.add_note(
                "  Give each thread its own element, write to a second array, or use atomics for "
                "both."
            )
        return error

    def unwritten(self) -> Exception | None:
        if not self.now.unwritten:
            return None
        (thread, phase, site), position = self.now.unwritten
        element = self.element(site.array, position)
        if self.translation.identity.elements:  # which sees the array in another shape
            element, site = f"`{site.array.name}`", site._replace(span=self.translation.entry.span)
        text = f"{self.who(thread)} {site.kind} {element} at {_line(site)}, but nothing has written"
        error = UninitializedError(text + (" all of it" if site.array.element.shape else " it"))
        return self.noted(error, (thread, phase, site))

    def print(self, site: ir.Print, *values: Any) -> None:
        self.calls += 1
        thread, texts = self.now.thread, self.texts
        # The threads of one workgroup take turns, so the last one's texts are all kept.
        if len(texts) < MAX_PRINTS or texts[MAX_PRINTS - 1][0] == thread.number:
            shown = map(numbers.shown, values, (arg.type for arg in site.args))
            texts.append((thread.number, thread.local, site.template.format(*shown)))
            if self.translation.has_breakpoint:  # someone is watching
                self.flush()

    def flush(self) -> None:
        texts = [text for *_, text in sorted(self.texts, key=lambda each: each[:2])]
        print(output(texts, self.calls, self.translation.entry.name), end="")
        self.texts, self.calls = [], 0

    def rebuild(self, name: ir.Name, *values: Any) -> Any:
        shown = map(numbers.shown, values, (arg.type for arg in name.args))
        arrays = (
            functools.partial(debugger.ArrayView, array, self.reader) for array in name.arrays
        )
        return name.rebuild(shown, arrays)

    def reader(self, array: ir.Array) -> tuple[list[int], list[int], Callable[[int], Any]]:
        offset, *shape = self.known([array.offset, *array.shape])
        thread = self.now.thread

        def element(position: int) -> Any:
            if array.memory.space == "local":
                return thread.arrays[array.memory][position]
            return self.watched(array.memory).peek(array.element, offset + position)

        return shape, self.known(array.strides or views.dense(tuple(shape), 1)), element


def _fail(site: ir.Raise, *values: Any) -> None:
    raise _Failure(site, values)


def _line(site: Site) -> str:
    place = site.span.location()
    return f"{place.file}:{place.line}"


def _answers(requests: dict[_Thread, Any]) -> dict[_Thread, Any]:
    subgroups = defaultdict(list)
    for thread in requests:
        subgroups[thread.local // SUBGROUP_SIZE].append(thread)
    replies: dict[_Thread, Any] = {}
    for lanes in subgroups.values():
        name, type, _ = requests[lanes[0]]
        results = exchange(name, type, [requests[thread][2] for thread in lanes])
        replies.update(zip(lanes, results, strict=True))
    return replies


def _authors_frames(traceback: TracebackType | None) -> TracebackType | None:
    """The part of a traceback that is in the translated functions."""
    if traceback is None:
        return None
    rest, frame = _authors_frames(traceback.tb_next), traceback.tb_frame
    if "_wnow" not in frame.f_globals:
        return rest
    return TracebackType(rest, frame, traceback.tb_lasti, traceback.tb_lineno)
