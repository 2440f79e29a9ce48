"""A kernel that is compiled for one kind of arguments: its host code, and what that launches."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, MethodType
from typing import Any, cast

from .. import ir
from ..analysis.access import Access, entry_access, program_access
from ..analysis.owners import contended, word_owners
from ..analysis.views import Origins
from ..backends.python.host import host_function
from ..backends.wgsl.header import program_header
from ..backends.wgsl.module import Written, write_modules
from ..frontend.arguments import Signature
from ..frontend.program import Derived, Evaluated
from ..frontend.values import Hole, HostArray, Value, assemble, parts_of, users_class
from ..ir.messages import Messages
from ..ir.target import Layout, Target
from ..language.datatypes import ArrayType, RecordType, Type
from ..language.primitive import host_value
from ..language.vectors import Composite
from ..runtime.array import DeviceArray
from ..runtime.limits import DEFAULT_LIMITS
from ..runtime.shader import Shader
from .cache.programs import Shelf
from .launch import Launcher, Slot, layouts_for
from .pipeline import compile_program, compile_shader, lower_entry, shared_bytes
from .planning import Planner
from .stand_ins import example_array
from .variants import Variants


class Compiled:
    """One from the disk cache has only its host code, until it needs a shader that is not there."""

    def __init__(
        self, function: FunctionType, signature: Signature, derived: Any = None, plain: bool = False
    ) -> None:
        self._given = function, signature, derived
        self._plain, self._evaluated = plain, functools.cache(self._evaluate)
        self.shelf = Shelf(function, signature, derived and derived[:2], plain)
        found, captured = self.shelf.find(), {}
        if not found:
            evaluated = self._evaluated()
            found, captured = (_outline(evaluated), evaluated.guards), evaluated.captured
            if not captured:
                self.shelf.keep(*found)
        (host, self.template, slots, self.read, self.written, self._has_shortcuts), self.guards = (
            found
        )
        self.program, self.still_valid = ir.Program(host), self.guards.checker()
        self.captured, self.captured_keys = list(captured.values()), list(captured)
        self.example = functools.cache(self._example)
        self.launchers = {
            launch: Launcher([Slot(*x) for x in slots[k]], functools.partial(self._shader, k))
            for k, launch in enumerate(ir.launches(self.program))
        }
        statements = ir.reached(host)
        nodes = Counter(map(type, (*statements, *ir.expressions(host.body))))
        self.has_variants = ir.Variant in nodes
        """If so, it may write any array."""
        self.obstacle = ""
        if ir.Fetch in nodes:
            self.obstacle = "waits for a value from the device"
        if ir.Print in nodes:
            self.obstacle = "calls `print`"
        repeats = ir.For in nodes or ir.Loop in nodes
        is_busy = self.has_variants or repeats or nodes[ir.Launch] + nodes[ir.View] > 1
        self.worth_a_plan = is_busy and not (self.obstacle or self.captured)
        self._plans_itself = is_busy and bool(self.captured) and not self.obstacle

    def _evaluate(self) -> Evaluated:
        function, signature, derived = self._given
        evaluated = compile_program(function, signature, self._plain, derived and Derived(*derived))
        if self.shelf.name:
            self.shelf.confirm(evaluated.guards)
        return evaluated

    def _shader(
        self,
        number: int,
        layouts: Sequence[Layout],
        target: Target,
        portable: Callable[..., Shader],
    ) -> Shader:
        """For the launch of this number."""
        if stored := self.shelf.load(number, layouts, target):
            return Shader(**stored, portable=portable, settle=self._evaluated)
        entry = ir.launches(self._evaluated().program)[number].entry
        shader = compile_shader(entry, layouts, target, portable)
        if self.shelf.name and not shader.simulate:
            fields = {x.name: getattr(shader, x.name) for x in dataclasses.fields(shader)}
            del fields["portable"], fields["settle"], fields["number"]
            fields["decoder"] = cast(Messages, shader.decoder).without_code()
            self.shelf.store(fields, number, layouts, target)
        return shader

    @functools.cached_property
    def run(self) -> Callable[..., Any]:
        """Takes the device, the call's numbers and device arrays, and then the captured arrays."""
        if self.template is None:
            return self._function
        return lambda *args: _filled(self.template, iter(self.results(*args)))

    def runner(self, device: Any) -> Callable[..., Any]:
        """`run` for just the call's own inputs."""
        if not self.captured:
            return MethodType(self.run, device)  # which Python calls quicker than a `partial`
        run = self._with_captured
        return lambda *args: run((*args, *[fetch() for fetch in self.captured]), {})

    @functools.cached_property
    def _with_captured(self) -> Callable[[Any, Any], Any]:
        """It may have plans, since a kernel's own cannot see what it captures."""

        def run(args: Any, _: Any) -> Any:
            return self.run(args[-1].device, *args)

        return Planner(run, self.program.host.name, eager=False) if self._plans_itself else run

    @functools.cached_property
    def _function(self) -> Callable[..., Any]:
        return host_function(self.program, {x: y.launch for x, y in self.launchers.items()})

    def results(self, *args: Any) -> Sequence[Any]:
        """Runs it, and gives the value for each of `result_types`."""
        returned = self._function(*args)
        return returned if isinstance(self.program.host.result, RecordType) else (returned,)

    @property
    def result_types(self) -> list[Type]:
        result = self.program.host.result
        return (
            [x for _, x in result.fields]
            if isinstance(result, RecordType)
            else [result] * bool(result)
        )

    def example_result(self) -> Any:
        """Something of the kind that it returns."""
        types = self.result_types
        own = (example_array(x.element, x.rank) if isinstance(x, ArrayType) else 0 for x in types)
        return _filled(self.template, own)

    def _example(self, target: Target) -> Written:
        """One text with every entry point, for contiguous arrays."""
        if stored := self.shelf.load(target):
            return Written(*stored)
        written = self._written(target)
        self.shelf.store(tuple(written), target)
        return written

    def _written(self, target: Target) -> Written:
        if self._has_shortcuts:
            return Compiled(*self._given, plain=True).example(target)
        programs = self._with_parts({})
        pairs = [x for each in programs for x in each._example_layouts()]
        modules = [lower_entry(entry, layouts, target).module for entry, layouts in pairs]
        is_plain = any(type(x) is ir.Launch for x in self._evaluated().program.host.body)
        if len(modules) == 1 and is_plain and not self.has_variants:  # in no loop or branch
            return write_modules(modules)
        limits = dict(sorted(pair for each in modules for pair in each.limits.items()))

        def head(names: list[str]) -> list[str]:
            hosts = [each._evaluated().program.host for each in programs]
            return program_header(
                hosts, dict(zip((x for x, _ in pairs), names, strict=True)), limits
            )

        return write_modules(modules, head)

    def _example_layouts(self) -> Iterator[tuple[ir.Entry, Sequence[Layout]]]:
        """For contiguous arguments, of which host code may still pass on a strided view."""
        program = self._evaluated().program
        origins = Origins(program.host, {}, calls_give_views=False)
        for launch, own in zip(ir.launches(program), self.launchers.values(), strict=True):
            arrays = map(origins.of, launch.arrays)
            yield launch.entry, layouts_for(own.slots, own.plain_layouts, arrays)

    def _with_parts(self, found: dict[Compiled, None]) -> dict[Compiled, None]:
        """Itself, and the kernels that it calls as `Separate` ones."""
        found[self] = None
        for each in ir.expressions(self._evaluated().program.host.body):
            if (
                isinstance(each, ir.Variant)
                and isinstance(each.run, Variants)
                and not each.constants
            ):
                part = each.run.compiled_for((), each.boxed)
                if part not in found:
                    part._with_parts(found)
        return found


