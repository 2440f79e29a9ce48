"""Writes steps as Python, and compiles that as one kernel.

Neighbouring steps that can fuse become one function, and so does each layer. The kernel calls those
without inlining them, so those with the same text, such as a transformer's blocks, compile once.
"""

from __future__ import annotations

import hashlib
import itertools
import keyword
import linecache
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any

from .. import array as xp
from .. import language, ops
from ..backends.wgsl.names import Namer
from ..jit.kernel import Kernel
from ..jit.variants import Separate
from . import _aten, _pointwise
from ._kernels import convolutions, products
from ._values import DTYPES, Constant, Global, Number, Passed, Step, Variable

LONGEST = 48
"""The most steps in one function. Fusion takes quadratic time."""
_NAMES: dict[str, Any] = {
    "aten": _aten,
    "scalar": _pointwise,
    "layers": products,
    "xp": xp,
    "ops": ops,
}
_NAMES |= {"convolutions": convolutions, "math": math}
_NAMES |= {name: getattr(language, name) for name in DTYPES.values() if name != "bool"}
_RESERVED = {
    *keyword.kwlist,
    *_NAMES,
    *[
        "bool",
        "max",
        "min",
        "abs",
        "float",
        "int",
        "len",
        "round",
        "finish",
        "parts",
        "result",
        "total",
        "self",
        "ValueError",
    ],
}


def namer() -> Namer:
    return Namer((), _RESERVED)


def _groups(steps: Sequence[Step]) -> Iterator[list[Step]]:
    for is_alone, run in itertools.groupby(steps, lambda step: step.is_alone):
        own, size = list(run), 1 if is_alone else LONGEST
        yield from (own[k : k + size] for k in range(0, len(own), size))


def _role(value: Passed) -> str:
    """A parameter's name, which must not tell one block of a model from the next."""
    if isinstance(value, Variable):
        return "x"
    return re.sub(r"_\d+$", "", value.name.rpartition(".")[2])


def _key(value: Any) -> Any:
    return (value.name, value.text) if isinstance(value, Number) else value


class Source:
    """The text of a module. `names` has those of the kernel's own variables and weights."""

    def __init__(self, steps: Sequence[Step], kept: Sequence[Any], taken: Sequence[str]) -> None:
        """`kept` are the values that are needed after the steps."""
        self.namer, self.names = namer(), dict[Any, str]()
        self.namer.taken.update(taken)
        self.scope = dict(_NAMES)
        self.functions: dict[str, str] = {}
        """By its text without a name, the name of each."""
        self.symbols: set[str] = set()
        self._steps, self._kept = steps, kept

    def name(self, value: Any) -> str:
        if isinstance(value, Number):
            self.symbols |= value.symbols
            return value.text
        if value not in self.names:
            self.names[value] = self.namer.claim(value.name, True)
        return self.names[value]

    @property
    def constants(self) -> list[Constant]:
        return [each for each in self.names if isinstance(each, Constant)]

    def calls(self) -> list[str]:
        """The lines of the kernel's body."""
        needed, lines = set(self._kept), list[str]()
        groups = []
        for group in reversed(list(_groups(self._steps))):
            outputs = [x for step in group for x in step.results if x in needed]
            for step in reversed(group):
                if needed.isdisjoint(step.results):
                    group.remove(step)
                else:
                    needed.update(step.values)
            groups.append((group, outputs))
        for group, outputs in reversed(groups):
            if group:
                function, inputs = self._function(group, outputs)
                given = ", ".join(map(self.name, inputs))
                lines.append(f"{', '.join(map(self.name, outputs))} = {function}({given})")
        return lines

    def _function(
        self, group: Sequence[Step], outputs: Sequence[Variable]
    ) -> tuple[str, list[Passed]]:
        own, names, inputs, lines = namer(), dict[Any, str](), list[Passed](), list[str]()
        own.taken.update(f"x{k}" for k in range(8))
        for step in group:
            for value in step.values:
                key = _key(value)
                if isinstance(value, Global):
                    names[key] = self._global(value.value)
                elif key not in names:
                    is_made = value in step.results
                    names[key] = own.claim(step.name if is_made else _role(value), True)
                    inputs += [] if is_made else [value]
            texts = [names[_key(x)] for x in step.values]
            lines += (line.format(*texts) for line in step.lines)
        lines.append(f"return {', '.join(names[x] for x in outputs)}")
        params = ", ".join(names[_key(x)] for x in inputs)
        text = f"({params}):\n" + "".join(f"    {line}\n" for line in lines)
        if text not in self.functions:
            labels = dict.fromkeys(x.name for x in group if x.name not in _aten.VIEWS)
            self.functions[text] = self.namer.claim("_".join(list(labels)[:4]) or "views", True)
        return self.functions[text], inputs

    def _global(self, value: Any) -> str:
        for name, known in self.scope.items():
            if known is value:
                return name
        name = self.namer.claim(f"given_{getattr(value, '__name__', 'value')}", True)
        self.scope[name] = value
        return name

    def compiled(
        self, name: str, params: Sequence[str], body: Sequence[str], scope: Mapping[str, Any]
    ) -> tuple[FunctionType, list[Kernel]]:
        """The function for the whole, and the kernels that it calls."""
        texts = [f"def {own}{text}" for text, own in self.functions.items()]
        name = self.namer.claim(name, True)
        texts.append(f"def {name}({', '.join(params)}):\n" + "".join(f"    {x}\n" for x in body))
        text = "\n\n".join(texts)
        file = f"<{name} {hashlib.sha256(text.encode()).hexdigest()[:8]}>"
        linecache.cache[file] = len(text), None, text.splitlines(True), file
        module = {"__name__": __name__, **self.scope, **scope}
        exec(compile(text, file, "exec", dont_inherit=True), module)
        kernels = [Kernel(module[each], {}) for each in self.functions.values()]
        module |= {each.__name__: Separate(each) for each in kernels}
        return module[name], kernels
