"""Writes a recording out for another WebGPU host. `docs/export.md` describes the format."""

from __future__ import annotations

import json
import math
import os
import warnings
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, cast

import numpy as np

from ...backends.wgsl.names import Namer
from ...ir.messages import Messages
from ...runtime import strides as views
from ...runtime.array import DeviceArray
from ...runtime.channels import REPORT_HEADER, REPORT_WORDS
from ...runtime.commands import Clear, Detour, Dispatch, Work, dispatch_of
from ...runtime.limits import BINDING_SIZE, Need, beyond_defaults
from ...runtime.memory import Allocation
from ...runtime.shader import Shader
from ..journal import Journal, Usage
from .files import RESERVED_FILES, replace_files

FORMAT, VERSION = "pywgsl-export", 1
Named = Mapping[str, DeviceArray]


def write_folder(
    journal: Journal,
    folder: str | os.PathLike[str],
    inputs: Named | None,
    outputs: Named | None,
    optimize: bool,
) -> None:
    export = _Export(journal, optimize)
    manifest = export.manifest(inputs, outputs)
    files = export.files | {
        "run.js": resources.files(__package__).joinpath("run.js").read_bytes(),
        "manifest.json": (json.dumps(manifest, indent=1, allow_nan=False) + "\n").encode(),
    }
    replace_files(Path(folder), files, _earlier_files(Path(folder)))
    if journal.reading and journal.reading.followed:
        text = "the host read a result before this work ended; "
        text += "the export repeats what it then did, whatever the result"
        warnings.warn(text, RuntimeWarning, stacklevel=3)
    needed = [f"{name} {amount:,}" for name, amount in manifest["requiredLimits"].items()]
    if needed := needed + manifest["requiredFeatures"]:
        text = f"this export needs more than WebGPU's defaults: {', '.join(needed)}"
        warnings.warn(text, RuntimeWarning, stacklevel=3)


def _earlier_files(folder: Path) -> set[str]:
    """The files of the export that is in a folder, if one is."""
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
        listed = [
            each["file"] for each in manifest["shaders"] + manifest["buffers"] if "file" in each
        ]
        own = {name for name in listed if Path(name).name == name}
        return {"manifest.json", "run.js", *own} if manifest["format"] == FORMAT else set()
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def _whole(memory: Allocation) -> DeviceArray:
    shape, dtype = memory.contents
    return DeviceArray(memory, shape, views.dense(shape, dtype.itemsize), 0, dtype)


