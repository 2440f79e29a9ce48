"""The quick way through a call whose arguments are all device arrays and plain scalars."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..language.types import BOOL, F32, I32, I32_MAX, I32_MIN
from .array import DeviceArray
from .parameters import ArrayParameter, Constant, Parameter, Scalar

Shortcut = Callable[..., tuple[Any, tuple[Any, ...], tuple[Any, ...]] | None]
"""From a call's values to a key for all that is not a scalar, the scalars, and the memories."""

_SCALARS = {
    F32: "type({0}) is float",
    I32: f"type({{0}}) is int and {I32_MIN} <= {{0}} <= {I32_MAX}",
    BOOL: "type({0}) is bool",
}


@functools.lru_cache(maxsize=1024)
def _compiled(source: str) -> Shortcut:
    return eval(source, {"DeviceArray": DeviceArray})


def make_shortcut(parameters: Sequence[Parameter]) -> Shortcut:
    """Its result is None if the arguments have to be checked one by one."""
    tests, keys, scalars, arrays = ["True"], [], [], list[str]()
    for position, parameter in enumerate(parameters):
        name = f"p{position}"
        if isinstance(parameter, ArrayParameter):
            tests.append(f"type({name}) is DeviceArray")
            tests += (f"{name}._memory is not {other}" for other in arrays)
            keys.append(f"{name}._key or {name}._layout_key()")
            arrays.append(f"{name}._memory")
        elif isinstance(parameter, Scalar) and parameter.type in _SCALARS:
            tests.append(_SCALARS[parameter.type].format(name))
            scalars.append(name)
        elif isinstance(parameter, Constant):
            tests.append(f"type({name}) in (int, str, bool)")
            keys += name, f"type({name})"
        else:
            return lambda *values: None
    if not arrays:
        return lambda *values: None
    names = ", ".join(f"p{position}" for position in range(len(parameters)))
    result = ", ".join(f"({''.join(f'{x}, ' for x in part)})" for part in (keys, scalars, arrays))
    return _compiled(f"lambda {names}: ({result}) if {' and '.join(tests)} else None")
