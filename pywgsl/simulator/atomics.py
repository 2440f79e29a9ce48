"""What each atomic operation makes of an element's old value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..backends.python.numbers import EXACT
from ..language.primitive import PRIMITIVES

ATOMICS: dict[str, Callable[..., Any]] = {
    "add": lambda old, value: old + value,
    "min": EXACT[PRIMITIVES[np.minimum]],
    "max": EXACT[PRIMITIVES[np.maximum]],
    "and": lambda old, value: old & value,
    "or": lambda old, value: old | value,
    "xor": lambda old, value: old ^ value,
    "exchange": lambda old, value: value,
    "compare_exchange": lambda old, expected, value: value if old == expected else old,
}
