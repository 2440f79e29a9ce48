"""`show`: an image or an animation in a window, a notebook or a file."""

from __future__ import annotations

import importlib.util
import itertools
import operator
import os
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .images import Frame

FORMATS = {".png": "PNG", ".gif": "GIF"}


def show(
    source: Any, save: str | os.PathLike[str] | None = None, frames: int | None = None
) -> None:
    """Put an image on screen, or in the PNG or GIF file `save`.

    An image is `(h, w)`, `(h, w, 3)` or `(h, w, 4)`, of floats from 0 to 1 or of u8. `source` is
    one, or a function that is called for each frame and returns one. Its argument has the frame's
    `.index`, the `.time` in seconds, the `.pointer` as `(x, y)` in pixels, whether that is
    `.pressed`, and the `.keys` that are down.

    It ends after `frames` frames, or when the window is closed. A PNG gets the last frame.
    """
    from .images import RATE, Frame, encoded, on_device
    from .window import Window

    if frames is not None and operator.index(frames) < 1:
        raise ValueError(f"`frames` must be at least 1, not {frames}")
    moves = callable(source)
    still = None if moves else on_device(source)
    draw = source if moves else lambda frame: still
    if save is not None:
        path = Path(save)
        if (kind := FORMATS.get(path.suffix.lower())) is None:
            raise ValueError(f"`save` must end in .png or .gif, not {path.name!r}")
        if moves and kind == "GIF" and frames is None:
            raise ValueError("a GIF needs to know how many frames it has: pass `frames=`")
        if not path.parent.is_dir():
            raise FileNotFoundError(f"there is no folder {str(path.parent)!r} to save in")
        images = (draw(Frame(k, k / RATE)) for k in range(frames if moves and frames else 1))
        path.write_bytes(encoded(images if kind == "GIF" else deque(images, maxlen=1), kind))
    elif _in_notebook() and not (moves and importlib.util.find_spec("anywidget")):
        _update_output(draw, frames if moves else 1)
    else:
        Window(draw, frames, moves).run(_in_notebook())


def _in_notebook() -> bool:
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return hasattr(shell, "kernel")


def _update_output(draw: Callable[[Frame], Any], frames: int | None) -> None:
    """Pictures in a cell's output, which stay in the saved notebook."""
    import base64

    from IPython.display import DisplayHandle

    from .images import RATE, Frame, encoded

    handle: Any = DisplayHandle()  # type: ignore[no-untyped-call]
    start = time.perf_counter()
    for index in itertools.islice(itertools.count(), frames):
        time.sleep(max(index / RATE - (time.perf_counter() - start), 0))
        data = encoded([draw(Frame(index, time.perf_counter() - start))], "PNG")
        bundle = {"image/png": base64.b64encode(data).decode()}
        (handle.update if index else handle.display)(bundle, raw=True)
