"""What a shader tells the host in buffers of words, and how the host reads it."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..language.datatypes import BOOL, Type
from ..language.elements import dtype_of
from ..runtime.channels import LOG_HEADER, LOG_ROOM, MAX_PRINTS, REPORT_CONTEXT, REPORT_HEADER
from .source import Span
from .tree import Expr, Identify, Print, Raise, Var


class Single(float):
    """An f32. It shows as few digits as tell it from other f32, unless a precision is asked for."""

    def __repr__(self) -> str:
        return repr(float(str(np.float32(self))))

    def __format__(self, spec: str) -> str:
        return format(float(self) if "." in spec else float(repr(self)), spec)


def output(texts: Sequence[str], calls: int, kernel: str) -> str:
    """What a launch prints, given the texts that were kept of its calls, in order."""
    text = "".join(texts[:MAX_PRINTS])
    if dropped := calls - min(len(texts), MAX_PRINTS):
        text += "\n" * (not text.endswith("\n"))
        text += f"[`{kernel}` printed {calls:,} times; {dropped:,} of them are dropped]\n"
    return text


@dataclass
class Messages:
    """The key to one shader's words. Sites and callers count from 1."""

    raises: list[Raise] = field(default_factory=list)
    prints: list[Print] = field(default_factory=list)
    callers: list[Span] = field(default_factory=list)
    thread: Identify | None = None
    """How threads are named, if the shader names them."""
    shapes: list[Expr] = field(default_factory=list)
    """The values that stand in the report's context, and not among a site's own."""
    checked: bool = False

    def without_code(self) -> Messages:
        """The same, with a bare variable for each value, whose type is all that matters here."""
        bare: dict[Expr, Expr] = {}

        def stripped(site: Any) -> Any:
            twin = copy.copy(site)
            twin.args = [bare.setdefault(each, Var("", each.type)) for each in site.args]
            return twin

        raises, prints = (list(map(stripped, each)) for each in (self.raises, self.prints))
        shapes, thread = (
            [bare.get(x, x) for x in self.shapes],
            self.thread and stripped(self.thread),
        )
        return Messages(raises, prints, self.callers, thread, shapes, self.checked)

    def error(self, report: np.ndarray) -> BaseException:
        site, own = self.raises[report[2] - 1], iter(report[REPORT_HEADER:])
        if not (self.checked and self.thread):
            return site.exception(_values(site.args, own))
        context = iter(report[REPORT_CONTEXT:])
        caller, thread = next(context), _values(self.thread.args, context)
        shapes = dict(zip(self.shapes, context, strict=False))
        each_word = (arg for arg in site.args for _ in range(words_in([arg])))
        words = (shapes[arg] if arg in shapes else next(own) for arg in each_word)
        in_library = caller and site.span and site.span.code.in_library
        span = self.callers[caller - 1] if in_library else None
        return site.exception(_values(site.args, words), self.thread.text(thread), span)

    def printed(self, log: np.ndarray, kernel: str) -> str:
        """`log` holds at least the records."""
        assert self.thread
        records, position = [], LOG_HEADER
        end, rank = min(LOG_HEADER + int(log[0]), LOG_ROOM), len(self.thread.args)
        while position < end:
            site, start = self.prints[log[position] - 1], position + 1 + rank
            records.append((log[position + 1 : start].tolist(), start, site))
            position = start + words_in(site.args)
        records.sort(key=lambda record: record[:2])
        texts = [
            site.template.format(*_values(site.args, iter(log[start:])))
            for _, start, site in records[:MAX_PRINTS]
        ]
        return output(texts, int(log[1]), kernel)


def words_in(args: Sequence[Expr]) -> int:
    return sum(1 + arg.type.paired for arg in args)


def _values(args: Sequence[Expr], words: Iterator[Any]) -> list[Any]:
    return [_decoded(arg.type.scalar, words) for arg in args]


def _decoded(scalar: Type, words: Iterator[Any]) -> Any:
    bits = np.array([next(words) for _ in range(1 + scalar.paired)], np.uint32)
    return bool(bits[0]) if scalar is BOOL else shown_number(bits.view(dtype_of(scalar)).item())


def shown_number(value: Any) -> Any:
    """With as few digits as tell it from others of its 32-bit type."""
    if isinstance(value, complex):
        return complex(*(float(repr(Single(each))) for each in (value.real, value.imag)))
    return Single(value) if isinstance(value, float) else value
