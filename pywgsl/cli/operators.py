"""The operators' shaders, found by making typical calls on a device that runs nothing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .. import DeviceArray, empty, ops, use_device
from ..backends.wgsl.names import Namer
from ..ir.target import PLAIN, Target
from ..language.types import f16, i32
from ..runtime.commands import Dispatch
from ..runtime.sim import SimulatedDevice
from ..tools.recording import record


def _calls() -> Iterator[tuple[str, str, tuple[Any, ...]]]:
    """Between them they reach every kernel: the operator, a label and the arguments."""
    maps, halves = empty((8, 32, 64, 64)), empty((8, 32, 64, 64), f16)
    channels_last = empty((8, 64, 64, 32)).transpose(0, 3, 1, 2)
    flow, volume = empty((8, 64, 64, 2)), empty((1, 2, 32, 32, 32))

    def index(count: int) -> DeviceArray:
        return empty(count, i32)

    yield "minimum", "same_shape", (maps, empty(maps.shape))
    yield "minimum", "per_channel", (maps, empty((32, 1, 1)))
    yield "minimum", "per_row", (maps, empty((8, 32, 64, 1)))
    yield "minimum", "int64", (empty(1000, "int64"), empty(1000, "int64"))
    yield "index_select", "rows", (empty((1000, 768)), 0, index(500))
    yield "index_select", "columns", (empty((1000, 100)), 1, index(1000))
    yield "index_select", "long_rows", (empty((100, 2000)), 1, index(2000))
    yield "index_select", "f16_columns", (halves, 3, index(64))
    yield "index_select", "strided", (maps[:, :, 1:-1, 1:-1], 1, index(8))
    yield "index_select", "empty", (empty((0, 5)), 1, index(3))
    yield "avg_pool2d", "2x2", (maps, 2)
    yield "avg_pool2d", "3x3", (maps, 3, 1, 1)
    yield "avg_pool2d", "global", (empty((8, 512, 7, 7)), 7)
    yield "avg_pool2d", "channels_last", (channels_last, 3, 2, 1)
    yield "avg_pool2d", "large", (maps, 24, 20)
    yield "avg_pool2d", "wide", (maps, (1, 41), 1)
    for mode in ("bilinear", "nearest"):
        yield "grid_sample", mode, (maps, flow, mode)
    yield "grid_sample", "bicubic", (empty((8, 30, 32, 32)), flow, "bicubic")
    yield "grid_sample", "warp", (empty((8, 3, 256, 256)), empty((8, 256, 256, 2)))
    yield "grid_sample", "rgb_reflection", (empty((8, 3, 64, 64)), flow, "bilinear", "reflection")
    for label, mode in (("trilinear", "bilinear"), ("tricubic", "bicubic")):
        yield "grid_sample", label, (volume, empty((1, 32, 32, 32, 3)), mode, "border", True)


def operator_shaders(target: Target = PLAIN) -> dict[str, str]:
    """Each different shader, named after its kernel and the first call that needs it."""
    names, shaders = Namer(), dict[str, str]()
    with use_device(SimulatedDevice(dry=True)):
        for operator, label, arguments in _calls():
            with record() as recording:
                result = getattr(ops, operator)(*arguments)
                if result.dtype.kind == "f":
                    getattr(ops, f"{operator}_backward")(result, *arguments)
            for command in recording._journal.work:
                if isinstance(command, Dispatch):
                    wgsl = command.shader.portable(**target._asdict()).wgsl
                    if wgsl not in shaders.values():
                        shaders[names.claim(f"{operator}_{label}__{command.shader.name}")] = wgsl
    return shaders
