"""Writes a package's shaders, and `shaders.js`, which says how to launch each."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

from ... import ir
from ...analysis.views import Origin
from ...backends.js import numbers
from ...backends.js import text as js
from ...backends.js.text import Code, call, literal
from ...backends.wgsl.names import Namer
from ...errors import CompileError
from ...ir.messages import Messages, words_in
from ...ir.target import Layout, Target
from ...jit.launch import Launcher
from ...language.datatypes import BOOL, I32, U32
from ...runtime import strides
from ...runtime.channels import REPORT_CONTEXT, REPORT_HEADER
from ...runtime.limits import beyond_defaults
from ...runtime.shader import Shader, Source
from .files import RESERVED_FILES
from .forms import forms_of

HEADER = """\
// How to launch each shader. Host code passes the loop's count, its numbers and its arrays.
//
// The first of the `forms` that fits the arrays runs. An array is in C order, at an offset of a
// multiple of 256 bytes, unless `strided` has the bytes in which its strides and offset count.
// Arrays that are `together` share one binding, and a `small` one has so many bytes at most.
//
// Group 0 has the `uniforms`, of 4 bytes each, at binding 0. From 1 on come the `bindings`, the
// file of `tables`, and a buffer for `errors`. Launch enough workgroups for the `threads`, or that
// many if it is `grouped`; beyond 65,535, in rows of equal length.
""".splitlines()
FORMULA = "count", "numbers", "arrays", "shader"
"""The parameters of `threads` and `uniforms`. The last is the number by which errors name it."""
_WAYS = {" & 0xFFFFFFFF": "py.u32({})", " >> 32": "Number({} >> 32n)"}


def file_of(name: str) -> Code:
    """Bundlers look for this way of writing a URL."""
    return js.record(
        {"name": literal(name), "url": call("new URL", literal(f"./{name}"), "import.meta.url")}
    )


class Shaders:
    def __init__(self, target: Target, library: Callable[..., str]) -> None:
        """`library` names the JavaScript for a function of the language."""
        self._target, self._library = target, library
        self._stems, self._names = Namer(RESERVED_FILES, ()), js.namer()
        self._files: dict[bytes, str] = {}
        self._entries: dict[str, str] = {}
        self.features: set[str] = set()
        self.limits: dict[str, int] = {}

    @property
    def files(self) -> dict[str, bytes]:
        return {name: data for data, name in self._files.items()}

    def lines(self) -> list[str]:
        entries = [f"  {name}: {text}," for text, name in self._entries.items()]
        return ["export const shaders = {", *entries, "};"]

    def add(
        self, entry: ir.Entry, launcher: Launcher, origins: Sequence[Origin], names: Sequence[str]
    ) -> tuple[str, set[str]]:
        """Gives its name, and those of the numbers that it needs. `names` has the arrays last."""
        used, forms, previous = set[str](), list[tuple[Shader, Sequence[Layout]]](), None
        for layouts in reversed(forms_of(launcher, origins, self._target.tuned)):
            shader = launcher.shader(layouts, self._target)
            if shader.wgsl != previous:  # a small array may turn out to gain nothing
                forms.insert(0, (shader, layouts))
            previous = shader.wgsl
        slots = list(zip(names[len(entry.params) :], launcher.slots, strict=True))
        fields = {
            "name": entry.name,
            "writes": [name for name, slot in slots if slot.written],
            "collects": [name for name, slot in slots if slot.collects],
            "forms": [self._form(entry, launcher, x, y, names, used) for x, y in forms],
        }
        text = literal({key: value for key, value in fields.items() if value}).text
        if text not in self._entries:
            self._entries[text] = self._names.claim(entry.name, True)
        return f"shaders.{self._entries[text]}", used

    def _file(self, stem: str, suffix: str, data: bytes) -> Code:
        if data not in self._files:  # a file system may ignore case
            self._files[data] = f"{self._stems.claim(stem.lower()[:100], True)}.{suffix}"
        return file_of(self._files[data])

    def _form(
        self,
        entry: ir.Entry,
        launcher: Launcher,
        shader: Shader,
        layouts: Sequence[Layout],
        names: Sequence[str],
        used: set[str],
    ) -> dict[str, Any]:
        messages, count = cast(Messages, shader.decoder), len(entry.params)
        if shader.prints:
            places = tuple(x.span.location() for x in messages.prints[:1] if x.span)
            hint = "Put it under `if not exporting():`."
            raise CompileError("a `print` in a parallel loop cannot be exported", hint, places)
        for limit, amount in beyond_defaults(shader.needs).items():
            self.limits[limit] = max(amount, self.limits.get(limit, 0))
        self.features |= {"subgroups"} if shader.uses_subgroups else set()

        arrays, values = names[count:], ["count", *(f"numbers.{x}" for x in names[:count])]
        strided, small, groups = {}, dict[str, int](), dict[int, list[str]]()
        for k, (name, slot, layout) in enumerate(zip(arrays, launcher.slots, layouts, strict=True)):
            groups.setdefault(k if layout.shares is None else layout.shares, []).append(name)
            small |= {name: 4 * layout.room} if layout.room else {}
            if layout.offset:
                strided[name] = 4 if layout.gathered else slot.element.nbytes
                values += [f"arrays.{name}.strides[{axis}]" for axis in range(slot.rank)]
                values += map(str, strides.dense(slot.element.inner, 1))
                values.append(f"arrays.{name}.offset")
        values += "shader", "0"
        together = [group for group in groups.values() if group[1:]]

        def formula(body: Callable[[Callable[[Any], Code]], Any]) -> Code:
            read = set[str]()
            text = body(lambda source: self._source(source, values, read))
            used.update(each.partition(".")[2] for each in read if each.startswith("numbers."))
            wholes = {each.partition(".")[0] for each in read}
            count = max((k for k, name in enumerate(FORMULA, 1) if name in wholes), default=0)
            return Code(f"{call('', *FORMULA[:count])} => {text}")

        pairs = list(zip(shader.uniforms, shader.sources, strict=True))
        suffix = "_shared" if together else "_strided" if strided else "_small" if small else ""
        fields = {
            "file": self._file(entry.name + suffix, "wgsl", shader.wgsl.encode()),
            "entryPoint": shader.entry_point,
            "workgroupSize": shader.workgroup_size,
            **{"grouped": shader.grouped, "strided": strided, "together": together, "small": small},
            "threads": formula(lambda code: code(shader.threads)),
            "uniforms": pairs
            and formula(lambda code: literal([[x.name, x.type, code(y)] for x, y in pairs])),
            "bindings": literal(
                [
                    [arrays[k], x.access]
                    for (k, _), x in zip(shader.arrays, shader.storage, strict=False)
                ]
            ),
            "tables": shader.tables and self._file(f"{entry.name}_tables", "bin", shader.tables),
            "errors": shader.reports and [_error(each, messages) for each in messages.raises],
        }
        return {key: value for key, value in fields.items() if value}

    def _source(self, source: Any, values: Sequence[str], read: set[str]) -> Code:
        if not isinstance(source, Source):
            return literal(source)
        if source.function:
            args = [self._source(each, values, read) for each in source.args]
            return call(self._library(source.function, [I32] * len(args)), *args)
        read.add(text := values[source.args[0]])
        for way in source.args[1:]:
            text = _WAYS.get(way, "{}" + (way if isinstance(way, str) else f"[{way}]")).format(text)
        return Code(text)


def _error(site: ir.Raise, messages: Messages) -> Code:
    """A function of the report's words."""
    args, own = [], itertools.count(REPORT_HEADER)
    thread = messages.thread.args if messages.checked and messages.thread else None
    shapes = enumerate(messages.shapes, REPORT_CONTEXT + 1 + len(thread or ()))
    places = {} if thread is None else {expr: at for at, expr in shapes}
    for arg in site.args:
        words = [f"words[{places.get(arg) or next(own)}]" for _ in range(words_in([arg]))]
        word, held = js.listed(words) if words[1:] else Code(words[0]), U32.shaped(arg.type.inner)
        args.append(word if arg.type in (BOOL, U32) else numbers.bitcast(word, held, arg.type))
    parts = [literal(site.error.__name__), numbers.message(site, args, True)]
    if site.span and not site.span.code.in_library:
        place = site.span.location()
        parts.append(literal({"location": f"{Path(place.file).name}:{place.line}"}))
    return Code(f"({'words' * bool(args)}) => {call('py.error', *parts)}")
