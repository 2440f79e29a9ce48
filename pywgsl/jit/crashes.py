"""Turns a failure of the compiler itself into a `CompileError` at the user's line."""

from __future__ import annotations

import contextlib
import os
import traceback
from collections.abc import Iterator

from ..errors import CompileError
from ..frontend.guards import fetch
from ..frontend.program import Rejected
from ..ir.source import Span

_OWN = os.path.dirname(os.path.dirname(__file__)) + os.sep


@contextlib.contextmanager
def owning_crashes(span: Span | None) -> Iterator[None]:
    """`span` is shown if nothing nearer is known."""
    try:
        yield
    except CompileError:
        raise
    except Rejected as rejected:
        raise rejected.args[0] from None
    except RecursionError:
        raise CompileError(
            "an expression or a chain of calls is nested too deeply to compile",
            "Split it into several statements.",
            (span.location(),) if span else (),
        ) from None
    except Exception as error:
        frames = list(traceback.walk_tb(error.__traceback__))
        own = [each for each in frames if each[0].f_code.co_filename.startswith(_OWN)]
        if own[-1][0].f_code is fetch.__code__:  # a property of the user's raised it
            raise
        for frame, _ in own:
            names = frame.f_locals
            for found in (names.get("outer"), getattr(names.get("statement"), "span", None)):
                span = found if isinstance(found, Span) and not found.code.in_library else span
        place = f"{own[-1][0].f_code.co_filename.removeprefix(_OWN)}:{own[-1][1]}"
        raise CompileError(
            f"the compiler failed here, which is pywgsl's fault: {error!r} at {place}",
            "Please report it. Another way of writing this line may compile.",
            (span.location(),) if span else (),
        ) from error