def _filled(template: Value, values: Iterator[Any]) -> Any:
    if isinstance(template, HostArray):
        return next(values)
    if isinstance(template, Hole):
        value = next(values)
        return value.components if type(value) is DeviceArray else host_value(value, template.type)
    parts = parts_of(template)
    if not parts:
        return template.copy() if isinstance(template, Composite) else template
    return assemble(users_class(type(template)), [_filled(x, values) for x in parts.values()])


def _free_words(entry: ir.Entry) -> int:
    """Of the workgroup memory that every device has, if the compiler may use it."""
    used = {x.array.memory for x in ir.accesses(each.body for each in ir.functions(entry))}
    free = DEFAULT_LIMITS["max-compute-workgroup-storage-size"] - shared_bytes(used)
    return max(free, 0) // 4 if entry.tunable else 0


def _outline(evaluated: Evaluated) -> tuple[Any, ...]:
    """All that it takes to run a program, besides shaders.

    That is its host code, its result, each launch's slots, for each array whether the kernel may
    read it and may write it, and whether it has shortcuts.
    """
    program = evaluated.program
    accesses = {each: entry_access(each.entry) for each in ir.launches(program)}
    slots = [list(map(tuple, _slots(launch.entry, x))) for launch, x in accesses.items()]
    arrays = [each for each in program.host.params if isinstance(each.type, ArrayType)]
    read, written = (
        [x in found for x in arrays] for found in program_access(program, accesses)[:2]
    )
    return program.host, evaluated.result, slots, read, written, evaluated.has_shortcuts


def _slots(entry: ir.Entry, access: Access) -> list[Slot]:
    shared = contended(entry) if access.updated else set()
    owners = (
        word_owners(entry)
        if any(x.element.packed or not x.element.scalar for x in access.written)
        else {}
    )
    return [
        Slot(
            x.name,
            x.element,
            len(x.shape),
            x in access.written,
            x in access.updated,
            x in shared,
            x in entry.parted,
            owners.get(x),
            x.collects,
            _free_words(entry) if x in shared or x in access.atomic else 0,
        )
        for x in entry.arrays
    ]
