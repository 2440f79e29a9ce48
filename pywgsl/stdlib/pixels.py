"""The kernel behind `show`: any image as RGBA bytes."""

from __future__ import annotations

import math
from typing import Any

from ..language import u32, vec3f, vec4f
from ..language.intrinsics import pack4x8unorm
from ..language.parallel import threads
from ..language.types import Array2D, ArrayND


def level(value: Any) -> float:
    if isinstance(value, float):
        return 0.0 if math.isnan(value) else value
    return float(value) if isinstance(value, bool) else value / 255


def pack_pixels(image: ArrayND[Any], out: Array2D[u32]) -> None:
    for y, x in threads(out.shape):
        if image.ndim == 2:
            colour = vec4f(vec3f(level(image[y, x])), 1.0)
        else:
            alpha = level(image[y, x, 3]) if image.shape[2] == 4 else 1.0
            colour = vec4f([level(image[y, x, k]) for k in range(3)], alpha)
        out[y, x] = pack4x8unorm(colour)
