"""Frames, and images as pixels on the device or as the bytes of a file."""

from __future__ import annotations

import io
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...bulk.creation import asarray, empty
from ...jit.kernel import kernel
from ...language import u32
from ...language.datatypes import BF16, BOOL, F16, F32, U8
from ...language.elements import element_of
from ...runtime.array import DeviceArray
from ...runtime.selection import use_device
from ...runtime.tensors import host_array
from ...stdlib import pixels

RATE = 25
"""Frames a second in a file."""


pack_pixels = kernel(pixels.pack_pixels)


class Frame(NamedTuple):
    """What an animation is told of the frame that it is to draw."""

    index: int  # type: ignore[assignment]
    time: float
    pointer: tuple[float, float] = 0.0, 0.0
    pressed: bool = False
    keys: frozenset[str] = frozenset()


def on_device(image: Any) -> DeviceArray:
    array = image.components if isinstance(image, DeviceArray) else host_array(image)
    if array is None:
        raise TypeError(f"an image must be an array, not {type(image).__name__}")
    if isinstance(image, DeviceArray) and image.ndim < 2:
        raise ValueError(f"an image has rows and columns, not the shape {image.shape}")
    if array.ndim not in (2, 3) or array.shape[2:] not in ((), (3,), (4,)) or not array.size:
        raise ValueError(
            f"an image must have the shape (h, w), (h, w, 3) or (h, w, 4), not {array.shape}"
        )
    element = element_of(array.dtype)
    if element not in (U8, BOOL, F16, BF16, F32) and (
        isinstance(array, DeviceArray) or array.dtype.kind != "f"
    ):
        raise TypeError(f"an image must hold floats from 0 to 1, or u8, not {array.dtype}")
    return array if isinstance(array, DeviceArray) else asarray(array, None if element else float)


def encoded(images: Iterable[Any], kind: str) -> bytes:
    """A "PNG" of one image, or a "GIF" of several."""
    from PIL import Image

    pictures = []
    for image in map(on_device, images):
        if kind == "GIF" and max(image.shape) > 65535:
            raise ValueError(f"a GIF's sides are at most 65,535 pixels, not {image.shape[:2]}")
        with use_device(image.device):
            pack_pixels(image, words := empty(image.shape[:2], u32))
        picture = Image.fromarray(words.numpy()[..., None].view(np.uint8))
        has_alpha = image.shape[2:] == (4,) and kind == "PNG"
        pictures.append(
            picture if has_alpha else picture.convert("RGB" if image.ndim == 3 else "L")
        )
        if picture.size != pictures[0].size:
            raise ValueError(
                f"frame {len(pictures) - 1} has another size than the first, {image.shape[:2]}"
            )
    options = {"save_all": True, "append_images": pictures[1:], "duration": 1000 // RATE, "loop": 0}
    pictures[0].save(file := io.BytesIO(), kind, **(options if kind == "GIF" else {}))
    return file.getvalue()
