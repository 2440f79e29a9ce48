"""Finds every program that an export can reach, and writes them as one module of JavaScript."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

from ... import ir
from ...analysis.choices import MAX_CHOICES, choices_of
from ...analysis.views import Origin, Origins
from ...backends.js import numbers
from ...backends.js import text as js
from ...backends.js.expressions import needs_gpu
from ...backends.js.statements import FunctionWriter
from ...backends.js.text import Code, call, literal
from ...errors import CompileError
from ...frontend.values import Hole, leaves, type_of
from ...jit import passes
from ...jit.program import Compiled
from ...jit.variants import Variants
from ...language.datatypes import ArrayType, RecordType, Type
from .shaders import Shaders
from .state import State


class Reach:
    def __init__(self) -> None:
        self.programs: dict[Compiled, None] = {}
        self.choices: dict[ir.Variant, list[tuple[tuple[Any, ...], Compiled | Exception]]] = {}

    def add(self, compiled: Compiled) -> None:
        if compiled in self.programs:
            return
        self.programs[compiled] = None
        for function in ir.functions(compiled.program.host):
            for statement in ir.statements(function.body):
                for node in ir.nodes(statement):
                    if isinstance(node, ir.Variant):
                        self.choices[node] = list(self._variants(function, statement, node))

    def _variants(self, function: ir.Function, at: ir.Stmt, variant: ir.Variant) -> Iterator[Any]:
        rows, failures = choices_of(function, variant), []
        if rows is None:
            raise CompileError(
                f"`{variant.name}` gets a `Const` that may have more than {MAX_CHOICES} values, "
                "and an export needs a shader for each",
                "Bound it with `min` or `assert`, or call another kernel under `if exporting():`.",
                (at.span.location(),) if at.span else (),
            )
        for row in rows:
            try:
                found = cast(Variants, variant.run).compiled_for(row, variant.boxed)
            except Exception as error:  # which Python too would only raise once it got there
                failures.append(error)
                yield row, error
            else:
                self.add(found)
                yield row, found
        if failures and len(failures) == len(rows):
            raise failures[0]

    def captured(self) -> Iterator[tuple[str, Any]]:
        for compiled in self.programs:
            yield from ((var.name, array) for var, array in _captured(compiled).items())


def _captured(compiled: Compiled) -> dict[ir.Var, Any]:
    params = compiled.program.host.params
    pairs = zip(params[len(params) - len(compiled.captured) :], compiled.captured, strict=True)
    return {var: fetch() for var, fetch in pairs}


class Functions:
    """The top level of a file: each thing is written once, under a name of its own."""

    def __init__(self, taken: Sequence[str] = ()) -> None:
        self.namer, self.sizes = js.namer(taken), dict[str, int]()
        self._names: dict[Any, str] = {}
        self._texts: dict[str, list[str]] = {}
        self._used: list[set[str]] = []
        """For each function that is being written, the names here that it needs."""
        self.waiting: set[str] = set()

    def lines(self) -> list[str]:
        sizes = [f"const {name} = {size};" for name, size in self.sizes.items()]
        head = ["", "// The bytes of each kind of element.", *sizes] if sizes else []
        return head + [line for text in self._texts.values() for line in ("", *text)]

    def named(self, key: Any, wanted: str, write: Callable[[str], list[str] | None]) -> str:
        if key not in self._names:
            name = self._names[key] = self.namer.claim(wanted)
            self._texts[name] = []
            try:
                self._texts[name] = write(name) or []
            finally:
                if not self._texts[name]:
                    del self._texts[name]
        for used in self._used[-1:]:
            used.add(self._names[key])
        return self._names[key]

    def function(
        self,
        name: str,
        function: ir.Function,
        module: Any,
        state: Mapping[ir.Var, Code] | None,
        checked: bool = False,
    ) -> list[str]:
        """It is written twice, to find out which variables it reads and which names it needs."""
        self._used.append(set())
        read = None
        try:
            for _ in range(2):
                writer = FunctionWriter(function, module, js.namer(self._used[-1]), checked, read)
                read = writer.read
                writer.frees = state is not None
                lines = writer.written(name, writer.frees or needs_gpu(function), state or {})
        finally:
            self._used.pop()
        self.waiting |= {name} if writer.waits else set()
        return lines

    def helper(self, function: ir.Function) -> str:
        return self.named(function, function.name, lambda x: self.function(x, function, self, None))

    def library(self, python: Any, types: Sequence[Type]) -> str:
        return self.helper(_from_library(python, *types))

    def size_of(self, element: Type) -> str:
        name = self.named(element, str(element), lambda _: None)
        self.sizes[name] = element.nbytes
        return name

    def table(self, memory: ir.Memory) -> str:
        def write(name: str) -> list[str]:
            scalar = memory.element.scalar.loaded
            items = (numbers.constant(each, scalar) for each in memory.data.tolist())
            return [f"const {name} = {js.listed(items)};"]

        return self.named(memory, memory.name, write)


@functools.cache
def _from_library(python: Any, *types: Type) -> ir.Function:
    function = passes.laid_out_from_library(python, *types)
    passes.simplify(function, ir.functions(function))
    return function


class Programs(Functions):
    def __init__(self, reach: Reach, state: State, shaders: Shaders, taken: Sequence[str]) -> None:
        super().__init__(taken)
        self._reach, self._state, self._shaders = reach, state, shaders
        self._current: list[tuple[Compiled, Origins]] = []
        self._launches: dict[Any, tuple[str, set[str]]] = {}

    def program(self, compiled: Compiled, given: Sequence[Origin], checked: bool) -> str:
        """`given` says what each of its arguments may be."""
        host = compiled.program.host

        def write(name: str) -> list[str]:
            state = {var: self._state.reach(x) for var, x in _captured(compiled).items()}
            origins = dict(zip(host.params, given, strict=False))
            for var, (_, origin) in state.items():  # a caller may also pass it as an argument
                origins[var] = origin | argument_of(var.type)
            self._current.append((compiled, Origins(host, origins)))
            lines = self.function(name, host, self, {x: y for x, (y, _) in state.items()}, checked)
            self._current.pop()
            return lines

        return self.named((compiled, tuple(given), checked), host.name, write)

    def launch(self, launch: ir.Launch, names: Sequence[str]) -> tuple[str, set[str]]:
        compiled, origins = self._current[-1]
        if (key := (launch, origins)) not in self._launches:
            arrays, launcher = list(map(origins.of, launch.arrays)), compiled.launchers[launch]
            self._launches[key] = self._shaders.add(launch.entry, launcher, arrays, names)
        return self._launches[key]

    def variants(self, variant: ir.Variant) -> tuple[str, bool]:
        own = [self._current[-1][1].of(each) for each in variant.args[variant.constants :]]
        # All that matters to the callee is which may share memory, so equal calls get one function.
        pairs = [
            {(j, k) for j, y in enumerate(own) if x.memories & y.memories}
            for k, x in enumerate(own)
        ]
        given = tuple(
            Origin(frozenset(map(frozenset, y)), x.strided) for x, y in zip(own, pairs, strict=True)
        )
        key = (
            repr([row for row, _ in self._reach.choices[variant]]),
            *(x for _, x in self._reach.choices[variant]),
            given,
        )
        name = self.named(
            key,
            f"choose_{variant.name}" if variant.constants else f"call_{variant.name}",
            lambda x: self._chooser(x, variant, given),
        )
        return name, name in self.waiting

    def _chooser(self, name: str, variant: ir.Variant, given: Sequence[Origin]) -> list[str]:
        run, namer = cast(Variants, variant.run), js.namer(["args", "result"])
        cases, waits = [], False
        for row, found in self._reach.choices[variant]:
            if isinstance(found, Exception):
                error = call(
                    "py.error",
                    literal(type(found).__name__),
                    literal(getattr(found, "cause", str(found))),
                )
                cases.append((row, [f"throw {error};"]))
                continue
            callee = self.program(found, given, False)
            namer.taken.add(callee)
            lines = _returning(found, run.types, callee, callee in self.waiting)
            waits |= any("await " in line for line in lines)
            cases.append((row, lines))
        params = [Code(namer.claim(var.name or "value")) for var in run.constants]
        body = []
        for row, lines in cases:
            tests = (
                js.infix(x, "===", numbers.constant(y, var.type))
                if not var.type.inner and y == y
                else call("py.isSame", x, numbers.constant(y, var.type))
                for x, y, var in zip(params, row, run.constants, strict=True)
            )
            head = f"if ({' && '.join(map(str, tests))})"
            body += (
                [f"{head} {{", *js.indented(lines), "}"] if lines[1:] else [f"{head} {lines[0]}"]
            )
        missing = js.template([f"this export has no `{variant.name}` for ", js.listed(params)])
        body = (
            [*body, f"throw {call('py.error', literal('ValueError'), missing)};"]
            if params
            else cases[0][1]
        )
        self.waiting |= {name} if waits else set()
        return [
            f"{'async ' * waits}function {call(name, 'gpu', *params, '...args')} {{",
            *js.indented(body),
            "}",
        ]


def argument_of(type: Type) -> Origin:
    """An array from JavaScript is in C order, and may be any other of its dtype."""
    if not isinstance(type, ArrayType):
        return Origin()
    return Origin(frozenset([type.element.scalar or type.element]))


def _returning(found: Compiled, wanted: Sequence[Type], callee: str, waits: bool) -> list[str]:
    """A number may be known at compile time in one variant, and be on the device in another."""
    made = f"{'await ' * waits}{callee}(gpu, ...args)"
    is_several = isinstance(found.program.host.result, RecordType)
    own, values = iter(enumerate(found.result_types)), []
    for leaf, to in zip(filter(type_of, leaves(found.template)), wanted, strict=False):
        if isinstance(leaf, Hole):
            k, type = next(own)
            code = Code(f"result[{k}]" if is_several else "result")
        else:
            code = numbers.constant(leaf, type := cast(Type, type_of(leaf)))
        if isinstance(type, ArrayType) and not isinstance(to, ArrayType):
            fetch = call("gpu.fetch", code, 0, numbers.TYPED_ARRAYS[to.scalar])
            code = numbers.from_scalars(Code(f"await {fetch}", js.UNARY), to)
        elif isinstance(to, ArrayType) and not isinstance(type, ArrayType):
            scalars = call(
                f"{numbers.TYPED_ARRAYS[type.scalar]}.from", numbers.scalars_of(code, type)
            )
            code = Code(f"await gpu.constant({scalars})")
        values.append(code)
    if not values or [x.text for x in values] == [f"result[{k}]" for k in range(len(values))]:
        return [f"return {made};"]
    return [f"const result = {made};", f"return {js.listed(values)};"]
