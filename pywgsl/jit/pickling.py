"""Sends kernels to other processes."""

from __future__ import annotations

import importlib
import io
import pickle
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ..caches import remember
from ..frontend import source

_rebuilt: dict[bytes, Any] = {}


def reduced(
    made: Any, function: FunctionType, make: Callable[..., Any], *more: Any
) -> tuple[Any, ...]:
    """What `__reduce__` gives for something that is `make(function, *more)`.

    What can be imported goes by name. Anything else goes whole, with its helpers and their source,
    if cloudpickle is installed, as it is wherever Dask is.
    """
    module, name = function.__module__, function.__qualname__
    importable = getattr(_find(module, name), "_function", None) is function
    try:
        import cloudpickle
    except ImportError:
        cloudpickle = None
    if importable and (module != "__main__" or cloudpickle is None):
        return _by_name, (module, name, getattr(made, "_choices", {}))
    if cloudpickle is None:
        raise pickle.PicklingError(
            f"{made!r} cannot be imported by name; define it in a module, or install cloudpickle"
        )
    texts = dict(source.received)  # the kernel may itself have come from elsewhere

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            result = super().reducer_override(value)
            if isinstance(value, FunctionType) and result is not NotImplemented:
                texts[source.kept_text(value)] = value.__code__.co_filename
            return result

    Pickler(stream := io.BytesIO()).dump((function, more))
    return _whole, (stream.getvalue(), texts, make)


def _find(module: str, name: str) -> Any:
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def _by_name(module: str, name: str, choices: dict[str, Any]) -> Any:
    importlib.import_module(module)
    original = _find(module, name)
    if original is None:
        raise pickle.UnpicklingError(f"the module {module} has no kernel called {name}")
    return original._with(choices) if choices else original


def _whole(data: bytes, texts: dict[str, str], make: Callable[..., Any]) -> Any:
    """Tasks arrive by the thousand, so each kernel is rebuilt, and compiled, once."""
    if data not in _rebuilt:
        source.received.update(texts)
        function, more = pickle.loads(data)
        remember(_rebuilt, data, make(function, *more), 64)
    return _rebuilt[data]
