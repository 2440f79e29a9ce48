"""Settings that hold within a `with` block."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Context(Generic[T]):
    """A context manager that warns if it is called like a setter, where it would do nothing."""

    def __init__(self, name: str, manager: contextlib._GeneratorContextManager[T]) -> None:
        self._name, self._manager, self._used = name, manager, False

    def __enter__(self) -> T:
        self._used = True
        return self._manager.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._manager.__exit__(*error)

    def __call__(self, function: F) -> F:
        self._used = True
        return self._manager(function)

    def __repr__(self) -> str:
        return f"{self._name}() applies only within its block: write `with {self._name}(...):`"

    def __del__(self) -> None:
        if not self._used:
            warnings.warn(repr(self), RuntimeWarning, stacklevel=2)


def context(generator: Callable[P, Iterator[T]]) -> Callable[P, Context[T]]:
    """`contextlib.contextmanager`, for a generator that swallows no exception."""
    make = contextlib.contextmanager(generator)

    @functools.wraps(generator)
    def begin(*args: P.args, **kwargs: P.kwargs) -> Context[T]:
        return Context(generator.__name__, make(*args, **kwargs))

    return begin


@contextlib.contextmanager
def setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
