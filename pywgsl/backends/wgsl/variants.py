"""Names the specialisations of one helper for what differs: `load_a` and `load_b`."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

Traits = Sequence[Sequence[str]]
"""Lists of words about a specialisation, such as its arrays and its types, the best first."""


def telling_names(variants: Mapping[Any, tuple[str, Traits]]) -> dict[Any, str]:
    """`variants` has the helper's name for each. Those that nothing tells apart are left out."""
    groups, names = defaultdict[str, dict[Any, Traits]](dict), dict[Any, str]()
    for key, (name, own) in variants.items():
        groups[name][key] = own
    for name, group in groups.items():
        traits = list(zip(*group.values(), strict=True)) if len(group) > 1 else []
        for lists, most in itertools.product(traits, (1, 2)):
            words = [[x for x in each if not all(x in y for y in lists)][:most] for each in lists]
            found = [_joined(name, "_".join(each)) for each in words]
            if len(set(found)) == len(found):
                names |= dict(zip(group, found, strict=True))
                break
    return names


def _joined(name: str, label: str) -> str:
    """`load_grid` and `grid_in` give `load_grid_in`."""
    own = name.split("_")
    return "_".join([*own, *(x for x in re.findall(r"[^\W_]+", label) if x not in own)])