class _Export:
    def __init__(self, journal: Journal, optimize: bool) -> None:
        if not any(isinstance(command, Dispatch) for command in journal.work):
            raise ValueError("there is nothing to export: the recording has no launches")
        if journal.obstacle:
            raise ValueError(f"{journal.obstacle}, which cannot be exported")
        self.journal, self.usages, self.optimize = journal, journal.usages, optimize
        self.numbers = {memory: number for number, memory in enumerate(self.usages)}
        namer = Namer()
        self.names = {
            x: namer.claim(y.name or "buffer", ascii=True) for x, y in self.usages.items()
        }
        self.shaders: dict[Any, tuple[int, Shader]] = {}
        self.tables: dict[bytes, int] = {}
        self.files: dict[str, bytes] = {}
        self.needs: list[Need] = []
        self._stems = Namer(RESERVED_FILES)

    def file(self, stem: str, suffix: str, data: bytes) -> str:
        # Some file systems ignore case.
        self.files[name := self._stems.claim(stem.lower()[:60], ascii=True) + suffix] = data
        return name

    def manifest(self, inputs: Named | None, outputs: Named | None) -> dict[str, Any]:
        usages = self.usages.items()
        if not all(each is None or isinstance(each, Mapping) for each in (inputs, outputs)):
            raise TypeError('inputs and outputs are dicts of device arrays, such as {"image": x}')
        if inputs is None:
            inputs = {self.names[x]: _whole(x) for x, usage in usages if usage.read}
        if outputs is None:
            left = (
                x for x, y in usages if y.written and (y.filled or y.downloaded or not y.consumed)
            )
            outputs = {self.names[x]: _whole(x) for x in left}
        described = [[self.view(*each) for each in named.items()] for named in (inputs, outputs)]
        for name, array in inputs.items():
            if not (usage := self.usages[array._memory]).filled and not usage.read:
                raise ValueError(f"`{name}` cannot be an input: the recorded work itself makes it")
        for name, array in outputs.items():
            if self.usages[array._memory].uploaded:
                raise ValueError(f"the host wrote to the output `{name}`, which cannot be exported")
        commands = enumerate(self.journal.work)
        steps = [self.step(x) for k, x in commands if k not in self.journal.superseded]
        shaders = [self.shader(shader) for _, shader in self.shaders.values()]
        buffers = [self.buffer(memory, usage, inputs) for memory, usage in usages]
        buffers += (
            {
                "name": "tables",
                "size": len(data),
                "reset": False,
                "file": self.file("tables", ".bin", data),
            }
            for data in self.tables
        )
        if (reading := self.journal.reading) and reading.suspect:
            raise ValueError(
                f"{reading.suspect} may come from a result that the host read, so a browser could "
                "not work it out again; keep results in device arrays, or read them after the block"
            )
        subgroups = any(shader.uses_subgroups for _, shader in self.shaders.values())
        return {
            "format": FORMAT,
            "version": VERSION,
            "requiredFeatures": ["subgroups"] * subgroups,
            "requiredLimits": beyond_defaults(self.needs),
            "inputs": described[0],
            "outputs": described[1],
            "buffers": buffers,
            "report": {"size": 4 * REPORT_WORDS, "valuesAt": REPORT_HEADER},
            "shaders": shaders,
            "steps": steps,
        }

    def view(self, name: str, array: DeviceArray) -> dict[str, Any]:
        if not isinstance(name, str) or not isinstance(array, DeviceArray):
            raise TypeError(
                f"inputs and outputs map strings to device arrays, not {name!r} to "
                f"{type(array).__name__}; upload a host array with `asarray` before recording"
            )
        if array._memory not in self.usages:
            raise ValueError(f"no recorded launch uses the array that is named `{name}`")
        if array.dtype.names and len({array.dtype[k] for k in array.dtype.names}) == 1:
            array = array[..., None].view(array.dtype[0])
        if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
            raise TypeError(f"JavaScript has no array of {array.dtype}; pass `{name}.view(u8)`")
        return {
            "name": name,
            "dtype": array.dtype.name,
            "shape": list(array.shape),
            "buffer": self.numbers[array._memory],
            "offset": array.offset,
            "strides": list(array.strides),
        }

    def buffer(self, memory: Allocation, usage: Usage, inputs: Named) -> dict[str, Any]:
        name, size = self.names[memory], _whole(memory).nbytes
        if usage.overwritten:
            raise ValueError(
                f"the host wrote to `{name}` between two launches, which cannot be exported; "
                "use two arrays, or two recordings"
            )
        self.needs.append(Need("max-buffer-size", memory.size, "bytes"))
        described = {"name": name, "size": memory.size, "reset": usage.filled and usage.written}
        given = (each for each in inputs.values() if each._memory is memory)
        if not usage.filled or any(
            each.nbytes == size and not views.repeats(each.shape, each.strides) for each in given
        ):
            return described
        if usage.from_results and usage.read:
            raise ValueError(
                f"`{name}` came from the host after a result was read, so a browser could not work "
                "it out again; keep results in device arrays, or make it an input"
            )
        if (source := usage.original) is None:
            raise ValueError(f"what `{name}` held when it was recorded is gone; make it an input")
        size = memory.size if memory.shared else -(-size // 4) * 4
        data = source.device.download(source, 0, size) if size else np.zeros(0, np.uint8)
        return described | ({"file": self.file(name, ".bin", data.tobytes())} if data.any() else {})

    def shader(self, shader: Shader) -> dict[str, Any]:
        self.needs += shader.needs
        errors = [
            {
                "type": site.error.__name__,
                "message": site.template,
                "values": [str(arg.type) for arg in site.args],
            }
            for site in cast(Messages, shader.decoder).raises
        ]
        return {
            "name": shader.name,
            "file": self.file(shader.name, ".wgsl", shader.wgsl.encode()),
            "entryPoint": shader.entry_point,
            "workgroupSize": shader.workgroup_size,
            "bindings": [
                {
                    "binding": each.binding,
                    "name": each.name,
                    "access": each.access,
                    "type": each.type,
                }
                for each in shader.bindings
            ],
            "errors": errors,
        }

    def step(self, command: Work) -> dict[str, Any]:
        if isinstance(command, Dispatch):
            return self.dispatch(command)
        if isinstance(command, Clear):
            return {
                "op": "clear",
                "buffer": self.numbers[command.memories[0]],
                "size": command.size,
            }
        if isinstance(command, Detour):
            raise ValueError(
                "a copy between devices, or a cast of a dtype that kernels lack, goes through the "
                "host, which cannot be exported"
            )
        return {
            "op": "copy",
            "source": self.numbers[command.memories[0]],
            "sourceOffset": command.source_offset,
            "target": self.numbers[command.memories[1]],
            "targetOffset": command.target_offset,
            "size": command.size,
        }

    def dispatch(self, command: Dispatch) -> dict[str, Any]:
        shader = command.shader.portable(checked=False, tuned=self.optimize)
        if not command.rows:
            raise ValueError(
                f"`{shader.name}` takes its count from the device, which cannot be exported"
            )
        if any(x.type.paired for site in cast(Messages, shader.decoder).raises for x in site.args):
            raise ValueError(
                f"`{shader.name}` raises with a 64-bit or complex number in its message, which "
                "cannot be exported; convert it"
            )
        if shader.prints:
            raise ValueError(f"`{shader.name}` calls `print`, which cannot be exported; remove it")
        number, _ = self.shaders.setdefault(
            (shader.wgsl, shader.tables), (len(self.shaders), shader)
        )
        work = dispatch_of(
            command.memories, shader, command.ranges, (*command.values[:-2], number, 0)
        )
        values = zip(shader.uniforms, shader.layout.unpack(work.uniforms), strict=True)
        places = [(self.numbers[work.memories[k]], *work.ranges[k]) for k, _ in shader.arrays]
        if shader.tables:
            buffer = self.tables.setdefault(shader.tables, len(self.numbers) + len(self.tables))
            places.append((buffer, 0, len(shader.tables)))
        self.needs += (Need(BINDING_SIZE, size, "bytes") for *_, size in places)
        bindings: list[dict[str, Any]] = [
            {"binding": position, "buffer": buffer, "offset": offset, "size": size}
            for position, (buffer, offset, size) in enumerate(places, 1)
        ]
        bindings += [{"binding": len(places) + 1, "buffer": "report"}] * shader.reports
        return {
            "op": "dispatch",
            "shader": number,
            "workgroups": [work.columns, work.rows, 1],
            "uniforms": [{"name": x, "type": y, "value": _number(z)} for (x, y, _), z in values],
            "bindings": bindings,
        }


def _number(value: float) -> float | str:
    """JSON has no inf or NaN, but JavaScript's `Number` reads these names."""
    return value if math.isfinite(value) else json.dumps(value)
